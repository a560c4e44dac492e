//! The only environment variables that are kept: the VPC CNI's settings, and Calico's modes.

/// Each setting, with the value that EKS installs, if it sets one.
const SETTINGS: &[(&str, Option<&str>)] = &[
    ("ADDITIONAL_ENI_TAGS", Some("{}")),
    ("ANNOTATE_POD_IP", None),
    ("AWS_EC2_ENDPOINT", None),
    ("AWS_EXTERNAL_SERVICE_CIDRS", None),
    ("AWS_MANAGE_ENIS_NON_SCHEDULABLE", None),
    ("AWS_VPC_CNI_NODE_PORT_SUPPORT", Some("true")),
    ("AWS_VPC_ENI_MTU", Some("9001")),
    ("AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", Some("false")),
    ("AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS", None),
    ("AWS_VPC_K8S_CNI_EXTERNALSNAT", Some("false")),
    ("AWS_VPC_K8S_CNI_LOGLEVEL", Some("DEBUG")),
    ("AWS_VPC_K8S_CNI_LOG_FILE", Some("/host/var/log/aws-routed-eni/ipamd.log")),
    ("AWS_VPC_K8S_CNI_RANDOMIZESNAT", Some("prng")),
    ("AWS_VPC_K8S_CNI_VETHPREFIX", Some("eni")),
    ("AWS_VPC_K8S_PLUGIN_LOG_FILE", Some("/var/log/aws-routed-eni/plugin.log")),
    ("AWS_VPC_K8S_PLUGIN_LOG_LEVEL", Some("DEBUG")),
    ("DISABLE_INTROSPECTION", Some("false")),
    ("DISABLE_LEAKED_ENI_CLEANUP", None),
    ("DISABLE_METRICS", Some("false")),
    ("DISABLE_NETWORK_RESOURCE_PROVISIONING", Some("false")),
    ("DISABLE_POD_V6", None),
    ("ENABLE_BANDWIDTH_PLUGIN", None),
    ("ENABLE_IMDS_ONLY_MODE", Some("false")),
    ("ENABLE_MULTI_NIC", Some("false")),
    ("ENABLE_POD_ENI", Some("false")),
    ("ENABLE_PREFIX_DELEGATION", Some("false")),
    ("ENABLE_SUBNET_DISCOVERY", Some("true")),
    ("ENABLE_V4_EGRESS", None),
    ("ENABLE_V6_EGRESS", None),
    ("ENI_CONFIG_ANNOTATION_DEF", None),
    ("ENI_CONFIG_LABEL_DEF", None),
    ("INTROSPECTION_BIND_ADDRESS", None),
    ("IP_COOLDOWN_PERIOD", None),
    ("MAX_ENI", None),
    ("MINIMUM_IP_TARGET", None),
    ("NETWORK_POLICY_ENFORCING_MODE", Some("standard")),
    ("POD_MTU", None),
    ("POD_SECURITY_GROUP_ENFORCING_MODE", None),
    ("WARM_ENI_TARGET", Some("1")),
    ("WARM_IP_TARGET", None),
    ("WARM_PREFIX_TARGET", Some("1")),
];

/// Variables that EKS fills in from the cluster, or that current versions no longer read.
const SET_BY_EKS: &[&str] = &[
    "AWS_VPC_K8S_CNI_CONFIGURE_RPFILTER",
    "CLUSTER_ENDPOINT",
    "CLUSTER_NAME",
    "ENABLE_IPv4",
    "ENABLE_IPv6",
    "MY_NODE_NAME",
    "MY_POD_NAME",
    "VPC_CNI_VERSION",
    "VPC_ID",
];

pub(crate) fn is_setting(variable: &str) -> bool {
    SETTINGS.iter().any(|(name, _)| *name == variable)
}

/// Whether the managed add-on would have this variable, with this value, without being told.
pub(crate) fn is_stock(variable: &str, value: Option<&str>) -> bool {
    SET_BY_EKS.contains(&variable) || (value.is_some() && SETTINGS.contains(&(variable, value)))
}

/// The switches in the ConfigMap `amazon-vpc-cni`, each with the add-on's configuration value for it.
pub const SWITCHES: [(&str, &str); 3] = [
    ("enable-network-policy-controller", "enableNetworkPolicy"),
    ("enable-windows-ipam", "enableWindowsIpam"),
    ("enable-windows-prefix-delegation", "enableWindowsPrefixDelegation"),
];

pub(crate) const CALICO_BACKEND: &str = "CALICO_NETWORKING_BACKEND";
pub(crate) const CALICO_INTERFACES: &str = "FELIX_INTERFACEPREFIX";
pub(crate) const CALICO_EBPF: &str = "FELIX_BPFENABLED";
/// The variables of `calico-node` that say which jobs it does.
pub(crate) const CALICO_MODES: [&str; 3] = [CALICO_BACKEND, CALICO_INTERFACES, CALICO_EBPF];

//! The objects that hold an add-on's custom settings.

use std::collections::BTreeMap;

use eks_vigil_core::snapshot::{AddonSettings, cni_settings};

use crate::kubernetes::objects::{Metadata, Scalar, objects};

objects! {
    pub(crate) struct ConfigMapObject {
        metadata: Metadata,
        data: BTreeMap<String, Scalar>,
    }

    struct ProxyConfiguration {
        mode: Scalar,
        ipvs: Ipvs,
    }

    struct Ipvs {
        scheduler: Scalar,
    }

    pub(crate) struct ServiceAccountObject {
        metadata: Metadata,
    }
}

impl ConfigMapObject {
    /// Keeps the Corefile, the CNI's switches and kube-proxy's mode, and nothing of any other ConfigMap.
    pub(crate) fn add_to(mut self, settings: &mut AddonSettings) {
        match (self.metadata.namespace.as_str(), self.metadata.name.as_str()) {
            ("kube-system", "coredns") => {
                settings.corefile = self.data.remove("Corefile").map(|it| it.0).filter(|it| !holds_credentials(it));
            }
            ("kube-system", "amazon-vpc-cni") => {
                let switches = cni_settings::SWITCHES.iter().filter_map(|(key, _)| self.data.remove_entry(*key));
                settings.cni_config = Some(switches.map(|(key, value)| (key, value.0)).collect());
            }
            ("kube-system", "kube-proxy-config") => {
                let config = self.data.get("config").and_then(|it| serde_saphyr::from_str(&it.0).ok());
                let ProxyConfiguration { mode, ipvs } = config.unwrap_or_default();
                settings.ipvs = mode.0 == "ipvs";
                settings.nftables = mode.0 == "nftables";
                settings.ipvs_scheduler = Some(ipvs.scheduler.0).filter(|it| settings.ipvs && !it.is_empty());
            }
            _ => {}
        }
    }
}

/// The route53, etcd, azure and tsig plugins take keys inline. A Corefile goes into snapshots, reports and alerts, so
/// one with a key is treated as unread.
fn holds_credentials(corefile: &str) -> bool {
    let directives = ["aws_access_key", "credentials", "password", "secret", "token"];
    corefile.split_whitespace().any(|word| directives.contains(&word))
}

/// For kube-proxy's configuration, in YAML or JSON.
pub(crate) fn sets_ipvs(configuration: &str) -> bool {
    serde_saphyr::from_str(configuration).is_ok_and(|it: ProxyConfiguration| it.mode.0 == "ipvs")
}

impl ServiceAccountObject {
    /// Keeps the IAM role, or the lack of one, of a service account in `kube-system`.
    pub(crate) fn add_to(self, settings: &mut AddonSettings) {
        if self.metadata.namespace == "kube-system" {
            settings.service_account_roles.insert(self.metadata.name, self.metadata.annotations.role_arn);
        }
    }
}

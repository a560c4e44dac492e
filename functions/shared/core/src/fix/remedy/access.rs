//! How to let eks-vigil into a cluster. The finding `source-unavailable` and `doctor` both give this advice.

use std::collections::BTreeSet;

use crate::fix::{Command, Fix};
use crate::model::relay::{self, RelayFault};
use crate::snapshot::{Cause, Cluster};
use crate::{Shell, text};

/// The Kubernetes group that the shipped bindings name.
pub const GROUP: &str = "eks-vigil";

pub const SWITCH_OFF: &str = "To do without the Kubernetes API, pass --no-kubernetes to `scan`, or set \
                              `kubernetes = false` for this cluster in the config.";
pub const INTERCEPTED: &str =
    "Something between here and the cluster intercepts TLS. Exempt the endpoint from that inspection.";

pub const OUTDATED_RELAY: &str =
    "Its relay is older than this release needs. Apply infra/modules/cluster again, with the current packages.";

/// A piece of the RBAC in `infra/kubernetes`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Base,
    KubeVip,
    MetalLb,
    /// For these API groups.
    Ack(Vec<String>),
}

impl Grant {
    /// The manifest that holds it, or for ACK the script that prints one.
    pub fn file(&self) -> &'static str {
        match self {
            Self::Base => "infra/kubernetes/rbac.yaml",
            Self::KubeVip => "infra/kubernetes/kube-vip.yaml",
            Self::MetalLb => "infra/kubernetes/metallb.yaml",
            Self::Ack(_) => "infra/kubernetes/ack-rbac",
        }
    }

    /// The arguments of `kubectl` that bind its role to a user outside the group.
    pub fn binding(&self) -> &'static str {
        match self {
            Self::Base => "create clusterrolebinding eks-vigil-user --clusterrole eks-vigil",
            Self::KubeVip => "-n kube-system create rolebinding eks-vigil-kube-vip-user --role eks-vigil-kube-vip",
            Self::MetalLb => "create clusterrolebinding eks-vigil-metallb-user --clusterrole eks-vigil-metallb",
            Self::Ack(_) => "create clusterrolebinding eks-vigil-ack-user --clusterrole eks-vigil-ack",
        }
    }
}

/// `kubectl` is that of an administrator.
pub fn apply(kubectl: &Command, grants: &BTreeSet<Grant>) -> Command {
    let command = |grant: &Grant| match grant {
        Grant::Ack(groups) => Command::new(grant.file()).args(groups).join(" | ", kubectl.clone().words("apply -f -")),
        Grant::Base | Grant::KubeVip | Grant::MetalLb => kubectl.clone().flag("apply -f", grant.file()),
    };
    grants.iter().map(command).reduce(Command::and).unwrap_or_else(|| command(&Grant::Base))
}

/// For a 403, when the user is in the group or its groups are not known.
pub fn bind_group(kubectl: &Command, is_in_group: bool, grants: &BTreeSet<Grant>) -> Fix {
    let membership = if is_in_group { "is in" } else { "must be in" };
    let lack = format!("The binding is missing: the user {membership} the group {GROUP}, which lacks these rights.");
    Fix::new(format!("{lack} As an administrator:")).change(apply(kubectl, grants))
}

/// For a call to AWS that failed. `doctor` knows the action, and can say more about a denial.
pub fn aws_call(cause: Cause) -> Fix {
    Fix::advice(match cause {
        Cause::Denied => "Allow that action in the IAM policy, and check for a service control policy that denies it.",
        Cause::Unauthenticated => "Renew the AWS credentials, and check that the region is enabled for the account.",
        Cause::Unreachable => {
            "AWS could not be reached. Check the network, HTTPS_PROXY and AWS_ENDPOINT_URL. In a VPC this takes a NAT \
             gateway, or an interface endpoint for the service."
        }
        Cause::Tls => "A proxy may be intercepting TLS. Add its CA to the system's store, or name it in SSL_CERT_FILE.",
        Cause::Throttled => "AWS throttled the call, which says nothing about the permission. Try again in a minute.",
        Cause::BadFile | Cause::Other => "Try again. If it lasts, look at the AWS Health Dashboard.",
    })
}

/// For an answer from the API server's address that was neither a result nor a refusal.
pub fn odd_answer() -> Fix {
    Fix::new("Check that this address is an API server's, that it is healthy, and any proxy in front of it.")
}

/// An EKS cluster, and the identity that could not read it.
#[derive(Clone, Debug)]
pub struct EksAccess {
    pub shell: Shell,
    pub cluster: Cluster,
    /// The IAM role or user that the API server saw, if that is known.
    pub principal: Option<String>,
}

impl EksAccess {
    pub fn security_group(&self) -> Command {
        let query = "--query cluster.resourcesVpcConfig.clusterSecurityGroupId --output text";
        self.shell.eks_named("describe-cluster").words(query)
    }

    /// A firewall, an allow-list and a private endpoint all drop packets in silence. What EKS says tells them apart.
    pub fn unreachable(&self) -> Fix {
        if self.cluster.is_private() {
            Fix::advice(
                "The endpoint is private. To reach it directly, run from its VPC or a network connected to it, and allow TCP port 443 from there in the cluster's security group, which this prints:",
            )
            .inspect(self.security_group())
        } else if self.cluster.has_allow_list() {
            Fix::advice(format!(
                "The public endpoint has a CIDR allow-list: {}. To reach it directly, run from there or add your public address. If it is \
                 on the list already, a firewall on this side drops the packets.",
                text::some_of(&self.cluster.public_access_cidrs, 5)
            ))
        } else {
            Self::blocked_on_this_side("The endpoint is open to every address")
        }
    }

    /// What would let the cluster's relay do its job.
    pub fn mend_relay(&self, fault: RelayFault) -> Fix {
        let name = relay::function_name(self.shell.name.as_deref().unwrap_or_default());
        let who = self.principal.as_deref().unwrap_or("the identity that reads the cluster");
        let show = || {
            self.shell.regional(Command::new("aws lambda get-function-configuration")).flag("--function-name", &name)
        };
        match fault {
            RelayFault::NotNamed => self.add_relay(),
            RelayFault::Missing => Fix::advice(
                "The cluster names a relay that has been deleted. Apply infra/modules/cluster again, which makes a new one \
                 and names that.",
            ),
            RelayFault::Refused => Fix::advice(format!(
                "The relay may not be found or called. Allow eks:DescribeAccessEntry, and lambda:InvokeFunction on \
                 {name}:*, to {who}, as the current module and member template do."
            )),
            RelayFault::Asleep => Fix::new(
                "The relay is new, or was idle for two weeks. This call has woken it, which takes some minutes. To see its \
                 state:",
            )
            .inspect(show()),
            RelayFault::NoRoute => Fix::advice(
                "The relay runs, but cannot reach the endpoint. Check that private access is on, that the cluster's security \
                 group admits the relay's on port 443, that the module's dns_cidrs cover the VPC's DNS servers, and that \
                 VIGIL_ENDPOINT is this cluster's:",
            )
            .inspect(show()),
            RelayFault::Other => Fix::new(
                "The relay gave no usable answer. Read its log, and check that Lambda can be reached from here. To see its \
                 settings:",
            )
            .inspect(show()),
        }
    }

    fn add_relay(&self) -> Fix {
        let advice = "The cluster names no relay. If its Terraform has this module, upgrade that and apply it again. If not, \
                      add it, and the cluster needs no network path:";
        Fix::advice(advice).snippet([
            "module \"vigil\" {".to_owned(),
            "  source       = \"./eks-vigil/infra/modules/cluster\"".to_owned(),
            format!("  cluster_name = {:?}", self.shell.name.as_deref().unwrap_or("CLUSTER_NAME")),
            format!("  role_arn     = {:?}", self.principal.as_deref().unwrap_or("ROLE_ARN")),
            "  packages     = \"./eks-vigil/dist\"".to_owned(),
            "}".to_owned(),
        ])
    }

    pub fn blocked_on_this_side(evidence: &str) -> Fix {
        Fix::advice(format!(
            "{evidence}, so a firewall or a missing route on this side is in the way. Allow outbound TCP port 443 to \
             it. In a private subnet that takes a NAT gateway."
        ))
    }

    /// For a 401.
    pub fn map_identity(&self, kubectl: &Command) -> Fix {
        let who = self.principal.as_deref().unwrap_or("the IAM identity that signs in (PRINCIPAL_ARN below)");
        let apply = apply(kubectl, &[Grant::Base].into());
        if !self.has_only_aws_auth() {
            let entry = self.access_entry("create-access-entry", &[]);
            return Fix::new(format!(
                "The cluster has no access entry for {who}. With credentials that administer it, make one and let its \
                 group read:"
            ))
            .change(self.shell.in_account(entry.and(apply)));
        }
        let arn = self.arn_for_aws_auth();
        let (list, key) = if arn.contains(":user/") { ("mapUsers", "userarn") } else { ("mapRoles", "rolearn") };
        Fix::new(format!(
            "The aws-auth ConfigMap has no line for {who}, and this cluster takes no access entries. Open it:"
        ))
        .change(edit_aws_auth(kubectl))
        .say(format!("Add under {list}:"))
        .snippet([format!("- {key}: {arn}"), format!("  username: {GROUP}"), format!("  groups: [{GROUP}]")])
        .say("Then let that group read:")
        .change(apply)
    }

    /// For a 403 to an identity that has these other groups.
    pub fn add_to_group(&self, kubectl: &Command, groups: &[String]) -> Fix {
        if self.has_only_aws_auth() {
            let sentence = format!("Add it to the groups of {} in aws-auth:", self.arn_for_aws_auth());
            return Fix::new(sentence).change(edit_aws_auth(kubectl));
        }
        Fix::new("Add the group to its access entry, or to its line in aws-auth if it has no entry:")
            .change(self.shell.in_account(self.access_entry("update-access-entry", groups)))
    }

    fn has_only_aws_auth(&self) -> bool {
        self.cluster.authentication_mode.as_deref() == Some("CONFIG_MAP")
    }

    fn access_entry(&self, operation: &'static str, other_groups: &[String]) -> Command {
        let command = self.shell.eks(operation).words("--principal-arn");
        let role = self.principal.as_ref().and_then(|arn| Some(arn.split_once(":role/")?.1));
        let command = match (role, &self.principal) {
            // An entry needs the role's path, which a session does not show and an SSO role always has.
            (Some(role), _) if role.starts_with("AWSReservedSSO_") => {
                let get = Command::new("aws iam get-role").flag("--role-name", role);
                let get = self.shell.with_profile(get).words("--query Role.Arn --output text");
                command.join(" \"$(", get).joined(")\"")
            }
            (_, Some(arn)) => command.arg(arn),
            (_, None) => command.variable("PRINCIPAL_ARN"),
        };
        // The call replaces the list, and refuses the groups that Kubernetes adds itself.
        let kept = other_groups.iter().filter(|group| !group.starts_with("system:"));
        command.words("--kubernetes-groups").args(kept).arg(GROUP)
    }

    /// aws-auth never matches a role's ARN that has a path.
    fn arn_for_aws_auth(&self) -> String {
        let arn = self.principal.as_deref().unwrap_or("PRINCIPAL_ARN");
        match arn.split_once(":role/") {
            Some((prefix, name)) => format!("{prefix}:role/{}", name.rsplit('/').next().unwrap_or(name)),
            None => arn.to_owned(),
        }
    }
}

fn edit_aws_auth(kubectl: &Command) -> Command {
    kubectl.clone().words("-n kube-system edit configmap aws-auth")
}

//! What the EKS API says about a cluster and its parts.

use std::collections::BTreeMap;

use derive_more::{Display, From};
use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AddonVersion, Minor, PlatformVersion};

pub type Tags = BTreeMap<String, String>;

/// A resource's status, kept as text because AWS adds values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, From)]
#[serde(transparent)]
#[from(&str)]
pub struct Status(String);

impl Status {
    pub fn is(&self, status: &str) -> bool {
        self.0 == status
    }

    /// `DEGRADED`, `FAILED` or `*_FAILED`.
    pub(crate) fn is_broken(&self) -> bool {
        self.is("DEGRADED") || self.0.ends_with("FAILED")
    }
}

/// A health issue, or the error of an update.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Issue {
    pub code: String,
    pub message: String,
    /// What an update's error is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
}

/// The endpoint and the CA are left out: no rule needs them, and the CA must be read afresh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    pub created_at: Option<Timestamp>,
    pub status: Status,
    pub version: Option<Minor>,
    pub platform_version: Option<PlatformVersion>,
    pub tags: Tags,
    pub issues: Vec<Issue>,
    /// `STANDARD` or `EXTENDED`: what the owner wants when standard support ends, not the tier it is in.
    pub upgrade_policy: Option<String>,
    pub auto_mode: bool,
    /// It has a remote network for hybrid nodes.
    pub hybrid: bool,
    /// An external cluster that is only registered with EKS.
    pub connector: bool,
    /// A local cluster on Outposts, which has a support calendar of its own.
    pub outpost: bool,
    /// The older kind of local cluster, whose control plane runs in the owner's account. It has no managed add-ons.
    pub self_hosted: bool,
    pub authentication_mode: Option<String>,
    pub endpoint_public: Option<bool>,
    pub endpoint_private: Option<bool>,
    pub public_access_cidrs: Vec<String>,
    pub oidc_issuer: Option<String>,
    pub service_cidrs: Vec<IpNet>,
    pub vpc_id: Option<String>,
    pub subnet_ids: Vec<String>,
    /// Of each certificate in its CA bundle, the oldest first.
    pub certificates: Vec<super::Validity>,
}

impl Cluster {
    pub fn is_private(&self) -> bool {
        self.endpoint_public == Some(false)
    }

    pub fn has_allow_list(&self) -> bool {
        !self.public_access_cidrs.is_empty() && self.public_access_cidrs.iter().all(|cidr| cidr != "0.0.0.0/0")
    }

    /// Whether any address can reach its endpoint, so that it needs no relay.
    pub fn is_open_to_all(&self) -> bool {
        !self.is_private() && !self.has_allow_list()
    }

    /// Why there is nothing to judge or to read from Kubernetes, if that is so.
    pub fn dormant(&self) -> Option<&'static str> {
        if self.connector && self.version.is_none() {
            Some("The cluster is only registered through the EKS Connector.")
        } else if self.status.is("CREATING") || self.status.is("PENDING") {
            Some("The cluster is being created.")
        } else if self.status.is("DELETING") {
            Some("The cluster is being deleted.")
        } else {
            None
        }
    }
}

/// Its configuration values are left out, since they can hold secrets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedAddon {
    pub version: Option<AddonVersion>,
    pub status: Status,
    pub issues: Vec<Issue>,
    pub namespace: Option<String>,
    /// `aws`, `community`, `aws-marketplace` or a vendor.
    pub owner: Option<String>,
    /// The IAM role of its service account, or empty when it has none. `None` in a snapshot that did not record it.
    pub role: Option<String>,
    /// Its configuration values put kube-proxy into IPVS mode.
    pub ipvs: bool,
    pub modified_at: Option<Timestamp>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Nodegroup {
    pub version: Option<Minor>,
    pub ami_type: Option<String>,
    /// Empty when its launch template names the type.
    pub instance_types: Vec<String>,
    /// `1.35.3-20260818`, or the id of a custom AMI.
    pub release_version: Option<String>,
    pub subnet_ids: Vec<String>,
    pub status: Status,
    pub issues: Vec<Issue>,
    pub desired_size: Option<u32>,
    pub launch_template_id: Option<String>,
    pub launch_template_version: Option<u64>,
    /// Those of its labels that a kubelet may not give itself.
    pub reserved_labels: std::collections::BTreeSet<String>,
    pub modified_at: Option<Timestamp>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Insight {
    pub id: String,
    pub name: String,
    pub category: String,
    /// The minor that it judges, usually the next one.
    pub kubernetes_version: Option<Minor>,
    pub status: Status,
    pub reason: String,
    pub refreshed_at: Option<Timestamp>,
}

/// An API that a minor removes, and who still calls it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deprecation {
    pub usage: String,
    pub replaced_with: Option<String>,
    /// Each caller's user agent, with the time of its last call.
    pub callers: Vec<(String, Option<Timestamp>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub free_addresses: u32,
}

/// A controller that EKS runs for the cluster: ACK, Argo CD or kro.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Capability {
    pub name: String,
    pub kind: String,
    pub status: Status,
}

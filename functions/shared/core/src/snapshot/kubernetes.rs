//! What the Kubernetes API says, cut down to what the rules need.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Minor, PoolId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub name: String,
    /// `None` when its labels were not saved, as with plain `kubectl get nodes`.
    pub pool: Option<PoolId>,
    pub kubelet_version: String,
    /// Empty when it was not saved.
    pub os_image: String,
    pub ready: bool,
    pub cordoned: bool,
    /// It has a deletion timestamp.
    pub deleting: bool,
    pub windows: bool,
    pub addresses: Vec<IpAddr>,
    pub pod_cidrs: Vec<IpNet>,
    pub created_at: Option<Timestamp>,
    /// For a printed table, which has only an age: that was under 15 minutes.
    pub is_new: bool,
    /// `containerd://2.1.4`.
    pub runtime: String,
    /// It has the annotation `karpenter.sh/do-not-disrupt`.
    pub do_not_disrupt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Box<Deletion>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deletion {
    pub since: Timestamp,
    pub finalizers: Vec<String>,
}

impl Node {
    pub(crate) fn kubelet(&self) -> Option<Minor> {
        Minor::leading(&self.kubelet_version)
    }

    pub(crate) fn trails(&self, control_plane: Option<Minor>) -> bool {
        self.kubelet().is_some_and(|kubelet| Some(kubelet) < control_plane)
    }
}

/// What a move to a managed add-on must carry over. It is read on a best-effort basis and no verdict rests on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AddonSettings {
    /// From the ConfigMap `kube-system/coredns`.
    pub corefile: Option<String>,
    /// The known settings in the ConfigMap `kube-system/amazon-vpc-cni`. Empty when there is no such ConfigMap.
    pub cni_config: Option<BTreeMap<String, String>>,
    /// The ConfigMap `kube-system/kube-proxy-config` sets IPVS mode.
    pub ipvs: bool,
    pub ipvs_scheduler: Option<String>,
    /// It sets nftables mode.
    pub nftables: bool,
    /// The `eks.amazonaws.com/role-arn` of each service account in `kube-system` that was read, by its name.
    pub service_account_roles: BTreeMap<String, Option<String>>,
}

impl AddonSettings {
    /// `None` for the default, and when it was not read.
    pub(crate) fn proxy_mode(&self) -> Option<&'static str> {
        self.ipvs.then_some("ipvs").or(self.nftables.then_some("nftables"))
    }
}

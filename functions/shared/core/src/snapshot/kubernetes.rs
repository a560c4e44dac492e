//! What the Kubernetes API says, cut down to what the rules need.

use std::{collections::BTreeMap, net::IpAddr};

use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Minor, PoolId, snapshot::cni_settings};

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
}

impl Node {
    pub(crate) fn kubelet(&self) -> Option<Minor> {
        Minor::leading(&self.kubelet_version)
    }

    pub(crate) fn trails(&self, control_plane: Option<Minor>) -> bool {
        self.kubelet().is_some_and(|kubelet| Some(kubelet) < control_plane)
    }
}

/// How far a kind of workload was listed, and so where its absence is proven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Nowhere,
    KubeSystem,
    /// All namespaces; for Deployments, every place where an add-on's could be.
    Everywhere,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Workloads {
    pub daemon_sets: Reach,
    pub deployments: Reach,
    pub items: Vec<Workload>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorkloadKind {
    #[default]
    DaemonSet,
    Deployment,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Workload {
    pub kind: WorkloadKind,
    pub namespace: String,
    pub name: String,
    pub containers: Vec<Container>,
    /// `None` for a manifest that has no status.
    pub pods: Option<Pods>,
    /// Its update strategy is `OnDelete`, so old pods are expected.
    pub on_delete: bool,
    /// From the annotation `meta.helm.sh/release-name`. The `managed-by: Helm` label is on EKS's own copy too.
    pub helm_release: Option<String>,
    pub service_account: Option<String>,
    /// The label `app.kubernetes.io/name`, or else `k8s-app`.
    pub product_label: Option<String>,
    /// Its pods have a `gitRepo` volume.
    pub git_repo: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pods {
    pub wanted: u32,
    pub ready: u32,
    pub updated: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub image: String,
    /// Of `aws-node`, where a variable that is not a known setting loses its value, and the modes of `calico-node`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, Option<String>>,
}

impl Container {
    /// `env` holds each variable with its literal value, or `None` for a `valueFrom`. Most of it is dropped here, since
    /// an environment can hold secrets.
    pub fn new<'a>(name: &str, image: &str, env: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> Self {
        let keep = |(variable, value): (&str, Option<&str>)| {
            (variable.to_owned(), if cni_settings::is_setting(variable) { value.map(str::to_owned) } else { None })
        };
        let env = match name {
            "aws-node" => env.into_iter().map(keep).collect(),
            "calico-node" => {
                let modes = env.into_iter().filter(|(variable, _)| cni_settings::CALICO_MODES.contains(variable));
                modes.map(|(variable, value)| (variable.to_owned(), value.map(str::to_owned))).collect()
            }
            _ => BTreeMap::new(),
        };
        Self { name: name.to_owned(), image: image.to_owned(), env }
    }

    /// The image without its tag and digest. A registry's port is not a tag.
    pub(crate) fn repository(&self) -> &str {
        let tagged = self.image.split('@').next().unwrap_or_default();
        tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(tagged, |(repository, _)| repository)
    }

    /// The last part of the repository, which a mirror keeps.
    pub(crate) fn image_name(&self) -> &str {
        self.repository().rsplit('/').next().unwrap_or_default()
    }

    pub(crate) fn env(&self) -> &BTreeMap<String, Option<String>> {
        &self.env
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

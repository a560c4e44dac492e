//! What runs pods, cut down to what the rules need.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ObjectName, cni_settings};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum WorkloadKind {
    #[default]
    DaemonSet,
    Deployment,
    StatefulSet,
    CronJob,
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
    /// What keeps it in step with Git, as in "Argo CD Application shop".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced_by: Option<String>,
    pub service_account: Option<String>,
    /// The label `app.kubernetes.io/name`, or else `k8s-app`.
    pub product_label: Option<String>,
    /// Its pods have a `gitRepo` volume.
    pub git_repo: bool,
    /// The label `app.kubernetes.io/instance`, which a chart gives to all that it installs.
    pub instance: Option<String>,
    /// The label `app.kubernetes.io/part-of`.
    pub part_of: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub init_images: Vec<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub traits: BTreeSet<PodTrait>,
    /// Kept only while it lacks pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortage: Option<Box<Shortage>>,
}

/// What a pod template has. Of its arguments and environment, only these facts are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PodTrait {
    ToleratesEveryTaint,
    HostNetwork,
    /// An address with leading zeros, or an IPv4 one written as IPv6.
    LooseAddress,
    Region,
    Vpc,
    Credentials,
    /// It takes variables from a ConfigMap or a Secret, which are not read.
    EnvFrom,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shortage {
    /// The time on its `Available` condition, which only a Deployment has.
    pub since: Option<Timestamp>,
    pub created_at: Option<Timestamp>,
    /// Finds its pods.
    pub selector: BTreeMap<String, String>,
}

impl Workload {
    /// As results name it: `deployment/shop/cart`.
    pub fn subject(&self) -> String {
        format!("{}/{}/{}", <&str>::from(self.kind).to_lowercase(), self.namespace, self.name)
    }

    /// What would undo a change made with kubectl.
    pub(crate) fn deployer(&self) -> Option<String> {
        self.synced_by.clone().or_else(|| Some(format!("Helm release {}", self.helm_release.as_ref()?)))
    }

    pub fn object(&self) -> ObjectName {
        ObjectName::new(self.kind.into(), &self.namespace, &self.name)
    }

    pub(crate) fn has(&self, pod_trait: PodTrait) -> bool {
        self.traits.contains(&pod_trait)
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &String> {
        self.containers.iter().map(|container| &container.image).chain(&self.init_images)
    }

    /// It wants pods and has none ready, or as a DaemonSet under half.
    pub fn is_down(&self) -> bool {
        self.pods.is_some_and(|pods| match self.kind {
            WorkloadKind::DaemonSet => u64::from(pods.ready) * 2 < pods.wanted.into(),
            WorkloadKind::Deployment | WorkloadKind::StatefulSet => pods.wanted > 0 && pods.ready == 0,
            WorkloadKind::CronJob => false,
        })
    }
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

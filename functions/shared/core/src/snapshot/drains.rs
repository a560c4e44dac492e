//! What can keep a node from being drained or replaced.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Budget {
    pub namespace: String,
    pub name: String,
    /// `None` selects no pod, and an empty one every pod of the namespace.
    pub selector: Option<Vec<Requirement>>,
    /// "minAvailable 1". Empty when it sets neither field.
    pub limit: String,
    /// Its `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub frees_unready_pods: bool,
    /// `None` for a manifest.
    pub status: Option<BudgetStatus>,
    /// The object that controls it, and would undo an edit.
    pub owner: Option<OwnerObject>,
    /// The Application or release that would undo a change made with kubectl.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployer: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(default)]
#[display("{kind} {name}")]
pub struct OwnerObject {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BudgetStatus {
    pub expected: u32,
    pub healthy: u32,
    pub allowed: u32,
    /// The controller cannot count its pods, as when they are a Job's.
    pub sync_failed: bool,
}

/// One term of a label selector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    fn accepts(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }

    /// No label that meets this one can meet the other.
    fn excludes(&self, other: &Self) -> bool {
        self.key == other.key
            && match self.operator {
                Operator::In => self.values.iter().all(|value| !other.accepts(Some(value))),
                Operator::DoesNotExist => !other.accepts(None),
                Operator::NotIn | Operator::Exists => false,
            }
    }
}

impl Budget {
    pub(crate) fn selects(&self, pod: &Pod) -> bool {
        let accepts = |terms: &Vec<Requirement>| terms.iter().all(|term| term.accepts(pod.labels.get(&term.key)));
        self.namespace == pod.namespace && self.selector.as_ref().is_some_and(accepts)
    }

    /// Whether the selectors leave room for a pod that both select.
    pub(crate) fn may_share_pods(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.selector, &other.selector) else { return false };
        !ours.iter().any(|a| theirs.iter().any(|b| a.excludes(b) || b.excludes(a)))
    }

    /// It allows no eviction, and may have pods.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.status.is_some_and(|it| it.allowed == 0 && (it.expected > 0 || it.healthy > 0 || it.sync_failed))
    }

    /// Its operator moves the primary of a database away from a node that is cordoned.
    pub(crate) fn fails_over(&self) -> bool {
        let operators = ["postgresql.cnpg.io", "postgresql.k8s.enterprisedb.io"];
        let is_of_primary = |owner: &OwnerObject| self.name.strip_suffix("-primary") == Some(&owner.name);
        self.owner.as_ref().is_some_and(|owner| operators.contains(&owner.group.as_str()) && is_of_primary(owner))
    }

    pub(crate) fn has_owner_of(&self, pod: &Pod) -> bool {
        self.namespace == pod.namespace && self.owner.as_ref().is_some_and(|owner| owner.to_string() == pod.owner)
    }

    /// Its counts are the same whether its pods are unready, which blocks a drain, or pending, which does not.
    pub(crate) fn has_no_healthy_pod(&self) -> bool {
        self.status.is_some_and(|status| status.allowed == 0 && status.healthy == 0 && status.expected > 0)
    }
}

/// The running pods that could hold up a drain, and where they were looked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DrainPods {
    pub namespaces: BTreeSet<String>,
    pub nodes: BTreeSet<String>,
    pub items: Vec<Pod>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    pub namespace: String,
    /// "Deployment cart", or "Pod debug" for one that nothing owns.
    pub owner: String,
    /// Known only for those that were found by their node.
    pub node: Option<String>,
    pub labels: Labels,
    /// Until when `karpenter.sh/do-not-disrupt` protects it. For `"true"` that is the end of time.
    pub protected_until: Option<Timestamp>,
    /// No drain evicts it: it is a DaemonSet's, is static, or runs on Fargate.
    pub stays: bool,
}

/// A NodePool of Karpenter or of Auto Mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePool {
    pub name: String,
    pub node_class: String,
    /// One of its budgets is zero for drift at all times.
    pub never_drifts: bool,
    /// With a `terminationGracePeriod`, drift overrides a pod's protection in the end.
    pub has_grace_period: bool,
    /// Its class is a NodeClass of Auto Mode.
    pub is_auto: bool,
    /// `3` or `10%`, for each of its budgets that limits drift at all times.
    pub drift_budgets: Vec<String>,
    /// It is static, and its limit leaves no room for a replacement.
    pub is_at_its_limit: bool,
    /// Its false conditions that keep nodes from joining.
    pub issues: Vec<super::Issue>,
    /// Its `NodeRegistrationHealthy` is true.
    pub registers_nodes: bool,
    pub reserved_labels: BTreeSet<String>,
    /// The Application or release that would undo a change made with kubectl.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployer: Option<String>,
}

/// An EC2NodeClass, or a NodeClass of Auto Mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClass {
    pub name: String,
    /// `None` until Karpenter has looked at it.
    pub ready: Option<bool>,
    /// Its conditions that are not true.
    pub issues: Vec<super::Issue>,
    /// `al2023@latest`, an AMI's id or name, or `tags`, for each of its AMI selector terms.
    pub images: Vec<String>,
    pub is_auto: bool,
    pub is_amazon_linux_2: bool,
    pub kubelet: super::KubeletSettings,
    /// The Application or release that would undo a change made with kubectl.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deployer: Option<String>,
}

impl NodeClass {
    pub(crate) fn kind(&self) -> &'static str {
        if self.is_auto { "NodeClass" } else { "EC2NodeClass" }
    }

    /// The terms that do not follow the control plane. An alias does, even one that names a release.
    pub(crate) fn pinned_images(&self) -> impl Iterator<Item = &String> {
        self.images.iter().filter(|image| !image.contains('@'))
    }

    /// The terms for which a new minor may have no image.
    pub(crate) fn dated_images(&self) -> impl Iterator<Item = &String> {
        self.images.iter().filter(|image| !image.ends_with("@latest"))
    }
}

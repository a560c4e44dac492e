//! Which pool a node belongs to. A pool's name is the subject of its findings.

use std::{fmt, str::FromStr};

use serde_with::{DeserializeFromStr, SerializeDisplay};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum PoolId {
    Nodegroup(String),
    Karpenter(String),
    Auto(String),
    Fargate,
    Hybrid,
    /// An AKS agent pool.
    AgentPool(String),
    /// Named when eksctl made it.
    SelfManaged(Option<String>),
    /// Nodes whose labels were not saved.
    Unlabelled,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not the name of a pool")]
pub struct InvalidPoolId(String);

impl PoolId {
    /// `label` looks up one of a node's labels. The order matters: Auto Mode nodes carry Karpenter's label too, and
    /// Karpenter's are often given a node group's, so that old node selectors still match.
    pub fn from_labels<'a>(label: impl Fn(&str) -> Option<&'a str>) -> Self {
        let named = |key| label(key).map(str::to_owned);
        let karpenter = named("karpenter.sh/nodepool").or_else(|| named("karpenter.sh/provisioner-name"));
        match label("eks.amazonaws.com/compute-type") {
            Some("fargate") => Self::Fargate,
            Some("auto") => Self::Auto(karpenter.unwrap_or_else(|| "unknown".to_owned())),
            Some("hybrid") => Self::Hybrid,
            _ => karpenter
                .map(Self::Karpenter)
                .or_else(|| named("eks.amazonaws.com/nodegroup").map(Self::Nodegroup))
                .or_else(|| named("kubernetes.azure.com/agentpool").map(Self::AgentPool))
                .unwrap_or_else(|| Self::SelfManaged(named("alpha.eksctl.io/nodegroup-name"))),
        }
    }

    /// `tag` looks up one of an instance's tags. It gives the name that its node's labels would.
    pub fn from_tags<'a>(tag: impl Fn(&str) -> Option<&'a str>) -> Self {
        let auto_mode = tag("eks:kubernetes-node-pool-name");
        Self::from_labels(|label| match label {
            "eks.amazonaws.com/compute-type" => auto_mode.and(Some("auto")),
            "eks.amazonaws.com/nodegroup" => tag("eks:nodegroup-name"),
            "karpenter.sh/nodepool" => auto_mode.or_else(|| tag(label)),
            _ => tag(label),
        })
    }

    /// Such a pool vanishes with its last node, and may be back in the morning.
    pub(crate) fn scales_to_zero(&self) -> bool {
        matches!(self, Self::Karpenter(_) | Self::Auto(_) | Self::Fargate | Self::SelfManaged(_))
    }
}

impl FromStr for PoolId {
    type Err = InvalidPoolId;

    fn from_str(text: &str) -> Result<Self, InvalidPoolId> {
        let (kind, name) = text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name.to_owned())));
        Ok(match (kind, name) {
            ("nodegroup", Some(name)) => Self::Nodegroup(name),
            ("karpenter", Some(name)) => Self::Karpenter(name),
            ("auto", Some(name)) => Self::Auto(name),
            ("agentpool", Some(name)) => Self::AgentPool(name),
            ("self-managed", name) => Self::SelfManaged(name),
            ("fargate", None) => Self::Fargate,
            ("hybrid", None) => Self::Hybrid,
            ("unlabelled", None) => Self::Unlabelled,
            _ => return Err(InvalidPoolId(text.to_owned())),
        })
    }
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodegroup(name) => write!(f, "nodegroup/{name}"),
            Self::Karpenter(name) => write!(f, "karpenter/{name}"),
            Self::Auto(name) => write!(f, "auto/{name}"),
            Self::AgentPool(name) => write!(f, "agentpool/{name}"),
            Self::SelfManaged(Some(name)) => write!(f, "self-managed/{name}"),
            Self::SelfManaged(None) => f.write_str("self-managed"),
            Self::Fargate => f.write_str("fargate"),
            Self::Hybrid => f.write_str("hybrid"),
            Self::Unlabelled => f.write_str("unlabelled"),
        }
    }
}

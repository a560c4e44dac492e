//! What a new node starts from, and what the pods on it go by. User data itself is never kept: it can hold secrets.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// One version of a node group's launch template.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaunchTemplate {
    pub id: String,
    pub version: u64,
    pub hop_limit: Option<u32>,
    pub kubelet: KubeletSettings,
}

/// The names of those of a kubelet's settings that can keep it from starting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeletSettings {
    /// Flags and feature gates that some minor drops.
    pub dropped: BTreeSet<String>,
    pub reserved_labels: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

/// One of a cluster's CAs, as EKS describes it during a rotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Authority {
    pub id: String,
    pub created_at: Timestamp,
    /// It signs, or has done so.
    pub is_activated: bool,
    /// When EKS will activate it unasked.
    pub activates_at: Option<Timestamp>,
}

/// A service account, and whether it has an IAM role by its annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceAccount {
    pub namespace: String,
    pub name: String,
    pub has_role: bool,
}

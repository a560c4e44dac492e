//! What the cluster itself says about the objects that fail. It explains results, and changes none.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text;

const LONGEST_REMARK: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectName {
    pub kind: String,
    /// Empty for a node and the like.
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub about: ObjectName,
    pub origin: Origin,
    pub text: String,
    /// Only orders them as they are read, so that a repeated event changes no snapshot.
    #[serde(skip)]
    pub at: Option<Timestamp>,
}

/// In the order in which a finding quotes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// Why one of its pods is not ready.
    Pod,
    Condition,
    Event,
    /// What owns a pod that is still on a node in deletion.
    Occupant,
}

impl ObjectName {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Whether the other is this object, or by its name a ReplicaSet or a pod of it.
    pub fn covers(&self, other: &Self) -> bool {
        let rest = other.name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        let added_words = rest.map(|rest| rest.split('-').count());
        let is_own = match (self.kind.as_str(), other.kind.as_str()) {
            ("Deployment", "Pod") => added_words == Some(2),
            ("Deployment", "ReplicaSet") | ("DaemonSet" | "StatefulSet", "Pod") => added_words == Some(1),
            _ => false,
        };
        self == other || (is_own && self.namespace == other.namespace)
    }
}

impl Remark {
    pub fn new(about: ObjectName, origin: Origin, reason: &str, message: &str) -> Self {
        let words: Vec<_> = [reason, message.trim()].into_iter().filter(|part| !part.is_empty()).collect();
        Self { about, origin, text: text::clip(&text::one_line(&words.join(": ")), LONGEST_REMARK), at: None }
    }
}

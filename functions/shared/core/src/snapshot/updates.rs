//! The updates of a cluster, its node groups and its add-ons.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use derive_more::Display;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::Issue;
use crate::Minor;

/// Stored between checks and handed back to the collector, which then reads only what is new.
pub type UpdateLogs = BTreeMap<UpdateTarget, UpdateLog>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display, SerializeDisplay, DeserializeFromStr)]
pub enum UpdateTarget {
    #[display("cluster")]
    Cluster,
    #[display("nodegroup/{_0}")]
    Nodegroup(String),
    #[display("addon/{_0}")]
    Addon(String),
}

impl UpdateTarget {
    /// As results name it.
    pub fn subject(&self) -> String {
        if let Self::Addon(name) = self { name.clone() } else { self.to_string() }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not cluster, nodegroup/NAME or addon/NAME")]
pub struct InvalidUpdateTarget(String);

impl FromStr for UpdateTarget {
    type Err = InvalidUpdateTarget;

    fn from_str(text: &str) -> Result<Self, InvalidUpdateTarget> {
        match text.split_once('/') {
            None if text == "cluster" => Ok(Self::Cluster),
            Some(("nodegroup", name)) => Ok(Self::Nodegroup(name.to_owned())),
            Some(("addon", name)) => Ok(Self::Addon(name.to_owned())),
            _ => Err(InvalidUpdateTarget(text.to_owned())),
        }
    }
}

/// An update that an event spoke of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpdateHint {
    pub target: UpdateTarget,
    pub id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateLog {
    /// A short key for each finished update. EKS lists ids in no order, so only this tells which are new.
    pub finished: BTreeSet<String>,
    pub newest_finished: Option<Update>,
    pub running: Vec<Update>,
    /// The target's `modifiedAt` when its updates were last listed, and when that was.
    pub modified_at: Option<Timestamp>,
    pub read_at: Option<Timestamp>,
    /// There were too many to describe at once, and any of the rest could be the newest.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unread: bool,
    /// When the last update began that moved its minor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_at: Option<Timestamp>,
}

impl UpdateLog {
    pub fn newest(&self) -> Option<&Update> {
        self.newest_finished.iter().chain(&self.running).max_by_key(|update| update.created_at)
    }

    pub fn record(&mut self, update: Update) {
        let order = |it: &Update| (it.created_at, it.id.clone());
        self.running.retain(|running| running.id != update.id);
        self.moved_at = self.moved_at.max(update.moved_minor_at());
        if !update.is_finished() {
            self.running.push(update);
            self.running.sort_by_key(order);
        } else if self.newest_finished.as_ref().is_none_or(|newest| order(newest) <= order(&update)) {
            self.newest_finished = Some(update);
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Update {
    pub id: String,
    /// `VersionUpdate`, `VersionRollback`, `PlatformVersionUpdate` and so on.
    pub kind: String,
    /// `InProgress`, `Successful`, `Failed` or `Cancelled`.
    pub status: String,
    pub created_at: Timestamp,
    /// The minor that it moves to, if it moves one.
    pub version: Option<Minor>,
    pub errors: Vec<Issue>,
}

impl Update {
    /// A status that the code has never met counts as running, so that it is read again.
    pub fn is_finished(&self) -> bool {
        matches!(self.status.as_str(), "Successful" | "Failed" | "Cancelled")
    }

    pub(crate) fn moved_minor_at(&self) -> Option<Timestamp> {
        let moves_minor = matches!(self.kind.as_str(), "VersionUpdate" | "VersionRollback");
        (moves_minor && self.status == "Successful").then_some(self.created_at)
    }

    pub fn has_failed(&self) -> bool {
        self.status == "Failed"
    }

    /// When it should have ended. Draining nodes takes far longer than moving a control plane.
    pub fn overdue_at(&self, target: &UpdateTarget) -> Timestamp {
        let drains_nodes = matches!(target, UpdateTarget::Nodegroup(_)) || self.kind == "VersionRollback";
        let allowed = SignedDuration::from_hours(if drains_nodes { 24 } else { 2 });
        self.created_at.checked_add(allowed).unwrap_or(Timestamp::MAX)
    }
}

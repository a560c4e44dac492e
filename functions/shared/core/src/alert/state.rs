//! The one item that is stored for each cluster.
//!
//! This is a stored format: a field may be added, with a default, but never renamed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Change, LastUpgrade, Pending, blindness::Blindness, is_default};
use crate::snapshot::{Tags, UpdateLogs};
use crate::{ClusterId, Completion, Minor, PlatformVersion, PoolId, Severity, Silence, verdict::OpenFinding};

/// The newest format of the item that this release reads, and the one that it writes.
pub const SCHEMA: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterState {
    pub(super) schema: u32,
    pub id: ClusterId,
    /// Rises with every write, and does not start again when the item is deleted and made anew.
    pub revision: u64,
    /// The revision that the last check wrote. Later ones only delivered its messages, or changed silences.
    #[serde(default)]
    pub checked_revision: u64,
    /// When the tick should check the cluster without waiting for the sweep. In whole seconds.
    pub due_at: Option<Timestamp>,
    /// The last check, and the last one that could describe the cluster.
    pub checked_at: Option<Timestamp>,
    pub described_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
    /// The error of each source that failed in the last check.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_sources: BTreeMap<String, String>,
    /// Those set with the `silence` command. The config's are not stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub silences: Vec<Silence>,
    #[serde(default)]
    pub known: Known,
    /// Committed and not yet known to be published, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending: Vec<Pending>,
    /// Where each route led at the last check, for the routes on which something is open or pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) addresses: BTreeMap<String, Address>,
    /// What the `NewPages` metric has yet to be told, by the revision that counted it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pending_pages: BTreeMap<u64, usize>,
    /// What `due_at` is once nothing is pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) recheck_at: Option<Timestamp>,
    /// The cluster is deleted or out of scope, and the item stays only for what is pending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed: bool,
    /// The snapshot that was last sent to the bucket.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: Option<Kept>,
    /// The last few messages that a destination refused for their content, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set_aside: Vec<SetAside>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetAside {
    pub id: String,
    pub route: String,
    pub kind: crate::MessageKind,
    pub severity: Severity,
    pub at: Timestamp,
    pub error: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub digest: String,
    pub at: Timestamp,
}

/// What is remembered of one cluster, and forgotten when another takes its name.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Known {
    pub(super) created_at: Option<Timestamp>,
    pub version: Option<Minor>,
    pub(super) platform_version: Option<PlatformVersion>,
    pub(super) platform_version_since: Option<Timestamp>,
    /// They choose the routes and overrides while the cluster cannot be described.
    pub tags: Tags,
    pub updates: UpdateLogs,
    /// Since when the cluster's status has been `UPDATING`.
    pub(super) updating_since: Option<Timestamp>,
    /// An upgrade that nodes or add-ons have yet to follow.
    pub unfinished_upgrade: Option<Versions>,
    /// The last change of version, for a day and for as long as it is unfinished.
    pub(super) last_upgrade: Option<LastUpgrade>,
    /// When that began. It is remembered for longer.
    pub(super) upgraded_at: Option<Timestamp>,
    pub(super) unsettled_at: Option<Timestamp>,
    /// What broke with its last few upgrades, oldest first.
    pub(super) breakages: Vec<crate::inventory::Breakage>,
    /// How far the cluster had followed its control plane at the last check.
    pub completion: Option<Completion>,
    /// The sources that were refused at the last check, each with what to grant.
    pub not_granted: BTreeMap<String, String>,
    pub has_outdated_relay: bool,
    /// When a node outside Fargate was last seen.
    pub(super) instances_seen_at: Option<Timestamp>,
    /// What the last whole node list showed.
    pub(super) kubelets: Option<Kubelets>,
    pub(super) blindness: Blindness,
    /// By a digest of the rule and the subject.
    pub findings: BTreeMap<String, Finding>,
    /// Failures below critical for which there was no room, and how many of those are only info.
    pub untracked: usize,
    pub(super) untracked_info: usize,
    /// When each finding last resolved or fell in severity, for those that did so within the hour.
    pub(super) improved_at: BTreeMap<String, Timestamp>,
    /// By route, for the routes on which something is open.
    pub incidents: BTreeMap<String, Incident>,
    /// The last few announced findings to close, oldest first. `status` shows them, to explain a past page.
    pub recently_closed: Vec<Closed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Kubelets {
    pub(super) at: Timestamp,
    pub(super) minors: BTreeMap<PoolId, Vec<Minor>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closed {
    pub rule: String,
    pub subject: String,
    /// The worst that a route knew it to have when it closed.
    pub severity: Severity,
    pub why: Change,
    pub at: Timestamp,
    pub routes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Versions {
    pub from: Minor,
    pub to: Minor,
}

/// A rule that fails for a subject. Its state is kept apart from what each route was `told` of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub rule: String,
    pub subject: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    pub team: Option<String>,
    pub severity: Severity,
    /// When it was first seen failing.
    pub since: Timestamp,
    #[serde(rename = "standing")]
    pub state: FindingState,
    /// The silence that covers it, from the table or the config.
    pub silence: Option<Silence>,
    /// By route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told: BTreeMap<String, Told>,
    /// The severity that has outlasted its grace period.
    pub(super) confirmed: Option<Severity>,
    pub(super) critical_since: Option<Timestamp>,
    /// When its grace period began, if time without nodes has put that off.
    pub(super) grace_since: Option<Timestamp>,
    /// The rule's sources that were off when it last failed. It was seen on all the others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) seen_without: BTreeSet<String>,
    /// No node has ever been seen while it failed, so what EC2 shows is as good as the evidence that opened it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) without_nodes: bool,
    /// Since when there has been no node on which it could show.
    pub(super) gone_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) marks: BTreeSet<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    ScalesToZero,
    /// It last failed by its subject's own status.
    ByStatus,
    /// It came back within an hour of resolving or falling.
    Flapping,
    /// `NewPages` has counted it.
    Paged,
    /// A forced upgrade is this near, and that has been said.
    MonthLeft,
    WeekLeft,
}

/// Where the last check left a finding: the reason why it was, or was not, announced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case")]
pub enum FindingState {
    /// It has failed for long enough to be announced.
    Failing,
    InGrace {
        until: Timestamp,
    },
    /// `until` is when the update becomes overdue.
    WaitingForUpdate {
        until: Timestamp,
    },
    /// It is never announced, since it repeats another finding.
    Echo,
    /// It is never announced, since the `BlindChecks` alarm covers it for the whole fleet.
    LeftToAlarm,
    /// The check could not tell whether it still fails, so it is kept as it was.
    #[default]
    Unseen,
    /// It passes, but has flapped, so it must go on passing until then.
    Settling {
        until: Timestamp,
    },
    /// Likewise, for a fall in severity.
    Easing {
        until: Timestamp,
    },
    /// There is no node on which it could show. It closes then, unless the nodes are back.
    ScaledToZero {
        until: Timestamp,
    },
}

/// What one route knows of one finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Told {
    /// A rise above this is news.
    pub severity: Severity,
    /// When it was last announced.
    pub at: Timestamp,
    /// The worst severity of a message that announced it, which its resolution carries. `None` on a route that takes
    /// no alerts, and keeps track only for its reminders.
    pub sent_as: Option<Severity>,
    /// It is to be announced again as soon as it can be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) repeat: bool,
    /// The pager key of the page that announced it. Lesser findings share the route's incident.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) outage: Option<String>,
}

/// From a route's first alert until nothing is open there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    pub id: String,
    pub remind_at: Timestamp,
}

impl Known {
    pub fn open_findings(&self) -> Vec<OpenFinding<'_>> {
        let findings = self.findings.values();
        findings
            .map(|it| OpenFinding {
                rule: &it.rule,
                subject: &it.subject,
                severity: it.severity,
                silence: it.silence.as_ref(),
            })
            .collect()
    }

    /// How many failures of at least this severity there was no room for.
    pub fn untracked_from(&self, severity: Severity) -> usize {
        match severity {
            Severity::Info => self.untracked,
            Severity::Warning => self.untracked.saturating_sub(self.untracked_info),
            Severity::Critical => 0,
        }
    }
}

impl ClusterState {
    /// The state of a cluster that has never been seen.
    pub fn new(id: ClusterId) -> Self {
        Self {
            schema: SCHEMA,
            id,
            revision: 0,
            checked_revision: 0,
            due_at: None,
            checked_at: None,
            described_at: None,
            shadow: false,
            failed_sources: BTreeMap::new(),
            silences: Vec::new(),
            known: Known::default(),
            pending: Vec::new(),
            addresses: BTreeMap::new(),
            pending_pages: BTreeMap::new(),
            recheck_at: None,
            closed: false,
            kept: None,
            set_aside: Vec::new(),
        }
    }
}

//! A message: an envelope around typed content. Its text is made only when it is sent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::fix::FixStep;
use crate::fleet::triage::Summary;
use crate::text::digest;
use crate::{ClusterId, FleetChange, MessageKind, Minor, Severity};

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// The same on a duplicate, and never used for another message.
    pub id: String,
    pub route: String,
    /// When the check saw it, which may be long before it is delivered.
    pub at: Timestamp,
    pub severity: Severity,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Notice(Box<Notice>),
    /// Several clusters with like news, the worst first.
    Group(Vec<Member>),
    Digest(Box<Digest>),
    /// A pager needs a key for the incident that a test opens.
    Test {
        incident: String,
        is_over: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The id that its message would have had alone.
    pub id: String,
    pub notice: Notice,
}

/// What one check tells one route of one cluster. Every list has its worst entry first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub story: Story,
    pub cluster: ClusterId,
    pub version: Option<Minor>,
    /// A tag's value, as it came from outside.
    pub team: Option<String>,
    /// `None` when nothing is open on the route and the message closes nothing.
    pub incident: Option<String>,
    /// How many findings are open on the route after this check.
    pub open: usize,
    /// What it announces or, in a reminder, what is still open.
    pub findings: Vec<Entry>,
    /// What it closes. A post-upgrade message or a merged one can have both lists.
    pub resolved: Vec<Entry>,
    /// The pager keys under which nothing is open any more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: LeftOut,
    /// How many undelivered messages this one stands for; 0 for an ordinary one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merged: usize,
    /// Later news has been delivered before it, so `open` may be out of date.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_overtaken: bool,
    /// On a post-upgrade message, and on an alert within a day of an upgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_upgrade: Option<LastUpgrade>,
    /// Set when it lists the finding about that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forced_upgrade: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Story {
    Alert,
    Resolved,
    Reminder,
    PostUpgrade(Upgrade),
}

/// A week's news of one route's clusters.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Digest {
    pub clusters: usize,
    pub summary: Summary,
    /// When the route's last digest was made. `None` in its first.
    pub since: Option<Timestamp>,
    pub changes: Vec<FleetChange>,
    /// Why the report is incomplete, for these clusters.
    pub errors: Vec<String>,
    /// The S3 URI of the HTML report.
    pub report: String,
    /// Its page in the S3 console.
    pub report_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastUpgrade {
    pub from: Minor,
    pub to: Minor,
    pub began_at: Timestamp,
    /// When a check first saw the new version.
    pub seen_at: Timestamp,
    /// EKS allows a rollback at least until then. `None` when it allows none.
    pub rollback_until: Option<Timestamp>,
    /// The old minor is, or will by then be, in extended support, which the cluster's upgrade policy declines.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub rollback_needs_extended: bool,
}

impl Message {
    pub fn test(route: &str, severity: Severity, at: Timestamp) -> Self {
        let id = digest(&["test", route, &at.to_string()], 32);
        Self {
            content: Content::Test { incident: id.clone(), is_over: false },
            id,
            route: route.to_owned(),
            at,
            severity,
        }
    }

    /// What ends the incident that this test opened.
    pub fn end_of_test(&self) -> Self {
        let content = Content::Test { incident: self.id.clone(), is_over: true };
        Self { id: digest(&[&self.id, "resolved"], 32), content, ..self.clone() }
    }

    pub fn kind(&self) -> MessageKind {
        match &self.content {
            Content::Digest(_) => MessageKind::Digest,
            Content::Test { .. } => MessageKind::Test,
            Content::Notice(_) | Content::Group(_) => self.leading_notice().map(Notice::kind).unwrap_or_default(),
        }
    }

    /// `None` unless it is about one cluster.
    pub fn notice(&self) -> Option<&Notice> {
        if let Content::Notice(notice) = &self.content { Some(notice) } else { None }
    }

    /// Its own, or that of a group's worst member.
    pub fn leading_notice(&self) -> Option<&Notice> {
        self.notice().or_else(|| Some(&self.members().first()?.notice))
    }

    pub fn members(&self) -> &[Member] {
        if let Content::Group(members) = &self.content { members } else { &[] }
    }

    pub fn incident(&self) -> Option<&str> {
        match &self.content {
            Content::Test { incident, .. } => Some(incident),
            _ => self.notice()?.incident.as_deref(),
        }
    }

    pub fn open(&self) -> usize {
        self.notice().map_or_else(|| self.members().iter().map(|member| member.notice.open).sum(), |notice| notice.open)
    }

    pub fn is_page(&self) -> bool {
        self.notice().is_some_and(Notice::is_page)
    }
}

impl Notice {
    /// News that says nothing yet.
    pub fn new(story: Story, cluster: ClusterId) -> Self {
        Self {
            story,
            cluster,
            version: None,
            team: None,
            incident: None,
            open: 0,
            findings: Vec::new(),
            resolved: Vec::new(),
            closes: Vec::new(),
            left_out: LeftOut::default(),
            merged: 0,
            is_overtaken: false,
            last_upgrade: None,
            forced_upgrade: None,
        }
    }

    pub fn kind(&self) -> MessageKind {
        match self.story {
            Story::Alert => MessageKind::Alert,
            Story::Resolved => MessageKind::Resolved,
            Story::Reminder => MessageKind::Reminder,
            Story::PostUpgrade(_) => MessageKind::PostUpgrade,
        }
    }

    pub fn upgrade(&self) -> Option<&Upgrade> {
        if let Story::PostUpgrade(upgrade) = &self.story { Some(upgrade) } else { None }
    }

    /// It announces a critical finding.
    pub fn is_page(&self) -> bool {
        self.story != Story::Reminder && self.findings.iter().any(|entry| entry.severity == Severity::Critical)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.findings.iter().chain(&self.resolved)
    }

    /// The key of the pager's incident that one of its findings belongs to.
    pub fn pager_key<'a>(&'a self, entry: &'a Entry) -> Option<&'a String> {
        entry.outage.as_ref().or(self.incident.as_ref())
    }

    /// The pager keys of its findings, each once and the worst first.
    pub fn triggers(&self) -> Vec<&String> {
        let mut keys = Vec::new();
        for key in self.findings.iter().filter_map(|entry| self.pager_key(entry)) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }
}

/// A finding in a message. In a long list some have an empty `fix`, and some an empty `message`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Stands for the rule and the whole subject, which `subject` may have lost the end of.
    pub key: String,
    pub rule: String,
    pub subject: String,
    pub severity: Severity,
    pub change: Change,
    /// When it was first seen failing.
    pub since: Timestamp,
    /// The failure or, for `Change::Fixed`, what is seen now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fix: Vec<FixStep>,
    /// The pager key of the page that announced it. Lesser findings share the cluster's `incident`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outage: Option<String>,
    /// It may be the cause of the others, and so comes first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leads: bool,
}

/// Why a message lists a finding. It displays as a few words to put beside the finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Hash, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    #[strum(to_string = "new")]
    Opened,
    #[strum(to_string = "now more severe")]
    Escalated,
    /// Announced again: a silence or shadow mode has ended, or a forced upgrade has come nearer.
    #[strum(to_string = "still failing")]
    Repeated,
    #[strum(to_string = "still open")]
    StillOpen,
    /// Open, but this check could not tell whether it still fails.
    #[strum(to_string = "still open, could not be checked")]
    Unconfirmed,
    /// Listed by a post-upgrade message without being announced.
    #[strum(to_string = "not alerted")]
    NotAnnounced,
    Silenced,

    Fixed,
    #[strum(to_string = "no longer exists")]
    Gone,
    /// It still fails, below the route's lowest severity.
    #[strum(to_string = "still failing, below this route's lowest severity")]
    Eased,
    /// The route no longer selects the cluster, was removed, or leads elsewhere.
    #[strum(to_string = "no longer sent to this route")]
    Rerouted,
    #[strum(to_string = "no longer checked")]
    NoLongerChecked,
    #[strum(to_string = "cluster deleted")]
    ClusterDeleted,
    /// It opened and closed while the route's messages could not be delivered.
    #[strum(to_string = "opened and closed while messages could not be delivered")]
    Missed,
}

/// The contents of a post-upgrade message. `to` is below `from` after a rollback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    pub stage: Stage,
    pub from: Minor,
    pub to: Minor,
    /// One note for each rule that has subjects which pass.
    pub fine: Vec<Note>,
    /// What fails besides the message's own `findings`. Both are left to do.
    pub to_do: Vec<Entry>,
    /// One note for each rule that has subjects which could not be judged.
    pub unseen: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// The control plane has a new version.
    #[serde(rename = "verdict")]
    ControlPlane,
    /// The gate says so.
    Complete,
    /// Nothing is seen to be left, but a rule with a say cannot tell, and no later check will.
    Unconfirmed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub rule: String,
    /// "coredns, kube-proxy and 2 more".
    pub subjects: String,
    /// What the rule said of the first of them.
    pub message: String,
}

/// How many entries were dropped from each list for want of room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeftOut {
    pub findings: usize,
    pub resolved: usize,
    pub to_do: usize,
    /// How many of `findings` are critical.
    pub critical: usize,
}

//! What one rule says about one subject. The manual and the JSON call it a result.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use strum::IntoStaticStr;

use crate::{Severity, Silence, fix::Fix, snapshot::SourceName, text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Fail,
    #[default]
    Unknown,
    Pass,
    NotApplicable,
}

/// How well a rule could see, which decides what its answer may do to a finding that is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    /// All that it rests on was read. A pass or `not-applicable` resolves, and a subject that is not named is gone.
    #[default]
    Clear,
    /// The rule, or a source that it rests on, is switched off. A pass or `not-applicable` resolves; an `unknown`, or a
    /// subject that is not named, is no longer checked.
    Off,
    /// A source failed, the cluster has lost all its nodes, or it is being created or deleted. A failure still counts,
    /// but no finding ends or drops in severity, whatever the outcome.
    Blind,
}

/// What the alerts need to know about a failure. Reports ignore it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Urgency {
    /// How long it must last before it is sent. For a critical failure this counts from becoming critical.
    pub grace: SignedDuration,
    /// A warning also waits until then, because the cluster is still being set up.
    pub not_before: Option<Timestamp>,
    /// A running update explains it, so a new warning waits until that ends or is overdue.
    pub waits_for_update: bool,
    /// Its subject is a pool that vanishes when it has no nodes.
    pub scales_to_zero: bool,
    /// It only repeats another finding, so it is never announced.
    pub echo: bool,
}

/// `subject` and `message` are single lines without control characters.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Verdict {
    pub rule: &'static str,
    pub subject: String,
    pub outcome: Outcome,
    /// Set when the outcome is `Fail`, like `fix`.
    pub severity: Option<Severity>,
    pub message: String,
    pub fix: Option<Fix>,
    /// The label of its namespace, or else the cluster's tag, as it came from outside.
    pub team: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silenced: Option<Box<Silence>>,
    #[serde(skip)]
    pub sight: Sight,
    #[serde(skip)]
    pub urgency: Urgency,
    /// It is unknown only because this source was not read, which a report can say once for many results.
    #[serde(skip)]
    pub unread: Option<SourceName>,
    /// It may be the cause of other failures, and so comes before them.
    #[serde(skip)]
    pub explains_others: bool,
    /// For a pool that trails: a sentence that says what holds it.
    #[serde(skip)]
    pub held_by: Option<String>,
    #[serde(skip)]
    pub(crate) basis: Basis,
}

/// A failure that takes others with it. Each may follow from those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub(crate) enum Outage {
    #[display("a webhook refuses every pod")]
    Webhook,
    #[display("most nodes are dead")]
    Nodes,
    #[display("the CNI is down")]
    Network,
}

/// What a result goes by, and so what it may decide.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Basis {
    /// There is no node on which the fault could show, so the answer proves no fix.
    pub(crate) idle: bool,
    /// The answer holds whatever the rule's other sources would have said.
    pub(crate) certain: bool,
    /// What this subject needs was switched off, though the rule's other subjects are judged.
    pub(crate) switched_off: bool,
    /// Another rule speaks for this subject now, so the answer proves no fix.
    pub(crate) deferred: bool,
    /// It goes by the names of AMIs, which only a finding that no node ever showed may end on.
    pub(crate) by_image: bool,
    /// A failure goes by the subject's own status. An `unknown` says that this status is good, which ends such a finding.
    pub(crate) by_status: bool,
    /// It has no say in a plan, though its rule's other results do.
    pub(crate) outside_plan: bool,
    /// Likewise, in the gate.
    pub(crate) outside_gate: bool,
    /// For an `unknown`: a sentence that says what would let it tell.
    pub(crate) settled_by: Option<String>,
    /// For an `unknown`: a later look may tell, with nothing done meanwhile.
    pub(crate) may_pass: bool,
    /// What to ask the cluster about.
    pub(crate) object: Option<Box<crate::snapshot::ObjectName>>,
    pub(crate) outage: Option<Outage>,
}

impl Verdict {
    /// A verdict with a clear sight and no grace period. `severity` is that of a failure.
    pub fn new(rule: &'static str, subject: &str, outcome: Outcome, severity: Option<Severity>, message: &str) -> Self {
        let (subject, message) = (text::one_line(subject), text::one_line(message));
        Self { rule, subject, outcome, severity, message, ..Self::default() }
    }

    /// "node-skew nodegroup/web", or the rule alone when it is about the cluster.
    pub fn title(&self) -> String {
        crate::verdict::decision::name(self.rule, Some(&self.subject))
    }

    /// For an `unknown`: what would let it tell.
    pub fn settled_by(&self) -> Option<&str> {
        self.basis.settled_by.as_deref()
    }

    /// The severity of a failure that no silence covers.
    pub fn unsilenced_severity(&self) -> Option<Severity> {
        if self.silenced.is_some() { None } else { self.severity }
    }
}

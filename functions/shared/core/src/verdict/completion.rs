//! When an upgrade is complete. `--expect-version`, `status` and the post-upgrade message all go by this.

use serde::{Deserialize, Serialize};

use crate::inventory::Inventory;
use crate::rules::{self, InGate};
use crate::snapshot::{Provider, SourceName, UpdateTarget};
use crate::verdict::decision::{CONTROL_PLANE, Decision, Doubt, Reservations};
use crate::{Assessment, Minor, Severity, Silence, Verdict, text};

const UPDATING: &str = "updating";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub target: Minor,
    pub state: CompletionState,
    /// The control plane's minor.
    #[serde(default)]
    pub version: Option<Minor>,
    pub remaining: Vec<Remaining>,
    #[serde(flatten)]
    pub reservations: Reservations,
    /// The sources for want of which it cannot be told.
    #[serde(default)]
    pub unseen: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CompletionState {
    Complete,
    Incomplete,
    /// Nothing is seen to be amiss, but a rule with a say could not tell.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("{rule} {subject}")]
pub struct Remaining {
    /// A rule's id, or else `control-plane` or `updating`.
    pub rule: String,
    pub subject: String,
}

#[derive(Clone, Copy)]
pub struct OpenFinding<'a> {
    pub rule: &'a str,
    pub subject: &'a str,
    pub severity: Severity,
    pub silence: Option<&'a Silence>,
}

/// What decides it besides the findings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The control plane is `ACTIVE`, and has no update running.
    is_at_rest: bool,
    /// The node groups and add-ons that EKS is changing.
    updating: Vec<String>,
    reservations: Reservations,
    unseen: Vec<SourceName>,
}

impl Progress {
    /// EKS is changing something just now.
    pub fn is_updating(&self) -> bool {
        !self.is_at_rest || !self.updating.is_empty()
    }

    pub(crate) fn of(inventory: &Inventory, results: &[Verdict]) -> Self {
        let with_a_say = results.iter().filter(|result| has_say(result.rule) && !result.basis.outside_gate);
        let (reservations, unseen) = Reservations::of(inventory, |rule| rule.in_gate != InGate::None, with_a_say);
        let mut updating = inventory.updating();
        let is_active = inventory.snapshot.provider != Provider::Eks || inventory.cluster.status.is("ACTIVE");
        Self {
            is_at_rest: !updating.remove(&UpdateTarget::Cluster) && is_active,
            updating: updating.iter().map(|target| text::one_line(&target.subject())).collect(),
            reservations,
            unseen,
        }
    }
}

impl Remaining {
    fn new(rule: &str, subject: &str) -> Self {
        Self { rule: rule.to_owned(), subject: subject.to_owned() }
    }
}

pub(crate) fn has_say(rule: &str) -> bool {
    rules::in_gate(rule) != InGate::None
}

impl Completion {
    /// An installation also remembers findings that this look could not see, such as those of a pool at zero.
    pub fn of(assessment: &Assessment, target: Minor, remembered: &[OpenFinding]) -> Self {
        let Progress { is_at_rest, updating, reservations, unseen } = &assessment.progress;
        let (version, mut reservations) = (assessment.version, reservations.clone());
        let mut remaining = Vec::new();
        if version.is_some_and(|version| version != target || !is_at_rest) {
            remaining.push(Remaining::new(CONTROL_PLANE, "cluster"));
        }
        remaining.extend(updating.iter().map(|subject| Remaining::new(UPDATING, subject)));

        let seen = assessment.results.iter().filter_map(|it| {
            Some(OpenFinding {
                rule: it.rule,
                subject: &it.subject,
                severity: it.severity?,
                silence: it.silenced.as_deref(),
            })
        });
        let mut counted = std::collections::BTreeSet::new();
        for OpenFinding { rule, subject, severity, silence } in seen.chain(remembered.iter().copied()) {
            if has_say(rule) && severity >= Severity::Warning && counted.insert((rule, subject)) {
                match silence {
                    Some(silence) => reservations.waive(rule, subject, silence),
                    None => remaining.push(Remaining::new(rule, subject)),
                }
            }
        }
        let state = CompletionState::of(&reservations, &remaining);
        Self {
            target,
            state,
            version,
            remaining,
            reservations,
            unseen: unseen.iter().map(ToString::to_string).collect(),
        }
    }

    /// For one that was stored, and that no check has confirmed since. `why` is a sentence.
    pub fn stale(mut self, why: &str) -> Self {
        self.reservations.unknown.push(Doubt::stale(why));
        Self { state: CompletionState::of(&self.reservations, &self.remaining), ..self }
    }

    /// To follow "The upgrade to 1.35".
    pub fn describe(&self) -> String {
        let left = self.remaining.iter().map(|it| match (it.rule.as_str(), self.version) {
            (CONTROL_PLANE, Some(version)) if version > self.target => {
                format!("the control plane is past it, on {version}")
            }
            (CONTROL_PLANE, _) => format!("the control plane is not yet ACTIVE on {}", self.target),
            (UPDATING, _) => format!("{} is updating", it.subject),
            _ => it.to_string(),
        });
        text::one_line(&match self.state {
            CompletionState::Complete => "is complete".to_owned(),
            CompletionState::Incomplete => format!("is not complete: {}", text::some_of(left, 5)),
            CompletionState::Unknown => "cannot be confirmed".to_owned(),
        })
    }
}

impl CompletionState {
    fn of(reservations: &Reservations, remaining: &[Remaining]) -> Self {
        match reservations.decide(!remaining.is_empty()) {
            Decision::Yes => Self::Complete,
            Decision::No => Self::Incomplete,
            Decision::Unknown => Self::Unknown,
        }
    }
}

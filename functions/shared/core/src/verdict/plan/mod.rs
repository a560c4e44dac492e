//! The order of steps that takes a cluster to a newer minor.

mod addon_moves;
mod blockers;
mod caveats;
mod controller_moves;
mod doubts;
mod notes;
mod planner;
#[cfg(test)]
mod tests;

use serde::Serialize;

pub use self::planner::upgrade;
use super::decision::Decision;
use crate::{Minor, Reservations, fix::Fix, snapshot::SourceName, text};

/// Its text is harmless in the same way as a verdict's.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub target: Minor,
    /// Whether the control plane can take its next hop now.
    pub readiness: Readiness,
    #[serde(flatten)]
    pub reservations: Reservations,
    /// Empty when the cluster is already at the target, or when no plan could be made.
    pub hops: Vec<Hop>,
    /// What the evidence cannot show.
    pub caveats: Vec<String>,
    /// The sources that a plan wants and did not have.
    pub unchecked: Vec<SourceName>,
}

impl Plan {
    /// Its readiness in words, which never say more than was checked.
    pub fn summary(&self) -> String {
        if self.readiness == Readiness::Ready && !self.reservations.waived.is_empty() {
            return format!("ready, with {} waived", text::count(self.reservations.waived.len(), "check"));
        }
        self.readiness.to_string()
    }

    /// Sets its readiness by its next hop and its reservations.
    pub(crate) fn decide(&mut self) {
        let Some(first) = self.hops.first().and_then(|hop| hop.steps.first()) else { return };
        self.readiness = match self.reservations.decide(first.phase < Phase::ControlPlane) {
            Decision::Yes => Readiness::Ready,
            Decision::No => Readiness::NotReady,
            Decision::Unknown => Readiness::Unknown,
        };
    }

    /// In a few words. `None` when nothing is in the way of the next hop.
    pub fn first_reason(&self) -> Option<String> {
        let steps = self.hops.iter().take(1).flat_map(|hop| &hop.steps).filter(|step| step.phase < Phase::ControlPlane);
        let step = steps.min_by_key(|step| step.waits_for_stage());
        match (self.readiness, step, self.reservations.unknown.first()) {
            (Readiness::NotReady, Some(step), _) => Some(step.title(&step.subject)),
            (Readiness::NotReady, None, _) => self.caveats.first().cloned(),
            (Readiness::Unknown, _, Some(doubt)) => Some(super::decision::name(&doubt.rule, Some(&doubt.subject))),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, derive_more::Display, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Readiness {
    /// The cluster is at the target or beyond it.
    #[display("already there")]
    Arrived,
    #[display("ready for the next hop")]
    Ready,
    /// A blocker or a step comes before the control plane.
    #[display("not ready for the next hop")]
    NotReady,
    /// Nothing is known to be in the way, but a rule with a say could not tell.
    #[display("readiness unknown")]
    Unknown,
}

/// One minor of the control plane, with all that goes before and after it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hop {
    pub from: Minor,
    pub to: Minor,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    pub phase: Phase,
    /// `cluster`, an add-on, a pool, a controller, or the subject of the finding that blocks.
    pub subject: String,
    /// The version that the subject moves to, if it moves.
    pub to: Option<String>,
    /// The rule whose finding blocks.
    pub rule: Option<&'static str>,
    pub team: Option<String>,
    pub summary: String,
    pub fix: Fix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Blocker,
    Before,
    #[strum(to_string = "control plane")]
    ControlPlane,
    After,
}

impl Step {
    pub(crate) fn new(phase: Phase, subject: impl ToString, summary: impl AsRef<str>, fix: Fix) -> Self {
        let (subject, summary) = (text::one_line(&subject.to_string()), text::one_line(summary.as_ref()));
        Self { phase, subject, to: None, rule: None, team: None, summary, fix }
    }

    pub(crate) fn waits_for_stage(&self) -> bool {
        self.subject.starts_with("stage/")
    }

    /// "keda to 2.20", with `subject` in place of its own.
    pub(crate) fn title(&self, subject: &str) -> String {
        match (self.rule, &self.to) {
            (Some(rule), _) => super::decision::name(rule, Some(&subject.to_owned())),
            (None, Some(to)) if self.phase == Phase::ControlPlane => format!("control plane to {to}"),
            (None, Some(to)) => format!("{subject} to {to}"),
            (None, None) if self.waits_for_stage() => format!("waits for {subject}"),
            (None, None) => self.summary.trim_end_matches('.').to_owned(),
        }
    }

    fn to(self, version: impl ToString) -> Self {
        Self { to: Some(text::one_line(&version.to_string())), ..self }
    }
}

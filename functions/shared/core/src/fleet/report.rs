//! A fleet's assessments: the JSON report, and what every other format is made from.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{Baseline, FleetChange, ReportError, Rollout, Teams, triage::Summary};
use crate::{Assessment, CoverageState, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    schema: u32,
    pub generated_at: Timestamp,
    pub summary: Summary,
    /// When the report was made that `changes` go back to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<FleetChange>>,
    /// They may be packed.
    #[serde(serialize_with = "whole")]
    pub clusters: Vec<Assessment>,
    pub errors: Vec<ReportError>,
    /// What is said once, rather than for each cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

fn whole<S: Serializer>(clusters: &[Assessment], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(clusters.iter().map(Assessment::whole))
}

impl Report {
    pub fn new(generated_at: Timestamp, mut clusters: Vec<Assessment>, mut errors: Vec<ReportError>) -> Self {
        clusters.sort_by(|a, b| (&a.account, &a.region, &a.name).cmp(&(&b.account, &b.region, &b.name)));
        errors.sort();
        let summary = Summary::of(&clusters, generated_at);
        Self { schema: 1, generated_at, summary, since: None, changes: None, clusters, errors, notes: Vec::new() }
    }

    pub fn without_clusters(&self) -> Self {
        let Self { summary, changes, errors, notes, .. } = self;
        let (summary, changes, errors, notes) = (summary.clone(), changes.clone(), errors.clone(), notes.clone());
        Self { summary, changes, errors, notes, clusters: Vec::new(), ..*self }
    }

    pub fn compare_with(&mut self, baseline: &Baseline) {
        self.since = Some(baseline.generated_at);
        self.changes = Some(baseline.changes(&self.clusters, &self.errors));
    }

    /// `others` are read for the sake of the stages. `is_whole` says that together they are the fleet.
    pub fn follow(&mut self, rollout: &Rollout, others: &[Assessment], is_whole: bool) {
        rollout.apply(&mut self.clusters, others, &self.errors, self.generated_at);
        let fleet: Vec<_> = self.clusters.iter().chain(others).collect();
        let has_gap = !self.errors.iter().all(ReportError::is_about_one_of(fleet.iter().copied()));
        let rollout = Some(rollout.progress(&fleet, !is_whole || has_gap, self.generated_at));
        self.summary = Summary { rollout, ..Summary::of(&self.clusters, self.generated_at) };
    }

    /// The rollout stays the whole fleet's.
    pub fn narrow_to(&mut self, teams: &Teams) {
        self.clusters = std::mem::take(&mut self.clusters)
            .into_iter()
            .filter(|it| teams.have_part_in(it))
            .map(|it| teams.part_of(it))
            .collect();
        self.changes.iter_mut().for_each(|changes| teams.keep_own(changes));
        self.summary =
            Summary { rollout: self.summary.rollout.take(), ..Summary::of(&self.clusters, self.generated_at) };
        let names = text::one_line(&text::some_of(&teams.0, usize::MAX));
        self.notes.push(format!("This shows only the findings, steps and cost of {names}."));
    }

    /// Whether a source or an account failed.
    pub fn is_incomplete(&self) -> bool {
        !self.errors.is_empty()
            || self.clusters.iter().any(|cluster| cluster.coverage.state == CoverageState::Incomplete)
    }
}

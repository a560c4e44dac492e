//! A fleet's assessments: the JSON report, and what every other format is made from.

use jiff::Timestamp;
use serde::Serialize;

use super::{Baseline, FleetChange, ReportError, triage::Summary};
use crate::{Assessment, CoverageState};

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
    pub clusters: Vec<Assessment>,
    pub errors: Vec<ReportError>,
    /// What is said once, rather than for each cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Report {
    pub fn new(generated_at: Timestamp, mut clusters: Vec<Assessment>, mut errors: Vec<ReportError>) -> Self {
        clusters.sort_by(|a, b| (&a.account, &a.region, &a.name).cmp(&(&b.account, &b.region, &b.name)));
        errors.sort();
        let summary = Summary::of(&clusters, generated_at);
        Self { schema: 1, generated_at, summary, since: None, changes: None, clusters, errors, notes: Vec::new() }
    }

    pub fn compare_with(&mut self, baseline: &Baseline) {
        self.since = Some(baseline.generated_at);
        self.changes = Some(baseline.changes(&self.clusters, &self.errors));
    }

    /// Whether a source or an account failed.
    pub fn is_incomplete(&self) -> bool {
        !self.errors.is_empty()
            || self.clusters.iter().any(|cluster| cluster.coverage.state == CoverageState::Incomplete)
    }
}

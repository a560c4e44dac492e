//! What a rollout needs to know of one cluster, once its snapshot is gone.

use std::collections::BTreeSet;

use crate::inventory::Breakage;
use crate::verdict::OpenFinding;
use crate::{Assessment, Completion, CompletionState, History, Policy, Silence, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    /// The gate, for the minor that it runs.
    pub(crate) gate: CompletionState,
    pub(crate) breakages: Vec<Breakage>,
    /// In the terms of `Breakage::of`. Only a cluster with a plan needs it.
    pub(crate) runs: BTreeSet<String>,
    /// Those that can accept a stage which cannot be seen.
    pub(crate) silences: Vec<Silence>,
}

impl Standing {
    pub fn of(
        assessment: &Assessment,
        snapshot: &Snapshot,
        policy: &Policy,
        history: &History,
        open: &[OpenFinding],
    ) -> Self {
        let gate = assessment.version.map(|minor| Completion::of(assessment, minor, open).state);
        let mut runs = BTreeSet::new();
        if assessment.plan.is_some() {
            runs.extend(snapshot.applications.iter().cloned());
            runs.extend(snapshot.all_workloads().iter().map(|workload| workload.subject()));
            runs.extend(assessment.controllers.iter().map(|(name, _)| (*name).to_owned()));
            runs.extend(
                assessment
                    .addons
                    .iter()
                    .filter_map(|addon| Some(format!("{} {}", addon.name, addon.version.as_ref()?))),
            );
        }
        let silences =
            policy.silences.iter().filter(|it| it.subject.as_ref().is_some_and(|it| it.starts_with("stage/")));
        Self {
            gate: gate.unwrap_or(CompletionState::Unknown),
            breakages: history.breakages.clone(),
            runs,
            silences: silences.cloned().collect(),
        }
    }
}

//! Judges one cluster for a report, in the command and in the report function alike.

use eks_vigil_core::verdict::change::{self, Change};
use eks_vigil_core::verdict::{Standing, plan};
use eks_vigil_core::{
    Assessment, Baseline, Completion, Invocation, Minor, Policy, Snapshot, alert::ClusterState, evaluate,
};
use jiff::Timestamp;

use crate::config::{Config, Target};

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub config: &'a Config,
    pub now: Timestamp,
    /// The minor to plan for, and the one that the gate expects.
    pub target: Option<Minor>,
    pub expected: Option<Minor>,
    /// Those that are proposed for this cluster.
    pub changes: &'a [Change],
    pub invocation: Option<&'a Invocation>,
    /// Stands in for an installation's memory.
    pub baseline: Option<&'a Baseline>,
}

impl Question<'_> {
    pub fn judge(&self, snapshot: &Snapshot, state: Option<&ClusterState>) -> Assessment {
        let (policy, tags) = self.config.policy_with(snapshot, state);
        let target = self.target.or(change::bump(self.changes, snapshot));
        let judges_upgrade = target.or(self.expected).is_some();
        let policy = Policy { invocation: self.invocation.cloned().unwrap_or_default(), judges_upgrade, ..policy };
        let remembered = state.map(|state| state.history(snapshot, self.now));
        let history = remembered.or_else(|| Some(self.baseline?.history(snapshot))).unwrap_or_default();
        let known = state.filter(|state| !state.is_replaced_by(snapshot)).map(|state| &state.known);
        let open = known.map(|known| known.open_findings()).unwrap_or_default();

        let mut cluster = evaluate(snapshot, &policy, &history, self.now).with_tags(tags, &policy);
        cluster.plan = target.map(|target| plan::upgrade(snapshot, &policy, &history, target, self.now));
        cluster.upgrade = self.expected.map(|expected| Completion::of(&cluster, expected, &open));
        if !self.changes.is_empty() {
            cluster.change = Some(change::review(self.changes, snapshot, &policy, cluster.plan.as_mut(), self.now));
        }
        if self.config.rollout().is_some() {
            let knows_tags = snapshot.cluster.data.is_some() || !tags.is_empty();
            cluster.stage = self.config.stage_of(&Target { tags, ..Target::of(snapshot) }, knows_tags);
            cluster.standing = Some(Standing::of(&cluster, snapshot, &policy, &history, &open).into());
        }
        cluster
    }
}

//! The steps of every cluster's plan, as one list of things to do.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use crate::verdict::plan::Phase;
use crate::{Assessment, Minor, PoolId, text};

/// Stands for any pool, since their names differ from cluster to cluster.
const NODES: &str = "nodes";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    pub phase: Phase,
    pub subject: String,
    pub to: Option<String>,
    pub summary: String,
    /// Set when it is one team's on every cluster.
    pub team: Option<String>,
    pub clusters: Vec<String>,
    /// How many of them cannot take their next hop without it.
    pub unblocks: usize,
    /// The position of each cluster among those given, and the step's team there.
    #[serde(skip)]
    pub places: Vec<(usize, Option<String>)>,
    #[serde(skip)]
    days_left: Option<i64>,
    #[serde(skip)]
    hop: Minor,
}

/// What unblocks most comes first, then what is due soonest. The rest are in the order in which they are done.
pub(super) fn of(clusters: &[&Assessment]) -> Vec<Action> {
    let mut actions = BTreeMap::new();
    for (position, cluster) in clusters.iter().enumerate() {
        let hops = cluster.plan.iter().flat_map(|plan| &plan.hops);
        for (hop, step) in hops.flat_map(|hop| hop.steps.iter().map(move |step| (hop, step))) {
            if step.waits_for_stage() {
                continue;
            }
            let subject = if step.subject.parse::<PoolId>().is_ok() { NODES } else { &step.subject };
            let summary = step.title(subject);
            let action = actions.entry((step.phase, summary.clone())).or_insert_with(|| Action {
                phase: step.phase,
                subject: subject.to_owned(),
                to: step.to.clone(),
                summary,
                team: step.team.clone(),
                clusters: Vec::new(),
                unblocks: 0,
                places: Vec::new(),
                days_left: None,
                hop: hop.to,
            });
            action.team.take_if(|team| step.team.as_ref() != Some(team));
            action.hop = action.hop.min(hop.to);
            if action.places.last().is_some_and(|(last, _)| *last == position) {
                continue;
            }
            action.places.push((position, step.team.clone()));
            action.clusters.push(cluster.name.clone());
            if Some(hop.from) == cluster.version && step.phase < Phase::ControlPlane {
                action.unblocks += 1;
                action.days_left = action.days_left.into_iter().chain(cluster.support.days_to_forced_upgrade).min();
            }
        }
    }
    let mut actions: Vec<_> = actions.into_values().collect();
    actions.sort_by_key(|it| (Reverse(it.unblocks), it.days_left.unwrap_or(i64::MAX), it.hop, it.phase));
    actions
}

impl std::fmt::Display for Action {
    /// "before: karpenter to 1.13, on 14: a, b and 12 more".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let team = self.team.as_ref().map(|team| format!(" ({team})")).unwrap_or_default();
        let (count, names) = (self.clusters.len(), text::some_of(&self.clusters, 2));
        let phase = if self.phase == Phase::ControlPlane { String::new() } else { format!("{}: ", self.phase) };
        f.write_str(&text::one_line(&format!("{phase}{}{team}, on {count}: {names}", self.summary)))
    }
}

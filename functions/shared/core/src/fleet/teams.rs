//! One team's part of a fleet.

use std::collections::BTreeSet;

use crate::snapshot::SourceName;
use crate::{Assessment, FleetChange, Outcome, text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Teams(pub BTreeSet<String>);

impl Teams {
    pub fn include(&self, team: Option<&String>) -> bool {
        team.is_some_and(|team| self.0.contains(team))
    }

    /// False only for a cluster that is known to hold nothing of theirs.
    pub fn have_part_in(&self, cluster: &Assessment) -> bool {
        let results = cluster.results.iter().filter(|it| it.outcome <= Outcome::Unknown).map(|it| &it.team);
        let steps = cluster.plan.iter().flat_map(|plan| &plan.hops).flat_map(|hop| &hop.steps).map(|it| &it.team);
        let lacks_tags = cluster.version.is_none() && cluster.tags.is_empty();
        results.chain(steps).chain([&cluster.team]).any(|team| self.include(team.as_ref()))
            || lacks_tags
            || cluster.failed_sources().any(|source| source.name == SourceName::Namespaces)
    }

    /// With only their findings and steps. Its readiness and its gate stay those of the whole cluster.
    pub fn part_of(&self, mut cluster: Assessment) -> Assessment {
        cluster.is_anothers = !self.include(cluster.team.as_ref());
        cluster.results.retain(|result| self.include(result.team.as_ref()));
        if let Some(plan) = &mut cluster.plan {
            let others =
                plan.hops.iter_mut().map(|hop| hop.steps.extract_if(.., |it| !self.include(it.team.as_ref())).count());
            let others: usize = others.sum();
            plan.caveats
                .splice(..0, (others > 0).then(|| format!("Other teams have {}.", text::count(others, "step"))));
        }
        cluster
    }

    pub fn keep_own(&self, changes: &mut Vec<FleetChange>) {
        changes.retain(|change| self.include(change.team.as_ref()));
    }
}

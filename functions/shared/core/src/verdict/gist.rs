//! What an assessment comes to, without the counts and the wording that change whenever a node comes or goes.

use super::plan::Plan;
use crate::{Assessment, Completion, Outcome, text};

impl Assessment {
    /// A digest of its versions, sources, outcomes and gate.
    pub fn gist(&self, gate: Option<&Completion>) -> String {
        let cluster = (&self.status, self.version, &self.platform_version, &self.tags, self.support.forced_upgrade);
        let pools = self.pools.iter().map(|it| {
            (&it.name, it.reported_version, it.versions.keys().chain(it.ami_versions.keys()).collect::<Vec<_>>())
        });
        let sources = self.sources.iter().map(|it| (it.state.as_str(), it.state.failure().map(|it| it.cause)));
        // A workload or a budget that passes may come and go unnoticed.
        let results = self.results.iter().filter(|it| it.outcome <= Outcome::Unknown);
        let results = results.map(|it| (it.rule, &it.subject, it.severity, &it.team, it.silenced.is_some()));
        let gist = (
            (cluster, &self.addons, &self.controllers, &self.coverage),
            (pools.collect::<Vec<_>>(), sources.collect::<Vec<_>>(), results.collect::<Vec<_>>()),
            gate.map(|gate| (gate.state, &gate.remaining)),
        );
        text::digest(&[&format!("{gist:?}")], 8)
    }
}

impl Plan {
    pub fn gist(&self) -> String {
        let steps = self.hops.iter().flat_map(|hop| &hop.steps).map(|it| (it.phase, &it.subject, &it.to, it.rule));
        text::digest(&[&format!("{:?}", (self.readiness, steps.collect::<Vec<_>>()))], 8)
    }
}

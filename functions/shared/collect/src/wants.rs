//! Which Kubernetes sources are read on one cluster.

use std::collections::BTreeSet;

use eks_vigil_core::Policy;
use eks_vigil_core::snapshot::{Provider, SourceName};

use crate::sources::{self, AckGroups};

#[derive(Clone, Debug, PartialEq)]
pub struct Wants {
    read: BTreeSet<SourceName>,
    pub ack: AckGroups,
    pub judges_upgrade: bool,
}

impl Wants {
    /// `all_ack_groups` decides for a policy that lists none.
    pub fn new(policy: &Policy, provider: Provider, all_ack_groups: bool) -> Self {
        let needed = sources::of_kubernetes()
            .filter(|(source, reads)| policy.kubernetes && (reads.always || policy.needs(*source, provider)));
        let mut read: BTreeSet<_> = needed.map(|(source, _)| source).collect();
        read.retain(|source| !policy.skip_sources.contains(source));
        let mut ack = match &policy.ack_groups {
            Some(groups) if !groups.is_empty() => AckGroups::Listed(groups.clone()),
            None if all_ack_groups => AckGroups::All,
            _ => AckGroups::None,
        };
        if ack == AckGroups::None || !read.contains(&SourceName::AckResources) {
            read.remove(&SourceName::AckResources);
            ack = AckGroups::None;
        }
        Self { read, ack, judges_upgrade: policy.judges_upgrade }
    }

    pub fn reads(&self, source: SourceName) -> bool {
        self.read.contains(&source)
    }

    /// Whether the source fails when the cluster cannot be asked. One that is read on the off chance stays off.
    pub fn requires(&self, source: SourceName) -> bool {
        let is_on_the_off_chance = source == SourceName::AckResources && self.ack == AckGroups::All;
        self.reads(source) && !is_on_the_off_chance && source != SourceName::Events
    }
}

#[cfg(test)]
mod tests {
    use eks_vigil_core::snapshot::Tags;
    use eks_vigil_engine::config::{Config, Target};

    use super::*;

    fn wants(settings: &str, provider: Provider, all_ack_groups: bool) -> Wants {
        let config = Config::parse(&format!("[[override]]\n{settings}")).unwrap();
        let policy = config.policy(&Target { name: "prod", account: None, region: None, tags: &Tags::new() });
        Wants::new(&policy, provider, all_ack_groups)
    }

    fn the_usual() -> Wants {
        let on_request = [SourceName::AckResources, SourceName::KubeVip, SourceName::Metallb];
        let usual = sources::of_kubernetes().map(|(source, _)| source).filter(|source| !on_request.contains(source));
        Wants { read: usual.collect(), ack: AckGroups::None, judges_upgrade: false }
    }

    #[test]
    fn the_lambdas_read_only_what_the_config_asks_for() {
        assert_eq!(wants("", Provider::Eks, false), the_usual());
        let listed = wants("ack_groups = ['s3.services.k8s.aws']", Provider::Eks, false).ack;
        assert!(listed.contains("s3.services.k8s.aws") && !listed.contains("rds.services.k8s.aws"));
        assert!(wants("rules.metallb-pool-overlap.enabled = true", Provider::Eks, false).reads(SourceName::Metallb));
    }

    #[test]
    fn the_command_reads_every_ack_group_unless_told_not_to() {
        let all = wants("", Provider::Eks, true).ack;
        assert!(all.contains("new.services.k8s.aws") && !all.contains("vpcresources.k8s.aws"));
        for settings in ["ack_groups = []", "rules.ack-resource-failing.enabled = false"] {
            assert_eq!(wants(settings, Provider::Eks, true), the_usual(), "{settings}");
        }
    }

    #[test]
    fn without_a_connection_only_what_was_asked_for_fails() {
        let required = |wants: Wants| {
            [SourceName::AckResources, SourceName::KubeVip, SourceName::Metallb].map(|it| wants.requires(it))
        };
        assert_eq!(required(wants("", Provider::Eks, true)), [false; 3]);
        assert_eq!(required(wants("ack_groups = ['s3.services.k8s.aws']", Provider::Kubernetes, true)), [true; 3]);
    }
}

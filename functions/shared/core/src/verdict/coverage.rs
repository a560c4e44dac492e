//! How fully a cluster was checked. Every format and the exit code go by this.

use serde::Serialize;

use crate::inventory::Inventory;
use crate::rules::{self, Role};
use crate::snapshot::SourceName;
use crate::{Outcome, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    pub state: CoverageState,
    /// The sources that an enabled rule needs, and that failed or were not read in full.
    pub unread: Vec<SourceName>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum CoverageState {
    /// Every needed source was read, and none failed.
    #[default]
    #[strum(to_string = "checked")]
    Checked,
    /// A needed source was not read, or a main check could not tell.
    #[strum(to_string = "partly checked")]
    PartlyChecked,
    /// A source failed.
    #[strum(to_string = "incomplete")]
    Incomplete,
    /// The cluster is being created or deleted, or is only registered with EKS.
    #[strum(to_string = "not judged")]
    NotJudged,
}

impl Coverage {
    pub(crate) fn of(inventory: &Inventory, results: &[Verdict]) -> Self {
        let snapshot = inventory.snapshot;
        let mut unread = inventory.lacking.clone();
        unread.extend(results.iter().filter_map(|verdict| verdict.unread));
        let is_main_unknown =
            |it: &Verdict| it.outcome == Outcome::Unknown && rules::has_role(it.rule, Role::MainCheck);

        let state = if SourceName::ALL.iter().any(|source| snapshot.state(*source).failure().is_some()) {
            CoverageState::Incomplete
        } else if snapshot.cluster.data.as_ref().is_some_and(|cluster| cluster.dormant().is_some()) {
            CoverageState::NotJudged
        } else if !unread.is_empty() || snapshot.stale.is_some() || results.iter().any(is_main_unknown) {
            CoverageState::PartlyChecked
        } else {
            CoverageState::Checked
        };
        Self { state, unread: unread.into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RuleSettings;
    use crate::sample::testing::Sample;
    use crate::snapshot::{Cause, Source, State, Webhook};

    fn coverage(change: impl FnOnce(&mut Sample) -> &mut Sample) -> (CoverageState, Vec<SourceName>) {
        let Coverage { state, unread } = change(&mut Sample::healthy()).assess().coverage;
        (state, unread)
    }

    #[test]
    fn it_goes_by_what_was_read() {
        use {CoverageState::*, SourceName::*};
        assert_eq!(coverage(|it| it), (Checked, vec![]));
        assert_eq!(coverage(|it| it.outside_eks()), (Checked, vec![]));
        assert_eq!(coverage(|it| it.set(Nodes, State::Off)), (PartlyChecked, vec![Nodes]));
        assert_eq!(coverage(|it| it.set(Budgets, State::Off)), (PartlyChecked, vec![Budgets]));
        assert_eq!(coverage(|it| it.fail(Insights, Cause::Denied)), (Incomplete, vec![Insights]));

        let mut undescribed = Sample::healthy();
        undescribed.snapshot.nodegroups.data.insert("web".into(), Source::off());
        assert_eq!(undescribed.assess().coverage, Coverage { state: PartlyChecked, unread: vec![Nodegroups] });
    }

    #[test]
    fn a_source_is_needed_once_the_cluster_shows_a_sign_of_it() {
        type Sign = fn(&mut Sample);
        let signs: [(SourceName, Sign); 7] = [
            (SourceName::Updates, |it| _ = it.add_group("old", 33)),
            (SourceName::Updates, |it| it.policy.judges_upgrade = true),
            (SourceName::NodePools, |it| _ = it.add_nodes("auto/general", 1, "v1.34.0")),
            (SourceName::NodeClasses, |it| _ = it.controller("karpenter", "mirror.example/karpenter/controller:1.9.0")),
            (SourceName::Pods, |it| _ = it.budget("shop", "cart", 2).add_nodes("nodegroup/web", 1, "v1.33.0")),
            (SourceName::Endpoints, |it| it.snapshot.webhooks.data.push(Webhook::default())),
            (SourceName::AckResources, |it| {
                _ = it.controller("s3", "mirror.example/aws-controllers-k8s/s3-controller:1.0")
            }),
        ];
        for (source, show) in signs {
            let mut sample = Sample::healthy();
            let without_a_sign = sample.set(source, State::Off).assess();
            assert_eq!(without_a_sign.coverage, Coverage::default(), "{source}");
            assert!(without_a_sign.results.iter().all(|it| it.outcome != Outcome::Unknown), "{source}");
            show(&mut sample);
            assert_eq!(
                sample.assess().coverage,
                Coverage { state: CoverageState::PartlyChecked, unread: vec![source] }
            );
        }
    }

    #[test]
    fn what_no_rule_needs_or_the_region_lacks_is_not_unread() {
        let mut sample = Sample::healthy();
        sample.set(SourceName::Subnets, State::Off).set(SourceName::Capabilities, State::Off);
        sample.policy.rules.insert("subnet-full", RuleSettings { enabled: Some(false), ..RuleSettings::default() });
        sample.snapshot.not_offered.insert(SourceName::Capabilities);
        assert_eq!(sample.assess().coverage, Coverage::default());
    }
}

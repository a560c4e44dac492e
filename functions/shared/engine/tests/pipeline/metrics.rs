//! What each check publishes.

use std::collections::BTreeMap;

use eks_vigil_core::snapshot::Api;
use eks_vigil_engine::ports::MetricName::{self, *};

use crate::timeline::*;

/// The fleet-wide samples of one more check.
pub(crate) fn of_next_check(t: &Timeline) -> BTreeMap<MetricName, u32> {
    t.pipeline.metrics.take();
    t.change(|it| it);
    let fleet_wide = t.pipeline.metrics.take().into_iter().filter(|metric| metric.cluster.is_none());
    fleet_wide.map(|metric| (metric.name, metric.value)).filter(|(name, _)| *name != DiscoveryErrors).collect()
}

#[test]
fn gauges_ignore_grace_periods_and_a_page_is_counted_once() {
    let t = Timeline::new(&pager());
    t.quietly(|it| break_web(it).coredns_ready(1).unmanage("vpc-cni"));
    let expected = [
        (CriticalFindings, 1),
        (WarningFindings, 2),
        (SelfManagedAddons, 1),
        (PlatformVersionLag, 0),
        (NodeSkew, 4),
        (NewPages, 1),
        (ChecksCompleted, 1),
        (BlindChecks, 0),
        (FailedSources, 0),
        (PublishErrors, 0),
        (MessagesSetAside, 0),
    ];
    assert_eq!(of_next_check(&t), expected.into());
    assert_eq!(of_next_check(&t)[&NewPages], 0);
}

#[test]
fn a_check_that_cannot_read_eks_is_blind_not_completed_and_publishes_no_zero_gauge() {
    let t = Timeline::new("");
    t.pipeline.fleet.deny(Some(Api::Eks));
    let expected = [
        (WarningFindings, 1),
        (NewPages, 0),
        (ChecksCompleted, 0),
        (BlindChecks, 1),
        (FailedSources, 1),
        (PublishErrors, 0),
        (MessagesSetAside, 0),
    ];
    assert_eq!(of_next_check(&t), expected.into());
}

#[test]
fn a_failed_kubernetes_source_is_no_blind_check_and_keeps_what_it_hides_counted() {
    let t = Timeline::new("");
    t.change(|it| it.pool(&pool("karpenter/batch"), 2, minor(30)));
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    let metrics = of_next_check(&t);
    assert_eq!(
        [BlindChecks, ChecksCompleted, FailedSources, CriticalFindings].map(|name| metrics[&name]),
        [0, 1, 2, 1]
    );
    assert!(!metrics.contains_key(&NodeSkew) && !metrics.contains_key(&SelfManagedAddons));
}

#[test]
fn shadow_mode_and_silences_keep_the_gauges_but_count_no_page() {
    let silenced = Timeline::new("");
    silenced.silence(None, HOUR);
    for t in [Timeline::new("[[override]]\nshadow = true"), silenced] {
        t.quietly(break_web);
        let metrics = of_next_check(&t);
        assert_eq!((metrics[&CriticalFindings], metrics[&NewPages]), (1, 0));
    }
}

#[test]
fn the_five_gauges_are_also_per_cluster_where_the_config_says() {
    let per_cluster = |config| {
        let metrics = Timeline::new(config).pipeline.metrics.take();
        metrics.iter().filter(|metric| metric.cluster == Some(prod())).map(|metric| metric.name).collect::<Vec<_>>()
    };
    assert_eq!(per_cluster(""), [CriticalFindings, WarningFindings, SelfManagedAddons, PlatformVersionLag, NodeSkew]);
    assert_eq!(per_cluster("[metrics]\nper_cluster = false"), []);
    assert_eq!(
        per_cluster("[metrics]\nper_cluster = { names = ['pro*'] }"),
        per_cluster("[metrics]\nper_cluster = true")
    );
    assert_eq!(per_cluster("[metrics]\nper_cluster = { tags = { env = 'staging' } }"), []);
}

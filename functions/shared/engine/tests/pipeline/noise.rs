//! Single causes of a needless page, and of a missing one. `ordinary` runs them together.

use eks_vigil_core::snapshot::{Api, Cause, Failure, Source, UpdateTarget};
use eks_vigil_core::{PoolId, Sample};
use eks_vigil_engine::ports::MetricName;
use jiff::SignedDuration;

use crate::timeline::*;

fn only_fargate(sample: &mut Sample) -> &mut Sample {
    sample.remove_pool(&pool("nodegroup/system")).pool(&PoolId::Fargate, 2, minor(34))
}

#[test]
fn an_add_on_that_no_node_needs_stays_open_for_72_hours() {
    let t = Timeline::new(&route("default", "min_severity = 'critical'"));
    t.change(|it| it.kube_proxy(minor(30)));
    t.change(only_fargate);
    t.skip(72 * HOUR - 1);
    t.wait(1);
    t.expect(&[
        "0:00 default alert critical open=1: Opened kube-proxy-skew kube-proxy",
        "72:00 default resolved critical open=0: Gone kube-proxy-skew kube-proxy",
    ]);
}

#[test]
fn time_without_nodes_does_not_count_toward_a_long_grace_period() {
    let t = Timeline::new("");
    t.change(|it| it.kube_proxy(minor(33)));
    t.skip(10 * HOUR);
    t.change(only_fargate);
    t.skip(20 * HOUR);
    t.change(|it| it.pool(&pool("nodegroup/system"), 3, minor(34)));
    t.wait(15 * HOUR);
    t.expect(&["44:00 default alert warning open=1: Opened kube-proxy-skew kube-proxy"]);
}

#[test]
fn a_clusters_first_hour_holds_back_warnings_but_no_page() {
    let t = Timeline::unswept("");
    t.change(|it| {
        it.cluster().created_at = Some(Sample::TODAY - SignedDuration::from_mins(10));
        break_web(it).unmanage("coredns")
    });
    t.wait(HOUR);
    t.expect(&[
        "0:00 default alert critical open=1: Opened node-skew nodegroup/web",
        "0:50 default alert warning open=2: Opened addon-not-managed coredns",
    ]);
}

#[test]
fn a_node_that_leads_pages_once_the_upgrade_has_failed() {
    let t = Timeline::new(&route("default", "min_severity = 'critical'"));
    t.change(|it| {
        it.start_update(UpdateTarget::Cluster, Some(minor(35)), t.now()).pool(&PoolId::Fargate, 1, minor(35))
    });
    t.wait(5);
    t.change(|it| it.end_updates("Failed"));
    t.expect(&["0:05 default alert critical open=1: Opened node-skew fargate"]);
}

#[test]
fn new_pages_can_be_limited_by_a_selector() {
    for (environment, expected) in [("prod", 1), ("sandbox", 0)] {
        let t = Timeline::new("[metrics]\nnew_pages = { tags = { env = 'prod' } }");
        t.change(|it| break_web(it.tag("env", environment)));
        let pages = t.pipeline.metrics.take().into_iter().filter(|metric| metric.name == MetricName::NewPages);
        assert_eq!((pages.map(|metric| metric.value).sum::<u32>(), t.delivered().len()), (expected, 1));
    }
}

/// The Kubernetes API is down for this many minutes of each hour, from that minute on.
fn flicker(t: &Timeline, down: i64, from: i64, hours: i64) {
    t.wait(from);
    for _ in 0..hours {
        t.pipeline.fleet.deny(Some(Api::Kubernetes));
        t.wait(down);
        t.pipeline.fleet.deny(None);
        t.wait(HOUR - down);
    }
}

#[test]
fn being_blind_for_most_of_three_hours_is_announced_once() {
    for from in [0, 1, 7, 14] {
        let t = Timeline::new("");
        flicker(&t, 40, from, 3);
        let alerts = t.delivered();
        assert_eq!(
            alerts.iter().flat_map(|it| listed(&it.own().findings)).collect::<Vec<_>>(),
            ["Opened source-unavailable kubernetes"]
        );
        flicker(&t, 40, 0, 9);
        t.expect(&[]);
        t.wait(4 * HOUR);
        assert_eq!(listed(&t.delivered()[0].own().resolved), ["Fixed source-unavailable kubernetes"]);
        assert_eq!(t.wait(HOUR), 4, "and the extra checks stop");
    }
}

#[test]
fn being_blind_for_a_third_of_the_time_is_not() {
    for from in [0, 7, 14] {
        let t = Timeline::new("");
        flicker(&t, 20, from, 12);
        t.expect(&[]);
    }
}

#[test]
fn a_start_in_the_future_delays_no_page() {
    let t = Timeline::new("");
    t.pipeline.clock.advance(SignedDuration::from_hours(24 * 365));
    t.change(|it| it.coredns_ready(0));
    t.pipeline.clock.advance(SignedDuration::from_hours(-24 * 365));
    t.delivered();
    t.wait(25);
    let opened: Vec<_> = t.delivered().iter().flat_map(|message| listed(&message.own().findings)).collect();
    assert_eq!(opened, ["Opened addon-unhealthy coredns"]);
}

#[test]
fn an_update_that_starts_in_the_future_holds_nothing_back() {
    let t = Timeline::new("");
    let next_year = t.now() + SignedDuration::from_hours(24 * 365);
    t.change(|it| it.start_update(UpdateTarget::Addon("coredns".into()), None, next_year).coredns_ready(1));
    t.wait(20);
    t.expect(&["0:15 default alert warning open=1: Opened addon-unhealthy coredns"]);
}

#[test]
fn an_update_is_not_overdue_while_its_target_cannot_be_listed() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Addon("coredns".into()), None, t.now()));
    t.change(|it| {
        it.snapshot.addons = Source::failed(Failure::new(Cause::Denied, "ListAddons was denied"));
        it
    });
    t.wait(3 * HOUR);
    t.expect(&[]);
}

#[test]
fn a_trailing_pool_that_comes_and_goes_does_not_move_a_blocked_budget() {
    let (t, spot) = (Timeline::new(""), pool("karpenter/spot"));
    t.change(|it| it.budget("shop", "cart", 1).pool(&spot, 1, minor(33)));
    t.wait(2 * HOUR);
    assert_eq!(t.delivered().len(), 1);
    for _ in 0..3 {
        t.change(|it| it.remove_pool(&spot));
        t.wait(2 * HOUR);
        t.change(|it| it.pool(&spot, 1, minor(33)));
        t.wait(2 * HOUR);
    }
    t.expect(&[]);
}

#[test]
fn a_budgets_own_status_closes_it_though_its_pods_are_unseen() {
    let t = Timeline::new("");
    let with_pods = |pods| {
        t.change(|it| {
            it.snapshot.budgets.data.clear();
            it.budget("shop", "all", 3).budget("shop", "cart", pods).snapshot.budgets.data[0].selector =
                Some(Vec::new());
            it
        });
        t.state().unwrap().known.findings.len()
    };
    assert_eq!([with_pods(1), with_pods(3)], [1, 0]);
}

//! Findings end honestly, and never while the check is blind.

use eks_vigil_core::{
    Sample,
    alert::FindingState,
    snapshot::{Api, Source},
};

use crate::timeline::*;

/// `nodegroup/web` is critical, and has been announced.
fn alerted(config: &str) -> Timeline {
    let t = Timeline::new(config);
    t.change(break_web);
    t.expect(&["0:00 default alert critical open=1: Opened node-skew nodegroup/web"]);
    t
}

#[test]
fn the_first_pass_resolves() {
    let t = alerted("");
    t.quietly(mend_web);
    t.wait(HOUR);
    let sent = t.expect(&["0:15 default resolved critical open=0: Fixed node-skew nodegroup/web"]);
    assert!(sent[0].own().resolved[0].message.contains("like the control plane"));
}

#[test]
fn not_applicable_resolves() {
    let t = Timeline::new("[[override]]\nrules.addon-unhealthy = { grace = '0s' }");
    t.change(|it| it.coredns_ready(1));
    t.change(|it| {
        let coredns = it.snapshot.workloads.data.items.iter_mut().find(|workload| workload.name == "coredns");
        coredns.unwrap().pods = Some(Default::default());
        it
    });
    t.expect(&[
        "0:00 default alert warning open=1: Opened addon-unhealthy coredns",
        "0:00 default resolved warning open=0: Fixed addon-unhealthy coredns",
    ]);
}

#[test]
fn losing_every_node_resolves_nothing() {
    let t = Timeline::new("");
    t.change(|it| it.coredns_ready(0));
    t.wait(5);
    t.expect(&["0:05 default alert critical open=1: Opened addon-unhealthy coredns"]);
    t.change(|it| it.remove_pool(&pool("nodegroup/system")));
    t.wait(HOUR);
    t.expect(&[]);
}

#[test]
fn a_deleted_node_group_resolves() {
    let t = alerted("");
    t.change(|it| it.remove_pool(&pool("nodegroup/web")));
    t.expect(&["0:00 default resolved critical open=0: Gone node-skew nodegroup/web"]);
}

fn batch_behind(sample: &mut Sample) -> &mut Sample {
    sample.pool(&pool("karpenter/batch"), 2, minor(33))
}

fn batch_empty(sample: &mut Sample) -> &mut Sample {
    sample.remove_pool(&pool("karpenter/batch"))
}

#[test]
fn a_pool_that_scales_to_zero_keeps_its_first_failure_and_closes_after_72_hours() {
    let t = Timeline::new("");
    for _night in 0..7 {
        t.change(batch_behind);
        t.skip(12 * HOUR);
        t.change(batch_empty);
        t.skip(12 * HOUR);
    }
    t.expect(&[]);
    t.change(batch_behind);
    t.change(batch_empty);
    t.skip(72 * HOUR - 1);
    t.wait(1);
    t.expect(&[
        "168:00 default alert warning open=1: Opened node-skew karpenter/batch",
        "240:00 default resolved warning open=0: Gone node-skew karpenter/batch",
    ]);
}

#[test]
fn a_critical_finding_waits_as_long_or_it_would_page_each_morning() {
    let t = Timeline::new(&route("default", "reminders = false"));
    t.change(|it| it.pool(&pool("karpenter/batch"), 2, minor(30)));
    t.delivered();
    t.change(batch_empty);
    t.skip(72 * HOUR - 1);
    t.wait(1);
    t.expect(&["72:00 default resolved critical open=0: Gone node-skew karpenter/batch"]);
}

fn kubernetes_off(sample: &mut Sample) -> &mut Sample {
    (sample.snapshot.nodes, sample.snapshot.workloads) = (Source::off(), Source::off());
    sample
}

#[test]
fn what_kubelets_showed_is_not_fixed_by_what_eks_reports() {
    for reported in [34, 33] {
        let t = alerted("");
        t.change(|it| kubernetes_off(it.pool(&pool("nodegroup/web"), 2, minor(reported))));
        t.expect(&["0:00 default resolved critical open=0: NoLongerChecked node-skew nodegroup/web"]);
    }
}

#[test]
fn what_eks_alone_showed_is_fixed_by_what_eks_reports() {
    let t = Timeline::new("");
    t.change(|it| kubernetes_off(break_web(it)));
    t.delivered();
    t.change(|it| kubernetes_off(mend_web(it)));
    t.expect(&["0:00 default resolved critical open=0: Fixed node-skew nodegroup/web"]);
}

#[test]
fn nothing_resolves_while_kubernetes_is_denied_and_that_is_announced_after_an_hour() {
    let t = alerted("");
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.change(mend_web);
    t.wait(HOUR + 5);
    t.pipeline.fleet.deny(None);
    t.wait(10);
    t.expect(&[
        "1:00 default alert warning open=2: Opened source-unavailable kubernetes",
        "1:15 default resolved critical open=0: Fixed node-skew nodegroup/web, Fixed source-unavailable kubernetes",
    ]);
}

#[test]
fn nothing_drops_in_severity_while_blind() {
    let t = Timeline::new(&route("default", "min_severity = 'critical'"));
    t.change(break_web);
    t.delivered();
    // EKS alone now reports a milder skew than the kubelets had.
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.change(|it| it.pool(&pool("nodegroup/web"), 2, minor(33)));
    t.wait(20);
    t.pipeline.fleet.deny(None);
    t.wait(10);
    t.expect(&["0:30 default resolved critical open=0: Eased node-skew nodegroup/web"]);
}

#[test]
fn time_spent_blind_does_not_count_as_passing() {
    let t = alerted("");
    for change in [mend_web, break_web, mend_web] {
        t.change(change);
    }
    t.delivered();
    t.pipeline.fleet.deny(Some(Api::Eks));
    t.wait(40);
    t.pipeline.fleet.deny(None);
    t.wait(HOUR);
    t.expect(&["1:15 default resolved critical open=0: Fixed node-skew nodegroup/web"]);
}

#[test]
fn an_unreadable_eks_sends_nothing_and_closes_nothing() {
    let t = alerted("");
    t.pipeline.fleet.deny(Some(Api::Eks));
    t.pipeline.fleet.delete(&prod());
    assert_eq!(t.wait(3 * HOUR), 12, "a stored cluster is swept though the listing fails");
    t.expect(&[]);
    let findings = t.state().unwrap().known.findings;
    let state_of = |rule| findings.values().find(|finding| finding.rule == rule).unwrap().state;
    assert_eq!(
        (state_of("node-skew"), state_of("source-unavailable")),
        (FindingState::Unseen, FindingState::LeftToAlarm)
    );
}

#[test]
fn a_cluster_closes_as_deleted_only_once_it_is_not_found() {
    let t = alerted("");
    t.change(|it| {
        it.cluster().status = "DELETING".into();
        it
    });
    t.wait(20);
    t.pipeline.fleet.delete(&prod());
    t.wait(10);
    t.expect(&["0:30 default resolved critical open=0: ClusterDeleted node-skew nodegroup/web"]);
    assert_eq!(t.state(), None);
    assert_eq!(t.wait(HOUR), 0);
}

#[test]
fn a_new_creation_time_is_a_new_cluster() {
    let t = alerted("");
    t.silence(None, DAY);
    t.change(|it| {
        (it.cluster().created_at, it.cluster().version) = (Some(t.now()), Some(minor(35)));
        it
    });
    let sent = t.expect(&[
        "0:00 default alert critical open=1: Opened node-skew nodegroup/web",
        "0:00 default resolved critical open=0: ",
    ]);
    assert_ne!(sent[0].incident(), sent[1].incident());
    assert!(sent[1].own().closes.len() == 1 && !sent[0].own().triggers().contains(&&sent[1].own().closes[0]));
}

const NO_LONGER_CHECKED: &str = "0:15 default resolved critical open=0: NoLongerChecked node-skew nodegroup/web";

#[test]
fn tags_that_leave_the_scope_close_as_no_longer_checked() {
    let t = alerted("[fleet]\nexclude = [{ tags = { watch = 'no' } }]");
    t.quietly(|it| it.tag("watch", "no"));
    t.wait(HOUR);
    t.expect(&[NO_LONGER_CHECKED]);
    assert_eq!(t.state(), None);
}

#[test]
fn unread_tags_take_nothing_out_of_scope() {
    let t = Timeline::new("[fleet]\ninclude = [{ tags = { watch = 'yes' } }]");
    t.change(|it| break_web(it.tag("watch", "yes")));
    assert_eq!(t.delivered().len(), 1);
    t.pipeline.fleet.deny(Some(Api::Eks));
    t.wait(HOUR);
    t.expect(&[]);
}

#[test]
fn an_account_that_leaves_closes_as_no_longer_checked_and_retries_do_not_reopen_it() {
    let t = alerted("");
    t.pipeline.fleet.leave_account(prod().account());
    t.set_down(&["default"]);
    t.wait(20);
    t.set_down(&[]);
    t.wait(HOUR);
    t.expect(&[NO_LONGER_CHECKED]);
    assert_eq!(t.state(), None);
}

#[test]
fn a_name_or_a_rule_switched_off_closes_as_no_longer_checked() {
    for config in ["[fleet]\nexclude = [{ names = ['prod'] }]", "[[override]]\nrules.node-skew = { enabled = false }"] {
        let mut t = alerted("");
        t.redeploy(config);
        t.wait(HOUR);
        t.expect(&[NO_LONGER_CHECKED]);
    }
}

#[test]
fn a_source_switched_off_closes_as_no_longer_checked() {
    let t = Timeline::new("");
    t.change(|it| it.pool(&pool("karpenter/batch"), 2, minor(30)));
    t.delivered();
    t.change(|it| {
        (it.snapshot.nodes, it.snapshot.workloads) = (Source::off(), Source::off());
        it
    });
    t.expect(&["0:00 default resolved critical open=0: NoLongerChecked node-skew karpenter/batch"]);
}

#[test]
fn an_unreadable_eks_does_not_make_kubernetes_look_switched_off() {
    let t = Timeline::new("");
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.wait(75);
    t.expect(&["1:15 default alert warning open=1: Opened source-unavailable kubernetes"]);
    t.pipeline.fleet.deny(Some(Api::Eks));
    t.wait(HOUR);
    t.expect(&[]);
}

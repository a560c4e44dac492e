//! Opening, escalation, resolution, reminders, silences and shadow mode.

use std::{collections::BTreeSet, sync::Arc};

use eks_vigil_core::{
    ClusterId, MessageKind, Sample,
    snapshot::{Api, UpdateTarget},
};
use jiff::SignedDuration;

use crate::timeline::*;

const SHADOW: &str = "[[override]]\nclusters = { names = ['prod'] }\nshadow = true\n";

#[test]
fn an_unchanged_cluster_is_silent_and_one_change_is_one_message() {
    let t = Timeline::new("");
    assert_eq!(t.wait(HOUR), 4, "nothing but the sweeps");
    t.change(|it| add_issue(break_web(it)));
    t.wait(HOUR);
    let sent = t.expect(&[
        "1:00 default alert critical open=2: Opened node-skew nodegroup/web, Opened cluster-unhealthy cluster",
    ]);
    assert!(format!("{:?}", sent[0].own().findings[0].fix).contains("update-nodegroup-version"));
}

#[test]
fn a_finding_opens_after_its_grace_period_and_is_watched_meanwhile() {
    let t = Timeline::new("");
    t.change(|it| it.coredns_ready(1));
    assert_eq!(t.wait(14), 7, "every 2 minutes");
    t.expect(&[]);
    t.wait(1);
    t.expect(&["0:15 default alert warning open=1: Opened addon-unhealthy coredns"]);
    assert_eq!(t.wait(14), 0);
}

#[test]
fn a_long_grace_period_is_left_to_the_sweep_but_ends_on_time() {
    let t = Timeline::new("");
    t.wait(7);
    t.change(|it| it.pool(&pool("nodegroup/web"), 2, minor(33)));
    assert_eq!(t.wait(53), 4);
    t.skip(23 * HOUR);
    t.wait(10);
    t.expect(&["24:07 default alert warning open=1: Opened node-skew nodegroup/web"]);
}

#[test]
fn a_pass_between_sweeps_restarts_the_grace_period() {
    let t = Timeline::new("");
    t.change(|it| it.coredns_ready(1));
    t.wait(5);
    t.quietly(|it| it.coredns_ready(2));
    t.wait(5);
    t.change(|it| it.coredns_ready(1));
    t.wait(20);
    t.expect(&["0:25 default alert warning open=1: Opened addon-unhealthy coredns"]);
}

#[test]
fn an_unknown_does_not_restart_the_grace_period() {
    let t = Timeline::new("");
    t.change(|it| it.coredns_ready(1));
    t.wait(5);
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    assert_eq!(t.wait(6), 3, "it is still watched");
    t.pipeline.fleet.deny(None);
    t.wait(9);
    t.expect(&["0:15 default alert warning open=1: Opened addon-unhealthy coredns"]);
}

#[test]
fn a_rise_is_announced_and_a_fall_resolves_only_above_its_new_severity() {
    let t = Timeline::new(&pager());
    t.change(|it| it.coredns_ready(1));
    t.wait(20);
    t.change(|it| it.coredns_ready(0));
    t.wait(10);
    t.change(|it| it.coredns_ready(1));
    t.wait(10);
    t.change(|it| it.coredns_ready(2));
    t.expect(&[
        "0:15 default alert warning open=1: Opened addon-unhealthy coredns",
        "0:25 default alert critical open=1: Escalated addon-unhealthy coredns",
        "0:25 pager alert critical open=1: Opened addon-unhealthy coredns",
        "0:30 pager resolved critical open=0: Eased addon-unhealthy coredns",
        "0:40 default resolved critical open=0: Fixed addon-unhealthy coredns",
    ]);
}

#[test]
fn a_restart_shorter_than_the_critical_grace_period_pages_nobody() {
    let t = Timeline::new(&pager());
    t.change(|it| it.coredns_ready(0));
    t.wait(3);
    t.quietly(|it| it.coredns_ready(2));
    t.wait(HOUR);
    t.expect(&[]);
}

#[test]
fn what_comes_back_within_an_hour_must_pass_for_30_minutes() {
    let t = Timeline::new("");
    for change in [add_issue, clear_issue, add_issue, clear_issue, add_issue, clear_issue] {
        t.change(change);
        t.wait(20);
    }
    t.wait(HOUR);
    t.expect(&[
        "0:00 default alert warning open=1: Opened cluster-unhealthy cluster",
        "0:20 default resolved warning open=0: Fixed cluster-unhealthy cluster",
        "0:40 default alert warning open=1: Opened cluster-unhealthy cluster",
        "2:10 default resolved warning open=0: Fixed cluster-unhealthy cluster",
    ]);
}

#[test]
fn what_comes_back_after_an_hour_resolves_at_its_first_pass() {
    let t = Timeline::new("");
    t.change(add_issue);
    t.change(clear_issue);
    t.wait(61);
    t.delivered();
    t.change(add_issue);
    t.change(clear_issue);
    t.expect(&[
        "1:01 default alert warning open=1: Opened cluster-unhealthy cluster",
        "1:01 default resolved warning open=0: Fixed cluster-unhealthy cluster",
    ]);
}

#[test]
fn a_flapping_severity_pages_twice_and_no_more() {
    let t = Timeline::new(&route("default", "min_severity = 'critical'"));
    for version in [30, 33, 30, 33, 30, 33] {
        t.change(|it| it.pool(&pool("nodegroup/web"), 2, minor(version)));
        t.wait(10);
    }
    t.wait(HOUR);
    t.expect(&[
        "0:00 default alert critical open=1: Opened node-skew nodegroup/web",
        "0:10 default resolved critical open=0: Eased node-skew nodegroup/web",
        "0:20 default alert critical open=1: Opened node-skew nodegroup/web",
        "1:20 default resolved critical open=0: Eased node-skew nodegroup/web",
    ]);
}

#[test]
fn a_running_update_holds_back_new_warnings_until_it_ends() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Addon("coredns".into()), None, t.now()).coredns_ready(1));
    t.wait(40);
    t.expect(&[]);
    t.quietly(|it| it.end_updates("Successful"));
    t.wait(2);
    t.expect(&["0:42 default alert warning open=1: Opened addon-unhealthy coredns"]);
}

#[test]
fn an_overdue_update_holds_back_nothing() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Addon("coredns".into()), None, Sample::TODAY).coredns_ready(1));
    t.wait(2 * HOUR);
    t.expect(&["2:00 default alert warning open=2: Opened addon-unhealthy coredns, Opened update-failed coredns"]);
}

#[test]
fn a_running_update_does_not_hold_back_a_critical_finding() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Addon("coredns".into()), None, t.now()).coredns_ready(0));
    t.wait(10);
    t.expect(&["0:05 default alert critical open=1: Opened addon-unhealthy coredns"]);
}

#[test]
fn reminders_come_weekly_and_to_a_pager_only_if_it_asks() {
    let keen = route("keen", "min_severity = 'critical'\nreminders = true");
    let t = Timeline::new(&(pager() + &keen + &route("digest", "kinds = ['reminder']")));
    t.change(break_web);
    assert_eq!(t.delivered().len(), 3);
    (0..15 * 8).for_each(|_| t.skip(3 * HOUR));
    let reminders = t.delivered();
    let routes: Vec<_> = reminders.iter().map(|message| &*message.route).collect();
    assert_eq!(routes, ["default", "keen", "digest", "default", "keen", "digest"]);
    assert!(reminders.iter().all(|message| message.kind() == MessageKind::Reminder));
    assert_eq!(listed(&reminders[0].own().findings), ["StillOpen node-skew nodegroup/web"]);
    assert!(!reminders[0].own().findings[0].fix.is_empty());
    assert!((156..=183).contains(&reminders[0].at.duration_since(Sample::TODAY).as_hours()));
    assert_eq!(reminders[3].at.duration_since(reminders[0].at).as_hours(), 7 * 24);

    t.change(mend_web);
    t.delivered();
    t.skip(8 * DAY);
    t.expect(&[]);
}

#[test]
fn a_fleets_reminders_are_spread_over_the_day() {
    let t = Timeline::unswept("");
    for number in 0..12 {
        let id = ClusterId::new("aws", "111122223333", "us-east-1", &format!("shop-{number}")).unwrap();
        t.pipeline.fleet.put(break_web(&mut Sample::new(id, minor(34))).clone());
    }
    t.sweep();
    t.skip(6 * DAY);
    t.delivered();
    (0..20).for_each(|_| t.skip(2 * HOUR));
    let times: Vec<_> = t.delivered().iter().map(|reminder| reminder.at).collect();
    assert_eq!(times.len(), 12);
    assert!(times.iter().collect::<BTreeSet<_>>().len() >= 6, "{times:?}");
}

#[test]
fn support_ending_is_announced_again_30_and_7_days_before_a_forced_upgrade() {
    let t = Timeline::new(&route("default", "reminders = false"));
    t.change(|it| {
        it.cluster().upgrade_policy = Some("STANDARD".into());
        for entry in Arc::make_mut(&mut it.snapshot.version_catalogue.data) {
            entry.standard_ends = Some(Sample::TODAY + SignedDuration::from_hours(40 * 24));
        }
        it
    });
    (0..45).for_each(|_| t.skip(DAY));
    t.expect(&[
        "0:00 default alert warning open=1: Opened support-ending cluster",
        "240:00 default alert warning open=1: Repeated support-ending cluster",
        "792:00 default alert warning open=1: Repeated support-ending cluster",
    ]);
}

#[test]
fn shadow_mode_records_and_leaving_it_announces_what_is_open_once() {
    let mut t = Timeline::new(SHADOW);
    t.change(|it| add_issue(break_web(it)));
    t.change(clear_issue);
    t.change(|it| it.start_update(UpdateTarget::Cluster, Some(minor(35)), t.now()).end_updates("Successful"));
    t.wait(HOUR);
    t.expect(&[]);
    t.redeploy("");
    t.wait(HOUR);
    let sent = t.expect(&["1:15 default alert critical open=1: Opened node-skew nodegroup/web"]);
    assert_eq!(sent[0].own().findings[0].since, Sample::TODAY);
}

#[test]
fn shadow_mode_leaves_other_clusters_live() {
    let t = Timeline::new(&SHADOW.replace("prod", "staging-*"));
    t.change(break_web);
    t.expect(&["0:00 default alert critical open=1: Opened node-skew nodegroup/web"]);
}

#[test]
fn a_resolution_during_shadow_mode_is_kept_until_it_ends() {
    let mut t = Timeline::new("");
    t.change(break_web);
    t.delivered();
    t.redeploy(SHADOW);
    t.change(mend_web);
    assert_eq!(t.wait(HOUR), 4, "what is held back is not retried");
    t.expect(&[]);
    t.redeploy("");
    t.wait(15);
    t.expect(&["0:00 default resolved critical open=0: Fixed node-skew nodegroup/web"]);
}

#[test]
fn a_silence_covers_its_rule_and_what_still_fails_is_announced_when_it_ends() {
    let t = Timeline::new("");
    t.silence(Some("node-skew"), 40);
    t.change(|it| add_issue(break_web(it)));
    t.wait(HOUR);
    t.expect(&[
        "0:00 default alert warning open=1: Opened cluster-unhealthy cluster",
        "0:40 default alert critical open=2: Opened node-skew nodegroup/web",
    ]);
    assert!(t.state().unwrap().silences.is_empty());
}

#[test]
fn silencing_what_was_announced_stops_reminders_but_not_its_resolution() {
    let t = Timeline::new("");
    t.change(break_web);
    t.change(add_issue);
    t.delivered();
    t.silence(None, 9 * DAY);
    t.skip(8 * DAY);
    t.change(clear_issue);
    t.skip(DAY);
    t.expect(&[
        "192:00 default resolved warning open=1: Fixed cluster-unhealthy cluster",
        "216:00 default alert critical open=1: Repeated node-skew nodegroup/web",
    ]);
}

#[test]
fn unsilencing_is_acted_on_by_the_next_tick() {
    let t = Timeline::new("");
    t.silence(None, DAY);
    t.change(break_web);
    t.wait(3);
    t.edit_state(|state| assert_eq!(state.unsilence(|_| true, t.now()).len(), 1));
    t.wait(1);
    t.expect(&["0:04 default alert critical open=1: Opened node-skew nodegroup/web"]);
}

#[test]
fn a_silence_in_the_config_ends_on_time_and_what_healed_under_it_is_never_heard_of() {
    let t = Timeline::new(
        "[[silence]]\nclusters = { names = ['prod'] }\nreason = 'Made up'\nuntil = 2026-09-01T09:20:00Z\n",
    );
    t.change(|it| add_issue(break_web(it)));
    t.change(clear_issue);
    t.wait(30);
    t.expect(&["0:20 default alert critical open=1: Opened node-skew nodegroup/web"]);
}

//! Updates are followed to their end, and an upgrade gets one verdict.

use eks_vigil_core::{
    CompletionState, Sample,
    alert::{Message, Note},
    snapshot::{Api, Cause, Failure, Source, UpdateTarget},
};
use eks_vigil_engine::{destinations::Format, render::render};

use crate::timeline::*;

fn control_plane(version: u32) -> impl Fn(&mut Sample) -> &mut Sample {
    move |sample| {
        sample.cluster().version = Some(minor(version));
        sample
    }
}

fn catch_up(sample: &mut Sample) -> &mut Sample {
    sample.pool(&pool("nodegroup/system"), 3, minor(35)).kube_proxy(minor(35))
}

fn rules(notes: &[Note]) -> Vec<&str> {
    notes.iter().map(|note| &*note.rule).collect()
}

fn to_do(message: &Message) -> Vec<String> {
    listed(&message.own().upgrade().unwrap().to_do)
}

#[test]
fn the_verdict_leaves_within_a_minute_of_the_end_though_no_event_tells_of_it() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Cluster, Some(minor(35)), t.now()));
    assert_eq!(t.wait(8), 8);
    t.quietly(|it| it.end_updates("Successful"));
    assert_eq!(t.wait(6), 1, "and the polling stops");
    t.wait(HOUR);
    let sent = t.expect(&["0:09 default post-upgrade info open=0: Verdict 1.34 to 1.35"]);
    assert_eq!(
        to_do(&sent[0]),
        [
            "NotAnnounced kube-proxy-skew kube-proxy",
            "NotAnnounced node-skew nodegroup/system",
            "NotAnnounced addon-outdated kube-proxy"
        ]
    );
    let upgrade = sent[0].own().upgrade().unwrap();
    assert!(rules(&upgrade.fine).contains(&"addon-unhealthy") && !upgrade.to_do[0].fix.is_empty());
    assert_eq!(
        (&sent[0].incident(), rules(&upgrade.unseen)),
        (&None, Vec::new()),
        "an opt-in source that is off is no gap"
    );
}

#[test]
fn with_every_event_lost_the_sweep_gives_the_verdict_once() {
    let t = Timeline::new("");
    t.quietly(control_plane(35));
    t.wait(HOUR);
    t.expect(&["0:15 default post-upgrade info open=0: Verdict 1.34 to 1.35"]);
}

#[test]
fn listing_a_finding_in_its_grace_period_does_not_announce_it() {
    let t = Timeline::new("");
    t.change(control_plane(35));
    t.delivered();
    t.change(|it| it.kube_proxy(minor(35)));
    t.skip(DAY);
    t.expect(&["24:00 default alert warning open=1: Opened node-skew nodegroup/system"]);
}

#[test]
fn a_rollback_gets_a_verdict() {
    let t = Timeline::new("");
    t.change(control_plane(33));
    let sent = t.delivered();
    let upgrade = sent[0].own().upgrade().unwrap();
    assert_eq!((sent.len(), upgrade.from, upgrade.to), (1, minor(34), minor(33)));
    assert!(listed(&sent[0].own().findings).contains(&"Opened node-skew nodegroup/system".to_owned()));
}

#[test]
fn the_first_sight_and_a_new_platform_version_are_no_news() {
    let t = Timeline::unswept("");
    t.pipeline.fleet.deny(Some(Api::Eks));
    t.change(|it| it);
    t.pipeline.fleet.deny(None);
    t.wait(15);
    t.change(|it| {
        it.cluster().platform_version = Some("eks.21".into());
        it
    });
    t.expect(&[]);
}

#[test]
fn a_platform_version_is_stuck_30_days_after_it_last_moved() {
    let t = Timeline::new("");
    t.skip(10 * DAY);
    t.change(|it| {
        it.cluster().platform_version = Some("eks.9".into());
        it
    });
    t.skip(29 * DAY);
    t.expect(&[]);
    t.skip(2 * DAY);
    t.expect(&["984:00 default alert warning open=1: Opened platform-version-stuck cluster"]);
}

#[test]
fn the_verdict_takes_the_place_of_the_alert_and_the_resolution() {
    let t = Timeline::new(&(pager() + &route("plain", "kinds = ['alert', 'resolved']")));
    t.change(|it| add_issue(it).pool(&pool("nodegroup/web"), 2, minor(31)));
    t.delivered();
    t.change(|it| clear_issue(control_plane(35)(it)));
    t.expect(&[
        "0:00 default post-upgrade critical open=1: Verdict 1.34 to 1.35, Opened node-skew nodegroup/web, Fixed cluster-unhealthy cluster",
        "0:00 pager post-upgrade critical open=1: Verdict 1.34 to 1.35, Opened node-skew nodegroup/web",
        "0:00 plain alert critical open=1: Opened node-skew nodegroup/web",
        "0:00 plain resolved warning open=1: Fixed cluster-unhealthy cluster",
    ]);
}

#[test]
fn a_verdict_with_nothing_newly_critical_does_not_page() {
    let t = Timeline::new(&pager());
    t.change(break_web);
    t.delivered();
    t.change(control_plane(35));
    let sent = t.expect(&["0:00 default post-upgrade info open=1: Verdict 1.34 to 1.35"]);
    assert_eq!(to_do(&sent[0])[0], "StillOpen node-skew nodegroup/web");
}

#[test]
fn a_blind_verdict_says_what_it_could_not_see() {
    let t = Timeline::new("");
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.change(|it| catch_up(control_plane(35)(it)));
    let upgrade = t.delivered().remove(0).own().upgrade().unwrap().clone();
    assert!(rules(&upgrade.unseen).contains(&"node-skew") && !rules(&upgrade.fine).contains(&"node-skew"));
}

#[test]
fn the_upgrade_is_complete_when_all_three_rules_are_seen_to_pass() {
    let t = Timeline::new("");
    t.change(control_plane(35));
    t.delivered();
    t.change(|it| it.pool(&pool("nodegroup/system"), 3, minor(35)));
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.change(catch_up);
    t.wait(20);
    t.pipeline.fleet.deny(None);
    t.wait(HOUR);
    t.expect(&["0:30 default post-upgrade info open=0: Complete 1.34 to 1.35"]);
}

#[test]
fn an_upgrade_that_left_nothing_behind_has_one_message() {
    let t = Timeline::new("");
    t.change(|it| catch_up(control_plane(35)(it)));
    t.wait(HOUR);
    assert!(to_do(&t.expect(&["0:00 default post-upgrade info open=0: Verdict 1.34 to 1.35"])[0]).is_empty());
}

#[test]
fn switching_a_rule_off_does_not_complete_an_upgrade() {
    let mut t = Timeline::new("");
    t.change(|it| control_plane(35)(it).kube_proxy(minor(35)));
    t.delivered();
    t.redeploy("[[override]]\nrules.node-skew = { enabled = false }");
    t.wait(HOUR);
    t.expect(&[]);
}

#[test]
fn a_node_group_update_is_followed_to_its_failure() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Nodegroup("system".into()), None, t.now()));
    assert_eq!(t.wait(6), 3);
    t.quietly(|it| it.end_updates("Failed"));
    t.wait(4);
    t.expect(&["0:08 default alert warning open=1: Opened update-failed nodegroup/system"]);
}

#[test]
fn an_update_that_never_ends_is_reported_and_then_polled_less_and_less() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Cluster, Some(minor(35)), Sample::TODAY));
    t.wait(2 * HOUR);
    t.expect(&["2:00 default alert warning open=1: Opened update-failed cluster"]);
    let checks = [t.wait(HOUR), t.wait(HOUR), t.wait(HOUR)];
    assert!(checks[0] < 30 && checks[1] < checks[0] && checks[2] == 4, "{checks:?}");
}

#[test]
fn the_remembered_updates_survive_a_blind_check() {
    let t = Timeline::new("");
    t.change(|it| it.start_update(UpdateTarget::Nodegroup("system".into()), None, t.now()));
    let remembered = t.state().unwrap().known.updates;
    t.pipeline.fleet.deny(Some(Api::Eks));
    assert_eq!(t.wait(6), 3);
    assert_eq!(t.state().unwrap().known.updates, remembered);
}

/// The first line of the message in the `text` format.
fn lead(message: &Message) -> String {
    render(message, Format::Text, "default").body.lines().next().unwrap().to_owned()
}

#[test]
fn an_upgrade_is_not_complete_while_what_broke_since_is_down() {
    let t = Timeline::new(&route("default", "kinds = ['post-upgrade']"));
    t.change(control_plane(35));
    t.delivered();
    t.change(|it| catch_up(it).coredns_ready(0));
    t.wait(HOUR);
    t.expect(&[]);
    t.change(|it| it.coredns_ready(2));
    assert!(lead(&t.delivered()[0]).contains("nodes and add-ons have caught up"));
}

#[test]
fn as_in_the_gate_older_trouble_holds_an_upgrade_open_and_what_is_silenced_does_not() {
    let t = Timeline::new(&route("default", "kinds = ['post-upgrade']"));
    t.change(add_issue);
    t.wait(5);
    t.change(control_plane(35));
    t.delivered();
    t.silence(Some("node-skew"), DAY);
    t.change(|it| it.kube_proxy(minor(35)));
    t.expect(&[]);
    t.change(clear_issue);
    let [sent] = t.delivered().try_into().unwrap();
    assert_eq!(lead(&sent), "The upgrade from 1.34 to 1.35 is complete. Other findings: 1.");
}

#[test]
fn no_second_message_comes_while_the_webhooks_are_refused() {
    let t = Timeline::new(&route("default", "kinds = ['post-upgrade']"));
    t.change(control_plane(35));
    t.delivered();
    t.change(|it| {
        it.snapshot.webhooks = Source::failed(Failure::new(Cause::Denied, "Made up: 403"));
        catch_up(it)
    });
    t.wait(HOUR);
    t.expect(&[]);
    assert_eq!(t.state().unwrap().known.completion.unwrap().state, CompletionState::Unknown);
    t.change(|it| {
        it.snapshot.webhooks = healthy().snapshot.webhooks;
        it
    });
    assert!(lead(&t.delivered()[0]).contains("is complete"));
}

#[test]
fn a_rule_with_a_finding_is_not_also_called_fine() {
    let t = Timeline::new("");
    t.change(|it| control_plane(35)(it).unmanage("coredns"));
    let upgrade = t.delivered().remove(0).own().upgrade().unwrap().clone();
    let fine = rules(&upgrade.fine);
    assert!(fine.contains(&"cluster-unhealthy") && !fine.contains(&"addon-not-managed"), "{fine:?}");
}

#[test]
fn an_upgrade_is_not_complete_while_a_node_group_is_updating() {
    let t = Timeline::new("");
    t.change(control_plane(35));
    t.delivered();
    t.change(|it| {
        catch_up(it).snapshot.nodegroups.data.get_mut("system").unwrap().data.as_mut().unwrap().status =
            "UPDATING".into();
        it
    });
    t.expect(&[]);
    t.change(catch_up);
    t.expect(&["0:00 default post-upgrade info open=0: Complete 1.34 to 1.35"]);
}

#[test]
fn unseen_nodes_are_never_said_to_have_caught_up() {
    fn unseen(sample: &mut Sample) -> &mut Sample {
        (sample.snapshot.nodes, sample.snapshot.workloads) = (Source::off(), Source::off());
        sample
    }
    let t = Timeline::new("");
    t.change(|it| unseen(control_plane(35)(it)));
    t.delivered();
    t.change(|it| unseen(catch_up(it)));
    let sent = t.expect(&["0:00 default post-upgrade info open=0: Unconfirmed 1.34 to 1.35"]);
    let subject = render(&sent[0], Format::Text, "default").subject;
    assert!(lead(&sent[0]).contains("cannot be confirmed") && !lead(&sent[0]).contains("caught up"));
    assert!(subject.contains("not confirmed"), "{subject}");
}

#[test]
fn the_message_leads_with_what_broke_and_gives_older_findings_a_line() {
    let t = Timeline::new("");
    t.change(|it| it.unmanage("vpc-cni"));
    t.wait(HOUR);
    t.delivered();
    t.change(|it| control_plane(35)(it).coredns_ready(0));
    let sent = render(&t.delivered()[0], Format::Text, "default");
    assert!(sent.subject.contains("upgraded 1.34 to 1.35, broke: addon-unhealthy"), "{}", sent.subject);
    let titles: Vec<_> = sent.body.lines().filter(|line| line.starts_with("== ")).collect();
    assert_eq!(titles, ["== Broke since the upgrade ==", "== Left to move ==", "== Other findings ==", "== Fine =="]);
    assert!(
        sent.body.lines().next().unwrap().contains("rolled back to 1.34 until 2026-09-08 10:00 UTC"),
        "{}",
        sent.body
    );
    assert!(sent.body.contains("addon-not-managed: vpc-cni (still open") && !sent.body.contains("create-addon"));
}

#[test]
fn a_rollback_into_extended_support_needs_that_policy_first() {
    let lead_with = |policy: &str| {
        let t = Timeline::new("");
        t.change(|it| {
            it.cluster().upgrade_policy = Some(policy.into());
            let calendar = std::sync::Arc::make_mut(&mut it.snapshot.version_catalogue.data);
            calendar.iter_mut().find(|entry| entry.minor == minor(34)).unwrap().standard_ends = Some(Sample::TODAY);
            control_plane(35)(it).coredns_ready(0)
        });
        lead(&t.delivered()[0])
    };
    assert!(lead_with("STANDARD").contains("policy must be set to EXTENDED"));
    assert!(!lead_with("EXTENDED").contains("policy"));
}

#[test]
fn an_alert_says_so_for_a_day_after_an_upgrade() {
    let t = Timeline::new("");
    t.change(|it| catch_up(control_plane(35)(it)));
    let next_alert = || {
        t.change(clear_issue);
        t.delivered();
        t.change(add_issue);
        lead(&t.delivered()[0])
    };
    t.skip(3 * HOUR);
    assert!(next_alert().contains("upgraded from 1.34 to 1.35 3 hours ago. It can be rolled back"));
    t.skip(DAY);
    assert!(!next_alert().contains("upgraded"));
}

#[test]
fn a_forced_upgrade_within_a_month_leads_the_subject() {
    let t = Timeline::unswept("");
    // Extended support for 1.29 ends 65 days after the start.
    t.pipeline.fleet.put(Sample::new(prod(), minor(29)));
    let subjects = || Vec::from_iter(t.delivered().iter().map(|it| render(it, Format::Text, "default").subject));
    t.sweep();
    assert_eq!(subjects(), ["[WARNING] prod: support-ending cluster"]);
    t.skip(36 * DAY - HOUR);
    assert!(subjects()[0].contains("prod: forced upgrade in 29 days"));
}

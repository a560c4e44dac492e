//! Which route is told what, and under which incident.

use std::collections::BTreeSet;

use crate::timeline::*;

#[test]
fn a_route_takes_its_severities_kinds_and_clusters() {
    let routes = [
        pager(),
        route("all", "min_severity = 'info'"),
        route("openings", "kinds = ['alert']"),
        route("elsewhere", "clusters = { regions = ['eu-west-1'] }"),
    ];
    let t = Timeline::new(&routes.concat());
    t.change(|it| {
        it.cluster().authentication_mode = Some("CONFIG_MAP".into());
        add_issue(it)
    });
    t.change(clear_issue);
    t.expect(&[
        "0:00 default alert warning open=1: Opened cluster-unhealthy cluster",
        "0:00 all alert warning open=2: Opened cluster-unhealthy cluster, Opened access-configmap-only cluster",
        "0:00 openings alert warning open=1: Opened cluster-unhealthy cluster",
        "0:00 default resolved warning open=0: Fixed cluster-unhealthy cluster",
        "0:00 all resolved warning open=1: Fixed cluster-unhealthy cluster",
    ]);
}

#[test]
fn a_resolution_carries_the_severity_of_the_message_that_announced_it() {
    let t = Timeline::new("");
    t.change(|it| add_issue(break_web(it)));
    t.delivered();
    t.change(mend_web);
    t.change(clear_issue);
    t.expect(&[
        "0:00 default resolved critical open=1: Fixed node-skew nodegroup/web",
        "0:00 default resolved critical open=0: Fixed cluster-unhealthy cluster",
    ]);
}

#[test]
fn an_incident_lasts_until_nothing_is_open_and_no_id_is_used_twice() {
    let t = Timeline::new("");
    t.change(add_issue);
    t.change(|it| clear_issue(break_web(it)));
    t.change(mend_web);
    t.change(add_issue);
    t.pipeline.fleet.delete(&prod());
    t.sweep();
    t.pipeline.fleet.put(healthy());
    t.change(add_issue);
    let sent = t.delivered();
    let incidents: Vec<_> = sent.iter().map(|message| message.incident().unwrap()).collect();
    assert_eq!(incidents.chunk_by(PartialEq::eq).map(<[_]>::len).collect::<Vec<_>>(), [4, 2, 1]);
    assert_eq!(incidents.iter().collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(sent.iter().map(|message| message.open()).collect::<Vec<_>>(), [1, 1, 1, 0, 1, 0, 1]);
    assert_eq!(sent.iter().map(|message| &message.id).collect::<BTreeSet<_>>().len(), 7);
}

#[test]
fn a_cluster_that_changes_team_closes_on_one_route_and_opens_on_the_other() {
    let team = |name| route(name, &format!("clusters = {{ tags = {{ owner = '{name}' }} }}"));
    let t = Timeline::new(&format!("[alerts]\nteam_tag = 'owner'\n{}{}", team("red"), team("blue")));
    t.change(|it| add_issue(it.tag("owner", "red")));
    assert_eq!(t.delivered()[0].own().team.as_deref(), Some("red"));
    t.change(|it| it.tag("owner", "blue"));
    t.pipeline.fleet.delete(&prod());
    t.sweep();
    let sent = t.expect(&[
        "0:00 red resolved warning open=0: Rerouted cluster-unhealthy cluster",
        "0:00 blue alert warning open=1: Opened cluster-unhealthy cluster",
        "0:00 default resolved warning open=0: ClusterDeleted cluster-unhealthy cluster",
        "0:00 blue resolved warning open=0: ClusterDeleted cluster-unhealthy cluster",
    ]);
    assert_eq!(sent[3].own().team.as_deref(), Some("blue"));
}

#[test]
fn a_new_route_hears_what_is_open_and_a_removed_one_that_heard_nothing_is_forgotten() {
    let mut t = Timeline::new(&route("old", ""));
    t.set_down(&["old"]);
    t.change(break_web);
    t.delivered();
    t.redeploy(&pager());
    t.wait(HOUR);
    t.expect(&["0:01 pager alert critical open=1: Opened node-skew nodegroup/web"]);
    let state = t.state().unwrap();
    assert_eq!((state.pending.len(), state.due_at), (0, None));
}

#[test]
fn a_route_that_begins_to_take_alerts_hears_the_alert_before_the_resolution() {
    let mut t = Timeline::new(&route("default", "kinds = ['reminder']"));
    t.change(|it| add_issue(break_web(it)));
    t.redeploy("");
    t.change(mend_web);
    t.expect(&["0:00 default alert warning open=1: Opened cluster-unhealthy cluster"]);
}

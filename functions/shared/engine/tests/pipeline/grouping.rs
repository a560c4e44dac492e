//! `group_wait` and `rules`. `storms` has the large fleets.

use eks_vigil_core::{ClusterId, Sample, snapshot::UpdateTarget};
use eks_vigil_engine::{destinations::Format, memory::events, render::render};

use crate::timeline::*;

const GROUPED: &str = "[[route]]\nname = 'default'\ngroup_wait = '5m'\n";

#[test]
fn a_warning_waits_without_being_checked_again() {
    let t = Timeline::new(GROUPED);
    t.change(add_issue);
    t.pipeline.metrics.take();
    t.wait(4);
    t.expect(&[]);
    t.wait(1);
    t.expect(&["0:00 default alert warning open=1: Opened cluster-unhealthy cluster"]);
    assert!(t.pipeline.metrics.take().iter().all(|metric| metric.name.to_string() != "ChecksCompleted"));
    assert_eq!(t.state().unwrap().due_at, None);
}

#[test]
fn a_critical_finding_passes_what_waits_for_its_group() {
    let t = Timeline::new(GROUPED);
    t.change(add_issue);
    t.change(break_web);
    t.expect(&["0:00 default alert critical open=2: Opened node-skew nodegroup/web"]);
    t.wait(6);
    assert!(t.expect(&["0:00 default alert warning open=1: Opened cluster-unhealthy cluster"])[0].own().is_overtaken);
}

#[test]
fn what_waits_is_sent_when_the_route_stops_grouping() {
    let mut t = Timeline::new(GROUPED);
    t.change(add_issue);
    t.redeploy("");
    t.sweep();
    t.expect(&["0:00 default alert warning open=1: Opened cluster-unhealthy cluster"]);
}

#[test]
fn a_route_hears_only_of_its_rules() {
    let only = |rule| format!("[[route]]\nname = 'default'\nrules = ['{rule}']\n");
    let mut t = Timeline::new(&only("node-skew"));
    t.change(|it| break_web(add_issue(it)));
    t.expect(&["0:00 default alert critical open=1: Opened node-skew nodegroup/web"]);
    t.redeploy(&only("addon-drift"));
    t.sweep();
    t.expect(&["0:00 default resolved critical open=0: Rerouted node-skew nodegroup/web"]);
}

#[test]
fn a_group_leads_with_its_nearest_deadline_and_gives_each_other_its_own() {
    let t = Timeline::new(&format!("{GROUPED}rules = ['support-ending']"));
    for (name, version) in [("a", 31), ("b", 31), ("z", 30)] {
        t.pipeline
            .fleet
            .put(Sample::new(ClusterId::new("aws", "111122223333", "us-east-1", name).unwrap(), minor(version)));
    }
    t.sweep();
    t.wait(6);
    let [group] = t.delivered().try_into().unwrap();
    assert_eq!(Vec::from_iter(group.members().iter().map(|member| member.notice.cluster.name())), ["z", "a", "b"]);
    let rendered = render(&group, Format::Text, "default");
    insta::assert_snapshot!(format!("{}\n\n{}", rendered.subject, rendered.body));
}

#[test]
fn a_message_that_is_held_past_its_time_does_not_slow_the_following_of_an_update() {
    let t = Timeline::new(GROUPED);
    t.set_down(&["default"]);
    t.change(add_issue);
    t.wait(16);
    t.change(|it| it.start_update(UpdateTarget::Cluster, Some(minor(35)), t.now()));
    assert_eq!(t.wait(10), 10);

    // Nor does one whose group job never runs.
    t.edit_state(|state| state.pending.iter_mut().for_each(|message| message.retry_at = None));
    for _ in 0..3 {
        t.pipeline.clock.advance(jiff::SignedDuration::from_mins(1));
        t.runtime.block_on(t.pipeline.dispatch(&events::tick())).unwrap();
        while t.pipeline.queue.pop_delivery().is_some() {}
        assert_eq!(t.runtime.block_on(t.pipeline.work()).unwrap(), 1);
    }
}

#[test]
fn a_cluster_that_only_waits_for_its_group_costs_the_tick_no_job() {
    let t = Timeline::new(GROUPED);
    t.change(add_issue);
    assert_eq!(t.wait(6), 0);
    assert_eq!(t.delivered().len(), 1);
}

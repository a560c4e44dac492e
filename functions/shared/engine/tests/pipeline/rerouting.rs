//! Routes that change while something is open.

use crate::timeline::*;

const OPENED: &str = "critical open=1: Opened node-skew nodegroup/web";
const REROUTED: &str = "critical open=0: Rerouted node-skew nodegroup/web";

fn to(name: &str, topic_name: &str) -> String {
    format!(
        "[[route]]\nname = 'default'\nkinds = ['test']\n[[route]]\nname = '{name}'\ntopic = '{}-{topic_name}'\n",
        topic()
    )
}

fn topics(t: &Timeline) -> Vec<String> {
    std::mem::take(&mut t.pipeline.messages.topics.lock().unwrap())
}

/// With the alert delivered to the route `ops`, on the topic `old`. Also gives the incident.
fn alerted() -> (Timeline, Option<String>) {
    let t = Timeline::new(&to("ops", "old"));
    t.change(break_web);
    let incident = t.expect(&[&format!("0:00 ops alert {OPENED}")]).remove(0).own().incident.clone();
    assert_eq!(topics(&t), ["alerts-old"]);
    (t, incident)
}

#[test]
fn a_new_topic_hears_what_is_open_and_the_old_one_that_it_is_closed() {
    let (mut t, incident) = alerted();
    t.redeploy(&to("ops", "new"));
    t.sweep();
    let sent = t.expect(&[&format!("0:00 ops resolved {REROUTED}"), &format!("0:00 ops alert {OPENED}")]);
    assert_eq!(topics(&t), ["alerts-old", "alerts-new"]);
    assert!(sent[1].own().incident != incident && sent[0].own().incident == incident);

    t.change(mend_web);
    assert_eq!((t.delivered()[0].incident() == sent[1].incident(), topics(&t)), (true, vec!["alerts-new".to_owned()]));
}

#[test]
fn a_renamed_route_keeps_its_incident_and_wakes_nobody() {
    let (mut t, incident) = alerted();
    t.redeploy(&to("on-call", "old"));
    t.sweep();
    t.change(mend_web);
    let sent = t.expect(&["0:00 on-call resolved critical open=0: Fixed node-skew nodegroup/web"]);
    assert_eq!(sent[0].own().incident, incident);
}

#[test]
fn a_removed_routes_incident_is_closed() {
    let (mut t, incident) = alerted();
    t.redeploy(&route("default", "kinds = ['test']"));
    t.sweep();
    assert_eq!(t.expect(&[&format!("0:00 ops resolved {REROUTED}")])[0].own().incident, incident);
    assert_eq!(topics(&t), ["alerts-old"]);
}

#[test]
fn a_former_topic_that_refuses_holds_nothing_up() {
    let (mut t, _) = alerted();
    t.redeploy(&route("default", "kinds = ['test']"));
    t.set_down(&["ops"]);
    t.pipeline.metrics.take();
    t.sweep();
    let errors = t.pipeline.metrics.take().into_iter().filter(|metric| metric.name.to_string() == "PublishErrors");
    assert_eq!(errors.map(|metric| metric.value).collect::<Vec<_>>(), [0]);
    assert_eq!(t.state().unwrap().pending, []);
}

#[test]
fn a_pending_resolution_goes_where_its_alert_went() {
    let (mut t, _) = alerted();
    t.set_down(&["ops"]);
    t.change(mend_web);
    t.redeploy(&to("ops", "new"));
    t.set_down(&[]);
    t.sweep();
    t.expect(&["0:00 ops resolved critical open=0: Fixed node-skew nodegroup/web"]);
    assert_eq!(topics(&t), ["alerts-old"]);
}

#[test]
fn what_a_broken_topic_never_got_goes_to_its_successor_alone() {
    let mut t = Timeline::new(&to("ops", "mistyped"));
    t.set_down(&["ops"]);
    t.change(break_web);
    t.redeploy(&to("ops", "new"));
    t.set_down(&[]);
    t.sweep();
    t.expect(&[&format!("0:00 ops alert {OPENED}")]);
    assert_eq!(topics(&t), ["alerts-new"]);
}

#[test]
fn a_cluster_deleted_in_shadow_mode_closes_the_incident_from_before() {
    let (mut t, incident) = alerted();
    t.redeploy(&(to("ops", "old") + "[[override]]\nshadow = true"));
    t.change(add_issue);
    t.pipeline.fleet.delete(&prod());
    t.sweep();
    let sent = t.expect(&["0:00 ops resolved critical open=0: ClusterDeleted node-skew nodegroup/web"]);
    assert_eq!((&sent[0].own().incident, t.state()), (&incident, None));
}

#[test]
fn a_post_upgrade_message_that_waits_goes_to_the_corrected_topic() {
    for is_alerted in [false, true] {
        let mut t = Timeline::new(&to("ops", "old"));
        if is_alerted {
            t.change(add_issue);
        }
        t.set_down(&["ops"]);
        t.change(|it| {
            it.cluster().version = Some(minor(35));
            it
        });
        t.wait(10);
        drop((t.delivered(), topics(&t)));
        t.redeploy(&to("ops", "new"));
        t.set_down(&[]);
        t.wait(HOUR);
        let sent = t.delivered().into_iter().zip(topics(&t));
        let upgrades = sent.filter(|(message, topic)| topic == "alerts-new" && message.own().upgrade().is_some());
        assert_eq!(upgrades.count(), 1, "{is_alerted}");
    }
}

//! A new outage is a new incident at a pager, and each resolves when its own findings close.

use std::collections::BTreeSet;

use eks_vigil_core::{Sample, alert::ClusterState};
use eks_vigil_engine::config::Config;
use eks_vigil_engine::destinations::Transport;
use serde_json::Value;

use crate::timeline::*;

const PAGERDUTY: &str =
    "[[route]]\nname = 'default'\npagerduty = 'arn:aws:secretsmanager:us-east-1:111122223333:secret:a'";

/// What PagerDuty would be sent for the messages since the last call: each event's action, key and summary.
fn events(t: &Timeline) -> Vec<[String; 3]> {
    let destination = Config::parse(PAGERDUTY).unwrap().routes(&topic()).remove(0).destination;
    let mut events = Vec::new();
    for message in t.delivered().iter().filter(|message| message.route == "pager") {
        let Transport::Posts(_, posts) = destination.kind().transport(message, "default") else { panic!("a topic") };
        for post in posts {
            let event: Value = serde_json::from_str(&(post.fill)("key").unwrap().1).unwrap();
            let fields = [&event["event_action"], &event["dedup_key"], &event["payload"]["summary"]];
            events.push(fields.map(|field| field.as_str().unwrap_or_default().to_owned()));
        }
    }
    events
}

#[track_caller]
fn only_key(t: &Timeline, action: &str, about: &str) -> String {
    let [[sent, key, summary]] = events(t).try_into().unwrap();
    assert!(sent == action && summary.contains(about), "{sent}: {summary}");
    key
}

fn api(version: u32) -> impl Fn(&mut Sample) -> &mut Sample {
    move |sample| sample.pool(&pool("nodegroup/api"), 2, minor(version))
}

#[test]
fn a_second_outage_has_a_key_of_its_own_and_each_resolves_alone() {
    let t = Timeline::new(&pager());
    t.change(break_web);
    let first = only_key(&t, "trigger", "nodegroup/web");
    t.change(api(30));
    let second = only_key(&t, "trigger", "nodegroup/api");
    assert_ne!(first, second);

    t.change(mend_web);
    assert_eq!(only_key(&t, "resolve", ""), first);
    t.change(break_web);
    let third = only_key(&t, "trigger", "nodegroup/web");
    assert!(third != first && third != second);
    t.change(api(34));
    assert_eq!(only_key(&t, "resolve", ""), second);
}

#[test]
fn what_breaks_together_is_one_incident_which_lasts_until_all_of_it_is_mended() {
    let t = Timeline::new(&pager());
    t.change(|it| api(30)(break_web(it)));
    let key = only_key(&t, "trigger", "node-skew");
    t.change(mend_web);
    assert_eq!(only_key(&t, "", "nodegroup/web"), "", "a change event");
    t.change(api(34));
    assert_eq!(only_key(&t, "resolve", ""), key);
}

#[test]
fn a_warning_that_turns_critical_wakes_someone_anew() {
    let t = Timeline::new(&route("pager", ""));
    t.change(api(32));
    t.skip(30 * DAY);
    let warning = only_key(&t, "trigger", "WARNING");
    t.change(api(30));
    let [[_, outage, summary], [action, closed, _]] = events(&t).try_into().unwrap();
    assert!(outage != warning && summary.contains("CRITICAL"));
    assert_eq!((action.as_str(), closed), ("resolve", warning));
}

#[test]
fn a_reminder_uses_the_keys_that_are_open_and_a_deleted_cluster_closes_them_all() {
    let t = Timeline::new(&(pager() + "kinds = ['alert', 'resolved', 'reminder']"));
    let keys = |action: &str| -> BTreeSet<_> {
        events(&t).into_iter().inspect(|event| assert_eq!(event[0], action)).map(|[_, key, _]| key).collect()
    };
    t.change(break_web);
    t.change(api(30));
    let open = keys("trigger");
    t.skip(8 * DAY);
    assert_eq!((open.len(), &keys("trigger")), (2, &open));
    t.pipeline.fleet.delete(&prod());
    t.sweep();
    assert_eq!(keys("resolve"), open);
}

#[test]
fn an_incident_that_an_earlier_release_opened_is_closed_under_its_key_and_takes_no_new_outage() {
    let item = ClusterState::decode(include_bytes!("item-v1.json")).unwrap();
    let (t, old) = (Timeline::new(&pager()), item.known.incidents["pager"].id.clone());
    t.edit_state(|state| *state = item);
    let mut upgraded = Sample::new(prod(), minor(35));
    api(30)(break_web(&mut upgraded));
    t.pipeline.fleet.put(upgraded);
    t.skip(2 * HOUR);
    let triggers: Vec<_> = events(&t).into_iter().filter(|event| event[0] == "trigger").collect();
    let [[_, pending, _], [_, new, summary]] = triggers.try_into().unwrap();
    assert!(pending == old && new != old && summary.contains("nodegroup/api"), "{summary}");

    t.change(|it| it.pool(&pool("nodegroup/web"), 2, minor(35)));
    assert_eq!(only_key(&t, "resolve", ""), old);
}

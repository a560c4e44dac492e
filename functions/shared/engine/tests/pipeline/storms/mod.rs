//! Fleets, with pacing, grouping and refusals. `VIGIL_STORMS=500` runs more histories, and `VIGIL_SEED=N` replays one.

mod independence;
mod receivers;
mod world;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use eks_vigil_core::{History, MessageKind, Policy, Sample, Severity, evaluate};
use eks_vigil_engine::ports::{Clock, MetricName, Store};
use fastrand::Rng;
use jiff::SignedDuration;

use self::receivers::{Arrival, Coverage, Findings, Trouble, View};
use self::world::{Faults, World, cluster};
use crate::timeline::*;

const STORMS: u64 = 12;
const CLUSTERS: usize = 12;

/// With the later ones that have shown faults.
fn seeds() -> impl Iterator<Item = u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let all = (0..number("VIGIL_STORMS").unwrap_or(STORMS)).chain([17, 32, 103, 444]).collect();
    number("VIGIL_SEED").map_or(all, |seed| BTreeSet::from([seed])).into_iter()
}

/// A route of the kind `pagerduty`, `slack` or `webhook`.
fn by_secret(name: &str, kind: &str, settings: &str) -> String {
    let secret = format!("arn:aws:secretsmanager:us-east-1:111122223333:secret:{name}");
    format!("[[route]]\nname = '{name}'\n{kind} = '{secret}'\n{settings}\n")
}

fn config() -> String {
    route("grouped", "group_wait = '3m'")
        + &route("chat", "format = 'chatbot'\ngroup_wait = '2m'")
        + &by_secret("duty", "pagerduty", "")
        + &pager()
}

fn on<'a>(arrivals: &'a [Arrival], route: &str) -> Vec<&'a Arrival> {
    arrivals.iter().filter(|arrival| arrival.message.route == route).collect()
}

#[track_caller]
fn assert_paced(arrivals: &[Arrival]) {
    for (route, most) in [("default", 5), ("grouped", 5), ("pager", 5), ("duty", 2), ("chat", 1)] {
        for window in on(arrivals, route).windows(most + 1) {
            let span = window[most].at.duration_since(window[0].at);
            assert!(span > SignedDuration::from_secs(1), "{route} at {}", window[0].at);
        }
    }
}

#[test]
fn one_cause_on_200_clusters_is_one_message_a_team_or_200_at_a_safe_rate() {
    runtime().block_on(async {
        let world = World::new(&config(), 200, 1);
        for (change, kind) in
            [(add_issue as fn(&mut Sample) -> &mut Sample, MessageKind::Alert), (clear_issue, MessageKind::Resolved)]
        {
            world.change(0..200, change);
            world.settle().await;
            let arrivals = world.receivers.take();
            assert_paced(&arrivals);
            assert!(arrivals.iter().all(|arrival| arrival.message.kind() == kind));
            for route in ["default", "duty"] {
                let clusters: Vec<_> = on(&arrivals, route).iter().map(|it| &it.message.own().cluster).collect();
                assert_eq!((clusters.len(), BTreeSet::from_iter(clusters).len()), (200, 200));
            }
            for route in ["grouped", "chat"] {
                let groups = on(&arrivals, route).into_iter().map(|it| &it.message);
                let groups =
                    groups.map(|it| (it.leading_notice().unwrap().team.as_deref().unwrap(), it.members().len()));
                assert_eq!(BTreeSet::from_iter(groups), [("blue", 100), ("red", 100)].into());
            }
        }
        assert!(world.pipeline.metrics.take().iter().all(|it| it.name != MetricName::PublishErrors || it.value == 0));
    });
}

#[test]
fn reminders_are_grouped_too() {
    runtime().block_on(async {
        let world = World::new(&config(), 6, 1);
        world.change(0..6, add_issue);
        for _ in 0..9 * 4 {
            world.settle().await;
            tokio::time::sleep(Duration::from_secs(6 * 3600)).await;
        }
        let arrivals = world.receivers.take();
        let reminders = on(&arrivals, "grouped").into_iter().filter(|it| it.message.kind() == MessageKind::Reminder);
        assert_eq!(reminders.map(|it| it.message.members().len()).collect::<Vec<_>>(), [3, 3]);
    });
}

#[test]
fn a_refused_message_is_set_aside_counted_and_blocks_nothing() {
    runtime().block_on(async {
        let world = World::new("", 1, 1);
        world.faults.lock().unwrap().refusal = 100;
        world.change([0], add_issue);
        world.settle().await;
        assert_eq!(world.pipeline.store.get(&cluster(0)).await.unwrap().unwrap().set_aside.len(), 1);
        let counted =
            world.pipeline.metrics.take().into_iter().filter(|it| it.name >= MetricName::PublishErrors && it.value > 0);
        assert_eq!(counted.map(|it| it.name).collect::<Vec<_>>(), [MetricName::MessagesSetAside]);
        *world.faults.lock().unwrap() = Faults::default();
        world.change([0], break_web);
        world.settle().await;
        assert!(!world.receivers.take()[1].was_refused);
    });
}

/// Some clusters get better or worse. A pool that trails a little is a warning, which can then be raised to a page.
fn stir(world: &World, random: &mut Rng) {
    let changes: [fn(&mut Sample) -> &mut Sample; 8] = [
        add_issue,
        clear_issue,
        break_web,
        mend_web,
        |it| it.pool(&pool("nodegroup/web"), 2, minor(33)),
        |it| it.pool(&pool("nodegroup/web"), 2, minor(33)),
        |it| it.pool(&pool("nodegroup/gpu"), 1, minor(30)),
        |it| it.remove_pool(&pool("nodegroup/gpu")),
    ];
    let (change, share) = (random.choice(changes).unwrap(), random.u8(..100));
    world.change((0..CLUSTERS).filter(|_| random.u8(..100) < share), change);
}

const WITHOUT_GRACE: &str = "[[override]]\nrules.node-skew.grace = '0s'\n";

fn any_trouble(random: &mut Rng) -> Trouble {
    let kind = random.choice([MessageKind::Alert, MessageKind::Resolved]).unwrap();
    let pause = Trouble::Pauses(random.u64(1..=3600));
    random.choice([pause, Trouble::Hangs, Trouble::HangsOnTheRest, Trouble::Fails(kind), Trouble::FailsGroups]).unwrap()
}

fn truth(world: &World, lowest: Severity) -> Findings {
    let mut truth = Findings::new();
    for snapshot in (0..CLUSTERS).filter_map(|number| world.pipeline.fleet.truth(&cluster(number))) {
        let results = evaluate(&snapshot, &Policy::default(), &History::default(), world.now()).results;
        let failures = results.into_iter().filter(|it| it.severity >= Some(lowest));
        truth.extend(failures.map(|it| (snapshot.id.clone().unwrap(), it.rule.to_owned(), it.subject)));
    }
    truth
}

async fn calm_down(world: &World) {
    for _ in 0..3 {
        world.settle().await;
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
}

async fn storm(seed: u64, coverage: &mut Coverage) {
    let leading_to = |topic: &str| config() + &route("moved", "").replace("-moved", topic) + WITHOUT_GRACE;
    let (world, mut random) = (World::new(&leading_to("-mistyped"), CLUSTERS, seed), Rng::with_seed(seed));
    *world.faults.lock().unwrap() = Faults { crash: 25, failed_write: 3, outage: 10, refusal: 3 };
    let (corrected_at, moved_at) = (random.u8(2..12), random.u8(12..30));
    for minute in 0..25 {
        stir(&world, &mut random);
        if random.u8(..10) == 0 {
            world.pipeline.fleet.delete(&cluster(random.usize(..CLUSTERS)));
        }
        if random.u8(..4) == 0 {
            let route = random.choice(["default", "grouped", "chat", "duty", "moved"]).unwrap();
            world.receivers.set(&[(route, any_trouble(&mut random))]);
            world.receivers.are_secrets_down.store(random.bool(), Relaxed);
        }
        if minute >= corrected_at {
            world.reroute(&leading_to(if minute < moved_at { "-corrected" } else { "-new" }));
        }
        world.minute(random.bool()).await;
    }
    *world.faults.lock().unwrap() = Faults::default();
    world.receivers.set(&[]);
    world.receivers.are_secrets_down.store(false, Relaxed);
    calm_down(&world).await;

    let (expected, pages) = (truth(&world, Severity::Warning), truth(&world, Severity::Critical));
    let mut arrivals = world.receivers.take();
    let last_topic = if moved_at < 25 { "-new" } else { "-corrected" };
    let mut view = |arrivals: &[Arrival], route| {
        let current = on(arrivals, route).into_iter().filter(|it| route != "moved" || it.place.ends_with(last_topic));
        View::of(current, seed, coverage)
    };
    assert_paced(&arrivals);
    for route in ["default", "grouped", "chat", "duty", "moved", "pager"] {
        let expected = if route == "pager" { &pages } else { &expected };
        assert_eq!(view(&arrivals, route).findings, *expected, "VIGIL_SEED={seed}, {route}");
    }
    assert_eq!(view(&arrivals, "duty").incidents.is_empty(), expected.is_empty(), "VIGIL_SEED={seed}");

    world.change(0..CLUSTERS, |it| clear_issue(mend_web(it)).remove_pool(&pool("nodegroup/gpu")));
    calm_down(&world).await;
    arrivals.extend(world.receivers.take());
    assert_eq!(view(&arrivals, "duty").incidents, BTreeSet::new(), "VIGIL_SEED={seed} leaves incidents open");
}

#[test]
fn through_crashes_and_races_each_routes_view_ends_equal_to_the_truth() {
    let mut coverage = Coverage::new();
    seeds().for_each(|seed| runtime().block_on(storm(seed, &mut coverage)));
    println!("{coverage:?}");
    assert!((seeds().count() as u64) < STORMS || coverage.values().all(|count| *count > 0), "{coverage:?}");
}

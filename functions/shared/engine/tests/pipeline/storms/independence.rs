//! A page goes first, and a route in trouble costs the others nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use eks_vigil_core::MessageKind;
use eks_vigil_engine::memory::{MemoryBucket, Pipeline, events};
use eks_vigil_engine::ports::{Clock, MetricName};
use eks_vigil_engine::report::Reporter;
use fastrand::Rng;
use jiff::SignedDuration;

use super::receivers::{Arrival, Sender, Trouble};
use super::world::World;
use super::{CLUSTERS, WITHOUT_GRACE, any_trouble, by_secret, on, seeds, stir};
use crate::timeline::*;

fn three_routes() -> String {
    [("duty", "pagerduty"), ("chat", "slack"), ("hook", "webhook")]
        .map(|(name, kind)| by_secret(name, kind, ""))
        .concat()
}

fn delay(arrival: &Arrival) -> SignedDuration {
    arrival.at.duration_since(arrival.message.at)
}

fn errors(world: &World) -> u32 {
    world.pipeline.metrics.take().iter().filter(|it| it.name == MetricName::PublishErrors).map(|it| it.value).sum()
}

#[test]
fn the_check_that_announces_a_page_offers_it_to_each_healthy_route() {
    for seed in seeds() {
        runtime().block_on(async {
            let config = three_routes() + &route("picky", "group_wait = '2m'") + WITHOUT_GRACE;
            let (world, mut random) = (World::new(&config, CLUSTERS, seed), Rng::with_seed(seed));
            // So that the key has been read once.
            world.change([0], break_web);
            for _ in 0..20 {
                world.minute(true).await;
                stir(&world, &mut random);
                let lesser = random.choice([Trouble::FailsGroups, Trouble::Fails(MessageKind::Resolved)]).unwrap();
                let (chat, hook) = (any_trouble(&mut random), any_trouble(&mut random));
                world.receivers.set(&[("chat", chat), ("hook", hook), ("picky", lesser)]);
                world.receivers.are_secrets_down.store(random.bool(), Relaxed);
            }
            world.receivers.set(&[]);
            world.settle().await;
            let arrivals = world.receivers.take();
            for (route, pace) in [("default", 5), ("duty", 2), ("picky", 5)] {
                let all = on(&arrivals, route);
                let pages: Vec<_> = all.iter().filter(|it| it.message.is_page()).collect();
                assert!(!pages.is_empty());
                for page in pages {
                    let is_near =
                        |it: &&&Arrival| it.at.duration_since(page.message.at).abs() < SignedDuration::from_secs(4);
                    let was_busy = route == "picky" || all.iter().filter(is_near).count() >= pace;
                    let limit = SignedDuration::from_secs(if page.is_from_check { 3 } else { 25 });
                    let is_prompt = (page.is_from_check || was_busy) && delay(page) < limit;
                    assert!(is_prompt, "VIGIL_SEED={seed}: {route} after {:#}: {:#?}", delay(page), page.message);
                }
            }
        });
    }
}

#[test]
fn a_paused_route_and_one_that_hangs_delay_neither_pages_nor_checks_and_nothing_spins() {
    let run = |troubles: &[_]| {
        runtime().block_on(async {
            let world = World::new(&three_routes(), 100, 1);
            world.receivers.set(troubles);
            world.change(0..100, break_web);
            let (start, checks) = (world.now(), world.minute(true).await);
            for _ in 0..4 {
                world.minute(false).await;
            }
            let arrivals = world.receivers.take();
            let pages = on(&arrivals, "duty");
            assert_eq!(pages.len(), 100);
            (pages[99].at.duration_since(start).as_secs_f64(), checks, world.writes.load(Relaxed))
        })
    };
    let (last_page, checks, _) = run(&[]);
    let (troubled_last_page, troubled_checks, writes) =
        run(&[("chat", Trouble::Pauses(600)), ("hook", Trouble::Hangs)]);
    assert!(troubled_last_page < 1.2 * last_page, "{troubled_last_page} s against {last_page} s");
    // Only the first requests can find out that it hangs.
    assert!(troubled_checks < checks + Duration::from_secs(6), "{troubled_checks:?} against {checks:?}");
    assert!(writes < 2_500, "{writes}");
}

#[test]
fn on_a_busy_route_a_page_goes_before_the_warnings() {
    runtime().block_on(async {
        let world = World::new("[[route]]\nname = 'default'\nformat = 'chatbot'", 40, 1);
        world.change(0..39, add_issue);
        world.change([39], break_web);
        world.settle().await;
        let arrivals = world.receivers.take();
        let page = arrivals.iter().find(|it| it.message.is_page()).unwrap();
        assert!(arrivals.len() == 40 && delay(page) < SignedDuration::from_secs(4), "{:#}", delay(page));
    });
}

#[test]
fn a_page_passes_what_keeps_failing_or_hanging_even_about_its_own_finding() {
    for trouble in [Trouble::FailsGroups, Trouble::HangsOnTheRest] {
        runtime().block_on(async {
            let world = World::new(&(by_secret("hook", "webhook", "group_wait = '1m'") + WITHOUT_GRACE), 4, 1);
            world.receivers.set(&[("hook", trouble)]);
            world.change(0..4, |it| it.pool(&pool("nodegroup/web"), 2, minor(33)));
            for minute in 0..5 {
                world.minute(minute == 0).await;
            }
            world.change([0], break_web);
            world.minute(true).await;
            let arrivals = world.receivers.take();
            let [page] = on(&arrivals, "hook")[..] else { panic!("{trouble:?}") };
            assert_eq!(listed(&page.message.own().findings), ["Opened node-skew nodegroup/web"]);
            assert!(page.message.is_page() && delay(page) < SignedDuration::from_secs(8), "{:#}", delay(page));
        });
    }
}

#[test]
fn a_long_pause_counts_on_every_sweep_and_its_messages_go_when_it_ends() {
    for settings in ["", "group_wait = '1m'"] {
        runtime().block_on(async {
            let world = World::new(&by_secret("chat", "slack", settings), 2, 1);
            world.receivers.set(&[("chat", Trouble::Pauses(3600))]);
            world.change([0], add_issue);
            let mut counted = Vec::new();
            for minute in 0..65 {
                world.minute(minute % 15 == 0).await;
                counted.extend((errors(&world) > 0).then_some(minute));
                if minute == 5 {
                    world.receivers.set(&[]);
                }
            }
            assert!([15, 30, 45].iter().all(|sweep| counted.contains(sweep)), "{counted:?}");
            let arrivals = world.receivers.take();
            let [late] = on(&arrivals, "chat")[..] else { panic!("one message") };
            assert!((60..64).contains(&delay(late).as_mins()), "{:#}", delay(late));
        });
    }
}

#[test]
fn the_last_key_serves_through_an_outage_of_the_secrets() {
    runtime().block_on(async {
        let world = World::new(&by_secret("duty", "pagerduty", ""), 2, 1);
        world.change([0], break_web);
        world.settle().await;
        world.receivers.are_secrets_down.store(true, Relaxed);
        tokio::time::sleep(Duration::from_secs(7200)).await;
        world.change([1], break_web);
        world.minute(true).await;
        let arrivals = world.receivers.take();
        assert!(on(&arrivals, "duty").len() == 2 && on(&arrivals, "duty")[1].is_from_check);
    });
}

#[test]
fn digests_to_one_channel_keep_to_its_pace() {
    runtime().block_on(async {
        let to_chat =
            |number| by_secret("chat", "slack", "kinds = ['digest']").replacen("chat", &format!("team-{number}"), 1);
        let world = World::new(&(0..5).map(to_chat).collect::<String>(), 1, 1);
        world.minute(true).await;
        let Pipeline { config, routes, metrics, .. } = &world.pipeline;
        let (store, messages, clock, bucket) =
            (&world, &Sender { world: &world, is_check: false }, &world, &MemoryBucket::default());
        let reporter =
            Reporter { config, routes, deployment: "default", files: &[], store, messages, metrics, bucket, clock };
        reporter.handle(&events::sweep(world.now())).await.unwrap();
        let arrivals = world.receivers.take();
        assert_eq!(arrivals.len(), 5);
        assert!(arrivals.windows(2).all(|two| two[1].at.duration_since(two[0].at).as_secs() >= 1));
    });
}

//! A month of ordinary operation in each shape of cluster: creation, nights and weekends at zero, spot churn, rolling
//! updates, upgrades and teardown.
//!
//! `VIGIL_MONTHS=20` runs that many seeds of each, and `VIGIL_SEED=N` replays one.

mod model;
mod month;

use eks_vigil_core::alert::{Message, Stage};
use eks_vigil_core::{MessageKind, Sample};
use eks_vigil_engine::ports::MetricName;

use self::model::{Fault, Model, Outage, Shape, Shape::*};
use self::month::{END, Month, TEARDOWN};
use crate::timeline::*;

fn seeds() -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    number("VIGIL_SEED").map_or(0..number("VIGIL_MONTHS").unwrap_or(1), |seed| seed..seed + 1)
}

/// What the routes heard, and how many pages `NewPages` counted.
struct Heard {
    story: String,
    default: Vec<Message>,
    pager: Vec<Message>,
    pages: u32,
}

impl Heard {
    #[track_caller]
    fn require(&self, holds: bool, promise: &str) {
        let messages: Vec<_> = self.default.iter().chain(&self.pager).map(summary).collect();
        assert!(holds, "{} breaks \"{promise}\", with {} pages: {messages:#?}", self.story, self.pages);
    }
}

fn minute(message: &Message) -> i64 {
    message.at.duration_since(Sample::TODAY).as_mins()
}

fn live(shape: Shape, seed: u64, until: i64, plan: impl FnOnce(&mut Month)) -> Heard {
    // Each shape has days of its own.
    let mut month = Month::new(seed * 10 + shape as u64);
    plan(&mut month);
    let (t, mut model, mut pages) = (Timeline::unswept(&pager()), Model::new(shape), 0);
    t.pipeline.fleet.put(model.sample());
    for now in 0..until {
        if now == month.deleted_at {
            t.pipeline.fleet.delete(&prod());
        } else if let Some(changes) = month.changes.get(&now) {
            changes.iter().for_each(|change| change(&mut model));
            t.pipeline.fleet.put(model.sample());
            // An event starts a check in the midst of some changes, and the rest are met by the sweep or never.
            if month.random.bool() {
                t.change(|it| it);
            }
        }
        t.wait(1);
        let metrics = t.pipeline.metrics.take().into_iter();
        pages += metrics.filter(|metric| metric.name == MetricName::NewPages).map(|metric| metric.value).sum::<u32>();
    }
    let (pager, default) = t.delivered().into_iter().partition(|message| message.route == "pager");
    Heard { story: format!("VIGIL_SEED={seed} {shape:?} {:?}", model.fault), default, pager, pages }
}

#[test]
fn a_healthy_cluster_sends_nothing_but_its_upgrade_messages() {
    for seed in seeds() {
        for shape in [NodeGroups, Private, KarpenterBesideFargate, Cilium, AutoMode, Calico] {
            let heard = live(shape, seed, END, Month::upgrade_twice);
            let stages: Vec<_> =
                heard.default.iter().map(|message| message.own().upgrade().as_ref().map(|it| it.stage)).collect();
            let last = if shape == Private { Stage::Unconfirmed } else { Stage::Complete };
            let expected = [Stage::ControlPlane, last].repeat(2).into_iter().map(Some).collect::<Vec<_>>();
            heard.require(stages == expected, "two messages for each upgrade, and no other");
            heard.require(heard.default.iter().all(|message| message.open() == 0), "nothing is ever open");
            heard.require(heard.pager.is_empty() && heard.pages == 0, "nobody is paged");
        }
    }
}

#[test]
fn one_standing_fault_sends_one_alert_and_its_reminders() {
    let faults = [
        (Fault::ProxyFarBehind, &[NodeGroups, KarpenterBesideFargate][..], 1),
        (Fault::ProxyOneBehind, &[KarpenterBesideFargate], 0),
        (Fault::SelfManagedCni, &[KarpenterBesideFargate], 0),
        (Fault::PoolPinnedFarBehind, &[KarpenterBesideFargate, AutoMode], 1),
        (Fault::GroupThatNeverJoins, &[Cilium], 0),
        (Fault::MetricsServerDown, &[Private, KarpenterBesideFargate], 0),
    ];
    for seed in seeds() {
        for (fault, shape, pages) in
            faults.iter().flat_map(|&(fault, on, pages)| on.iter().map(move |it| (fault, *it, pages)))
        {
            let heard = live(shape, seed, TEARDOWN, |month| month.at(DAY + HOUR, move |it| it.fault = Some(fault)));
            let kinds: Vec<_> = heard.default.iter().map(|message| message.kind()).collect();
            let (first, rest) = kinds.split_at(kinds.len().min(1));
            heard.require(first == [MessageKind::Alert], "it is announced");
            heard.require(
                rest.len() >= 3 && rest.iter().all(|kind| *kind == MessageKind::Reminder),
                "then only reminders",
            );
            heard.require(heard.pager.len() == pages && heard.pages as usize == pages, "it pages once if critical");
        }
    }
}

#[test]
fn an_outage_pages_and_stays_open() {
    let outages = [
        (NodeGroups, &[Outage::NodesGone, Outage::NodesGoneAndDegraded][..]),
        (NodeGroups, &[Outage::NodesGoneAndDegraded]),
        (Cilium, &[Outage::NodesNotReady, Outage::NodesGoneAndDegraded]),
        (KarpenterBesideFargate, &[Outage::NodesNotReady, Outage::NodesGone]),
        (AutoMode, &[Outage::ControlPlaneFailed]),
    ];
    for seed in seeds() {
        for (shape, phases) in outages {
            // From Tuesday to Thursday, through two nights in which the scheduler goes on as usual.
            let (start, end) = (DAY + i64::try_from(seed * 7 % 60).unwrap(), 3 * DAY + HOUR);
            let heard = live(shape, seed, 5 * DAY, |month| {
                for (position, &phase) in (0..).zip(phases) {
                    month.at(start + position * 40, move |it| it.outage = Some(phase));
                }
                month.at(end, |it| it.outage = None);
            });
            heard.require(heard.pager.first().is_some_and(|first| minute(first) <= start + 31), "it pages");
            let (during, after): (Vec<_>, Vec<_>) = heard.pager.iter().partition(|message| minute(message) < end);
            heard.require(during.iter().all(|message| message.own().resolved.is_empty()), "it stays open");
            heard.require(after.len() == 1 && after[0].open() == 0, "it closes once");
            heard
                .require(heard.pager.iter().all(|it| it.incident() == heard.pager[0].incident()), "it is one incident");
        }
    }
}

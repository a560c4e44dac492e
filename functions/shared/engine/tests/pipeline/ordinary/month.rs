//! A seeded month in the life of a cluster: what changes in which minute.

use std::collections::BTreeMap;

use eks_vigil_core::{Sample, snapshot::UpdateTarget};
use fastrand::Rng;
use jiff::SignedDuration;

use super::model::{Model, Power};
use crate::timeline::{DAY, HOUR};

type Change = Box<dyn Fn(&mut Model)>;

/// The clock starts on a Monday morning, and the first two hours of each day are calm.
pub(super) const TEARDOWN: i64 = 29 * DAY + 3 * HOUR;
pub(super) const END: i64 = TEARDOWN + 3 * HOUR;
const UPGRADE_DAYS: [i64; 2] = [9, 23];

pub(super) struct Month {
    pub(super) random: Rng,
    pub(super) changes: BTreeMap<i64, Vec<Change>>,
    /// The minute from which the cluster no longer exists.
    pub(super) deleted_at: i64,
}

impl Month {
    pub(super) fn new(seed: u64) -> Self {
        let mut month = Self { random: Rng::with_seed(seed), changes: BTreeMap::new(), deleted_at: END };
        month.create();
        for day in (0..29).filter(|day| day % 7 < 5) {
            if !UPGRADE_DAYS.contains(&day) {
                month.work(day);
            }
            month.sleep(day, if day % 7 == 4 { day + 3 } else { day + 1 });
        }
        month.tear_down();
        month
    }

    pub(super) fn at(&mut self, minute: i64, change: impl Fn(&mut Model) + 'static) {
        self.changes.entry(minute).or_default().push(Box::new(change));
    }

    /// Each phase lasts from one minute up to as many as are given. Gives the minute in which the last one ends.
    fn phases(&mut self, mut minute: i64, phases: &[(Power, i64)]) -> i64 {
        for &(power, longest) in phases {
            self.at(minute, move |it| it.power = power);
            minute += self.random.i64(1..=longest);
        }
        minute
    }

    fn boot(&mut self, minute: i64) -> i64 {
        self.phases(minute, &[(Power::Launching, 8), (Power::Joining, 4), (Power::Up, 1)])
    }

    fn create(&mut self) {
        self.at(10, |it| it.status = "ACTIVE");
        let adopted = self.boot(12) + self.random.i64(1..30);
        self.at(adopted, |it| it.addons_are_managed = true);
    }

    /// Spot nodes are taken away, and now and then a node group is rolled.
    fn work(&mut self, day: i64) {
        for hour in 2..7 {
            let start = day * DAY + hour * HOUR + self.random.i64(0..45);
            if self.random.bool() {
                self.phases(start, &[(Power::Churning, 10), (Power::Up, 1)]);
            }
        }
        self.run_application(day);
        if day % 7 == 0 {
            self.phases(day * DAY + 9 * HOUR, &[(Power::Busy, 55), (Power::Up, 1)]);
        }
        // Long enough for one sweep to meet it.
        if day % 7 == 4 {
            self.at(day * DAY + 9 * HOUR - 1, |it| it.is_unreachable = true);
            self.at(day * DAY + 9 * HOUR + 2, |it| it.is_unreachable = false);
        }
        if self.random.u8(..4) == 0 {
            self.roll(day * DAY + 7 * HOUR, |_| ());
        }
    }

    /// It is deployed anew, scaled to zero for a while, and, well apart from any upgrade, crashes for hours.
    fn run_application(&mut self, day: i64) {
        let is_after_an_upgrade = UPGRADE_DAYS.iter().any(|upgrade| (0..=7).contains(&(day - upgrade)));
        let outage = if is_after_an_upgrade { self.random.i64(1..8) } else { self.random.i64(1..3 * HOUR) };
        let start = day * DAY + 2 * HOUR;
        self.at(start, |it| it.cart = (2, 0));
        self.at(start + outage, |it| it.cart = (2, 2));
        self.at(start + 4 * HOUR, |it| it.cart = (0, 0));
        self.at(start + 6 * HOUR, |it| it.cart = (2, 2));
    }

    fn roll(&mut self, start: i64, at_end: impl Fn(&mut Model) + 'static) {
        let since = Sample::TODAY + SignedDuration::from_mins(start);
        self.at(start, move |it| it.update = it.has_groups().then(|| (UpdateTarget::Nodegroup("web".into()), since)));
        // A group's update may keep a node unready all along. The other pools are quiet between two nodes.
        let mut minute = start;
        for _ in 0..3 {
            minute = self.phases(minute, &[(Power::Churning, 10), (Power::Up, 1)]) + 4;
        }
        self.at(minute, move |it| {
            it.update = None;
            at_end(it);
        });
    }

    fn sleep(&mut self, day: i64, until_day: i64) {
        let (evening, morning) = (self.random.i64(0..HOUR), self.random.i64(0..HOUR));
        // A disruption budget can hold the last node for a quarter of an hour.
        self.phases(day * DAY + 10 * HOUR + evening, &[(Power::Draining, 18), (Power::Zero, 1)]);
        self.boot(until_day * DAY - 2 * HOUR + morning);
    }

    pub(super) fn upgrade_twice(&mut self) {
        for day in UPGRADE_DAYS {
            let start = day * DAY + 3 * HOUR + self.random.i64(0..HOUR);
            let (since, end) = (Sample::TODAY + SignedDuration::from_mins(start), start + self.random.i64(20..30));
            self.at(start, move |it| it.update = Some((UpdateTarget::Cluster, since)));
            self.at(end - 2, |it| it.has_early_node = true);
            self.at(end, |it| (it.update, it.has_early_node, it.control_plane) = (None, false, it.control_plane + 1));
            self.at(end + 10, |it| it.proxy = it.control_plane);
            self.roll(end + 20, |it| it.kubelets = it.control_plane);
        }
    }

    fn tear_down(&mut self) {
        self.at(TEARDOWN, |it| it.addons_are_managed = false);
        let emptied = self.phases(TEARDOWN, &[(Power::Deleting, 20), (Power::Deleted, 20)]);
        self.at(emptied, |it| it.status = "DELETING");
        self.deleted_at = emptied + 10;
    }
}

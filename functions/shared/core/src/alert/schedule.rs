//! When to look again without waiting for the sweep.
//!
//! The tick fires once a minute, a little before each check ends. A wait of 30 seconds is therefore met by the next
//! tick, and one of 90 seconds by the tick after it.

use jiff::{SignedDuration, Timestamp};

use super::{ClusterState, Finding, FindingState, Known, Pending, after, blindness, order, whole_seconds};
use crate::snapshot::{Update, UpdateTarget};
use crate::text::digest;

const NEXT_TICK: SignedDuration = SignedDuration::from_secs(30);
const SECOND_TICK: SignedDuration = SignedDuration::from_secs(90);
/// A grace period up to this long is watched, so that a pass between two sweeps restarts it.
const WATCHED_GRACE: SignedDuration = SignedDuration::from_mins(15);
/// By then the sweep has come anyway.
const LONGEST_BACK_OFF: SignedDuration = SignedDuration::from_hours(1);
const DAY_SECONDS: i64 = 86_400;

pub(super) struct RunningUpdate {
    pub(super) started_at: Timestamp,
    pub(super) overdue_at: Timestamp,
    pace: SignedDuration,
}

pub(super) fn running_updates(known: &Known) -> impl Iterator<Item = RunningUpdate> {
    // The post-upgrade message waits on the control plane's updates, and on no others.
    let running = |target: &UpdateTarget, update: &Update| RunningUpdate {
        started_at: update.created_at,
        overdue_at: update.overdue_at(target),
        pace: if *target == UpdateTarget::Cluster { NEXT_TICK } else { SECOND_TICK },
    };
    // The status shows that something runs even when the update itself could not be read.
    let is_listed = known.updates.get(&UpdateTarget::Cluster).is_some_and(|log| !log.running.is_empty());
    let unlisted = if is_listed { None } else { known.updating_since };
    let unlisted = unlisted.map(|created_at| Update { created_at, ..Update::default() });
    let listed = known
        .updates
        .iter()
        .flat_map(move |(target, log)| log.running.iter().map(move |update| running(target, update)));
    listed.chain(unlisted.map(|update| running(&UpdateTarget::Cluster, &update)))
}

/// Waits a quarter as long as the trouble has lasted.
fn back_off(since: Timestamp, shortest: SignedDuration, now: Timestamp) -> Timestamp {
    after(now, (now.duration_since(since) / 4).clamp(shortest, LONGEST_BACK_OFF))
}

pub(super) fn next_check(known: &Known, now: Timestamp) -> Option<Timestamp> {
    let updates = running_updates(known).map(|update| back_off(update.overdue_at, update.pace, now));
    let findings = known.findings.values().filter_map(|finding| finding.next_check(now));
    let silences = known.findings.values().filter_map(|finding| Some(finding.silence.as_ref()?.until));
    let blindness = known.blindness.is_worth_watching(now).then(|| after(now, blindness::PACE));
    let soonest = updates.chain(findings).chain(silences).chain(blindness).min()?;
    // The tick's jobs are deduplicated by their due time, so it must move on.
    Some(whole_seconds(soonest.max(after(now, NEXT_TICK))))
}

impl Finding {
    fn next_check(&self, now: Timestamp) -> Option<Timestamp> {
        let watched = |until: Timestamp| until.min(after(now, SECOND_TICK));
        match self.state {
            FindingState::InGrace { until } if until <= after(self.grace_starts(self.severity), WATCHED_GRACE) => {
                Some(watched(until))
            }
            FindingState::Settling { until } | FindingState::Easing { until } => Some(watched(until)),
            FindingState::InGrace { until }
            | FindingState::WaitingForUpdate { until }
            | FindingState::ScaledToZero { until } => Some(until),
            FindingState::Failing | FindingState::Echo | FindingState::LeftToAlarm | FindingState::Unseen => None,
        }
    }
}

impl ClusterState {
    pub(super) fn reschedule(&mut self, now: Timestamp) {
        let messages = order::unblocked(self.deliverable()).map(|message| message.due_at(now));
        let pages = self
            .pending_pages
            .keys()
            .filter_map(|&revision| Timestamp::from_microsecond(revision.try_into().ok()?).ok());
        let pages = pages.max().map(|newest| back_off(newest, NEXT_TICK, now));
        self.due_at = self.recheck_at.into_iter().chain(messages).chain(pages).min().map(whole_seconds);
    }
}

impl Pending {
    pub fn due_at(&self, now: Timestamp) -> Timestamp {
        match (self.sending_until.filter(|until| now < *until), self.held_until) {
            (Some(until), _) => until,
            (None, Some(until)) => until.max(self.retry_at.unwrap_or(until)),
            // The check that commits it is about to send it, and may die first.
            (None, None) => self.retry_at.filter(|at| now < *at).unwrap_or_else(|| after(now, NEXT_TICK)),
        }
    }
}

/// A page is tried on every tick of its first hour.
pub(super) fn after_failure(message: &Pending, now: Timestamp) -> Timestamp {
    let since = if message.notice.is_page() { after(message.at, SignedDuration::from_hours(1)) } else { message.at };
    back_off(since, NEXT_TICK, now)
}

pub(super) fn after_pause(until: Timestamp, now: Timestamp) -> Timestamp {
    until.min(after(now, LONGEST_BACK_OFF))
}

/// When a check should look for a message that was left to a job.
pub(super) fn unless_job_is_lost(message: &Pending, now: Timestamp) -> Timestamp {
    let is_urgent = message.notice.is_page() || message.held_until.is_some();
    back_off(message.at, if is_urgent { NEXT_TICK } else { SECOND_TICK }, now)
}

/// About a week on, at a time of day that is its owner's own, so that a fleet's reminders do not come together.
pub(super) fn next_reminder(owner: &str, now: Timestamp) -> Timestamp {
    let time_of_day = i64::from_str_radix(&digest(&[owner], 8), 16).unwrap_or(0);
    let earliest = now.as_second() + 6 * DAY_SECONDS + DAY_SECONDS / 2;
    Timestamp::from_second(earliest + (time_of_day - earliest).rem_euclid(DAY_SECONDS)).unwrap_or(Timestamp::MAX)
}

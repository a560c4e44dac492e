//! How one finding moves from state to state.

use jiff::{SignedDuration, Timestamp};

use super::{Finding, FindingState, after, state::Mark};
use crate::rules::{self, InGate, SOURCE_UNAVAILABLE};
use crate::verdict::evaluate::FIRST_HOUR;
use crate::{Severity, Sight, Verdict, text};

/// How long a finding that is flapping must be better.
pub(super) const SETTLING: SignedDuration = SignedDuration::from_mins(30);
/// Long enough for a pool that is empty over a weekend.
pub(super) const SCALED_TO_ZERO: SignedDuration = SignedDuration::from_hours(72);
pub(super) const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
const NOTICES: [(Mark, SignedDuration); 2] =
    [(Mark::MonthLeft, MONTH), (Mark::WeekLeft, SignedDuration::from_hours(7 * 24))];
const MAX_SUBJECT_BYTES: usize = 400;
pub(super) const MAX_MESSAGE_BYTES: usize = 500;

impl Finding {
    /// Whether it fails now, or did when it could last be seen.
    pub fn is_failing(&self) -> bool {
        match self.state {
            FindingState::Settling { .. } => false,
            // A page that is still open must not read as zero.
            FindingState::ScaledToZero { .. } => self.severity == Severity::Critical,
            _ => true,
        }
    }

    pub(super) fn grace_starts(&self, severity: Severity) -> Timestamp {
        let start = self.grace_since.unwrap_or(self.since);
        if severity == Severity::Critical { self.critical_since.unwrap_or(start) } else { start }
    }

    pub(super) fn fail(
        &mut self,
        verdict: &Verdict,
        severity: Severity,
        may_fall: bool,
        update_ends: Option<Timestamp>,
        now: Timestamp,
    ) {
        if may_fall || severity >= self.severity {
            self.severity = severity;
            self.message = text::clip(&verdict.message, MAX_MESSAGE_BYTES);
        }
        self.subject = text::clip(&verdict.subject, MAX_SUBJECT_BYTES);
        self.critical_since = (self.severity == Severity::Critical).then(|| self.critical_since.unwrap_or(now));
        // Time without nodes does not count toward a grace period. A pool that comes back as it was needs no more.
        if let Some(gone_since) = self.gone_since.take()
            && !verdict.urgency.scales_to_zero
        {
            self.grace_since = Some(after(self.grace_starts(Severity::Warning), now.duration_since(gone_since)));
        }
        if verdict.urgency.scales_to_zero {
            self.marks.insert(Mark::ScalesToZero);
        }
        if verdict.basis.by_status {
            self.marks.insert(Mark::ByStatus);
        } else {
            self.marks.remove(&Mark::ByStatus);
        }
        if may_fall && Some(severity) < self.confirmed {
            let until = match self.state {
                FindingState::Easing { until } => until,
                _ => after(now, self.damping()),
            };
            if now < until {
                self.state = FindingState::Easing { until };
                return;
            }
            self.confirmed = Some(severity);
            self.marks.remove(&Mark::Paged);
        }
        self.state = self.judge(verdict, severity, update_ends, now);
        if self.state == FindingState::Failing {
            self.confirmed = self.confirmed.max(Some(severity));
        }
    }

    fn judge(
        &self,
        verdict: &Verdict,
        severity: Severity,
        update_ends: Option<Timestamp>,
        now: Timestamp,
    ) -> FindingState {
        // The cluster's creation time is AWS's, and may be ahead of this clock.
        let not_before = verdict.urgency.not_before.map(|at| at.min(after(self.since, FIRST_HOUR)));
        let grace_ends =
            after(self.grace_starts(severity), verdict.urgency.grace).max(not_before.unwrap_or(self.since));
        let waits = verdict.urgency.waits_for_update && severity < Severity::Critical;
        if verdict.urgency.echo {
            return if verdict.rule == SOURCE_UNAVAILABLE { FindingState::LeftToAlarm } else { FindingState::Echo };
        }
        if Some(severity) <= self.confirmed {
            return FindingState::Failing;
        }
        if now < grace_ends {
            return FindingState::InGrace { until: grace_ends };
        }
        match update_ends {
            Some(until) if waits => FindingState::WaitingForUpdate { until },
            _ => FindingState::Failing,
        }
    }

    /// How long it must be better before that is believed. A finding that was never announced needs no flap damping.
    fn damping(&self) -> SignedDuration {
        let is_damped = self.marks.contains(&Mark::Flapping) && !self.told.is_empty();
        if is_damped { SETTLING } else { SignedDuration::ZERO }
    }

    /// It no longer fails. True if that ends it.
    pub(super) fn settle(&mut self, now: Timestamp) -> bool {
        let until = match self.state {
            FindingState::Settling { until } => until,
            _ => after(now, self.damping()),
        };
        self.state = FindingState::Settling { until };
        self.critical_since = None;
        until <= now
    }

    /// Its subject is gone. True if that ends it.
    pub(super) fn vanish(&mut self, now: Timestamp) -> bool {
        // A node is always unready just before it goes.
        let was_going = self.confirmed.is_none() && rules::in_gate(&self.rule) == InGate::Health;
        if self.marks.contains(&Mark::ScalesToZero) && !was_going { self.wait_for_nodes(now) } else { self.settle(now) }
    }

    /// There is no node on which it could show. True if that ends it.
    pub(super) fn idle(&mut self, verdict: &Verdict, now: Timestamp) -> bool {
        // Pods are always unready while the last node drains and the first one boots.
        if self.confirmed.is_none() && rules::in_gate(&self.rule) == InGate::Health {
            return true;
        }
        self.severity = self.confirmed.unwrap_or(self.severity);
        self.critical_since.take_if(|_| self.confirmed < Some(Severity::Critical));
        if verdict.sight == Sight::Blind {
            // With every node gone this may be an outage, which stays open however long it lasts.
            self.gone_since.get_or_insert(now);
            self.state = FindingState::Unseen;
            return false;
        }
        self.wait_for_nodes(now)
    }

    fn wait_for_nodes(&mut self, now: Timestamp) -> bool {
        let until = after(*self.gone_since.get_or_insert(now), SCALED_TO_ZERO);
        self.state = FindingState::ScaledToZero { until };
        until <= now
    }

    /// The check could not see it. A grace period keeps running, but the time that it must pass for starts again.
    pub(super) fn hold(&mut self, now: Timestamp) {
        if !matches!(self.state, FindingState::InGrace { until } if now < until) {
            self.state = FindingState::Unseen;
        }
    }

    pub(super) fn count_down(&mut self, forced_upgrade: Timestamp, now: Timestamp) {
        for (mark, notice) in NOTICES {
            if after(now, notice) < forced_upgrade {
                self.marks.remove(&mark);
            } else if self.marks.insert(mark) {
                self.repeat_later();
            }
        }
    }

    pub(super) fn repeat_later(&mut self) {
        self.marks.remove(&Mark::Paged);
        for told in self.told.values_mut() {
            told.repeat = true;
        }
    }
}

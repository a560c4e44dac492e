//! The messages that are committed and not yet delivered, and who may send each.
//!
//! A check sends what it can at once. What must wait its turn is queued for the route's delivery job, and what waits for
//! a group is the group job's. A job marks a message while it sends it, so that no two senders have the same one.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Address, ClusterState, Content, Message, Notice, SetAside, after, is_default, order, schedule};
use crate::{Severity, text};

const MAX_SET_ASIDE: usize = 10;
/// Longer than a job takes to mark a group's members and send it.
const SENDING_LASTS: SignedDuration = SignedDuration::from_secs(30);
/// A route that has held a message for this long past its time is failing, whatever it has answered.
const OVERDUE: SignedDuration = SignedDuration::from_mins(10);

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub id: String,
    pub route: String,
    pub at: Timestamp,
    pub severity: Severity,
    pub notice: Notice,
    /// Set when its route has since been removed, or led elsewhere: it then goes here, if that can still be done.
    pub former_address: Option<Address>,
    /// On a route that groups: it waits until then for other clusters with like news.
    pub held_until: Option<Timestamp>,
    /// The id of the group that it may already have been sent with.
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_queued: bool,
    /// A job is sending it, unless that time has passed.
    pub sending_until: Option<Timestamp>,
    /// When to try again, once it has been tried.
    pub retry_at: Option<Timestamp>,
}

/// How an attempt to send a message ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Sent,
    /// For its content, with this error. It is set aside.
    Refused(String),
    /// Its former destination will never take it.
    Dropped,
    /// The route has had its share for now.
    Busy,
    PausedUntil(Timestamp),
    Failed,
}

impl Pending {
    pub(super) fn new(id: String, route: &str, at: Timestamp, severity: Severity, notice: Notice) -> Self {
        Self {
            id,
            route: route.to_owned(),
            at,
            severity,
            notice,
            former_address: None,
            held_until: None,
            group: None,
            is_queued: false,
            sending_until: None,
            retry_at: None,
        }
    }

    pub fn message(&self) -> Message {
        let Self { id, route, at, severity, notice, .. } = self.clone();
        Message { id, route, at, severity, content: Content::Notice(notice.into()) }
    }

    pub fn is_being_sent(&self, now: Timestamp) -> bool {
        self.sending_until.is_some_and(|until| now < until)
    }

    /// Both go to the same destination by the same route.
    pub(super) fn is_in_line_with(&self, other: &Self) -> bool {
        (&self.route, &self.former_address) == (&other.route, &other.former_address)
    }
}

/// A copy of the messages that go one way, which a check works through before it writes their fates.
pub struct Line(Vec<Pending>);

impl Line {
    /// The next that a check may send, pages first.
    pub fn next(&self, now: Timestamp) -> Option<&Pending> {
        let is_untried = |it: &&Pending| it.retry_at.is_none() && it.held_until.is_none() && !it.is_being_sent(now);
        order::unblocked(&self.0).filter(is_untried).min_by_key(|it| !it.notice.is_page())
    }

    pub fn record(&mut self, id: &str, fate: &Fate, now: Timestamp) {
        record(&mut self.0, id, fate, now);
    }
}

fn record(pending: &mut Vec<Pending>, id: &str, fate: &Fate, now: Timestamp) -> Option<Pending> {
    let position = pending.iter().position(|it| it.id == id)?;
    let message = pending.get_mut(position)?;
    message.retry_at = Some(match fate {
        Fate::Sent | Fate::Refused(_) | Fate::Dropped => {
            let message = pending.remove(position);
            for earlier in pending.iter_mut().take(position).filter(|it| it.is_in_line_with(&message)) {
                earlier.notice.is_overtaken |= *fate == Fate::Sent;
            }
            return Some(message);
        }
        Fate::Busy => schedule::unless_job_is_lost(message, now),
        Fate::PausedUntil(until) => schedule::after_pause(*until, now),
        Fate::Failed => schedule::after_failure(message, now),
    });
    message.is_queued = *fate == Fate::Busy && message.held_until.is_none();
    message.sending_until = None;
    None
}

impl ClusterState {
    /// Shadow mode holds back the resolutions of what was announced before it began.
    pub fn deliverable(&self) -> &[Pending] {
        if self.shadow { &[] } else { &self.pending }
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        for message in self.deliverable() {
            let untried = Pending { retry_at: None, ..message.clone() };
            match lines.iter_mut().find(|line| line.0.iter().any(|it| it.is_in_line_with(message))) {
                Some(line) => line.0.push(untried),
                None => lines.push(Line(vec![untried])),
            }
        }
        lines
    }

    /// A check takes back what was queued, since the job for it may be lost or far off.
    pub(super) fn take_back(&mut self, now: Timestamp) {
        for message in &mut self.pending {
            // A time that is too far ahead was written by a wrong clock.
            message.sending_until.take_if(|until| *until <= now || after(now, SENDING_LASTS * 2) < *until);
            message.retry_at = message.retry_at.map(|at| schedule::after_pause(at, now).min(at));
            message.is_queued = false;
        }
        order::make_way_for_pages(&mut self.pending, now);
    }

    /// For a check that only delivers. False when there is nothing for it to send, and so nothing to write.
    pub fn prepare_to_deliver(&mut self, now: Timestamp) -> bool {
        self.take_back(now);
        self.advance_revision(now);
        self.reschedule(now);
        self.deliverable().iter().any(|message| message.held_until.is_none())
    }

    /// What waited behind the message is queued in its turn.
    pub fn record(&mut self, id: &str, fate: &Fate, now: Timestamp) {
        let were_free: BTreeSet<_> = order::unblocked(&self.pending).map(|it| it.id.clone()).collect();
        if let (Some(message), Fate::Refused(error)) = (record(&mut self.pending, id, fate, now), fate) {
            let Pending { id, route, at, severity, notice, .. } = message;
            self.set_aside.push(SetAside {
                id,
                route,
                kind: notice.kind(),
                severity,
                at,
                error: text::clip(error, 300),
            });
            self.set_aside.drain(..self.set_aside.len().saturating_sub(MAX_SET_ASIDE));
        }
        order::make_way_for_pages(&mut self.pending, now);
        let freed = order::unblocked(&self.pending).filter(|it| it.held_until.is_none() && !were_free.contains(&it.id));
        for id in freed.map(|it| it.id.clone()).collect::<Vec<_>>() {
            record(&mut self.pending, &id, &Fate::Busy, now);
        }
        self.advance_revision(now);
        self.reschedule(now);
    }

    /// Forgets the pages that these revisions counted.
    pub fn clear_pages(&mut self, revisions: &[u64], now: Timestamp) {
        self.pending_pages.retain(|revision, _| !revisions.contains(revision));
        self.advance_revision(now);
        self.reschedule(now);
    }

    /// What a delivery job may send.
    pub fn queued(&self, now: Timestamp) -> impl Iterator<Item = &Pending> {
        order::unblocked(self.deliverable()).filter(move |it| it.is_queued && !it.is_being_sent(now))
    }

    /// What the group job may send. A route that now leads elsewhere waits for a check.
    pub fn held_for(&self, route: &str, address: &Address) -> impl Iterator<Item = &Pending> {
        let is_current = self.leads_to(route, address);
        order::unblocked(self.deliverable())
            .filter(move |it| is_current && it.route == route && it.held_until.is_some())
    }

    /// Whether the route led there at the last check.
    pub fn leads_to(&self, route: &str, address: &Address) -> bool {
        self.addresses.get(route) == Some(address)
    }

    pub fn begin_sending(&mut self, id: &str, group: Option<&str>, now: Timestamp) {
        for message in self.pending.iter_mut().filter(|message| message.id == id) {
            message.sending_until = Some(after(now, SENDING_LASTS));
            message.group = group.map(str::to_owned);
        }
        self.advance_revision(now);
        self.reschedule(now);
    }

    pub fn overdue(&self, now: Timestamp) -> impl Iterator<Item = &Pending> {
        self.deliverable().iter().filter(move |it| after(it.held_until.unwrap_or(it.at), OVERDUE) < now)
    }

    /// Whether it is due for its messages alone, which need no look at the cluster.
    pub fn only_waits_for_messages(&self, now: Timestamp) -> bool {
        !self.deliverable().is_empty()
            && !self.closed
            && self.pending_pages.is_empty()
            && self.recheck_at.is_none_or(|at| now < at)
    }

    /// Whether the item can be deleted.
    pub fn is_spent(&self) -> bool {
        self.closed && self.pending.is_empty() && self.pending_pages.is_empty()
    }
}

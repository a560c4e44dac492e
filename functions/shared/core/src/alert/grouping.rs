//! `group_wait`: which pending messages wait, and which of them may share one message.
//!
//! A message stays in its cluster's item until its group has gone out. It is marked with the group before that is sent,
//! so that after a crash the same members are sent again under the same id.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Address, Audience, ClusterState, Content, Member, Message, Pending, after, order};
use crate::{Severity, Subject, text::digest};

const LONGEST_SWEEP: SignedDuration = SignedDuration::from_hours(1);

/// Enough of a waiting message to put it into its group. It is stored beside the state, which then need not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    /// From `Held::route_key`.
    pub route: String,
    pub bond: Bond,
    pub due: Timestamp,
}

/// What makes messages one group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bond {
    /// They may already have been sent under this id.
    Sent(String),
    Alike(String),
}

/// Why the tick must come back to a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DueFor {
    Check,
    Groups,
    Both,
}

impl Held {
    /// A route that now leads elsewhere has another key, and its messages wait for a check.
    pub fn route_key(name: &str, address: &Address) -> String {
        digest(&[name, &serde_json::json!(address).to_string()], 16)
    }
}

impl Pending {
    /// Messages with the same likeness may be grouped.
    fn likeness(&self) -> String {
        let notice = &self.notice;
        let causes: BTreeSet<_> =
            notice.entries().map(|it| (&it.rule, Subject::of(&it.subject).shared(), it.severity, it.change)).collect();
        // An upgrade, a backlog and what comes late are each one cluster's own story.
        let is_own = notice.upgrade().is_some() || notice.merged > 0 || notice.is_overtaken;
        let owner = is_own.then_some(&notice.cluster);
        digest(&[&format!("{:?}", (notice.kind(), self.severity, &notice.team, causes, owner))], 16)
    }

    /// The worst sorts first: the nearest deadline, the oldest minor, and the most findings.
    pub fn rank(&self) -> impl Ord + use<> {
        let notice = &self.notice;
        (notice.forced_upgrade.unwrap_or(Timestamp::MAX), notice.version, Reverse(notice.entries().count()))
    }
}

impl Message {
    /// One message for all of these, which are alike. A message on its own stays as it is.
    pub fn group(id: &str, mut members: Vec<Pending>) -> Option<Self> {
        members.sort_by_key(Pending::rank);
        let first = Self { id: id.to_owned(), ..members.first()?.message() };
        if members.len() == 1 {
            return Some(first);
        }
        let members = members.into_iter().map(|Pending { id, notice, .. }| Member { id, notice });
        Some(Self { content: Content::Group(members.collect()), ..first })
    }
}

impl ClusterState {
    pub fn held(&self) -> Vec<Held> {
        let held = |message: &Pending| {
            Some(Held {
                due: message.held_until?.max(message.retry_at.max(message.sending_until).unwrap_or(Timestamp::MIN)),
                route: Held::route_key(&message.route, self.addresses.get(&message.route)?),
                id: message.id.clone(),
                bond: message.group.clone().map_or_else(|| Bond::Alike(message.likeness()), Bond::Sent),
            })
        };
        order::unblocked(self.deliverable()).filter_map(held).collect()
    }

    /// A backlog of groups must not also cost each of its clusters a job at every tick.
    pub fn due_for(&self) -> DueFor {
        let held = self.deliverable().iter().filter(|message| message.held_until.is_some()).count();
        let next_sweep = self.checked_at.map_or(Timestamp::MAX, |at| after(at, LONGEST_SWEEP));
        let needs_check = held < self.deliverable().len()
            || !self.pending_pages.is_empty()
            || self.recheck_at.is_some_and(|at| at <= next_sweep);
        match (held, needs_check) {
            (0, _) => DueFor::Check,
            (_, true) => DueFor::Both,
            (_, false) => DueFor::Groups,
        }
    }

    /// Goes by the config as it is now, so that a changed `group_wait` also applies to what is pending.
    pub(super) fn hold_for_groups(&mut self, audiences: &[Audience], now: Timestamp) {
        for message in &mut self.pending {
            let route = audiences.iter().find(|audience| audience.route.name == message.route);
            let may_wait = message.severity < Severity::Critical && message.former_address.is_none();
            let wait = route.and_then(|audience| audience.route.group_wait).filter(|_| may_wait);
            message.held_until = wait.map(|wait| after(message.at.min(now), wait));
            message.group.take_if(|_| wait.is_none());
        }
    }
}

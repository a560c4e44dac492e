//! `group_wait`: which pending messages wait, and which of them may share one message.
//!
//! A message stays in its cluster's item until its group has gone out. It is marked with the group before that is sent,
//! so that after a crash the same members are sent again under the same id.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{Audience, ClusterState, Content, Member, Message, Pending, after};
use crate::{Severity, Subject, text::digest};

impl Pending {
    /// Messages with the same likeness may be grouped.
    pub fn likeness(&self) -> String {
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

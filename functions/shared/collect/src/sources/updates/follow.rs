//! Follows the updates of a cluster, its node groups and its add-ons, reading only what earlier checks have not.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::{DESCRIBE, LIST, convert};
use crate::sources::prelude::*;

/// The end of a node group's update sends no event, and need not show in its description.
const REREAD_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// How long `update-failed` reports a failure.
const FAILURE_MATTERS_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// These keep the logs of the largest cluster well inside a DynamoDB item.
const MOST_KEYS: usize = 8_000;
const MOST_ERRORS: usize = 3;
const LONGEST_ERROR: usize = 400;

/// What is known of a cluster's updates before they are read.
#[derive(Clone, Copy, Debug)]
pub struct KnownUpdates<'a> {
    pub logs: &'a UpdateLogs,
    pub hints: &'a [UpdateHint],
    /// How many unknown updates of the cluster itself to describe in one go. Its parts share as many again.
    pub most_new: usize,
}

impl KnownUpdates<'static> {
    /// For the command, which has no later check to read the rest.
    pub const NONE: Self = Self { logs: &UpdateLogs::new(), hints: &[], most_new: 1000 };
}

pub(super) struct Follower<'a> {
    pub(super) regional: &'a Regional,
    pub(super) cluster: &'a str,
    pub(super) known: KnownUpdates<'a>,
    pub(super) now: Timestamp,
}

pub(super) struct LogRead {
    target: UpdateTarget,
    /// `None` when the target is gone.
    log: Option<UpdateLog>,
    failure: Option<Failure>,
}

impl Follower<'_> {
    /// Read on every check: a cluster has no `modifiedAt`, and EKS starts some of its updates itself.
    pub(super) async fn of_cluster(&self) -> LogRead {
        self.read(UpdateTarget::Cluster, None, self.known.most_new).await
    }

    pub(super) async fn of_parts(
        &self,
        groups: &Source<Members<Nodegroup>>,
        addons: &Source<Members<ManagedAddon>>,
    ) -> Vec<LogRead> {
        let mut due = Vec::new();
        for (name, group) in &groups.data {
            let (target, group) = (UpdateTarget::Nodegroup(name.clone()), group.data.as_ref());
            let log = self.known.logs.get(&target);
            let read_at = log.and_then(|log| log.read_at);
            let stale = read_at.is_none_or(|read_at| self.now.duration_since(read_at) >= REREAD_AFTER);
            let remembered = log.and_then(|log| log.modified_at);
            let moved = group.is_some_and(|group| group.status.is("UPDATING") || group.modified_at != remembered);
            if stale || moved || self.is_followed(&target) {
                due.push((target, group.map_or(remembered, |group| group.modified_at)));
            }
        }
        for (name, addon) in &addons.data {
            let target = UpdateTarget::Addon(name.clone());
            if addon.data.as_ref().is_some_and(|addon| addon.status.is("UPDATING")) || self.is_followed(&target) {
                due.push((target, None));
            }
        }
        let share = self.known.most_new.div_ceil(due.len().max(1));
        let mut reads = join_all(due.into_iter().map(|(target, modified)| self.read(target, modified, share))).await;

        let gone = self.known.logs.keys().filter(|target| match target {
            UpdateTarget::Cluster => false,
            UpdateTarget::Nodegroup(name) => groups.complete().is_some_and(|listed| !listed.contains_key(name)),
            UpdateTarget::Addon(name) => addons.complete().is_some_and(|listed| !listed.contains_key(name)),
        });
        reads.extend(gone.map(|target| LogRead { target: target.clone(), log: None, failure: None }));
        reads
    }

    /// The remembered logs, brought up to date as far as the reads got.
    pub(super) fn merge(&self, reads: impl IntoIterator<Item = LogRead>) -> Source<UpdateLogs> {
        let mut source = Source::ok(self.known.logs.clone());
        for LogRead { target, log, failure } in reads {
            match log {
                Some(log) => source.data.insert(target, log),
                None => source.data.remove(&target),
            };
            source.state = failure.map_or(source.state, State::Failed);
        }
        forget_beyond(MOST_KEYS, &mut source.data);
        source
    }

    /// EKS finds the updates of a node group or an add-on only when the request names it.
    fn args<'a>(&'a self, target: &'a UpdateTarget) -> Args<'a> {
        match target {
            UpdateTarget::Cluster => Args::of(self.cluster),
            UpdateTarget::Nodegroup(name) => Args { nodegroup: Some(name), ..Args::of(self.cluster) },
            UpdateTarget::Addon(name) => Args { addon: Some(name), ..Args::of(self.cluster) },
        }
    }

    fn is_followed(&self, target: &UpdateTarget) -> bool {
        self.known.hints.iter().any(|hint| hint.target == *target)
            || self.known.logs.get(target).is_some_and(|log| !log.running.is_empty())
    }

    pub(super) async fn read(&self, target: UpdateTarget, modified_at: Option<Timestamp>, most_new: usize) -> LogRead {
        let remembered = self.known.logs.get(&target).cloned();
        let mut ids = match LIST.list(self.regional, self.args(&target), Json::as_name).await {
            Ok(ids) => BTreeSet::from_iter(ids),
            Err(error)
                if error.is_not_for_local_clusters() || (error.is_not_found() && target != UpdateTarget::Cluster) =>
            {
                return LogRead { target, log: None, failure: None };
            }
            Err(error) => {
                // Without a time of reading, the next check tries again even if the event that asked is long gone.
                let log = remembered.map(|log| UpdateLog { read_at: None, ..log });
                return LogRead { target, log, failure: Some(error.failure) };
            }
        };
        let mut log = remembered.unwrap_or_default();

        // The listing is eventually consistent, so an update that is running or was just announced may be missing.
        let hinted = self.known.hints.iter().filter(|hint| hint.target == target).filter_map(|hint| hint.id.clone());
        let urgent: BTreeSet<String> = log.running.iter().map(|update| update.id.clone()).chain(hinted).collect();
        ids.extend(urgent.iter().cloned());
        // What is no longer listed has expired, or belonged to an earlier cluster or group of the same name.
        log.finished = ids.iter().map(|id| key(id)).filter(|key| log.finished.contains(key)).collect();
        log.newest_finished.take_if(|update| !ids.contains(&update.id));

        let unread = ids.into_iter().filter(|id| !log.finished.contains(&key(id)));
        let (mut first, mut new): (Vec<_>, Vec<_>) = unread.partition(|id| urgent.contains(id));
        fastrand::shuffle(&mut new);
        let mut backlog = new.split_off(most_new.min(new.len()));
        first.append(&mut new);
        let mut failure = self.describe_into(&mut log, &target, first).await;
        // Ids come in no order, so any update in the backlog could be the success that followed a failure.
        if failure.is_none() && self.would_alarm(&log, &target) {
            failure = self.describe_into(&mut log, &target, std::mem::take(&mut backlog)).await;
        }
        log.modified_at = modified_at;
        log.has_unread = !backlog.is_empty();
        log.read_at = (failure.is_none() && backlog.is_empty()).then_some(self.now);
        LogRead { target, log: Some(log), failure }
    }

    fn would_alarm(&self, log: &UpdateLog, target: &UpdateTarget) -> bool {
        log.newest().is_some_and(|update| match update.is_finished() {
            true => update.has_failed() && self.now.duration_since(update.created_at) < FAILURE_MATTERS_FOR,
            false => update.overdue_at(target) <= self.now,
        })
    }

    async fn describe_into(&self, log: &mut UpdateLog, target: &UpdateTarget, ids: Vec<String>) -> Option<Failure> {
        let answers = join_all(
            ids.iter().map(|id| DESCRIBE.describe(self.regional, Args { name: id, ..self.args(target) }, convert)),
        )
        .await;
        let mut failure = None;
        for (id, answer) in ids.iter().zip(answers) {
            match answer {
                Ok(update) => record(log, update),
                Err(error) if error.is_not_found() => log.running.retain(|update| update.id != *id),
                Err(error) => failure = Some(error.failure),
            }
        }
        failure
    }
}

fn record(log: &mut UpdateLog, mut update: Update) {
    update.errors.truncate(MOST_ERRORS);
    update.errors.iter_mut().for_each(|error| error.message = text::clip(&error.message, LONGEST_ERROR));
    log.finished.extend(update.is_finished().then(|| key(&update.id)));
    log.record(update);
}

/// Eight characters in place of 36. Keys are stored, so changing this has every update read again.
fn key(id: &str) -> String {
    STANDARD_NO_PAD.encode(Sha256::digest(id)).chars().take(8).collect()
}

/// Takes keys from the longest logs. A forgotten update costs a call when its target is next read, and nothing else.
fn forget_beyond(most: usize, logs: &mut UpdateLogs) {
    for _ in most..logs.values().map(|log| log.finished.len()).sum() {
        logs.values_mut().max_by_key(|log| log.finished.len()).and_then(|log| log.finished.pop_last());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_key_of_an_update_stays_the_same() {
        assert_eq!(key("abc"), "ungWv48B");
    }

    #[test]
    fn the_longest_log_is_the_one_that_forgets() {
        let log = |keys: u32| UpdateLog { finished: (0..keys).map(|n| n.to_string()).collect(), ..Default::default() };
        let mut logs = UpdateLogs::from([(UpdateTarget::Cluster, log(3)), (UpdateTarget::Addon("a".into()), log(20))]);
        forget_beyond(10, &mut logs);
        assert_eq!(Vec::from_iter(logs.values().map(|log| log.finished.len())), [3, 7]);
    }
}

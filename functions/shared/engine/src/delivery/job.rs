//! The delivery job: waits for a route's turn on behalf of one cluster. Mark, then send, then clear.

use std::time::Duration;

use eks_vigil_core::ClusterId;
use eks_vigil_core::alert::{ClusterState, Fate, Pending};
use eks_vigil_core::text::error_chain;
use tokio::time::Instant;

use super::pacing::{Pacer, Patience};
use super::{Attempt, Courier, metrics};
use crate::ports::{DeliveryJob, JobQueue, Lanes, MessagePublisher, MetricPublisher, Store, StoreError};

/// With less time than this, a healthy destination could look as if it had failed.
pub(super) const SHORTEST_DELIVERY: Duration = Duration::from_secs(6);
/// Longer than a lane is held by one that has died.
const LONGEST_WAIT: Duration = Duration::from_secs(22);
/// For the last write and the metrics.
const CLOSING: Duration = Duration::from_secs(4);

/// When a job must have had its turn, and when it must have sent.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    last_turn: Instant,
    pub(super) sent_by: Instant,
}

impl Limits {
    pub(super) fn has_time_for(self, work: Duration) -> bool {
        Instant::now() + work < self.last_turn
    }

    pub(super) fn patience(self) -> Patience {
        Patience::Until(self.last_turn.min(Instant::now() + LONGEST_WAIT))
    }
}

impl<S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, Q: JobQueue> Courier<'_, S, P, M, Q> {
    /// It never fails, since that would hold up its line. Whatever it leaves undone comes due, and a check takes it back.
    pub async fn run(&self, job: &DeliveryJob, deadline: Instant) {
        let before = |instant: Instant, span| instant.checked_sub(span).unwrap_or_else(Instant::now);
        let sent_by = before(deadline, CLOSING);
        let (limits, mut attempts) = (Limits { last_turn: before(sent_by, SHORTEST_DELIVERY), sent_by }, Vec::new());
        let outcome = match job {
            DeliveryJob::Groups { .. } => self.send_groups(limits, &mut attempts).await,
            DeliveryJob::Messages { deliver, route, pages, .. } => {
                let is_ours = |message: &Pending| message.route == *route && message.notice.is_page() == *pages;
                self.send_queued(deliver, route, is_ours, limits, &mut attempts).await
            }
        };
        if let Err(error) = outcome {
            tracing::error!(line = job.line(), error = error_chain(&error), "the delivery was broken off");
        }
        let samples: Vec<_> = metrics(&attempts, [].into_iter()).into_iter().filter(|it| it.value > 0).collect();
        if !samples.is_empty() {
            self.measure(&samples, deadline).await;
        }
    }

    async fn send_queued(
        &self,
        cluster: &ClusterId,
        route: &str,
        is_ours: impl Fn(&Pending) -> bool,
        limits: Limits,
        attempts: &mut Vec<Attempt>,
    ) -> Result<(), StoreError> {
        let Some(mut state) = self.store.get(cluster).await? else { return Ok(()) };
        let next = |state: &ClusterState| {
            state.queued(self.clock.now()).find(|it| is_ours(it) && self.is_current(state, it)).cloned()
        };
        while let Some(message) = next(&state).filter(|_| limits.has_time_for(Duration::ZERO)) {
            let Some(fate) = self.send_one(&mut state, &message, limits).await? else { break };
            let record = |state: &mut ClusterState| {
                // Without a turn it was never marked, and a check may have taken it back.
                let is_ours =
                    state.pending.iter().any(|it| it.id == message.id && (it.is_queued || it.sending_until.is_some()));
                (is_ours || matches!(fate, Fate::Sent | Fate::Refused(_)))
                    .then(|| state.record(&message.id, &fate, self.clock.now()))
            };
            let is_kept = self.edit(&mut state, record).await?.is_some();
            let is_over = !is_kept || fate == Fate::Busy;
            attempts.push(Attempt::of(&message, fate));
            if is_over {
                break;
            }
        }
        // Only a job that got somewhere asks for another, since Lambda breaks off a long chain of them as a loop.
        if attempts.last().is_some_and(|attempt| attempt.fate != Fate::Busy) {
            self.call_jobs(&state, Some(route)).await?;
        }
        Ok(())
    }

    /// `None` when a check has taken the message back meanwhile.
    async fn send_one(
        &self,
        state: &mut ClusterState,
        message: &Pending,
        limits: Limits,
    ) -> Result<Option<Fate>, StoreError> {
        let Some(destination) = self.destination_of(message) else { return Ok(Some(Fate::Dropped)) };
        let pacer = Pacer::new(self.store, self.clock, &destination, message.notice.is_page());
        let mark = |state: &mut ClusterState| {
            let is_same = |it: &&Pending| it.id == message.id && it.former_address == message.former_address;
            let current = state.queued(self.clock.now()).find(is_same)?.message();
            state.begin_sending(&message.id, None, self.clock.now());
            Some(current)
        };
        let turn = match pacer.turn(limits.patience()).await {
            Ok(turn) => turn,
            Err(fate) => return Ok(Some(fate)),
        };
        match self.edit(state, mark).await {
            Ok(Some(current)) => {
                Ok(Some(self.send(&pacer, turn, &current, message.former_address.is_some(), limits.sent_by).await))
            }
            unmarked => {
                pacer.give_back(turn).await;
                unmarked.map(|_| None)
            }
        }
    }
}

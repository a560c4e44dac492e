//! Turns events, the sweep and the tick into one job for each cluster that needs a check.

mod discovery;
mod event;

mod sweep;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use eks_vigil_core::alert::DueFor;
use eks_vigil_core::snapshot::{Tags, UpdateHint};
use eks_vigil_core::text::digest;
use eks_vigil_core::{ClusterId, text};
use serde_json::Value;
use tokio::time::Instant;

pub use self::discovery::{DiscoveryJob, DiscoveryQueue};
pub use self::event::Event;
use self::sweep::Run;
use crate::config::{Fleet, Target};
use crate::fleet::Listing;
use crate::ports::{Clock, DeliveryJob, Due, Job, JobQueue, MetricPublisher, PortError, QueuedJob, Store, StoreError};
use crate::probe::SweepProbe;

/// A failure that a second attempt may mend. A failed listing is not one: it counts in `DiscoveryErrors`.
#[derive(Debug, thiserror::Error)]
pub enum DispatchError {
    #[error("the table could not be read")]
    Store(#[from] StoreError),
    #[error("not every job was queued")]
    Queue(#[from] PortError),
}

pub struct Dispatcher<'a, L, S, Q, M> {
    /// The partition of every cluster in the fleet, such as `aws`.
    pub partition: &'a str,
    pub listing: &'a L,
    pub store: &'a S,
    pub queue: &'a Q,
    pub metrics: &'a M,
    pub clock: &'a dyn Clock,
    /// Without one, a sweep lists every account itself.
    pub discovery_queue: Option<&'a dyn DiscoveryQueue>,
}

impl<L: Listing, S: Store, Q: JobQueue, M: MetricPublisher> Dispatcher<'_, L, S, Q, M> {
    /// Handles one event as EventBridge sends it. Handling it twice does no harm.
    pub async fn handle(&self, payload: &Value, deadline: Instant) -> Result<(), DispatchError> {
        // One made by hand may have no id, and must not be taken for a repeat of the last such event.
        let id = event::id(payload).map_or_else(|| self.clock.now().to_string(), str::to_owned);
        let run = Run::new(self, &id, deadline);
        match Event::parse(payload, self.partition) {
            Event::Sweep => run.sweep().await,
            Event::Tick => self.tick().await,
            Event::Clusters { clusters, update } => run.named_clusters(clusters, update).await,
            Event::Region { account, region } => run.one_region(&account, &region).await,
            Event::Ignored(reason) => {
                tracing::info!(reason, "ignored an event");
                Ok(())
            }
            Event::Unknown(kind) => {
                tracing::warn!(event = text::clip(&kind, 300), "dropped an unknown event");
                Ok(())
            }
        }
    }

    /// A sweep that lists every account itself, and says what it found.
    pub async fn probe(&self, fleet: &Fleet, deadline: Instant) -> Result<SweepProbe, DispatchError> {
        let started_at = self.clock.now();
        let (id, probe) = (started_at.to_string(), Mutex::new(SweepProbe { started_at, ..SweepProbe::default() }));
        let mut run = Run::new(self, &id, deadline);
        run.probe = Some(&probe);
        run.sweep().await?;
        let mut probe = probe.into_inner().unwrap_or_else(PoisonError::into_inner);
        let is_unsure = |cluster: &mut ClusterId| !fleet.surely_covers(&Target::new(cluster, &Tags::new()));
        probe.chosen_by_tags = probe.clusters.extract_if(.., is_unsure).collect();
        Ok(probe)
    }

    /// Does one account's part of a sweep.
    pub async fn discover(&self, job: DiscoveryJob, deadline: Instant) -> Result<(), DispatchError> {
        Run::new(self, &job.sweep, deadline).one_account(&job.account, job.stored).await
    }

    async fn tick(&self) -> Result<(), DispatchError> {
        let (now, mut jobs) = (self.clock.now(), Vec::new());
        let due = self.store.list_due(now).await?;
        let has_groups = due.iter().any(|it| it.reason != DueFor::Check);
        for Due { cluster, at, reason } in due.into_iter().filter(|it| it.reason != DueFor::Groups) {
            // While a cluster waits in a backlog, each tick repeats its id, and the queue drops the job. A group that is
            // late keeps its clusters' due time where it is, so theirs goes by the tick.
            let at = if reason == DueFor::Both { now } else { at };
            let job =
                Job { out_of_scope: !self.listing.may_cover(&cluster).await, from_tick: true, ..Job::new(cluster) };
            jobs.push(queued(job, &format!("due {}", at.as_second())));
        }
        if !jobs.is_empty() {
            self.queue.send(&jobs).await?;
            tracing::info!(jobs = jobs.len(), "queued the clusters that are due");
        }
        if has_groups {
            let deduplication_id = format!("groups-{}", now.as_second());
            self.queue.send_deliveries(&[QueuedJob { job: DeliveryJob::GROUPS, deduplication_id }]).await?;
        }
        Ok(())
    }
}

impl<L: Listing, S: Store, Q: JobQueue, M: MetricPublisher> Run<'_, L, S, Q, M> {
    async fn named_clusters(self, named: BTreeSet<ClusterId>, update: Option<UpdateHint>) -> Result<(), DispatchError> {
        let mut covered = Vec::new();
        for cluster in named {
            if self.dispatcher.listing.may_cover(&cluster).await {
                covered.push(cluster);
            } else {
                tracing::info!(%cluster, "ignored an event from outside the fleet");
            }
        }
        if covered.is_empty() {
            return Ok(());
        }
        let Some(accounts) = self.accounts().await else { return self.finish_event().await };
        let mut jobs = Vec::new();
        for cluster in covered {
            if accounts.contains(cluster.account()) {
                tracing::info!(%cluster, event_id = self.id, "queueing a check for an event");
                jobs.push(Job { update: update.clone(), ..Job::new(cluster) });
            } else {
                tracing::info!(%cluster, "ignored an event from outside the fleet");
            }
        }
        self.enqueue(jobs).await;
        self.finish_event().await
    }
}

/// The id comes from the cause and not the content, which is the same for an update's start and its end.
fn queued(job: Job, cause: &str) -> QueuedJob {
    QueuedJob { deduplication_id: digest(&[&job.cluster.to_string(), cause], 32), job }
}

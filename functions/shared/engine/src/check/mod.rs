//! The check loop: one job becomes a new state, messages and metrics.

mod budget;
mod judge;
mod keep;
mod metrics;
mod publish;

use eks_vigil_core::alert::ClusterState;
use tokio::time::Instant;

use self::{budget::TimeBudget, judge::Request, keep::SnapshotWrite};
use crate::config::Config;
use crate::delivery::Courier;
use crate::ports::{Bucket, Job, JobQueue, Lanes, MessagePublisher, Metric, MetricPublisher, Observe, PortError};
use crate::ports::{Store, StoreError};

/// How often a commit that lost a race is tried in all.
const ATTEMPTS: usize = 5;

/// A failed source or publish is not among these: it is a result, and is committed.
#[derive(Debug, thiserror::Error)]
pub enum CheckError {
    #[error("the job has schema {0}, and this release reads only up to {max}", max = Job::SCHEMA)]
    NewerJob(u32),
    #[error("could not read the cluster's state")]
    Read(#[source] StoreError),
    #[error("could not commit the cluster's state")]
    Commit(#[source] StoreError),
    #[error("could not clear what was published, so it will be sent again")]
    Clear(#[source] StoreError),
    #[error("could not queue the messages that wait their turn")]
    Queue(#[source] PortError),
}

pub struct Checker<'a, O, B, S, P, M, Q> {
    pub config: &'a Config,
    pub observer: &'a O,
    pub bucket: Option<&'a B>,
    pub courier: Courier<'a, S, P, M, Q>,
}

/// A state, and the metrics of the check that made it.
struct Judged {
    state: ClusterState,
    samples: Vec<Metric>,
    snapshot_write: Option<SnapshotWrite>,
}

impl<O: Observe, B: Bucket, S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, Q: JobQueue>
    Checker<'_, O, B, S, P, M, Q>
{
    /// One check serves all these jobs of one cluster.
    ///
    /// Commit, then publish, then clear. Dying anywhere in between gives at worst a duplicate with the same id.
    pub async fn run(&self, jobs: &[Job], deadline: Instant) -> Result<(), CheckError> {
        if let Some(job) = jobs.iter().find(|job| job.schema > Job::SCHEMA) {
            return Err(CheckError::NewerJob(job.schema));
        }
        let (Some(request), deadline) = (Request::of(jobs), TimeBudget::new(deadline)) else { return Ok(()) };
        match self.commit(&request, deadline).await? {
            Some(judged) => self.publish(judged, deadline).await,
            None => Ok(()),
        }
    }

    /// The write is conditional on the revision read before collecting, so an older view never overwrites a newer one.
    async fn commit(&self, request: &Request, deadline: TimeBudget) -> Result<Option<Judged>, CheckError> {
        let mut look = None;
        for _ in 0..ATTEMPTS {
            let stored = self.courier.store.get(&request.cluster).await.map_err(CheckError::Read)?;
            let revision = stored.as_ref().map(|state| state.revision);
            let judged = match stored {
                Some(mut state) if request.from_tick && self.only_has_to_deliver(&state) => {
                    let has_work = state.prepare_to_deliver(self.courier.clock.now());
                    has_work.then_some(Judged { state, samples: Vec::new(), snapshot_write: None })
                }
                None if request.from_tick => None,
                stored => {
                    let state = stored.unwrap_or_else(|| ClusterState::new(request.cluster.clone()));
                    // A look stays good while others only deliver messages or change silences.
                    let overtaken = look.take_if(|(checked, _)| *checked != state.checked_revision);
                    if overtaken.is_some() && !deadline.allows_another_look() {
                        break;
                    }
                    if look.is_none() {
                        look = Some((state.checked_revision, self.look(request, &state, deadline).await));
                    }
                    look.as_ref().map(|(_, look)| self.judge(state, look))
                }
            };
            let Some(judged) = judged else { return Ok(None) };
            match self.courier.save(&judged.state, revision).await {
                Ok(()) => return Ok(Some(judged)),
                Err(StoreError::Conflict) => tracing::info!("the state changed during the check"),
                Err(error) => return Err(CheckError::Commit(error)),
            }
        }
        Err(CheckError::Commit(StoreError::Conflict))
    }

    fn only_has_to_deliver(&self, state: &ClusterState) -> bool {
        state.only_waits_for_messages(self.courier.clock.now())
            && state.pending.iter().all(|message| self.courier.is_current(state, message))
    }
}

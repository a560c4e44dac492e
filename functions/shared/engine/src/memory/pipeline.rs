//! Both Lambdas' code, joined up in memory.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::time::Instant;

use super::{ManualClock, MemoryBucket, MemoryFleet, MemoryQueue, MemoryStore, Recorder};
use crate::check::{CheckError, Checker};
use crate::config::{Config, Route};
use crate::delivery::Courier;
use crate::destinations::Topic;
use crate::dispatch::{DispatchError, Dispatcher};
use crate::ports::{Clock, MessagePublisher, Metric};

const SWEEP_MINUTES: i64 = 15;
const INVOCATION: Duration = Duration::from_secs(60);

/// What EventBridge would send.
pub mod events {
    use eks_vigil_core::ClusterId;
    use jiff::Timestamp;
    use serde_json::{Value, json};

    pub fn tick() -> Value {
        json!({"vigil": "tick"})
    }

    pub fn sweep(now: Timestamp) -> Value {
        json!({"id": format!("sweep {now}"), "source": "aws.events", "detail-type": "Scheduled Event", "detail": {}})
    }

    /// `kind` is a detail type, such as `EKS Cluster Update Started`.
    pub fn eks(kind: &str, cluster: &ClusterId, now: Timestamp) -> Value {
        json!({"id": format!("{kind} {now}"), "source": "aws.eks", "detail-type": kind, "resources": [cluster], "detail": {}})
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    #[error(transparent)]
    Dispatch(#[from] DispatchError),
    #[error(transparent)]
    Check(#[from] CheckError),
}

pub struct Pipeline<P> {
    pub config: Config,
    pub routes: Vec<Route>,
    pub clock: ManualClock,
    pub fleet: MemoryFleet,
    pub store: MemoryStore,
    pub queue: MemoryQueue,
    pub messages: P,
    pub metrics: Recorder<Metric>,
    pub bucket: Option<MemoryBucket>,
}

impl<P: MessagePublisher + Default> Pipeline<P> {
    pub fn new(config: Config, default_topic: &Topic, now: Timestamp) -> Self {
        let clock = ManualClock::new(now);
        Self {
            routes: config.routes(default_topic),
            config,
            queue: MemoryQueue::new(clock.clone()),
            clock,
            fleet: MemoryFleet::default(),
            store: MemoryStore::default(),
            messages: P::default(),
            metrics: Recorder::default(),
            bucket: None,
        }
    }

    /// Turns the event into jobs, and leaves them on the queue.
    pub async fn dispatch(&self, event: &Value) -> Result<(), DispatchError> {
        let Self { fleet: listing, store, queue, metrics, clock, .. } = self;
        let dispatcher = Dispatcher { partition: "aws", listing, store, queue, metrics, clock, discovery_queue: None };
        dispatcher.handle(event, Instant::now() + INVOCATION).await
    }

    /// Dispatches the event and runs every job that is queued. Gives the number of checks.
    pub async fn handle(&self, event: &Value) -> Result<usize, PipelineError> {
        self.dispatch(event).await?;
        Ok(self.work().await?)
    }

    pub async fn work(&self) -> Result<usize, CheckError> {
        let Self { config, routes, fleet: observer, store, messages, metrics, queue, clock, bucket } = self;
        let courier = Courier { routes, store, messages, metrics, queue, clock };
        let (checker, mut checks) = (Checker { config, observer, bucket: bucket.as_ref(), courier }, 0);
        while let Some(job) = queue.pop() {
            checker.run(&[job], Instant::now() + INVOCATION).await?;
            checks += 1;
        }
        while let Some(job) = queue.pop_delivery() {
            checker.courier.run(&job, Instant::now() + INVOCATION).await;
        }
        Ok(checks)
    }

    /// Moves on by a minute and runs the schedules: the sweep on each quarter of an hour, and the tick.
    pub async fn next_minute(&self) -> Result<usize, PipelineError> {
        self.clock.advance(SignedDuration::from_mins(1));
        let now = self.clock.now();
        let is_sweep = now.as_second() / 60 % SWEEP_MINUTES == 0;
        let swept = if is_sweep { self.handle(&events::sweep(now)).await? } else { 0 };
        Ok(swept + self.handle(&events::tick()).await?)
    }
}

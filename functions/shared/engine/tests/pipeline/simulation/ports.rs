//! The ports of one job. It can be stopped before and after each call, and the ledger sees what each call did.

use std::{
    future::poll_fn,
    sync::{Mutex, MutexGuard},
    task::Poll,
};

use eks_vigil_core::alert::Held;
use eks_vigil_core::{
    ClusterId,
    alert::{ClusterState, Message},
    snapshot::Api,
};
use eks_vigil_engine::{
    destinations::Destination,
    memory::Pipeline,
    ports::{
        Clock, DeliveryError, Due, Lanes, MessagePublisher, Metric, MetricPublisher, Observation, Observe,
        ObserveRequest, PortError, Retry, Store, StoreError,
    },
};
use jiff::Timestamp;

use super::ledger::{Ledger, Look};
use crate::timeline::Topics;

#[derive(Default)]
pub(super) struct Faults {
    pub(super) denied: Option<Api>,
    pub(super) topic: Option<&'static str>,
    pub(super) metrics: bool,
    /// Checks leave every message to a delivery job.
    pub(super) slow: bool,
    /// It fails, whether or not it was made.
    pub(super) next_write: bool,
}

pub(super) struct World {
    pub(super) pipeline: Pipeline<Topics>,
    pub(super) faults: Mutex<Faults>,
    pub(super) ledger: Mutex<Ledger>,
}

impl World {
    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }
}

pub(super) struct Process<'a> {
    world: &'a World,
    /// What it last saw, until that is committed.
    look: Mutex<Option<Look>>,
    was_blind: Mutex<bool>,
    wrote_at: Mutex<Timestamp>,
}

async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

async fn between_pauses<T>(call: impl Future<Output = T>) -> T {
    pause().await;
    let result = call.await;
    pause().await;
    result
}

impl<'a> Process<'a> {
    pub(super) fn new(world: &'a World) -> Self {
        Self { world, look: Mutex::default(), was_blind: Mutex::default(), wrote_at: Mutex::default() }
    }

    async fn write(
        &self,
        state: Option<&ClusterState>,
        write: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let fails = std::mem::take(&mut self.world.faults.lock().unwrap().next_write);
        let failure = Err(PortError::new("dynamodb:PutItem", "no answer").into());
        if fails && self.world.pipeline.clock.now().as_second() % 2 == 0 {
            return failure;
        }
        let result = write.await;
        if result.is_ok() {
            *self.wrote_at.lock().unwrap() = self.world.pipeline.clock.now();
        }
        // A look outlives a write that lost to a delivery.
        let is_commit = result.is_ok() && state.is_none_or(|state| state.checked_revision == state.revision);
        match (&result, self.look.lock().unwrap().take_if(|_| is_commit)) {
            (Ok(()), Some(look)) => self.world.ledger().committed(look, state),
            (Err(StoreError::Conflict), _) => self.world.ledger().cover("a conflict"),
            _ => {}
        }
        if fails { failure } else { result }
    }
}

impl Observe for Process<'_> {
    async fn observe(&self, request: ObserveRequest<'_>) -> Observation {
        between_pauses(async {
            let denied = self.world.faults.lock().unwrap().denied;
            *self.look.lock().unwrap() = Some(self.world.ledger().look(&self.world.pipeline, denied));
            *self.was_blind.lock().unwrap() = denied.is_some();
            self.world.pipeline.fleet.observe(request).await
        })
        .await
    }
}

impl Store for Process<'_> {
    async fn get(&self, cluster: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        between_pauses(self.world.pipeline.store.get(cluster)).await
    }

    async fn put(&self, state: &ClusterState, expected: Option<u64>) -> Result<(), StoreError> {
        between_pauses(self.write(Some(state), self.world.pipeline.store.put(state, expected))).await
    }

    async fn delete(&self, cluster: &ClusterId, expected: u64) -> Result<(), StoreError> {
        between_pauses(self.write(None, self.world.pipeline.store.delete(cluster, expected))).await
    }

    async fn list(&self) -> Result<Vec<ClusterId>, StoreError> {
        self.world.pipeline.store.list().await
    }

    async fn visit_held(&self, visit: impl FnMut(ClusterId, Vec<Held>) + Send) -> Result<(), StoreError> {
        self.world.pipeline.store.visit_held(visit).await
    }

    async fn list_due(&self, now: Timestamp) -> Result<Vec<Due>, StoreError> {
        self.world.pipeline.store.list_due(now).await
    }
}

/// Nothing waits for a turn here. `storms` has the pacing.
impl Lanes for Process<'_> {
    async fn free_at(&self, lane: &str) -> Result<Option<Timestamp>, PortError> {
        Ok((lane.ends_with("slow") && self.world.faults.lock().unwrap().slow).then_some(Timestamp::MAX))
    }

    async fn claim(&self, _: &str, _: Timestamp, _: Timestamp) -> Result<bool, PortError> {
        Ok(true)
    }
}

impl MessagePublisher for Process<'_> {
    async fn publish(&self, _: &Destination, message: &Message) -> Result<(), DeliveryError> {
        between_pauses(async {
            if self.world.faults.lock().unwrap().topic == Some(&message.route) {
                return Err(DeliveryError {
                    retry: Retry::AfterRepair,
                    error: PortError::new("sns:Publish", "the topic does not exist"),
                });
            }
            self.world.ledger().delivered(message, *self.wrote_at.lock().unwrap());
            Ok(())
        })
        .await
    }
}

impl MetricPublisher for Process<'_> {
    async fn publish(&self, metrics: &[Metric]) -> Result<(), PortError> {
        between_pauses(async {
            if self.world.faults.lock().unwrap().metrics {
                return Err(PortError::new("cloudwatch:PutMetricData", "throttled"));
            }
            self.world.ledger().measured(metrics, *self.was_blind.lock().unwrap());
            Ok(())
        })
        .await
    }
}

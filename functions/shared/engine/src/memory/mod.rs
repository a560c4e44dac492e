//! A fleet, a store, a queue, publishers and a clock that live in memory, for the demo and for tests.

mod fleet;
mod pipeline;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use eks_vigil_core::ClusterId;
use eks_vigil_core::alert::{ClusterState, DueFor, Held, Message};
use jiff::{SignedDuration, Timestamp};

use crate::{destinations::Destination, ports::Bucket, ports::Pieces};

pub use self::fleet::MemoryFleet;
pub use self::pipeline::{Pipeline, PipelineError, events};
use crate::ports::{Clock, DeliveryError, DeliveryJob, Due, Job, JobQueue, Lanes, MessagePublisher, Metric};
use crate::ports::{MetricPublisher, PortError, QueuedJob, Store, StoreError};

const DYNAMODB_ITEM_LIMIT: usize = 400 * 1024;
const SQS_DEDUPLICATION: SignedDuration = SignedDuration::from_mins(5);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands still until it is moved. Its clones show the same time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<Timestamp>>);

impl ManualClock {
    pub fn new(now: Timestamp) -> Self {
        Self(Arc::new(Mutex::new(now)))
    }

    pub fn advance(&self, by: SignedDuration) {
        let mut now = lock(&self.0);
        *now = now.checked_add(by).unwrap_or(Timestamp::MAX);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *lock(&self.0)
    }
}

#[derive(Debug)]
struct Item {
    revision: u64,
    due_at: Option<Timestamp>,
    due_for: DueFor,
    held: Vec<Held>,
    bytes: Vec<u8>,
}

/// Keeps items encoded, and refuses what DynamoDB would.
#[derive(Debug, Default)]
pub struct MemoryStore(Mutex<BTreeMap<ClusterId, Item>>);

impl MemoryStore {
    fn if_at(
        &self,
        cluster: &ClusterId,
        expected: Option<u64>,
    ) -> Result<MutexGuard<'_, BTreeMap<ClusterId, Item>>, StoreError> {
        let items = lock(&self.0);
        if items.get(cluster).map(|item| item.revision) == expected { Ok(items) } else { Err(StoreError::Conflict) }
    }
}

impl Store for MemoryStore {
    async fn get(&self, cluster: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        Ok(lock(&self.0).get(cluster).map(|item| ClusterState::decode(&item.bytes)).transpose()?)
    }

    async fn put(&self, state: &ClusterState, expected: Option<u64>) -> Result<(), StoreError> {
        let bytes = state.encode()?;
        if bytes.len() > DYNAMODB_ITEM_LIMIT {
            return Err(
                PortError::new("dynamodb:PutItem", format!("an item of {} bytes is too large", bytes.len())).into()
            );
        }
        let item = Item {
            revision: state.revision,
            due_at: state.due_at,
            due_for: state.due_for(),
            held: state.held(),
            bytes,
        };
        self.if_at(&state.id, expected)?.insert(state.id.clone(), item);
        Ok(())
    }

    async fn delete(&self, cluster: &ClusterId, expected: u64) -> Result<(), StoreError> {
        self.if_at(cluster, Some(expected))?.remove(cluster);
        Ok(())
    }

    async fn list(&self) -> Result<Vec<ClusterId>, StoreError> {
        Ok(lock(&self.0).keys().cloned().collect())
    }

    async fn visit_held(&self, mut visit: impl FnMut(ClusterId, Vec<Held>) + Send) -> Result<(), StoreError> {
        lock(&self.0).iter().for_each(|(cluster, item)| visit(cluster.clone(), item.held.clone()));
        Ok(())
    }

    async fn list_due(&self, now: Timestamp) -> Result<Vec<Due>, StoreError> {
        let due = |(cluster, item): (&ClusterId, &Item)| {
            Some(Due { cluster: cluster.clone(), at: item.due_at.filter(|at| *at <= now)?, reason: item.due_for })
        };
        Ok(lock(&self.0).iter().filter_map(due).collect())
    }
}

/// Nothing is paced, since the clock stands still between two messages.
impl Lanes for MemoryStore {
    async fn free_at(&self, _: &str) -> Result<Option<Timestamp>, PortError> {
        Ok(None)
    }

    async fn claim(&self, _: &str, _: Timestamp, _: Timestamp) -> Result<bool, PortError> {
        Ok(true)
    }
}

#[derive(Debug, Default)]
pub struct MemoryBucket {
    pub objects: Mutex<BTreeMap<String, Vec<u8>>>,
    pub is_down: AtomicBool,
}

impl MemoryBucket {
    fn open(&self) -> Result<MutexGuard<'_, BTreeMap<String, Vec<u8>>>, PortError> {
        if self.is_down.load(Ordering::Relaxed) {
            Err(PortError::new("the call to S3", "it is down"))
        } else {
            Ok(lock(&self.objects))
        }
    }
}

impl Bucket for MemoryBucket {
    fn name(&self) -> &str {
        "memory"
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, PortError> {
        Ok(self.open()?.get(key).cloned())
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, PortError> {
        Ok(self.open()?.keys().filter(|key| key.starts_with(prefix)).cloned().collect())
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> Result<(), PortError> {
        self.open()?.insert(key.to_owned(), bytes.to_vec());
        Ok(())
    }

    async fn write_pieces(&self, keys: &[String], pieces: Pieces<'_>) -> Result<(), PortError> {
        let text: String = pieces.collect::<Result<_, _>>()?;
        self.open()?.extend(keys.iter().map(|key| (key.clone(), text.clone().into_bytes())));
        Ok(())
    }

    async fn remove(&self, key: &str) -> Result<(), PortError> {
        self.open()?.remove(key);
        Ok(())
    }
}

/// First in, first out, with SQS's deduplication.
#[derive(Debug)]
pub struct MemoryQueue {
    clock: ManualClock,
    jobs: Mutex<VecDeque<Job>>,
    deliveries: Mutex<VecDeque<DeliveryJob>>,
    accepted_at: Mutex<BTreeMap<String, Timestamp>>,
}

impl MemoryQueue {
    pub fn new(clock: ManualClock) -> Self {
        Self { clock, jobs: Mutex::default(), deliveries: Mutex::default(), accepted_at: Mutex::default() }
    }

    pub fn pop_delivery(&self) -> Option<DeliveryJob> {
        lock(&self.deliveries).pop_front()
    }

    fn accept<J: Clone>(&self, jobs: &[QueuedJob<J>], queue: &Mutex<VecDeque<J>>) {
        let now = self.clock.now();
        let mut accepted_at = lock(&self.accepted_at);
        accepted_at.retain(|_, at| now.duration_since(*at) < SQS_DEDUPLICATION);
        for QueuedJob { job, deduplication_id } in jobs {
            if !accepted_at.contains_key(deduplication_id) {
                accepted_at.insert(deduplication_id.clone(), now);
                lock(queue).push_back(job.clone());
            }
        }
    }

    pub fn pop(&self) -> Option<Job> {
        lock(&self.jobs).pop_front()
    }
}

impl JobQueue for MemoryQueue {
    async fn send(&self, jobs: &[QueuedJob]) -> Result<(), PortError> {
        self.accept(jobs, &self.jobs);
        Ok(())
    }

    async fn send_deliveries(&self, jobs: &[QueuedJob<DeliveryJob>]) -> Result<(), PortError> {
        self.accept(jobs, &self.deliveries);
        Ok(())
    }
}

/// Keeps what is published until it is taken.
#[derive(Debug)]
pub struct Recorder<T>(Mutex<Vec<T>>);

impl<T> Default for Recorder<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recorder<T> {
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl MessagePublisher for Recorder<Message> {
    async fn publish(&self, _: &Destination, message: &Message) -> Result<(), DeliveryError> {
        lock(&self.0).push(message.clone());
        Ok(())
    }
}

impl MetricPublisher for Recorder<Metric> {
    async fn publish(&self, metrics: &[Metric]) -> Result<(), PortError> {
        lock(&self.0).extend_from_slice(metrics);
        Ok(())
    }
}

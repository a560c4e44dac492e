//! A fleet on tokio's virtual clock, checked as Lambda would: two batches of five at a time, and the delivery jobs beside
//! them. Every call takes a while, and can fail or be cut off.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use eks_vigil_core::alert::ClusterState;
use eks_vigil_core::alert::Held;
use eks_vigil_core::{ClusterId, Sample};
use eks_vigil_engine::check::Checker;
use eks_vigil_engine::config::{Config, Route};
use eks_vigil_engine::delivery::Courier;
use eks_vigil_engine::memory::{Pipeline, events};
use eks_vigil_engine::ports::{Clock, DeliveryJob, Due, Job, Lanes, PortError, Store, StoreError};
use fastrand::Rng;
use futures::future::{join, join_all};
use futures::stream::{self, FuturesUnordered, StreamExt};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::receivers::{Receivers, Sender};
use crate::timeline::*;

const INVOCATION: Duration = Duration::from_secs(60);

/// Chances in a hundred.
#[derive(Clone, Copy, Default)]
pub(super) struct Faults {
    pub(super) crash: u8,
    pub(super) failed_write: u8,
    pub(super) outage: u8,
    pub(super) refusal: u8,
}

pub(super) struct World {
    pub(super) pipeline: Pipeline<Topics>,
    pub(super) faults: Mutex<Faults>,
    pub(super) random: Mutex<Rng>,
    pub(super) receivers: Receivers,
    /// Of items and of lanes.
    pub(super) writes: AtomicUsize,
    routes: Mutex<Vec<Route>>,
    lanes: Mutex<BTreeMap<String, Timestamp>>,
    deliveries: Mutex<VecDeque<DeliveryJob>>,
    started: Instant,
}

pub(super) fn cluster(number: usize) -> ClusterId {
    ClusterId::new("aws", "111122223333", "us-east-1", &format!("c{number}")).unwrap()
}

impl World {
    /// The clusters belong to two teams by turns.
    pub(super) fn new(config: &str, clusters: usize, seed: u64) -> Self {
        fastrand::seed(seed);
        let pipeline = Pipeline::new(Config::parse(config).unwrap(), &topic(), Sample::TODAY);
        for number in 0..clusters {
            let mut sample = Sample::new(cluster(number), minor(34));
            sample.tag("team", ["red", "blue"][number % 2]);
            pipeline.fleet.put(sample);
        }
        Self {
            routes: Mutex::new(pipeline.routes.clone()),
            pipeline,
            faults: Mutex::default(),
            random: Mutex::new(Rng::with_seed(seed)),
            receivers: Receivers::default(),
            writes: AtomicUsize::default(),
            lanes: Mutex::default(),
            deliveries: Mutex::default(),
            started: Instant::now(),
        }
    }

    pub(super) fn reroute(&self, config: &str) {
        *self.routes.lock().unwrap() = Config::parse(config).unwrap().routes(&topic());
    }

    pub(super) fn change(&self, clusters: impl IntoIterator<Item = usize>, change: fn(&mut Sample) -> &mut Sample) {
        clusters.into_iter().for_each(|number| self.pipeline.fleet.change(&cluster(number), change));
    }

    pub(super) fn happens(&self, chance: impl Fn(Faults) -> u8) -> bool {
        self.random.lock().unwrap().u8(..100) < chance(*self.faults.lock().unwrap())
    }

    pub(super) async fn delay(&self, most_ms: u64) {
        let ms = self.random.lock().unwrap().u64(1..most_ms);
        sleep(Duration::from_millis(ms)).await;
    }

    async fn slowly<T>(&self, call: impl Future<Output = T>) -> T {
        self.delay(30).await;
        let outcome = call.await;
        self.delay(30).await;
        outcome
    }

    /// A write that fails may have been made all the same.
    async fn write(&self, write: impl Future<Output = Result<(), StoreError>>) -> Result<(), StoreError> {
        self.writes.fetch_add(1, Relaxed);
        let failure = Err(PortError::new("dynamodb:PutItem", "no answer").into());
        if self.happens(|it| it.failed_write) {
            return failure;
        }
        let outcome = self.slowly(write).await;
        if self.happens(|it| it.failed_write) { failure } else { outcome }
    }

    async fn unless_it_crashes(&self, work: impl Future) {
        let life = if self.happens(|it| it.crash) { self.random.lock().unwrap().u64(..1500) } else { 60_000 };
        timeout(Duration::from_millis(life), work).await.ok();
    }

    /// Runs the tick, and the sweep if asked, and then waits for the next minute. Gives the time that the checks took.
    pub(super) async fn minute(&self, with_sweep: bool) -> Duration {
        let Pipeline { config, fleet: observer, metrics, clock, queue, bucket, .. } = &self.pipeline;
        let (start, routes) = (Instant::now(), &self.routes.lock().unwrap().clone());
        clock.advance(self.now().duration_since(clock.now()));
        self.pipeline.dispatch(&events::tick()).await.unwrap();
        if with_sweep {
            self.pipeline.dispatch(&events::sweep(self.now())).await.unwrap();
        }
        let senders = [true, false].map(|is_check| Sender { world: self, is_check });
        let [of_checks, of_jobs] =
            senders.each_ref().map(|messages| Courier { routes, store: self, messages, metrics, queue, clock: self });
        let checker = &Checker { config, observer, bucket: bucket.as_ref(), courier: of_checks };
        let mut by_cluster = BTreeMap::<_, Vec<Job>>::new();
        while let Some(job) = queue.pop() {
            by_cluster.entry(job.cluster.clone()).or_default().push(job);
        }
        let (clusters, are_checks_done) = (Vec::from_iter(by_cluster.into_values()), AtomicBool::new(false));
        let check = async |jobs: &Vec<Job>| {
            // Reading a cluster takes most of a check's time.
            self.delay(800).await;
            self.unless_it_crashes(checker.run(jobs, Instant::now() + INVOCATION)).await;
        };
        let checks = async {
            stream::iter(clusters.chunks(5))
                .for_each_concurrent(2, async |batch| drop(join_all(batch.iter().map(check)).await))
                .await;
            are_checks_done.store(true, Relaxed);
            start.elapsed()
        };
        let deliver = async |job: DeliveryJob| {
            self.delay(100).await;
            self.unless_it_crashes(of_jobs.run(&job, Instant::now() + INVOCATION)).await;
            job.line()
        };
        let deliveries = async {
            let (mut running, mut busy) = (FuturesUnordered::new(), BTreeSet::new());
            loop {
                let is_last_round = are_checks_done.load(Relaxed);
                let mut waiting = std::mem::take(&mut *self.deliveries.lock().unwrap());
                for job in waiting.drain(..).chain(std::iter::from_fn(|| queue.pop_delivery())) {
                    if (!is_last_round || start.elapsed() < INVOCATION) && busy.insert(job.line()) {
                        running.push(deliver(job));
                    } else {
                        self.deliveries.lock().unwrap().push_back(job);
                    }
                }
                if running.is_empty() && is_last_round {
                    return;
                }
                let glance = Duration::from_millis(200);
                match timeout(glance, running.next()).await {
                    Ok(Some(line)) => drop(busy.remove(&line)),
                    Ok(None) => sleep(glance).await,
                    Err(_) => {}
                }
            }
        };
        let (took, ()) = join(checks, deliveries).await;
        tokio::time::sleep_until(start + INVOCATION).await;
        took
    }

    /// Sweeps, and ticks until nothing is pending.
    pub(super) async fn settle(&self) {
        for minute in 0..150 {
            self.minute(minute % 15 == 0).await;
            let mut is_pending = false;
            for cluster in self.pipeline.store.list().await.unwrap() {
                is_pending |= !self.pipeline.store.get(&cluster).await.unwrap().unwrap().pending.is_empty();
            }
            if !is_pending {
                return;
            }
        }
        panic!("messages are still pending after hours");
    }
}

impl Clock for World {
    fn now(&self) -> Timestamp {
        Sample::TODAY + self.started.elapsed()
    }
}

impl Lanes for World {
    async fn free_at(&self, lane: &str) -> Result<Option<Timestamp>, PortError> {
        self.slowly(async { Ok(self.lanes.lock().unwrap().get(lane).copied()) }).await
    }

    async fn claim(&self, lane: &str, free_by: Timestamp, until: Timestamp) -> Result<bool, PortError> {
        self.writes.fetch_add(1, Relaxed);
        let claim = async {
            let mut lanes = self.lanes.lock().unwrap();
            let is_free = lanes.get(lane).is_none_or(|free_at| *free_at <= free_by);
            lanes.extend(is_free.then(|| (lane.to_owned(), until)));
            Ok(is_free)
        };
        self.slowly(claim).await
    }
}

impl Store for World {
    async fn get(&self, cluster: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        self.slowly(self.pipeline.store.get(cluster)).await
    }

    async fn put(&self, state: &ClusterState, expected: Option<u64>) -> Result<(), StoreError> {
        self.write(self.pipeline.store.put(state, expected)).await
    }

    async fn delete(&self, cluster: &ClusterId, expected: u64) -> Result<(), StoreError> {
        self.write(self.pipeline.store.delete(cluster, expected)).await
    }

    async fn list(&self) -> Result<Vec<ClusterId>, StoreError> {
        self.pipeline.store.list().await
    }

    async fn visit_held(&self, visit: impl FnMut(ClusterId, Vec<Held>) + Send) -> Result<(), StoreError> {
        self.slowly(self.pipeline.store.visit_held(visit)).await
    }

    async fn list_due(&self, now: Timestamp) -> Result<Vec<Due>, StoreError> {
        self.pipeline.store.list_due(now).await
    }
}

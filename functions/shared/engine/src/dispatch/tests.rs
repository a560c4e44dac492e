use std::{sync::Mutex, time::Duration};

use eks_vigil_core::alert::Held;
use eks_vigil_core::{
    alert::ClusterState,
    snapshot::{Cause, Failure, UpdateTarget},
};
use futures::future::BoxFuture;
use jiff::SignedDuration;
use serde_json::json;

use super::{event::tests::sample, *};
use crate::{
    memory::{ManualClock, MemoryQueue, MemoryStore, Recorder},
    ports::Metric,
};

const HOME: &str = "111122223333";
const OTHER: &str = "444455556666";

fn id(account: &str, region: &str, name: &str) -> ClusterId {
    ClusterId::new("aws", account, region, name).unwrap()
}

/// Watches us-east-1 and eu-west-1 of its accounts, but no cluster called `excluded`.
#[derive(Default)]
struct Fleet {
    accounts: Vec<String>,
    clusters: Vec<ClusterId>,
    /// "accounts", an account or a region.
    denied: &'static str,
    hanging: &'static str,
    asked: Mutex<Vec<String>>,
}

impl Fleet {
    async fn answer<T>(&self, place: &str, answer: T) -> Result<T, Failure> {
        self.asked.lock().unwrap().push(place.to_owned());
        tokio::time::sleep(Duration::from_secs(if place == self.hanging { 3600 } else { 1 })).await;
        if place == self.denied { Err(Failure::new(Cause::Denied, "denied")) } else { Ok(answer) }
    }
}

impl Listing for Fleet {
    async fn accounts(&self) -> Result<Vec<String>, Failure> {
        self.answer("accounts", self.accounts.clone()).await
    }

    async fn regions(&self, account: &str) -> Result<Vec<String>, Failure> {
        self.answer(account, vec!["eu-west-1".into(), "us-east-1".into()]).await
    }

    async fn cluster_names(&self, account: &str, region: &str) -> Result<Vec<String>, Failure> {
        let here = self.clusters.iter().filter(|id| id.account() == account && id.region() == region);
        self.answer(region, here.map(|id| id.name().to_owned()).collect()).await
    }

    async fn may_cover(&self, cluster: &ClusterId) -> bool {
        cluster.name() != "excluded"
    }
}

/// Refuses the jobs of a cluster called `refused`.
struct Queue(MemoryQueue);

impl JobQueue for Queue {
    async fn send(&self, jobs: &[QueuedJob]) -> Result<(), PortError> {
        if jobs.iter().any(|queued| queued.job.cluster.name() == "refused") {
            return Err(PortError::new("sqs:SendMessage", "refused"));
        }
        self.0.send(jobs).await
    }

    async fn send_deliveries(&self, jobs: &[QueuedJob<crate::ports::DeliveryJob>]) -> Result<(), PortError> {
        self.0.send_deliveries(jobs).await
    }
}

impl DiscoveryQueue for Mutex<Vec<DiscoveryJob>> {
    fn send<'a>(&'a self, jobs: &'a [DiscoveryJob]) -> BoxFuture<'a, Result<(), PortError>> {
        self.lock().unwrap().extend_from_slice(jobs);
        Box::pin(async { Ok(()) })
    }
}

/// A table that cannot be read.
struct Unlistable;

fn unavailable<T>() -> Result<T, StoreError> {
    Err(PortError::new("dynamodb:Scan", "unavailable").into())
}

impl Store for Unlistable {
    async fn get(&self, _: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        unavailable()
    }

    async fn put(&self, _: &ClusterState, _: Option<u64>) -> Result<(), StoreError> {
        unavailable()
    }

    async fn delete(&self, _: &ClusterId, _: u64) -> Result<(), StoreError> {
        unavailable()
    }

    async fn list(&self) -> Result<Vec<ClusterId>, StoreError> {
        unavailable()
    }

    async fn visit_held(&self, _: impl FnMut(ClusterId, Vec<Held>) + Send) -> Result<(), StoreError> {
        unavailable()
    }

    async fn list_due(&self, _: jiff::Timestamp) -> Result<Vec<Due>, StoreError> {
        unavailable()
    }
}

struct World {
    fleet: Fleet,
    store: MemoryStore,
    queue: Queue,
    metrics: Recorder<Metric>,
    clock: ManualClock,
}

fn deadline() -> Instant {
    Instant::now() + Duration::from_secs(300)
}

impl World {
    async fn new(listed: &[ClusterId], stored: &[ClusterId]) -> Self {
        let clock = ManualClock::new("2026-09-01T10:00:00Z".parse().unwrap());
        let store = MemoryStore::default();
        for cluster in stored {
            store.put(&ClusterState::new(cluster.clone()), None).await.unwrap();
        }
        let fleet = Fleet { accounts: vec![HOME.into(), OTHER.into()], clusters: listed.to_vec(), ..Fleet::default() };
        Self { fleet, store, queue: Queue(MemoryQueue::new(clock.clone())), metrics: Recorder::default(), clock }
    }

    fn dispatcher(&self) -> Dispatcher<'_, Fleet, MemoryStore, Queue, Recorder<Metric>> {
        let Self { fleet: listing, store, queue, metrics, clock } = self;
        Dispatcher { partition: "aws", listing, store, queue, metrics, clock, discovery_queue: None }
    }

    /// The jobs that the event gives.
    async fn on(&self, event: &Value) -> Vec<String> {
        self.dispatcher().handle(event, deadline()).await.unwrap();
        self.jobs()
    }

    fn jobs(&self) -> Vec<String> {
        let describe = |job: Job| format!("{}{}", job.cluster.name(), if job.out_of_scope { " (left)" } else { "" });
        let mut jobs: Vec<_> = std::iter::from_fn(|| self.queue.0.pop()).map(describe).collect();
        jobs.sort();
        jobs
    }

    fn metrics(&self) -> Vec<String> {
        self.metrics.take().iter().map(|metric| format!("{} {}", metric.name, metric.value)).collect()
    }
}

async fn mixed_fleet() -> World {
    let [known, new] = [id(HOME, "us-east-1", "known"), id(OTHER, "eu-west-1", "new")];
    let stored = [
        known.clone(),
        id(HOME, "us-east-1", "deleted"),
        id(HOME, "us-east-1", "excluded"),
        id(HOME, "ap-south-1", "old-region"),
        id("777788889999", "us-east-1", "old-account"),
    ];
    World::new(&[known, new], &stored).await
}

const WHOLE_SWEEP: [&str; 6] =
    ["deleted", "excluded (left)", "known", "new", "old-account (left)", "old-region (left)"];

#[tokio::test(start_paused = true)]
async fn a_sweep_covers_listed_and_stored_clusters_and_says_which_have_left() {
    let world = mixed_fleet().await;
    assert_eq!(world.on(&sample("sweep")).await, WHOLE_SWEEP);
    assert_eq!(world.metrics(), ["ClustersDiscovered 2", "DiscoveryErrors 0"]);
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_fails_or_hangs_takes_nothing_out_of_scope() {
    for (place, jobs, discovered, errors) in [
        ("accounts", "deleted, excluded (left), known, old-account, old-region", 0, 1),
        (HOME, "deleted, excluded (left), known, new, old-account (left), old-region", 1, 1),
        ("us-east-1", "deleted, excluded (left), known, new, old-account (left), old-region (left)", 1, 2),
    ] {
        for (denied, hanging) in [(place, ""), ("", place)] {
            let mut world = mixed_fleet().await;
            (world.fleet.denied, world.fleet.hanging) = (denied, hanging);
            let deadline = deadline();
            assert_eq!(world.on(&sample("sweep")).await.join(", "), jobs);
            assert!(Instant::now() < deadline);
            assert_eq!(
                world.metrics(),
                [format!("ClustersDiscovered {discovered}"), format!("DiscoveryErrors {errors}")]
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn discovery_jobs_give_the_same_sweep_without_the_table() {
    let (mut world, handed) = (mixed_fleet().await, Mutex::new(Vec::new()));
    let dispatcher = Dispatcher { discovery_queue: Some(&handed), ..world.dispatcher() };
    dispatcher.handle(&sample("sweep"), deadline()).await.unwrap();
    assert_eq!(*world.fleet.asked.lock().unwrap(), ["accounts"]);

    world.store = MemoryStore::default();
    let handed = handed.into_inner().unwrap();
    // A standard queue may deliver a job twice.
    for job in handed.iter().chain(&handed) {
        world.dispatcher().discover(job.clone(), deadline()).await.unwrap();
    }
    assert_eq!(world.jobs(), WHOLE_SWEEP);
}

#[tokio::test(start_paused = true)]
async fn an_account_with_too_many_clusters_to_carry_looks_them_up() {
    let stored: Vec<_> = (0..1001).map(|n| id(HOME, "ap-southeast-1", &format!("{n:0100}"))).collect();
    let fullest = DiscoveryJob::new("sweep", HOME.into(), stored[1..].to_vec());
    assert!(fullest.stored.is_some() && serde_json::to_vec(&fullest).unwrap().len() < 200_000);

    let world = World::new(&[], &stored).await;
    let job = DiscoveryJob::new("sweep", HOME.into(), stored);
    assert_eq!(job.stored, None);
    world.dispatcher().discover(job, deadline()).await.unwrap();
    assert_eq!(world.jobs().len(), 1001);
}

#[tokio::test(start_paused = true)]
async fn two_hundred_accounts_are_listed_side_by_side() {
    let accounts: Vec<_> = (0..200).map(|n| format!("{n:012}")).collect();
    let clusters: Vec<_> = (0..2000).map(|n| id(&accounts[n % 200], "us-east-1", &format!("c{n}"))).collect();
    let mut world = World::new(&clusters, &[]).await;
    world.fleet.accounts = accounts;
    let start = Instant::now();
    assert_eq!(world.on(&sample("sweep")).await.len(), 2000);
    // The clock is virtual and each listing takes a second, so this is the depth: 1, then 2 for each of 13 waves.
    assert_eq!(start.elapsed().as_secs(), 27);
}

#[tokio::test(start_paused = true)]
async fn a_refused_job_fails_the_event_after_the_others_are_queued() {
    let world = World::new(&[id(HOME, "us-east-1", "refused"), id(OTHER, "us-east-1", "fine")], &[]).await;
    let outcome = world.dispatcher().handle(&sample("sweep"), deadline()).await;
    assert!(matches!(outcome, Err(DispatchError::Queue(_))));
    assert_eq!(world.jobs(), ["fine"]);
    assert_eq!(world.metrics(), ["ClustersDiscovered 2", "DiscoveryErrors 1"]);
}

#[tokio::test(start_paused = true)]
async fn without_the_table_the_listed_clusters_are_still_queued() {
    let world = mixed_fleet().await;

    let Dispatcher { partition, listing, queue, metrics, clock, discovery_queue, .. } = world.dispatcher();
    let store = &Unlistable;
    let dispatcher = Dispatcher { partition, listing, store, queue, metrics, clock, discovery_queue };
    let outcome = Box::pin(dispatcher.handle(&sample("sweep"), deadline())).await;
    assert!(matches!(outcome, Err(DispatchError::Store(_))));
    assert_eq!(world.jobs(), ["known", "new"]);
    assert_eq!(world.metrics(), ["ClustersDiscovered 2", "DiscoveryErrors 1"]);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_event_is_dropped_but_the_end_of_an_update_is_not() {
    let world = World::new(&[], &[]).await;
    assert_eq!(world.on(&sample("eks-cluster-update-started")).await, ["prod"]);
    assert!(world.on(&sample("eks-cluster-update-started")).await.is_empty());
    world.dispatcher().handle(&sample("eks-cluster-update-succeeded"), deadline()).await.unwrap();
    assert_eq!(world.queue.0.pop().unwrap().update.unwrap().target, UpdateTarget::Cluster);
    assert_eq!(world.on(&sample("health-planned-lifecycle")).await, ["prod", "staging"]);
    assert!(world.metrics().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_event_without_a_cluster_sweeps_only_its_region() {
    let world = mixed_fleet().await;
    let mut event = sample("eks-addon-health-degraded");
    event["resources"] = json!([]);
    assert_eq!(world.on(&event).await, ["deleted", "excluded (left)", "known"]);
    assert_eq!(*world.fleet.asked.lock().unwrap(), ["accounts", HOME, "us-east-1"]);
    assert!(world.metrics().is_empty());
}

#[tokio::test(start_paused = true)]
async fn events_from_outside_the_fleet_reach_no_account() {
    let world = mixed_fleet().await;
    let mut event = sample("eks-addon-health-degraded");
    event["account"] = json!("777788889999");
    for resources in [json!([id("777788889999", "us-east-1", "a"), id(HOME, "us-east-1", "excluded")]), json!([])] {
        event["resources"] = resources;
        assert!(world.on(&event).await.is_empty());
    }
    assert!(world.on(&json!({"hello": "world"})).await.is_empty());
    assert!(world.fleet.asked.lock().unwrap().iter().all(|place| place == "accounts"));
}

#[tokio::test(start_paused = true)]
async fn an_event_whose_scope_cannot_be_told_is_left_to_the_sweep_and_counted() {
    let mut world = mixed_fleet().await;
    world.fleet.denied = "accounts";
    assert!(world.on(&sample("eks-cluster-update-started")).await.is_empty());
    assert_eq!(world.metrics(), ["DiscoveryErrors 1"]);
}

#[tokio::test(start_paused = true)]
async fn the_tick_queues_each_due_time_once() {
    let (world, minute) = (World::new(&[], &[]).await, SignedDuration::from_mins(1));
    let mut state = ClusterState::new(id(HOME, "us-east-1", "prod"));
    let mut expected = None;
    for _ in 0..2 {
        state.due_at = Some(world.clock.now() + minute);
        world.store.put(&state, expected.replace(state.revision)).await.unwrap();
        let mut queued = Vec::new();
        for _ in 0..3 {
            world.dispatcher().handle(&sample("tick"), deadline()).await.unwrap();
            queued.push(world.queue.0.pop().map(|job| job.from_tick));
            world.clock.advance(minute);
        }
        assert_eq!(queued, [None, Some(true), None]);
    }
}

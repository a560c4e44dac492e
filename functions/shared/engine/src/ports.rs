//! What the check loop and dispatch need from the world. AWS stands behind these in the Lambdas, and memory in the demo.

use std::error::Error;

use eks_vigil_core::alert::{ClusterState, DueFor, EncodingError, Held, Message};
use eks_vigil_core::snapshot::{UpdateHint, UpdateLogs};
use eks_vigil_core::{ClusterId, Minor, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use tokio::time::Instant;

use crate::destinations::Destination;

/// A call to a service that failed.
#[derive(Debug, thiserror::Error)]
#[error("{operation} failed")]
pub struct PortError {
    operation: &'static str,
    source: Box<dyn Error + Send + Sync>,
}

impl PortError {
    /// `operation` is the action, such as `sns:Publish`. A string will do as the source.
    pub fn new(operation: &'static str, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { operation, source: source.into() }
    }
}

pub trait Clock: Sync {
    fn now(&self) -> Timestamp;
}

#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// Asks for one cluster to be checked. It says where to look, never what will be found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub schema: u32,
    pub cluster: ClusterId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<UpdateHint>,
    /// The config, or a listing that succeeded, showed the cluster's account or region to be out of scope.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub out_of_scope: bool,
    /// The tick sent it, for the sake of a stored item. Such a job never takes up a cluster that has been closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_tick: bool,
}

impl Job {
    /// The newest format that this release reads, and the one that it writes.
    pub const SCHEMA: u32 = 1;

    pub fn new(cluster: ClusterId) -> Self {
        Self { schema: Self::SCHEMA, cluster, update: None, out_of_scope: false, from_tick: false }
    }
}

/// Asks for messages that have had to wait to be sent. These jobs have a queue of their own, so waiting costs no check.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum DeliveryJob {
    /// Those of every route that have waited for their groups.
    Groups { schema: u32, send_groups: bool },
    /// One cluster's pages for a route, or else its other messages.
    Messages { schema: u32, deliver: ClusterId, route: String, pages: bool },
}

impl DeliveryJob {
    pub const GROUPS: Self = Self::Groups { schema: Job::SCHEMA, send_groups: true };

    /// Jobs in the same line run one after another, and lines run side by side.
    pub fn line(&self) -> String {
        match self {
            Self::Groups { .. } => "groups".to_owned(),
            Self::Messages { route, pages, .. } => format!("{route}/{}", if *pages { "pages" } else { "others" }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuedJob<J = Job> {
    pub job: J,
    /// The queue drops a job whose id it has seen in the last five minutes.
    pub deduplication_id: String,
}

pub trait JobQueue: Sync {
    /// Tries every job, and fails if any was not accepted. One cluster's jobs stay in order.
    fn send(&self, jobs: &[QueuedJob]) -> impl Future<Output = Result<(), PortError>> + Send;

    fn send_deliveries(&self, jobs: &[QueuedJob<DeliveryJob>]) -> impl Future<Output = Result<(), PortError>> + Send;
}

#[derive(Clone, Copy, Debug)]
pub struct ObserveRequest<'a> {
    pub cluster: &'a ClusterId,
    /// What earlier checks learnt of its updates. The snapshot's `updates` holds these too, brought up to date.
    pub updates: &'a UpdateLogs,
    pub hints: &'a [UpdateHint],
    /// A source that has not answered by then has failed.
    pub deadline: Instant,
}

#[derive(Clone, Debug)]
pub enum Observation {
    /// Any of its sources may have failed, `cluster` included.
    Seen(Box<Snapshot>),
    /// `DescribeCluster` said that there is no such cluster. No other error counts.
    NotFound,
}

pub trait Observe: Sync {
    /// Reads one cluster. When its tags take it out of the fleet, the `cluster` source is all that is needed.
    fn observe(&self, request: ObserveRequest<'_>) -> impl Future<Output = Observation> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the item was changed by another writer")]
    Conflict,
    #[error("the stored item cannot be used")]
    Encoding(#[from] EncodingError),
    #[error(transparent)]
    Call(#[from] PortError),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Due {
    pub cluster: ClusterId,
    pub at: Timestamp,
    pub reason: DueFor,
}

/// One item for each cluster: the bytes of `ClusterState::encode`, beside its `revision` and `due_at`.
pub trait Store: Sync {
    /// A consistent read.
    fn get(&self, cluster: &ClusterId) -> impl Future<Output = Result<Option<ClusterState>, StoreError>> + Send;

    /// Writes only if the stored revision is `expected`, or for `None` if there is no item. Otherwise `Conflict`.
    fn put(&self, state: &ClusterState, expected: Option<u64>) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Deletes only if the stored revision is `expected`. Otherwise `Conflict`.
    fn delete(&self, cluster: &ClusterId, expected: u64) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Every cluster that has an item, readable or not.
    fn list(&self) -> impl Future<Output = Result<Vec<ClusterId>, StoreError>> + Send;

    /// A consistent read of what waits for a group. An item that cannot be used is left out.
    fn visit_held(
        &self,
        visit: impl FnMut(ClusterId, Vec<Held>) + Send,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Those whose `due_at` is `now` or earlier.
    fn list_due(&self, now: Timestamp) -> impl Future<Output = Result<Vec<Due>, StoreError>> + Send;
}

pub type Pieces<'a> = Box<dyn Iterator<Item = Result<String, PortError>> + Send + 'a>;

/// Where snapshots and reports are kept. A key holds only letters, digits and `-_./`.
pub trait Bucket: Sync {
    fn name(&self) -> &str;

    /// `None` when there is no such object.
    fn read(&self, key: &str) -> impl Future<Output = Result<Option<Vec<u8>>, PortError>> + Send;

    fn keys(&self, prefix: &str) -> impl Future<Output = Result<Vec<String>, PortError>> + Send;

    fn write(&self, key: &str, bytes: &[u8]) -> impl Future<Output = Result<(), PortError>> + Send;

    /// Writes the same text to each key, without holding all of it. If a piece fails, no key changes.
    fn write_pieces(&self, keys: &[String], pieces: Pieces<'_>) -> impl Future<Output = Result<(), PortError>> + Send;

    fn remove(&self, key: &str) -> impl Future<Output = Result<(), PortError>> + Send;
}

#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct DeliveryError {
    pub retry: Retry,
    #[source]
    pub error: PortError,
}

/// Whether sending the same message again can succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Retry {
    /// The destination was busy, down or out of reach.
    Soon,
    /// It asked for this pause.
    After(std::time::Duration),
    /// It is gone, or refuses the sender.
    AfterRepair,
    /// It refuses this message for its content.
    Never,
}

/// Named times that every running check shares.
pub trait Lanes: Sync {
    /// `None` for a lane that was never used.
    fn free_at(&self, lane: &str) -> impl Future<Output = Result<Option<Timestamp>, PortError>> + Send;

    /// Makes the lane busy until `until`, if it is free by `free_by`. A lane that was never used is free.
    fn claim(
        &self,
        lane: &str,
        free_by: Timestamp,
        until: Timestamp,
    ) -> impl Future<Output = Result<bool, PortError>> + Send;
}

pub trait MessagePublisher: Sync {
    /// Puts the message into the destination's form, and sends it there.
    fn publish(
        &self,
        destination: &Destination,
        message: &Message,
    ) -> impl Future<Output = Result<(), DeliveryError>> + Send;
}

/// The variants are spelt as CloudWatch shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumIter)]
pub enum MetricName {
    CriticalFindings,
    WarningFindings,
    SelfManagedAddons,
    PlatformVersionLag,
    NodeSkew,
    NewPages,
    ChecksCompleted,
    BlindChecks,
    FailedSources,
    ClustersDiscovered,
    DiscoveryErrors,
    PublishErrors,
    MessagesSetAside,
    SnapshotErrors,
    ReportsCompleted,
    Clusters,
    ExtendedSupportClusters,
    ExtendedSupportMonthlyCost,
    DaysToForcedUpgrade,
    StageClusters,
    StageDone,
    StageLate,
}

/// One sample of one series. The publisher adds the dimension `Deployment` to each.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    pub name: MetricName,
    pub value: u32,
    /// Gives the dimensions `Account`, `Region` and `Cluster`.
    pub cluster: Option<ClusterId>,
    /// Gives the dimension `Version`.
    pub version: Option<Minor>,
    /// Gives the dimension `Stage`.
    pub stage: Option<String>,
}

impl Metric {
    pub fn fleet_wide(name: MetricName, value: impl TryInto<u32>) -> Self {
        Self { name, value: value.try_into().unwrap_or(u32::MAX), cluster: None, version: None, stage: None }
    }
}

pub trait MetricPublisher: Sync {
    fn publish(&self, metrics: &[Metric]) -> impl Future<Output = Result<(), PortError>> + Send;
}

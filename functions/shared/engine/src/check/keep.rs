//! Keeps each cluster's newest snapshot in the bucket. Nothing here may hold up or fail an alert.

use std::time::Duration;

use eks_vigil_core::alert::{ClusterState, Kept};
use eks_vigil_core::snapshot::SnapshotFile;
use eks_vigil_core::text::error_chain;
use eks_vigil_core::{ClusterId, Snapshot};
use jiff::SignedDuration;
use tokio::time::{Instant, timeout_at};

use crate::ports::{Bucket, PortError};
use crate::report::snapshot_key;

/// Every interval of the sweep divides an hour, so an unchanged snapshot is written hourly even if a check is early.
const REFRESH: SignedDuration = SignedDuration::from_mins(50);
/// A function in a VPC may have no route to S3.
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) enum SnapshotWrite {
    Write(Vec<u8>),
    Remove,
}

impl SnapshotWrite {
    /// `digest` is the gist of its assessment: each write is paid for, and nodes come and go all day.
    ///
    /// Notes the write in the state before it is made, which saves a second write to the table.
    pub(super) fn of(state: &mut ClusterState, snapshot: &Snapshot, digest: String) -> Option<Self> {
        let now = state.checked_at?;
        if state.kept.as_ref().is_some_and(|kept| kept.digest == digest && now.duration_since(kept.at).abs() < REFRESH)
        {
            return None;
        }
        state.kept = Some(Kept { digest, at: now });
        serde_json::to_vec(&SnapshotFile::new(snapshot, now)).ok().map(Self::Write)
    }

    /// Whether it worked.
    pub(super) async fn apply(&self, bucket: &impl Bucket, cluster: &ClusterId, deadline: Instant) -> bool {
        let key = snapshot_key(cluster);
        let work = async {
            match self {
                Self::Write(bytes) => bucket.write(&key, bytes).await,
                Self::Remove => bucket.remove(&key).await,
            }
        };
        let outcome = timeout_at(deadline.min(Instant::now() + WRITE_TIMEOUT), work).await;
        let outcome = outcome.unwrap_or_else(|_| Err(PortError::new("the call to S3", "no answer in time")));
        outcome.inspect_err(|error| tracing::warn!(error = error_chain(error), "the bucket is out of date")).is_ok()
    }
}

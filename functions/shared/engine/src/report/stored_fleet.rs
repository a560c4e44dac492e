//! Judges an installation's clusters from the snapshots in its bucket, with no access to any of them.

use eks_vigil_core::alert::ClusterState;
use eks_vigil_core::snapshot::{FILE_SUFFIX, FILE_VERSION, SnapshotFile};
use eks_vigil_core::text::{error_chain, span};
use eks_vigil_core::{Assessment, ClusterId, CoverageState, ReportError, Snapshot};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use crate::ports::{Bucket, Store};

pub const SNAPSHOTS: &str = "snapshots/";
/// Each is written at least hourly.
const STALE: SignedDuration = SignedDuration::from_hours(2);
/// Longer than a check lasts.
const BEING_WRITTEN: SignedDuration = SignedDuration::from_mins(2);
const AT_ONCE: usize = 16;

pub fn snapshot_key(cluster: &ClusterId) -> String {
    format!("{SNAPSHOTS}{}/{}/{}{FILE_SUFFIX}", cluster.account(), cluster.region(), cluster.name())
}

pub fn cluster_at(key: &str, partition: &str) -> Option<ClusterId> {
    let (account, rest) = key.strip_prefix(SNAPSHOTS)?.strip_suffix(FILE_SUFFIX)?.split_once('/')?;
    let (region, name) = rest.split_once('/')?;
    ClusterId::new(partition, account, region, name).ok()
}

/// Why what was read at that time proves nothing now, if that is so.
pub fn staleness(read_at: Timestamp, now: Timestamp) -> Option<String> {
    let age = now.duration_since(read_at);
    (age > STALE).then(|| format!("The cluster was last read {} ago.", span(age)))
}

pub struct StoredFleet<'a, S, B> {
    /// Without it there are no silences but the config's.
    pub store: Option<&'a S>,
    pub bucket: &'a B,
    pub now: Timestamp,
}

impl<S: Store, B: Bucket> StoredFleet<'_, S, B> {
    /// A cluster with no usable snapshot comes to `judge` with nothing read.
    ///
    /// `judge` is given the time of a snapshot that is not stale. A check writes another when the findings change, and by
    /// a later clock a node that was only leaving would look stuck.
    pub async fn run(
        &self,
        clusters: Vec<ClusterId>,
        judge: impl Fn(&Snapshot, Option<&ClusterState>, Timestamp) -> Assessment,
    ) -> (Vec<Assessment>, Vec<ReportError>) {
        let (mut assessments, mut errors) = (Vec::new(), Vec::new());
        let read = |id| async move {
            let (state, file) = futures::join!(self.state(&id), self.snapshot(&id));
            (id, state, file)
        };
        let mut reads = stream::iter(clusters).map(read).buffer_unordered(AT_ONCE);
        while let Some((id, state, file)) = reads.next().await {
            let mut faults = Vec::new();
            let state = match state {
                Ok(None) if self.store.is_some() => continue,
                Ok(Some(state)) if state.closed => continue,
                Ok(state) => state,
                Err(fault) => {
                    faults.push(fault);
                    None
                }
            };
            let (snapshot, time) = match file {
                Ok(SnapshotFile { scanned_at, mut snapshot, .. }) => {
                    snapshot.stale = staleness(scanned_at, self.now);
                    if snapshot.stale.is_some() {
                        faults.push(format!("its snapshot is {} old", span(self.now.duration_since(scanned_at))));
                    } else if state.as_ref().is_some_and(|state| is_superseded(scanned_at, state, self.now)) {
                        faults.push("the snapshot of its last check is not in the bucket".to_owned());
                        snapshot.stale = Some("A later check could not replace this snapshot.".to_owned());
                    }
                    let time = if snapshot.stale.is_some() { self.now } else { scanned_at };
                    (snapshot, time)
                }
                Err(fault) => {
                    faults.push(fault);
                    (Snapshot { name: id.name().to_owned(), id: Some(id.clone()), ..Snapshot::default() }, self.now)
                }
            };
            let mut assessment = judge(&snapshot, state.as_ref(), time);
            for fault in faults {
                assessment.coverage.state = CoverageState::Incomplete;
                errors.push(ReportError::about(&assessment, &fault));
            }
            assessments.push(assessment);
        }
        (assessments, errors)
    }

    async fn state(&self, id: &ClusterId) -> Result<Option<ClusterState>, String> {
        let Some(store) = self.store else { return Ok(None) };
        store.get(id).await.map_err(|error| format!("its silences cannot be read: {}", error_chain(&error)))
    }

    async fn snapshot(&self, id: &ClusterId) -> Result<SnapshotFile<Snapshot>, String> {
        let unreadable = |why: String| format!("its snapshot cannot be read: {why}");
        let bytes = self.bucket.read(&snapshot_key(id)).await.map_err(|error| unreadable(error_chain(&error)))?;
        let bytes = bytes.ok_or("the bucket has no snapshot of it")?;
        match serde_json::from_slice::<SnapshotFile<Snapshot>>(&bytes) {
            Ok(file) if file.version > FILE_VERSION => Err(unreadable("a newer eks-vigil wrote it".to_owned())),
            Ok(file) if file.snapshot.id.as_ref() != Some(id) => Err(unreadable("it is of another cluster".to_owned())),
            file => file.map_err(|error| unreadable(error.to_string())),
        }
    }
}

/// A check notes its snapshot in the table before it writes it, and takes the note back if that fails.
fn is_superseded(scanned_at: Timestamp, state: &ClusterState, now: Timestamp) -> bool {
    match &state.kept {
        Some(kept) => scanned_at < kept.at && now.duration_since(kept.at) > BEING_WRITTEN,
        None => Some(scanned_at) < state.checked_at,
    }
}

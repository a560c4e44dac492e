//! Publishes what a committed state has pending, and clears what went out.

use eks_vigil_core::alert::ClusterState;
use futures::future::join;

use super::{CheckError, Checker, Judged, TimeBudget};
use crate::delivery;
use crate::ports::{Bucket, JobQueue, Lanes, MessagePublisher, Metric, MetricName, MetricPublisher, Store};

impl<O, B: Bucket, S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, Q: JobQueue>
    Checker<'_, O, B, S, P, M, Q>
{
    pub(super) async fn publish(&self, judged: Judged, deadline: TimeBudget) -> Result<(), CheckError> {
        let (Judged { mut state, mut samples, snapshot_write }, courier) = (judged, &self.courier);
        let keep = async { Some(snapshot_write?.apply(self.bucket?, &state.id, deadline.messages).await) };
        let (attempts, is_kept) = join(courier.offer(&state, deadline.messages), keep).await;
        let snapshot_failed = is_kept == Some(false);
        if samples.is_empty() && state.is_spent() && !snapshot_failed {
            return Ok(());
        }

        samples.extend(is_kept.map(|is_kept| Metric::fleet_wide(MetricName::SnapshotErrors, !is_kept)));
        samples.extend(delivery::metrics(&attempts, state.overdue(courier.clock.now())));
        samples.push(Metric::fleet_wide(MetricName::NewPages, state.pending_pages.values().sum::<usize>()));
        let is_measured = courier.measure(&samples, deadline.metrics).await;
        let pages: Vec<_> = if is_measured { state.pending_pages.keys().copied().collect() } else { Vec::new() };
        if state.is_spent() || (attempts.is_empty() && pages.is_empty() && !snapshot_failed) {
            return Ok(());
        }

        let clear = |state: &mut ClusterState| {
            let now = courier.clock.now();
            attempts.iter().for_each(|attempt| state.record(&attempt.id, &attempt.fate, now));
            // The next check is to write it again.
            state.kept.take_if(|_| snapshot_failed);
            state.clear_pages(&pages, now);
            Some(())
        };
        if courier.edit(&mut state, clear).await.map_err(CheckError::Clear)?.is_some() {
            courier.call_jobs(&state, None).await.map_err(CheckError::Queue)?;
        }
        Ok(())
    }
}

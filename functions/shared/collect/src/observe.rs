//! The collector, as the check loop sees it.

use eks_vigil_core::Snapshot;
use eks_vigil_engine::deadline::Deadline;
use eks_vigil_engine::ports::{Observation, Observe, ObserveRequest};

use super::{Collected, Collector, KnownUpdates, Request};
use crate::aws::Regional;

/// A cluster that is years old is caught up with over its first few checks.
const MOST_NEW_UPDATES: usize = 50;

impl Observe for Collector {
    async fn observe(&self, request: ObserveRequest<'_>) -> Observation {
        let (id, deadline) = (request.cluster, Deadline::at(request.deadline));
        let session = match deadline.limit("signing in", self.aws.session(id.account(), &self.setup.config.fleet)).await
        {
            Ok(session) => session,
            Err(failure) => {
                let mut snapshot = Snapshot::unreadable(id, failure);
                snapshot.updates.data.clone_from(request.updates);
                return Observation::Seen(Box::new(snapshot));
            }
        };
        let updates = KnownUpdates { logs: request.updates, hints: request.hints, most_new: MOST_NEW_UPDATES };
        let request = Request { name: id.name(), account: Some(id.account()), selectors: true, updates: Some(updates) };
        match self.collect(&Regional::new(&session, id.region()).until(deadline), request).await {
            Collected::Seen(snapshot) | Collected::Excluded(snapshot) => Observation::Seen(snapshot),
            Collected::NotFound => Observation::NotFound,
        }
    }
}

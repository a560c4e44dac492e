//! Collect, evaluate, step: from a stored state to the next one.

use eks_vigil_core::alert::{self, Audience, ClusterState, Seen, Settings};
use eks_vigil_core::snapshot::{Cause, Failure, Tags, UpdateHint, UpdateLogs};
use eks_vigil_core::{ClusterId, Policy, Snapshot, evaluate, verdict::plan};
use jiff::Timestamp;
use tokio::time::timeout_at;

use super::{Checker, Judged, SnapshotWrite, TimeBudget, metrics};
use crate::config::{Route, Target};
use crate::ports::{Job, Observation, Observe, ObserveRequest};

/// What the jobs of one cluster ask for together.
pub(super) struct Request {
    pub(super) cluster: ClusterId,
    hints: Vec<UpdateHint>,
    out_of_scope: bool,
    pub(super) from_tick: bool,
}

impl Request {
    pub(super) fn of(jobs: &[Job]) -> Option<Self> {
        let newest = jobs.last()?;
        Some(Self {
            cluster: newest.cluster.clone(),
            hints: jobs.iter().filter_map(|job| job.update.clone()).collect(),
            out_of_scope: newest.out_of_scope,
            from_tick: jobs.iter().all(|job| job.from_tick),
        })
    }
}

pub(super) enum Look {
    Seen(Box<Snapshot>),
    Deleted,
    OutOfScope,
}

impl<O: Observe, B, S, P, M, Q> Checker<'_, O, B, S, P, M, Q> {
    pub(super) async fn look(&self, request: &Request, state: &ClusterState, deadline: TimeBudget) -> Look {
        let only_to_deliver = state.closed && request.from_tick;
        let may_cover = self.config.fleet.may_cover(&Target::new(&request.cluster, &Tags::new()));
        if request.out_of_scope || only_to_deliver || !may_cover {
            return Look::OutOfScope;
        }
        let mut observation = self.observe(request, &state.known.updates, deadline).await;
        // The snapshot has been built on the remembered updates, which were another cluster's.
        if matches!(&observation, Observation::Seen(snapshot) if state.is_replaced_by(snapshot)) {
            observation = self.observe(request, &UpdateLogs::new(), deadline).await;
        }
        match observation {
            Observation::NotFound => Look::Deleted,
            Observation::Seen(snapshot) if self.is_left_out(&request.cluster, &snapshot) => Look::OutOfScope,
            Observation::Seen(snapshot) => Look::Seen(snapshot),
        }
    }

    pub(super) fn judge(&self, state: ClusterState, look: &Look) -> Judged {
        match look {
            Look::Seen(snapshot) => self.assess(state, snapshot),
            Look::Deleted => self.close(state, Seen::Deleted),
            Look::OutOfScope => self.close(state, Seen::OutOfScope),
        }
    }

    async fn observe(&self, request: &Request, updates: &UpdateLogs, deadline: TimeBudget) -> Observation {
        let cluster = &request.cluster;
        let request = ObserveRequest { cluster, updates, hints: &request.hints, deadline: deadline.sources };
        timeout_at(deadline.collector, self.observer.observe(request)).await.unwrap_or_else(|_| {
            let late = Failure::new(Cause::Unreachable, "the cluster could not be read in time");
            Observation::Seen(Box::new(Snapshot::unreadable(cluster, late)))
        })
    }

    /// Only tags that were just read can take a cluster out of the fleet.
    fn is_left_out(&self, cluster: &ClusterId, snapshot: &Snapshot) -> bool {
        snapshot.cluster.data.is_some() && !self.config.fleet.covers(&Target::new(cluster, snapshot.tags()))
    }

    fn assess(&self, state: ClusterState, snapshot: &Snapshot) -> Judged {
        let now = self.courier.clock.now();
        let (policy, tags) = self.config.policy_with(snapshot, Some(&state));
        let (policy, tags) = (Policy { judges_upgrade: true, ..policy }, tags.clone());
        let history = state.history(snapshot, now);
        let assessment = evaluate(snapshot, &policy, &history, now);
        let mut state = self.step(state, Seen::Cluster(snapshot, &assessment), &policy, &tags, now);
        for (source, error) in &state.failed_sources {
            tracing::warn!(source, error, "a source failed");
        }
        tracing::info!(findings = state.known.findings.len(), pending = state.pending.len(), "judged");
        let per_cluster = self.config.per_cluster_metrics(&Target::new(&state.id, &tags));
        let samples = metrics::of_check(&state, snapshot, &assessment, per_cluster);
        let snapshot_write = self.bucket.and_then(|_| {
            // One at a time, since each can take half of a small function's memory.
            let version = assessment.version;
            let gist = assessment.gist(state.known.completion.as_ref());
            drop(assessment);
            let plan = version.map(|it| plan::upgrade(snapshot, &policy, &history, it.next(), now).gist());
            SnapshotWrite::of(&mut state, snapshot, gist + &plan.unwrap_or_default())
        });
        Judged { state, samples, snapshot_write }
    }

    fn close(&self, state: ClusterState, seen: Seen) -> Judged {
        tracing::info!(reason = ?seen, findings = state.known.findings.len(), "not watched");
        let tags = state.known.tags.clone();
        let policy = self.config.policy(&Target::new(&state.id, &tags));
        let snapshot_write = state.checked_at.map(|_| SnapshotWrite::Remove);
        Judged {
            snapshot_write,
            state: self.step(state, seen, &policy, &tags, self.courier.clock.now()),
            samples: Vec::new(),
        }
    }

    fn step(&self, state: ClusterState, seen: Seen, policy: &Policy, tags: &Tags, now: Timestamp) -> ClusterState {
        let target = Target::new(&state.id, tags);
        let addresses: Vec<_> = self.courier.routes.iter().map(Route::address).collect();
        let audiences = self.courier.routes.iter().zip(&addresses).map(|(route, address)| Audience {
            route: &route.filter,
            address,
            selected: route.clusters.matches(&target),
        });
        let (audiences, counts_pages) = (audiences.collect::<Vec<_>>(), self.config.counts_pages(&target));
        let settings = Settings { policy, audiences: &audiences, counts_pages };
        alert::step(state, seen, &settings, now)
    }
}

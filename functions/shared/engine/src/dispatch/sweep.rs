//! Gives a job to every cluster that is listed or stored. A failure costs only its own part, and is counted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use eks_vigil_core::ClusterId;
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::text::error_chain;
use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{DiscoveryJob, DispatchError, Dispatcher, queued};
use crate::deadline::Deadline;
use crate::fleet::{ACCOUNTS_AT_ONCE, AccountListing, Listing, Walk};
use crate::ports::{Job, JobQueue, Metric, MetricName, MetricPublisher, Store};
use crate::probe::{ListingFailure, SweepProbe};

const REGIONS_AT_ONCE: usize = 8;

/// The work for one event, and the tally of how it went.
pub(super) struct Run<'a, L, S, Q, M> {
    pub(super) dispatcher: &'a Dispatcher<'a, L, S, Q, M>,
    pub(super) id: &'a str,
    /// Listings stop here, which leaves time to queue what is known.
    list_until: Deadline,
    discovered: AtomicUsize,
    jobs: AtomicUsize,
    errors: AtomicUsize,
    /// The first of the errors for which the event should be tried again.
    failure: OnceLock<DispatchError>,
    /// Where to note what is found, when a probe asks.
    pub(super) probe: Option<&'a Mutex<SweepProbe>>,
}

impl<'a, L: Listing, S: Store, Q: JobQueue, M: MetricPublisher> Run<'a, L, S, Q, M> {
    pub(super) fn new(dispatcher: &'a Dispatcher<'a, L, S, Q, M>, id: &'a str, deadline: Instant) -> Self {
        let list_until = Deadline::at(deadline - deadline.saturating_duration_since(Instant::now()) / 4);
        let (discovered, jobs, errors) = Default::default();
        Self { dispatcher, id, list_until, discovered, jobs, errors, failure: OnceLock::new(), probe: None }
    }

    fn note(&self, write: impl FnOnce(&mut SweepProbe)) {
        if let Some(probe) = self.probe {
            write(&mut probe.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }

    pub(super) async fn sweep(self) -> Result<(), DispatchError> {
        let (accounts, stored) = tokio::join!(self.accounts(), self.stored(|_| true));
        let mut by_account: BTreeMap<_, _> = accounts.iter().flatten().map(|id| (id.clone(), Vec::new())).collect();
        self.note(|probe| probe.accounts = by_account.len());
        let mut strays = Vec::new();
        for cluster in stored {
            by_account.get_mut(cluster.account()).unwrap_or(&mut strays).push(cluster);
        }
        self.enqueue(self.stored_jobs(strays, |_| accounts.is_some()).await).await;

        if let Some(queue) = self.dispatcher.discovery_queue
            && by_account.len() > 1
            && self.probe.is_none()
        {
            let jobs: Vec<_> =
                by_account.into_iter().map(|(id, stored)| DiscoveryJob::new(self.id, id, stored)).collect();
            match queue.send(&jobs).await {
                Ok(()) => tracing::info!(accounts = jobs.len(), "handed the accounts to the discovery queue"),
                Err(error) => self.fail(error.into()),
            }
            return self.finish(&[MetricName::DiscoveryErrors]).await;
        }
        let this = &self;
        let sweep = |(account, stored): (String, _)| async move { this.account(&account, stored, None).await };
        stream::iter(by_account).for_each_concurrent(ACCOUNTS_AT_ONCE, sweep).await;
        self.finish(&[MetricName::ClustersDiscovered, MetricName::DiscoveryErrors]).await
    }

    pub(super) async fn one_account(self, account: &str, stored: Option<Vec<ClusterId>>) -> Result<(), DispatchError> {
        let stored = match stored {
            Some(stored) => stored,
            None => self.stored(|cluster| cluster.account() == account).await,
        };
        self.account(account, stored, None).await;
        self.finish(&[MetricName::ClustersDiscovered, MetricName::DiscoveryErrors]).await
    }

    pub(super) async fn one_region(self, account: &str, region: &str) -> Result<(), DispatchError> {
        match self.accounts().await {
            Some(accounts) if accounts.contains(account) => {
                let stored = self.stored(|cluster| cluster.account() == account && cluster.region() == region).await;
                self.account(account, stored, Some(region)).await;
            }
            Some(_) => tracing::info!(account, region, "ignored an event from outside the fleet"),
            None => {}
        }
        self.finish_event().await
    }

    async fn account(&self, account: &str, stored: Vec<ClusterId>, only_region: Option<&str>) {
        let walk = Walk { only_region, regions_at_once: REGIONS_AT_ONCE, deadline: self.list_until };
        let (mut regions, mut listed) = (None, BTreeSet::new());
        match walk.account(self.dispatcher.listing, account).await {
            Ok(AccountListing { regions: in_scope, mut clusters }) => {
                regions = Some(in_scope);
                while let Some((region, names)) = clusters.next().await {
                    match self.covered(account, &region, names).await {
                        Ok(clusters) => listed.extend(clusters),
                        Err(failure) => self.count_failure(Some(account), Some(&region), &failure),
                    }
                }
            }
            Err(failure) => self.count_failure(Some(account), None, &failure),
        }
        self.discovered.fetch_add(listed.len(), Relaxed);
        self.note(|probe| probe.clusters.extend(listed.iter().cloned()));

        // A stored cluster that is not listed may be deleted, but only its check may say so.
        let unlisted = stored.into_iter().filter(|cluster| !listed.contains(cluster)).collect();
        let has_left = |cluster: &ClusterId| {
            regions.as_ref().is_some_and(|regions| !regions.iter().any(|region| region == cluster.region()))
        };
        let mut jobs = self.stored_jobs(unlisted, has_left).await;
        jobs.extend(listed.into_iter().map(Job::new));
        self.enqueue(jobs).await;
    }

    async fn stored_jobs(&self, clusters: Vec<ClusterId>, has_left: impl Fn(&ClusterId) -> bool) -> Vec<Job> {
        let mut jobs = Vec::new();
        for cluster in clusters {
            let out_of_scope = has_left(&cluster) || !self.dispatcher.listing.may_cover(&cluster).await;
            jobs.push(Job { out_of_scope, ..Job::new(cluster) });
        }
        jobs
    }

    pub(super) async fn accounts(&self) -> Option<BTreeSet<String>> {
        let accounts = self.list_until.limit("finding the accounts", self.dispatcher.listing.accounts()).await;
        accounts.map(BTreeSet::from_iter).inspect_err(|failure| self.count_failure(None, None, failure)).ok()
    }

    /// The listed clusters, less those that the selectors exclude whatever their tags.
    async fn covered(
        &self,
        account: &str,
        region: &str,
        names: Result<Vec<String>, Failure>,
    ) -> Result<Vec<ClusterId>, Failure> {
        let mut covered = Vec::new();
        for name in names? {
            let cluster = ClusterId::new(self.dispatcher.partition, account, region, &name);
            let cluster = cluster.map_err(|error| Failure::new(Cause::Other, format!("ListClusters: {error}")))?;
            if self.dispatcher.listing.may_cover(&cluster).await {
                covered.push(cluster);
            }
        }
        Ok(covered)
    }

    fn count_failure(&self, account: Option<&str>, region: Option<&str>, failure: &Failure) {
        tracing::error!(account, region, error = failure.message, "discovery failed");
        let (account, region) = (account.map(str::to_owned), region.map(str::to_owned));
        self.note(|probe| probe.failures.push(ListingFailure { account, region, failure: failure.clone() }));
        self.errors.fetch_add(1, Relaxed);
    }

    async fn stored(&self, wanted: impl Fn(&ClusterId) -> bool) -> Vec<ClusterId> {
        let stored = self.dispatcher.store.list().await.map_err(|error| self.fail(error.into()));
        stored.unwrap_or_default().into_iter().filter(wanted).collect()
    }

    pub(super) async fn enqueue(&self, jobs: Vec<Job>) {
        let jobs: Vec<_> = jobs.into_iter().map(|job| queued(job, self.id)).collect();
        if jobs.is_empty() {
            return;
        }
        match self.dispatcher.queue.send(&jobs).await {
            Ok(()) => _ = self.jobs.fetch_add(jobs.len(), Relaxed),
            Err(error) => self.fail(error.into()),
        }
    }

    fn fail(&self, error: DispatchError) {
        tracing::error!(error = error_chain(&error), "discovery failed");
        self.errors.fetch_add(1, Relaxed);
        self.failure.get_or_init(|| error);
    }

    /// An event sees only part of the fleet, so it publishes neither a count of clusters nor an all-clear.
    pub(super) async fn finish_event(self) -> Result<(), DispatchError> {
        let failed = self.errors.load(Relaxed) > 0;
        self.finish(if failed { &[MetricName::DiscoveryErrors] } else { &[] }).await
    }

    async fn finish(self, publish: &[MetricName]) -> Result<(), DispatchError> {
        let [discovered, jobs, errors] = [self.discovered, self.jobs, self.errors].map(AtomicUsize::into_inner);
        tracing::info!(discovered, jobs, errors, "dispatched");
        let value = |name| if name == MetricName::DiscoveryErrors { errors } else { discovered };
        let metrics: Vec<_> = publish.iter().map(|&name| Metric::fleet_wide(name, value(name))).collect();
        if !metrics.is_empty()
            && let Err(error) = self.dispatcher.metrics.publish(&metrics).await
        {
            tracing::error!(error = error_chain(&error), "the metrics were not published");
        }
        self.failure.into_inner().map_or(Ok(()), Err)
    }
}

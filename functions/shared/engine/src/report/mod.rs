//! The daily report: files in the bucket, fleet-wide metrics, and each week's digests.

mod digest;
mod question;
mod stored_fleet;

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_core::text::{date, error_chain};
use eks_vigil_core::{Baseline, ClusterId, Report};
use jiff::{SignedDuration, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::question::Question;
pub use self::stored_fleet::{SNAPSHOTS, StoredFleet, cluster_at, snapshot_key, staleness};
use crate::config::{Config, Route};
use crate::dispatch::Event;
use crate::ports::{Bucket, Clock, Lanes, MessagePublisher, Metric, MetricName, MetricPublisher, PortError, Store};
use crate::ports::{Pieces, StoreError};

#[derive(Debug, thiserror::Error)]
pub enum ReportingError {
    #[error("the table could not be read")]
    Store(#[from] StoreError),
    #[error(transparent)]
    Call(#[from] PortError),
}

/// A file's extension, and what makes its text.
pub type ReportFile = (&'static str, fn(&Report) -> Pieces<'_>);

pub struct Reporter<'a, S, P, M, B> {
    pub config: &'a Config,
    pub routes: &'a [Route],
    pub deployment: &'a str,
    pub files: &'a [ReportFile],
    pub store: &'a S,
    pub messages: &'a P,
    pub metrics: &'a M,
    pub bucket: &'a B,
    pub clock: &'a dyn Clock,
}

impl<S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, B: Bucket> Reporter<'_, S, P, M, B> {
    /// Any event makes a report, but only a `Scheduled Event` sends digests and leaves a baseline. Handling one twice does no harm.
    pub async fn handle(&self, payload: &Value) -> Result<(), ReportingError> {
        let now = Timestamp::from_second(self.clock.now().as_second()).unwrap_or_default();
        let stored_fleet = StoredFleet { store: Some(self.store), bucket: self.bucket, now };
        // The bucket is listed first, since a new cluster has its item before its snapshot.
        let (snapshots, watched) = (self.bucket.keys(SNAPSHOTS).await?, self.store.list().await?);
        self.remove_strays(snapshots, &watched).await;
        let rollout = self.config.rollout();
        let target = rollout.as_ref().map(|rollout| rollout.target);
        let question = Question {
            config: self.config,
            now,
            target,
            expected: None,
            changes: &[],
            invocation: None,
            baseline: None,
        };
        let judge = |snapshot: &_, state: Option<&_>, now| Question { now, ..question }.judge(snapshot, state).packed();
        let (clusters, errors) = stored_fleet.run(watched, judge).await;
        let mut report = Report::new(now, clusters, errors);
        rollout.iter().for_each(|rollout| report.follow(rollout, &[], true));
        if let Some(baseline) = self.last_week(now).await? {
            report.compare_with(&baseline);
        }
        for (extension, render) in self.files {
            let keys = [format!("reports/daily/{}.{extension}", date(now)), format!("reports/latest.{extension}")];
            self.bucket.write_pieces(&keys, render(&report)).await?;
        }
        // A report that follows the first apply sees only part of the fleet, and the rest would be "added" for a week.
        let is_scheduled = Event::parse(payload, "aws") == Event::Sweep;
        if is_scheduled && !report.clusters.is_empty() {
            self.save(&baseline_key(now), &Baseline::of(&report.clusters, now)).await?;
        }
        tracing::info!(clusters = report.clusters.len(), errors = report.errors.len(), "reported");

        let mut metrics = metrics(&report);
        let mut outcome = Ok(());
        if is_scheduled {
            // A retry that comes after midnight still belongs to its event's week.
            let time = payload.get("time").and_then(Value::as_str).and_then(|time| time.parse().ok()).unwrap_or(now);
            outcome = self.send_digests(&report, time).await;
        }
        metrics.push(Metric::fleet_wide(MetricName::ReportsCompleted, outcome.is_ok()));
        self.metrics.publish(&metrics).await?;
        Ok(outcome?)
    }

    /// A check removes a cluster's snapshot with its item, and has no second chance if that fails.
    async fn remove_strays(&self, snapshots: Vec<String>, watched: &[ClusterId]) {
        let wanted: BTreeSet<_> = watched.iter().map(snapshot_key).collect();
        for key in snapshots.iter().filter(|key| !wanted.contains(*key) && cluster_at(key, "aws").is_some()) {
            if let Err(error) = self.bucket.remove(key).await {
                tracing::warn!(key, error = error_chain(&error), "could not remove a snapshot whose cluster is gone");
                return;
            }
        }
    }

    /// The oldest of the last seven days' reports.
    async fn last_week(&self, now: Timestamp) -> Result<Option<Baseline>, PortError> {
        for days in (1..=7).rev() {
            let day = now.checked_sub(SignedDuration::from_hours(24 * days)).unwrap_or(now);
            if let Some(baseline) = self.load(&baseline_key(day)).await? {
                return Ok(Some(baseline));
            }
        }
        Ok(None)
    }

    /// An object that is damaged counts as missing, since it would otherwise stop every report.
    async fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, PortError> {
        let Some(bytes) = self.bucket.read(key).await? else { return Ok(None) };
        let value = serde_json::from_slice(&bytes);
        Ok(value.inspect_err(|error| tracing::warn!(key, error = error_chain(error), "ignored an object")).ok())
    }

    async fn save(&self, key: &str, value: &impl Serialize) -> Result<(), PortError> {
        let bytes = serde_json::to_vec(value).map_err(|error| PortError::new("s3:PutObject", error))?;
        self.bucket.write(key, &bytes).await
    }
}

fn baseline_key(day: Timestamp) -> String {
    format!("memory/daily/{}.json", date(day))
}

fn metrics(report: &Report) -> Vec<Metric> {
    let mut by_minor = BTreeMap::<_, usize>::new();
    for minor in report.clusters.iter().filter_map(|cluster| cluster.version) {
        *by_minor.entry(minor).or_default() += 1;
    }
    let clusters = |(minor, count)| Metric { version: Some(minor), ..Metric::fleet_wide(MetricName::Clusters, count) };
    let mut metrics: Vec<_> = by_minor.into_iter().map(clusters).collect();
    // With dates missing the cost is a lower bound, and as zero it would read as good news.
    let cost = report.summary.extended_support;
    if cost.clusters > 0 || report.summary.without_support_dates == 0 {
        metrics.push(Metric::fleet_wide(MetricName::ExtendedSupportClusters, cost.clusters));
        metrics.push(Metric::fleet_wide(MetricName::ExtendedSupportMonthlyCost, cost.monthly_cost));
    }
    let days = report.clusters.iter().filter_map(|cluster| cluster.support.days_to_forced_upgrade).min();
    metrics.extend(days.map(|days| Metric::fleet_wide(MetricName::DaysToForcedUpgrade, days)));
    for stage in report.summary.rollout.iter().flat_map(|rollout| &rollout.stages) {
        let values = [
            (MetricName::StageClusters, stage.clusters),
            (MetricName::StageDone, stage.done),
            (MetricName::StageLate, stage.late.into()),
        ];
        metrics.extend(
            values.map(|(name, value)| Metric { stage: Some(stage.name.clone()), ..Metric::fleet_wide(name, value) }),
        );
    }
    metrics
}

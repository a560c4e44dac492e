//! The weekly digest. The first report of a week that can deliver it does, so a failed Monday is made up on Tuesday.

use std::time::Duration;

use eks_vigil_core::alert::{Content, Digest, Message};
use eks_vigil_core::fleet::triage::Summary;
use eks_vigil_core::snapshot::Tags;
use eks_vigil_core::text::{date, digest, error_chain};
use eks_vigil_core::{Baseline, ClusterId, MessageKind, Report, ReportError, Severity};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Reporter;
use crate::config::{Route, Target};
use crate::delivery::pacing::{Pacer, Patience};
use crate::ports::{Bucket, Lanes, MessagePublisher, MetricPublisher, PortError, Store};

/// Many routes may lead to one channel.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Each digest under way holds its own summary and baseline of the fleet.
const MOST_CLUSTERS_AT_ONCE: usize = 10_000;

/// What a route's last digest stood on.
#[derive(Serialize, Deserialize)]
struct Sent {
    /// As in `2026-W52`, so that later weeks sort later.
    week: String,
    baseline: Baseline,
}

impl<S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, B: Bucket> Reporter<'_, S, P, M, B> {
    /// Tries every route, and fails if any did.
    pub(super) async fn send_digests(&self, report: &Report, time: Timestamp) -> Result<(), PortError> {
        let week = time.strftime("%G-W%V").to_string();
        let routes = self.routes.iter().filter(|route| route.filter.kinds.contains(&MessageKind::Digest));
        let digests: Vec<_> = routes.map(|route| self.send_digest(route, report, &week)).collect();
        let at_once = (MOST_CLUSTERS_AT_ONCE / report.clusters.len().max(1)).max(1);
        stream::iter(digests).buffer_unordered(at_once).collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn send_digest(&self, route: &Route, report: &Report, week: &str) -> Result<(), PortError> {
        let (name, now) = (&route.filter.name, report.generated_at);
        let key = format!("memory/digests/{name}.json");
        let last: Option<Sent> = self.load(&key).await?;
        let is_selected = |id: &Option<ClusterId>, tags: &Tags| {
            id.as_ref()
                .map(|id| Target::new(id, tags))
                .is_some_and(|it| route.clusters.matches(&it) && !self.config.policy(&it).shadow)
        };
        let clusters: Vec<_> = report.clusters.iter().filter(|it| is_selected(&it.arn, &it.tags)).collect();
        let has_nothing_to_say =
            clusters.is_empty() && last.as_ref().is_none_or(|last| last.baseline.clusters.is_empty());
        if has_nothing_to_say || last.as_ref().is_some_and(|last| *last.week >= *week) {
            return Ok(());
        }
        // Every cluster of the table is in the report, so no error hides one.
        let mut changes =
            last.as_ref().map(|last| last.baseline.changes(clusters.iter().copied(), &[])).unwrap_or_default();
        let parts: Vec<_>;
        let mut own = clusters.clone();
        if let Some(teams) = &route.filter.teams {
            teams.keep_own(&mut changes);
            parts =
                clusters.iter().filter(|it| teams.have_part_in(it)).map(|it| teams.part_of((*it).clone())).collect();
            own = parts.iter().collect();
        }
        let is_own = ReportError::is_about_one_of(own.iter().copied());
        let errors = report.errors.iter().filter(|error| is_own(error));
        let (bucket, page) = (self.bucket.name(), format!("reports/daily/{}.html", date(now)));
        let console = report.clusters.iter().find_map(|it| it.arn.as_ref()?.console_host());
        let digest_of_week = Digest {
            clusters: own.len(),
            summary: Summary { rollout: report.summary.rollout.clone(), ..Summary::of(own.iter().copied(), now) },
            since: last.map(|last| last.baseline.generated_at),
            changes,
            errors: errors.map(ToString::to_string).collect(),
            report: format!("s3://{bucket}/{page}"),
            report_url: console.map(|host| format!("https://{host}/s3/object/{bucket}?prefix={page}")),
        };
        let id = digest(&["digest", self.deployment, self.bucket.name(), name, week], 32);
        let content = Content::Digest(digest_of_week.into());
        let message = Message { id, route: name.clone(), at: now, severity: Severity::Info, content };
        if let Err(error) = self.deliver(route, &message).await {
            tracing::error!(route = name, error = error_chain(&error), "could not publish the digest");
            return Err(error);
        }
        tracing::info!(route = name, id = message.id, kind = "digest", "published");
        self.save(&key, &Sent { week: week.to_owned(), baseline: Baseline::of(clusters, now) }).await
    }

    async fn deliver(&self, route: &Route, message: &Message) -> Result<(), PortError> {
        let (pacer, last_turn) =
            (Pacer::new(self.store, self.clock, &route.destination, false), Instant::now() + LONGEST_WAIT);
        let turn = pacer.turn(Patience::Until(last_turn)).await;
        let turn = turn.map_err(|_| PortError::new("the delivery", "the route is paused or busy"))?;
        pacer.send(turn, self.messages, message, last_turn + LONGEST_WAIT).await.map_err(|failed| failed.error)
    }
}

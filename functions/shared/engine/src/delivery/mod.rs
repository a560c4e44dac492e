//! Takes committed messages to their destinations.
//!
//! A check offers each message once and never waits. What finds its route busy or slow is queued for a delivery job, and
//! what finds it paused or failing stays in the table with its due time.

mod groups;
mod job;
pub mod pacing;

use std::collections::BTreeSet;

use eks_vigil_core::alert::{ClusterState, Fate, Line, Message, Pending};
use eks_vigil_core::text::{digest, error_chain};
use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

use self::pacing::{Pacer, Patience, Turn};
use crate::config::Route;
use crate::destinations::Destination;
use crate::ports::{Clock, DeliveryError, DeliveryJob, Job, JobQueue, Lanes, MessagePublisher, Metric, MetricName};
use crate::ports::{MetricPublisher, PortError, QueuedJob, Retry, Store, StoreError};

/// How often a write that lost a race is tried in all. Each loss is another's write, and a job for each route may be at
/// the same item.
const ATTEMPTS: usize = 32;

pub struct Courier<'a, S, P, M, Q> {
    /// From `Config::routes`.
    pub routes: &'a [Route],
    pub store: &'a S,
    pub messages: &'a P,
    pub metrics: &'a M,
    pub queue: &'a Q,
    pub clock: &'a dyn Clock,
}

/// How an attempt ended, until that is written.
pub(crate) struct Attempt {
    pub(crate) id: String,
    /// `None` for a former destination, which nobody could mend and which so raises no alarm.
    route: Option<String>,
    pub(crate) fate: Fate,
}

impl Attempt {
    fn of(message: &Pending, fate: Fate) -> Self {
        let route = message.former_address.is_none().then(|| message.route.clone());
        Self { id: message.id.clone(), route, fate }
    }
}

impl<S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, Q: JobQueue> Courier<'_, S, P, M, Q> {
    /// For a check. All routes go at once.
    pub(crate) async fn offer(&self, state: &ClusterState, deadline: Instant) -> Vec<Attempt> {
        let offer = async |mut line: Line| {
            let mut attempts = Vec::new();
            while let Some(message) = line.next(self.clock.now()) {
                let attempt = Attempt::of(message, self.offer_one(message, deadline).await);
                line.record(&attempt.id, &attempt.fate, self.clock.now());
                attempts.push(attempt);
            }
            attempts
        };
        join_all(state.lines().into_iter().map(offer)).await.into_iter().flatten().collect()
    }

    async fn offer_one(&self, message: &Pending, deadline: Instant) -> Fate {
        let Some(destination) = self.destination_of(message) else { return Fate::Dropped };
        if deadline < Instant::now() + job::SHORTEST_DELIVERY {
            return Fate::Busy;
        }
        let pacer = Pacer::new(self.store, self.clock, &destination, message.notice.is_page());
        match timeout_at(deadline, pacer.turn(Patience::None)).await.unwrap_or(Err(Fate::Failed)) {
            Ok(turn) => self.send(&pacer, turn, &message.message(), message.former_address.is_some(), deadline).await,
            Err(fate) => fate,
        }
    }

    fn destination_of(&self, message: &Pending) -> Option<Destination> {
        match &message.former_address {
            Some(address) => serde_json::from_value(address.destination.clone()).ok(),
            None => self.route(&message.route).map(|route| route.destination.clone()),
        }
    }

    fn route(&self, name: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.filter.name == name)
    }

    /// Whether the message's route still leads where it did at the cluster's last check.
    pub(crate) fn is_current(&self, state: &ClusterState, message: &Pending) -> bool {
        let is_same = |route: &Route| {
            state.leads_to(&message.route, &route.address())
                && (route.filter.group_wait.is_some() || message.held_until.is_none())
        };
        message.former_address.is_some() || self.route(&message.route).is_some_and(is_same)
    }

    async fn send(
        &self,
        pacer: &Pacer<'_, S>,
        turn: Turn,
        message: &Message,
        is_former: bool,
        deadline: Instant,
    ) -> Fate {
        let (route, id, kind) = (&message.route, &message.id, message.kind().into_str());
        let Err(DeliveryError { retry, error }) = pacer.send(turn, self.messages, message, deadline).await else {
            tracing::info!(route, id, kind, severity = message.severity.into_str(), "published");
            return Fate::Sent;
        };
        let (error, why) = (error_chain(&error), retry.into_str());
        match retry {
            _ if is_former => tracing::warn!(route, id, error, "could not publish to the route's former destination"),
            Retry::Never => {
                tracing::error!(route, id, kind, retry = why, error, "could not publish; the message is set aside")
            }
            _ => tracing::error!(route, id, kind, retry = why, error, "could not publish; the message stays pending"),
        }
        match retry {
            Retry::After(pause) => {
                Fate::PausedUntil(self.clock.now().checked_add(pause).unwrap_or(jiff::Timestamp::MAX))
            }
            Retry::Soon => Fate::Failed,
            // The grant for a destination often leaves with its route.
            Retry::AfterRepair | Retry::Never if is_former => Fate::Dropped,
            Retry::AfterRepair => Fate::Failed,
            Retry::Never => Fate::Refused(error),
        }
    }

    /// Asks for a job for whatever is queued, on one route or on all.
    pub(crate) async fn call_jobs(&self, state: &ClusterState, route: Option<&str>) -> Result<(), PortError> {
        let job = |message: &Pending| DeliveryJob::Messages {
            schema: Job::SCHEMA,
            deliver: state.id.clone(),
            route: message.route.clone(),
            pages: message.notice.is_page(),
        };
        let queued = state.queued(self.clock.now()).filter(|message| route.is_none_or(|route| route == message.route));
        let once = |job: DeliveryJob| QueuedJob {
            deduplication_id: digest(&[&state.id.to_string(), &state.revision.to_string(), &job.line()], 32),
            job,
        };
        let jobs: Vec<_> = queued.map(job).collect::<BTreeSet<_>>().into_iter().map(once).collect();
        if jobs.is_empty() { Ok(()) } else { self.queue.send_deliveries(&jobs).await }
    }

    /// Writes a change, and after a conflict makes it again to the newer state. `None` when the item is gone, or when
    /// `change` gave none and so changed nothing.
    pub(crate) async fn edit<T>(
        &self,
        state: &mut ClusterState,
        change: impl Fn(&mut ClusterState) -> Option<T>,
    ) -> Result<Option<T>, StoreError> {
        for _ in 0..ATTEMPTS {
            let revision = state.revision;
            let Some(outcome) = change(state) else { return Ok(None) };
            match self.save(state, Some(revision)).await {
                Err(StoreError::Conflict) => {}
                written => return written.map(|()| Some(outcome)),
            }
            let Some(newer) = self.store.get(&state.id).await? else { return Ok(None) };
            *state = newer;
        }
        Err(StoreError::Conflict)
    }

    pub(crate) async fn save(&self, state: &ClusterState, expected: Option<u64>) -> Result<(), StoreError> {
        match (state.is_spent(), expected) {
            (false, _) => self.store.put(state, expected).await,
            (true, Some(revision)) => self.store.delete(&state.id, revision).await,
            (true, None) => Ok(()),
        }
    }

    /// Whether CloudWatch took them.
    pub(crate) async fn measure(&self, samples: &[Metric], deadline: Instant) -> bool {
        let late = |_| Err(PortError::new("cloudwatch:PutMetricData", "no answer before the deadline"));
        let outcome = timeout_at(deadline, self.metrics.publish(samples)).await.unwrap_or_else(late);
        outcome
            .inspect_err(|error| tracing::error!(error = error_chain(error), "could not publish the metrics"))
            .is_ok()
    }
}

/// `overdue` are the messages that were past their time before these attempts.
pub(crate) fn metrics<'a>(attempts: &'a [Attempt], overdue: impl Iterator<Item = &'a Pending>) -> [Metric; 2] {
    let has_gone =
        |id: &String| attempts.iter().any(|it| it.id == *id && matches!(it.fate, Fate::Sent | Fate::Refused(_)));
    let late = overdue.filter(|it| it.former_address.is_none() && !has_gone(&it.id)).map(|it| &it.route);
    let failed = attempts.iter().filter(|it| matches!(it.fate, Fate::Failed | Fate::PausedUntil(_)));
    let failing: BTreeSet<_> = failed.flat_map(|it| &it.route).chain(late).collect();
    let set_aside = attempts.iter().filter(|it| matches!(it.fate, Fate::Refused(_))).count();
    [
        Metric::fleet_wide(MetricName::PublishErrors, failing.len()),
        Metric::fleet_wide(MetricName::MessagesSetAside, set_aside),
    ]
}

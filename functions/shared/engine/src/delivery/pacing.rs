//! Keeps every destination to its rate, across all that send to it, and keeps a slow one away from the checks.
//!
//! A destination has a lane for each request that it takes in a second. A message holds one while it is sent and for a
//! second after, so however late a request arrives, no second holds more than that. A pause holds every lane.

use std::time::Duration;

use eks_vigil_core::alert::{Fate, Message};
use eks_vigil_core::text::{digest, error_chain};
use futures::future::{join_all, try_join_all};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep, timeout_at};

use crate::destinations::Destination;
use crate::ports::{Clock, DeliveryError, Lanes, MessagePublisher, PortError, Retry};

const REST: SignedDuration = SignedDuration::from_secs(1);
/// Longer than a delivery may take. A lane that is held for longer still is paused.
const LEASE: SignedDuration = SignedDuration::from_secs(20);
const LONGEST_DELIVERY: Duration = Duration::from_secs(12);
/// A lane that falls free is for pages alone this long.
const HEAD_START: SignedDuration = SignedDuration::from_millis(400);
/// How often a job looks whether a delivery has ended.
const GLANCE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(1);
/// After a delivery that took this long, checks leave the destination to the delivery jobs for a while.
const SLOW: Duration = Duration::from_millis(1500);
const SLOW_FOR: SignedDuration = SignedDuration::from_mins(5);
/// After one that took that long and then failed, nothing of its kind is tried for this long.
const REST_AFTER_HANG: SignedDuration = SignedDuration::from_secs(30);

/// Who is sending.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// A check, which other clusters wait for.
    None,
    /// A job, which may wait for a turn until then.
    Until(Instant),
}

pub struct Pacer<'a, L> {
    lanes: &'a L,
    clock: &'a dyn Clock,
    destination: &'a Destination,
    place: String,
    is_page: bool,
}

/// The right to send one message.
#[must_use]
pub struct Turn {
    /// With the end of its lease. A page goes without one if the table is away, since it matters more than the rate.
    lane: Option<(String, Timestamp)>,
}

impl<'a, L: Lanes> Pacer<'a, L> {
    pub fn new(lanes: &'a L, clock: &'a dyn Clock, destination: &'a Destination, is_page: bool) -> Self {
        Self { lanes, clock, destination, place: digest(&[&destination.kind().place()], 16), is_page }
    }

    fn paced_lanes(&self) -> Vec<String> {
        (0..self.destination.kind().pace()).map(|number| self.lane(&number.to_string())).collect()
    }

    fn lane(&self, name: &str) -> String {
        format!("{}-{name}", self.place)
    }

    fn now_plus(&self, span: SignedDuration) -> Timestamp {
        self.clock.now().checked_add(span).unwrap_or(Timestamp::MAX)
    }

    /// The error says why there is none.
    pub async fn turn(&self, patience: Patience) -> Result<Turn, Fate> {
        loop {
            let wait = match self.try_turn(patience).await {
                Ok(Ok(turn)) => return Ok(turn),
                Ok(Err(Wait::Fate(fate))) => return Err(fate),
                Ok(Err(Wait::For(wait))) => wait,
                Err(error) => {
                    tracing::warn!(error = error_chain(&error), "could not read the route's pace");
                    return if self.is_page { Ok(Turn { lane: None }) } else { Err(Fate::Failed) };
                }
            };
            match patience {
                Patience::Until(end) if Instant::now() + wait < end => sleep(wait).await,
                _ => return Err(Fate::Busy),
            }
        }
    }

    async fn try_turn(&self, patience: Patience) -> Result<Result<Turn, Wait>, PortError> {
        let names = self.paced_lanes();
        let mark =
            async |name, applies: bool| if applies { self.lanes.free_at(&self.lane(name)).await } else { Ok(None) };
        let (free_at, slow_until, others_until) = futures::try_join!(
            try_join_all(names.iter().map(|lane| self.lanes.free_at(lane))),
            mark("slow", patience == Patience::None),
            mark("others", !self.is_page),
        )?;
        let now = self.clock.now();
        let soonest = free_at.iter().min().copied().flatten();
        let pause = soonest.filter(|at| self.now_plus(LEASE) < *at).max(others_until.filter(|at| now < *at));
        if let Some(until) = pause {
            return Ok(Err(Wait::Fate(Fate::PausedUntil(until))));
        }
        if slow_until > Some(now) {
            return Ok(Err(Wait::Fate(Fate::Busy)));
        }

        let free_by = self.now_plus(if self.is_page { SignedDuration::ZERO } else { -HEAD_START });
        let mut free: Vec<_> = names.into_iter().zip(free_at).filter(|(_, at)| *at <= Some(free_by)).collect();
        fastrand::shuffle(&mut free);
        for (lane, _) in free {
            let until = self.now_plus(LEASE);
            if self.lanes.claim(&lane, free_by, until).await? {
                return Ok(Ok(Turn { lane: Some((lane, until)) }));
            }
        }
        let resting = soonest.map(|at| at.duration_since(free_by)).filter(|wait| *wait <= REST + HEAD_START);
        Ok(Err(Wait::For(resting.and_then(|wait| wait.try_into().ok()).unwrap_or(GLANCE))))
    }

    /// For a turn that is not used after all.
    pub async fn give_back(&self, turn: Turn) {
        self.release(turn, SignedDuration::ZERO).await;
    }

    pub async fn send(
        &self,
        turn: Turn,
        messages: &impl MessagePublisher,
        message: &Message,
        deadline: Instant,
    ) -> Result<(), DeliveryError> {
        let started = Instant::now();
        let outcome = timeout_at(deadline.min(started + LONGEST_DELIVERY), messages.publish(self.destination, message));
        let late =
            |_| Err(DeliveryError { retry: Retry::Soon, error: PortError::new("the delivery", "no answer in time") });
        let outcome = outcome.await.unwrap_or_else(late);

        let requests = self.destination.kind().requests(message).try_into().unwrap_or(i32::MAX);
        let was_slow = started.elapsed() >= SLOW;
        let mut holds = Vec::from_iter(was_slow.then(|| (vec![self.lane("slow")], SLOW_FOR)));
        holds.extend(match outcome.as_ref().map_err(|error| error.retry) {
            Err(Retry::After(pause)) => Some((self.paced_lanes(), pause.try_into().unwrap_or(LONGEST_PAUSE))),
            Err(Retry::Soon) if was_slow && self.is_page => Some((self.paced_lanes(), REST_AFTER_HANG)),
            // It may hang on such messages alone, so pages are still tried.
            Err(Retry::Soon) if was_slow => Some((vec![self.lane("others")], REST_AFTER_HANG)),
            _ => None,
        });
        // A short pause must outlast this lane's own lease, so that comes off first.
        self.release(turn, REST * requests.clamp(1, 15)).await;
        let hold = async |(lanes, span): &(Vec<String>, SignedDuration)| {
            let until = self.now_plus(LONGEST_PAUSE.min(*span));
            join_all(lanes.iter().map(|lane| self.set(lane, until, until))).await;
        };
        join_all(holds.iter().map(hold)).await;
        outcome
    }

    async fn release(&self, turn: Turn, rest: SignedDuration) {
        if let Some((lane, leased_until)) = turn.lane {
            self.set(&lane, leased_until, self.now_plus(rest)).await;
        }
    }

    async fn set(&self, lane: &str, free_by: Timestamp, until: Timestamp) {
        if let Err(error) = self.lanes.claim(lane, free_by, until).await {
            tracing::warn!(error = error_chain(&error), "could not update the route's pace");
        }
    }
}

enum Wait {
    /// A lane may be free by then.
    For(Duration),
    Fate(Fate),
}

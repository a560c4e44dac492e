//! Keeps the calls to one account and region within what AWS will take.
//!
//! EKS publishes no rate limit, and other programs draw on the same one. So only the calls in flight are bounded until
//! AWS first throttles. From then on calls are also paced: each throttle cuts the rate and each success raises it.
//! The SDK's adaptive mode is not used because its retry quota runs dry in a long, throttled scan.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use eks_vigil_core::snapshot::{Cause, Failure};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::{AwsError, error::Kind, lock};

const IN_FLIGHT: usize = 52;
/// Several functions share one limit, and all that they send before the first refusal comes back is refused too.
const IN_A_BURST: usize = 10;
/// A call that takes longer is no part of a burst, and holds up no other.
const BURST: Duration = Duration::from_secs(1);

/// In calls a second.
const FIRST_RATE: f64 = 10.0;
const LOWEST_RATE: f64 = 2.0;
const RAISE_PER_SUCCESS: f64 = 0.05;
const CUT_PER_THROTTLE: f64 = 0.75;
/// Pacing ends after this long without a throttle.
const MEMORY: Duration = Duration::from_secs(60);
/// After this long with nothing but throttles, queued calls fail rather than wait for hours.
const RETRY_BUDGET: Duration = Duration::from_secs(20);

const THROTTLED_ATTEMPTS: u32 = 8;
const TRANSIENT_ATTEMPTS: u32 = 3;
/// After this many attempts at one action have timed out, with no answer to it meanwhile, a command gives it up.
const MOST_TIMEOUTS: u32 = 16;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);

pub(crate) struct Limiter {
    in_flight: Semaphore,
    in_burst: Semaphore,
    /// When the last call was let through. Waiting for this lock is the queue, first come first served.
    last_sent: tokio::sync::Mutex<Instant>,
    pace: Mutex<Option<Pace>>,
    /// By action, so that one which hangs does not cost the others. `None` in a process that must never give up.
    silences: Option<Mutex<HashMap<String, Silence>>>,
}

#[derive(Default)]
struct Silence {
    answered_at: Option<Instant>,
    timeouts: u32,
}

#[derive(Clone, Copy)]
struct Pace {
    rate: f64,
    cut_at: Instant,
    /// The first throttle since the last success.
    refused_since: Option<Instant>,
}

impl Default for Limiter {
    fn default() -> Self {
        Self {
            in_flight: Semaphore::new(IN_FLIGHT),
            in_burst: Semaphore::new(IN_FLIGHT),
            last_sent: Instant::now().into(),
            pace: Mutex::default(),
            silences: None,
        }
    }
}

impl Limiter {
    pub(crate) fn giving_up() -> Self {
        Self { silences: Some(Mutex::default()), ..Self::default() }
    }

    pub(crate) fn among_others() -> Self {
        Self { in_burst: Semaphore::new(IN_A_BURST), ..Self::default() }
    }

    /// Makes a call in its turn, and again after a throttle or a temporary failure.
    pub(crate) async fn call<T, F>(&self, action: &str, attempt: impl Fn() -> F) -> Result<T, AwsError>
    where
        F: Future<Output = Result<T, AwsError>>,
    {
        let (mut throttles, mut transient_failures) = (0, 0);
        loop {
            let permit = self.in_flight.acquire().await;
            if self.has_given_up(action) {
                let message = format!("{action}: given up, since AWS does not answer it in this account and region");
                return Err(Failure::new(Cause::Unreachable, message).into());
            }
            let in_burst = self.in_burst.acquire().await;
            let sent = self.turn(action).await?;
            // The SDK's futures are large, and most calls of a big scan are only waiting for their turn.
            let mut call = Box::pin(attempt());
            let early = timeout(BURST, &mut call).await;
            drop(in_burst);
            let result = if let Ok(result) = early { result } else { call.await };
            self.note_silence(action, sent, result.as_ref().is_err_and(|error| error.kind == Kind::Silent));
            drop(permit);

            match result.as_ref().map_err(|error| error.kind) {
                Err(Kind::Throttled) => {
                    self.slow_down(sent);
                    throttles += 1;
                }
                Err(Kind::Silent | Kind::Transient) => transient_failures += 1,
                _ => {
                    self.speed_up();
                    return result;
                }
            }
            if throttles == THROTTLED_ATTEMPTS || transient_failures == TRANSIENT_ATTEMPTS {
                return result;
            }
            sleep(backoff(throttles + transient_failures)).await;
        }
    }

    fn has_given_up(&self, action: &str) -> bool {
        let has_timed_out = |silence: &Silence| silence.timeouts >= MOST_TIMEOUTS;
        self.silences.as_ref().is_some_and(|silences| lock(silences).get(action).is_some_and(has_timed_out))
    }

    fn note_silence(&self, action: &str, sent: Instant, has_timed_out: bool) {
        let Some(mut silences) = self.silences.as_ref().map(lock) else { return };
        let silence = silences.entry(action.to_owned()).or_default();
        if !has_timed_out {
            *silence = Silence { answered_at: Some(Instant::now()), timeouts: 0 };
        } else if silence.answered_at < Some(sent) {
            silence.timeouts += 1;
        }
    }

    async fn turn(&self, action: &str) -> Result<Instant, Failure> {
        let mut last_sent = self.last_sent.lock().await;
        let pace = {
            let mut pace = lock(&self.pace);
            pace.take_if(|pace| pace.cut_at.elapsed() > MEMORY);
            *pace
        };
        if let Some(pace) = pace {
            let due = *last_sent + Duration::from_secs_f64(1.0 / pace.rate);
            if due > Instant::now() && pace.refused_since.is_some_and(|since| since.elapsed() > RETRY_BUDGET) {
                let message = format!("{action}: not sent, since AWS is throttling every call in this region");
                return Err(Failure::new(Cause::Throttled, message));
            }
            sleep_until(due).await;
        }
        *last_sent = Instant::now();
        Ok(*last_sent)
    }

    fn slow_down(&self, sent: Instant) {
        let now = Instant::now();
        let mut pace = lock(&self.pace);
        let pace = pace.get_or_insert(Pace { rate: FIRST_RATE, cut_at: now, refused_since: None });
        pace.refused_since.get_or_insert(now);
        // A call that was already on its way at the last cut says nothing about the new rate.
        if sent > pace.cut_at {
            pace.rate = LOWEST_RATE.max(pace.rate * CUT_PER_THROTTLE);
            pace.cut_at = now;
        }
    }

    fn speed_up(&self) {
        if let Some(pace) = lock(&self.pace).as_mut() {
            pace.rate += RAISE_PER_SUCCESS;
            pace.refused_since = None;
        }
    }
}

/// Exponential, with full jitter so that callers which failed together do not return together.
pub fn backoff(failures: u32) -> Duration {
    let ceiling = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)));
    ceiling.min(LONGEST_BACKOFF).mul_f64(fastrand::f64())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;

    fn error(kind: Kind) -> AwsError {
        AwsError { failure: Failure::new(Cause::Other, "made up"), kind }
    }

    /// Answers in 50 ms of virtual time, and throttles beyond its rate with a burst of one second's worth.
    struct Service {
        rate: f64,
        bucket: Cell<(f64, Instant)>,
        calls: Cell<u32>,
        throttled: Cell<u32>,
        in_flight: Cell<usize>,
        most_in_flight: Cell<usize>,
    }

    impl Service {
        fn allowing(rate: f64) -> Self {
            let bucket = Cell::new((rate, Instant::now()));
            Self { rate, bucket, calls: 0.into(), throttled: 0.into(), in_flight: 0.into(), most_in_flight: 0.into() }
        }

        async fn answer(&self) -> Result<(), AwsError> {
            let (tokens, filled_at) = self.bucket.get();
            let tokens = self.rate.min(tokens + self.rate * filled_at.elapsed().as_secs_f64());
            let allowed = tokens >= 1.0;
            self.bucket.set((tokens - f64::from(u8::from(allowed)), Instant::now()));
            self.calls.update(|calls| calls + 1);
            self.throttled.update(|calls| calls + u32::from(!allowed));
            self.in_flight.update(|calls| calls + 1);
            self.most_in_flight.update(|most| most.max(self.in_flight.get()));
            sleep(Duration::from_millis(50)).await;
            self.in_flight.update(|calls| calls - 1);
            if allowed { Ok(()) } else { Err(error(Kind::Throttled)) }
        }

        /// The number of calls that failed, and the virtual time that all took.
        async fn take(&self, calls: u32) -> (usize, Duration) {
            fastrand::seed(7);
            let (limiter, start) = (Limiter::default(), Instant::now());
            let results = join_all((0..calls).map(|_| limiter.call("Call", || self.answer()))).await;
            (results.iter().filter(|result| result.is_err()).count(), start.elapsed())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn settles_near_the_allowed_rate_and_loses_no_call() {
        for rate in [5.0, 10.0, 20.0] {
            let service = Service::allowing(rate);
            let (failed, took) = service.take(1000).await;
            assert_eq!(failed, 0);
            assert!(service.throttled.get() * 5 < service.calls.get(), "{:?} at {rate}", service.throttled);
            assert!(took.as_secs_f64() < 1.25 * 1000.0 / rate, "{took:?} at {rate}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn two_functions_at_one_limit_have_under_a_tenth_of_their_calls_throttled() {
        fastrand::seed(7);
        let (service, start) = (Service::allowing(10.0), Instant::now());
        let function = async |limiter: Limiter| {
            for _ in 0..4 {
                let batch = join_all((0..60).map(|_| limiter.call("Call", || service.answer()))).await;
                assert!(batch.iter().all(Result::is_ok));
            }
        };
        futures::join!(function(Limiter::among_others()), function(Limiter::among_others()));
        assert!(service.throttled.get() * 10 < service.calls.get(), "{:?}", service.throttled);
        assert!(start.elapsed() < Duration::from_secs(60), "{:?}", start.elapsed());
    }

    #[tokio::test(start_paused = true)]
    async fn calls_that_hang_hold_up_a_function_only_briefly() {
        let (limiter, start) = (Limiter::among_others(), Instant::now());
        let answered = async {
            limiter.call("Works", || async { Ok(()) }).await.unwrap();
            start.elapsed()
        };
        assert_eq!(futures::join!(join_all((0..20).map(|_| limiter.call("Hangs", hang))), answered).1, 2 * BURST);
    }

    #[tokio::test(start_paused = true)]
    async fn only_bounds_the_calls_in_flight_until_it_is_throttled() {
        let service = Service::allowing(10_000.0);
        assert_eq!(service.take(480).await, (0, Duration::from_millis(500)));
        assert_eq!(service.most_in_flight.get(), IN_FLIGHT);
    }

    #[tokio::test(start_paused = true)]
    async fn gives_up_when_nothing_gets_through() {
        let service = Service::allowing(0.0);
        let (failed, took) = service.take(1000).await;
        assert_eq!(failed, 1000);
        assert!(took < 2 * RETRY_BUDGET && service.calls.get() < 200, "{took:?}, {:?}", service.calls);
    }

    #[tokio::test(start_paused = true)]
    async fn retries_only_what_may_pass() {
        for (kind, expected) in [(Kind::Lasting, 1), (Kind::NotFound, 1), (Kind::Transient, 3), (Kind::Throttled, 8)] {
            let attempts = Cell::new(0);
            let attempt = || async {
                attempts.update(|attempts| attempts + 1);
                Err::<(), _>(error(kind))
            };
            assert_eq!(Limiter::default().call("Call", attempt).await.unwrap_err().kind, kind);
            assert_eq!(attempts.get(), expected, "{kind:?}");
        }
    }

    async fn hang() -> Result<(), AwsError> {
        sleep(Duration::from_secs(6)).await;
        Err(error(Kind::Silent))
    }

    #[tokio::test(start_paused = true)]
    async fn a_command_gives_up_on_an_action_that_hangs_and_on_no_other() {
        let (limiter, start) = (Limiter::giving_up(), Instant::now());
        let results = join_all((0..1000).map(|_| limiter.call("Hangs", hang))).await;
        assert!(
            results.iter().all(Result::is_err) && start.elapsed() < Duration::from_secs(20),
            "{:?}",
            start.elapsed()
        );
        assert!(limiter.call("Works", || async { Ok(()) }).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn calls_that_hang_among_others_that_are_answered_are_no_reason_to_give_up() {
        let limiter = Limiter::giving_up();
        let answered = async {
            for _ in 0..30 {
                sleep(Duration::from_secs(1)).await;
                limiter.call("Describe", || async { Ok(()) }).await.unwrap();
            }
        };
        futures::join!(join_all((0..30).map(|_| limiter.call("Describe", hang))), answered);
    }
}

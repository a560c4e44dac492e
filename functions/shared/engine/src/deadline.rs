//! The time by which a caller needs its answers.

use eks_vigil_core::snapshot::{Cause, Failure};
use tokio::time::{Instant, timeout_at};

/// It is put on each read, not on the whole, so that what has finished by then is kept.
#[derive(Clone, Copy, Debug)]
pub struct Deadline(Option<Instant>);

impl Deadline {
    /// Each call still has a timeout of its own.
    pub const NONE: Self = Self(None);

    pub fn at(instant: Instant) -> Self {
        Self(Some(instant))
    }

    /// This one, or so long from now if that is sooner.
    pub fn within(self, limit: std::time::Duration) -> Self {
        Self(self.0.into_iter().chain([Instant::now() + limit]).min())
    }

    pub async fn limit<T, E: From<Failure>>(
        self,
        what: &str,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let Some(instant) = self.0 else { return read.await };
        let late = || Failure::new(Cause::Unreachable, format!("{what}: no answer before the check ran out of time"));
        // The timeout looks at the read first, and so never stops a server that always answers at once.
        if instant <= Instant::now() {
            return Err(late().into());
        }
        timeout_at(instant, read).await.unwrap_or_else(|_| Err(late().into()))
    }
}

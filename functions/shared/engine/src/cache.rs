//! Answers that are worth keeping for a while, fetched once however many ask at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OnceCell;

use crate::ports::{Clock, SystemClock};

pub struct Cache<K, V, E>(Mutex<HashMap<K, Entry<V, E>>>);

struct Entry<V, E> {
    loaded: Arc<OnceCell<Result<Dated<V>, E>>>,
    expired: Option<V>,
}

/// The wall clock dates it, since the monotonic one may stand still while a Lambda is frozen.
#[derive(Clone)]
struct Dated<V> {
    value: V,
    until: Timestamp,
}

impl<K, V, E> Default for Cache<K, V, E> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone, E: Clone> Cache<K, V, E> {
    /// `load` gives the value and how long to keep it. A failure goes to those who waited for it, and is not kept.
    /// If the caller that is loading gives up, one that waits takes over.
    pub async fn get<F>(&self, key: K, load: impl FnOnce() -> F) -> Result<V, E>
    where
        F: Future<Output = Result<(V, Duration), E>>,
    {
        self.renew(key, &SystemClock, |_| load()).await
    }

    /// As `get`, and `load` is given the value that has expired.
    pub(crate) async fn renew<F>(&self, key: K, clock: &dyn Clock, load: impl FnOnce(Option<V>) -> F) -> Result<V, E>
    where
        F: Future<Output = Result<(V, Duration), E>>,
    {
        let (loaded, expired) = {
            let mut entries = self.entries();
            let entry = entries.entry(key).or_insert_with(|| Entry { loaded: Arc::default(), expired: None });
            if let Some(over) = entry.loaded.get().filter(|it| !it.as_ref().is_ok_and(|it| clock.now() < it.until)) {
                let expired = over.as_ref().ok().map(|dated| dated.value.clone());
                *entry = Entry { loaded: Arc::default(), expired };
            }
            (entry.loaded.clone(), entry.expired.clone())
        };
        let dated = || async {
            let (value, keep) = Box::pin(load(expired)).await?;
            Ok(Dated { value, until: clock.now().checked_add(keep).unwrap_or(Timestamp::MAX) })
        };
        loaded.get_or_init(dated).await.clone().map(|dated| dated.value)
    }

    /// For a cache whose keys grow with the fleet.
    pub fn forget_expired(&self) {
        let now = SystemClock.now();
        self.entries()
            .retain(|_, entry| entry.loaded.get().is_none_or(|it| it.as_ref().is_ok_and(|it| now < it.until)));
    }

    pub(crate) fn forget(&self, key: &K) {
        self.entries().remove(key);
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<K, Entry<V, E>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::future::join_all;

    use super::*;

    /// Asks five times at once and then once more, and counts the loads.
    async fn loads(answer: Result<(u8, Duration), ()>) -> u32 {
        let (cache, loads) = (Cache::default(), Cell::new(0));
        let ask = || {
            cache.get("key", || async {
                loads.set(loads.get() + 1);
                tokio::task::yield_now().await;
                answer
            })
        };
        assert_eq!(join_all((0..5).map(|_| ask())).await, [answer.map(|(value, _)| value); 5]);
        ask().await.ok();
        loads.get()
    }

    #[tokio::test]
    async fn loads_once_until_the_value_expires() {
        assert_eq!(loads(Ok((7, Duration::from_secs(3600)))).await, 1);
        assert_eq!(loads(Ok((7, Duration::ZERO))).await, 2);
    }

    #[tokio::test]
    async fn shares_a_failure_without_keeping_it() {
        assert_eq!(loads(Err(())).await, 2);
    }
}

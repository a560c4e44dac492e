//! What AWS offers in a region. It is the same for every account and cluster there, so it is read once and kept.

use std::{hash::Hash, sync::Arc, time::Duration};

use eks_vigil_aws::AwsError;
use eks_vigil_core::Minor;
use eks_vigil_core::snapshot::{Failure, MinorSupport, Offers, Subnet};
use eks_vigil_engine::cache::Cache;

use super::Regional;

const KEEP: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub(crate) struct Catalogues {
    /// By region.
    pub(crate) versions: SharedCache<String, Arc<Vec<MinorSupport>>>,
    /// By region, add-on and minor.
    pub(crate) addons: SharedCache<(String, String, Minor), Option<Arc<Offers>>>,
    /// Unlike the rest they are one account's, and are kept only for a moment.
    pub(crate) subnets: Cache<Vpc, Arc<Vec<Subnet>>, Failure>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Vpc {
    pub(crate) role: Option<String>,
    pub(crate) region: String,
    pub(crate) id: String,
}

/// A failure comes with the role that met it.
pub(crate) struct SharedCache<K, V>(Cache<K, V, (Option<String>, Failure)>);

impl<K, V> Default for SharedCache<K, V> {
    fn default() -> Self {
        Self(Cache::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> SharedCache<K, V> {
    /// An answer serves every account. A failure does not: that one account is denied says nothing about the next.
    pub(crate) async fn share<F>(&self, regional: &Regional, key: K, read: impl Fn() -> F) -> Result<V, Failure>
    where
        F: Future<Output = Result<V, AwsError>>,
    {
        let role = regional.session().role();
        let load = || async {
            read().await.map(|value| (value, KEEP)).map_err(|error| (role.map(str::to_owned), error.failure))
        };
        loop {
            match self.0.get(key.clone(), load).await {
                Err((failed_role, _)) if failed_role.as_deref() != role => {}
                answer => return answer.map_err(|(_, failure)| failure),
            }
        }
    }
}

//! Which cluster is to be read, and how.

use std::sync::Arc;

use eks_vigil_core::{ClusterId, Minor, snapshot::Failure};
use eks_vigil_engine::config::{Config, Target};

use crate::{Bound, Described, KnownUpdates, aws::Catalogues, kubernetes::Reader};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// False switches the Kubernetes API off for every cluster, whatever the config says.
    pub kubernetes: bool,
    /// The add-on catalogues are then also read for each minor up to this one.
    pub target: Option<Minor>,
    /// Without a target, they are then read for the next minor too, so that its hop can be planned later.
    pub looks_ahead: bool,
    /// Whether a cluster for which the config lists no ACK groups has all of them read, or none.
    pub all_ack_groups: bool,
    /// Of each Kubernetes listing.
    pub bound: Bound,
}

impl Default for Options {
    fn default() -> Self {
        Self { kubernetes: true, target: None, looks_ahead: false, all_ack_groups: false, bound: Bound::KUBERNETES }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub name: &'a str,
    /// `None` when the account is not known: the answer to `DescribeCluster` will tell.
    pub account: Option<&'a str>,
    /// Whether the fleet's `include` and `exclude` apply. They do not to a cluster that the user has named.
    pub selectors: bool,
    /// `None` reads only the updates of what trails, is updating or is degraded.
    pub updates: Option<KnownUpdates<'a>>,
}

impl<'a> Request<'a> {
    pub(crate) fn target(self, region: &'a str, described: &'a Described) -> Target<'a> {
        let account = self.account.or(described.id.as_ref().map(ClusterId::account));
        Target { name: self.name, account, region: Some(region), tags: &described.cluster.tags }
    }
}

/// What the readings of all clusters share.
pub(crate) struct Setup {
    pub(crate) config: Arc<Config>,
    pub(crate) options: Options,
    pub(crate) catalogues: Catalogues,
    /// Takes the place of the endpoint that `DescribeCluster` gives.
    pub(crate) reader: Option<Result<Reader, Failure>>,
}

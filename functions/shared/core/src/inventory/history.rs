//! What earlier checks saw. The command has only what `--since` shows.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::{Minor, PoolId};

#[derive(Clone, Debug, Default)]
pub struct History {
    /// When the cluster was first seen with the minor and platform version that it has now.
    pub platform_version_since: Option<Timestamp>,
    /// It lately had nodes outside Fargate. If it has none now, they have probably been scaled to zero.
    pub had_instances: bool,
    /// The minors of each pool's kubelets, if the whole node list was read within a day.
    pub kubelets: Option<BTreeMap<PoolId, Vec<Minor>>>,
    /// A pool that trailed has no nodes now, and is expected back as it was.
    pub has_trailing_pool_at_zero: bool,
    /// When its minor last changed, or began to.
    pub upgraded_at: Option<Timestamp>,
    /// When it was last seen with an upgrade unfinished, or with a lasting finding that fails the gate.
    pub unsettled_at: Option<Timestamp>,
    pub breakages: Vec<Breakage>,
    /// Since when each subject of `workload-down` is known to have been down. `None` when nothing is remembered.
    pub down_since: Option<BTreeMap<String, Timestamp>>,
}

/// Something that broke when the cluster went to a minor.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Breakage {
    pub to: Minor,
    /// What another cluster must run to be told: a controller, an add-on with its version, or a workload.
    pub of: String,
    /// A controller's release.
    pub release: Option<String>,
}

//! A snapshot arranged for the rules: add-ons with their modes, nodes in pools, and the catalogue's entries.

pub mod addons;
pub mod compatibility;
pub(crate) mod compute;
pub(crate) mod controllers;
pub(crate) mod drains;
mod history;
pub mod kubelet;
pub mod metadata;
pub mod needs;
mod policy;
pub(crate) mod pools;
mod support;
pub mod teams;
pub mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{LazyLock, OnceLock};

use jiff::Timestamp;

use self::{addons::Addon, controllers::Controller, pools::Pool};
pub use self::{
    addons::AddonSummary,
    controllers::{all_definitions, definitions_to_read, is_controller},
    drains::PodSearch,
    history::{Breakage, History},
};
pub use self::{policy::*, pools::PoolSummary, support::*};
use crate::snapshot::UpdateTarget;
use crate::snapshot::Workload;
use crate::snapshot::{Cluster, MinorSupport, Node, NodeClass, NodePool, Offers, SourceName, State, Status};
use crate::{Minor, PlatformVersion, PoolId, Snapshot};

pub(crate) struct Inventory<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) policy: &'a Policy,
    pub(crate) history: &'a History,
    pub(crate) now: Timestamp,
    pub(crate) cluster: &'a Cluster,
    pub(crate) addons: Vec<Addon<'a>>,
    pub(crate) pools: Vec<Pool<'a>>,
    pub(crate) controllers: Vec<Controller<'a>>,
    pub(crate) workloads: Vec<&'a Workload>,
    /// The needed sources that were not read in full.
    pub(crate) lacking: BTreeSet<SourceName>,
    /// Fixes are worded as the steps of a plan.
    pub(crate) is_planning: bool,
    pub(crate) is_aks: bool,
    node_pools: BTreeMap<&'a str, &'a NodePool>,
    /// By name. Only a cluster with pods that hold a drain needs it.
    node_positions: OnceLock<BTreeMap<String, usize>>,
}

impl<'a> Inventory<'a> {
    pub(crate) fn new(
        snapshot: &'a Snapshot,
        policy: &'a Policy,
        history: &'a History,
        lacking: BTreeSet<SourceName>,
        now: Timestamp,
    ) -> Self {
        static UNDESCRIBED: LazyLock<Cluster> = LazyLock::new(Cluster::default);
        let cluster = snapshot.cluster.data.as_ref().unwrap_or(&UNDESCRIBED);
        let mut addons = addons::classify(snapshot, policy);
        let pools = pools::group(snapshot, history);
        let controllers = controllers::find(snapshot, policy);
        let workloads = snapshot.all_workloads();
        addons.iter_mut().for_each(|addon| addon.find_parts(&controllers, &workloads));
        Self {
            is_aks: pools.iter().any(|pool| matches!(pool.id, PoolId::AgentPool(_))),
            node_pools: snapshot.node_pools.data.iter().rev().map(|pool| (pool.name.as_str(), pool)).collect(),
            node_positions: OnceLock::new(),
            snapshot,
            policy,
            history,
            now,
            cluster,
            addons,
            pools,
            controllers,
            workloads,
            lacking,
            is_planning: false,
        }
    }

    pub(crate) fn node_pool(&self, name: &str) -> Option<&'a NodePool> {
        self.node_pools.get(name).copied()
    }

    pub(crate) fn node(&self, name: &str) -> Option<&'a Node> {
        let nodes = &self.snapshot.nodes.data;
        let positions =
            self.node_positions.get_or_init(|| nodes.iter().map(|node| node.name.clone()).zip(0..).collect());
        nodes.get(*positions.get(name)?)
    }

    /// The NodePools that have no nodes, and so are not among `pools`.
    pub(crate) fn empty_pools(&self) -> Vec<Pool<'a>> {
        let id =
            |it: &NodePool| if it.is_auto { PoolId::Auto(it.name.clone()) } else { PoolId::Karpenter(it.name.clone()) };
        let declared = self.snapshot.node_pools.data.iter().map(id);
        let seen: BTreeSet<_> = self.pools.iter().map(|pool| &pool.id).collect();
        declared.filter(|id| !seen.contains(id)).map(Pool::empty).collect()
    }

    pub(crate) fn node_class(&self, pool: &PoolId) -> Option<&'a NodeClass> {
        let PoolId::Karpenter(name) = pool else { return None };
        let name = &self.node_pool(name)?.node_class;
        self.snapshot.node_classes.data.iter().find(|class| class.name == *name && !class.is_auto)
    }

    pub(crate) fn trailing_nodes(&self, pool: &Pool<'a>) -> impl Iterator<Item = &'a Node> {
        pool.nodes.iter().copied().filter(|node| node.trails(self.cluster.version))
    }

    pub(crate) fn addon(&self, name: &str) -> Option<&Addon<'a>> {
        self.addons.iter().find(|addon| addon.name == name)
    }

    pub(crate) fn has_no_nodes(&self) -> bool {
        compute::has_no_nodes(self.snapshot)
    }

    /// The minor that the control plane is moving up to. Nodes and add-ons can show it just before EKS reports it.
    pub(crate) fn upgrading_to(&self) -> Option<Minor> {
        let (next, target) = (self.cluster.version?.next(), UpdateTarget::Cluster);
        let running = self.snapshot.updates.data.get(&target).map_or(&[][..], |log| &log.running);
        let is_upgrading = if running.is_empty() {
            self.cluster.status.is("UPDATING")
        } else {
            running.iter().any(|update| update.version == Some(next) && self.now < update.overdue_at(&target))
        };
        is_upgrading.then_some(next)
    }

    /// When the update began that last moved the control plane's minor.
    pub(crate) fn upgraded_at(&self) -> Option<Timestamp> {
        let log = self.snapshot.updates.data.get(&UpdateTarget::Cluster);
        // An item of an earlier release remembers only the newest update.
        let by_updates =
            log.and_then(|log| log.moved_at.max(log.newest_finished.as_ref().and_then(|it| it.moved_minor_at())));
        // An update knows the time better than a check does, unless it is of an earlier upgrade.
        let is_current =
            |at: &Timestamp| self.history.upgraded_at.is_none_or(|seen| seen.duration_since(*at).as_hours() < 24);
        by_updates.filter(is_current).or(self.history.upgraded_at)
    }

    /// Every node was seen with its labels, so a pool with no nodes in sight has none.
    pub(crate) fn sees_every_pool(&self) -> bool {
        self.snapshot.nodes.complete().is_some_and(|nodes| nodes.iter().all(|node| node.pool.is_some()))
    }

    pub(crate) fn platform(&self) -> Option<&'a PlatformVersion> {
        self.cluster.platform_version.as_ref()
    }

    pub(crate) fn offers(&self, addon: &str, minor: Minor) -> Option<&'a Offers> {
        self.snapshot.addon_catalogue.data.get(addon)?.get(&minor).map(AsRef::as_ref)
    }

    pub(crate) fn calendar(&self, minor: Minor) -> Option<&'a MinorSupport> {
        let is_regional = |entry: &MinorSupport| entry.cluster_type.as_deref().is_none_or(|kind| kind == "eks");
        let mut entries = self.snapshot.version_catalogue.data.iter();
        entries.find(|entry| entry.minor == minor && is_regional(entry) != self.cluster.outpost)
    }

    pub(crate) fn default_platform(&self) -> Option<&'a PlatformVersion> {
        self.calendar(self.cluster.version?)?.default_platform_version.as_ref()
    }

    pub(crate) fn platform_lag(&self) -> Option<u32> {
        self.platform()?.lag(self.default_platform()?)
    }

    pub(crate) fn support(&self) -> Support {
        let Some(entry) = self.cluster.version.and_then(|minor| self.calendar(minor)) else {
            return Support::default();
        };
        let declines_extended = self.cluster.upgrade_policy.as_deref() == Some("STANDARD");
        let forced_upgrade = if declines_extended { entry.standard_ends } else { entry.extended_ends };
        Support {
            standard_ends: entry.standard_ends,
            extended_ends: entry.extended_ends,
            forced_upgrade,
            days_to_forced_upgrade: forced_upgrade.map(|at| (at.duration_since(self.now).as_hours() / 24).max(0)),
        }
    }

    /// A plan and a gate need the updates whether or not anything trails.
    pub(crate) fn lacks_for_upgrade(&self, source: SourceName) -> bool {
        let lacks_updates = self.snapshot.is_on_eks() && self.snapshot.updates.state != State::Ok;
        self.lacking.contains(&source) || (source == SourceName::Updates && lacks_updates)
    }

    /// What EKS is changing just now.
    pub(crate) fn updating(&self) -> BTreeSet<UpdateTarget> {
        let snapshot = self.snapshot;
        let is_busy = |status: &Status| status.is("UPDATING") || status.is("CREATING");
        let logs = snapshot.updates.data.iter().filter(|(_, log)| !log.running.is_empty());
        let mut targets: BTreeSet<_> = logs.map(|(target, _)| target.clone()).collect();
        targets.extend(is_busy(&self.cluster.status).then_some(UpdateTarget::Cluster));
        let groups = snapshot.nodegroups.data.iter().filter(|(_, it)| it.data.iter().any(|it| is_busy(&it.status)));
        targets.extend(groups.map(|(name, _)| UpdateTarget::Nodegroup(name.clone())));
        let addons = snapshot.addons.data.iter().filter(|(_, it)| it.data.iter().any(|it| is_busy(&it.status)));
        targets.extend(addons.map(|(name, _)| UpdateTarget::Addon(name.clone())));
        targets
    }

    pub(crate) fn region(&self) -> Option<&str> {
        self.snapshot.id.as_ref().map(|id| id.region())
    }
}

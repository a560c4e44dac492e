//! Which sources could have something to say about a cluster, going by the others.

use std::collections::BTreeSet;

use crate::snapshot::{Cluster, ManagedAddon, Members, Node, Nodegroup, Reach, SourceName, State, UpdateTarget};
use crate::{PodSearch, PoolId, Snapshot, inventory::controllers};

/// Whether the other sources show something for this one to say. `None` when they were not read.
pub fn is_called_for(source: SourceName, snapshot: &Snapshot) -> Option<bool> {
    let going_by = |has_sign: bool, sources: &[SourceName]| {
        (has_sign || sources.iter().all(|source| was_read(*source, snapshot))).then_some(has_sign)
    };
    let has_nodes = |is_one: fn(&PoolId) -> bool| snapshot.nodes.data.iter().flat_map(|node| &node.pool).any(is_one);
    let has_karpenter = || {
        has_nodes(|pool| matches!(pool, PoolId::Karpenter(_)))
            || controllers::karpenter_installs(snapshot).next().is_some()
    };
    match source {
        SourceName::Instances => Some(snapshot.nodes.state != State::Ok),
        SourceName::Updates => {
            let cluster = snapshot.cluster.data.as_ref()?;
            let mut suspects =
                suspects(cluster, &snapshot.nodegroups.data, &snapshot.addons.data, &snapshot.nodes.data);
            // It may have broken with an upgrade.
            suspects.extend(snapshot.all_workloads().iter().any(|it| it.is_down()).then_some(UpdateTarget::Cluster));
            let is_read = |target| snapshot.updates.data.get(target).is_some_and(|log| log.read_at.is_some());
            going_by(!suspects.iter().all(is_read), &[SourceName::Nodegroups, SourceName::Addons])
        }
        SourceName::NodePools | SourceName::NodeClasses => {
            let has_auto_mode = has_nodes(|pool| matches!(pool, PoolId::Auto(_)));
            going_by(has_auto_mode || has_karpenter(), &[SourceName::Nodes, SourceName::Controllers])
        }
        SourceName::LaunchTemplates => {
            let mut groups = snapshot.nodegroups.data.values().flat_map(|group| &group.data);
            going_by(groups.any(|group| group.launch_template_id.is_some()), &[SourceName::Nodegroups])
        }
        SourceName::Authorities => Some(snapshot.cluster.data.as_ref()?.certificates.len() > 1),
        SourceName::Associations | SourceName::ServiceAccounts => {
            let is_needed = !super::metadata::in_need_of_a_role(snapshot).is_empty();
            going_by(is_needed, &[SourceName::Nodegroups, SourceName::Deployments])
        }
        SourceName::Pods => going_by(!PodSearch::of(snapshot).is_empty(), &[SourceName::Nodes, SourceName::Budgets]),
        SourceName::Endpoints => going_by(!snapshot.webhooks.data.is_empty(), &[SourceName::Webhooks]),
        SourceName::AckResources => {
            let is_capability = snapshot.capabilities.data.iter().any(|capability| capability.kind == "ACK");
            going_by(is_capability || controllers::runs_ack(snapshot), &[SourceName::Controllers])
        }
        _ => Some(true),
    }
}

/// What trails, is updating or is degraded, so that its updates may say why.
pub fn suspects(
    cluster: &Cluster,
    groups: &Members<Nodegroup>,
    addons: &Members<ManagedAddon>,
    nodes: &[Node],
) -> BTreeSet<UpdateTarget> {
    let mut suspects = BTreeSet::new();
    if !cluster.status.is("ACTIVE") || !cluster.issues.is_empty() {
        suspects.insert(UpdateTarget::Cluster);
    }
    let trailing: BTreeSet<_> =
        nodes.iter().filter(|node| node.trails(cluster.version)).map(|node| &node.pool).collect();
    for (name, group) in groups.iter().filter_map(|(name, group)| Some((name, group.data.as_ref()?))) {
        let trails = group.version < cluster.version || trailing.contains(&Some(PoolId::Nodegroup(name.clone())));
        if trails || group.status.is("UPDATING") || group.status.is_broken() || !group.issues.is_empty() {
            suspects.insert(UpdateTarget::Nodegroup(name.clone()));
        }
    }
    // `addon-unhealthy` reports a failed update of an add-on, so only an overdue one is looked for.
    let updating = addons.iter().filter(|(_, addon)| addon.data.as_ref().is_some_and(|it| it.status.is("UPDATING")));
    suspects.extend(updating.map(|(name, _)| UpdateTarget::Addon(name.clone())));
    suspects
}

/// Saved input can hold a listing without its members' descriptions, or only one kind of workload.
pub(crate) fn was_read(source: SourceName, snapshot: &Snapshot) -> bool {
    match source {
        SourceName::Addons => snapshot.addons.is_described(),
        SourceName::Nodegroups => snapshot.nodegroups.is_described(),
        SourceName::Workloads => snapshot.workloads.complete().is_some_and(|workloads| {
            // Outside EKS the only add-on is kube-proxy, which is a DaemonSet.
            workloads.daemon_sets > Reach::Nowhere && (workloads.deployments > Reach::Nowhere || !snapshot.is_on_eks())
        }),
        _ => *snapshot.state(source) == State::Ok,
    }
}

//! Which nodes count. One that is on its way out needs no add-on, and proves nothing by lacking one.

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::{Node, Nodegroup, State};
use crate::{History, PoolId, Snapshot};

/// A node that is younger is still joining.
const JOINING: SignedDuration = SignedDuration::from_mins(15);

pub(crate) fn is_joining(node: &Node, now: Timestamp) -> bool {
    node.created_at.map_or(node.is_new, |at| now.duration_since(at).abs() < JOINING)
}

/// It has been in deletion for far longer than a drain takes.
pub(crate) fn is_stuck(node: &Node, now: Timestamp) -> bool {
    node.deletion.as_ref().is_some_and(|it| now.duration_since(it.since) >= SignedDuration::from_hours(1))
}

/// How many nodes that run DaemonSets are joining or leaving.
pub(crate) fn unsettled_nodes(snapshot: &Snapshot, now: Timestamp) -> u32 {
    let instances = snapshot.nodes.data.iter().filter(|node| node.pool != Some(PoolId::Fargate));
    let unsettled = instances.filter(|node| is_joining(node, now) || is_leaving(node, snapshot));
    unsettled.count().try_into().unwrap_or(u32::MAX)
}

pub(crate) fn staying_nodes(snapshot: &Snapshot) -> impl Iterator<Item = &Node> {
    snapshot.nodes.data.iter().filter(|node| !is_leaving(node, snapshot))
}

pub(crate) fn is_leaving(node: &Node, snapshot: &Snapshot) -> bool {
    let group = match &node.pool {
        Some(PoolId::Nodegroup(name)) => snapshot.nodegroups.data.get(name).and_then(|group| group.data.as_ref()),
        _ => None,
    };
    // EKS learns late of what an autoscaler asks for, so a size of zero counts only once the drain has begun.
    let is_scaled_away = |group: &Nodegroup| group.desired_size == Some(0) && node.cordoned;
    node.deleting || group.is_some_and(|group| group.status.is("DELETING") || is_scaled_away(group))
}

pub(crate) fn has_no_nodes(snapshot: &Snapshot) -> bool {
    snapshot.nodes.state == State::Ok && staying_nodes(snapshot).next().is_none()
}

/// Whether a node outside Fargate was seen or, without the node list, a managed node group that wants some.
pub(crate) fn has_instances(snapshot: &Snapshot) -> bool {
    let mut groups = snapshot.nodegroups.data.values().flat_map(|group| &group.data);
    staying_nodes(snapshot).any(|node| node.pool != Some(PoolId::Fargate))
        || (snapshot.nodes.state != State::Ok && groups.any(|group| !is_empty(group)))
}

fn is_empty(group: &Nodegroup) -> bool {
    group.desired_size == Some(0) || group.status.is("DELETING")
}

/// Every node was seen, and none is outside Fargate.
pub(crate) fn has_no_instances(snapshot: &Snapshot) -> bool {
    snapshot.nodes.state == State::Ok && !has_instances(snapshot)
}

/// The nodes were not seen, and every managed node group is at zero, is being deleted or has lately been deleted.
pub(crate) fn may_have_no_nodes(snapshot: &Snapshot, history: &History) -> bool {
    let Some(groups) = snapshot.nodegroups.complete().filter(|_| snapshot.nodes.state != State::Ok) else {
        return false;
    };
    (history.had_instances || !groups.is_empty())
        && groups.values().all(|group| group.data.as_ref().is_some_and(is_empty))
}

/// It has lost its instances or is losing them, as in the evening or in a teardown.
pub(crate) fn is_emptying(snapshot: &Snapshot, history: &History) -> bool {
    let some_leave = snapshot.nodes.data.iter().any(|node| is_leaving(node, snapshot));
    has_no_nodes(snapshot) || (some_leave && has_no_instances(snapshot)) || may_have_no_nodes(snapshot, history)
}

//! Deployments whose pods come back to the node that is being drained.

use super::{Drain, Obstacle};
use crate::fix::{Fix, remedy};
use crate::inventory::{Inventory, addons::wants_pods, workloads::returns_to_draining_nodes};
use crate::snapshot::Workload;

/// Only a managed node group waits for such a node to be empty.
pub(super) fn judge(inventory: &Inventory) -> Vec<(String, Drain)> {
    if inventory.snapshot.nodegroups.data.is_empty() {
        return Vec::new();
    }
    let blocked = |workload: &Workload| {
        let name = format!("the Deployment {}/{}", workload.namespace, workload.name);
        let message = format!(
            "The pods of {name} tolerate every taint, so they can come back to a node that is being drained. A node \
             group's update then fails."
        );
        let fix = Fix::advice("Replace the toleration that has no key with those that it needs. To see it:")
            .inspect(remedy::addon::kubectl(inventory, "describe", workload));
        let obstacle = Obstacle {
            name: format!("{name}, which tolerates every taint"),
            message,
            fix,
            is_chance: true,
            ..Obstacle::default()
        };
        (workload.subject(), Drain::Blocked(obstacle))
    };
    inventory
        .workloads
        .iter()
        .copied()
        .filter(|it| returns_to_draining_nodes(it) && wants_pods(it))
        .map(blocked)
        .collect()
}

//! What keeps Karpenter from replacing a node that has drifted.

use std::collections::{BTreeMap, BTreeSet};

use super::{Drain, Obstacle, pool_of};
use crate::{PoolId, fix::Fix, inventory::Inventory, rules::Answer, snapshot::Pod, text};

use crate::inventory::{compute, pools::Pool};
use crate::snapshot::{Node, NodePool};

const ANNOTATION: &str = "karpenter.sh/do-not-disrupt";

fn name_of(pool: &PoolId) -> Option<&String> {
    if let PoolId::Karpenter(name) | PoolId::Auto(name) = pool { Some(name) } else { None }
}

pub(super) fn judge(inventory: &Inventory) -> Vec<(String, Drain)> {
    let declared = inventory.snapshot.node_pools.data.iter().map(|pool| (&pool.name, None));
    let mut by_name: BTreeMap<_, _> = declared.collect();
    by_name.extend(inventory.pools.iter().rev().filter_map(|pool| Some((name_of(&pool.id)?, Some(pool)))));
    let pools = by_name
        .into_iter()
        .filter_map(|(name, pool)| Some((format!("nodepool/{name}"), judge_pool(inventory, name, pool)?)));
    pools.chain(protected_pods(inventory)).collect()
}

/// `None` when the NodePool was not seen, and its nodes show nothing.
fn judge_pool(inventory: &Inventory, name: &String, pool: Option<&Pool>) -> Option<Drain> {
    let blocked = |name, message, fix| {
        let pools = pool.iter().map(|pool| pool.id.clone()).collect();
        Some(Drain::Blocked(Obstacle { name, message, fix, pools, ..Obstacle::default() }))
    };
    let declared = inventory.node_pool(name);
    if declared.is_some_and(|pool| pool.never_drifts) {
        let message = format!(
            "A disruption budget of the NodePool {name} is zero for drift at all times, so its nodes never follow an upgrade."
        );
        let show =
            inventory.shell().kubectl().flag("get nodepool", name).flag("-o", "jsonpath={.spec.disruption.budgets}");
        let fix = Fix::advice("Give that budget a schedule, or reasons without Drifted. To see it:").inspect(show);
        return blocked(format!("a budget of the NodePool {name} that never allows drift"), message, fix);
    }
    let show = || inventory.shell().kubectl().flag("describe nodepool", name);
    if declared.is_some_and(|pool| pool.is_at_its_limit) {
        let message =
            format!("The static NodePool {name} is at its limit of nodes, so Karpenter can start no replacement.");
        let fix = Fix::advice("Raise limits.nodes above its replicas. To see both:").inspect(show());
        return blocked(format!("the limit of the static NodePool {name}"), message, fix);
    }
    if let Some((stuck, budget)) = pool.zip(declared).and_then(|(pool, declared)| used_up(inventory, pool, declared)) {
        let stuck = text::count(stuck, "node");
        let message = format!(
            "The NodePool {name} has {stuck} stuck in deletion or not Ready, and so nothing left of its disruption budget of \
             {budget}. No other node is replaced."
        );
        let fix = Fix::advice("Free those nodes first, or widen the budget. To see it:").inspect(show());
        return blocked(format!("{stuck} that used up the budget of the NodePool {name}"), message, fix);
    }
    let trailing = pool.into_iter().flat_map(|pool| inventory.trailing_nodes(pool));
    let held: Vec<_> = trailing.filter(|node| node.do_not_disrupt).map(|node| &node.name).collect();
    if !held.is_empty() {
        let nodes = text::some_of(&held, 3);
        let message = format!("The annotation {ANNOTATION} keeps {nodes} on an older minor than the control plane.");
        let fix =
            Fix::advice("Find out who set it, and remove it when the node may go. Karpenter then replaces the node.");
        return blocked(format!("{ANNOTATION} on {nodes}"), message, fix);
    }
    declared.map(|_| Drain::Other(Answer::pass("Its budgets allow drift.")))
}

/// How many nodes are stuck, and the budget of which they leave nothing.
fn used_up<'a>(inventory: &Inventory, pool: &Pool, declared: &'a NodePool) -> Option<(usize, &'a String)> {
    let is_dead = |node: &Node| !node.ready && !node.deleting && !compute::is_joining(node, inventory.now);
    let stuck = pool.nodes.iter().filter(|node| is_dead(node) || compute::is_stuck(node, inventory.now)).count();
    let allowed = |budget: &str| match budget.strip_suffix('%') {
        Some(share) => Some(pool.nodes.len().saturating_mul(share.parse().ok()?).div_ceil(100)),
        None => budget.parse().ok(),
    };
    let budget =
        declared.drift_budgets.iter().find(|budget| allowed(budget).is_some_and(|allowed| allowed <= stuck))?;
    (stuck > 0).then_some((stuck, budget))
}

fn protected_pods(inventory: &Inventory) -> Vec<(String, Drain)> {
    let mut by_namespace = BTreeMap::<_, Vec<(&Pod, PoolId)>>::new();
    for pod in inventory.snapshot.pods.data.items.iter().filter(|pod| pod.protected_until > Some(inventory.now)) {
        let Some(pool) = pool_of(inventory, pod.node.as_ref()) else { continue };
        if name_of(&pool).is_some_and(|name| inventory.node_pool(name).is_none_or(|it| !it.has_grace_period)) {
            by_namespace.entry(&pod.namespace).or_default().push((pod, pool));
        }
    }
    let blocked = |(namespace, pods): (&String, Vec<(&Pod, PoolId)>)| {
        let owners = text::some_of(pods.iter().map(|(pod, _)| &pod.owner).collect::<BTreeSet<_>>(), 3);
        let pools: BTreeSet<_> = pods.into_iter().map(|(_, pool)| pool).collect();
        let message = format!(
            "Pods of {owners} in {namespace} have the annotation {ANNOTATION}, and keep nodes of {} on an older minor.",
            text::some_of(pools.iter().map(ToString::to_string), 3)
        );
        let fix = Fix::advice(
            "Let them finish, or restart them when they can be interrupted. A terminationGracePeriod on the NodePool \
             bounds the wait. To see where they run:",
        )
        .inspect(inventory.shell().kubectl().flag("-n", namespace).words("get pods -o wide"));
        let name = format!("the do-not-disrupt pods of {owners} in {namespace}");
        let obstacle = Obstacle { name, message, fix, pools, ..Obstacle::default() };
        (format!("namespace/{namespace}"), Drain::Blocked(obstacle))
    };
    by_namespace.into_iter().map(blocked).collect()
}

use std::cell::LazyCell;

use super::prelude::*;
use crate::{Minor, PoolId, model::skew::Skew, rules::drain, snapshot::State};

pub(crate) static RULE: Rule = Rule {
    id: "node-skew",
    manual: Manual {
        summary: "Nodes run another minor than the control plane",
        severity: "warning within the skew policy; critical outside it",
        grace: "24 hours; 7 days for Karpenter, Auto Mode and Fargate; none when critical; at least 1 hour by AMIs",
        what: "A kubelet's minor differs from the control plane's, and the pool's worst node decides. A kubelet may trail \
               by 3 minors (2 if it is older than 1.25) and may never lead, unless a running upgrade to its minor \
               explains that. When the node list was not read, a pool is judged by the names of its instances' AMIs, \
               if those are stock EKS, Bottlerocket, Windows or Ubuntu ones, and the subject `other-nodes` stands for \
               what EC2 does not show. Failing that, a managed node group is judged by the version that EKS reports, \
               which proves nothing for a custom AMI. What kubelets showed within a day outranks both.",
        why: "Upgrading a control plane moves no node. Each upgrade widens the gap until it leaves what Kubernetes \
              supports, and a rollback can leave nodes ahead at once.",
        fix: "Move the pool to the control plane's minor. The finding says how for that kind of pool and its owner, \
              and names the budget, the pods or the node class that hold it.",
        references: &["https://kubernetes.io/releases/version-skew-policy/"],
    },
    subjects: Subjects::Pools,
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Nodes, SourceName::Nodegroups, SourceName::Instances],
    in_plan: InPlan::Steps,
    in_gate: InGate::Follows,
    roles: &[CoversInsight("kubelet-version-skew"), Colours(Column::NodeSkew), MainCheck],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let obstacles = LazyCell::new(|| drain::obstacles(inventory));
    let holders = |pool: &Pool| drain::holders(inventory, &obstacles, pool);
    let answer = |pool| {
        inventory.cluster.version.map_or_else(no_cluster_version, |minor| judge(inventory, pool, minor, holders))
    };
    let mut verdicts: Vec<_> =
        inventory.pools.iter().map(|pool| answer(pool).by_image(pool.goes_by_images()).about(&pool.id)).collect();
    if inventory.snapshot.nodes.state != State::Ok {
        let unseen = match inventory.snapshot.goes_by_images() {
            true => "Fargate, hybrid and some Auto Mode nodes are known only to the Kubernetes API.",
            false => "Karpenter, Fargate and self-managed nodes are known only to the Kubernetes API.",
        };
        verdicts.push(inventory.unknown(SourceName::Nodes).before(unseen).about("other-nodes"));
    }
    or_none(verdicts, inventory, SourceName::Nodes, "The cluster has no nodes.")
}

fn judge(
    inventory: &Inventory,
    pool: &Pool,
    control_plane: Minor,
    holders: impl Fn(&Pool) -> Option<drain::Holders>,
) -> Answer {
    let minors = pool.minors();
    let skews: Vec<_> =
        minors.iter().filter_map(|&minor| Some((Skew::between(minor, control_plane)?, minor))).collect();
    let upgrading_to = inventory.upgrading_to().filter(|minor| minors.contains(minor));
    let worst = skews.iter().filter(|(_, minor)| Some(*minor) != upgrading_to).max();
    let Some((skew, minor, severity)) = worst.and_then(|&(skew, minor)| Some((skew, minor, skew.severity()?))) else {
        return match upgrading_to {
            Some(minor) => explained_by_upgrade(&pool.id, minor),
            None => without_skew(inventory, pool, control_plane, skews.len() == minors.len()),
        };
    };
    let seen = describe(pool, minor);
    let holders = if minor < control_plane { holders(pool) } else { None };
    let held_by = holders.as_ref().map(|holders| holders.sentence.clone());
    let why = held_by.as_ref().map(|sentence| format!(" {sentence}")).unwrap_or_default();
    let mut fix = match holders {
        // Karpenter has begun by itself, and goes on once it is let.
        Some(holders) if holders.is_certain && matches!(pool.id, PoolId::Karpenter(_) | PoolId::Auto(_)) => holders.fix,
        Some(holders) => holders.fix.then(remedy::pool::upgrade(inventory, pool, control_plane)),
        None => remedy::pool::upgrade(inventory, pool, control_plane),
    };
    if let Skew::Ahead(_) = skew {
        fix = fix.advise(format!("If the pool cannot go back, replace it, or return the control plane to {minor}."));
    }
    let grace = match (severity, &pool.id) {
        (Critical, _) => SignedDuration::ZERO,
        // These are replaced gradually, as their pods allow.
        (_, PoolId::Karpenter(_) | PoolId::Auto(_) | PoolId::Fargate) => days(7),
        _ => days(1),
    };
    Answer::fail(severity, format!("{seen}, {}{why}", skew.explain(minor, control_plane)), fix)
        .grace(grace)
        .held_by(held_by)
}

fn describe(pool: &Pool, minor: Minor) -> String {
    if let Some(some) = pool.images().get(&Some(minor)) {
        let all = text::count(pool.instances.len(), "instance");
        return format!("Going by the AMI, {} runs {minor} on {some} of its {all}", pool.id);
    }
    match (pool.kubelets().get(&Some(minor)).copied(), pool.nodes.len()) {
        (None, _) => format!("EKS reports {minor} for {}", pool.id),
        (Some(1), 1) => format!("The node of {} runs kubelet {minor}", pool.id),
        (Some(1), all) => format!("1 of the {all} nodes of {} runs kubelet {minor}", pool.id),
        (Some(some), all) if some == all => format!("The {all} nodes of {} run kubelet {minor}", pool.id),
        (Some(some), all) => format!("{some} of the {all} nodes of {} run kubelet {minor}", pool.id),
    }
}

fn without_skew(inventory: &Inventory, pool: &Pool, control_plane: Minor, comparable: bool) -> Answer {
    let nodes = &inventory.snapshot.nodes.state;
    if let Some(node) = pool.nodes.iter().find(|node| node.kubelet().is_none() || !comparable) {
        Answer::unknown(format!("The kubelet version of {} cannot be judged: {:?}.", node.name, node.kubelet_version))
    } else if let Some(instance) = pool.instances.iter().find(|instance| instance.minor().is_none() || !comparable) {
        Answer::unknown(format!(
            "Its nodes were not read, and the name of the AMI {:?} does not tell their minor.",
            instance.image
        ))
        .settled_by("Let the node list be read.")
    } else if pool.goes_by_images() && inventory.snapshot.goes_by_images() {
        Answer::pass(format!(
            "Going by the AMI, {} on {control_plane}, like the control plane.",
            text::count(pool.instances.len(), "instance")
        ))
    } else if pool.goes_by_images() || inventory.snapshot.instances.state.failure().is_some() && pool.nodes.is_empty() {
        inventory.unknown(SourceName::Instances)
    } else if nodes.failure().is_some() || (*nodes != State::Ok && !pool.nodes.is_empty()) {
        inventory.unknown(SourceName::Nodes)
    } else if !pool.nodes.is_empty() {
        Answer::pass(format!("{} on {control_plane}, like the control plane.", text::count(pool.nodes.len(), "node")))
            .certain(true)
    } else if pool.has_custom_ami() {
        Answer::unknown(
            "No node is in sight, and with a custom AMI the version that EKS reports may not be the kubelet's.",
        )
        .settled_by(WITH_A_NODE)
    } else if pool.minors().is_empty() || !comparable {
        inventory.unread(SourceName::Nodegroups, "No node is in sight, and the group's version was not read.")
    } else {
        Answer::pass(format!("EKS reports {control_plane} for it, like the control plane."))
    }
}

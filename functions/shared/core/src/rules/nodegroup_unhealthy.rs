use super::prelude::*;
use crate::PoolId;
use crate::snapshot::{Nodegroup, State};

pub(super) static RULE: Rule = Rule {
    id: "nodegroup-unhealthy",
    manual: Manual {
        summary: "A managed node group is degraded, or has no ready node",
        severity: "warning; critical when it wants nodes and the whole cluster has none ready",
        grace: "15 minutes, also when critical",
        what: "EKS reports the group as `DEGRADED` or failed, or with health issues; or the group wants nodes, \
               but the node list shows none of them ready. A group that is being created or deleted wants none.",
        why: "Such a group cannot replace a node or finish an upgrade. EKS can go on calling a group `ACTIVE` while its \
              instances fail to join.",
        fix: "Read the group's health issues and its Auto Scaling activity. The usual causes are a node role that lost its \
              access, a changed launch template, and no capacity or free addresses.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"],
    },
    subjects: Subjects::Pools,
    scope: Scope::Eks,
    rests_on: &[SourceName::Nodegroups, SourceName::Nodes],
    in_plan: InPlan::Blocks(Part::Nodes),
    in_gate: InGate::Health,
    roles: &[Symptom, Quotes],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let verdicts = inventory.pools.iter().filter_map(|pool| match &pool.id {
        PoolId::Nodegroup(name) if inventory.snapshot.nodegroups.data.contains_key(name) => {
            Some(judge(inventory, pool, name).about(&pool.id))
        }
        _ => None,
    });
    or_none(verdicts.collect(), inventory, SourceName::Nodegroups, "The cluster has no managed node groups.")
}

fn wanted(group: &Nodegroup) -> u32 {
    let is_coming_or_going = ["CREATING", "DELETING", "DELETE_FAILED"].iter().any(|status| group.status.is(status));
    if is_coming_or_going { 0 } else { group.desired_size.unwrap_or(0) }
}

fn lacks_ready_nodes(inventory: &Inventory, pool: &Pool) -> bool {
    let cluster_is_down = inventory.snapshot.nodes.complete().is_some_and(|nodes| !nodes.iter().any(|node| node.ready));
    pool.group.is_some_and(|group| wanted(group) > 0)
        && (cluster_is_down || (inventory.sees_every_pool() && !pool.nodes.iter().any(|node| node.ready)))
}

pub(super) fn says_none_is_ready(inventory: &Inventory, pool: &Pool) -> bool {
    inventory.policy.is_enabled(RULE.id, inventory.snapshot.provider) && lacks_ready_nodes(inventory, pool)
}

fn judge(inventory: &Inventory, pool: &Pool, name: &str) -> Answer {
    let Some(group) = pool.group else {
        return inventory.unread(SourceName::Nodegroups, "The group's description was not read.");
    };
    let nodes = &inventory.snapshot.nodes;
    let wanted = wanted(group);
    let cluster_is_down = nodes.complete().is_some_and(|nodes| !nodes.iter().any(|node| node.ready));

    let troubles = [
        lacks_ready_nodes(inventory, pool)
            .then(|| format!("it wants {} and none is ready", text::count(wanted, "node"))),
        group.status.is_broken().then(|| format!("EKS reports it {}", group.status)),
        (!group.issues.is_empty()).then(|| format!("it has the issue {}", issues(&group.issues))),
    ];
    let troubles = troubles.into_iter().flatten().collect::<Vec<_>>().join("; ");
    if troubles.is_empty() {
        return match nodes.state.failure() {
            Some(_) if wanted > 0 => inventory.unknown(SourceName::Nodes).after("EKS reports no trouble."),
            _ => Answer::pass(format!("The group is {} and has no health issues.", group.status))
                .certain(nodes.state == State::Ok)
                .idle(wanted == 0),
        };
    }
    let fix = Fix::new("Find out why its instances do not launch or join. Check the node role's access, the launch template and the subnets:")
        .inspect(inventory.shell().eks("describe-nodegroup").flag("--nodegroup-name", name))
        .inspect(inventory.shell().kubectl().words("get nodes").flag("-l", format!("eks.amazonaws.com/nodegroup={name}")));
    let (severity, effect) = match wanted > 0 && cluster_is_down {
        true => (Critical, "The cluster has no ready node at all, so nothing runs."),
        false => (Warning, "It may be unable to add or replace nodes."),
    };
    let message = format!("The node group {name} is unhealthy: {troubles}. {effect}");
    let answer = Answer::fail(severity, message, fix).grace(minutes(15)).waits_for_update().outage(Some(Outage::Nodes));
    let unready = pool.nodes.iter().find(|node| !node.ready);
    unready.iter().fold(answer, |answer, node| answer.shown_by(ObjectName::new("Node", "", &node.name)))
}

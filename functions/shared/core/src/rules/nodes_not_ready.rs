use super::prelude::*;
use crate::snapshot::{Node, State};

/// Fewer dead nodes than this do not page, whatever their share.
const MANY: usize = 3;

pub(super) static RULE: Rule = Rule {
    id: "nodes-not-ready",
    manual: Manual {
        summary: "Over a tenth of a pool's nodes are not Ready",
        severity: "warning; critical when over half of the cluster's nodes, and at least three, are not Ready, or none is",
        grace: "15 minutes, also when critical",
        what: "Over a tenth of a pool's nodes are not Ready, leaving out those that are under 15 minutes old or being \
               deleted. It does not apply to a node group of which `nodegroup-unhealthy` already says that none is ready, \
               unless this rule would be the more severe.",
        why: "Their pods do not run. Karpenter and self-managed pools have no health in EKS, so nothing else shows it.",
        fix: "Read the nodes' conditions. After an upgrade the usual causes are a CNI that does not start and an image or \
              user data that does not fit the new minor.",
        references: &["https://kubernetes.io/docs/reference/node/node-status/"],
    },
    subjects: Subjects::Pools,
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Nodes, SourceName::Nodegroups],
    in_plan: InPlan::Blocks(Part::Nodes),
    in_gate: InGate::Health,
    roles: &[Symptom, Quotes],
    check: |inventory| {
        let outage = outage(inventory);
        let verdicts = inventory.pools.iter().map(|pool| judge(inventory, pool, outage.as_deref()).about(&pool.id));
        or_none(verdicts.collect(), inventory, SourceName::Nodes, "The cluster has no nodes.")
    },
};

/// A sentence, if most of the cluster's nodes are dead.
fn outage(inventory: &Inventory) -> Option<String> {
    inventory.snapshot.nodes.complete()?;
    let counts = |node: &&Node| node.ready || !compute::is_joining(node, inventory.now);
    let nodes: Vec<_> = compute::staying_nodes(inventory.snapshot).filter(counts).collect();
    let (down, all) = (nodes.iter().filter(|node| !node.ready).count(), nodes.len());
    (down >= MANY && down * 2 > all).then(|| format!("In all, {down} of the cluster's {all} nodes run nothing."))
}

fn judge(inventory: &Inventory, pool: &Pool, outage: Option<&str>) -> Answer {
    let snapshot = inventory.snapshot;
    let cluster_is_down = snapshot.nodes.complete().is_some_and(|nodes| nodes.iter().all(|node| !node.ready));
    if super::nodegroup_unhealthy::says_none_is_ready(inventory, pool) && (cluster_is_down || outage.is_none()) {
        return Answer::not_applicable("nodegroup-unhealthy says that none of its nodes is ready.").deferred();
    }
    let staying: Vec<_> = pool.nodes.iter().filter(|node| !compute::is_leaving(node, snapshot)).collect();
    let settled: Vec<_> = staying.iter().filter(|node| !compute::is_joining(node, inventory.now)).collect();
    let down: Vec<_> = settled.iter().filter(|node| !node.ready).map(|node| &node.name).collect();
    if down.len() * 10 <= settled.len() {
        let ready = staying.iter().filter(|node| node.ready).count();
        return if snapshot.nodes.state != State::Ok {
            inventory.unknown(SourceName::Nodes)
        } else if ready == 0 {
            Answer::not_applicable("It has no nodes but those that are joining or leaving.").idle(true)
        } else {
            Answer::pass(format!("{ready} of {} Ready.", text::count(staying.len(), "node"))).certain(true)
        };
    }

    // Which of the two rules would say it depends on the group's description.
    let may_be_reported =
        matches!(pool.id, crate::PoolId::Nodegroup(_)) && snapshot.state(SourceName::Nodegroups).failure().is_some();
    let (severity, effect) = match outage {
        _ if cluster_is_down && !may_be_reported => {
            (Critical, "The cluster has no ready node at all, so nothing runs.")
        }
        Some(outage) => (Critical, outage),
        None => (Warning, "The pods there do not run."),
    };
    let (names, all) = (text::some_of(&down, 3), text::count(settled.len(), "node"));
    let verb = if down.len() == 1 { "is" } else { "are" };
    let message = format!("{} of the {all} of {} {verb} not Ready: {names}. {effect}", down.len(), pool.id);
    let fix =
        Fix::new("Read the conditions and events of one. Look at the CNI, the kubelet and the node role's access:")
            .inspect(inventory.shell().kubectl().words("describe node").args(down.first()));
    Answer::fail(severity, message, fix)
        .grace(minutes(15))
        .waits_for_update()
        .outage(Some(Outage::Nodes))
        .shown_by(ObjectName::new("Node", "", down.first().map_or("", |name| name)))
}

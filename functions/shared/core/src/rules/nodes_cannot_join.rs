use std::collections::BTreeSet;

use super::prelude::*;
use crate::inventory::kubelet;
use crate::snapshot::{KubeletSettings, NodePool, State};
use crate::{Minor, PoolId};

pub(super) static RULE: Rule = Rule {
    id: "nodes-cannot-join",
    manual: Manual {
        summary: "A pool's next node would not join the cluster",
        severity: "warning; info for a setting that the pool's next minor drops, which also blocks a plan",
        grace: "15 minutes",
        what: "A NodePool is not ready, or has `NodeRegistrationHealthy` false. Or a pool has a label that a kubelet may \
               not give itself, such as `node-role.kubernetes.io/web`. Or the user data of its launch template or \
               EC2NodeClass names a kubelet flag or feature gate that its minor has dropped. User data is searched in \
               memory, and only the names that match are kept. Self-managed pools are not judged.",
        why: "The nodes that run today work, so nothing shows it until one is replaced or added.",
        fix: "Take the label or setting out, or repair what the NodePool's conditions name.",
        references: &[
            "https://kubernetes.io/docs/reference/command-line-tools-reference/kubelet/",
            "https://karpenter.sh/docs/concepts/nodepools/",
        ],
    },
    subjects: Subjects::Pools,
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::NodePools, SourceName::NodeClasses, SourceName::Nodegroups, SourceName::LaunchTemplates],
    in_plan: InPlan::Blocks(Part::Nodes),
    in_gate: InGate::None,
    roles: &[Quotes],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let empty = inventory.empty_pools();
    let verdicts = inventory.pools.iter().chain(&empty).filter_map(|pool| {
        let answer = match &pool.id {
            PoolId::Nodegroup(_) if pool.is_managed() => judge_group(inventory, pool),
            PoolId::Karpenter(name) | PoolId::Auto(name) => {
                judge_node_pool(inventory, pool, inventory.node_pool(name)?)
            }
            _ => return None,
        };
        Some(answer.about(&pool.id))
    });
    let sources = [SourceName::NodePools, SourceName::Nodegroups];
    or_unread(verdicts.collect(), inventory, &sources, "The cluster has no managed node group or NodePool.")
}

fn judge_group(inventory: &Inventory, pool: &Pool) -> Answer {
    let Some(group) = pool.group else {
        return inventory.unread(SourceName::Nodegroups, "The group's description was not read.");
    };
    let template = inventory.snapshot.launch_template(group);
    let place =
        template.map_or("the node group".to_owned(), |it| format!("the node group or its launch template {}", it.id));
    let settings = template.map(|it| it.kubelet.clone()).unwrap_or_default();
    judge_settings(inventory, &settings, &group.reserved_labels, group.version, &place).unwrap_or_else(|| {
        if group.launch_template_id.is_some() && template.is_none() {
            inventory.unknown(SourceName::LaunchTemplates)
        } else {
            Answer::pass("Its labels and user data hold nothing that is known to stop a kubelet.").certain(true)
        }
    })
}

fn judge_node_pool(inventory: &Inventory, pool: &Pool, declared: &NodePool) -> Answer {
    let (name, class) = (&declared.name, inventory.node_class(&pool.id));
    let is_pinned = class.is_some_and(|class| class.pinned_images().next().is_some());
    let minor = pool.minors().last().copied().filter(|_| is_pinned).or(inventory.cluster.version);
    // Some releases of Karpenter set such labels themselves, and nodes that register prove it.
    let labels = if declared.registers_nodes { &BTreeSet::new() } else { &declared.reserved_labels };
    let settings = class.map(|class| class.kubelet.clone()).unwrap_or_default();
    let place = format!("the NodePool {name} or its class {}", declared.node_class);
    let by_settings = judge_settings(inventory, &settings, labels, minor, &place);
    if declared.issues.is_empty() || by_settings.as_ref().is_some_and(|it| it.severity() == Some(Warning)) {
        return by_settings.unwrap_or_else(|| match inventory.snapshot.node_classes.state {
            State::Ok => Answer::pass("It is ready, and nothing in it is known to stop a kubelet."),
            _ => inventory.unknown(SourceName::NodeClasses),
        });
    }
    let message = format!("The NodePool {name} gets no new nodes: {}.", issues(&declared.issues));
    let kubectl = || inventory.shell().kubectl();
    let fix = Fix::advice("Check the node role's access, the user data and the security groups. To see why:")
        .inspect(kubectl().flag("describe nodepool", name))
        .inspect(kubectl().words("get nodeclaims").flag("-l", format!("karpenter.sh/nodepool={name}")));
    let classes = &inventory.snapshot.node_classes.data;
    let is_reported = classes.iter().any(|class| class.name == declared.node_class && class.ready == Some(false))
        && inventory.policy.is_enabled(super::node_class_unready::RULE.id, inventory.snapshot.provider);
    Answer::fail(Warning, message, fix)
        .grace(minutes(15))
        .echo(is_reported)
        .shown_by(ObjectName::new("NodePool", "", name))
}

/// `minor` is that of the pool's next node. `None` when nothing is wrong up to the control plane's next minor.
fn judge_settings(
    inventory: &Inventory,
    settings: &KubeletSettings,
    labels: &BTreeSet<String>,
    minor: Option<Minor>,
    place: &str,
) -> Option<Answer> {
    let dropped_by = |last: Option<Minor>| -> Vec<_> {
        let removals = settings.dropped.iter().filter_map(|name| kubelet::removal(name));
        removals
            .filter(|(since, _)| Some(*since) <= last)
            .map(|(since, name)| format!("{name} (gone in {since})"))
            .collect()
    };
    let labels: Vec<_> = labels.union(&settings.reserved_labels).map(|key| format!("the label {key}")).collect();
    let now: Vec<_> = labels.into_iter().chain(dropped_by(minor)).collect();
    let next = dropped_by(inventory.cluster.version.map(Minor::next));
    let (severity, found, effect) = match (now.is_empty(), next.is_empty()) {
        (false, _) => (Warning, now, "A kubelet does not start with that, so the next node never joins."),
        (true, false) => (Info, next, "A kubelet of that minor does not start with it, so its nodes would never join."),
        (true, true) => return None,
    };
    let found = text::some_of(found, 4);
    let fix = Fix::advice(format!("Take {found} out of {place}. The change replaces the pool's nodes."));
    Some(Answer::fail(severity, format!("Its nodes are started with {found}. {effect}"), fix).grace(minutes(15)))
}

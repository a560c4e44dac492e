use super::prelude::*;
use crate::inventory::addons::{COREDNS, VPC_CNI, wants_pods};
use crate::inventory::compute;
use crate::snapshot::Reach;

pub(super) static RULE: Rule = Rule {
    id: "addon-missing",
    manual: Manual {
        summary: "A core add-on that the nodes need is not running",
        severity: "critical",
        grace: "5 minutes; 30 while Fargate nodes are all that the cluster has left",
        what: "The cluster has nodes that need the VPC CNI, CoreDNS or kube-proxy, no other product does its job, and its \
               workload is gone or wants no pods. A managed add-on can fail too. Without the node list the answer is \
               `unknown`, and so it is for kube-proxy beside a Calico whose mode cannot be seen. A Calico that only \
               enforces policy does not replace the VPC CNI.",
        why: "New pods get no address, names do not resolve, or Services route nowhere. Adding a node group to an Auto \
              Mode cluster is a common cause, since Auto Mode's own nodes need none of the three.",
        fix: "Install it as a managed add-on, have EKS apply it again, or scale it back up. If another product does its \
              job and was not recognised, list it under `replaced` in the config.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/eks-add-ons.html"],
    },
    subjects: Subjects::Addons,
    scope: Scope::Eks,
    rests_on: &[SourceName::Addons, SourceName::Workloads, SourceName::Nodes],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::Health,
    roles: &[Colours(Column::Addons)],
    check: |inventory| {
        let core = inventory.addons.iter().filter(|addon| addon.is_core());
        core.map(|addon| judge(inventory, addon).about(addon.name)).collect()
    },
};

fn judge(inventory: &Inventory, addon: &Addon) -> Answer {
    let name = addon.name;
    if let Some(product) = addon.replacement {
        if addon.may_not_be_replaced() && !addon.is_idle() {
            return Answer::unknown(format!(
                "{name} runs no pods. {product} does its job only in eBPF mode, which cannot be seen."
            ))
            .settled_by(format!("If that mode is on, list {name} under `replaced` in the config."));
        }
        return Answer::not_applicable(format!("{name} is replaced by {product}."));
    }
    if addon.is_idle() {
        return Answer::not_applicable(format!("No node needs {name}.")).idle(true);
    }
    if addon.workload.is_some_and(wants_pods) {
        return Answer::pass(format!("{name} is installed.")).certain(true);
    }
    let other_cni_unseen = name == VPC_CNI && inventory.snapshot.workloads.data.daemon_sets < Reach::Everywhere;
    if !addon.searched || other_cni_unseen {
        let unplaced = inventory.snapshot.state(SourceName::Addons).failure().is_some();
        return inventory.unknown(if unplaced { SourceName::Addons } else { SourceName::Workloads });
    }
    if addon.needed.is_none() {
        return inventory.unknown(SourceName::Nodes).after(format!("{name} runs no pods."));
    }
    let seen = if addon.workload.is_some() { "wants no pods" } else { "is not installed" };
    let effect = match name {
        VPC_CNI => "New pods get no network address.",
        COREDNS => "Pods cannot resolve names.",
        _ => "Traffic to Services is not routed.",
    };
    let message = format!("{name} {seen}, though the cluster has nodes that need it and nothing replaces it. {effect}");
    // A teardown removes CoreDNS while Karpenter, on Fargate, still drains its nodes.
    let is_fargate_left = inventory.history.had_instances && compute::has_no_instances(inventory.snapshot);
    Answer::fail(Critical, message, fix(inventory, addon))
        .outage((name == VPC_CNI).then_some(Outage::Network))
        .grace(minutes(if is_fargate_left { 30 } else { 5 }))
}

fn fix(inventory: &Inventory, addon: &Addon) -> Fix {
    let restore = match addon.workload {
        Some(workload) if addon.name == COREDNS && workload.deployer().is_some() => {
            Fix::advice("Give it at least 2 replicas.")
        }
        Some(workload) if addon.name == COREDNS => Fix::new("Scale it back up:").change(
            inventory.shell().in_cluster(remedy::addon::kubectl(inventory, "scale", workload).words("--replicas 2")),
        ),
        Some(workload) => Fix::new("Look for a node selector or affinity that keeps it off every node:")
            .inspect(remedy::addon::kubectl(inventory, "get", workload).words("-o yaml")),
        None if addon.mode == Mode::Managed => remedy::addon::reapply(inventory, addon),
        None => remedy::migration::install(inventory, addon),
    };
    restore.advise(format!("If another product does its job, list {} under `replaced` in the config.", addon.name))
}

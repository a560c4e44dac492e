use super::prelude::*;
use crate::snapshot::State;

pub(super) static RULE: Rule = Rule {
    id: "node-os-unsupported",
    manual: Manual {
        summary: "Nodes run Amazon Linux 2",
        severity: "warning",
        grace: "none",
        what: "A node of the pool reports Amazon Linux 2. With no node in sight, an instance's AMI is named like it, or a \
               managed node group has an `AL2_*` AMI type. A NodePool without nodes goes by its class. \
               It does not apply to Fargate or Auto Mode, where AWS chooses \
               the OS.",
        why: "Amazon Linux 2 is out of support and EKS has stopped building AMIs on it, so these nodes get no patches and \
              cannot follow the control plane to a newer minor.",
        fix: "Replace the pool with one on AL2023 or Bottlerocket.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/eks-ami-deprecation-faqs.html"],
    },
    subjects: Subjects::Pools,
    scope: Scope::Eks,
    rests_on: &[
        SourceName::Nodes,
        SourceName::Nodegroups,
        SourceName::Instances,
        SourceName::NodePools,
        SourceName::NodeClasses,
    ],
    in_plan: InPlan::Blocks(Part::NodeImages),
    in_gate: InGate::None,
    roles: &[CoversInsight("amazon-linux-2-compatibility")],
    check: |inventory| {
        let seen =
            inventory.pools.iter().map(|pool| judge(inventory, pool).by_image(pool.goes_by_images()).about(&pool.id));
        let empty = inventory.empty_pools();
        let verdicts =
            seen.chain(empty.iter().filter_map(|pool| Some(judge_class(inventory, pool)?.about(&pool.id)))).collect();
        or_none(verdicts, inventory, SourceName::Nodes, "The cluster has no nodes.")
    },
};

/// Any other pool without nodes is left out, as one that is scaled to zero.
fn judge_class(inventory: &Inventory, pool: &Pool) -> Option<Answer> {
    let class = inventory.node_class(&pool.id).filter(|class| class.is_amazon_linux_2)?;
    let message = format!(
        "{} has no nodes, and its EC2NodeClass {} selects Amazon Linux 2. EKS builds no AMI on that for newer minors.",
        pool.id, class.name
    );
    Some(Answer::fail(Warning, message, remedy::pool::leave_amazon_linux_2(inventory, pool)))
}

fn judge(inventory: &Inventory, pool: &Pool) -> Answer {
    if pool.is_run_by_aws() {
        return Answer::not_applicable("AWS chooses the OS of these nodes.");
    }
    if pool.runs_amazon_linux_2() {
        let seen = match pool.nodes_on_amazon_linux_2() {
            0 if pool.instances.iter().any(|it| it.runs_amazon_linux_2()) => {
                format!("Going by the AMI, {} runs Amazon Linux 2", pool.id)
            }
            0 => {
                format!("{} has the AMI type {}, which is Amazon Linux 2", pool.id, pool.ami_type().unwrap_or_default())
            }
            nodes => format!("{} has {} on Amazon Linux 2", pool.id, text::count(nodes, "node")),
        };
        let message = format!("{seen}. That OS is out of support, and EKS builds no AMI on it for newer minors.");
        return Answer::fail(Warning, message, remedy::pool::leave_amazon_linux_2(inventory, pool));
    }
    let os_known = !pool.nodes.is_empty() && pool.nodes.iter().all(|node| !node.os_image.is_empty());
    if os_known && inventory.snapshot.nodes.state == State::Ok {
        return Answer::pass("No node runs Amazon Linux 2.").certain(true);
    }
    if inventory.snapshot.goes_by_images() && pool.goes_by_images() && !pool.images().contains_key(&None) {
        return Answer::pass("Going by the AMI, no instance runs Amazon Linux 2.");
    }
    match pool.ami_type() {
        Some("CUSTOM") => {
            Answer::unknown("It has a custom AMI, and the OS of its nodes was not seen.").settled_by(WITH_A_NODE)
        }
        Some(ami_type) => Answer::pass(format!("Its AMI type is {ami_type}.")),
        None => Answer::unknown("Neither its AMI type nor the OS of all its nodes was seen.")
            .settled_by("Read the nodes with their OS, as `kubectl get nodes -o json` gives them."),
    }
}

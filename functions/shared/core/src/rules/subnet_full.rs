use std::collections::BTreeSet;

use super::prelude::*;
use crate::fix::Command;
use crate::snapshot::{Nodegroup, State, Subnet};

/// What an upgrade of the control plane may take.
const FOR_CONTROL_PLANE: u32 = 5;
const FOR_NODE_GROUP: u32 = 30;

pub(super) static RULE: Rule = Rule {
    id: "subnet-full",
    manual: Manual {
        summary: "The subnets lack the free addresses that an upgrade needs",
        severity: "warning when the control plane cannot be upgraded; otherwise info",
        grace: "1 hour",
        what: "For `cluster`: one of its subnets is gone, or fewer than two zones have a subnet with 5 free addresses \
               (warning), or any other of its subnets has under 5 (info). For a managed node group: its subnets have \
               under 30 free addresses together (info).",
        why: "An upgrade starts new control plane interfaces and new nodes before it ends the old ones.",
        fix: "Free addresses, or give the cluster further subnets in the same zones.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/network-reqs.html"],
    },
    subjects: Subjects::Other("`cluster` or a managed node group's pool"),
    scope: Scope::Eks,
    rests_on: &[SourceName::Subnets, SourceName::Nodegroups],
    in_plan: InPlan::Blocks(Part::ControlPlane),
    in_gate: InGate::None,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    if inventory.cluster.outpost {
        return the_cluster(Answer::not_applicable("A local cluster on Outposts lies in one zone."));
    }
    // A list with none of them is of another VPC or account, since the subnets that are in use cannot be deleted.
    if inventory.snapshot.subnets.state != State::Ok || among(inventory, &inventory.cluster.subnet_ids).is_empty() {
        return the_cluster(inventory.unknown(SourceName::Subnets));
    }
    let groups = inventory.pools.iter().filter_map(|pool| Some(judge_group(inventory, pool.group?).about(&pool.id)));
    [judge_cluster(inventory).about("cluster")].into_iter().chain(groups).collect()
}

fn among<'a>(inventory: &Inventory<'a>, ids: &[String]) -> Vec<&'a Subnet> {
    inventory.snapshot.subnets.data.iter().filter(|subnet| ids.contains(&subnet.id)).collect()
}

fn describe(subnets: &[&Subnet]) -> String {
    text::some_of(subnets.iter().map(|it| format!("{} in {} has {}", it.id, it.zone, it.free_addresses)), 3)
}

fn judge_cluster(inventory: &Inventory) -> Answer {
    let ids = &inventory.cluster.subnet_ids;
    let subnets = among(inventory, ids);
    let gone: Vec<_> = ids.iter().filter(|id| subnets.iter().all(|subnet| subnet.id != **id)).collect();
    let (roomy, full): (Vec<&Subnet>, Vec<_>) = subnets.iter().partition(|it| it.free_addresses >= FOR_CONTROL_PLANE);
    let zones: BTreeSet<_> = roomy.iter().map(|subnet| &subnet.zone).collect();
    let fix = |advice: &str| Fix::advice(format!("{advice} To see them:")).inspect(list(inventory, ids));
    let free_some = "Free addresses, or give the cluster further subnets in the same zones.";
    let answer = if !gone.is_empty() {
        let message = format!(
            "The cluster names {}, which EC2 does not list. An upgrade fails on a deleted subnet.",
            text::some_of(gone, 3)
        );
        Answer::fail(
            Warning,
            message,
            fix("Give the cluster a list of subnets that exist, in the same zones as before."),
        )
    } else if zones.len() < 2 && !full.is_empty() {
        let message = format!(
            "Fewer than two zones have a subnet with {FOR_CONTROL_PLANE} free addresses: {}. An upgrade of the control \
             plane needs them.",
            describe(&full)
        );
        Answer::fail(Warning, message, fix(free_some))
    } else if !full.is_empty() {
        let message =
            format!("An upgrade may want {FOR_CONTROL_PLANE} free addresses in each subnet, and {}.", describe(&full));
        Answer::fail(Info, message, fix(free_some)).outside_plan()
    } else {
        return Answer::pass(format!("Each of its subnets has {FOR_CONTROL_PLANE} free addresses or more."))
            .certain(true);
    };
    answer.grace(minutes(60))
}

fn judge_group(inventory: &Inventory, group: &Nodegroup) -> Answer {
    let subnets = among(inventory, &group.subnet_ids);
    let free: u64 = subnets.iter().map(|subnet| u64::from(subnet.free_addresses)).sum();
    if free >= FOR_NODE_GROUP.into() {
        return Answer::pass(format!("Its subnets have {FOR_NODE_GROUP} free addresses or more."));
    }
    if subnets.is_empty() || subnets.len() < group.subnet_ids.len() {
        return inventory.unknown(SourceName::Subnets).outside_plan();
    }
    let message = format!(
        "Its subnets have under {FOR_NODE_GROUP} free addresses together: {}. An update adds nodes before it removes any.",
        describe(&subnets)
    );
    let fix = Fix::advice(
        "Free addresses, or set the group's update strategy to MINIMAL, which ends old nodes first. To see them:",
    );
    Answer::fail(Info, message, fix.inspect(list(inventory, &group.subnet_ids))).grace(minutes(60)).outside_plan()
}

/// By a filter, since one deleted subnet would fail a call that names them.
fn list(inventory: &Inventory, ids: &[String]) -> Command {
    let describe = inventory.shell().regional(Command::new("aws ec2 describe-subnets"));
    let columns = "Subnets[].[SubnetId,AvailabilityZone,AvailableIpAddressCount]";
    describe
        .flag("--filters", format!("Name=subnet-id,Values={}", ids.join(",")))
        .flag("--query", columns)
        .words("--output text")
}

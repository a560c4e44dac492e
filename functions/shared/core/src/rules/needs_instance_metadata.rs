use std::collections::BTreeMap;

use super::prelude::*;
use crate::inventory::{addons::wants_pods, compatibility::MetadataUser, metadata};
use crate::snapshot::{PodTrait, ServiceAccount, State, Workload};

pub(super) static RULE: Rule = Rule {
    id: "needs-instance-metadata",
    manual: Manual {
        summary: "A controller leans on the metadata service, which its nodes are about to keep from it",
        severity: "warning",
        grace: "none",
        what: "The AWS Load Balancer Controller, Karpenter, Cluster Autoscaler or the controller of the EBS or EFS driver \
               is off the host network, and is not given its credentials, region or VPC. And the hop limit of some nodes \
               is about to fall to 1: a managed node group must leave Amazon Linux 2 and has no launch template that sets \
               the limit, or Karpenter must move to 1.0. A role by IRSA or Pod Identity also gives the region.",
        why: "It works today with the node's role. On the new nodes it crashes at start, in the middle of the move.",
        fix: "Give it a role and settings of its own before that move. A plan has this first.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/al2023.html"],
    },
    subjects: Subjects::Other("the controller or add-on"),
    scope: Scope::Eks,
    rests_on: &[
        SourceName::Deployments,
        SourceName::Controllers,
        SourceName::Nodegroups,
        SourceName::LaunchTemplates,
        SourceName::Associations,
        SourceName::ServiceAccounts,
    ],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::None,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let mut answers = BTreeMap::<_, Vec<_>>::new();
    for workload in inventory.workloads.iter().filter(|workload| wants_pods(workload)) {
        if let Some(user) = metadata::user_of(workload) {
            answers.entry(&user.name).or_default().push(judge(inventory, user, workload));
        }
    }
    let verdicts =
        answers.into_iter().filter_map(|(name, all)| Some(all.into_iter().min_by_key(Answer::outcome)?.about(name)));
    or_unread(
        verdicts.collect(),
        inventory,
        &[SourceName::Deployments],
        "Nothing that is known to need it is installed.",
    )
}

fn judge(inventory: &Inventory, user: &MetadataUser, workload: &Workload) -> Answer {
    let Some(loss) = metadata::coming_loss(inventory.snapshot, user) else {
        return match inventory.snapshot.state(SourceName::Nodegroups) {
            State::Ok => Answer::pass("No coming move is known to lower the hop limit of its nodes."),
            _ => inventory.unknown(SourceName::Nodegroups),
        };
    };
    let role = has_role(inventory, user, workload);
    let may_have = |need: &&PodTrait| **need != PodTrait::Vpc && (role.is_none() || workload.has(PodTrait::EnvFrom));
    let has = |need: &&PodTrait| workload.has(**need) || (**need != PodTrait::Vpc && role == Some(true));
    let (unsure, lacking): (Vec<_>, Vec<_>) = user.needs.iter().filter(|need| !has(need)).partition(may_have);
    if lacking.is_empty() {
        return if unsure.is_empty() {
            Answer::pass("It is given all that it would ask the node for.")
        } else {
            doubt(inventory, role)
        };
    }
    let what = text::some_of(lacking.iter().map(|need| format!("{need:?}").to_lowercase().replace("vpc", "VPC")), 3);
    let message = format!(
        "{}/{} asks the node's metadata service for its {what}. Pods lose that with {loss}, and it then fails at start.",
        workload.namespace, workload.name
    );
    let advice = |need: &PodTrait| match need {
        PodTrait::Credentials => "Give its service account an IAM role, by Pod Identity or IRSA.".to_owned(),
        PodTrait::Region => {
            format!("Set its variable AWS_REGION to {}.", inventory.region().unwrap_or("the cluster's region"))
        }
        _ => format!(
            "Give it --aws-vpc-id={} (vpcId in its chart).",
            inventory.cluster.vpc_id.as_deref().unwrap_or("VPC_ID")
        ),
    };
    let fix = lacking.into_iter().map(advice).fold(Fix::default(), Fix::advise).say("To see its settings:");
    Answer::fail(Warning, message, fix.inspect(remedy::addon::kubectl(inventory, "describe", workload)))
}

/// `None` when that was not read.
fn has_role(inventory: &Inventory, user: &MetadataUser, workload: &Workload) -> Option<bool> {
    let snapshot = inventory.snapshot;
    let name = workload.service_account.as_deref().unwrap_or("default");
    let is_own = |it: &&ServiceAccount| it.namespace == workload.namespace && it.name == name;
    let account = snapshot.service_accounts.data.iter().find(is_own);
    let addon_role = inventory.addon(&user.name).and_then(|addon| addon.managed?.role.as_ref());
    if account.is_some_and(|it| it.has_role)
        || snapshot.associations.data.iter().any(|it| is_own(&it))
        || addon_role.is_some_and(|role| !role.is_empty())
    {
        return Some(true);
    }
    (account.is_some() && snapshot.associations.state == State::Ok).then_some(false)
}

fn doubt(inventory: &Inventory, role: Option<bool>) -> Answer {
    match role {
        Some(_) => {
            Answer::unknown("It has no role, and takes variables from a ConfigMap or a Secret, which are not read.")
        }
        None if inventory.snapshot.associations.state != State::Ok => inventory.unknown(SourceName::Associations),
        None => inventory.unknown(SourceName::ServiceAccounts),
    }
}

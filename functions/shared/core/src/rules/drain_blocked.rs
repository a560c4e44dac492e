use super::prelude::*;
use super::update_failed::has_failed_group;
use crate::rules::drain::{self, Drain};

pub(super) static RULE: Rule = Rule {
    id: "drain-blocked",
    manual: Manual {
        summary: "Something would stop a node from being drained or replaced",
        severity: "info; warning while a pool trails or a node group's update has failed",
        grace: "1 hour",
        what: "A PodDisruptionBudget allows no eviction, or two budgets select one pod (`pdb/NAMESPACE/NAME`). A budget \
               of a Karpenter NodePool never allows drift, or `karpenter.sh/do-not-disrupt` is on one of its nodes that \
               trail (`nodepool/NAME`). A pod with that annotation holds such a node (`namespace/NAME`). A budget \
               does not count if no drain meets it, because its pods are a DaemonSet's or run on Fargate. Nor does \
               CloudNativePG's, whose primary fails over when its node is cordoned, unless it has no standby or is still \
               on such a node. Running pods are listed as metadata: in the namespaces where two budgets may overlap or \
               one allows no eviction, and on up to 3 trailing nodes of a pool and 12 in all. Outside a plan or a gate, \
               200 namespaces are listed at most.\n\n\
               A NodePool also fails when it is static and at its limit of nodes, or when stuck nodes have used up its \
               budget. Beside managed node groups, so does a Deployment that tolerates every taint \
               (`deployment/NAMESPACE/NAME`). That stops a drain only at times, so it is info and no blocker until a \
               node group's update has failed.",
        why: "A managed node group gives a drain 15 minutes and then fails its update. Karpenter waits for ever.",
        fix: "Add a replica, loosen the budget or remove the annotation, with the workload's owner. Forcing the drain \
              causes the outage that the budget is there to prevent.",
        references: &[
            "https://kubernetes.io/docs/tasks/run-application/configure-pdb/",
            "https://karpenter.sh/docs/concepts/disruption/",
        ],
    },
    subjects: Subjects::Other("the budget, the NodePool, the namespace or the Deployment"),
    scope: Scope::AnyCluster,
    rests_on: &[
        SourceName::Budgets,
        SourceName::Pods,
        SourceName::NodePools,
        SourceName::Nodes,
        SourceName::Nodegroups,
        SourceName::Updates,
        SourceName::Deployments,
    ],
    in_plan: InPlan::Blocks(Part::Drains),
    in_gate: InGate::None,
    roles: &[NamesOnlyFaults],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let severity = if nodes_must_move(inventory) { Warning } else { Info };
    let verdicts = drain::find(inventory).into_iter().map(|(subject, drain)| {
        let answer = match drain {
            Drain::Other(answer) => answer,
            Drain::Blocked(obstacle) if obstacle.is_chance && !has_failed_group(inventory) => {
                Answer::fail(Info, &obstacle.message, obstacle.fix).grace(minutes(60)).outside_plan()
            }
            Drain::Blocked(obstacle) => {
                let answer = Answer::fail(severity, &obstacle.message, obstacle.fix);
                let answer = answer.grace(minutes(60)).by_status(obstacle.by_status);
                // A rolling update uses up each budget in turn.
                if obstacle.may_pass { answer.waits_for_update() } else { answer }
            }
        };
        answer.about(subject)
    });
    let sources = [SourceName::Budgets, SourceName::NodePools];
    or_unread(verdicts.collect(), inventory, &sources, "The cluster has no disruption budgets or NodePools.")
}

fn nodes_must_move(inventory: &Inventory) -> bool {
    let trails = |pool: &Pool| pool.minors().first().is_some_and(|minor| Some(*minor) < inventory.cluster.version);
    inventory.pools.iter().any(trails) || inventory.history.has_trailing_pool_at_zero || has_failed_group(inventory)
}

use super::prelude::*;
use crate::Outcome;
use crate::inventory::addons::{VPC_CNI, wants_pods};
use crate::inventory::controllers::{Controller, KARPENTER};
use crate::snapshot::Workload;

pub(super) static RULE: Rule = Rule {
    id: super::CONTROLLER_UNHEALTHY,
    manual: Manual {
        summary: "A well-known controller lacks ready pods",
        severity: "warning; critical when it replaces a core add-on and has no ready pod",
        grace: "15 minutes; 5 when critical",
        what: "A workload of one of the controllers that `controller-incompatible` knows wants pods and has none ready, or \
               as a DaemonSet is over a tenth short. That takes in its operator, webhooks and the like: what has one of its \
               images, or shares its namespace and its chart's labels. The same goes for any CNI that replaces a core \
               add-on. Karpenter also fails when it is scaled to zero beside its nodes. It does not apply to a cluster \
               without nodes.",
        why: "What it manages goes on working for a while, so nobody notices until a node, a load balancer or a \
              certificate is needed.",
        fix: "Read the workload's events and its pods' logs.",
        references: &["https://kubernetes.io/docs/tasks/debug/debug-application/debug-pods/"],
    },
    subjects: Subjects::Other("the controller"),
    scope: Scope::AnyCluster,
    rests_on: &[
        SourceName::Controllers,
        SourceName::Deployments,
        SourceName::StatefulSets,
        SourceName::Workloads,
        SourceName::Nodes,
    ],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::Health,
    roles: &[Symptom, Quotes],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let mut verdicts = each_controller(inventory, |controller| judge_controller(inventory, controller));
    let installs = || inventory.controllers.iter().flat_map(|controller| &controller.installs);
    let found = inventory.addons.iter().filter_map(|addon| addon.found_replacement);
    for other in found.filter(|found| installs().all(|install| install.workload != found.workload)) {
        let name = other.product.to_lowercase().replace(' ', "-");
        verdicts.retain(|it| it.subject != name && (it.subject != "cluster" || it.outcome == Outcome::Unknown));
        verdicts.push(judge(inventory, &name, &[other.workload]).about(name));
    }
    verdicts
}

fn judge_controller(inventory: &Inventory, controller: &Controller) -> Answer {
    let name = controller.name();
    let running: Vec<_> = controller.workloads().filter(|workload| wants_pods(workload)).collect();
    match controller.installs.first() {
        _ if controller.running().next().is_some() => judge(inventory, name, &running),
        Some(install) if controller.has_nodes => {
            let message = format!("{name} is scaled to zero beside its nodes, so none is added, replaced or removed.");
            let fix = Fix::advice("Scale it back up where it is deployed from. To see who scaled it:").inspect(
                remedy::addon::kubectl(inventory, "get", install.workload).words("--show-managed-fields -o yaml"),
            );
            Answer::fail(Warning, message, fix).grace(minutes(15))
        }
        _ => Answer::not_applicable(format!("{name} wants no pods.")).idle(true),
    }
}

fn judge(inventory: &Inventory, name: &str, running: &[&Workload]) -> Answer {
    let with_pods = running.iter().filter_map(|workload| Some((*workload, workload.pods?)));
    let short = with_pods.filter(|(workload, _)| lacks_pods(inventory, workload));
    let Some((workload, pods)) =
        short.min_by_key(|(workload, pods)| (pods.ready, job_of(inventory, workload).is_none()))
    else {
        return if running.iter().any(|workload| workload.pods.is_none()) {
            Answer::unknown(format!("The manifest of {name} has no status.")).settled_by(WITH_STATUS)
        } else {
            Answer::pass(format!("{name} has ready pods."))
        };
    };
    // Beside Fargate, the instances cannot come back while Karpenter is down.
    let brings_nodes = name == KARPENTER && !inventory.has_no_nodes();
    if let Some(answer) = without_nodes(inventory).filter(|_| !brings_nodes) {
        return answer;
    }
    let fix = why_no_pods(inventory, workload);
    let wants = format!("{}/{} wants {}", workload.namespace, workload.name, text::count(pods.wanted, "pod"));
    let message = match (pods.ready, job_of(inventory, workload)) {
        (0, Some(Addon { name: addon, .. })) => {
            let message = format!(
                "{name} is down: {wants} and none is ready. It replaces {addon}, on which every workload depends."
            );
            let outage = (*addon == VPC_CNI).then_some(Outage::Network);
            return Answer::fail(Critical, message, fix).grace(minutes(5)).shown_by(workload.object()).outage(outage);
        }
        (0, None) => format!("{name} is down: {wants} and none is ready. What it manages is no longer kept up."),
        (ready, _) => {
            format!("{name} is unhealthy: {wants} and has {ready} ready. It does not work on the other nodes.")
        }
    };
    Answer::fail(Warning, message, fix).grace(minutes(15)).waits_for_update().shown_by(workload.object())
}

/// The core add-on that this workload replaces.
fn job_of<'a>(inventory: &'a Inventory, workload: &Workload) -> Option<&'a Addon<'a>> {
    inventory.addons.iter().find(|it| !it.is_idle() && it.found_replacement.is_some_and(|it| it.workload == workload))
}

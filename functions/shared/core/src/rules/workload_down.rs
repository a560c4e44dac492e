use std::cmp::Reverse;

use jiff::Timestamp;

use super::{WORKLOAD_DOWN, prelude::*};
use crate::snapshot::{Workload, WorkloadKind};

const MOST_NAMED: usize = 50;
/// For so long after an upgrade, what goes down is taken to have broken with it.
const AFTERMATH: SignedDuration = days(7);

pub(super) static RULE: Rule = Rule {
    id: WORKLOAD_DOWN,
    manual: Manual {
        summary: "A workload has no ready pod",
        severity: "warning for a DaemonSet, in `kube-system`, or when it broke with an upgrade; otherwise info",
        grace: "15 minutes",
        what: "A Deployment or StatefulSet wants pods and has none ready, or a DaemonSet has under half. It broke with an \
               upgrade if the control plane's minor changed in the last 7 days, unless it was made since or is known to \
               have been down before: from the installation's memory, from `--since`, or from its `Available` \
               condition. Add-ons and well-known controllers have rules of their own. The worst 50 are named, and \
               `cluster` stands for the rest. It does not apply to a cluster without nodes.",
        why: "An upgrade replaces every pod, and shows all that only worked because it was never restarted.",
        fix: "Read the reason that the finding quotes, and the workload's events.",
        references: &["https://kubernetes.io/docs/tasks/debug/debug-application/debug-pods/"],
    },
    subjects: Subjects::Other("`KIND/NAMESPACE/NAME`, such as `deployment/shop/cart`"),
    scope: Scope::AnyCluster,
    rests_on: &[
        SourceName::Deployments,
        SourceName::StatefulSets,
        SourceName::Workloads,
        SourceName::Controllers,
        SourceName::Addons,
        SourceName::Nodes,
        SourceName::Updates,
    ],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::Health,
    roles: &[NamesOnlyFaults, Symptom, Quotes],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let judged = judged_by_others(inventory);
    let is_ours = |it: &&Workload| it.is_down() && lacks_pods(inventory, it) && !judged.contains(it);
    let mut down: Vec<_> = inventory.workloads.iter().copied().filter(is_ours).collect();
    let is_known = |it: &Workload| inventory.history.down_since.iter().any(|known| known.contains_key(&it.subject()));
    down.sort_by_cached_key(|it| Reverse((is_grave(inventory, it), is_known(it), it.pods.map(|pods| pods.wanted))));
    let rest = down.split_off(down.len().min(MOST_NAMED));
    let mut verdicts: Vec<_> = down.iter().map(|it| judge(inventory, it).about(it.subject())).collect();
    // To leave these out would say that they are back.
    let held = || Answer::not_applicable("It is down, but not among the worst.").deferred();
    verdicts.extend(rest.iter().filter(|it| is_known(it)).map(|it| held().about(it.subject())));

    let sources = [SourceName::Deployments, SourceName::StatefulSets, SourceName::Workloads];
    let unread = sources.into_iter().find(|source| inventory.lacking.contains(source));
    let overall = match (unread, rest.first()) {
        (Some(source), _) => inventory.unknown(source),
        _ if down.iter().any(|it| may_have_broken_unseen(inventory, it)) => {
            Answer::unknown("Workloads are down, and nothing shows when the cluster was upgraded.")
                .settled_by("Pass --since with a report from before the upgrade.")
                .outside_plan()
        }
        (None, Some(next)) => without_nodes(inventory).unwrap_or_else(|| {
            let message = format!("{} more are down, such as {}.", rest.len(), next.subject());
            let list = inventory.shell().kubectl().words("get deployments,statefulsets,daemonsets --all-namespaces");
            rated(inventory, next, message, Fix::new("To list them:").inspect(list))
        }),
        (None, None) if down.is_empty() => Answer::pass("No workload that wants pods is without them."),
        (None, None) => return verdicts,
    };
    verdicts.push(overall.about("cluster"));
    verdicts
}

fn judged_by_others<'a>(inventory: &'a Inventory) -> Vec<&'a Workload> {
    let is_enabled = |rule: &Rule| {
        let provider = inventory.snapshot.provider;
        rule.applies_to(provider) && inventory.policy.is_enabled(rule.id, provider)
    };
    let mut judged = Vec::new();
    if is_enabled(&super::addon_unhealthy::RULE) {
        judged.extend(inventory.addons.iter().filter(|it| it.out_of_use().is_none()).flat_map(Addon::workloads));
    }
    if is_enabled(&super::controller_unhealthy::RULE) {
        let own = inventory.controllers.iter().filter(|it| it.addon.is_none());
        judged.extend(own.flat_map(|controller| controller.workloads()));
        judged.extend(inventory.addons.iter().filter_map(|addon| Some(addon.found_replacement?.workload)));
    }
    judged
}

/// The earliest sign that it was down, or was not there at all.
fn down_since(inventory: &Inventory, workload: &Workload) -> Option<Timestamp> {
    let remembered = inventory.history.down_since.as_ref().and_then(|known| known.get(&workload.subject()).copied());
    remembered.into_iter().chain(workload.shortage.as_ref().and_then(|it| it.since)).min()
}

/// The time of the upgrade that it broke with.
fn broke_with(inventory: &Inventory, workload: &Workload) -> Option<Timestamp> {
    let upgraded_at = inventory.upgraded_at().filter(|at| inventory.now.duration_since(*at) <= AFTERMATH)?;
    let is_newer = workload.shortage.as_ref().and_then(|it| it.created_at).is_some_and(|at| at > upgraded_at);
    let was_down = down_since(inventory, workload).is_some_and(|since| since < upgraded_at);
    (!is_newer && !was_down).then_some(upgraded_at)
}

/// Outside EKS no update says when the minor changed, which matters only to a gate.
fn may_have_broken_unseen(inventory: &Inventory, workload: &Workload) -> bool {
    let is_recent =
        down_since(inventory, workload).is_none_or(|since| inventory.now.duration_since(since) <= AFTERMATH);
    let has_no_past = !inventory.snapshot.is_on_eks() && inventory.history.down_since.is_none();
    inventory.policy.judges_upgrade && has_no_past && is_recent && !is_grave(inventory, workload)
}

fn is_grave(inventory: &Inventory, workload: &Workload) -> bool {
    workload.kind == WorkloadKind::DaemonSet
        || workload.namespace == "kube-system"
        || broke_with(inventory, workload).is_some()
}

fn judge(inventory: &Inventory, workload: &Workload) -> Answer {
    if let Some(answer) = without_nodes(inventory) {
        return answer;
    }
    let pods = workload.pods.unwrap_or_default();
    let (kind, wanted) = (<&str>::from(workload.kind), text::count(pods.wanted, "pod"));
    let when = match (broke_with(inventory, workload), workload.shortage.as_ref().and_then(|it| it.since)) {
        (Some(at), _) => format!(" It is not known to have been down before the upgrade of {}.", text::date(at)),
        (None, Some(since)) => format!(" It has been unavailable since {}.", text::date(since)),
        (None, None) => String::new(),
    };
    let message =
        format!("The {kind} {}/{} has {} of {wanted} ready.{when}", workload.namespace, workload.name, pods.ready);
    rated(inventory, workload, message, why_no_pods(inventory, workload)).shown_by(workload.object())
}

fn rated(inventory: &Inventory, workload: &Workload, message: String, fix: Fix) -> Answer {
    let answer = if is_grave(inventory, workload) {
        Answer::fail(Warning, message, fix)
    } else {
        Answer::fail(Info, message, fix).outside_plan()
    };
    answer.grace(minutes(15)).waits_for_update()
}

//! What every rule imports, and the few loops and phrases that several share.

pub(super) use jiff::SignedDuration;

pub(super) use super::{Column, InGate, InPlan, Manual, Part, Role::*, Rule, Scope, Subjects};
pub(super) use crate::Severity::{Critical, Info, Warning};
pub(super) use crate::fix::Fix;
pub(super) use crate::inventory::Inventory;
pub(super) use crate::inventory::addons::{Addon, Mode};
use crate::inventory::controllers::{self, Controller, KARPENTER};
pub(super) use crate::inventory::pools::Pool;
pub(super) use crate::rules::Answer;
pub(super) use crate::snapshot::SourceName;
use crate::snapshot::{Issue, State, Workload, WorkloadKind};
pub(super) use crate::{Verdict, fix::remedy, inventory::compute, text};

pub(super) use crate::{snapshot::ObjectName, verdict::Outage};

pub(super) const BY_TAG: &str = "Name the image by a tag that holds its version, with the digest after it if you wish.";
pub(super) const WITH_A_NODE: &str = "Look again while it has a node, or check its AMI and accept it with a silence.";
pub(super) const WITH_STATUS: &str = "Save the object from the cluster, in place of its manifest.";

pub(super) const fn minutes(minutes: i64) -> SignedDuration {
    SignedDuration::from_mins(minutes)
}

pub(super) const fn days(days: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * days)
}

pub(super) fn the_cluster(answer: Answer) -> Vec<Verdict> {
    vec![answer.about("cluster")]
}

/// Judges the add-ons that are in use; the others are not applicable.
pub(super) fn each_addon<'a>(
    inventory: &Inventory,
    addons: impl IntoIterator<Item = &'a Addon<'a>>,
    judge: impl Fn(&Addon) -> Answer,
) -> Vec<Verdict> {
    let is_emptying = compute::is_emptying(inventory.snapshot, inventory.history);
    let answer = |addon: &Addon| {
        if let Some(reason) = addon.out_of_use() {
            return Answer::not_applicable(reason).idle(addon.is_idle());
        }
        let answer = judge(addon);
        if is_emptying && answer.severity() == Some(Warning) {
            // A teardown removes the add-ons and the nodes some time before the cluster.
            answer.grace(minutes(60))
        } else if addon.is_parked() {
            // Just after the first node joins, the product that replaces it wants no pods either.
            answer.grace(minutes(5))
        } else {
            answer
        }
    };
    addons.into_iter().map(|addon| answer(addon).about(addon.name)).collect()
}

/// For something that runs the minor that the control plane is being upgraded to.
pub(super) fn explained_by_upgrade(what: impl std::fmt::Display, minor: crate::Minor) -> Answer {
    Answer::unknown(format!("The control plane is being upgraded, and {what} is already on {minor}.")).may_pass()
}

/// For a rule whose subjects come from one source: says so when the source was not read, or names none.
pub(super) fn or_none(verdicts: Vec<Verdict>, inventory: &Inventory, source: SourceName, none: &str) -> Vec<Verdict> {
    if verdicts.is_empty() { or_unread(verdicts, inventory, &[source], none) } else { verdicts }
}

/// For a rule whose subjects come from several sources. `cluster` stands for those that were not read.
pub(super) fn or_unread(
    mut verdicts: Vec<Verdict>,
    inventory: &Inventory,
    sources: &[SourceName],
    none: &str,
) -> Vec<Verdict> {
    match sources.iter().find(|source| inventory.lacking.contains(source)) {
        Some(source) => verdicts.push(inventory.unknown(*source).about("cluster")),
        None if verdicts.is_empty() => verdicts.push(Answer::not_applicable(none).about("cluster")),
        None => {}
    }
    verdicts
}

pub(super) fn each_controller(inventory: &Inventory, judge: impl Fn(&Controller) -> Answer) -> Vec<Verdict> {
    let answer = |controller: &Controller| match controller.addon {
        Some(addon) => Answer::not_applicable(format!("EKS manages it, so it is judged as the add-on {addon}.")),
        None => judge(controller),
    };
    let verdicts = inventory.controllers.iter().map(|controller| answer(controller).about(controller.name()));
    let mut verdicts: Vec<_> = verdicts.collect();
    let sources = [SourceName::Controllers, SourceName::Workloads];
    let is_unfound = controllers::has_karpenter_nodes(inventory.snapshot)
        && inventory.controllers.iter().all(|controller| controller.name() != KARPENTER)
        && sources.iter().all(|source| !inventory.lacking.contains(source));
    if is_unfound {
        let answer = Answer::unknown("The cluster has Karpenter's nodes, but no Deployment looks like Karpenter.")
            .settled_by("Install it again, or give its Deployment the label app.kubernetes.io/name=karpenter.");
        verdicts.push(answer.about(KARPENTER));
    }
    or_unread(verdicts, inventory, &sources, "None of the well-known controllers is installed.")
}

/// Whether `have` is over a tenth short of the pods that a workload wants. A DaemonSet is excused an unready one for each node that is
/// joining or leaving, unless it has none at all.
pub(super) fn is_short(inventory: &Inventory, workload: &Workload, have: u32) -> bool {
    let pods = workload.pods.unwrap_or_default();
    let is_excused = workload.kind == WorkloadKind::DaemonSet && have > 0;
    let unsettled = if is_excused { compute::unsettled_nodes(inventory.snapshot, inventory.now) } else { 0 };
    let expected = pods.wanted.saturating_sub(unsettled.min(pods.wanted.saturating_sub(pods.ready)));
    u64::from(expected.saturating_sub(have)) * 10 > u64::from(expected)
}

/// For the workloads of a product: an agent goes by its share, and anything else by having a pod at all.
pub(super) fn lacks_pods(inventory: &Inventory, workload: &Workload) -> bool {
    match workload.kind {
        WorkloadKind::DaemonSet => workload.pods.is_some_and(|pods| is_short(inventory, workload, pods.ready)),
        _ => workload.is_down(),
    }
}

/// The commands that show why a workload's pods do not run.
pub(super) fn why_no_pods(inventory: &Inventory, workload: &Workload) -> Fix {
    let events =
        inventory.shell().kubectl().flag("-n", &workload.namespace).words("get events --field-selector type=Warning");
    Fix::new("Look for pods that crash, cannot be scheduled or cannot pull their image:")
        .inspect(remedy::addon::kubectl(inventory, "describe", workload))
        .inspect(events)
}

/// The answer for pods that are down, when there may be no node on which they could run.
pub(super) fn without_nodes(inventory: &Inventory) -> Option<Answer> {
    let (snapshot, history) = (inventory.snapshot, inventory.history);
    if snapshot.nodes.state != State::Ok && snapshot.nodes.data.is_empty() {
        return Some(inventory.unknown(SourceName::Nodes).after("It has no ready pod."));
    }
    let is_empty =
        compute::is_emptying(snapshot, history) || (history.had_instances && compute::has_no_instances(snapshot));
    is_empty.then(|| Answer::not_applicable("The cluster has no nodes to run it on.").idle(true))
}

/// Why an add-on's version is not known.
pub(super) fn no_version(inventory: &Inventory, addon: &Addon) -> Answer {
    let name = addon.name;
    match (addon.mode, addon.image()) {
        (Mode::Managed, _) if addon.managed.is_none() => {
            inventory.unread(SourceName::Addons, format!("The description of {name} was not read."))
        }
        (Mode::Managed, _) => Answer::unknown(format!("EKS reports no version for {name}.")),
        (_, Some(image)) => {
            Answer::unknown(format!("The image {image} does not tell the add-on's version.")).settled_by(BY_TAG)
        }
        (_, None) if addon.workload.is_some() => {
            Answer::unknown(format!("No container of its workload looks like {name}."))
        }
        (_, None) => inventory.unknown(SourceName::Workloads),
    }
}

pub(super) fn no_cluster_version() -> Answer {
    Answer::unknown("The control plane's version could not be read.")
}

/// "IamRoleNotFound (The role was deleted.) and 2 more".
pub(super) fn issues(issues: &[Issue]) -> String {
    let describe = |issue: &Issue| {
        let resources = text::some_of(issue.resources.iter().map(|id| text::clip(id, 100)), 3);
        let code = if resources.is_empty() { issue.code.clone() } else { format!("{} on {resources}", issue.code) };
        match issue.message.trim() {
            "" => code,
            message => format!("{code} ({})", text::clip(message, 300)),
        }
    };
    text::some_of(issues.iter().map(describe), 3)
}

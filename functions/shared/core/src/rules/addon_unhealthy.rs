use super::prelude::*;
use crate::inventory::addons::{VPC_CNI, wants_pods};
use crate::snapshot::{State, Workload, WorkloadKind};

pub(super) static RULE: Rule = Rule {
    id: super::ADDON_UNHEALTHY,
    manual: Manual {
        summary: "An add-on is degraded, or its pods are not ready",
        severity: "warning; critical when a core add-on has no ready pod",
        grace: "15 minutes; 5 when critical",
        what: "EKS reports the add-on as `DEGRADED` or failed, or with health issues. Or, for a well-known add-on, more than \
               a tenth of the pods that one of its workloads wants are not ready, or are still on an old template. Old pods \
               are accepted under the `OnDelete` strategy, and a DaemonSet is excused a pod for each node that is under 15 \
               minutes old or leaving. The workloads of any other managed add-on are judged as in `controller-unhealthy`, \
               whatever EKS reports. It does not apply to a cluster without nodes, where CoreDNS is always degraded.",
        why: "A core add-on's trouble is the whole cluster's. A rollout that stops half way also leaves two versions \
              running for good.",
        fix: "Read the issue that EKS reports and the workload's events. The usual causes are pods that cannot be \
              scheduled, a missing IAM permission and a field that another tool keeps changing.",
        references: &["https://docs.aws.amazon.com/eks/latest/APIReference/API_AddonIssue.html"],
    },
    subjects: Subjects::Addons,
    scope: Scope::Eks,
    rests_on: &[
        SourceName::Addons,
        SourceName::Workloads,
        SourceName::Nodes,
        SourceName::Controllers,
        SourceName::Deployments,
        SourceName::StatefulSets,
    ],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::Health,
    roles: &[Symptom, Quotes],
    check: |inventory| each_addon(inventory, &inventory.addons, |addon| judge(inventory, addon)),
};

fn judge(inventory: &Inventory, addon: &Addon) -> Answer {
    let name = addon.name;
    if inventory.has_no_nodes() {
        return Answer::not_applicable("The cluster has no nodes to run it on.").idle(true);
    }
    if addon.is_core()
        && addon.is_idle()
        && !addon.is_parked()
        && compute::is_emptying(inventory.snapshot, inventory.history)
    {
        return Answer::not_applicable("Its pods are leaving with their nodes.").idle(true);
    }
    // Its pods wait for the instances to come back. CoreDNS is different, since the pods on Fargate need it meanwhile.
    if !addon.is_core() && inventory.history.had_instances && compute::has_no_instances(inventory.snapshot) {
        return Answer::not_applicable("The nodes outside Fargate are scaled to zero.").idle(true);
    }
    let is_judged = |workload: &&Workload| addon.known.is_some() || lacks_pods(inventory, workload);
    let troubled: Vec<_> =
        addon.workloads().filter(is_judged).filter(|it| pod_trouble(inventory, it).is_some()).collect();
    let mut troubles: Vec<_> = troubled.iter().filter_map(|workload| pod_trouble(inventory, workload)).collect();
    if let Some(managed) = addon.managed {
        let only_lacks_pods = managed.status.is("DEGRADED")
            && managed.issues.iter().all(|issue| issue.code == "InsufficientNumberOfReplicas");
        if only_lacks_pods && compute::may_have_no_nodes(inventory.snapshot, inventory.history) && !has_nodes(inventory)
        {
            return Answer::unknown(format!("{name} lacks pods, but no managed node group wants nodes.")).idle(true);
        }
        if !(only_lacks_pods && troubles.is_empty() && waits_for_nodes(inventory, addon)) {
            troubles.extend(managed.status.is_broken().then(|| format!("EKS reports it {}", managed.status)));
            troubles
                .extend((!managed.issues.is_empty()).then(|| format!("it has the issue {}", issues(&managed.issues))));
        }
    }
    if troubles.is_empty() {
        return without_trouble(inventory, addon).idle(addon.is_idle());
    }

    let pods = addon.workload.and_then(|workload| workload.pods);
    let is_down =
        addon.is_core() && pods.is_some_and(|pods| pods.wanted > 0 && pods.ready == 0) && has_nodes(inventory);
    let troubles = troubles.join("; ");
    let cause = unready_nodes(inventory, addon).unwrap_or_default();
    let answer = if is_down {
        let message = format!("{cause}{name} is down: {troubles}. Every workload in the cluster depends on it.");
        Answer::fail(Critical, message, fix(inventory, addon))
            .grace(minutes(5))
            .outage((name == VPC_CNI).then_some(Outage::Network))
    } else {
        let message = format!("{cause}{name} is unhealthy: {troubles}. What depends on it may fail on some nodes.");
        Answer::fail(Warning, message, fix(inventory, addon)).grace(minutes(15)).waits_for_update()
    };
    troubled.iter().take(1).fold(answer, |answer, workload| answer.shown_by(workload.object()))
}

/// EKS calls an add-on degraded for a single pod, such as that of a node that is joining.
fn waits_for_nodes(inventory: &Inventory, addon: &Addon) -> bool {
    compute::unsettled_nodes(inventory.snapshot, inventory.now) > 0
        && addon.workloads().any(|workload| workload.kind == WorkloadKind::DaemonSet && workload.pods.is_some())
}

/// A sentence to put first, when nodes that are not Ready account for all the missing pods.
fn unready_nodes(inventory: &Inventory, addon: &Addon) -> Option<String> {
    let nodes = &inventory.snapshot.nodes.data;
    let unready = nodes.iter().filter(|node| !node.ready).count();
    let missing = |workload: &Workload| workload.pods.map_or(0, |pods| pods.wanted.saturating_sub(pods.ready) as usize);
    // A Deployment's pods can move to another node, if there is one.
    let is_explained = |workload: &Workload| match workload.kind {
        WorkloadKind::DaemonSet => missing(workload) <= unready,
        _ => unready == nodes.len(),
    };
    let short: Vec<_> = addon.workloads().filter(|workload| missing(workload) > 0).collect();
    (unready > 0 && !short.is_empty() && short.into_iter().all(is_explained)).then(|| {
        let verb = if unready == 1 { "is" } else { "are" };
        format!(
            "{} {verb} not Ready, which accounts for the missing pods, so look there first. ",
            text::count(unready, "node")
        )
    })
}

/// Without the node list, a DaemonSet that wants pods proves that there are nodes.
fn has_nodes(inventory: &Inventory) -> bool {
    let mut workloads = inventory.snapshot.workloads.data.items.iter();
    !inventory.snapshot.nodes.data.is_empty()
        || workloads.any(|workload| workload.kind == WorkloadKind::DaemonSet && wants_pods(workload))
}

fn pod_trouble(inventory: &Inventory, workload: &Workload) -> Option<String> {
    let pods = workload.pods?;
    let (have, state) = if is_short(inventory, workload, pods.ready) {
        (pods.ready, "ready")
    } else if is_short(inventory, workload, pods.updated) && !workload.on_delete {
        (pods.updated, "updated")
    } else {
        return None;
    };
    Some(format!("{} has {have} of {} {state}", workload.name, text::count(pods.wanted, "pod")))
}

fn without_trouble(inventory: &Inventory, addon: &Addon) -> Answer {
    let (name, snapshot) = (addon.name, inventory.snapshot);
    let eks_is_silent = match addon.mode {
        Mode::Managed => addon.managed.is_none(),
        mode => mode == Mode::Unknown && snapshot.addons.state != State::Off,
    };
    if eks_is_silent {
        return inventory.unread(SourceName::Addons, format!("What EKS reports about {name} was not read."));
    }
    let sees_all = RULE.rests_on.iter().all(|source| snapshot.state(*source).failure().is_none());
    match addon.workload.and_then(|workload| workload.pods) {
        Some(pods) if pods.wanted == 0 => Answer::not_applicable(format!("{name} wants no pods.")),
        Some(pods) => Answer::pass(format!("{name} has {} of {} ready.", pods.ready, text::count(pods.wanted, "pod")))
            .certain(snapshot.workloads.state == State::Ok && snapshot.addons.state == State::Ok),
        None if addon.managed.is_some() && (addon.known.is_none() || snapshot.workloads.state.failure().is_none()) => {
            Answer::pass(format!("EKS reports no trouble with {name}.")).certain(addon.known.is_none() && sees_all)
        }
        None if addon.workload.is_some() => {
            Answer::unknown(format!("The manifest of {name} has no status.")).settled_by(WITH_STATUS)
        }
        None => inventory.unknown(SourceName::Workloads),
    }
}

/// For the issues that are not about pods.
fn cure(code: &str) -> Option<&'static str> {
    Some(match code {
        "ConfigurationConflict" => {
            "Another tool has set fields that EKS manages. Stop it, put what you want to keep into the add-on's \
             configuration values, and apply the add-on with --resolve-conflicts OVERWRITE, which resets the rest."
        }
        "AdmissionRequestDenied" => {
            "An admission webhook refused one of its objects. Exempt the add-on, or repair that webhook."
        }
        "AccessDenied" => "EKS may not manage its objects. Restore the RBAC of eks:addon-manager.",
        "AddonPermissionFailure" => "Its IAM role is missing or lacks a permission. Repair the role.",
        "AddonSubscriptionNeeded" => "Subscribe to it in AWS Marketplace.",
        "K8sResourceNotFound" => {
            "It needs a kind of object that the cluster lacks. Install what the issue names first."
        }
        "UnsupportedAddonModification" => "Undo the change that the issue names.",
        "ClusterUnreachable" | "InternalFailure" => "The fault is on AWS's side. Try again, and then ask AWS Support.",
        _ => return None,
    })
}

fn fix(inventory: &Inventory, addon: &Addon) -> Fix {
    let issues = addon.managed.into_iter().flat_map(|managed| &managed.issues);
    let mut cures: Vec<_> = issues.filter_map(|issue| cure(&issue.code)).collect();
    cures.dedup();
    let mut fix = cures.iter().fold(Fix::default(), Fix::advise);
    if addon.managed.is_some_and(|managed| managed.status.is("CREATE_FAILED")) {
        fix = fix.advise(
            "An add-on that failed to be created cannot be updated. Once the cause is mended, delete it with --preserve, \
             or EKS deletes the workload too, and create it again.",
        );
    }
    fix = fix.say(if cures.is_empty() {
        "Find out why. Look for pods that cannot be scheduled, pull their image or get credentials:"
    } else {
        "To see more:"
    });
    if addon.mode == Mode::Managed {
        fix = fix.inspect(
            inventory.shell().eks("describe-addon").flag("--addon-name", addon.name).words("--query addon.health"),
        );
    }
    for workload in addon.workloads().filter(|workload| addon.known.is_some() || lacks_pods(inventory, workload)) {
        fix = fix.inspect(remedy::addon::kubectl(inventory, "describe", workload));
    }
    let namespace = addon
        .workloads()
        .next()
        .map(|workload| &workload.namespace)
        .or(addon.managed.and_then(|it| it.namespace.as_ref()));
    let events = inventory.shell().kubectl().flag("-n", namespace.map_or("kube-system", String::as_str));
    fix.inspect(events.words("get events --field-selector type=Warning"))
}

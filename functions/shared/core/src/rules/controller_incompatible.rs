use super::prelude::*;
use crate::inventory::compatibility::{Claim, Fit, Release};
use crate::inventory::controllers::{Controller, Install};
use crate::{Minor, Outcome};

pub(crate) static RULE: Rule = Rule {
    id: "controller-incompatible",
    manual: Manual {
        summary: "A well-known controller's release is not made for this minor",
        severity: "warning; info where the range is only tested, for a retired project, and for Cluster Autoscaler one \
                   minor behind",
        grace: "24 hours",
        what: "The release in a controller's image tag is outside what its project publishes for this minor. Cluster \
               Autoscaler must have the cluster's minor. The others are Karpenter, the AWS Load Balancer Controller, \
               cert-manager, Istio, Cilium, Calico, KEDA, Kyverno, Argo CD, ingress-nginx, External Secrets, Envoy \
               Gateway, CloudNativePG, Flux, ExternalDNS, the Vertical Pod Autoscaler, Strimzi and Velero. Each is known by its image's \
               path, under any mirror, or else by its chart's name or labels. A release that is too old for one minor is \
               too old for every later one, and one that is newer than the built-in table reaches as far as its newest \
               row. What the table cannot tell is `unknown`; add rows under `controllers` in the config. Only a range \
               that is supported, and not just tested, has a say in a plan or a gate. One that EKS manages is judged as \
               an add-on instead.",
        why: "They start all the same, and fail later: nodes are not added, or certificates not renewed.",
        fix: "Move it to a release that is made for the minor, following the project's upgrade notes.",
        references: &["https://docs.aws.amazon.com/eks/latest/best-practices/cluster-upgrades.html"],
    },
    subjects: Subjects::Other("the controller"),
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Controllers, SourceName::Workloads, SourceName::Nodes],
    in_plan: InPlan::Steps,
    in_gate: InGate::Follows,
    roles: &[],
    check: |inventory| each_controller(inventory, |controller| judge(inventory, controller)),
};

fn judge(inventory: &Inventory, controller: &Controller) -> Answer {
    let Some(minor) = inventory.cluster.version else { return no_cluster_version() };
    let answers =
        controller.installations().into_iter().map(|install| judge_install(inventory, controller, install, minor));
    // The oldest comes first, and is the one to name among equals.
    let worst = answers.rev().max_by_key(|answer| (answer.severity(), answer.outcome() == Outcome::Unknown));
    worst.unwrap_or_else(|| Answer::not_applicable(format!("{} wants no pods.", controller.name())).idle(true))
}

fn judge_install(inventory: &Inventory, controller: &Controller, install: Install, minor: Minor) -> Answer {
    let (name, project, workload) = (controller.name(), controller.project, install.workload);
    if project.claim == Claim::Retired {
        let message = format!("{name} is retired. It gets no security fixes, and no release for newer minors.");
        let fix =
            Fix::advice(format!("Plan a move to another controller. The project's notice is at {}", project.source));
        return Answer::fail(Info, message, fix).grace(days(1));
    }
    let Some(release) = install.release else {
        let answer = Answer::unknown(format!("The image of {name} does not tell its release.")).switched_off();
        return if project.claim == Claim::Tested {
            answer.outside_plan().outside_gate()
        } else {
            answer.settled_by(BY_TAG)
        };
    };
    let seen = format!("{name} {release} in {}", workload.namespace);
    let move_up = |to| remedy::controller::move_up(inventory, controller, workload, release, to);
    let catch_up = |lowest, earlier| remedy::controller::catch_up(inventory, controller, workload, lowest, earlier);
    if project.claim == Claim::SameMinor {
        let level = Some(Release::first_of(minor));
        let (severity, fix) = match release.line.behind(minor) {
            Some(0) => return Answer::pass(format!("{seen} has the cluster's minor.")),
            Some(-1) if inventory.upgrading_to().is_some() => return explained_by_upgrade(name, release.line),
            Some(..0) => (Warning, catch_up(release.line, level)),
            Some(1) => (Info, move_up(level)),
            Some(_) => (Warning, move_up(level)),
            None => return Answer::unknown(format!("The tag of {seen} is not a Kubernetes version.")).switched_off(),
        };
        let message =
            format!("{seen} is made for {}, and the cluster runs {minor}. It may scale wrongly.", release.line);
        return Answer::fail(severity, message, fix).grace(days(1));
    }
    let (severity, claim) = if project.claim == Claim::Tested { (Info, "tested") } else { (Warning, "supported") };
    let rows = &controller.rows;
    let (range, fix) = match rows.fit(release, minor) {
        Fit::Fits => return Answer::pass(format!("{seen} is {claim} on {minor}.")),
        Fit::NotInTable => {
            let message = format!("The table of {} does not reach {name} {release} on {minor}.", project.as_of);
            return Answer::unknown(message).switched_off().outside_plan().outside_gate();
        }
        Fit::TooOld(highest) => {
            let to = rows.next_for(release, &[minor]).or_else(|| rows.newest_after(release, minor));
            (format!("no minor after {highest}"), move_up(to))
        }
        Fit::TooNew(lowest) => {
            (format!("no minor before {lowest}"), catch_up(lowest, rows.previous_for(release, minor)))
        }
    };
    Answer::fail(severity, format!("{seen} is {claim} on {range}, and the cluster runs {minor}."), fix).grace(days(1))
}

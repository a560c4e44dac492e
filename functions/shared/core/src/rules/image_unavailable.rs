use super::prelude::*;
use crate::inventory::{addons::wants_pods, workloads::gone_registry};
use crate::snapshot::Workload;

pub(super) static RULE: Rule = Rule {
    id: "image-unavailable",
    manual: Manual {
        summary: "A workload's image can no longer be pulled",
        severity: "warning",
        grace: "none",
        what: "A container or init container of a Deployment, StatefulSet, DaemonSet or CronJob names an image of a \
               registry that has gone: Bitnami's on ECR Public, its versioned tags on Docker Hub, or `gcr.io/kubebuilder`. \
               What is scaled to zero or suspended does not count. No registry is asked, so silence it if your nodes \
               pull through a mirror that still has the image.",
        why: "Its pods run from the copy on their node. When the node is replaced, they do not come back.",
        fix: "Move to an image that is kept up, or copy this one to a registry of your own, before the nodes are replaced.",
        references: &["https://github.com/aws/containers-roadmap/issues/2817"],
    },
    subjects: Subjects::Other("`KIND/NAMESPACE/NAME`, such as `cronjob/shop/backup`"),
    scope: Scope::AnyCluster,
    rests_on: SOURCES,
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::None,
    roles: &[NamesOnlyFaults],
    check: |inventory| {
        let verdicts = inventory.workloads.iter().filter_map(|it| Some(judge(inventory, it)?.about(it.subject())));
        let mut verdicts: Vec<_> = verdicts.collect();
        if verdicts.is_empty() && SOURCES.iter().all(|source| !inventory.lacking.contains(source)) {
            verdicts = the_cluster(Answer::pass("No image is of a registry that is known to have gone."));
        }
        or_unread(verdicts, inventory, SOURCES, "")
    },
};

const SOURCES: &[SourceName] =
    &[SourceName::Deployments, SourceName::StatefulSets, SourceName::CronJobs, SourceName::Workloads];

fn judge(inventory: &Inventory, workload: &Workload) -> Option<Answer> {
    let (image, gone) = workload.images().find_map(|image| Some((image, gone_registry(image)?)))?;
    if !wants_pods(workload) {
        return Some(Answer::not_applicable("It wants no pods.").idle(true));
    }
    let message = format!(
        "It uses {}, which cannot be pulled since {}. Its pods run only until their nodes are replaced.",
        text::clip(image, 200),
        gone.since
    );
    let fix = Fix::advice(format!("{} See {}", gone.instead, gone.source))
        .say("To see its images, and what deploys it:")
        .inspect(remedy::addon::kubectl(inventory, "describe", workload));
    Some(Answer::fail(Warning, message, fix))
}

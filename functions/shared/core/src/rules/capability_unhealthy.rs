use super::prelude::*;
use crate::snapshot::Capability;

pub(super) static RULE: Rule = Rule {
    id: "capability-unhealthy",
    manual: Manual {
        summary: "A controller that EKS runs for the cluster is degraded",
        severity: "warning",
        grace: "15 minutes",
        what: "An EKS Capability (ACK, Argo CD or kro) is `DEGRADED` or has failed.",
        why: "These controllers run outside the cluster, so no pod shows their trouble. What they manage just stops \
              changing.",
        fix: "Read the capability's health issues. They are usually about its IAM role or its access to the cluster.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/capabilities.html"],
    },
    subjects: Subjects::Other("the capability"),
    scope: Scope::Eks,
    rests_on: &[SourceName::Capabilities],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[],
    check: |inventory| {
        let capabilities = inventory.snapshot.capabilities.data.iter();
        let verdicts = capabilities.map(|capability| judge(inventory, capability).about(&capability.name)).collect();
        or_none(verdicts, inventory, SourceName::Capabilities, "The cluster has no capabilities.")
    },
};

fn judge(inventory: &Inventory, Capability { name, kind, status }: &Capability) -> Answer {
    if !status.is_broken() {
        return Answer::pass(format!("The {kind} capability {name} is {status}."));
    }
    Answer::fail(
        Warning,
        format!(
            "The {kind} capability {name} is {status} rather than ACTIVE. What it manages may no longer be reconciled."
        ),
        Fix::new("Read its health issues, and check its IAM role and access entry:")
            .inspect(inventory.shell().eks("describe-capability").flag("--capability-name", name)),
    )
    .grace(minutes(15))
}

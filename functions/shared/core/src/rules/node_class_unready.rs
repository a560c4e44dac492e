use super::prelude::*;
use crate::snapshot::NodeClass;

pub(super) static RULE: Rule = Rule {
    id: "node-class-unready",
    manual: Manual {
        summary: "A node class is not ready",
        severity: "warning",
        grace: "15 minutes",
        what: "The condition `Ready` of an EC2NodeClass, or of Auto Mode's NodeClass, is not true. The finding \
               gives the conditions that are to blame.",
        why: "Karpenter starts no node from it. A pinned AMI that was never built for the new minor causes this right \
              after an upgrade, while the old nodes still run.",
        fix: "Correct the selector or the role that its conditions name.",
        references: &["https://karpenter.sh/docs/concepts/nodeclasses/"],
    },
    subjects: Subjects::Other("`nodeclass/NAME`"),
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::NodeClasses],
    in_plan: InPlan::Blocks(Part::Nodes),
    in_gate: InGate::Health,
    roles: &[],
    check: |inventory| {
        let classes = inventory.snapshot.node_classes.data.iter();
        let verdicts = classes.map(|class| judge(inventory, class).about(format!("nodeclass/{}", class.name)));
        or_unread(verdicts.collect(), inventory, &[SourceName::NodeClasses], "The cluster has no node class.")
    },
};

fn judge(inventory: &Inventory, class: &NodeClass) -> Answer {
    match class.ready {
        None => {
            Answer::unknown("Karpenter has not reported on it.").settled_by("Check that Karpenter runs.").may_pass()
        }
        Some(true) => Answer::pass("It is ready."),
        Some(false) => {
            let why = if class.issues.is_empty() { String::new() } else { format!(": {}", issues(&class.issues)) };
            let message = format!("The {} {} is not ready{why}. No node can start from it.", class.kind(), class.name);
            Answer::fail(Warning, message, remedy::karpenter::repair(inventory, class)).grace(minutes(15))
        }
    }
}

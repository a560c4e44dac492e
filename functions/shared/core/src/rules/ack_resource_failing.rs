use std::collections::BTreeSet;

use super::prelude::*;
use crate::snapshot::AckResource;

pub(super) static RULE: Rule = Rule {
    id: "ack-resource-failing",
    manual: Manual {
        summary: "An ACK controller cannot bring a resource into line",
        severity: "warning",
        grace: "30 minutes; none when terminal",
        what: "A resource of AWS Controllers for Kubernetes has `ACK.Terminal` or `ACK.Recoverable` true, or does not \
               have `ACK.ResourceSynced` true. A kind in which no resource carries any condition is not judged. The \
               command reads every ACK group that it finds; the Lambdas only those under `ack_groups` in the config.",
        why: "`kubectl apply` succeeds whether or not AWS accepts the change, and after a terminal error the controller \
              stops trying until the spec changes.",
        fix: "The finding quotes the controller. Correct the spec for a terminal error; for a recoverable one, look at the \
              controller's permissions and at quotas.",
        references: &["https://aws-controllers-k8s.github.io/community/"],
    },
    subjects: Subjects::Other("`KIND.SERVICE/NAMESPACE/NAME`"),
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::AckResources],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let resources = &inventory.snapshot.ack_resources.data;
    let with_conditions = resources.iter().filter(|resource| !resource.conditions.is_empty());
    let reporting: BTreeSet<_> = with_conditions.map(|resource| (&resource.kind, &resource.service)).collect();
    let verdicts = resources.iter().map(|resource| {
        let AckResource { kind, service, namespace, name, .. } = resource;
        let answer = match reporting.contains(&(kind, service)) {
            true => judge(inventory, resource),
            false => Answer::not_applicable("No resource of this kind carries conditions."),
        };
        answer.about(format!("{kind}.{service}/{namespace}/{name}"))
    });
    or_none(verdicts.collect(), inventory, SourceName::AckResources, "The cluster has no ACK resources.")
}

/// The message does not name the resource, so that many with one cause can be told as one.
fn judge(inventory: &Inventory, resource: &AckResource) -> Answer {
    let condition = |kind: &str| resource.conditions.iter().find(|condition| condition.kind == kind);
    let holds = |kind: &str| condition(kind).filter(|condition| condition.status == "True");
    let (state, telling, advice, grace) = if let Some(terminal) = holds("ACK.Terminal") {
        (
            "has given up on it",
            Some(terminal),
            "Correct the spec: the controller tries again only when it changes.",
            minutes(0),
        )
    } else if let Some(recoverable) = holds("ACK.Recoverable") {
        (
            "keeps failing on it",
            Some(recoverable),
            "Check the controller's IAM permissions and the service's quotas.",
            minutes(30),
        )
    } else if holds("ACK.ResourceSynced").is_none() {
        let advice = "Check that the controller runs, and that what the resource refers to exists.";
        ("has not synced it", condition("ACK.ResourceSynced"), advice, minutes(30))
    } else {
        return Answer::pass("It is in sync with AWS.").certain(true);
    };
    let quote = telling.map(|condition| condition.message.trim()).filter(|message| !message.is_empty());
    let quote = quote.map(|message| format!(": \"{}\"", text::clip(message, 400))).unwrap_or_default();
    let AckResource { kind, service, namespace, name, .. } = resource;
    let describe = inventory
        .shell()
        .kubectl()
        .flag("-n", namespace)
        .flag("describe", format!("{}.{service}.services.k8s.aws/{name}", kind.to_lowercase()));
    let message = format!("The {service} controller {state}{quote}. What is in AWS may not match the manifest.");
    Answer::fail(Warning, message, Fix::advice(advice).inspect(describe)).grace(grace)
}

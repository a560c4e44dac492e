use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use crate::snapshot::{StaleApi, State, Webhook};

pub(super) static RULE: Rule = Rule {
    id: "api-extension-down",
    manual: Manual {
        summary: "A webhook or an aggregated API has nothing behind it",
        severity: "warning; critical when the webhook takes the creation of pods in every namespace that it does not exclude",
        grace: "15 minutes, also when critical",
        what: "An admission webhook with `failurePolicy: Fail` calls a Service that has no ready endpoint or has a \
               `caBundle` that has expired. Or the API server marks an aggregated API as stale. A webhook's subject has the name of its configuration. Webhooks \
               that are called by URL are not judged. It does not apply to a cluster without nodes.",
        why: "The API server refuses every request that such a webhook covers, which can include the pods and nodes that \
              an upgrade makes. A dead aggregated API keeps namespaces from being deleted, and for metrics stops \
              autoscaling.",
        fix: "Bring its pods back. If they are ready, a security group or network policy keeps the control plane out. If its \
              product was uninstalled, delete what that left behind.",
        references: &["https://kubernetes.io/docs/concepts/cluster-administration/admission-webhooks-good-practices/"],
    },
    subjects: Subjects::Other("`webhook/NAME` or `apiservice/NAME`"),
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Webhooks, SourceName::Endpoints, SourceName::ApiServices, SourceName::Nodes],
    in_plan: InPlan::Blocks(Part::Addons),
    in_gate: InGate::Health,
    roles: &[NamesOnlyFaults, Symptom, Quotes],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let mut configurations = BTreeMap::<_, Vec<_>>::new();
    for webhook in &inventory.snapshot.webhooks.data {
        configurations.entry(&webhook.configuration).or_default().push(webhook);
    }
    let webhooks =
        configurations.iter().map(|(name, all)| judge_webhooks(inventory, all).about(format!("webhook/{name}")));
    let apis = inventory.snapshot.api_services.data.iter();
    let apis = apis.map(|api| judge_api(inventory, api).about(format!("apiservice/{}", api.name)));
    let sources = [SourceName::Webhooks, SourceName::ApiServices];
    or_unread(
        webhooks.chain(apis).collect(),
        inventory,
        &sources,
        "No webhook can refuse requests, and no API is stale.",
    )
}

fn judge_webhooks(inventory: &Inventory, webhooks: &[&Webhook]) -> Answer {
    let expired =
        webhooks.iter().filter_map(|it| Some((it, it.trusted_until.filter(|until| *until <= inventory.now)?)));
    if let Some((webhook, since)) = expired.max_by_key(|(webhook, _)| webhook.takes_every_pod) {
        let (severity, effect) = harm(webhook.takes_every_pod);
        let message = format!(
            "The webhook {} has a caBundle that expired on {}. {effect}",
            webhook.configuration,
            text::date(since)
        );
        let fix =
            Fix::advice("Renew its certificate: upgrade its chart, or repair what injects the bundle. To see it:");
        return down_unless_empty(inventory, severity, message, fix.inspect(show(inventory, webhook)));
    }
    let served = &inventory.snapshot.endpoints;
    let down: Vec<_> = webhooks.iter().filter(|webhook| !served.data.contains(&webhook.service)).collect();
    let Some(first @ Webhook { configuration, service, .. }) = down.first().map(|webhook| **webhook) else {
        return Answer::pass("Its Service has a ready endpoint.");
    };
    if served.state != State::Ok {
        return inventory.unknown(SourceName::Endpoints);
    }
    let services = text::some_of(down.iter().map(|it| it.service.to_string()).collect::<BTreeSet<_>>(), 3);
    let (severity, effect) = harm(down.iter().any(|webhook| webhook.takes_every_pod));
    let message = format!(
        "The webhook {configuration} has failurePolicy Fail, and its Service {services} has no ready endpoint. {effect}"
    );
    let fix = Fix::advice("Bring the Service's pods back:")
        .inspect(inventory.shell().kubectl().flag("-n", &service.namespace).flag("describe service", &service.name))
        .advise("Delete the configuration only if its product is gone, since that also ends what it enforces:")
        .inspect(show(inventory, first));
    down_unless_empty(inventory, severity, message, fix)
}

fn harm(takes_every_pod: bool) -> (crate::Severity, &'static str) {
    if takes_every_pod {
        (Critical, "No pod can start, but for those that it excludes.")
    } else {
        (Warning, "Every request that it covers is refused.")
    }
}

fn show(inventory: &Inventory, webhook: &Webhook) -> crate::fix::Command {
    let kind = if webhook.mutating { "get mutatingwebhookconfiguration" } else { "get validatingwebhookconfiguration" };
    inventory.shell().kubectl().flag(kind, &webhook.configuration).words("-o yaml")
}

fn judge_api(inventory: &Inventory, StaleApi { name, reason }: &StaleApi) -> Answer {
    let message =
        format!("The aggregated API {name} does not answer. What calls it fails, and no namespace can be deleted.");
    let server = inventory.addon("metrics-server").filter(|_| name.ends_with("1.metrics.k8s.io"));
    let has_ready_pods = server.and_then(|addon| addon.workload?.pods).is_some_and(|pods| pods.ready > 0);
    let (no_pods, no_route, no_service) = (
        "bring its Service's pods back",
        "let the control plane reach its pods' port, in the nodes' security group and any network policy",
        "delete the APIService if its product is gone, or else install that again",
    );
    let advice = match reason.as_str() {
        "MissingEndpoints" | "EndpointsNotFound" => format!("It has no ready pod, so {no_pods}."),
        "ServiceNotFound" => format!("Its Service does not exist, so {no_service}."),
        _ if reason == "FailedDiscoveryCheck" || has_ready_pods => format!("Its pods are ready, so {no_route}."),
        _ => format!(
            "Read the reason in its status. For MissingEndpoints, {no_pods}. For FailedDiscoveryCheck, {no_route}. For \
             ServiceNotFound, {no_service}."
        ),
    };
    let fix = Fix::advice(advice).inspect(inventory.shell().kubectl().flag("describe apiservice", name));
    down_unless_empty(inventory, Warning, message, fix).shown_by(ObjectName::new("APIService", "", name))
}

fn down_unless_empty(inventory: &Inventory, severity: crate::Severity, message: String, fix: Fix) -> Answer {
    without_nodes(inventory).unwrap_or_else(|| {
        Answer::fail(severity, message, fix).grace(minutes(15)).waits_for_update().outage(Some(Outage::Webhook))
    })
}

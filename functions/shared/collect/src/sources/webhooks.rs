//! The admission webhooks that can refuse a request by being down.

use std::collections::{BTreeMap, BTreeSet};

use futures::join;
use serde::de::IgnoredAny;

use super::prelude::*;
use crate::certificates::validities;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&VALIDATING, &MUTATING], |cluster| {
        cluster.webhooks().map(Clone::clone).map(|found| write(|it| it.webhooks = found)).boxed()
    }),
    then: None,
    save: |snapshot, commands| {
        let lists = [(VALIDATING_PATH, "validating-webhooks"), (MUTATING_PATH, "mutating-webhooks")];
        lists.into_iter().flat_map(|(path, file)| unless_read(&snapshot.webhooks, commands.raw(path, file))).collect()
    },
    join,
    count: |snapshot| Some((snapshot.webhooks.data.len(), "webhook")),
};

const VALIDATING_PATH: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const MUTATING_PATH: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

static VALIDATING: Resource = Resource {
    group: "admissionregistration.k8s.io",
    kind: "ValidatingWebhookConfiguration",
    plural: "validatingwebhookconfigurations",
    fetch: Fetch::List(VALIDATING_PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| add(saved, false, part),
};

static MUTATING: Resource = Resource {
    group: "admissionregistration.k8s.io",
    kind: "MutatingWebhookConfiguration",
    plural: "mutatingwebhookconfigurations",
    fetch: Fetch::List(MUTATING_PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| add(saved, true, part),
};

pub(crate) async fn read(cluster: &KubernetesCluster<'_>) -> Source<Vec<Webhook>> {
    let list = |path, mutating| cluster.api.list(path, move |it: Configuration| Some(it.into_webhooks(mutating)));
    let (validating, mutating) = join!(list(VALIDATING_PATH, false), list(MUTATING_PATH, true));
    let webhooks: BTreeSet<_> = validating.items.into_iter().chain(mutating.items).flatten().collect();
    let state = validating.error.or(mutating.error).map_or(State::Ok, |error| State::Failed(error.failure));
    Source { state, data: webhooks.into_iter().collect() }
}

fn add(saved: &SavedObject, mutating: bool, part: &mut Part) -> Result<(), String> {
    part.data.webhooks.data.extend(saved.parse::<Configuration>()?.into_webhooks(mutating));
    part.shown_kinds.insert(saved.kind.to_owned());
    Ok(())
}

fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let webhooks: BTreeSet<_> = files.parts().flat_map(|(_, part)| part.data.webhooks.data.clone()).collect();
    snapshot.webhooks.data = webhooks.into_iter().collect();
    let is_listed = |resource: &&Resource| {
        let mut lists = files.complete(SourceName::Webhooks);
        lists.any(|(_, part)| part.listed_kind == Some(resource.kind) || part.shown_kinds.contains(resource.kind))
    };
    if snapshot.webhooks.state == State::Ok && ![&VALIDATING, &MUTATING].iter().all(is_listed) {
        snapshot.webhooks.state = State::Off;
    }
    Ok(())
}

objects! {
    struct Configuration {
        metadata: Metadata,
        webhooks: Vec<Hook>,
    }
    struct Hook {
        failure_policy: Option<String>,
        client_config: ClientConfig,
        rules: Vec<HookRule>,
        namespace_selector: Selector,
        object_selector: Selector,
        match_conditions: Vec<IgnoredAny>,
    }
    struct HookRule {
        operations: Vec<Scalar>,
        api_groups: Vec<Scalar>,
        resources: Vec<Scalar>,
        scope: Scalar,
    }
    struct Selector {
        match_labels: BTreeMap<String, IgnoredAny>,
        match_expressions: Vec<Expression>,
    }
    struct Expression {
        operator: Scalar,
    }
    struct ClientConfig {
        service: Option<Metadata>,
        ca_bundle: String,
    }
}

impl Configuration {
    fn into_webhooks(self, mutating: bool) -> Vec<Webhook> {
        // `Fail` is the default, and one without rules is never called.
        let can_refuse = |hook: &Hook| hook.failure_policy.as_deref() != Some("Ignore") && !hook.rules.is_empty();
        let webhook = |hook: Hook| {
            let takes_every_pod = hook.takes_every_pod();
            let Metadata { namespace, name, .. } = hook.client_config.service?;
            let (configuration, service) = (self.metadata.name.clone(), ServiceName { namespace, name });
            let trusted_until = validities(&hook.client_config.ca_bundle).iter().map(|it| it.until).max();
            Some(Webhook { configuration, mutating, service, takes_every_pod, trusted_until })
        };
        self.webhooks.into_iter().filter(can_refuse).filter_map(webhook).collect()
    }
}

impl Hook {
    fn takes_every_pod(&self) -> bool {
        let has = |values: &[Scalar], wanted: &[&str]| values.iter().any(|value| wanted.contains(&value.0.as_str()));
        let takes_pods = |rule: &HookRule| {
            has(&rule.operations, &["CREATE", "*"])
                && has(&rule.api_groups, &["", "*"])
                && has(&rule.resources, &["pods", "*", "*/*"])
                && rule.scope.0 != "Cluster"
        };
        let only_excludes = |selector: &Selector| {
            let mut operators = selector.match_expressions.iter().map(|expression| expression.operator.0.as_str());
            selector.match_labels.is_empty() && operators.all(|operator| ["NotIn", "DoesNotExist"].contains(&operator))
        };
        self.rules.iter().any(takes_pods)
            && self.match_conditions.is_empty()
            && only_excludes(&self.namespace_selector)
            && only_excludes(&self.object_selector)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::Hook;

    #[test]
    fn a_webhook_takes_every_pod_unless_something_narrows_it() {
        let takes = |field: &str, value: Value| {
            let mut hook = json!({ "rules": [{ "operations": ["CREATE"], "apiGroups": [""], "resources": ["pods"] }] });
            hook[field] = value;
            serde_json::from_value::<Hook>(hook).unwrap().takes_every_pod()
        };
        let term =
            |operator| json!({ "matchExpressions": [{ "key": "kubernetes.io/metadata.name", "operator": operator }] });
        assert!(takes("namespaceSelector", json!({})) && takes("namespaceSelector", term("NotIn")));
        assert!(takes("rules", json!([{ "operations": ["*"], "apiGroups": ["*"], "resources": ["*"] }])));
        assert!(!takes("namespaceSelector", term("In")));
        assert!(!takes("objectSelector", json!({ "matchLabels": { "inject": "yes" } })));
        assert!(!takes("matchConditions", json!([{ "name": "some" }])));
        assert!(!takes("rules", json!([{ "operations": ["UPDATE"], "apiGroups": [""], "resources": ["pods"] }])));
        assert!(!takes("rules", json!([{ "operations": ["CREATE"], "apiGroups": [""], "resources": ["services"] }])));
    }
}

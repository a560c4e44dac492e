//! The PodDisruptionBudgets.

use std::collections::BTreeMap;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&BUDGETS], |cluster| {
        cluster.budgets().map(Clone::clone).map(|found| write(|it| it.budgets = found)).boxed()
    }),
    then: None,
    save: |snapshot, commands| unless_read(&snapshot.budgets, commands.raw(PATH, "budgets")),
    join: |files, snapshot| {
        let all = files.keyed(|part| &part.budgets.data, |budget| (&budget.namespace, &budget.name));
        // A manifest gives way to the live object.
        let budgets = merged(all, |(namespace, name), kept, other| {
            if kept.status.is_none() {
                kept.clone_from(other);
            }
            require(other.status.is_none() || kept.limit == other.limit, || format!("the budget {namespace}/{name}"))
        })?;
        snapshot.budgets.data = budgets.into_values().collect();
        Ok(())
    },
    count: |snapshot| Some((snapshot.budgets.data.len(), "disruption budget")),
};

const PATH: &str = "/apis/policy/v1/poddisruptionbudgets";

static BUDGETS: Resource = Resource {
    group: "policy",
    kind: "PodDisruptionBudget",
    plural: "poddisruptionbudgets",
    fetch: Fetch::List(PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| {
        let budget = Budget::from(saved.parse::<BudgetObject>()?);
        require_name(&budget.name).map(|()| part.data.budgets.data.push(budget))
    },
};

pub(crate) async fn read(cluster: &KubernetesCluster<'_>) -> Source<Vec<Budget>> {
    cluster.api.list(PATH, |budget: BudgetObject| Some(budget.into())).await.into()
}

objects! {
    struct BudgetObject {
        metadata: Metadata,
        spec: Spec,
        status: Option<Status>,
    }
    struct Spec {
        selector: Option<Selector>,
        min_available: Option<Scalar>,
        max_unavailable: Option<Scalar>,
        unhealthy_pod_eviction_policy: Scalar,
    }
    struct Selector {
        match_labels: BTreeMap<String, Scalar>,
        match_expressions: Vec<Requirement>,
    }
    struct Status {
        expected_pods: u32,
        current_healthy: u32,
        disruptions_allowed: u32,
        conditions: Vec<Condition>,
    }
}

impl From<BudgetObject> for Budget {
    fn from(BudgetObject { metadata, spec, status }: BudgetObject) -> Self {
        let terms = |selector: Selector| {
            let equals = |(key, value): (_, Scalar)| Requirement { key, operator: Operator::In, values: vec![value.0] };
            selector.match_labels.into_iter().map(equals).chain(selector.match_expressions).collect()
        };
        let least = spec.min_available.map(|value| format!("minAvailable {}", value.0));
        let deployer = metadata.deployer();
        let owner = metadata.owner_references.into_iter().find(|owner| owner.controller).map(|owner| OwnerObject {
            group: owner.api_version.0.split_once('/').map(|(group, _)| group.to_owned()).unwrap_or_default(),
            kind: owner.kind.0,
            name: owner.name.0,
        });
        Self {
            owner,
            deployer,
            namespace: metadata.namespace,
            name: metadata.name,
            selector: spec.selector.map(terms),
            limit: least
                .or(spec.max_unavailable.map(|value| format!("maxUnavailable {}", value.0)))
                .unwrap_or_default(),
            frees_unready_pods: spec.unhealthy_pod_eviction_policy.0 == "AlwaysAllow",
            status: status.map(|status| BudgetStatus {
                expected: status.expected_pods,
                healthy: status.current_healthy,
                allowed: status.disruptions_allowed,
                sync_failed: status.conditions.iter().any(|condition| condition.reason.0 == "SyncFailed"),
            }),
        }
    }
}

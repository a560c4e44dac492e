//! Karpenter's NodePools and EC2NodeClasses.

use super::prelude::*;

pub(super) static POOLS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&POOLS], |cluster| {
        let pools = cluster.list_if_served(&POOLS, |pool: PoolObject| Some(pool.into()));
        pools.map(|found| write(|snapshot| snapshot.node_pools = found)).boxed()
    }),
    save: |snapshot, commands| {
        if_called_for(SourceName::NodePools, snapshot, commands.raw("/apis/karpenter.sh/v1/nodepools", "nodepools"))
    },
    join: |files, snapshot| {
        snapshot.node_pools.data = files.distinct(|part| &part.node_pools.data, |pool| &pool.name, "a NodePool")?;
        Ok(())
    },
    count: |snapshot| Some((snapshot.node_pools.data.len(), "NodePool")),
};

pub(super) static CLASSES_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&CLASSES], |cluster| {
        let classes = cluster.list_if_served(&CLASSES, |class: ClassObject| Some(class.into()));
        classes.map(|found| write(|snapshot| snapshot.node_classes = found)).boxed()
    }),
    save: |snapshot, commands| {
        let path = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses";
        if_called_for(SourceName::NodeClasses, snapshot, commands.raw(path, "nodeclasses"))
    },
    join: |files, snapshot| {
        // A manifest gives way to the live object.
        let classes = merged(files.keyed(|part| &part.node_classes.data, |class| &class.name), |name, kept, other| {
            if kept.ready.is_none() {
                kept.clone_from(other);
            }
            require(other.ready.is_none() || kept == other, || format!("the EC2NodeClass {name}"))
        })?;
        snapshot.node_classes.data = classes.into_values().collect();
        Ok(())
    },
    count: |snapshot| Some((snapshot.node_classes.data.len(), "node class")),
};

static POOLS: Resource = Resource {
    group: "karpenter.sh",
    kind: "NodePool",
    plural: "nodepools",
    fetch: Fetch::ListIfServed,
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|pool: PoolObject| part.data.node_pools.data.push(pool.into())),
};

static CLASSES: Resource = Resource {
    group: "karpenter.k8s.aws",
    kind: "EC2NodeClass",
    plural: "ec2nodeclasses",
    fetch: Fetch::ListIfServed,
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|class: ClassObject| part.data.node_classes.data.push(class.into())),
};

objects! {
    struct PoolObject {
        metadata: Metadata,
        spec: PoolSpec,
    }
    struct PoolSpec {
        disruption: Disruption,
        template: Template,
    }
    struct Disruption {
        budgets: Vec<PoolBudget>,
    }
    struct PoolBudget {
        nodes: Scalar,
        reasons: Vec<String>,
        schedule: Option<String>,
    }
    struct Template {
        spec: TemplateSpec,
    }
    struct TemplateSpec {
        node_class_ref: Metadata,
        termination_grace_period: Option<Scalar>,
    }
    struct ClassObject {
        metadata: Metadata,
        spec: ClassSpec,
        status: ClassStatus,
    }
    struct ClassSpec {
        ami_selector_terms: Vec<Term>,
    }
    struct Term {
        alias: Option<String>,
        id: Option<String>,
        name: Option<String>,
        ssm_parameter: Option<String>,
    }
    struct ClassStatus {
        conditions: Vec<Condition>,
    }
}

impl From<PoolObject> for NodePool {
    fn from(PoolObject { metadata, spec }: PoolObject) -> Self {
        let stops_drift = |budget: &PoolBudget| {
            let covers_drift = budget.reasons.is_empty() || budget.reasons.iter().any(|reason| reason == "Drifted");
            ["0", "0%"].contains(&budget.nodes.0.as_str()) && budget.schedule.is_none() && covers_drift
        };
        Self {
            name: metadata.name,
            node_class: spec.template.spec.node_class_ref.name,
            never_drifts: spec.disruption.budgets.iter().any(stops_drift),
            has_grace_period: spec.template.spec.termination_grace_period.is_some(),
        }
    }
}

impl From<ClassObject> for NodeClass {
    fn from(ClassObject { metadata, spec, status }: ClassObject) -> Self {
        let (summary, parts): (Vec<_>, Vec<_>) = status.conditions.iter().partition(|it| it.r#type.0 == "Ready");
        // `Ready` only repeats the names of the others, and one that is false leaves those after it unknown.
        let false_parts: Vec<_> = parts.into_iter().filter(|it| it.status.0.eq_ignore_ascii_case("false")).collect();
        let blamed = if false_parts.is_empty() { &summary } else { &false_parts };
        let issue =
            |it: &&Condition| Issue { code: it.reason.0.clone(), message: it.message.0.clone(), resources: Vec::new() };
        let image = |term: Term| term.alias.or(term.id).or(term.name).or(term.ssm_parameter).unwrap_or("tags".into());
        Self {
            name: metadata.name,
            ready: summary.first().map(|ready| ready.is_true()),
            issues: blamed.iter().filter(|condition| !condition.is_true()).map(issue).collect(),
            images: spec.ami_selector_terms.into_iter().map(image).collect(),
        }
    }
}

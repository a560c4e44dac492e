//! The NodePools and node classes of Karpenter and of Auto Mode.

use std::collections::BTreeMap;

use super::prelude::*;
use eks_vigil_core::{PoolId, inventory::kubelet};
use futures::join;

pub(super) static POOLS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&POOLS], |cluster| {
        let pools = cluster.list_if_served(&POOLS, |pool: PoolObject| Some(pool.into()));
        pools.map(|found| write(|snapshot| snapshot.node_pools = found)).boxed()
    }),
    then: None,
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
    reads: Reads::kubernetes(&[&CLASSES, &AUTO_CLASSES], |cluster| read_classes(cluster).boxed()),
    then: None,
    save: save_classes,
    join: |files, snapshot| {
        // A manifest gives way to the live object.
        let classes = merged(
            files.keyed(|part| &part.node_classes.data, |class| (&class.name, class.is_auto)),
            |(name, _), kept, other| {
                if kept.ready.is_none() {
                    kept.clone_from(other);
                }
                require(other.ready.is_none() || kept == other, || format!("the node class {name}"))
            },
        )?;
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
    add: |saved, part| {
        saved.parse().map(|class: ClassObject| part.data.node_classes.data.push(class.into_class(false)))
    },
};

static AUTO_CLASSES: Resource = Resource {
    group: AUTO_GROUP,
    kind: "NodeClass",
    plural: "nodeclasses",
    fetch: Fetch::ListIfServed,
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|class: ClassObject| part.data.node_classes.data.push(class.into_class(true))),
};

const AUTO_GROUP: &str = "eks.amazonaws.com";
/// What Karpenter applies to a NodePool that names no budget.
const USUAL_BUDGET: &str = "10%";

async fn read_classes(cluster: &KubernetesCluster<'_>) -> Write {
    let list =
        |resource, is_auto| cluster.list_if_served(resource, move |class: ClassObject| Some(class.into_class(is_auto)));
    let (mut found, of_auto_mode) = join!(list(&CLASSES, false), list(&AUTO_CLASSES, true));
    found.data.extend(of_auto_mode.data);
    if found.state == State::Ok {
        found.state = of_auto_mode.state;
    }
    write(|snapshot| snapshot.node_classes = found)
}

fn save_classes(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let pools = || snapshot.nodes.data.iter().flat_map(|node| &node.pool);
    let has_auto_mode = pools().any(|pool| matches!(pool, PoolId::Auto(_)));
    let has_karpenter = !has_auto_mode || pools().any(|pool| matches!(pool, PoolId::Karpenter(_)));
    let own = has_karpenter.then(|| commands.raw("/apis/karpenter.k8s.aws/v1/ec2nodeclasses", "nodeclasses"));
    let auto = has_auto_mode.then(|| commands.raw("/apis/eks.amazonaws.com/v1/nodeclasses", "auto-nodeclasses"));
    own.into_iter().chain(auto).flat_map(|command| if_called_for(SourceName::NodeClasses, snapshot, command)).collect()
}

objects! {
    struct PoolObject {
        metadata: Metadata,
        spec: PoolSpec,
        status: Status,
    }
    struct PoolSpec {
        disruption: Disruption,
        template: Template,
        replicas: Option<u64>,
        limits: Limits,
    }
    struct Limits {
        nodes: Scalar,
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
        metadata: TemplateMetadata,
        spec: TemplateSpec,
    }
    struct TemplateMetadata {
        labels: BTreeMap<String, Scalar>,
    }
    struct ClassReference {
        group: String,
        name: String,
    }
    struct TemplateSpec {
        node_class_ref: ClassReference,
        termination_grace_period: Option<Scalar>,
    }
    struct ClassObject {
        metadata: Metadata,
        spec: ClassSpec,
        status: Status,
    }
    struct ClassSpec {
        ami_selector_terms: Vec<Term>,
        ami_family: Option<String>,
        user_data: String,
    }
    struct Term {
        alias: Option<String>,
        id: Option<String>,
        name: Option<String>,
        ssm_parameter: Option<String>,
    }
    struct Status {
        conditions: Vec<Condition>,
    }
}

impl From<PoolObject> for NodePool {
    fn from(PoolObject { metadata, spec, status }: PoolObject) -> Self {
        let limits_drift = |budget: &&PoolBudget| {
            budget.schedule.is_none() && (budget.reasons.is_empty() || budget.reasons.iter().any(|it| it == "Drifted"))
        };
        let mut drift_budgets: Vec<_> =
            spec.disruption.budgets.iter().filter(limits_drift).map(|it| it.nodes.0.clone()).collect();
        drift_budgets.extend(spec.disruption.budgets.is_empty().then(|| USUAL_BUDGET.to_owned()));
        let limit = spec.limits.nodes.0.parse::<u64>().ok();
        let registration = status.conditions.iter().find(|it| it.r#type.0 == "NodeRegistrationHealthy");
        let Template { metadata: TemplateMetadata { labels }, spec: template } = spec.template;
        Self {
            deployer: metadata.deployer(),
            name: metadata.name,
            node_class: template.node_class_ref.name,
            is_auto: template.node_class_ref.group == AUTO_GROUP,
            never_drifts: drift_budgets.iter().any(|nodes| ["0", "0%"].contains(&nodes.as_str())),
            drift_budgets,
            has_grace_period: template.termination_grace_period.is_some(),
            is_at_its_limit: spec
                .replicas
                .zip(limit)
                .is_some_and(|(replicas, limit)| replicas > 0 && limit <= replicas),
            issues: status.issues(Condition::is_false),
            registers_nodes: registration.is_some_and(Condition::is_true),
            reserved_labels: labels.into_keys().filter(|key| kubelet::is_reserved_label(key)).collect(),
        }
    }
}

impl ClassObject {
    fn into_class(self, is_auto: bool) -> NodeClass {
        let Self { metadata, spec, status } = self;
        let image = |term: Term| term.alias.or(term.id).or(term.name).or(term.ssm_parameter).unwrap_or("tags".into());
        let images: Vec<_> = spec.ami_selector_terms.into_iter().map(image).collect();
        NodeClass {
            deployer: metadata.deployer(),
            name: metadata.name,
            ready: status.conditions.iter().find(|it| it.r#type.0 == "Ready").map(Condition::is_true),
            issues: status.issues(|ready| !ready.is_true()),
            is_auto,
            is_amazon_linux_2: spec.ami_family.as_deref() == Some("AL2")
                || images.iter().any(|it| it.starts_with("al2@")),
            images,
            kubelet: kubelet::settings_in(&spec.user_data),
        }
    }
}

impl Status {
    /// `Ready` only repeats the names of the others, and one that is false leaves those after it unknown.
    fn issues(&self, is_unready: fn(&Condition) -> bool) -> Vec<Issue> {
        let (summary, mut blamed): (Vec<_>, Vec<_>) = self.conditions.iter().partition(|it| it.r#type.0 == "Ready");
        blamed.retain(|condition| condition.is_false());
        if blamed.is_empty() {
            blamed.extend(summary.into_iter().filter(|ready| is_unready(ready)));
        }
        let issue =
            |it: &Condition| Issue { code: it.reason.0.clone(), message: it.message.0.clone(), resources: Vec::new() };
        blamed.into_iter().map(issue).collect()
    }
}

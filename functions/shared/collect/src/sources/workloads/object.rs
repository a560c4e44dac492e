//! DaemonSets, Deployments, StatefulSets and CronJobs.

use std::collections::BTreeMap;

use eks_vigil_core::snapshot::{Container, Pods, Shortage, Workload, WorkloadKind};

use super::template::Template;
use crate::kubernetes::objects::{Condition, Metadata, Scalar, objects};

objects! {
    pub(crate) struct WorkloadObject {
        metadata: Metadata,
        spec: Spec,
        status: Status,
    }

    struct Spec {
        replicas: Option<u32>,
        update_strategy: Strategy,
        selector: Selector,
        template: Template,
        suspend: bool,
        job_template: JobTemplate,
    }
    struct Strategy {
        r#type: Option<String>,
    }
    struct Selector {
        match_labels: BTreeMap<String, Scalar>,
    }
    struct JobTemplate {
        spec: JobSpec,
    }
    struct JobSpec {
        template: Template,
    }

    /// The API omits a count that is zero.
    #[derive(PartialEq)]
    struct Status {
        observed_generation: Option<u64>,
        desired_number_scheduled: Option<u32>,
        number_ready: Option<u32>,
        updated_number_scheduled: Option<u32>,
        replicas: Option<u32>,
        ready_replicas: Option<u32>,
        updated_replicas: Option<u32>,
        conditions: Vec<Condition>,
    }
}

impl WorkloadObject {
    /// The caller gives the kind, since the items of a typed list do not carry theirs.
    pub(crate) fn into_workload(self, kind: WorkloadKind) -> Workload {
        let Self { metadata, spec, status } = self;
        let (wanted, ready, updated) = match kind {
            WorkloadKind::DaemonSet => {
                (status.desired_number_scheduled.unwrap_or(0), status.number_ready, status.updated_number_scheduled)
            }
            WorkloadKind::Deployment | WorkloadKind::StatefulSet => {
                (spec.replicas.unwrap_or(1), status.ready_replicas, status.updated_replicas)
            }
            WorkloadKind::CronJob => (0, None, None),
        };
        let pods = Pods { wanted, ready: ready.unwrap_or(0), updated: updated.unwrap_or(0) };
        // Without a status, "none ready" would be a false alarm. That no pod is wanted is known all the same.
        let is_counted = match kind {
            WorkloadKind::CronJob => spec.suspend,
            _ => status != Status::default() || spec.replicas == Some(0),
        };
        let unavailable = status.conditions.iter().find(|it| it.r#type.0 == "Available" && !it.is_true());
        let shortage = (is_counted && pods.ready < wanted).then(|| Shortage {
            since: unavailable.and_then(|condition| condition.last_transition_time.time()),
            created_at: metadata.creation_timestamp.time(),
            selector: spec.selector.match_labels.into_iter().map(|(key, value)| (key, value.0)).collect(),
        });
        let pod = if kind == WorkloadKind::CronJob { spec.job_template.spec.template.spec } else { spec.template.spec };
        Workload {
            kind,
            synced_by: metadata.synced_by(),
            namespace: metadata.namespace,
            name: metadata.name,
            containers: pod.containers.iter().map(Container::from).collect(),
            init_images: pod.init_containers.iter().map(|container| container.image.0.clone()).collect(),
            pods: is_counted.then_some(pods),
            shortage: shortage.map(Box::new),
            on_delete: spec.update_strategy.r#type.as_deref() == Some("OnDelete"),
            helm_release: metadata.annotations.helm_release,
            git_repo: pod.has_git_repo(),
            traits: pod.traits(),
            service_account: pod.service_account_name,
            product_label: metadata.labels.name.or(metadata.labels.app).map(|label| label.0),
            instance: metadata.labels.instance.map(|label| label.0),
            part_of: metadata.labels.part_of.map(|label| label.0),
        }
    }
}

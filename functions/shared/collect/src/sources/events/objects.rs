//! What events, pods and conditions say, as remarks. Of a pod only the status is read, and no termination message,
//! which is the program's own output.

use crate::kubernetes::objects::OwnerReference;
use crate::sources::{pods::owner_of, prelude::*};

objects! {
    pub(super) struct EventObject {
        r#type: Scalar,
        reason: Scalar,
        #[serde(alias = "note")]
        message: Scalar,
        #[serde(alias = "regarding")]
        involved_object: Reference,
        last_timestamp: Scalar,
        event_time: Scalar,
    }
    struct Reference {
        kind: Scalar,
        namespace: Scalar,
        name: Scalar,
    }

    pub(super) struct PodObject {
        metadata: PodMetadata,
        spec: PodSpec,
        status: Status,
    }
    struct PodMetadata {
        name: Scalar,
        namespace: Scalar,
        labels: PodLabels,
        owner_references: Vec<OwnerReference>,
    }
    struct PodLabels {
        #[serde(rename = "pod-template-hash")]
        hash: Option<Scalar>,
    }
    struct PodSpec {
        node_name: Scalar,
    }
    struct Status {
        phase: Scalar,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>,
    }
    struct ContainerStatus {
        state: ContainerState,
        last_state: ContainerState,
    }
    struct ContainerState {
        waiting: Option<Waiting>,
        terminated: Option<Ending>,
    }
    struct Waiting {
        reason: Scalar,
        message: Scalar,
    }
    struct Ending {
        reason: Scalar,
        exit_code: i64,
    }

    /// A Node, a NodeClaim or an APIService.
    pub(super) struct Conditioned {
        metadata: ConditionedMetadata,
        status: Status,
    }
    struct ConditionedMetadata {
        name: Scalar,
        labels: PoolLabel,
    }
    struct PoolLabel {
        #[serde(rename = "karpenter.sh/nodepool")]
        pool: Scalar,
    }
}

impl EventObject {
    pub(super) fn remarks(self) -> Vec<Remark> {
        let Reference { kind, namespace, name } = &self.involved_object;
        let remark = Remark::new(
            ObjectName::new(&kind.0, &namespace.0, &name.0),
            Origin::Event,
            &self.reason.0,
            &self.message.0,
        );
        let at = self.last_timestamp.time().or(self.event_time.time());
        (self.r#type.0 == "Warning").then_some(Remark { at, ..remark }).into_iter().collect()
    }
}

impl PodObject {
    /// Why it is not ready, and that it is on its node.
    pub(super) fn remarks(self) -> Vec<Remark> {
        if ["Succeeded", "Failed"].contains(&self.status.phase.0.as_str()) {
            return Vec::new();
        }
        let PodMetadata { name, namespace, labels, owner_references } = &self.metadata;
        let about = ObjectName::new("Pod", &namespace.0, &name.0);
        let trouble = self.status.trouble().map(|(reason, message)| Remark::new(about, Origin::Pod, &reason, &message));
        let owner = owner_of(&name.0, owner_references, labels.hash.as_ref());
        let stays = owner.starts_with("DaemonSet ") || owner.starts_with("Node ");
        let node = ObjectName::new("Node", "", &self.spec.node_name.0);
        let occupant =
            (!stays).then(|| Remark::new(node, Origin::Occupant, &format!("{owner} in {}", namespace.0), ""));
        trouble.into_iter().chain(occupant).collect()
    }
}

impl Status {
    fn trouble(&self) -> Option<(String, String)> {
        let condition = |name: &str| self.conditions.iter().find(|it| it.r#type.0 == name);
        if condition("Ready").is_some_and(Condition::is_true) {
            return None;
        }
        let of_container =
            self.init_container_statuses.iter().chain(&self.container_statuses).find_map(ContainerStatus::trouble);
        let unmet = ["PodScheduled", "Ready"].into_iter().filter_map(condition).find(|it| !it.is_true());
        of_container
            .or(unmet.map(|it| (it.reason.0.clone(), it.message.0.clone())))
            .filter(|(reason, _)| !reason.is_empty())
    }
}

impl ContainerStatus {
    fn trouble(&self) -> Option<(String, String)> {
        let failed = |state: &ContainerState| {
            let ending = state.terminated.as_ref().filter(|ending| ending.exit_code != 0)?;
            Some((ending.reason.0.clone(), format!("exit code {}", ending.exit_code)))
        };
        let Some(Waiting { reason, message }) =
            self.state.waiting.as_ref().filter(|it| it.reason.0 != "PodInitializing")
        else {
            return failed(&self.state);
        };
        // A back-off's own message only names the pod.
        let last = failed(&self.last_state).map(|(reason, code)| format!("last ended as {reason}, {code}"));
        Some((reason.0.clone(), last.filter(|_| reason.0 == "CrashLoopBackOff").unwrap_or_else(|| message.0.clone())))
    }
}

impl Conditioned {
    pub(super) fn of_node(self) -> Vec<Remark> {
        self.remarks(ObjectName::new("Node", "", &self.metadata.name.0), &["Ready"])
    }

    pub(super) fn of_claim(self) -> Vec<Remark> {
        self.remarks(
            ObjectName::new("NodePool", "", &self.metadata.labels.pool.0),
            &["Launched", "Registered", "Initialized"],
        )
    }

    pub(super) fn of_api(self) -> Vec<Remark> {
        self.remarks(ObjectName::new("APIService", "", &self.metadata.name.0), &["Available"])
    }

    /// The first of these conditions that does not hold, since the later ones follow from it.
    fn remarks(&self, about: ObjectName, types: &[&str]) -> Vec<Remark> {
        let unmet = |name: &&str| self.status.conditions.iter().find(|it| it.r#type.0 == *name && !it.is_true());
        let said = types.iter().find_map(unmet).filter(|it| !it.reason.0.is_empty() || !it.message.0.is_empty());
        said.map(|it| Remark::new(about, Origin::Condition, &it.reason.0, &it.message.0)).into_iter().collect()
    }
}

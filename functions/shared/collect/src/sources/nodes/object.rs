//! A node as a whole object.

use std::collections::BTreeMap;

use crate::sources::prelude::{Annotations, Condition, Node, Scalar, objects};

objects! {
    pub(crate) struct NodeObject {
        metadata: NodeMetadata,
        spec: Spec,
        status: Status,
    }

    struct NodeMetadata {
        name: Scalar,
        labels: BTreeMap<String, Scalar>,
        annotations: Annotations,
        creation_timestamp: Scalar,
        deletion_timestamp: Option<Scalar>,
        finalizers: Vec<String>,
    }

    struct Spec {
        #[serde(rename = "podCIDR")]
        pod_cidr: Option<String>,
        #[serde(rename = "podCIDRs")]
        pod_cidrs: Option<Vec<String>>,
        unschedulable: bool,
    }

    struct Status {
        node_info: Info,
        conditions: Vec<Condition>,
        addresses: Vec<Address>,
    }

    struct Info {
        kubelet_version: Scalar,
        os_image: Scalar,
        operating_system: Scalar,
        container_runtime_version: Scalar,
    }



    struct Address {
        address: Scalar,
    }
}

impl NodeObject {
    /// The cluster that eksctl made this node for.
    pub(crate) fn cluster_name(&self) -> Option<&str> {
        self.metadata.labels.get("alpha.eksctl.io/cluster-name").map(|name| name.0.as_str())
    }
}

impl From<NodeObject> for Node {
    fn from(NodeObject { metadata, spec, status }: NodeObject) -> Self {
        let info = &status.node_info;
        let label = |key: &str| {
            let reported = (key == "kubernetes.io/os").then_some(&info.operating_system);
            metadata.labels.get(key).or(reported).map(|value| value.0.as_str())
        };
        let is_ready = |seen: &Condition| seen.r#type.0 == "Ready" && seen.is_true();
        let pod_cidrs = spec.pod_cidrs.unwrap_or_else(|| spec.pod_cidr.into_iter().collect());
        Self {
            ready: status.conditions.iter().any(is_ready),
            cordoned: spec.unschedulable,
            deleting: metadata.deletion_timestamp.is_some(),
            deletion: super::deletion(metadata.deletion_timestamp.as_ref(), &metadata.finalizers),
            created_at: metadata.creation_timestamp.time(),
            runtime: info.container_runtime_version.0.clone(),
            do_not_disrupt: super::is_protected(&metadata.annotations),
            // Host names are listed among the addresses.
            addresses: status.addresses.iter().filter_map(|entry| entry.address.0.parse().ok()).collect(),
            pod_cidrs: pod_cidrs.iter().filter_map(|cidr| cidr.parse().ok()).collect(),
            ..super::node(&metadata.name.0, &info.kubelet_version.0, &info.os_image.0, Some(label))
        }
    }
}

//! How the well-known add-ons, and the products that stand in for them, look inside a cluster.

use crate::PoolId;
use crate::snapshot::{Container, Node, Workload, WorkloadKind};

pub(crate) const VPC_CNI: &str = "vpc-cni";
pub(crate) const COREDNS: &str = "coredns";
pub(crate) const KUBE_PROXY: &str = "kube-proxy";

/// The add-ons without which pods have no network, no DNS or no Services.
pub const CORE: [&str; 3] = [VPC_CNI, COREDNS, KUBE_PROXY];

#[derive(Debug)]
pub(crate) struct Known {
    pub(crate) name: &'static str,
    pub(crate) kind: WorkloadKind,
    pub(crate) workload: &'static str,
    container: &'static str,
    /// The last part of the image's repository.
    image: &'static str,
    /// The DaemonSets that run beside the main workload.
    companions: &'static [&'static str],
    /// Whether the image's tag counts the same way as the add-on's version.
    pub(crate) tag_is_version: bool,
}

const fn known(name: &'static str, kind: WorkloadKind, workload: &'static str, image: &'static str) -> Known {
    Known { name, kind, workload, container: workload, image, companions: &[], tag_is_version: true }
}

pub(crate) const KNOWN: &[Known] = &[
    known(VPC_CNI, WorkloadKind::DaemonSet, "aws-node", "amazon-k8s-cni"),
    known(COREDNS, WorkloadKind::Deployment, "coredns", "coredns"),
    known(KUBE_PROXY, WorkloadKind::DaemonSet, "kube-proxy", "kube-proxy"),
    Known {
        container: "ebs-plugin",
        companions: &["ebs-csi-node", "ebs-csi-node-windows"],
        ..known("aws-ebs-csi-driver", WorkloadKind::Deployment, "ebs-csi-controller", "aws-ebs-csi-driver")
    },
    Known {
        container: "efs-plugin",
        companions: &["efs-csi-node"],
        ..known("aws-efs-csi-driver", WorkloadKind::Deployment, "efs-csi-controller", "aws-efs-csi-driver")
    },
    Known {
        tag_is_version: false,
        companions: &["eks-pod-identity-agent-hybrid", "eks-pod-identity-agent-hybrid-bottlerocket"],
        ..known("eks-pod-identity-agent", WorkloadKind::DaemonSet, "eks-pod-identity-agent", "eks-pod-identity-agent")
    },
    known("metrics-server", WorkloadKind::Deployment, "metrics-server", "metrics-server"),
];

/// The Deployment of a well-known add-on, for reading it by name in a custom namespace.
pub fn deployment_name(addon: &str) -> Option<&'static str> {
    let deployments = KNOWN.iter().filter(|known| known.kind == WorkloadKind::Deployment);
    deployments.filter(|known| known.name == addon).map(|known| known.workload).next()
}

impl Known {
    /// By name first. Failing that by image, since Helm prefixes names and some run CoreDNS as a DaemonSet. Among equals
    /// the one that wants pods wins, so that a leftover scaled to zero does not hide its successor.
    pub(crate) fn find<'a>(&self, workloads: &'a [Workload], namespace: &str) -> Option<&'a Workload> {
        let named = |workload: &Workload| workload.name == self.workload;
        let renamed = |workload: &Workload| {
            (workload.kind == self.kind || self.name == COREDNS)
                && (workload.namespace == namespace || workload.kind == WorkloadKind::DaemonSet)
                && !workload.name.contains("local")
                && workload.containers.iter().any(|container| container.image_name() == self.image)
        };
        let candidates = workloads.iter().filter(|workload| named(workload) || renamed(workload));
        // One elsewhere with the same name, such as a virtual cluster's CoreDNS, must not hide that this one is down.
        candidates.min_by_key(|workload| {
            (workload.namespace != namespace, !wants_pods(workload), !named(workload), &workload.name)
        })
    }

    pub(crate) fn find_companions<'a>(&self, workloads: &'a [Workload], main: &Workload) -> Vec<&'a Workload> {
        let is_beside = |it: &Workload| it.namespace == main.namespace && it.name != main.name;
        workloads.iter().filter(|it| self.companions.contains(&it.name.as_str()) && is_beside(it)).collect()
    }

    /// The container that carries the add-on's version. A sidecar's image says nothing about it.
    pub(crate) fn container<'a>(&self, workload: &'a Workload) -> Option<&'a Container> {
        let named = workload.containers.iter().find(|container| container.name == self.container);
        named.or_else(|| workload.containers.iter().find(|container| container.image_name() == self.image))
    }

    pub(crate) fn is_needed_by(&self, node: &Node) -> bool {
        match node.pool {
            Some(PoolId::Auto(_)) => false,
            Some(PoolId::Fargate) => self.name == COREDNS,
            Some(PoolId::Hybrid) if self.name == VPC_CNI => false,
            // Windows nodes run the CNI and kube-proxy as services from the AMI.
            _ => self.name == COREDNS || !node.windows,
        }
    }
}

/// A manifest without a status is taken to want some.
pub(crate) fn wants_pods(workload: &Workload) -> bool {
    workload.pods.is_none_or(|pods| pods.wanted > 0)
}

/// The add-ons that are recognised when EKS does not manage them.
pub fn well_known_names() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().map(|known| known.name)
}

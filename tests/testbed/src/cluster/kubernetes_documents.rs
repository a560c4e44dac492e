//! A cluster as its API server describes it.

use std::net::Ipv4Addr;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Addon, Cluster, Pool};

const REGISTRY: &str = "registry.example";

impl Cluster {
    /// The nodes have the addresses from 10.0.0.10 upwards.
    pub fn nodes(&self) -> Vec<Value> {
        let members = self.pools.iter().flat_map(|pool| (0..pool.nodes).map(move |number| (pool, number)));
        let addresses = (Ipv4Addr::new(10, 0, 0, 10).to_bits()..).map(Ipv4Addr::from_bits);
        members.zip(addresses).map(|((pool, number), address)| node(pool, number, address)).collect()
    }

    pub fn workloads(&self) -> Vec<Value> {
        self.addons.iter().filter(|addon| addon.running).map(addon_workload).collect()
    }

    pub fn kubernetes_objects(&self) -> Vec<Value> {
        [self.nodes(), self.workloads(), self.objects.clone()].concat()
    }
}

fn node(pool: &Pool, number: usize, address: Ipv4Addr) -> Value {
    let name = format!("{}-{number}", pool.name);
    let zone = format!("us-east-1{}", ["a", "b", "c"][number % 3]);
    let mut labels = json!({
        "kubernetes.io/hostname": name,
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "m7i.large",
        "topology.kubernetes.io/region": "us-east-1",
        "topology.kubernetes.io/zone": zone,
    });
    pool.labels.iter().for_each(|(key, value)| labels[key] = json!(value));
    let images = (0..pool.images).map(|image| {
        let repository = format!("{REGISTRY}/applications/service-{image}");
        let digest = hex::encode(Sha256::digest(&repository));
        json!({ "names": [format!("{repository}@sha256:{digest}"), format!("{repository}:v2.{image}.0")], "sizeBytes": 80_000_000 })
    });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name, "labels": labels },
        "spec": { "providerID": format!("aws:///{zone}/i-{:017x}", address.to_bits()) },
        "status": {
            "addresses": [{ "type": "InternalIP", "address": address }],
            "conditions": [{ "type": "Ready", "status": if pool.ready { "True" } else { "False" } }],
            "images": images.collect::<Vec<_>>(),
            "nodeInfo": {
                "kubeletVersion": format!("v{}.4-eks-0a1b2c3", pool.version),
                "osImage": pool.os_image,
                "kernelVersion": "6.12.58-82.121.amzn2023.x86_64",
                "containerRuntimeVersion": "containerd://2.1.5",
                "operatingSystem": "linux",
                "architecture": "amd64",
            },
        },
    })
}

fn addon_workload(addon: &Addon) -> Value {
    let (kind, name, container, repository) = match addon.name.as_str() {
        "vpc-cni" => ("DaemonSet", "aws-node", "aws-node", "amazon-k8s-cni"),
        "kube-proxy" => ("DaemonSet", "kube-proxy", "kube-proxy", "eks/kube-proxy"),
        "coredns" => ("Deployment", "coredns", "coredns", "eks/coredns"),
        "aws-ebs-csi-driver" => ("Deployment", "ebs-csi-controller", "ebs-plugin", "eks/aws-ebs-csi-driver"),
        "aws-efs-csi-driver" => ("Deployment", "efs-csi-controller", "efs-plugin", "eks/aws-efs-csi-driver"),
        name @ "eks-pod-identity-agent" => ("DaemonSet", name, name, name),
        name => ("Deployment", name, name, name),
    };
    let container = json!({ "name": container, "image": format!("{REGISTRY}/{repository}:{}", addon.version) });
    workload(kind, "kube-system", name, container, addon.pods, addon.ready_pods)
}

/// A DaemonSet with two ready pods.
pub fn daemon_set(namespace: &str, name: &str, image: &str) -> Value {
    workload("DaemonSet", namespace, name, json!({ "name": name, "image": image }), 2, 2)
}

/// A Deployment with two ready pods.
pub fn deployment(namespace: &str, name: &str, image: &str) -> Value {
    workload("Deployment", namespace, name, json!({ "name": name, "image": image }), 2, 2)
}

/// A StatefulSet with two ready pods.
pub fn stateful_set(namespace: &str, name: &str, image: &str) -> Value {
    workload("StatefulSet", namespace, name, json!({ "name": name, "image": image }), 2, 2)
}

/// A PodDisruptionBudget with `minAvailable: 1` over this many ready pods of the workload `name`.
pub fn budget(namespace: &str, name: &str, pods: u32) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": { "namespace": namespace, "name": name },
        "spec": { "minAvailable": 1, "selector": { "matchLabels": { "k8s-app": name } } },
        "status": { "expectedPods": pods, "currentHealthy": pods, "desiredHealthy": 1, "disruptionsAllowed": pods - 1 },
    })
}

/// A webhook that refuses new Secrets while the Service `name` does not answer.
pub fn webhook(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": { "name": name },
        "webhooks": [{
            "name": "secrets.webhook.example",
            "clientConfig": { "service": { "namespace": namespace, "name": name } },
            "rules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"] }],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }],
    })
}

fn workload(kind: &str, namespace: &str, name: &str, container: Value, pods: u32, ready: u32) -> Value {
    let labels = json!({ "k8s-app": if name == "coredns" { "kube-dns" } else { name } });
    let mut spec = json!({
        "selector": { "matchLabels": labels },
        "template": { "metadata": { "labels": labels }, "spec": { "containers": [container] } },
    });
    let status = if kind != "DaemonSet" {
        spec["replicas"] = json!(pods);
        json!({
            "observedGeneration": 1, "replicas": pods, "updatedReplicas": pods,
            "readyReplicas": ready, "availableReplicas": ready,
        })
    } else {
        json!({
            "observedGeneration": 1, "desiredNumberScheduled": pods, "currentNumberScheduled": pods,
            "updatedNumberScheduled": pods, "numberMisscheduled": 0, "numberReady": ready, "numberAvailable": ready,
        })
    };
    let metadata = json!({ "name": name, "namespace": namespace, "labels": labels, "generation": 1 });
    json!({ "apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec, "status": status })
}

pub(super) fn node_pool_and_class(name: &str) -> [Value; 2] {
    let ready = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
    let class = json!({ "group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": name });
    [
        json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": { "name": name },
            "spec": { "template": { "spec": { "nodeClassRef": class } } },
            "status": ready,
        }),
        json!({
            "apiVersion": "karpenter.k8s.aws/v1",
            "kind": "EC2NodeClass",
            "metadata": { "name": name },
            "spec": { "amiSelectorTerms": [{ "alias": "al2023@latest" }] },
            "status": ready,
        }),
    ]
}

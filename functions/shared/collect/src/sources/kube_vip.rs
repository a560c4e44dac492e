//! kube-vip's static pods.

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&PODS], |cluster| read(cluster).boxed()),
    then: None,
    save: |snapshot, commands| if_failed(&snapshot.kube_vip, commands.get("pods -n kube-system", "pods")),
    join: |files, snapshot| {
        snapshot.kube_vip.data = files.distinct(|part| &part.kube_vip.data, |pod| &pod.node, "kube-vip")?;
        Ok(())
    },
    count: |snapshot| Some((snapshot.kube_vip.data.len(), "kube-vip pod")),
};

/// The selector leaves out the pods of DaemonSets, StatefulSets and Deployments: several for each node, and none static.
const PATH: &str =
    "/api/v1/namespaces/kube-system/pods?labelSelector=%21controller-revision-hash%2C%21pod-template-hash";

static PODS: Resource = Resource {
    group: "",
    kind: "Pod",
    plural: "pods",
    fetch: Fetch::List(PATH),
    grant: Grant::KubeVip,
    must_show: Some("kube-system"),
    add: |saved, part| saved.parse().map(|pod: PodObject| part.data.kube_vip.data.extend(pod.into_kube_vip())),
};

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let found = cluster.api.list(PATH, PodObject::into_kube_vip).await;
    write(|snapshot| snapshot.kube_vip = found.into())
}

objects! {
    pub(super) struct PodObject {
        metadata: Metadata,
        spec: PodSpec,
    }

    struct PodSpec {
        node_name: Scalar,
        containers: Vec<PodContainer>,
        volumes: Vec<Volume>,
    }

    struct PodContainer {
        name: Scalar,
        image: Scalar,
    }

    struct Volume {
        host_path: Option<HostPath>,
    }

    struct HostPath {
        path: Scalar,
    }
}

impl PodObject {
    /// `None` unless this mirrors a static pod that runs kube-vip. As a DaemonSet, kube-vip uses a service account.
    pub(super) fn into_kube_vip(self) -> Option<KubeVipPod> {
        let annotations = &self.metadata.annotations;
        let is_static = annotations.mirror.is_some() || annotations.source.as_deref() == Some("file");
        (is_static && self.spec.containers.iter().any(PodContainer::is_kube_vip)).then(|| KubeVipPod {
            node: self.spec.node_name.0,
            host_paths: self.spec.volumes.into_iter().filter_map(|volume| Some(volume.host_path?.path.0)).collect(),
        })
    }
}

impl PodContainer {
    fn is_kube_vip(&self) -> bool {
        let image = self.image.0.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        self.name.0 == "kube-vip" || matches!(image, Some("kube-vip" | "kube-vip-iptables"))
    }
}

//! The few pods that could hold up a drain. Only their metadata is read.

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_core::PodSearch;
use futures::{StreamExt, join, stream};
use jiff::{SignedDuration, Timestamp};

use super::prelude::*;
use crate::kubernetes::{AT_ONCE, objects::METADATA, objects::OwnerReference, selecting};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&PODS], |cluster| read(cluster).boxed()),
    then: None,
    save: |snapshot, commands| if_called_for(SourceName::Pods, snapshot, commands.everywhere(PATH, "pods")),
    join,
    count: |_| None,
};

const PATH: &str = "/api/v1/pods";
/// A budget does not protect a pod in any other phase.
const RUNNING: &str = "status.phase=Running";

/// Keeps a scheduled check short. A verdict needs them all.
const MOST_NAMESPACES: usize = 200;

static PODS: Resource = Resource {
    group: "",
    kind: "Pod",
    plural: "pods",
    // A selector that matches nothing lets `doctor` test the grant without listing pods.
    fetch: Fetch::List("/api/v1/pods?fieldSelector=metadata.name%3Deks-vigil"),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| {
        let (object, pods) = (saved.parse::<PodObject>()?, &mut part.data.pods.data);
        pods.namespaces.insert(object.metadata.namespace.clone());
        pods.items.extend(object.into_pod(None));
        Ok(())
    },
};

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let (budgets, nodes) = join!(cluster.budgets(), cluster.nodes());
    if let Some(failure) = budgets.state.failure().or(nodes.state.failure()).cloned() {
        return write(|snapshot| snapshot.pods = Source::failed(failure));
    }
    let search = PodSearch::new(&budgets.data, &nodes.data, cluster.control_plane);
    let in_namespace = |name| (selecting(&format!("/api/v1/namespaces/{name}/pods"), "fieldSelector", RUNNING), None);
    let on_node = |name| (selecting(PATH, "fieldSelector", &format!("spec.nodeName={name},{RUNNING}")), Some(name));
    let most = if cluster.wants.judges_upgrade { usize::MAX } else { MOST_NAMESPACES };
    let namespaces = search.namespaces.iter().copied().filter(|name| is_label(name)).take(most);
    let queries = namespaces.clone().map(in_namespace).chain(search.nodes.iter().copied().map(on_node));
    let list = async |(path, node): (String, Option<&str>)| {
        cluster.api.list_as(&path, METADATA, |object: PodObject| search.keep(object.into_pod(node)?)).await
    };
    let reads: Vec<_> = queries.map(list).collect();

    let (mut items, mut failure) = (BTreeSet::new(), None);
    let mut answers = stream::iter(reads).buffered(AT_ONCE);
    while failure.is_none()
        && let Some(listed) = answers.next().await
    {
        items.extend(listed.items);
        failure = listed.error.map(|error| error.failure);
    }
    let found = failure.map_or_else(
        || {
            let (namespaces, nodes) =
                (namespaces.map(Into::into).collect(), search.nodes.iter().map(|&it| it.into()).collect());
            Source::ok(DrainPods { namespaces, nodes, items: items.into_iter().collect() })
        },
        Source::failed,
    );
    write(|snapshot| snapshot.pods = found)
}

/// A saved list covers the namespaces that it shows, and every node once it reaches beyond those of `cluster-info dump`.
fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let lists = || files.complete(SourceName::Pods).map(|(_, part)| &part.data.pods.data);
    let shown: BTreeSet<_> = lists().flat_map(|list| &list.namespaces).map(String::as_str).collect();
    let is_everywhere = files.complete(SourceName::Pods).any(|(_, list)| list.is_of_all_namespaces)
        || (shown.contains("kube-system") && shown.iter().any(|it| !["kube-system", "default"].contains(it)))
        || (shown.is_empty() && lists().next().is_some());
    let search = PodSearch::of(snapshot);
    let all = files.parts().flat_map(|(_, part)| &part.data.pods.data.items);
    let found = DrainPods {
        namespaces: search
            .namespaces
            .iter()
            .filter(|it| is_everywhere || shown.contains(**it))
            .map(|&it| it.into())
            .collect(),
        nodes: search.nodes.iter().filter(|_| is_everywhere).map(|&it| it.into()).collect(),
        items: all.filter_map(|pod| search.keep(pod.clone())).collect::<BTreeSet<_>>().into_iter().collect(),
    };
    let is_whole = snapshot.budgets.state == State::Ok
        && (found.namespaces.len(), found.nodes.len()) == (search.namespaces.len(), search.nodes.len());
    if snapshot.pods.state.failure().is_none() {
        snapshot.pods = Source { state: if is_whole { State::Ok } else { State::Off }, data: found };
    }
    Ok(())
}

objects! {
    /// Only a saved pod has a spec and a status.
    struct PodObject {
        metadata: PodMetadata,
        spec: Spec,
        status: Status,
    }
    struct PodMetadata {
        name: Scalar,
        namespace: String,
        labels: BTreeMap<String, Scalar>,
        annotations: Annotations,
        owner_references: Vec<OwnerReference>,
        creation_timestamp: Scalar,
        deletion_timestamp: Option<Scalar>,
    }
    struct Spec {
        node_name: Option<Scalar>,
    }
    struct Status {
        phase: Option<Scalar>,
    }
}

impl PodObject {
    /// `None` for a pod that no budget protects.
    fn into_pod(self, node: Option<&str>) -> Option<Pod> {
        let Self { metadata, spec, status } = self;
        let owner = metadata.owner_references.first().map(|owner| (owner.kind.0.as_str(), owner.name.0.as_str()));
        let stays = matches!(owner, Some(("DaemonSet" | "Node", _)))
            || metadata.labels.contains_key("eks.amazonaws.com/fargate-profile");
        if metadata.deletion_timestamp.is_some() || status.phase.is_some_and(|phase| phase.0 != "Running") {
            return None;
        }
        let owner = owner_of(&metadata.name.0, &metadata.owner_references, metadata.labels.get("pod-template-hash"));
        // A duration counts from the pod's start, which metadata does not show, and its creation is near that.
        let protected_until = metadata.annotations.do_not_disrupt.and_then(|value| match value.0.as_str() {
            "true" => Some(Timestamp::MAX),
            span => metadata.creation_timestamp.time()?.checked_add(span.parse::<SignedDuration>().ok()?).ok(),
        });
        Some(Pod {
            namespace: metadata.namespace,
            owner,
            node: spec.node_name.map(|name| name.0).or(node.map(str::to_owned)),
            labels: metadata.labels.into_iter().map(|(key, value)| (key, value.0)).collect(),
            protected_until,
            stays,
        })
    }
}

/// Such as `Deployment cart`. A ReplicaSet is named after its Deployment and the hash of its template.
pub(super) fn owner_of(pod: &str, owners: &[OwnerReference], hash: Option<&Scalar>) -> String {
    let (kind, name) = owners.first().map_or(("Pod", pod), |owner| (&owner.kind.0, &owner.name.0));
    match hash.filter(|_| kind == "ReplicaSet").and_then(|hash| name.strip_suffix(&hash.0)?.strip_suffix('-')) {
        Some(deployment) => format!("Deployment {deployment}"),
        None => format!("{kind} {name}"),
    }
}

//! The nodes. They come as objects, as rows of the API's Table and as rows that kubectl printed.

mod live;
pub(super) mod object;

use std::collections::BTreeSet;

use eks_vigil_core::PoolId;
use jiff::SignedDuration;

use self::object::NodeObject;
use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Kubernetes(Kubernetes {
        resources: &[&NODES],
        always: true,
        read: |cluster| cluster.nodes().map(Clone::clone).map(|found| write(|snapshot| snapshot.nodes = found)).boxed(),
    }),
    then: None,
    save,
    join,
    count: |snapshot| Some((snapshot.nodes.data.len(), "node")),
};

const PATH: &str = "/api/v1/nodes";

static NODES: Resource = Resource {
    group: "",
    kind: "Node",
    plural: "nodes",
    fetch: Fetch::List(PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| {
        let object: NodeObject = saved.parse()?;
        part.cluster_names.extend(object.cluster_name().map(str::to_owned));
        let node = Node::from(object);
        require_name(&node.name)?;
        part.data.nodes.data.push(node);
        Ok(())
    },
};

/// What every form of a node has in common. `label` looks a label up, and is `None` when the labels are not shown.
fn node<'a>(name: &str, kubelet: &str, os_image: &str, label: Option<impl Fn(&str) -> Option<&'a str>>) -> Node {
    let os = label.as_ref().and_then(|label| label("kubernetes.io/os"));
    Node {
        name: name.to_owned(),
        pool: label.map(PoolId::from_labels).or_else(|| name.starts_with("fargate-").then_some(PoolId::Fargate)),
        kubelet_version: kubelet.to_owned(),
        os_image: os_image.to_owned(),
        windows: os == Some("windows") || os_image.starts_with("Windows"),
        ..Node::default()
    }
}

/// `cell` is given a column's name as kubectl prints it. A row has no pod ranges, and one address of each kind.
pub fn node_from_row<'a>(
    cell: impl Fn(&str) -> Option<&'a str>,
    label: Option<impl Fn(&str) -> Option<&'a str>>,
) -> Node {
    let known = |column| cell(column).filter(|text| *text != "<unknown>").unwrap_or_default();
    let has_status = |wanted| known("STATUS").split(',').any(|status| status == wanted);
    Node {
        ready: has_status("Ready"),
        cordoned: has_status("SchedulingDisabled"),
        // kubectl writes an age of under three hours in minutes and seconds.
        is_new: known("AGE").parse().is_ok_and(|age: SignedDuration| age < SignedDuration::from_mins(15)),
        runtime: known("CONTAINER-RUNTIME").to_owned(),
        addresses: ["INTERNAL-IP", "EXTERNAL-IP"].iter().filter_map(|column| known(column).parse().ok()).collect(),
        ..node(known("NAME"), known("VERSION"), known("OS-IMAGE"), label)
    }
}

fn deletion(since: Option<&Scalar>, finalizers: &[String]) -> Option<Box<Deletion>> {
    Some(Box::new(Deletion { since: since?.time()?, finalizers: finalizers.to_vec() }))
}

fn is_protected(annotations: &Annotations) -> bool {
    annotations.do_not_disrupt.as_ref().is_some_and(|value| value.0 == "true")
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let is_whole = |node: &Node| node.pool.is_some() && !node.os_image.is_empty();
    if snapshot.nodes.complete().is_some_and(|nodes| nodes.iter().all(is_whole)) {
        return Vec::new();
    }
    vec![commands.raw(PATH, "nodes")]
}

fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let mut lists = files.complete(SourceName::Nodes).map(|(file, part)| (file, &part.data.nodes.data));
    // The last page of a list looks complete, so disjoint lists prove nothing once a page is known to be missing.
    if snapshot.nodes.state == State::Ok
        && let Some((first, nodes)) = lists.next()
    {
        let names: BTreeSet<_> = nodes.iter().map(|node| &node.name).collect();
        let overlaps = |other: &[Node]| {
            other.iter().any(|node| names.contains(&node.name)) || (other.is_empty() && names.is_empty())
        };
        if let Some((second, _)) = lists.find(|(_, other)| !overlaps(other)) {
            return Err(Conflict::new(first, second, "the nodes, having none in common"));
        }
    }
    let nodes = merged(files.keyed(|part| &part.nodes.data, |node| &node.name), |name, kept, other| {
        require(kept.kubelet_version == other.kubelet_version, || format!("the version of the node {name}"))?;
        // `-o wide` and `--show-labels` each show what the other lacks.
        kept.pool = kept.pool.take().or_else(|| other.pool.clone());
        kept.windows |= other.windows;
        if kept.os_image.is_empty() || !other.pod_cidrs.is_empty() {
            *kept = Node { pool: kept.pool.take(), windows: kept.windows, ..other.clone() };
        }
        Ok(())
    })?;
    snapshot.nodes.data = nodes.into_values().collect();
    Ok(())
}

//! What the cluster says about the subjects that fail: their pods, conditions and Warning events. Each read is one
//! short page.

mod objects;

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use eks_vigil_core::verdict::failing_objects;
use futures::{StreamExt, future::BoxFuture, stream};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use self::objects::{Conditioned, EventObject, PodObject};
use super::prelude::*;
use crate::kubernetes::{AT_ONCE, ReadError, Reader, selecting};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Kubernetes(Kubernetes {
        resources: &[&EVENTS, &PODS, &NODES, &CLAIMS, &API_SERVICES],
        always: true,
        read: |_| nothing(),
    }),
    then: Some(|round| read(round).boxed()),
    save: |_, _| Vec::new(),
    join,
    count: |_| None,
};

/// No page should wait long for its explanation.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_PODS: usize = 50;
const MOST_EVENTS: usize = 500;
const MOST_KEPT: usize = 50;

const PODS_PATH: &str = "/api/v1/pods";
const NODES_PATH: &str = "/api/v1/nodes";
const CLAIMS_PATH: &str = "/apis/karpenter.sh/v1/nodeclaims";
const API_SERVICES_PATH: &str = "/apis/apiregistration.k8s.io/v1/apiservices";

macro_rules! resource {
    ($group:literal, $kind:literal, $plural:literal, $path:expr, $remarks:path) => {
        Resource {
            group: $group,
            kind: $kind,
            plural: $plural,
            fetch: Fetch::ListFew($path),
            grant: Grant::Base,
            must_show: None,
            add: |saved, part| saved.parse().map(|object| part.data.events.data.extend($remarks(object))),
        }
    };
}

static EVENTS: Resource = resource!("", "Event", "events", "/api/v1/events", EventObject::remarks);
static PODS: Resource = resource!("", "Pod", "pods", PODS_PATH, PodObject::remarks);
static NODES: Resource = resource!("", "Node", "nodes", NODES_PATH, Conditioned::of_node);
static CLAIMS: Resource = resource!("karpenter.sh", "NodeClaim", "nodeclaims", CLAIMS_PATH, Conditioned::of_claim);
static API_SERVICES: Resource =
    resource!("apiregistration.k8s.io", "APIService", "apiservices", API_SERVICES_PATH, Conditioned::of_api);

type Asked<'a> = BoxFuture<'a, Result<Vec<Remark>, ReadError>>;

async fn read(round: &LastRound<'_>) -> Write {
    let Some(api) = round.kubernetes else { return write(|_| ()) };
    let api = &api.within(PATIENCE);
    let subjects = failing_objects(round.snapshot, round.policy, Timestamp::now());
    // The events of what has no namespace are in `default`.
    let namespaces: BTreeSet<_> =
        subjects.iter().map(|it| if it.namespace.is_empty() { "default" } else { &it.namespace }).collect();
    let warnings =
        |namespace| selecting(&format!("/api/v1/namespaces/{namespace}/events"), "fieldSelector", "type=Warning");
    let events = namespaces
        .into_iter()
        .filter(|it| is_label(it))
        .map(|it| ask(api, warnings(it), MOST_EVENTS, EventObject::remarks));
    let reads: Vec<_> =
        subjects.iter().flat_map(|subject| questions(api, round.snapshot, subject)).chain(events).collect();

    let mut found = Source::ok(Vec::new());
    for answer in stream::iter(reads).buffered(AT_ONCE).collect::<Vec<_>>().await {
        match answer {
            Ok(remarks) => found.data.extend(remarks),
            Err(error) if error.is_not_found() => {}
            Err(error) => found.state = State::Failed(error.failure),
        }
    }
    found.data = about(&subjects, found.data, round.snapshot);
    write(|snapshot| snapshot.events = found)
}

fn ask<O: DeserializeOwned + Send + 'static>(
    api: &Reader,
    path: String,
    most: usize,
    remarks: fn(O) -> Vec<Remark>,
) -> Asked<'_> {
    async move { Ok(api.first(&path, most).await?.into_iter().flat_map(remarks).collect()) }.boxed()
}

fn questions<'a>(api: &'a Reader, snapshot: &Snapshot, subject: &ObjectName) -> Vec<Asked<'a>> {
    let ObjectName { kind, namespace, name } = subject;
    let by_name = |path| selecting(path, "fieldSelector", &format!("metadata.name={name}"));
    match kind.as_str() {
        "Node" if is_in_deletion(snapshot, name) => {
            vec![ask(
                api,
                selecting(PODS_PATH, "fieldSelector", &format!("spec.nodeName={name}")),
                MOST_PODS,
                PodObject::remarks,
            )]
        }
        "Node" => vec![ask(api, by_name(NODES_PATH), 1, Conditioned::of_node)],
        "APIService" => vec![ask(api, by_name(API_SERVICES_PATH), 1, Conditioned::of_api)],
        "NodePool" => {
            let claims = selecting(
                CLAIMS_PATH,
                "labelSelector",
                &format!("karpenter.sh/nodepool={name},!karpenter.sh/initialized"),
            );
            vec![ask(api, claims, MOST_PODS, Conditioned::of_claim)]
        }
        _ => {
            let workload = snapshot.all_workloads().into_iter().find(|it| it.object() == *subject);
            let labels = workload.and_then(|it| it.shortage.as_ref()).into_iter().flat_map(|it| &it.selector);
            let selector = labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",");
            if selector.is_empty() || !is_label(namespace) {
                return Vec::new();
            }
            let pods = selecting(&format!("/api/v1/namespaces/{namespace}/pods"), "labelSelector", &selector);
            // A long name is cut short in those of its pods.
            let subject = subject.clone();
            let claim =
                move |it: Remark| if it.origin == Origin::Pod { Remark { about: subject.clone(), ..it } } else { it };
            vec![
                ask(api, pods, MOST_PODS, PodObject::remarks)
                    .map(|found| Ok(found?.into_iter().map(claim).collect()))
                    .boxed(),
            ]
        }
    }
}

fn is_in_deletion(snapshot: &Snapshot, name: &str) -> bool {
    snapshot.nodes.data.iter().any(|node| node.deleting && node.name == name)
}

/// The newest few of each subject.
fn about(subjects: &[ObjectName], mut remarks: Vec<Remark>, snapshot: &Snapshot) -> Vec<Remark> {
    remarks.sort_by(|a, b| (a.origin, Reverse(a.at), &a.text).cmp(&(b.origin, Reverse(b.at), &b.text)));
    let mut kept = Vec::new();
    for subject in subjects {
        let has_occupants = subject.kind == "Node" && is_in_deletion(snapshot, &subject.name);
        let own = || {
            remarks.iter().filter(|it| subject.covers(&it.about) && (has_occupants || it.origin != Origin::Occupant))
        };
        for origin in [Origin::Pod, Origin::Condition, Origin::Event, Origin::Occupant] {
            let of_origin = own().filter(|it| it.origin == origin).take(MOST_KEPT);
            kept.extend(of_origin.map(|it| Remark { about: subject.clone(), at: None, ..it.clone() }));
        }
    }
    kept
}

/// Which subjects fail is not known yet, so it keeps what is said of all that could.
fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    const MOST_SUBJECTS: usize = 200;
    let remarks: Vec<_> = files.parts().flat_map(|(_, part)| part.data.events.data.clone()).collect();
    let workloads = snapshot.all_workloads().into_iter().filter(|it| it.shortage.is_some()).map(Workload::object);
    let nodes = snapshot
        .nodes
        .data
        .iter()
        .filter(|it| it.deleting || !it.ready)
        .map(|it| ObjectName::new("Node", "", &it.name));
    let pools = snapshot
        .node_pools
        .data
        .iter()
        .filter(|it| !it.issues.is_empty())
        .map(|it| ObjectName::new("NodePool", "", &it.name));
    let apis = snapshot.api_services.data.iter().map(|it| ObjectName::new("APIService", "", &it.name));
    let subjects: Vec<_> = apis
        .chain(pools)
        .take(MOST_SUBJECTS)
        .chain(nodes.take(MOST_SUBJECTS))
        .chain(workloads.take(MOST_SUBJECTS))
        .collect();
    let kept = about(&subjects, remarks, snapshot);
    if !kept.is_empty() {
        snapshot.events = Source::ok(kept);
    }
    Ok(())
}

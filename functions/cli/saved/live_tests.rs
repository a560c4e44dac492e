//! One cluster, read live and from saved output, gives one snapshot.

use eks_vigil_core::snapshot::WorkloadKind;
use eks_vigil_testbed::{Pool, budget, webhook};
use std::{fs, sync::Arc};

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use axum::{Json, Router};
use eks_vigil_aws::Aws;
use eks_vigil_collect::{Collected, Collector, KnownUpdates, Options, Request, kubernetes::Reader};
use eks_vigil_core::{
    Snapshot,
    snapshot::{SourceName, State, UpdateLogs, UpdateTarget},
};
use eks_vigil_engine::{config::Config, deadline::Deadline};
use eks_vigil_testbed::{ACCESS_KEY, Cluster, Eks, REGION, SECRET_KEY, Update, checkout, daemon_set, deployment};
use http::Uri;
use serde_json::{Value, json};

const EVERY_RULE: &str =
    "[[override]]\nrules.kube-vip-super-admin.enabled = true\nrules.metallb-pool-overlap.enabled = true";

/// It has something in every source.
fn cluster() -> Cluster {
    let bare_metal = fs::read_to_string(checkout().join("tests/fixtures/saved/bare-metal.yaml")).unwrap();
    let list: Value = serde_saphyr::from_str(bare_metal.split_once("---\n").unwrap().1).unwrap();
    let extras =
        list["items"].as_array().unwrap().iter().filter(|it| it["kind"] != "Node" && it["kind"] != "DaemonSet");
    let issues = json!({ "issues": [{ "code": "AccessDenied", "message": "Made up." }] });
    Cluster::new("prod").tagged("team", "web").with(|cluster| {
        cluster.patch = json!({ "health": issues });
        cluster.addon("coredns").managed = false;
        cluster.addon("vpc-cni").patch = json!({ "health": issues, "namespaceConfig": { "namespace": "kube-system" } });
        cluster.pools[0].patch = json!({ "health": issues, "launchTemplate": { "id": "lt-1" }, "tags": { "a": "b" } });
        cluster.updates = vec![Update { created_at: cluster.created_at, ..Update::to_version("u-1", "1.34") }];
        cluster.insights = vec![json!({
            "id": "i-1", "name": "Deprecated APIs", "category": "UPGRADE_READINESS", "kubernetesVersion": "1.35",
            "lastRefreshTime": 1_772_323_200.25, "insightStatus": { "status": "ERROR", "reason": "In use." },
            "categorySpecificSummary": { "deprecationDetails": [{ "usage": "/apis/x", "clientStats": [{ "userAgent": "helm" }] }] },
        })];
        cluster.capabilities = vec![json!({ "capabilityName": "argo", "type": "ARGOCD", "status": "DEGRADED" })];
        cluster.objects = extras.cloned().collect();
        cluster.pools.push(Pool { version: "1.33".into(), nodes: 1, ..Pool::karpenter("spot") });
cluster.objects.extend(in_the_way());
cluster.objects.push(daemon_set("logging", "collector", "registry.example/collector:v1"));
        cluster.objects.push(deployment("logging", "store", "registry.example/store:v1"));
        cluster.objects.push(json!({
            "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "namespace": "kube-system", "name": "coredns" },
            "data": { "Corefile": ".:53 { errors }" },
        }));
        cluster.objects.extend(broken());
    })
    .facing_new_nodes(&format!("TOKEN={SECRET}\nbootstrap.sh --cloud-config={SECRET}"))
}

const SECRET: &str = "hunter2";

/// A StatefulSet in `kube-system` that is down, with its event, and a CronJob whose image has gone.
fn broken() -> Vec<Value> {
    let mut store = eks_vigil_testbed::stateful_set("kube-system", "store", "registry.example/store:v1");
    store["status"]["readyReplicas"] = json!(0);
    let container = &mut store["spec"]["template"]["spec"]["containers"][0];
    (container["env"], container["args"]) = (json!([{ "name": "AWS_REGION", "value": SECRET }]), json!([SECRET]));
    let job = json!({ "spec": deployment("shop", "backup", "bitnami/kubectl:1.30")["spec"] });
    vec![
        store,
        json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "shop", "labels": { "team": "ledger" } } }),
        json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "namespace": "shop", "name": "backup" }, "spec": { "jobTemplate": job } }),
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": { "namespace": "kube-system", "name": "e" }, "type": "Warning",
            "reason": "FailedMount", "involvedObject": { "kind": "Pod", "namespace": "kube-system", "name": "store-0" },
        }),
    ]
}

/// What can hold up an upgrade.
fn in_the_way() -> Vec<Value> {
    let object = |version: &str, kind: &str, mut fields: Value| {
        (fields["apiVersion"], fields["kind"]) = (json!(version), json!(kind));
        fields
    };
    let named = json!({ "name": "spot" });
    let labels = json!({ "k8s-app": "cart", "kubernetes.io/service-name": "hook" });
    let metadata = |namespace| json!({ "namespace": namespace, "name": "cart", "labels": labels });
    vec![
        budget("shop", "cart", 1),
        webhook("default", "hook"),
        deployment("keda", "keda-operator", "registry.example/kedacore/keda:2.20.0"),
        object("v1", "Pod", json!({ "metadata": metadata("shop"), "spec": { "nodeName": "spot-0" } })),
        object("discovery.k8s.io/v1", "EndpointSlice", json!({ "metadata": metadata("default"), "endpoints": [{}] })),
        object(
            "karpenter.sh/v1",
            "NodePool",
            json!({ "metadata": named, "spec": { "template": { "spec": { "nodeClassRef": named } } } }),
        ),
        object(
            "karpenter.k8s.aws/v1",
            "EC2NodeClass",
            json!({ "metadata": named, "spec": { "amiSelectorTerms": [{ "id": "ami-1" }] } }),
        ),
        object(
            "apiregistration.k8s.io/v1",
            "APIService",
            json!({ "metadata": { "name": "v1.metrics.example" }, "status": { "conditions": [{ "type": "Available", "status": "False" }] } }),
        ),
    ]
}

/// Enough of an API server for lists, gets and discovery. Only a namespace selects.
fn answer(objects: &[Value], path: &str) -> Value {
    let text = |object: &Value, key: &str| object[key].as_str().unwrap().to_owned();
    let plural = |object: &Value| (text(object, "kind").to_lowercase() + "s").replace("sss", "sses");
    if path == "/apis" {
        let group = |object: &Value| {
            let (name, version) = object["apiVersion"].as_str()?.split_once('/')?;
            let resource =
                json!({ "resource": plural(object), "responseKind": { "kind": object["kind"] }, "verbs": ["list"] });
            let version = json!({ "version": version, "freshness": "Current", "resources": [resource] });
            Some(json!({ "metadata": { "name": name }, "versions": [version] }))
        };
        let stale = json!({ "metadata": { "name": "metrics.example" }, "versions": [{ "version": "v1", "freshness": "Stale" }] });
        return json!({ "kind": "APIGroupDiscoveryList", "items": Vec::from_iter(objects.iter().filter_map(group).chain([stale])) });
    }
    let is_asked_for = |object: &&Value| {
        let is_inside = |rest: &str| object["metadata"]["namespace"] == rest.split('/').next().unwrap();
        path.contains(&format!("/{}/", text(object, "apiVersion")))
            && path.contains(&format!("/{}", plural(object)))
            && path.split_once("/namespaces/").is_none_or(|(_, rest)| is_inside(rest))
    };
    let of_kind: Vec<_> = objects.iter().filter(is_asked_for).collect();
    let named = of_kind.iter().find(|it| path.ends_with(&format!("/{}", text(&it["metadata"], "name"))));
    let kind = of_kind.first().map(|it| text(it, "kind")).unwrap_or_default();
    named.map_or_else(|| json!({ "kind": kind + "List", "items": of_kind }), |it| (*it).clone())
}

async fn live(cluster: &Cluster) -> Snapshot {
    let eks = Eks::start([cluster.clone()]);
    let credentials = SharedCredentialsProvider::new(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test"));
    let sdk = SdkConfig::builder().behavior_version(BehaviorVersion::latest()).region(Region::new(REGION));
    let aws = Aws::new(sdk.endpoint_url(eks.url()).credentials_provider(credentials).build(), None).unwrap();
    let objects = Arc::new(cluster.kubernetes_objects());
    let server = Router::new().fallback(move |uri: Uri| std::future::ready(Json(answer(&objects, uri.path()))));
    let reader = Reader::new(kube::Client::new(server, "default"), None, Deadline::NONE);

    let options = Options { all_ack_groups: true, ..Options::default() };
    let collector = Collector::new(aws.clone(), Config::parse(EVERY_RULE).unwrap().into(), options).through(Ok(reader));
    let updates = Some(KnownUpdates { logs: &UpdateLogs::new(), hints: &[], most_new: 10 });
    let request = Request { name: &cluster.name, account: None, selectors: false, updates };
    let Collected::Seen(snapshot) =
        collector.collect(&eks_vigil_collect::aws::Regional::new(&aws.own_session(), REGION), request).await
    else {
        panic!()
    };
    *snapshot
}

fn saved(cluster: &Cluster) -> Snapshot {
    let folder = tempfile::tempdir().unwrap();
    cluster.save(folder.path());
    let write = |name: &str, document: Value| fs::write(folder.path().join(name), document.to_string()).unwrap();
    write("updates.json", json!({ "updateIds": [cluster.updates[0].id] }));
    write("update.json", cluster.updates[0].describe());
    // Only a list that reaches into another namespace shows that all were listed.
    for kind in ["daemonsets", "deployments"] {
        write(&format!("{kind}.json"), answer(&cluster.kubernetes_objects(), &format!("/apis/apps/v1/{kind}")));
    }
    super::read(&[folder.path().to_owned()]).unwrap().snapshots.remove(0)
}

/// Takes out what the two are meant to differ in.
fn comparable(mut snapshot: Snapshot) -> Value {
    let minor = snapshot.cluster.data.as_ref().unwrap().version.unwrap();
    // A scan asks only for the cluster's minor, and keeps what it needs to read less the next time.
    snapshot.addon_catalogue.data.values_mut().for_each(|by_minor| by_minor.retain(|it, _| *it == minor));
    snapshot.updates.data.retain(|target, _| *target == UpdateTarget::Cluster);
    for log in snapshot.updates.data.values_mut() {
        log.finished.clear();
        log.read_at = None;
    }
    snapshot.nodes.data.sort_by(|a, b| a.name.cmp(&b.name));
    // A scan lists only the Deployments of add-ons.
    snapshot.workloads.data.items.retain(|it| it.kind == WorkloadKind::DaemonSet || it.namespace == "kube-system");
    snapshot.workloads.data.items.sort_by(|a, b| a.name.cmp(&b.name));
    // The saved files have one more, to show that they reach every namespace.
    snapshot.applications.remove("deployment/web/front");
    json!(snapshot)
}

#[tokio::test]
async fn live_and_saved_input_give_the_same_snapshot() {
    let cluster = cluster();
    let live = live(&cluster).await;
    // The instances are read only without the nodes, and have a test of their own.
    for &source in SourceName::ALL.iter().filter(|source| **source != SourceName::Instances) {
        let mut emptied = live.clone();
        emptied.reset(source, State::Ok);
        assert!(*live.state(source) == State::Ok && emptied != live, "the cluster above needs something in {source}");
    }
    let (live, saved) = (comparable(live), comparable(saved(&cluster)));
    assert!(!live.to_string().contains(SECRET) && live["launchTemplates"].to_string().contains("--cloud-config"));
    for (field, value) in live.as_object().unwrap() {
        assert_eq!(*value, saved[field], "{field}: live, and saved");
    }
}

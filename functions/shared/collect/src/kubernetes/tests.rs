//! Answers that a real API server is hard to talk into. The usual ones are tested against a real one.

use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use eks_vigil_core::{
    Policy, PoolId,
    snapshot::{Cause, ManagedAddon, Provider, Reach, Source, State, Workload},
};
use eks_vigil_engine::deadline::Deadline;
use http::{StatusCode, Uri};
use serde_json::{Value, json};

use super::Reader;
use crate::{Wants, reading::read_kubernetes, sources};

type Requests = Arc<Mutex<Vec<String>>>;

/// `answer` is given the path with its query, and how many requests came before.
fn server(answer: impl Fn(&str, usize) -> (u16, Value) + Clone + Send + Sync + 'static) -> (Reader, Requests) {
    let requests = Requests::default();
    let log = requests.clone();
    let router = Router::new().fallback(move |uri: Uri| {
        let mut log = log.lock().unwrap();
        let (status, body) = answer(&uri.to_string(), log.len());
        log.push(uri.to_string());
        std::future::ready((StatusCode::from_u16(status).unwrap(), Json(body)))
    });
    (Reader::new(kube::Client::new(router, "default"), None, Deadline::NONE), requests)
}

/// One node, with the columns in another order than the API server's.
fn table(node: &str, status: &str, token: &str) -> (u16, Value) {
    let columns = ["Version", "Internal-IP", "Name", "OS-Image", "Status"].map(|name| json!({ "name": name }));
    let object = json!({ "metadata": { "labels": { "karpenter.sh/nodepool": "spot" } } });
    let row = json!({ "cells": ["v1.33.1", "10.0.0.1", node, "<unknown>", status], "object": object });
    (200, json!({ "kind": "Table", "metadata": { "continue": token }, "columnDefinitions": columns, "rows": [row] }))
}

fn list(items: &[(&str, &str)]) -> (u16, Value) {
    let items = items.iter().map(|(namespace, name)| json!({ "metadata": { "namespace": namespace, "name": name } }));
    (200, json!({ "items": Vec::from_iter(items) }))
}

#[tokio::test]
async fn more_nodes_than_a_function_can_hold_are_refused_at_the_first_page() {
    for (megabytes, pages) in [(128, 1), (1024, 2)] {
        let (api, requests) = server(|_, n| {
            let (status, mut page) = table("a", "Ready", if n == 0 { "next" } else { "" });
            page["metadata"]["remainingItemCount"] = json!((n == 0).then_some(99_999));
            (status, page)
        });
        let nodes = api.bounded(crate::Bound::of_function(megabytes)).nodes().await;
        let is_refused = nodes.state.failure().is_some_and(|it| it.message.ends_with("raise check_memory_mb"));
        assert_eq!((requests.lock().unwrap().len(), is_refused), (pages, pages == 1));
    }
}

#[tokio::test]
async fn columns_are_found_by_name_on_every_page() {
    let (api, requests) = server(|_, n| match n {
        0 => table("a", "Ready,SchedulingDisabled", "x+y="),
        _ => table("b", "NotReady", ""),
    });
    let nodes = api.nodes().await;
    let [a, b] = nodes.complete().unwrap().as_slice() else { panic!("{nodes:?}") };

    assert_eq!((&*a.name, &*a.kubelet_version, &*a.os_image, a.ready, b.ready), ("a", "v1.33.1", "", true, false));
    assert_eq!((&a.pool, a.addresses.len()), (&Some(PoolId::Karpenter("spot".into())), 1));
    assert_eq!(requests.lock().unwrap()[1], "/api/v1/nodes?limit=500&continue=x%2By%3D");
}

#[tokio::test]
async fn an_expired_continue_token_starts_the_list_again_but_only_once() {
    let (api, _) = server(|_, n| match n {
        0 => table("stale", "Ready", "t"),
        1 => (410, json!({ "message": "too old" })),
        _ => table("fresh", "Ready", ""),
    });
    assert_eq!(Vec::from_iter(api.nodes().await.complete().unwrap().iter().map(|node| &*node.name)), ["fresh"]);

    let (api, requests) =
        server(|path, _| if path.contains("continue") { (410, json!({})) } else { table("a", "", "t") });
    assert!(api.nodes().await.state.failure().is_some());
    assert_eq!(requests.lock().unwrap().len(), 4);
}

#[tokio::test]
async fn a_list_cut_off_at_a_later_page_fails_and_keeps_what_it_saw() {
    let (api, _) = server(|_, n| if n == 0 { table("a", "Ready", "t") } else { (403, json!({ "message": "no" })) });
    let nodes = api.nodes().await;
    assert_eq!((nodes.state.failure().unwrap().cause, nodes.data.len()), (Cause::Denied, 1));
}

#[tokio::test]
async fn an_answer_that_is_no_node_list_is_not_an_empty_cluster() {
    let without_version =
        json!({ "kind": "Table", "columnDefinitions": [{ "name": "Name" }], "rows": [{ "cells": [] }] });
    let empty = [json!({ "kind": "Table" }), json!({ "kind": "Table", "rows": null }), json!({ "kind": "NodeList" })];
    let others = [json!({}), json!({ "kind": "Status" }), json!({ "items": null }), json!("<html>"), without_version];
    for body in empty.into_iter().chain(others) {
        let (api, _) = server(move |_, _| (200, body.clone()));
        assert!(api.nodes().await.state.failure().is_some());
    }
}

#[tokio::test]
async fn an_answer_without_a_list_fails_every_source_that_is_read() {
    for body in [json!({}), json!({ "items": null, "groups": null }), json!({ "kind": "Table" })] {
        let (api, _) = server(move |_, _| (200, body.clone()));
        let policy = Policy { ack_groups: Some(["s3.services.k8s.aws".to_owned()].into()), ..Policy::default() };
        let snapshot = read_kubernetes(api, Wants::new(&policy, Provider::Kubernetes, false), &policy, None).await;
        // Nothing calls for these two.
        let unasked = ["service-accounts", "events"];
        for (source, _) in sources::of_kubernetes().filter(|(source, _)| !unasked.contains(&source.into())) {
            assert!(snapshot.state(source).failure().is_some(), "{source}");
        }
    }
}

#[tokio::test]
async fn pages_that_never_end_fail_the_source_and_are_let_go() {
    let (api, requests) = server(|_, n| table("a", "Ready", &n.to_string()));
    let nodes = api.nodes().await;
    assert!(nodes.state.failure().unwrap().message.contains("never end") && nodes.data.is_empty());
    assert_eq!(requests.lock().unwrap().len(), 1000);
}

#[tokio::test]
async fn a_server_that_answers_at_once_is_still_held_to_the_deadline() {
    let router = Router::new().fallback(|| async { Json(table("a", "Ready", "").1) });
    let api = Reader::new(kube::Client::new(router, "default"), None, Deadline::at(tokio::time::Instant::now()));
    assert!(api.nodes().await.state.failure().unwrap().message.contains("ran out of time"));
}

#[tokio::test(start_paused = true)]
async fn only_a_404_means_that_service_ranges_are_not_served() {
    for (status, state) in [(404, "ok"), (403, "failed"), (503, "failed")] {
        let (api, _) = server(move |path, _| match path {
            "/apis" => (200, json!({ "groups": [{ "name": "metallb.io", "versions": [{ "version": "v1beta1" }] }] })),
            "/apis/metallb.io/v1beta1" => (
                200,
                json!({ "resources": [{ "name": "ipaddresspools", "kind": "IPAddressPool", "verbs": ["list"] }] }),
            ),
            _ if path.contains("servicecidrs") => (status, json!({})),
            _ => list(&[("metallb-system", "lan")]),
        });
        let snapshot =
            read_kubernetes(api, Wants::new(&Policy::default(), Provider::Kubernetes, false), &Policy::default(), None)
                .await;
        assert_eq!(snapshot.metallb.state.as_str(), state, "{status}");
    }
}

#[tokio::test]
async fn the_cnis_switches_are_read_and_a_missing_config_map_has_none() {
    let data = json!({ "enable-windows-ipam": "true", "other": "dropped" });
    let found = json!({ "metadata": { "namespace": "kube-system", "name": "amazon-vpc-cni" }, "data": data });
    for (status, expected) in [(200, Some(1)), (404, Some(0)), (403, None)] {
        let found = found.clone();
        let (api, _) = server(move |_, _| (status, found.clone()));
        let settings =
            api.addon_settings(&[Workload { name: "aws-node".into(), ..Workload::default() }], &[].into()).await;
        assert_eq!(settings.cni_config.map(|switches| switches.len()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_server_is_asked_three_times_and_a_refusing_one_once() {
    for (status, cause, attempts) in
        [(429, Cause::Throttled, 3), (503, Cause::Other, 3), (401, Cause::Unauthenticated, 1), (403, Cause::Denied, 1)]
    {
        let (api, requests) = server(move |_, _| (status, json!("Authorization: Bearer k8s-aws-v1.made-up")));
        let nodes = api.nodes().await;
        let failure = nodes.state.failure().unwrap();
        assert_eq!((failure.cause, requests.lock().unwrap().len()), (cause, attempts));
        assert!(!failure.message.contains("k8s-aws-v1"), "{failure}");
    }
}

#[tokio::test]
async fn deployments_outside_kube_system_are_read_only_by_name() {
    let (api, requests) = server(|path, _| match path {
        _ if path.contains("name%3Dcoredns") => list(&[("dns", "coredns")]),
        _ if path.contains("name%3Dmetrics-server") => list(&[("metrics", "metrics-server")]),
        _ => list(&[]),
    });
    let addon = Source::ok(Some(ManagedAddon { namespace: Some("metrics".into()), ..ManagedAddon::default() }));
    let found = api.with_outlying(api.workloads().await, &[("metrics-server".to_owned(), addon)].into()).await;

    assert_eq!((found.state, found.data.deployments, found.data.items.len()), (State::Ok, Reach::Everywhere, 2));
    assert_eq!(
        requests.lock().unwrap()[2..],
        [
            "/apis/apps/v1/namespaces/metrics/deployments?fieldSelector=metadata.name%3Dmetrics-server&limit=500",
            "/apis/apps/v1/deployments?fieldSelector=metadata.name%3Dcoredns&limit=500",
        ]
    );
}

#[tokio::test]
async fn a_denied_search_for_coredns_does_not_prove_it_missing() {
    let (api, _) = server(|path, _| if path.contains("fieldSelector") { (403, json!({})) } else { list(&[]) });
    let found = api.with_outlying(api.workloads().await, &[].into()).await;
    assert_eq!((found.state.as_str(), found.data.deployments), ("failed", Reach::KubeSystem));
}

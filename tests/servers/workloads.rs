//! What breaks with an upgrade, against the real API server and the controllers that make pods and count them.

use eks_vigil_testbed::{Update, deployment, wait_until};
use serde_json::{Value, json};

use crate::readiness::vigil;
use crate::watched::{Watched, only, silent};

/// Plays the kubelet for each pod in `shop`, and gives their number.
fn set_pods(prod: &Watched, status: &Value) -> usize {
    let pods = prod.kube.request("GET", "/api/v1/namespaces/shop/pods", Value::Null).1["items"].take();
    for pod in pods.as_array().unwrap() {
        let mut pod = pod.clone();
        pod["status"] = status.clone();
        let path = format!("/api/v1/namespaces/shop/pods/{}/status", pod["metadata"]["name"].as_str().unwrap());
        prod.kube.request("PUT", &path, pod);
    }
    pods.as_array().unwrap().len()
}

fn status(ready: &str, state: Value) -> Value {
    let container = json!({ "name": "cart", "image": "x", "imageID": "", "ready": ready == "True", "restartCount": 0, "state": state });
    json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": ready }], "containerStatuses": [container] })
}

#[test]
fn a_deployment_that_goes_down_with_an_upgrade_fails_the_gate_with_its_pods_reason_until_it_is_back() {
    let prod = Watched::start();
    silent(prod.sweep());
    prod.change(|cluster| *cluster = cluster.clone().all_at("1.35"));
    let mut cart = deployment("shop", "cart", "registry.example/cart:1");
    cart["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{ "name": "KEY", "value": "hunter2" }]);
    prod.kube.put([cart]);
    let controllers = prod.kube.run_controllers("deployment,replicaset");
    let ready = || {
        prod.kube.request("GET", "/apis/apps/v1/namespaces/shop/deployments/cart", Value::Null).1["status"]["readyReplicas"].take()
    };
    let running = status("True", json!({ "running": {} }));
    wait_until("it has started", || set_pods(&prod, &running) == 2 && ready() == 2);
    prod.eks.change("prod", |cluster| {
        cluster.updates.push(Update { status: "Successful".into(), ..Update::to_version("up", "1.35") })
    });
    // A condition's time is in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));

    let stuck =
        status("False", json!({ "waiting": { "reason": "ImagePullBackOff", "message": "not found\u{1b}[31m" } }));
    wait_until("it is down", || set_pods(&prod, &stuck) == 2 && ready().is_null());
    let gate = || vigil(&prod, &["scan", "prod", "--expect-version=1.35"]);
    let (code, report) = gate();
    let remaining = report["clusters"][0]["upgrade"]["remaining"].as_array().unwrap();
    let cart = json!({ "rule": "workload-down", "subject": "deployment/shop/cart" });
    assert!(code == Some(1) && remaining.contains(&cart), "{report:#}");
    let text = report.to_string();
    assert!(text.contains("The cluster says: \\\"ImagePullBackOff: not found"), "{report:#}");
    assert!(!text.contains("hunter2") && !text.contains("\\u001b"));
    assert!(only(prod.sweep(), "post-upgrade", "info").body.contains("ImagePullBackOff"));

    wait_until("it is back", || set_pods(&prod, &running) == 2 && ready() == 2);
    drop(controllers);
    // No kubelet runs the pods that those controllers made for CoreDNS.
    prod.kube.put(eks_vigil_testbed::Cluster::new("prod").all_at("1.35").workloads());
    let (code, report) = gate();
    assert_eq!(code, Some(0), "{report:#}");
}

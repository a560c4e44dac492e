//! `drain-blocked` against what the real API server answers to an eviction, with the real disruption controller.

use eks_vigil_testbed::{KubeApi, checkout, clean_command, deployment, wait_until};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Pod {
    Ready,
    Unready,
    Pending,
}

use Pod::{Pending, Ready, Unready};

#[derive(Clone, Copy)]
enum Owner {
    ReplicaSet,
    Job,
    Nobody,
}

/// A namespace with these budgets over these pods, and what evicting each pod answers.
struct Row {
    name: &'static str,
    budgets: Vec<Value>,
    owner: Owner,
    pods: &'static [(Pod, u16)],
}

fn rows() -> Vec<Row> {
    let row = |name, spec: Value, pods| Row { name, budgets: vec![spec], owner: Owner::ReplicaSet, pods };
    let one = || json!({ "maxUnavailable": 1 });
    let lenient = || json!({ "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow" });
    vec![
        row("max-zero", json!({ "maxUnavailable": 0 }), &[(Ready, 429); 3]),
        row("max-zero-percent", json!({ "maxUnavailable": "0%" }), &[(Ready, 429); 3]),
        row("min-all", json!({ "minAvailable": "100%" }), &[(Ready, 429); 3]),
        row("min-one-of-one", json!({ "minAvailable": 1 }), &[(Ready, 429)]),
        row("min-half-of-one", json!({ "minAvailable": "50%" }), &[(Ready, 429)]),
        row("rounds-up", json!({ "minAvailable": "80%" }), &[(Ready, 429); 4]),
        row("max-one-percent", json!({ "maxUnavailable": "1%" }), &[(Ready, 201); 3]),
        row("neither-field", json!({}), &[(Ready, 429); 3]),
        Row { owner: Owner::Nobody, ..row("bare-pods", one(), &[(Ready, 429); 3]) },
        Row { owner: Owner::Job, ..row("job", one(), &[(Ready, 429); 2]) },
        row("no-selector", json!({ "maxUnavailable": 0, "selector": null }), &[(Ready, 201); 2]),
        row("empty-selector", json!({ "maxUnavailable": 0, "selector": {} }), &[(Ready, 429); 2]),
        row("scaled-to-zero", json!({ "minAvailable": 1 }), &[]),
        Row { budgets: vec![lenient(), lenient()], ..row("two-budgets", one(), &[(Ready, 500); 3]) },
        row("one-unready", one(), &[(Ready, 429), (Ready, 429), (Unready, 201)]),
        row("two-unready", one(), &[(Ready, 429), (Unready, 429), (Unready, 429)]),
        row("two-unready-lenient", lenient(), &[(Ready, 429), (Unready, 201), (Unready, 201)]),
        row("only-pod-unready", one(), &[(Unready, 429)]),
        row("only-pod-unready-lenient", lenient(), &[(Unready, 201)]),
        row("pending", json!({ "minAvailable": 1 }), &[(Pending, 201)]),
    ]
}

fn load(kube: &KubeApi, row: &Row) {
    let namespace = row.name;
    let mut set = deployment(namespace, "app", "registry.example/app:v1");
    (set["kind"], set["status"], set["spec"]["replicas"]) = (json!("ReplicaSet"), Value::Null, json!(row.pods.len()));
    let template = set["spec"]["template"].clone();
    kube.put([set]);
    let (_, set) = kube.request("GET", &format!("/apis/apps/v1/namespaces/{namespace}/replicasets/app"), Value::Null);
    let reference = |version, kind| json!([{ "apiVersion": version, "kind": kind, "name": "app", "uid": set["metadata"]["uid"], "controller": true }]);
    let owners = match row.owner {
        Owner::ReplicaSet => reference("apps/v1", "ReplicaSet"),
        Owner::Job => reference("batch/v1", "Job"),
        Owner::Nobody => json!([]),
    };
    kube.put(row.pods.iter().enumerate().map(|(number, (pod, _))| {
        json!({
            "apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": {
                "namespace": namespace, "name": format!("app-{number}"),
                "labels": template["metadata"]["labels"], "ownerReferences": owners,
            },
            "status": {
                "phase": if *pod == Pending { "Pending" } else { "Running" }, "qosClass": "BestEffort",
                "conditions": [{ "type": "Ready", "status": if *pod == Ready { "True" } else { "False" } }],
            },
        })
    }));
    kube.put(row.budgets.iter().enumerate().map(|(number, settings)| {
        let mut spec = json!({ "selector": { "matchLabels": template["metadata"]["labels"] } });
        spec.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let metadata = json!({ "namespace": namespace, "name": format!("budget-{number}") });
        json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec })
    }));
}

#[test]
fn a_budget_fails_exactly_when_an_eviction_would() {
    let (kube, rows) = (KubeApi::standalone(), rows());
    kube.load(&eks_vigil_testbed::Cluster::new("lab"));
    kube.apply_rbac(&checkout().join("infra/kubernetes/rbac.yaml"));
    rows.iter().for_each(|row| load(&kube, row));
    let _controller = kube.run_controllers("disruption");
    wait_until("every budget has been counted", || {
        let (_, budgets) = kube.request("GET", "/apis/policy/v1/poddisruptionbudgets", Value::Null);
        budgets["items"].as_array().unwrap().iter().all(|budget| budget["status"]["conditions"].is_array())
    });

    let mut scan = clean_command(env!("CARGO_BIN_EXE_eks-vigil"));
    scan.args(["scan", "--format=json", "--kubeconfig"]).arg(kube.kubeconfig("lab", KubeApi::USER_TOKEN));
    let report: Value = serde_json::from_slice(&scan.output().unwrap().stdout).unwrap();
    let results = report["clusters"][0]["results"].as_array().unwrap();

    for Row { name, pods, .. } in &rows {
        let evict = |number| {
            let pod = format!("app-{number}");
            let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
            kube.request("POST", &format!("/api/v1/namespaces/{name}/pods/{pod}/eviction?dryRun=All"), eviction).0
        };
        let answers: Vec<_> = (0..pods.len()).map(evict).collect();
        assert_eq!(answers, Vec::from_iter(pods.iter().map(|(_, status)| *status)), "{name}");
        let result = results.iter().find(|it| it["subject"] == format!("pdb/{name}/budget-0")).unwrap();
        let expected = if answers.iter().all(|status| *status == 201) { "pass" } else { "fail" };
        assert_eq!(result["outcome"], expected, "{name}: {result}");
    }
    let pod_lists: Vec<_> = kube.user_requests().into_iter().filter(|request| request.contains("/pods")).collect();
    let is_needed = |list: &String| list.contains("/namespaces/") && !list.contains("max-one-percent");
    assert!(pod_lists.iter().all(is_needed), "{pod_lists:#?}");
}

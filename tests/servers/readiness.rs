//! What stands in the way of an upgrade, and the gate after it, against the real API server.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use eks_vigil_testbed::{Fault, Pool, budget, deployment, wait_until, webhook};
use serde_json::{Value, json};

use crate::watched::{Watched, only, silent, total};

pub(crate) fn vigil(prod: &Watched, args: &[&str]) -> (Option<i32>, Value) {
    let output = prod.installation.command("eks-vigil").args(args).arg("--format=json").output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

fn blockers(prod: &Watched) -> Vec<String> {
    let (_, report) = vigil(prod, &["scan", "prod", "--target-version=1.35"]);
    let steps = report["clusters"][0]["plan"]["hops"][0]["steps"].as_array().unwrap().iter();
    steps.filter(|step| step["phase"] == "blocker").map(|step| step["subject"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_dead_webhook_api_and_controller_block_the_plan_until_they_are_back() {
    let prod = Watched::start();
    assert_eq!(blockers(&prod), [""; 0]);

    let api = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": { "name": "v1beta1.metrics.k8s.io" },
        "spec": {
            "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "insecureSkipTLSVerify": true, "service": { "namespace": "kube-system", "name": "metrics-server" },
        },
    });
    let mut controller = deployment("lb", "lb", "mirror.example:5000/eks/aws-load-balancer-controller:v2.13.0");
    (controller["status"]["readyReplicas"], controller["status"]["availableReplicas"]) = (json!(0), json!(0));
    prod.kube.put([webhook("lb", "hook"), api.clone(), controller]);
    let refusal = || {
        let secret = json!({ "metadata": { "name": "made-up" } });
        prod.kube.request("POST", "/api/v1/namespaces/default/secrets?dryRun=All", secret).0
    };
    wait_until("the webhook refuses requests", || refusal() == 500);
    wait_until("the API is stale", || blockers(&prod).len() == 3);
    assert_eq!(blockers(&prod), ["aws-load-balancer-controller", "apiservice/v1beta1.metrics.k8s.io", "webhook/hook"]);

    prod.kube.delete(&api);
    prod.kube.put([
        deployment("lb", "lb", "mirror.example:5000/eks/aws-load-balancer-controller:v2.13.0"),
        json!({
            "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": { "namespace": "lb", "name": "hook-1", "labels": { "kubernetes.io/service-name": "hook" } },
            "endpoints": [{ "addresses": ["192.0.2.10"], "conditions": { "ready": true } }],
        }),
    ]);
    wait_until("nothing blocks the plan", || blockers(&prod).is_empty());
}

#[test]
fn the_gate_waits_from_the_start_of_an_upgrade_until_it_is_complete() {
    let prod = Watched::start();
    prod.change(|cluster| {
        cluster.pools.push(Pool::karpenter("spot"));
        let karpenter = deployment("karpenter", "karpenter", "registry.example/karpenter/controller:1.13.0");
        cluster.objects = vec![budget("shop", "cart", 2), karpenter];
    });
    silent(prod.sweep());
    prod.eks.change("prod", |cluster| cluster.status = "UPDATING".into());
    let mut scan = prod.installation.command("eks-vigil");
    scan.args(["scan", "prod", "--expect-version=1.35", "--wait=5m"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut scan = scan.spawn().unwrap();
    let mut progress = BufReader::new(scan.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.next().unwrap().contains("the control plane is not yet ACTIVE on 1.35"));

    prod.eks.change("prod", |cluster| (cluster.status, cluster.version) = ("ACTIVE".into(), "1.35".into()));
    assert!(progress.any(|line| line.contains("node-skew karpenter/spot")
        && line.contains("nodes moved")
        && !line.contains("control plane")));
    only(prod.sweep(), "post-upgrade", "info");
    let gate = || vigil(&prod, &["scan", "prod", "--expect-version=1.35"]);
    let stored = || vigil(&prod, &["status", "prod"]).1["clusters"][0]["upgrade"].take();
    let ((code, report), stored_state) = (gate(), stored());
    assert_eq!((code, &stored_state["state"]), (Some(1), &json!("incomplete")));
    let sorted = |upgrade: &Value| {
        std::collections::BTreeSet::from_iter(upgrade["remaining"].as_array().unwrap().iter().map(Value::to_string))
    };
    assert_eq!(sorted(&report["clusters"][0]["upgrade"]), sorted(&stored_state));

    // The control plane stays busy until every object is back, or a look in between would find no nodes.
    prod.change(|cluster| *cluster = cluster.clone().all_at("1.35").with(|it| it.status = "UPDATING".into()));
    prod.eks.change("prod", |cluster| cluster.status = "ACTIVE".into());
    let output = scan.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert!(String::from_utf8_lossy(&output.stdout).contains("The upgrade to 1.35 is complete."));
    assert!(only(prod.sweep(), "post-upgrade", "info").subject.contains("upgrade to 1.35 complete"));
    assert_eq!(stored()["state"], "complete");
}

#[test]
fn a_refused_source_has_failed_from_the_first_check_and_says_what_to_grant() {
    let prod = Watched::start();
    let mut role = prod.kube.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/eks-vigil", Value::Null).1;
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["apiGroups"] != json!(["policy"]));
    role["metadata"] = json!({ "name": "eks-vigil" });
    prod.kube.put([role]);
    wait_until("the smaller role is in force", || !prod.kube.allows("list", "policy", "poddisruptionbudgets"));
    prod.eks.inject(Fault::deny().action("DescribeSubnets"));

    prod.sweep();
    assert_eq!(["FailedSources", "BlindChecks"].map(|metric| total(&prod.installation, metric) > 0.0), [true; 2]);
    let grants = vigil(&prod, &["status", "prod"]).1["clusters"][0]["notGranted"].take();
    assert_eq!(
        [&grants["subnets"], &grants["budgets"]],
        ["allow ec2:DescribeSubnets", "apply infra/kubernetes/rbac.yaml"]
    );
    let (code, report) = vigil(&prod, &["scan", "prod", "--target-version=1.35"]);
    assert_eq!((code, &report["clusters"][0]["plan"]["readiness"]), (Some(3), &json!("unknown")), "{report:#}");
    assert!(report["clusters"][0]["results"].to_string().contains("To let it be read, allow ec2:DescribeSubnets"));
    let doctor = prod.installation.command("eks-vigil").args(["doctor", "prod"]).output().unwrap();
    let said = String::from_utf8_lossy(&doctor.stdout);
    assert!(doctor.status.code() == Some(1) && said.contains("ec2:DescribeSubnets"), "{said}");
}

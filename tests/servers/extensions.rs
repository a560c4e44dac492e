//! ACK, kube-vip and MetalLB against a real API server, under the shipped RBAC. The definitions are made up and minimal.

use std::{fs, path::Path, process::Command};

use eks_vigil_testbed::*;
use serde_json::{Value, json};
use tempfile::TempDir;

const VIGIL: &str = env!("CARGO_BIN_EXE_eks-vigil");
const ACK: &str = "ack-resource-failing";
const KUBE_VIP: &str = "kube-vip-super-admin";
const METALLB: &str = "metallb-pool-overlap";
const S3: &str = "s3.services.k8s.aws";
const SQS: &str = "sqs.services.k8s.aws";

/// The exit code, and the report's one cluster. Only a critical failure or a failed source changes the code.
pub(crate) fn judged(command: &mut Command) -> (i32, Value) {
    let output = command.args(["--format", "json", "--fail-on", "critical"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("no report: {}", String::from_utf8_lossy(&output.stderr)));
    assert_eq!(report["clusters"].as_array().unwrap().len(), 1, "{report}");
    (output.status.code().unwrap(), report["clusters"][0].clone())
}

pub(crate) fn results<'a>(cluster: &'a Value, rule: &str) -> Vec<&'a Value> {
    cluster["results"].as_array().unwrap().iter().filter(|result| result["rule"] == rule).collect()
}

/// "SUBJECT OUTCOME" for each result of the rule.
pub(crate) fn outcomes(cluster: &Value, rule: &str) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["subject"].as_str().unwrap(), it["outcome"].as_str().unwrap());
    results(cluster, rule).into_iter().map(line).collect()
}

pub(crate) fn source<'a>(cluster: &'a Value, name: &str) -> &'a str {
    let sources = cluster["sources"].as_array().unwrap();
    sources.iter().find(|source| source["name"] == name).unwrap()["state"].as_str().unwrap()
}

pub(crate) fn shipped(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("infra/kubernetes").join(name)
}

/// Applies a shipped manifest, and waits until the user may read this path.
pub(crate) fn grant(kube: &KubeApi, manifest: &Path, path: &str) {
    kube.apply_rbac(manifest);
    let read = || kube.kubectl().args(["--token", KubeApi::USER_TOKEN, "get", "--raw", path]).output().unwrap();
    wait_until("the grant is in force", || read().status.success());
}

fn grant_ack(kube: &KubeApi, folder: &Path, groups: &[&str], path: &str) {
    let manifest = clean_command(shipped("ack-rbac")).args(groups).output().unwrap().stdout;
    fs::write(folder.join("ack.yaml"), manifest).unwrap();
    grant(kube, &folder.join("ack.yaml"), path);
}

/// Defines kinds, and waits until discovery shows them.
pub(crate) fn define(kube: &KubeApi, kinds: &[(&str, &str, &str)]) {
    let plural = |kind: &str| format!("{}s", kind.to_lowercase());
    kube.put(kinds.iter().map(|(group, version, kind)| {
        let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{}.{group}", plural(kind)) },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural(kind) },
                "versions": [{ "name": version, "served": true, "storage": true, "schema": schema }],
            },
        })
    }));
    let shows = |path: &str, text: &str| kube.request("GET", path, Value::Null).1.to_string().contains(text);
    for (group, version, kind) in kinds {
        let place = format!("{group}/{version}");
        wait_until("the kind is served", || shows("/apis", &place) && shows(&format!("/apis/{place}"), &plural(kind)));
    }
}

fn ack(group: &str, kind: &str, name: &str, conditions: &[(&str, &str, &str)]) -> Value {
    let condition =
        |(kind, status, message): &(&str, &str, &str)| json!({ "type": kind, "status": status, "message": message });
    json!({
        "apiVersion": format!("{group}/v1alpha1"),
        "kind": kind,
        "metadata": { "namespace": "shop", "name": name },
        "status": { "conditions": conditions.iter().map(condition).collect::<Vec<_>>() },
    })
}

fn kube_vip(node: &str, host_file: &str) -> Value {
    let mount = json!({ "name": "kubeconfig", "mountPath": "/etc/kubernetes/admin.conf" });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": "kube-system",
            "name": format!("kube-vip-{node}"),
            "annotations": { "kubernetes.io/config.mirror": "0a1b", "kubernetes.io/config.source": "file" },
        },
        "spec": {
            "nodeName": node,
            "containers": [{ "name": "kube-vip", "image": "registry.example/kube-vip:v1.0.0", "volumeMounts": [mount] }],
            "volumes": [{ "name": "kubeconfig", "hostPath": { "path": format!("/etc/kubernetes/{host_file}") } }],
        },
    })
}

fn pool(name: &str, addresses: &str) -> Value {
    let metadata = json!({ "namespace": "metallb-system", "name": name });
    json!({ "apiVersion": "metallb.io/v1beta1", "kind": "IPAddressPool", "metadata": metadata, "spec": { "addresses": [addresses] } })
}

/// A cluster outside EKS with one dual-stack node, whose user has the shipped ClusterRole.
struct Lab {
    kube: KubeApi,
    folder: TempDir,
}

impl Lab {
    fn start() -> Self {
        let kube = KubeApi::standalone();
        let addresses =
            ["192.0.2.10", "2001:db8::10"].map(|address| json!({ "type": "InternalIP", "address": address }));
        kube.put([json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": { "name": "cp-1" },
            "spec": { "podCIDR": "10.244.0.0/24", "podCIDRs": ["10.244.0.0/24"] },
            "status": { "addresses": addresses, "nodeInfo": { "kubeletVersion": "v1.34.1" } },
        })]);
        kube.apply_rbac(&shipped("rbac.yaml"));
        Self { kube, folder: TempDir::new().unwrap() }
    }

    fn scan(&self) -> Command {
        let mut command = clean_command(VIGIL);
        command.env("KUBECONFIG", self.kube.kubeconfig("lab", KubeApi::USER_TOKEN)).args(["scan", "--context", "lab"]);
        command
    }

    fn grant_pods(&self) {
        grant(&self.kube, &shipped("kube-vip.yaml"), "/api/v1/namespaces/kube-system/pods");
    }

    /// Scans, and requires the same verdicts of the saved scan and of what kubectl prints for these kinds.
    fn scan_three_ways(&self, rule: &str, kinds: &str) -> Value {
        let folder = TempDir::new().unwrap();
        let (snapshots, files) = (folder.path().join("snapshots"), folder.path().join("lab"));
        let (code, live) = judged(self.scan().arg("--save").arg(&snapshots));
        assert_eq!(code, 0, "{}", live["sources"]);
        let (_, replayed) = judged(clean_command(VIGIL).arg("check").arg(&snapshots));
        assert_eq!(live["results"], replayed["results"]);

        fs::create_dir(&files).unwrap();
        for (file, arguments) in [("version", "version"), ("nodes", "get nodes"), ("kinds", &format!("get {kinds} -A"))]
        {
            let output = self.kube.kubectl().args(arguments.split(' ')).args(["-o", "json"]).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            fs::write(files.join(file), output.stdout).unwrap();
        }
        let (_, saved) = judged(clean_command(VIGIL).arg("check").arg(&files));
        // A fix names the context, which files do not know.
        let words = |cluster| Vec::from_iter(results(cluster, rule).into_iter().map(|it| it["message"].clone()));
        assert_eq!((outcomes(&live, rule), words(&live)), (outcomes(&saved, rule), words(&saved)));
        live
    }
}

#[test]
fn ack_resources_are_found_by_discovery_and_judged_by_their_conditions() {
    let lab = Lab::start();
    lab.grant_pods();
    define(&lab.kube, &[(S3, "v1alpha1", "Bucket"), (SQS, "v1alpha1", "Queue"), (SQS, "v1alpha1", "Mute")]);
    let synced = [("ACK.ResourceSynced", "True", "")];
    lab.kube.put([
        ack(S3, "Bucket", "good", &synced),
        ack(S3, "Bucket", "taken", &[("ACK.Terminal", "True", "BucketAlreadyExists")]),
        ack(SQS, "Queue", "denied", &[("ACK.Recoverable", "True", &"AccessDenied ".repeat(200))]),
        ack(SQS, "Mute", "quiet", &[]),
    ]);

    grant_ack(&lab.kube, lab.folder.path(), &[S3], "/apis/s3.services.k8s.aws/v1alpha1/buckets");
    let (code, partial) = judged(&mut lab.scan());
    assert_eq!((code, source(&partial, "ack-resources")), (3, "failed"));
    assert_eq!(outcomes(&partial, ACK), ["Bucket.s3/shop/good pass", "Bucket.s3/shop/taken fail"]);

    grant_ack(&lab.kube, lab.folder.path(), &[S3, SQS], "/apis/sqs.services.k8s.aws/v1alpha1/queues");
    let cluster = lab.scan_three_ways(ACK, "buckets,queues,mutes");
    assert_eq!(outcomes(&cluster, ACK)[2..], ["Mute.sqs/shop/quiet not-applicable", "Queue.sqs/shop/denied fail"]);
    assert!(results(&cluster, ACK)[1]["message"].as_str().unwrap().contains("BucketAlreadyExists"));

    lab.kube.put([ack(S3, "Bucket", "taken", &synced)]);
    assert_eq!(outcomes(&lab.scan_three_ways(ACK, "buckets,queues,mutes"), ACK)[1], "Bucket.s3/shop/taken pass");
}

#[test]
fn kube_vip_is_judged_by_the_path_on_the_host() {
    let lab = Lab::start();

    lab.grant_pods();
    assert_eq!(outcomes(&judged(&mut lab.scan()).1, KUBE_VIP), ["kube-vip not-applicable"]);

    let first = kube_vip("cp-1", "super-admin.conf");
    lab.kube.put([first.clone(), kube_vip("cp-2", "admin.conf")]);
    let cluster = lab.scan_three_ways(KUBE_VIP, "pods");
    assert_eq!(outcomes(&cluster, KUBE_VIP), ["kube-vip fail"]);
    let fix = results(&cluster, KUBE_VIP)[0]["fix"].as_str().unwrap();
    assert!(fix.contains("cp-1") && !fix.contains("cp-2"), "{fix}");

    lab.kube.delete(&first);
    assert_eq!(outcomes(&lab.scan_three_ways(KUBE_VIP, "pods"), KUBE_VIP), ["kube-vip pass"]);
}

#[test]
fn address_pools_are_held_against_nodes_pods_services_and_each_other() {
    let lab = Lab::start();
    lab.grant_pods();
    // As in MetalLB, the group's preferred version is not the one that has the pools.
    define(&lab.kube, &[("metallb.io", "v1beta1", "IPAddressPool"), ("metallb.io", "v1beta2", "BGPPeer")]);
    lab.kube.put([
        pool("beside-the-node", "192.0.2.200-192.0.2.250"),
        pool("node", "192.0.2.8/29"),
        pool("node-v6", "2001:db8::/120"),
        pool("pods", "10.244.0.128/25"),
        pool("services", "172.20.9.0/24"),
        pool("twin-a", "198.51.100.0/28"),
        pool("twin-b", "198.51.100.15-198.51.100.20"),
    ]);
    let (code, denied) = judged(&mut lab.scan());
    assert_eq!((code, source(&denied, "metallb")), (3, "failed"));

    grant(&lab.kube, &shipped("metallb.yaml"), "/apis/metallb.io/v1beta1/ipaddresspools");
    let cluster = lab.scan_three_ways(METALLB, "ipaddresspools,servicecidrs");
    assert_eq!(
        outcomes(&cluster, METALLB),
        [
            "beside-the-node pass",
            "node fail",
            "node-v6 fail",
            "pods fail",
            "services fail",
            "twin-a fail",
            "twin-b fail"
        ]
    );
}

#[test]
fn on_eks_these_kinds_cost_no_request_until_they_are_installed() {
    let eks = Eks::start([]);
    let (kube, folder) = (KubeApi::start(&eks), TempDir::new().unwrap());
    kube.load(&Cluster::new("prod"));
    kube.apply_rbac(&shipped("rbac.yaml"));
    eks.put(Cluster::new("prod").served_by(kube.endpoint()));
    let scan = |settings: &str| {
        let config = folder.path().join("config.toml");
        fs::write(&config, format!("[[override]]\n{settings}")).unwrap();
        let before = kube.user_requests().len();
        let (code, cluster) = judged(eks.command(VIGIL).args(["scan", "prod", "--config"]).arg(config));
        let mut requests = kube.user_requests().split_off(before);
        requests.sort();
        (code, cluster, requests)
    };

    let (_, _, without) = scan("ack_groups = []");
    let (code, cluster, requests) = scan("");
    assert_eq!((code, without.len(), requests), (0, 11, without.clone()));
    assert_eq!(["ack-resources", "kube-vip", "metallb"].map(|name| source(&cluster, name)), ["ok", "off", "off"]);
    assert_eq!(outcomes(&cluster, ACK), ["cluster not-applicable"]);
    // Asking for what is not installed costs no more, and needs no right to it.
    let (code, _, requests) = scan("ack_groups = ['s3.services.k8s.aws']\nrules.metallb-pool-overlap.enabled = true");
    assert_eq!((code, requests.len()), (0, 11));

    define(&kube, &[(S3, "v1alpha1", "Bucket"), (SQS, "v1alpha1", "Queue")]);
    kube.put((0..501).map(|n| ack(S3, "Bucket", &format!("b{n}"), &[("ACK.Terminal", "True", "TooManyBuckets")])));
    grant_ack(&kube, folder.path(), &[S3], "/apis/s3.services.k8s.aws/v1alpha1/buckets");
    let (code, cluster, requests) = scan("ack_groups = ['s3.services.k8s.aws']");
    assert_eq!((code, results(&cluster, ACK).len()), (0, 501));
    assert_eq!(requests.len(), 13, "two pages more, and nothing of sqs: {requests:?}");

    // A hardened cluster may refuse discovery. That fails only what the config asks for.
    let (_, mut role) = kube.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles/eks-vigil", Value::Null);
    role["rules"].as_array_mut().unwrap().retain(|rule| rule["nonResourceURLs"].is_null());
    assert_eq!(kube.request("PUT", "/apis/rbac.authorization.k8s.io/v1/clusterroles/eks-vigil", role).0, 200);
    kube.request("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:discovery", Value::Null);
    let discover = || kube.kubectl().args(["--token", KubeApi::USER_TOKEN, "get", "--raw", "/apis"]).output().unwrap();
    wait_until("discovery is refused", || !discover().status.success());
    let skipped = "skip_sources = ['api-services', 'node-pools', 'node-classes']";
    let (code, cluster, _) = scan(skipped);
    assert_eq!((code, source(&cluster, "ack-resources")), (0, "off"), "{}", cluster["sources"]);
    assert!(cluster["notes"][0].as_str().unwrap().starts_with("ACK resources were not looked for"));
    assert_eq!(scan(&format!("{skipped}\nack_groups = ['s3.services.k8s.aws']")).0, 3);
}

#[test]
fn a_degraded_capability_fails_live_and_from_files() {
    let capability = |name, status| json!({ "capabilityName": name, "type": "ACK", "status": status });
    let prod =
        Cluster::new("prod").with(|it| it.capabilities = vec![capability("a", "ACTIVE"), capability("b", "DEGRADED")]);
    let folder = TempDir::new().unwrap();
    prod.save(folder.path());
    let eks = Eks::start([prod]);
    let (_, live) = judged(eks.command(VIGIL).args(["scan", "--no-kubernetes"]));
    let (_, saved) = judged(clean_command(VIGIL).arg("check").arg(folder.path()));
    assert_eq!(outcomes(&live, "capability-unhealthy"), ["a pass", "b fail"]);
    assert_eq!(results(&live, "capability-unhealthy"), results(&saved, "capability-unhealthy"));
}

//! `doctor` against a real API server: TLS, authentication and RBAC, and that its remedies work.

use std::{fs, process::Command};

use eks_vigil_testbed::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    contexts::{Home, printing_token},
    extensions::{define, shipped},
};

const VIGIL: &str = env!("CARGO_BIN_EXE_eks-vigil");

struct Visit {
    code: i32,
    text: String,
}

impl Visit {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        Self { code: output.status.code().unwrap(), text: String::from_utf8(output.stdout).unwrap() }
    }

    fn through(home: &Home) -> Self {
        Self::of(clean_command(VIGIL).args(["doctor", "--kubeconfig"]).arg(home.kubeconfig()))
    }

    /// Lines are wrapped, so this looks past the breaks.
    #[track_caller]
    fn says(&self, code: i32, phrases: &[&str]) {
        let flat = self.text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(self.code == code && phrases.iter().all(|it| flat.contains(it)), "exit {}:\n{}", self.code, self.text);
    }

    /// Runs the remedy's commands as they stand, as the administrator.
    fn follow(&self, kube: &KubeApi) {
        let commands = self.text.lines().map(str::trim).filter(|line| line.contains("kubectl --context"));
        let path = [tool("kubectl").parent().unwrap().to_owned(), "/usr/bin".into(), "/bin".into()];
        let home = TempDir::new().unwrap();
        let output = clean_command("sh")
            .args(["-ec", &commands.collect::<Vec<_>>().join("\n")])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .envs([("HOME", home.path()), ("KUBECONFIG", &kube.admin_kubeconfig())])
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("ADMIN_CONTEXT", "admin")
            .output()
            .unwrap();
        assert!(output.status.success(), "{}\n{}", self.text, String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn on_eks_each_obstacle_is_named_in_turn() {
    let eks = Eks::start([]);
    let kube = KubeApi::start(&eks);
    let doctor = || Visit::of(eks.command(VIGIL).args(["doctor", "prod"]));

    eks.put(Cluster::new("prod").served_by(Endpoint::untrusted(kube.address())));
    doctor().says(1, &["ok TCP", "FAIL TLS the certificate is not from the expected CA", "intercepts TLS"]);
    assert_eq!(kube.user_requests(), [""; 0], "no token goes to a server that is not trusted");

    eks.put(Cluster::new("prod").served_by(kube.endpoint()).with(|cluster| cluster.access_entry = false));
    doctor().says(1, &["ok TLS", "FAIL authentication", "create-access-entry --region us-east-1 --cluster-name prod"]);
    eks.change("prod", |cluster| cluster.patch = json!({ "accessConfig": { "authenticationMode": "CONFIG_MAP" } }));
    doctor().says(1, &["FAIL authentication", "edit configmap aws-auth", "groups: [eks-vigil]"]);

    eks.change("prod", |cluster| cluster.access_entry = true);
    let refused = "FAIL RBAC may not list nodes, daemonsets, deployments";
    doctor().says(1, &["ok authentication eks-vigil", refused, "The binding is missing", "infra/kubernetes/rbac.yaml"]);

    kube.apply_rbac(&shipped("rbac.yaml"));
    doctor().says(0, &["ok RBAC", "doctor --installation", "No step failed."]);

    define(&kube, &[("s3.services.k8s.aws", "v1alpha1", "Bucket")]);
    doctor().says(0, &["ok RBAC", "note ACK", "ack-rbac s3.services.k8s.aws |"]);
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("config.toml");
    fs::write(&config, "[[override]]\nack_groups = ['s3.services.k8s.aws']").unwrap();
    Visit::of(eks.command(VIGIL).args(["doctor", "--config"]).arg(config)).says(1, &["FAIL RBAC may not list s3."]);
}

#[test]
fn the_printed_commands_mend_rbac() {
    let kube = KubeApi::standalone();
    define(&kube, &[("s3.services.k8s.aws", "v1alpha1", "Bucket"), ("metallb.io", "v1beta1", "IPAddressPool")]);
    // A service account is in none of the groups that the shipped bindings name.
    kube.put([
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "namespace": "ops", "name": "ci" } }),
    ]);
    let (_, issued) = kube.request("POST", "/api/v1/namespaces/ops/serviceaccounts/ci/token", json!({ "spec": {} }));
    let script = printing_token(issued["status"]["token"].as_str().unwrap());
    let home = Home::with_plugin(&kube, "lab", &script, "", Value::Null);

    let first = Visit::through(&home);
    first.says(1, &["ok authentication system:serviceaccount:ops:ci", "FAIL RBAC", "not in the group eks-vigil"]);
    first.follow(&kube);
    wait_until("the bindings are in force", || Visit::through(&home).code == 0);
    let second = Visit::through(&home);
    second.says(0, &["pods in kube-system, ipaddresspools", "note ACK"]);
    second.follow(&kube);
    wait_until("ACK can be read", || !Visit::through(&home).text.contains("note"));

    let scan = clean_command(VIGIL).args(["scan", "--kubeconfig"]).arg(home.kubeconfig()).output().unwrap();
    assert_eq!(scan.status.code(), Some(0), "{}", String::from_utf8_lossy(&scan.stdout));
}

#[test]
fn each_fault_of_a_context_reads_differently() {
    let kube = KubeApi::standalone();
    kube.grant_all();
    let with_user = |user: Value| Visit::through(&Home::new(&kube, "lab", |it| it["users"][0]["user"] = user));
    with_user(json!({ "token": "stale" })).says(1, &["FAIL authentication", "token in the kubeconfig has expired"]);
    with_user(json!({})).says(1, &["FAIL authentication", "system:anonymous", "The context has no credentials"]);
    let absent = json!({ "command": "no-such-plugin", "installHint": "Ask the platform team." });
    with_user(json!({ "exec": absent }))
        .says(1, &["ok TLS", "no-such-plugin is not installed. Ask the platform team."]);

    let with_cluster = |key: &str, value: Value| {
        Visit::through(&Home::new(&kube, "lab", |config| config["clusters"][0]["cluster"][key] = value))
    };
    with_cluster("tls-server-name", json!("other.example")).says(1, &["FAIL TLS", "certSANs"]);
    with_cluster("tls-server-name", json!("kubernetes.default")).says(0, &["is for kubernetes.default", "ok RBAC"]);
    with_cluster("insecure-skip-tls-verify", json!(true)).says(0, &["note TLS"]);
    let gate = Gate::before(kube.address());
    gate.cut();
    with_cluster("server", json!(format!("https://{}", gate.address()))).says(1, &["ok TCP", "no healthy API server"]);

    // As with kubectl, a proxy's address needs no scheme.
    let no_proxy = with_cluster("proxy-url", json!(gate.address().to_string()));
    no_proxy.says(1, &["is open on the proxy", "skip TLS", "FAIL authentication", "no connection"]);

    // The proxy of the environment is not for this machine's own addresses.
    let home = Home::new(&kube, "lab", |_| ());
    let mut command = clean_command(VIGIL);
    command.env("HTTPS_PROXY", format!("http://{}", refusing_address()));
    Visit::of(command.args(["doctor", "--kubeconfig"]).arg(home.kubeconfig())).says(0, &["ok RBAC"]);
}

#[test]
fn a_context_for_eks_is_tested_on_both_sides() {
    let kube = KubeApi::standalone();
    let eks = Eks::start([Cluster::new("prod").served_by(kube.endpoint())]);
    let home =
        Home::with_plugin(&kube, "work", &printing_token("unmapped"), "eks get-token --cluster-name prod", Value::Null);
    let doctor = || Visit::of(eks.command(VIGIL).args(["doctor", "--kubeconfig"]).arg(home.kubeconfig()));
    doctor().says(1, &["ok EKS arn:aws:eks:", "ok EKS permissions", "FAIL authentication", "create-access-entry"]);
    eks.inject(Fault::deny());
    doctor().says(1, &["FAIL EKS it is an EKS cluster, but DescribeCluster", "FAIL authentication"]);
}

#[test]
fn a_context_is_asked_for_no_more_than_a_scan_would_ask() {
    let kube = KubeApi::standalone();
    let home = Home::new(&kube, "lab", |_| ());
    let config = home.kubeconfig().with_file_name("vigil.toml");
    std::fs::write(&config, "[[override]]\nkubernetes = false").unwrap();
    for subcommand in ["scan", "doctor"] {
        let mut command = clean_command(VIGIL);
        Visit::of(command.args([subcommand, "--kubeconfig"]).arg(home.kubeconfig()).env("VIGIL_CONFIG", &config))
            .says(0, &[]);
    }
}

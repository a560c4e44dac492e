//! `doctor` as far as it goes without an API server, and the kubeconfig errors that it shares with `scan`.

use std::{collections::BTreeSet, process::Command};

use eks_vigil_testbed::*;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::scan::config;

const VIGIL: &str = env!("CARGO_BIN_EXE_eks-vigil");
const EKS_ONLY: &str = "[[override]]\nkubernetes = false\n";

/// Lines are wrapped, so this looks past the breaks. It gives what was said.
#[track_caller]
fn says(command: &mut Command, code: i32, phrases: &[&str]) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        output.status.code() == Some(code) && phrases.iter().all(|it| flat.contains(it)),
        "{}:\n{text}",
        output.status
    );
    text
}

fn doctor(eks: &Eks, config: &NamedTempFile) -> Command {
    let mut command = eks.command(VIGIL);
    command.args(["doctor", "--config"]).arg(config.path());
    command
}

fn kubeconfig(contexts: &[(&str, Value)]) -> NamedTempFile {
    let clusters: Vec<_> = contexts.iter().map(|(name, cluster)| json!({ "name": name, "cluster": cluster })).collect();
    let contexts: Vec<_> =
        contexts.iter().map(|(name, _)| json!({ "name": name, "context": { "cluster": name } })).collect();
    config(&json!({ "clusters": clusters, "contexts": contexts }).to_string())
}

fn through(subcommand: &str, kubeconfig: &NamedTempFile, context: &str) -> Command {
    let mut command = clean_command(VIGIL);
    command.env("KUBECONFIG", kubeconfig.path()).args([subcommand, "--context", context]);
    command
}

#[test]
fn tries_every_eks_action_that_the_lambdas_are_granted_and_no_other() {
    let actions: Value = serde_json::from_str(include_str!("../../infra/actions.json")).unwrap();
    let statements = actions["code"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
    let granted = statements.flat_map(|it| it.as_array().unwrap()).filter_map(|it| it.as_str()?.strip_prefix("eks:"));
    // That one finds a relay, and is tried with the relay's tests.
    let granted: BTreeSet<_> = granted.filter(|action| *action != "DescribeAccessEntry").map(str::to_owned).collect();

    // With no add-on, node group or update, there is nothing to describe.
    let eks = Eks::start([Cluster::new("bare").with(|it| (it.addons, it.pools) = (Vec::new(), Vec::new()))]);
    let settings = config(EKS_ONLY);
    says(&mut doctor(&eks, &settings), 0, &["ok identity arn:aws:", "ok EKS permissions", "skip Kubernetes"]);
    let called = eks.calls().into_iter().filter(|call| call.service == "eks").map(|call| call.action);
    assert_eq!(called.collect::<BTreeSet<_>>(), granted);

    for action in granted {
        eks.inject(Fault::deny().action(&action));
        says(&mut doctor(&eks, &settings), 1, &[&format!(r#""Action": ["eks:{action}"]"#), "1 step failed."]);
        eks.clear_faults();
    }
}

#[test]
fn a_denied_role_or_region_costs_only_itself() {
    let (member, denied) = ("222222222222", "333333333333");
    let eks = Eks::start([Cluster::new("home"), Cluster::new("away").located(member, REGION)]);
    eks.inject(Fault::deny().account(denied));
    eks.inject(
        Fault::error(403, "AccessDeniedException", "explicit deny in a service control policy")
            .action("ListClusters")
            .region("eu-west-1"),
    );
    let settings = config(&format!(
        "[fleet]\naccounts = ['{ACCOUNT}', '{member}', '{denied}']\nregions = ['{REGION}', 'eu-west-1']\n\
         role_name = 'reader'\n{EKS_ONLY}"
    ));
    let phrases = [
        "ok role arn:aws:iam::222222222222:role/reader",
        "FAIL role arn:aws:iam::333333333333:role/reader",
        r#"["sts:AssumeRole"], "Resource": "arn:aws:iam::333333333333:role/reader""#,
        "FAIL clusters 222222222222 eu-west-1",
        "exclude_regions",
        "away (222222222222 us-east-1) ok EKS permissions",
        "home (123456789012 us-east-1) ok EKS permissions",
        "To test the Lambdas' roles and network, run `eks-vigil doctor --installation`.",
        "3 steps failed.",
    ];
    says(&mut doctor(&eks, &settings), 1, &phrases);
}

#[test]
fn nothing_to_test_is_not_a_pass() {
    let (eks, settings) = (Eks::start([]), config(EKS_ONLY));
    says(&mut doctor(&eks, &settings), 1, &["FAIL clusters no cluster was found", "--all-regions"]);
    eks.put(Cluster::new("prod").tagged("team", "web"));
    says(doctor(&eks, &settings).args(["prod", "prd"]), 1, &["no cluster prd was found", "ok EKS permissions"]);
    let elsewhere = Cluster::new("prod").located("222222222222", REGION).arn();
    says(doctor(&eks, &settings).arg(elsewhere), 1, &["FAIL role", "set role_name"]);
    says(
        doctor(&eks, &settings).env_remove("AWS_ACCESS_KEY_ID"),
        1,
        &["FAIL identity no AWS credentials", "--context"],
    );
}

#[test]
fn one_silence_is_explained_by_what_eks_says_of_the_endpoint() {
    let hole = BlackHole::start();
    let behind = |name, access: Value| {
        let cluster = Cluster::new(name).served_by(Endpoint::untrusted(hole.address()));
        cluster.with(|cluster| cluster.patch = json!({ "resourcesVpcConfig": access }))
    };
    let eks = Eks::start([
        behind("listed", json!({ "publicAccessCidrs": ["198.51.100.0/24"] })),
        behind("open", json!({})),
        behind("private", json!({ "endpointPublicAccess": false })),
    ]);
    let text = says(eks.command(VIGIL).arg("doctor"), 1, &["5 steps failed."]);
    let sections = text.split("\n\n").skip(1);
    for (section, cause) in sections.zip(["CIDR allow-list", "so a firewall", "The endpoint is private"]) {
        assert!(section.contains("no answer within") && section.contains(cause), "{section}");
        assert!(!section.contains("TLS"), "it stops at the first step that fails: {section}");
    }
}

#[test]
fn the_way_to_a_context_is_tested_step_by_step() {
    let not_tls = Eks::start([]);
    let at = |address| format!("https://{address}");
    let file = kubeconfig(&[
        ("closed", json!({ "server": at(refusing_address()) })),
        ("web", json!({ "server": at(not_tls.address()), "insecure-skip-tls-verify": true })),
        ("tunnel", json!({ "server": at(not_tls.address()), "proxy-url": format!("socks5://{}", refusing_address()) })),
        ("broken", json!({ "server": at(refusing_address()), "certificate-authority": "/nonexistent/ca.crt" })),
    ]);
    says(&mut through("doctor", &file, "closed"), 1, &["ok DNS", "FAIL TCP", "nothing listens on port"]);
    says(&mut through("doctor", &file, "web"), 1, &["ok TCP", "FAIL TLS what answered does not speak TLS"]);
    says(&mut through("doctor", &file, "tunnel"), 1, &["FAIL TCP the proxy", "proxy-url"]);
    says(&mut through("doctor", &file, "broken"), 1, &["FAIL kubeconfig", "/nonexistent/ca.crt"]);
    says(&mut through("scan", &file, "closed"), 2, &["eks-vigil doctor --context closed", "nothing could be read"]);
}

#[test]
fn a_mistake_about_the_kubeconfig_gets_one_line() {
    let (server, arn) = (json!({ "server": format!("https://{}", refusing_address()) }), Cluster::new("prod").arn());
    let file = kubeconfig(&[("staging", server.clone()), ("prod-old", server.clone()), (&arn, server)]);
    let garbled = config("users:\n- name: a\n  user: {token: made-up-secret\nclusters: [\n");
    for subcommand in ["scan", "doctor"] {
        let errors = [
            says(&mut through(subcommand, &file, "stagign"), 2, &["no context \"stagign\"", "nearest is \"staging\""]),
            says(&mut through(subcommand, &file, "prod"), 2, &[&format!("nearest is \"{arn}\"")]),
            says(&mut through(subcommand, &garbled, "a"), 2, &["is not a valid kubeconfig: see line"]),
            says(through(subcommand, &file, "a").env_remove("KUBECONFIG"), 2, &["no kubeconfig at /nonexistent/.kube"]),
            says(through(subcommand, &file, "a").args(["--kubeconfig", "/nonexistent/k"]), 2, &["cannot read"]),
            says(clean_command(VIGIL).args([subcommand, "--kubeconfig"]).arg(file.path()), 2, &["no current context"]),
        ];
        assert!(errors.iter().all(|it| it.lines().count() == 1 && !it.contains("made-up-secret")), "{errors:?}");
    }
}

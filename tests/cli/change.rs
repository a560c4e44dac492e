//! `--change`, from the file to the exit code. The core's tests have each ruling.

use eks_vigil_testbed::{Cluster, Eks, catalogue};
use serde_json::{Value, json};

use crate::check::{Folder, Ran};
use crate::scan::scan_with_kubernetes;

const SECRET: &str = "hunter2";

fn resource(kind: &str, actions: &[&str], before: Value, after: Value) -> Value {
    let change = json!({ "actions": actions, "before": before, "after": after, "after_unknown": {} });
    json!({ "address": format!("{kind}.{SECRET}"), "mode": "managed", "type": kind, "change": change })
}

fn bump(to: &str) -> Value {
    let before =
        json!({ "name": "prod", "arn": Cluster::new("prod").arn(), "version": "1.34", "tags": { "key": SECRET } });
    resource("aws_eks_cluster", &["update"], before, json!({ "name": "prod", "version": to }))
}

fn plan(mut resources: Vec<Value>) -> String {
    resources.push(resource("aws_db_instance", &["create"], Value::Null, json!({ "password": SECRET, "version": 8 })));
    json!({ "format_version": "1.2", "variables": { "key": SECRET }, "resource_changes": resources }).to_string()
}

fn check(content: impl AsRef<[u8]>, format: &str) -> Ran {
    let folder = Folder::new();
    Cluster::new("prod").save(&folder.path("prod"));
    let ran = folder.write("plan.json", content).run(&["prod", "--change=plan.json", "--format", format]);
    assert!(!ran.stdout.contains(SECRET) && !ran.stderr.contains(SECRET), "{}{}", ran.stdout, ran.stderr);
    ran
}

#[test]
fn every_format_gives_the_verdict_and_none_a_secret() {
    for format in ["table", "json", "markdown", "csv", "junit", "html"] {
        let refused = check(plan(vec![bump("1.36")]), format);
        assert!(refused.code == 1 && refused.stdout.contains("Go to 1.35"), "{format}: {}", refused.stdout);
    }
    assert_eq!([plan(vec![bump("1.35")]), plan(Vec::new())].map(|plan| check(plan, "table").code), [0, 0]);
    let utf16: Vec<_> =
        format!("\u{feff}{}", plan(vec![bump("1.36")])).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(check(utf16, "table").code, 1);
}

#[test]
fn a_cluster_that_moves_to_another_address_is_replaced_and_one_that_was_not_read_is_unknown() {
    let mut old = bump("1.34");
    (old["change"]["actions"], old["change"]["after"]) = (json!(["delete"]), Value::Null);
    let new = resource("aws_eks_cluster", &["create"], Value::Null, json!({ "name": "prod", "version": "1.34" }));
    assert!(check(plan(vec![new, old]), "table").stdout.contains("destroyed"));
    let elsewhere = plan(vec![bump("1.35")]).replace("us-east-1", "eu-west-1");
    assert_eq!(check(elsewhere, "table").code, 3);
}

#[test]
fn only_a_data_source_is_passed_over() {
    let with_mode = |mode: &str| check(plan(vec![bump("1.36")]).replace("managed", mode), "table").code;
    assert_eq!(["data", "Managed", ""].map(with_mode), [0, 1, 1]);
}

#[test]
fn what_is_no_plan_is_refused_with_the_way_to_one() {
    let damaged = plan(vec![resource("aws_eks_addon", &["update"], json!(SECRET), Value::Null)]);
    let state = json!({ "format_version": "1.0", "values": {} }).to_string();
    for (content, said) in [
        ("PK\x03\x04", "terraform show -json plan.json >"),
        (&state, "saved with -out"),
        (SECRET, "not the output"),
        (&damaged, "unexpected form"),
    ] {
        let ran = check(content, "table");
        assert!(ran.code == 2 && ran.stderr.contains(said), "{}", ran.stderr);
    }
}

#[test]
fn scan_finds_the_cluster_and_the_catalogues_that_the_change_names() {
    let (eks, folder) = (Eks::start([Cluster::new("prod"), Cluster::new("bystander")]), Folder::new());
    let scan = |resources| {
        folder.write("plan.json", plan(resources));
        let change = format!("--change={}", folder.path("plan.json").display());
        scan_with_kubernetes(&eks, &["--no-kubernetes", &change]).output().unwrap().status.code()
    };
    let driver = |cluster: &str, version: &str| {
        let after = json!({ "cluster_name": cluster, "addon_name": "aws-ebs-csi-driver", "addon_version": version });
        resource("aws_eks_addon", &["create"], Value::Null, after)
    };
    let new =
        |version| resource("aws_eks_cluster", &["create"], Value::Null, json!({ "name": "fresh", "version": version }));
    let listed = catalogue::default_version("aws-ebs-csi-driver", "1.34");
    assert_eq!([scan(vec![driver("prod", &listed)]), scan(vec![driver("prod", "v0.1.0")])], [Some(0), Some(1)]);
    assert_eq!([scan(vec![new("1.34"), driver("fresh", &listed)]), scan(vec![new("1.60")])], [Some(0), Some(1)]);
    // Without Kubernetes, the plan cannot tell.
    assert_eq!([scan(vec![bump("1.35")]), scan(vec![driver("missing", &listed)])], [Some(3); 2]);
}

//! A damaged or partial file is named, and is never taken for a complete listing.

use eks_vigil_testbed::Cluster;
use serde_json::{Value, json};

use super::{
    Folder, drifted,
    forms::{WIDE, yaml},
};

/// The one failure is that of the source: nothing that the file lacks is taken to be missing from the cluster.
#[track_caller]
fn assert_only_fails(file: &str, content: &str, source: &str, words: &str) {
    let ran = Folder::of(&Cluster::new("prod")).write(file, content).check();
    let error = ran.field("sources", source, "error");
    assert!(error.contains(file) && error.contains(words), "{file}: {error}");
    assert!(ran.failures().iter().all(|failure| failure.starts_with("source-unavailable")), "{:?}", ran.failures());
    assert_eq!(ran.code, 3);
}

fn document(file: &str) -> Value {
    Cluster::new("prod").saved_documents().into_iter().find(|(name, _)| name == file).unwrap().1
}

fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.rsplit_once(mark).unwrap().0
}

#[test]
fn any_file_cut_off_fails_its_source_and_raises_no_other_alarm() {
    for (file, source) in [
        ("describe-cluster.json", "cluster"),
        ("list-addons.json", "addons"),
        ("describe-addon-coredns.json", "addons"),
        ("list-nodegroups.json", "nodegroups"),
        ("describe-nodegroup-web.json", "nodegroups"),
        ("describe-cluster-versions.json", "version-catalogue"),
        ("describe-addon-versions.json", "addon-catalogue"),
        ("nodes.json", "nodes"),
        ("workloads.json", "workloads"),
    ] {
        let text = format!("{:#}", document(file));
        for tenths in [5, 7, 9] {
            assert_only_fails(file, text.get(..text.len() * tenths / 10).unwrap(), source, "is cut off");
        }
    }
}

#[test]
fn yaml_and_tables_that_were_cut_are_known_by_what_they_lack() {
    let items = yaml(&json!({ "items": document("workloads.json")["items"] }));
    assert_only_fails(
        "workloads.json",
        &format!("apiVersion: v1\n{}", before(&items, "  status:")),
        "workloads",
        "is cut off",
    );
    let cluster = yaml(&document("describe-cluster.json")).replace("  version:", "  cut:");
    assert_only_fails("describe-cluster.json", &cluster, "cluster", "missing field `version`");
    let healthy = WIDE.replace("1.30", "1.34").replace("Linux 2   ", "Linux 2023");
    assert_only_fails("nodes.json", before(&healthy, "6.15-eks"), "nodes", "is cut off");

    let ran = Folder::of(&Cluster::new("prod")).write("list-nodegroups.json", "nodegroups:\n- system\n- web").check();
    assert!(ran.notes().contains("list-nodegroups.json does not end in a line break"));
}

#[test]
fn what_comes_before_a_cut_is_still_judged() {
    let cluster = drifted("prod").with(|cluster| cluster.pools.reverse());
    let folder = Folder::of(&cluster);
    let ran = folder.write("nodes.json", before(&folder.read("nodes.json"), "kubeletVersion")).check();
    assert_eq!((ran.code, ran.verdicts()["node-skew karpenter/spot"].as_str()), (1, "critical"));
}

#[test]
fn one_page_of_a_list_is_not_the_list() {
    for token in ["nextToken", "NextToken"] {
        assert_only_fails(
            "list-addons.json",
            &json!({ "addons": ["coredns"], token: "a" }).to_string(),
            "addons",
            "nextToken",
        );
    }
    let page = json!({ "apiVersion": "v1", "kind": "NodeList", "metadata": { "continue": "a" }, "items": [] });
    assert_only_fails("nodes.json", &page.to_string(), "nodes", "continue");
}

#[test]
fn an_error_message_fails_the_source_that_it_names() {
    let denied = "\nAn error occurred (AccessDeniedException) when calling the ListAddons operation: no\n";
    assert_only_fails("list-addons.json", denied, "addons", "AccessDeniedException");
    let forbidden = "Error from server (Forbidden): daemonsets.apps is forbidden: User \"a\" cannot list\n";
    assert_only_fails("workloads.json", forbidden, "workloads", "Forbidden");
    let status = json!({ "kind": "Status", "status": "Failure", "message": "nodes is forbidden: no" });
    assert_only_fails("nodes.json", &status.to_string(), "nodes", "forbidden");
    assert_only_fails("nodes.json", "$ kubectl get nodes\nUnable to connect to the server: EOF\n", "nodes", "Unable");
}

#[test]
fn a_field_that_cannot_be_read_is_named() {
    let versions =
        json!({ "clusterVersions": [{ "clusterVersion": "1.34", "endOfStandardSupportDate": "02/12/2026" }] });
    assert_only_fails("describe-cluster-versions.json", &versions.to_string(), "version-catalogue", "02/12/2026");
    let elided = format!("{:#}", document("nodes.json")).replacen("\"status\": {", "...", 1);
    assert_only_fails("nodes.json", &elided, "nodes", "is not valid JSON at line");
}

#[test]
fn an_item_whose_kind_is_damaged_is_not_taken_as_absent() {
    for (file, source, key, value) in [
        ("nodes.json", "nodes", "kind", json!("NODE")),
        ("nodes.json", "nodes", "kind", json!("Node\u{a0}")),
        ("workloads.json", "workloads", "kind", json!("Daemonset")),
        ("workloads.json", "workloads", "kind", Value::Null),
        ("workloads.json", "workloads", "apiVersion", json!("APPS/V1")),
    ] {
        let mut items = document(file)["items"].as_array().unwrap().clone();
        items[0][key] = value;
        assert_only_fails(file, &super::list(items), source, "kind cannot be read");
    }
    let mut typed = document("nodes.json");
    (typed["kind"], typed["items"][0]["kind"]) = (json!("NodeList"), json!("Nod"));
    assert_only_fails("nodes.json", &typed.to_string(), "nodes", "kind cannot be read");
}

#[test]
fn items_of_other_kinds_leave_a_list_complete() {
    let mut items = document("workloads.json")["items"].as_array().unwrap().clone();
    for (version, kind) in [("v1", "Service"), ("longhorn.io/v1beta2", "Node"), ("acme.example/v1", "VPC")] {
        items.push(json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "other" } }));
    }
    let ran = Folder::of(&Cluster::new("prod")).write("workloads.json", super::list(items)).check();
    assert_eq!((ran.code, ran.field("sources", "workloads", "state").as_str()), (0, "ok"));
}

#[test]
fn a_fault_that_names_no_source_still_makes_the_report_incomplete() {
    let nodes = format!("{:#}", document("nodes.json"));
    for (content, words) in [
        ("", "is empty"),
        ("{\n  \"apiVersion\": \"v1\",\n  \"items\": [", "is cut off"),
        ("error: You must be logged in to the server (Unauthorized)\n", "must be logged in"),
        (nodes.split_once("\"status\"").unwrap().1, "start is missing"),
        ("clientVersion:\n\tmajor: 1\n---\n{\"insights\": []}\n", "is not valid YAML at line 2"),
        ("{'addons': [], 'ResponseMetadata': {}}", "json.dumps"),
    ] {
        let ran = Folder::of(&Cluster::new("prod")).write("nodes.json", content).check();
        let error = ran.report()["errors"][0]["message"].to_string();
        assert!(error.contains("nodes.json") && error.contains(words), "{words}: {error}");
        assert_eq!((ran.code, ran.field("sources", "nodes", "state").as_str()), (3, "off"), "{words}");
    }
}

#[test]
fn the_empty_list_that_kubectl_prints_when_refused_is_not_a_cluster_without_nodes() {
    let ran = Folder::of(&Cluster::new("prod")).write("nodes.json", super::list([])).check();
    assert_eq!((ran.failures(), ran.field("sources", "nodes", "state").as_str()), (vec![], "off"));
    assert!(ran.notes().contains("nodes.json is an empty list"));
}

#[test]
fn input_beyond_a_limit_is_refused() {
    let bomb: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    let folder = Folder::new();
    for (content, words) in [
        ("[".repeat(100_000), "nested deeper"),
        (format!("a: {}", "[".repeat(100_000)), "nested deeper"),
        ("- ".repeat(100_000), "nested deeper"),
        (format!("a0: &a0 x\n{bomb}"), "aliases"),
        (
            json!({ "kind": "Node", "padding": "x".repeat(17 << 20) }).to_string(),
            "object larger than the limit of 16 MiB",
        ),
    ] {
        folder.write("file", content).check().assert_refused(&["./file", words]);
    }
    // A sparse file: its size is refused before it is read.
    folder.write("file", " ".repeat(5000));
    std::fs::File::options().write(true).open(folder.path("file")).unwrap().set_len((1 << 30) + 1).unwrap();
    folder.check().assert_refused(&["larger than the limit of 1024 MiB"]);
}

//! The saved snapshot, and the reports that programs read.

use eks_vigil_testbed::{checkout, clean_command, released};
use serde_json::Value;

use crate::check::{Folder, Ran};

const SILENCE: &str =
    "[[silence]]\nrule = 'node-skew'\nsubject = 'nodegroup/web'\nreason = 'planned'\nuntil = 2126-01-01\n";

/// A snapshot is judged as of its scan, so today's date plays no part.
fn check(paths: &[&str], config: &str, args: &[&str]) -> Ran {
    let folder = Folder::new();
    folder.write("vigil.toml", config);
    let mut command = clean_command(env!("CARGO_BIN_EXE_eks-vigil"));
    command.arg("check").args(paths.iter().map(|path| released::path(path)));
    command.arg("--config").arg(folder.path("vigil.toml")).args(args).output().unwrap().into()
}

fn check_scan(args: &[&str]) -> Ran {
    check(&["e2743bd/snapshot"], &(released::text("e2743bd/extensions.toml") + SILENCE), args)
}

fn check_bucket(args: &[&str]) -> Value {
    let files =
        ["prod", "edge"].map(|it| format!("e9131e8/bucket/snapshots/123456789012/us-east-1/{it}.snapshot.json"));
    let args = [&["--format=json", "--now=2026-12-30T04:00:00Z"], args].concat();
    check(&files.each_ref().map(String::as_str), "", &args).report()
}

#[track_caller]
fn entry<'a>(list: &'a Value, fields: &[(&str, &str)]) -> &'a Value {
    let mut entries = list.as_array().unwrap().iter();
    let found = entries.find(|entry| fields.iter().all(|(field, value)| entry[field] == *value));
    found.unwrap_or_else(|| panic!("no {fields:?} in {list}"))
}

#[track_caller]
fn assert_results(cluster: &Value, list: &str) {
    for row in released::rows(list) {
        let result = entry(&cluster["results"], &[("rule", &row[0]), ("subject", &row[1])]);
        let said = format!("{} {}", result["message"], result["fix"]);
        assert!(result["outcome"] == row[2] && row[3..].iter().all(|data| said.contains(data)), "{row:?}: {result}");
    }
}

#[test]
fn every_source_of_a_saved_snapshot_shows_in_the_results() {
    let (scan, bucket) = (check_scan(&["--format=json"]).report(), check_bucket(&[]));
    let [of_scan, of_bucket] = [&scan, &bucket].map(|report| entry(&report["clusters"], &[("name", "prod")]));
    for source in released::rows("sources.txt").concat() {
        let states = [of_scan, of_bucket].map(|prod| &entry(&prod["sources"], &[("name", &source)])["state"]);
        assert!(states.iter().any(|state| *state == "ok"), "{source}: {states:?}");
    }
    for rule in released::rows("rules.txt").concat() {
        entry(&of_scan["results"], &[("rule", &rule)]);
    }
    assert_results(of_scan, "e2743bd/snapshot-results.txt");
    assert_results(of_bucket, "e9131e8/snapshot-results.txt");

    let locked = entry(&scan["clusters"], &[("name", "locked")]);
    entry(&locked["sources"], &[("name", "cluster"), ("state", "failed")]);
    let edge = entry(&bucket["clusters"], &[("name", "edge")]);
    entry(&edge["results"], &[("rule", "node-skew"), ("subject", "karpenter/spot"), ("outcome", "fail")]);
}

#[test]
fn the_json_report_has_its_fields() {
    // This one is outside EKS, and has notes on what else to save.
    let bare_metal = checkout().join("tests/fixtures/saved/bare-metal.yaml");
    let earlier = format!("--since={}", released::path("e2743bd/snapshot").display());
    let reports = [
        check_scan(&["--format=json", "--target-version=1.35"]).report(),
        check_bucket(&["--target-version=1.35"]),
        check_bucket(&["--expect-version=1.34", &earlier]),
        // No released snapshot has every source that is needed today.
        Folder::of(&eks_vigil_testbed::Cluster::new("prod")).run(&[".", "--format=json"]).report(),
        Folder::new().run(&[bare_metal.to_str().unwrap(), "--format=json"]).report(),
    ];
    released::assert_fields("report-fields.txt", &reports);
}

/// New columns go at the end, since a reader may count them.
#[test]
fn the_csv_report_has_its_columns_in_order() {
    let csv = check_scan(&["--format=csv"]).stdout;
    let header = Vec::from_iter(csv.lines().next().unwrap().split(',').map(str::to_owned));
    assert!(header.starts_with(&released::rows("csv-columns.txt").concat()), "{header:?}");
    let row =
        "prod,123456789012,us-east-1,1.34,result,node-skew,nodegroup/web,fail,warning,2126-01-01T00:00:00Z,planned,";
    assert!(csv.lines().any(|line| line.starts_with(row)), "{csv}");
}

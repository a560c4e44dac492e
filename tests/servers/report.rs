//! The snapshots that `check` keeps in S3, through the command and the report function.

use eks_vigil_backend::S3Bucket;
use eks_vigil_engine::ports::{Bucket, PortError};
use eks_vigil_testbed::{ACCOUNT, REGION, events};
use serde_json::Value;

use crate::watched::*;

fn run(prod: &Watched, args: &[&str]) -> (Option<i32>, Value) {
    let output = prod.installation.command("eks-vigil").args(args).arg("--format=json").output().unwrap();
    let report = serde_json::from_slice(&output.stdout);
    (output.status.code(), report.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))))
}

#[test]
fn after_a_sweep_report_says_what_scan_says_and_reads_no_cluster() {
    let mut prod = Watched::start();
    prod.installation.add_bucket("vigil");
    prod.installation.configure("[[override]]\nack_groups = []\n");
    prod.change(fall_four_minors_behind);
    prod.sweep();
    for question in ["--strict", "--expect-version=1.34", "--target-version=1.35"] {
        let (scan_code, scan) = run(&prod, &["scan", "--updates", question]);
        prod.eks.take_calls();
        let (report_code, report) = run(&prod, &["report", question]);
        assert!(prod.eks.take_calls().is_empty());
        assert_eq!((report_code, &report["summary"]), (scan_code, &scan["summary"]));
        for part in ["results", "pools", "addons", "coverage", "upgrade", "plan"] {
            assert_eq!(report["clusters"][0][part], scan["clusters"][0][part], "{question} {part}");
        }
    }
    let without_table =
        prod.installation.command("eks-vigil").env_remove("VIGIL_TABLE").args(["report", "pr*"]).output().unwrap();
    assert_eq!(without_table.status.code(), Some(1), "{without_table:?}");

    let silence = ["silence", "prod", "--for=1h", "--reason=Rolling it"];
    assert!(prod.installation.command("eks-vigil").args(silence).output().unwrap().status.success());
    let (code, report) = run(&prod, &["report"]);
    assert!(code == Some(0) && report.to_string().contains("\"by\":"), "{report}");
    assert_eq!(run(&prod, &["report", "--fail-on=never", "--now=2100-01-01T00:00:00Z"]).0, Some(3));

    let snapshot = format!("vigil/snapshots/{ACCOUNT}/{REGION}/prod.snapshot.json");
    assert_eq!(prod.installation.moto.s3("GET", &snapshot, String::new()).0, 200);
    prod.eks.remove("prod");
    prod.sweep();
    assert_eq!(prod.installation.moto.s3("GET", &snapshot, String::new()).0, 404);
}

#[test]
fn a_sweep_that_finds_no_change_writes_no_snapshot() {
    let mut prod = Watched::start();
    prod.installation.add_bucket("vigil");
    prod.sweep();
    let snapshot = format!("vigil/snapshots/{ACCOUNT}/{REGION}/prod.snapshot.json");
    prod.installation.moto.s3("PUT", &snapshot, "untouched".into());
    prod.sweep();
    assert_eq!(prod.installation.moto.s3("GET", &snapshot, String::new()).1, "untouched");
    prod.change(fall_four_minors_behind);
    prod.sweep();
    assert!(prod.installation.moto.s3("GET", &snapshot, String::new()).1.contains("1.30"));
}

#[test]
fn the_function_leaves_its_files_its_metrics_and_one_digest() {
    let eks = eks_vigil_testbed::Eks::start([eks_vigil_testbed::Cluster::new("prod").with(fall_four_minors_behind)]);
    let mut installation = install_without_kubernetes(&eks, "[[route]]\nname = 'default'\nkinds = ['digest']");
    assert!(installation.start_report().err().unwrap().contains("VIGIL_BUCKET"));
    installation.add_bucket("vigil");
    installation.handle(&events::sweep());
    let mut report = installation.start_report().unwrap();
    for _ in 0..2 {
        report.invoke(&events::sweep()).unwrap_or_else(|error| panic!("{error}\n{}", report.log()));
    }
    let digest = only(installation.take_alerts(), "digest", "info");
    let page = digest.body.split("Report: s3://").nth(1).unwrap().lines().next().unwrap();
    for path in [page, "vigil/reports/latest.html", "vigil/reports/latest.json", "vigil/reports/latest.csv"] {
        assert!(installation.moto.s3("GET", path, String::new()).1.contains("nodegroup/web"), "{path}");
    }
    let clusters = installation.moto.metric("Clusters", &[("Deployment", "default"), ("Version", "1.34")]);
    assert_eq!((clusters.maximum, total(&installation, "ReportsCompleted")), (1.0, 2.0));
}

#[tokio::test]
async fn a_large_file_goes_in_parts_and_a_broken_one_replaces_nothing() {
    let moto = eks_vigil_testbed::Moto::start();
    moto.s3("PUT", "vigil", String::new());
    let credentials = aws_credential_types::Credentials::new("test", "test", None, None, "test");
    let sdk = aws_config::SdkConfig::builder()
        .behavior_version(aws_config::BehaviorVersion::latest())
        .region(aws_config::Region::new(REGION))
        .endpoint_url(moto.url())
        .credentials_provider(aws_credential_types::provider::SharedCredentialsProvider::new(credentials));
    let bucket = S3Bucket::new(&eks_vigil_aws::Aws::new(sdk.build(), None).unwrap(), "vigil");
    let (keys, lines) =
        (["a.csv", "b.csv"].map(String::from), || (0..14).map(|number| format!("{number:x}").repeat(1 << 20)));

    bucket.write_pieces(&keys, Box::new(lines().map(Ok))).await.unwrap();
    let broken = lines().skip(1).map(Ok).chain([Err(PortError::new("rendering", "made up"))]);
    assert!(bucket.write_pieces(&keys, Box::new(broken)).await.is_err());
    for key in keys {
        assert!(moto.s3("GET", &format!("vigil/{key}"), String::new()).1 == lines().collect::<String>());
    }
}

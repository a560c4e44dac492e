//! `demo`, with no credentials, network or files.

use std::process::Command;

fn demo(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_eks-vigil")).env_clear().arg("demo").args(args).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn follows_an_upgrade_from_its_start_to_the_last_resolution() {
    let output = demo(&[]);
    let mut rest = output.as_str();
    for expected in [
        "PLATFORM",
        "1 self-managed  3 minors",
        "eks.18 (-2)",
        "[WARNING] prod: addon-not-managed kube-proxy",
        "checks, 0 messages",
        "blocker The budget shop/cart",
        "EKS Cluster Update Started",
        "9 checks, 0 messages",
        "[CRITICAL] prod: upgraded 1.34 to 1.35",
        "Broke since the upgrade",
        "workload-down: deployment/shop/checkout",
        "Fix:",
        "NodeSkew=4",
        "the upgrade is not complete",
        "[RESOLVED] prod: node-skew karpenter/batch",
        "Not announced. Its grace period",
        "upgrade to 1.35 complete, nothing left to do",
        "NodeSkew=0",
        "the upgrade is complete",
    ] {
        rest =
            rest.split_once(expected).unwrap_or_else(|| panic!("{expected:?} is missing or out of order:\n{output}")).1;
    }
    assert_eq!(output.lines().filter(|line| line.starts_with("SNS ")).count(), 4);
}

#[test]
fn is_plain_text_that_fits_the_screen_and_is_the_same_every_time() {
    let output = demo(&["--full"]);
    assert_eq!(output.matches("Sent by eks-vigil").count(), 4);
    // One word of a command cannot be broken.
    let is_too_long = |line: &str| line.chars().count() > 100 && line.split_whitespace().count() > 2;
    assert_eq!(output.lines().find(|line| is_too_long(line) || line.contains('\x1b')), None);
    assert_eq!(output, demo(&["--full"]));
}

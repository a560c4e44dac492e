//! The same requests made by curl over the same wires, with no signing, parsing or judging.

use std::fmt::Write;
use std::fs;
use std::time::Duration;

use eks_vigil_testbed::{ACCESS_KEY, Call, KubeApi};
use tempfile::NamedTempFile;

use crate::measure::{self, Measurement, median};
use crate::rig::Rig;

/// As many as the product keeps in flight.
const AT_ONCE: usize = 52;

/// What no checker can avoid: `DescribeCluster` gives the endpoint, and only then can the nodes be paged through.
pub fn cluster(rig: &Rig, calls: &[Call], paths: &[String]) -> Duration {
    let authority = NamedTempFile::new().expect("create a file");
    fs::write(authority.path(), rig.endpoint().ca_pem).expect("write the CA");
    let describe = calls.iter().find(|call| call.action == "DescribeCluster").expect("a DescribeCluster");
    let mut requests = vec![of_aws(rig, describe)];
    for page in paths.iter().filter(|path| path.starts_with("/api/v1/nodes")) {
        requests.push(vec![
            ("url", rig.endpoint().url + page),
            ("cacert", authority.path().display().to_string()),
            ("oauth2-bearer", KubeApi::USER_TOKEN.into()),
            ("header", "Accept-Encoding: gzip".into()),
            ("header", "Accept: application/json;as=Table;v=v1;g=meta.k8s.io".into()),
        ]);
    }
    median(rig.settings.runs, || curl(rig, &requests, &[])).time
}

/// The AWS calls alone, in no order.
pub fn fleet(rig: &Rig, calls: &[Call]) -> Duration {
    let requests = Vec::from_iter(calls.iter().map(|call| of_aws(rig, call)));
    curl(rig, &requests, &["--parallel", "--parallel-immediate", "--parallel-max", &AT_ONCE.to_string()]).time
}

type Request = Vec<(&'static str, String)>;

fn of_aws(rig: &Rig, call: &Call) -> Request {
    let credential = format!("Credential={ACCESS_KEY}/20260101/{}/{}/aws4_request", call.region, call.service);
    let mut request = vec![
        ("url", rig.to_eks.url() + &call.target),
        ("cacert", rig.certificate.file().display().to_string()),
        ("header", format!("Authorization: {credential}")),
    ];
    request.extend((call.method == "POST").then(|| ("data", format!("Action={}", call.action))));
    request
}

fn curl(rig: &Rig, requests: &[Request], options: &[&str]) -> Measurement {
    let section = |request: &Request| {
        let mut text = "fail\ngloboff\noutput = /dev/null\n".to_owned();
        request.iter().for_each(|(key, value)| writeln!(text, "{key} = \"{value}\"").expect("write to a string"));
        text
    };
    let config = NamedTempFile::new().expect("create a file");
    fs::write(config.path(), Vec::from_iter(requests.iter().map(section)).join("next\n")).expect("write the requests");
    let (measurement, output) = measure::process(rig, "curl", |curl| {
        curl.args(["--no-progress-meter", "--fail-early"]).args(options).arg("--config").arg(config.path())
    });
    assert!(output.status.success(), "curl failed: {}", String::from_utf8_lossy(&output.stderr));
    measurement
}

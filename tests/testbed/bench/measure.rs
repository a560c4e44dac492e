//! Timing a process, and the floors that it is compared with.

use std::ffi::OsStr;
use std::fs;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use eks_vigil_testbed::{ACCESS_KEY, Call, Eks, HttpClient, block_on, tool};
use futures::{StreamExt, stream};
use http::Request;
use tempfile::NamedTempFile;

#[derive(Default)]
pub struct Measurement {
    pub time: Duration,
    pub cpu: Duration,
    pub peak_kib: u64,
    pub calls: Vec<Call>,
    pub kubernetes_bytes: Option<usize>,
}

impl Measurement {
    pub fn peak_megabytes(&self) -> f64 {
        self.peak_kib as f64 * 1024.0 / 1e6
    }
}

/// The measurement with the median time.
pub fn median(runs: u8, mut measure: impl FnMut() -> Measurement) -> Measurement {
    let mut all: Vec<_> = (0..runs).map(|_| measure()).collect();
    all.sort_by_key(|measurement| measurement.time);
    all.swap_remove(all.len() / 2)
}

/// Runs a program from start to exit. Its AWS calls are left in the stand-in's log.
pub fn process(
    eks: &Eks,
    program: impl AsRef<OsStr>,
    set_up: impl FnOnce(&mut Command) -> &mut Command,
) -> (Measurement, Output) {
    // Linux counts the memory of whoever starts a program into its peak, so the small GNU time stands between.
    let report = NamedTempFile::new().expect("create a file");
    let mut command = eks.command(tool("time"));
    set_up(command.args(["--quiet", "--format=%M %U %S", "--output"]).arg(report.path()).arg(program));
    let started = Instant::now();
    let output = command.output().expect("run GNU time");
    let time = started.elapsed();
    let report = fs::read_to_string(report.path()).expect("read the report of GNU time");
    let figures = Vec::from_iter(report.split_whitespace().filter_map(|figure| figure.parse::<f64>().ok()));
    let [peak_kib, user, system] = figures[..] else { panic!("GNU time reported {report:?}") };
    let cpu = Duration::from_secs_f64(user + system);
    (Measurement { time, cpu, peak_kib: peak_kib as u64, ..Measurement::default() }, output)
}

/// How long these calls take as bare requests, `at_once` at a time: no signing, no parsing and no order.
pub fn bare_requests(eks: &Eks, calls: &[Call], at_once: usize) -> Duration {
    let request = |call: &Call| {
        let credential = format!("Credential={ACCESS_KEY}/20260101/{}/{}/aws4_request", call.region, call.service);
        let request = Request::builder().method(call.method.as_str()).uri(eks.url() + &call.target);
        let body = if call.service == "sts" { "Action=GetCallerIdentity" } else { "" };
        request.header("authorization", credential).body(body.to_owned()).expect("a valid request")
    };
    let requests: Vec<_> = calls.iter().map(request).collect();
    let (client, started) = (HttpClient::default(), Instant::now());
    block_on(stream::iter(requests).for_each_concurrent(at_once, move |request| {
        let answer = client.clone().send(request);
        async { assert_eq!(answer.await.expect("reach the stand-in").0, 200) }
    }));
    let time = started.elapsed();
    eks.take_calls();
    time
}

//! The Lambda functions, each held to the CPU of its memory setting. moto answers for SQS, DynamoDB, SNS, CloudWatch
//! and S3, behind TLS and a round trip like the stand-in.

use std::time::{Duration, Instant};

use eks_vigil_testbed::{Cluster, Delivery, Installation, Lambda, Meter, events};

use crate::clusters::is_catalogue;
use crate::floor;
use crate::measure::{Measurement, median};
use crate::results::{Results, Target};
use crate::rig::{Remote, Rig};

/// The Terraform module's settings.
pub const CHECK_MEGABYTES: f64 = 128.0;
pub const DISPATCH_MEGABYTES: f64 = 256.0;
pub const REPORT_MEGABYTES: f64 = 512.0;
pub const LARGEST_BATCH: usize = 10;
/// What the module makes of its default of ten checks at once.
pub const INVOCATIONS: usize = 2;
pub const BATCH: usize = 5;

/// The product's shortest timeouts: for connecting to AWS, and for one attempt at a call.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const CALL_TIMEOUT: Duration = Duration::from_secs(6);

pub struct Deployed<'a> {
    rig: &'a Rig<'a>,
    pub installation: Installation,
    pub meter: Meter,
    remotes: Vec<Remote>,
}

impl<'a> Deployed<'a> {
    pub fn start(rig: &'a Rig, clusters: Vec<Cluster>) -> Self {
        rig.eks.replace_all(clusters);
        let mut installation = Installation::start(&rig.settings.binaries(), &rig.eks);
        installation.add_bucket("vigil");
        installation.environment.extend(rig.environment());
        let (meter, mut remotes) = (Meter::before(installation.moto.address()), Vec::new());
        for variable in [
            "AWS_ENDPOINT_URL_SQS",
            "AWS_ENDPOINT_URL_DYNAMODB",
            "AWS_ENDPOINT_URL_CLOUDWATCH",
            "AWS_ENDPOINT_URL_SNS",
            "AWS_ENDPOINT_URL_S3",
        ] {
            let remote = Remote::new(meter.address(), &rig.certificate, rig.settings);
            installation.environment.push((variable, remote.url()));
            remotes.push(remote);
        }
        Self { rig, installation, meter, remotes }
    }

    pub fn check(&self) -> Lambda {
        self.installation.start_check().expect("check starts").with_memory(CHECK_MEGABYTES)
    }

    pub fn dispatch(&self) -> Lambda {
        self.installation.start_dispatch().expect("dispatch starts").with_memory(DISPATCH_MEGABYTES)
    }

    pub fn report(&self) -> Lambda {
        self.installation.start_report().expect("report starts").with_memory(REPORT_MEGABYTES)
    }

    /// The jobs of a sweep of one account.
    pub fn jobs(&self) -> Vec<Delivery> {
        self.dispatch().invoke(&events::sweep()).expect("a sweep");
        self.installation.moto.take_all(&self.installation.jobs)
    }

    pub fn deliver(&self, batch: &[Delivery], function: &mut Lambda) -> Measurement {
        self.measure(function, |function| Installation::deliver(batch, function))
    }

    pub fn invoke(&self, event: &serde_json::Value, function: &mut Lambda) -> Measurement {
        self.measure(function, |function| drop(function.invoke(event).expect("an answer")))
    }

    fn measure(&self, function: &mut Lambda, invoke: impl FnOnce(&mut Lambda)) -> Measurement {
        self.rig.watch(|| {
            let (earlier_cpu, started) = (function.cpu_time(), Instant::now());
            invoke(function);
            let (time, cpu) = (started.elapsed(), function.cpu_time().saturating_sub(earlier_cpu));
            Measurement { time, cpu, peak_kib: function.peak_memory(), ..Measurement::default() }
        })
    }

    pub fn total(&self, metric: &str) -> f64 {
        self.installation.moto.metric(metric, &[("Deployment", "default")]).sum
    }

    pub fn assert_complete(&self, checks: usize) {
        let totals = ["ChecksCompleted", "FailedSources", "SnapshotErrors"].map(|metric| self.total(metric));
        assert_eq!(totals, [checks as f64, 0.0, 0.0], "checks completed, sources failed, snapshots lost");
    }

    /// With AWS, since the last call.
    fn longest_handshake(&self) -> Duration {
        let remotes = self.remotes.iter().chain([&self.rig.to_eks, &self.rig.to_ec2]);
        remotes.map(|remote| remote.wire.take_traffic().longest_handshake).max().unwrap_or_default()
    }
}

pub fn cold_start(rig: &Rig, results: &mut Results) {
    let clusters = rig.typical_clusters(LARGEST_BATCH);
    let (scan, paths) = rig.scan_one(&clusters[0]);
    let floor = ("DescribeCluster, then the nodes", floor::cluster(rig, &scan.calls, &paths));
    for count in [1, LARGEST_BATCH] {
        let deployed = Deployed::start(rig, clusters[..count].to_vec());
        let (jobs, mut check) = (deployed.jobs(), deployed.check());
        let start_cpu = check.cpu_time();
        deployed.longest_handshake();
        let first = deployed.deliver(&jobs, &mut check);
        let handshake = deployed.longest_handshake().max(first.kubernetes.longest_handshake);
        let warm = median(rig.settings.runs, || deployed.deliver(&jobs, &mut check));
        deployed.assert_complete(count * (1 + usize::from(rig.settings.runs)));

        let name = format!("check function, batch of {count}");
        results.measured(&format!("{name}, cold"), &first, floor);
        results.measured(&format!("{name}, warm"), &warm, floor);
        let mut figure = |label: &str, value, target| results.figure(&format!("{name}: {label}"), value, target);
        let percent = |time: Duration, timeout| 100.0 * time.div_duration_f64(timeout);
        figure("CPU until it asks for work, ms", start_cpu.as_secs_f64() * 1e3, Target::None);
        figure("longest cold handshake, % of its timeout", percent(handshake, CONNECT_TIMEOUT), Target::Under(50.0));
        // No call can have taken longer than the invocation, which for a batch says too little.
        let timeout = if count == 1 { CALL_TIMEOUT } else { Installation::CHECK_TIMEOUT };
        figure(&format!("cold invocation, % of {timeout:?}"), percent(first.time, timeout), Target::Under(50.0));
        let own_calls = warm.calls.iter().filter(|call| !is_catalogue(call)).count();
        figure("EKS and EC2 calls a cluster when warm", own_calls as f64 / count as f64, Target::AtMost(13.0));
        figure("catalogue calls when warm", (warm.calls.len() - own_calls) as f64, Target::AtMost(0.0));
    }
}

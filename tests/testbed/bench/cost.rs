//! A month of 1,000 clusters, priced from the time, calls and logs of a tenth of that fleet.

use std::collections::BTreeMap;

use eks_vigil_testbed::{Cluster, Lambda, Metered, events};
use serde_json::Value;

use crate::functions::{BATCH, CHECK_MEGABYTES, DISPATCH_MEGABYTES, Deployed, LARGEST_BATCH, REPORT_MEGABYTES};
use crate::measure::Measurement;
use crate::neglected::{self, FINDINGS, NO_GRACE, ORGANIZATION};
use crate::results::{Results, Target};
use crate::rig::Rig;

const FLEET: f64 = 1000.0;
const CLUSTERS_PER_ACCOUNT: usize = 10;

// In 30 days.
const SWEEPS: f64 = 2880.0;
const TICKS: f64 = 43_200.0;
const REPORTS: f64 = 30.0;
const HOURS: f64 = 720.0;
/// Five pollers for each queue, and a long poll of 20 seconds.
const IDLE_POLLS: f64 = 648_000.0;
const KMS_REQUESTS: f64 = 100_000.0;
/// An alarm is billed for each metric that it reads: one of the module's 13 reads three.
const ALARM_METRICS: f64 = 15.0;
/// The lines that Lambda logs for each invocation.
const PLATFORM_LOG_BYTES: f64 = 400.0;

// Dollars in us-east-1.
const INVOCATION: f64 = 0.20 / 1e6;
const GIGABYTE_SECOND: f64 = 0.000_016_666_7;
const SQS_REQUEST: f64 = 0.50 / 1e6;
const KILOBYTE_WRITE: f64 = 0.625 / 1e6;
const FOUR_KILOBYTE_READ: f64 = 0.125 / 1e6;
const METRICS_CALL: f64 = 0.01 / 1e3;
const S3_WRITE_OR_LIST: f64 = 0.005 / 1e3;
const S3_READ: f64 = 0.0004 / 1e3;
const SNS_PUBLISH: f64 = 0.50 / 1e6;
const LOG_BYTE: f64 = 0.53 / 1e9;
const SERIES: f64 = 0.30;
const ALARM: f64 = 0.10;
const DASHBOARD: f64 = 3.0;
const KEY: f64 = 1.0;
const KMS_REQUEST: f64 = 0.03 / 1e4;

struct Bill<'a> {
    deployed: &'a Deployed<'a>,
    dollars: BTreeMap<&'static str, f64>,
    /// A scan pays for every item, whatever it asks for.
    table_kilobytes: f64,
}

pub fn month(rig: &Rig, results: &mut Results) {
    let count = rig.settings.scaled(100).next_multiple_of(2 * CLUSTERS_PER_ACCOUNT);
    let (mut clusters, scale) = (neglected::fleet(rig, count, CLUSTERS_PER_ACCOUNT), FLEET / count as f64);
    let mut deployed = Deployed::start(rig, clusters.clone());
    deployed.installation.configure(&format!(
        "{ORGANIZATION}{NO_GRACE}[metrics]\nper_cluster = false\n[[route]]\nname = 'default'\nkinds = ['digest']\n"
    ));
    let (discovery, metrics) = (deployed.installation.add_discovery_queue(), deployed.installation.add_metrics_queue());
    let (installation, moto) = (&deployed.installation, &deployed.installation.moto);
    let (mut dispatch, mut check) = (deployed.dispatch(), deployed.check());

    // The first sweep meets every cluster and writes its snapshot. The second is like any other.
    deployed.invoke(&events::sweep(), &mut dispatch);
    deployed.deliver(&moto.take_all(&discovery), &mut dispatch);
    moto.take_all(&installation.jobs).chunks(BATCH).for_each(|batch| drop(deployed.deliver(batch, &mut check)));
    deployed.deliver(&moto.take_all(&metrics), &mut dispatch);
    let snapshots = deployed.meter.take_calls().iter().filter(|call| call.service == "s3").count();

    // Whatever these changes make the second sweep write is charged to every sweep.
    rig.kube.load(&Cluster::new("typical").with(|it| (it.pool("web").nodes, it.pool("system").nodes) = (13, 9)));
    clusters.iter_mut().for_each(|cluster| (cluster.free_addresses, cluster.pool("web").nodes) = ([170, 185], 13));
    rig.eks.replace_all(clusters);

    let table_kilobytes = moto.items().iter().map(kilobytes).sum();
    let mut bill = Bill { deployed: &deployed, dollars: BTreeMap::new(), table_kilobytes };
    bill.add("S3", snapshots as f64 * scale * HOURS * S3_WRITE_OR_LIST);
    // Scaling the sweep's opening and the report with the fleet overstates them a little. The opening makes one call
    // to CloudWatch, whatever the fleet.
    bill.add("PutMetricData", -SWEEPS * (scale - 1.0) * METRICS_CALL);
    bill.run(&mut dispatch, DISPATCH_MEGABYTES, SWEEPS * scale, |it| deployed.invoke(&events::sweep(), it));
    bill.run(&mut dispatch, DISPATCH_MEGABYTES, TICKS, |it| deployed.invoke(&events::tick(), it));
    let mut seconds = 0.0;
    for (queue, function, megabytes, size) in [
        (&discovery, &mut dispatch, DISPATCH_MEGABYTES, LARGEST_BATCH),
        (&installation.jobs, &mut check, CHECK_MEGABYTES, BATCH),
        (&metrics, &mut deployed.dispatch(), DISPATCH_MEGABYTES, LARGEST_BATCH),
    ] {
        for batch in moto.take_all(queue).chunks(size) {
            seconds += bill.run(function, megabytes, SWEEPS * scale, |it| deployed.deliver(batch, it));
            // Lambda receives the batch and deletes it.
            bill.add("SQS", 2.0 * SWEEPS * scale * SQS_REQUEST);
        }
    }
    rig.kube.load(&Cluster::new("typical"));
    deployed.assert_complete(2 * count);
    assert_eq!(deployed.total("WarningFindings"), FINDINGS * 2.0 * count as f64);
    bill.run(&mut deployed.report(), REPORT_MEGABYTES, REPORTS * scale, |it| deployed.invoke(&events::sweep(), it));

    let series = moto.metric_names("EksVigil").len() as f64;
    bill.add("SQS", 4.0 * IDLE_POLLS * SQS_REQUEST);
    bill.add("series, alarms, dashboard and key", series * SERIES + ALARM_METRICS * ALARM + DASHBOARD);
    bill.add("series, alarms, dashboard and key", KEY + KMS_REQUESTS * KMS_REQUEST);
    let mut figure = |label: &str, value, target| results.figure(&format!("1,000 clusters: {label}"), value, target);
    figure("minutes for a sweep at the default check_concurrency", seconds * scale / 2.0 / 60.0, Target::Under(15.0));
    figure("fleet-wide series", series, Target::None);
    figure("size of an item, kB", table_kilobytes / count as f64, Target::None);
    bill.dollars.iter().for_each(|(item, dollars)| figure(&format!("$ a month for {item}"), *dollars, Target::None));
    figure("$ a month", bill.dollars.values().sum(), Target::AtMost(25.0));
}

impl Bill<'_> {
    fn add(&mut self, item: &'static str, dollars: f64) {
        *self.dollars.entry(item).or_default() += dollars;
    }

    /// Charges for an invocation that happens `times` a month, and gives its seconds.
    fn run(
        &mut self,
        function: &mut Lambda,
        megabytes: f64,
        times: f64,
        invoke: impl FnOnce(&mut Lambda) -> Measurement,
    ) -> f64 {
        let logged = function.log().len();
        let seconds = invoke(function).time.as_secs_f64();
        self.add("Lambda", times * (INVOCATION + seconds * megabytes / 1024.0 * GIGABYTE_SECOND));
        self.add("logs", times * ((function.log().len() - logged) as f64 + PLATFORM_LOG_BYTES) * LOG_BYTE);
        for call in self.deployed.meter.take_calls() {
            let (item, dollars) = self.price(&call);
            self.add(item, times * dollars);
        }
        seconds
    }

    fn price(&self, call: &Metered) -> (&'static str, f64) {
        match (call.service.as_str(), call.action.as_str()) {
            ("dynamodb", "PutItem") => {
                let item = &serde_json::from_slice::<Value>(&call.body).expect("JSON")["Item"];
                // An item with a due time is written to the index too, where it may move.
                let in_index = if item.get("due").is_some() { 2.0 } else { 0.0 };
                ("DynamoDB", (kilobytes(item).ceil() + in_index) * KILOBYTE_WRITE)
            }
            ("dynamodb", "GetItem" | "Query") => ("DynamoDB", FOUR_KILOBYTE_READ),
            ("dynamodb", "Scan") => ("DynamoDB", (self.table_kilobytes / 4.0).ceil() * FOUR_KILOBYTE_READ),
            ("monitoring", _) => ("PutMetricData", METRICS_CALL),
            ("sqs", _) => ("SQS", SQS_REQUEST),
            ("sns", _) => ("SNS", SNS_PUBLISH),
            ("s3", "GET") => ("S3", S3_READ),
            ("s3", _) => ("S3", S3_WRITE_OR_LIST),
            other => panic!("no price for {other:?}"),
        }
    }
}

/// As DynamoDB counts it: the names and the values, with binary ones decoded.
fn kilobytes(item: &Value) -> f64 {
    let size = |(name, value): (&String, &Value)| {
        let text = |kind| value[kind].as_str().map_or(0, str::len);
        name.len() + text("S") + text("N") + text("B") * 3 / 4
    };
    item.as_object().into_iter().flatten().map(size).sum::<usize>() as f64 / 1024.0
}

//! The command over one, a hundred and a thousand typical clusters.

use std::collections::BTreeSet;

use eks_vigil_testbed::{Call, Cluster, Relay, refusing_address};

use crate::measure::{Measurement, median};
use crate::results::{Floor, Results, Target};
use crate::rig::{Rig, failed_sources};
use crate::{floor, peer};

const FLEET_FLOOR: &str = "its AWS calls alone";

pub fn is_catalogue(call: &Call) -> bool {
    matches!(call.action.as_str(), "DescribeClusterVersions" | "DescribeAddonVersions")
}

pub fn one(rig: &Rig, results: &mut Results) {
    let clusters = rig.typical_clusters(1);
    let (scan, paths) = rig.scan_one(&clusters[0]);
    let floor = floor::cluster(rig, &scan.calls, &paths);
    let described = ("DescribeCluster, then the nodes", floor);
    results.measured("one cluster", &scan, described);
    results.figure("one cluster: time over the floor", scan.time.div_duration_f64(floor), Target::AtMost(1.1));
    let eksup = peer::analyze(rig, &clusters, rig.settings.runs);
    compare("one cluster", &scan, eksup, described, Target::None, results);
    results.figure("one cluster: Kubernetes requests", paths.len() as f64, Target::AtMost(12.0));
    results.figure("one cluster: Kubernetes connections", scan.kubernetes.connections as f64, Target::AtMost(1.0));
    results.figure("one private cluster: relay invocations", relay_invocations(rig) as f64, Target::AtMost(2.0));
}

fn relay_invocations(rig: &Rig) -> usize {
    let relay = Relay::start(&rig.settings.binaries(), "private", &rig.kube.endpoint().url);
    let cluster = Cluster::new("private").private(rig.endpoint(), refusing_address());
    let (_, report) = rig.unchecked_scan(&[cluster], &[("AWS_ENDPOINT_URL_LAMBDA", relay.url())]);
    assert!(failed_sources(&report).is_empty(), "{report}");
    relay.take_invocations()
}

pub fn fleet(rig: &Rig, results: &mut Results) {
    let clusters = rig.typical_clusters(rig.settings.scaled(100));
    let name = format!("{} clusters", clusters.len());
    let scan = median(rig.settings.runs, || rig.scan(&clusters));
    let floor = (FLEET_FLOOR, floor::fleet(rig, &scan.calls));
    results.measured(&name, &scan, floor);
    compare(&name, &scan, peer::analyze(rig, &clusters, 1), floor, Target::AtLeast(7.0), results);
    results.figure(&format!("{name}: time over the floor"), scan.time.div_duration_f64(floor.1), Target::AtMost(1.15));

    let (catalogues, others): (Vec<_>, Vec<_>) = scan.calls.iter().partition(|call| is_catalogue(call));
    let each = others.len() as f64 / clusters.len() as f64;
    results.figure(&format!("{name}: AWS calls a cluster, catalogues aside"), each, Target::AtMost(13.0));
    let repeats = catalogues.len() - BTreeSet::from_iter(catalogues.iter().map(|call| &call.target)).len();
    results.figure(&format!("{name}: catalogues fetched a second time"), repeats as f64, Target::AtMost(0.0));
}

pub fn large_fleet(rig: &Rig, results: &mut Results) {
    let clusters = rig.typical_clusters(rig.settings.scaled(1000));
    let name = format!("{} clusters", clusters.len());
    let tenth = rig.scan(&clusters[..clusters.len() / 10]);
    let scan = rig.scan(&clusters);
    results.measured(&name, &scan, (FLEET_FLOOR, floor::fleet(rig, &scan.calls)));

    // Linear growth is 10. The rest is room for noise.
    let growth = scan.time.div_duration_f64(tenth.time);
    results.figure(&format!("{name}: time over that of a tenth as many"), growth, Target::AtMost(11.0));
    results.figure(&format!("{name}: peak memory, MB"), scan.peak_megabytes(), Target::Under(128.0));
}

fn compare(
    name: &str,
    scan: &Measurement,
    eksup: Option<Measurement>,
    floor: Floor,
    target: Target,
    results: &mut Results,
) {
    let speed_up = format!("{name}: times as fast as eksup");
    let Some(eksup) = eksup else { return results.not_measured(&speed_up, "eksup is not on PATH") };
    results.measured(&format!("{name}, eksup"), &eksup, floor);
    results.figure(&speed_up, eksup.time.div_duration_f64(scan.time), target);
}

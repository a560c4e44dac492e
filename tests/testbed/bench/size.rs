//! One cluster as large as Kubernetes supports.

use eks_vigil_testbed::{budget, deployment, stateful_set};

use crate::functions::{CHECK_MEGABYTES, Deployed};
use crate::results::{Results, Target};
use crate::rig::Rig;
use crate::{floor, peer};

pub fn nodes(rig: &Rig, results: &mut Results) {
    let [nodes, deployments, sets, budgets] = [5000, 5000, 1000, 2000].map(|count| rig.settings.scaled(count));
    let name = format!("{nodes} nodes");
    let mut cluster = rig.typical_clusters(1).remove(0);
    cluster.pools.iter_mut().for_each(|pool| (pool.nodes, pool.images) = (nodes / 2, 50));
    rig.kube.load(&cluster);
    let (scan, paths) = rig.scan_one(&cluster);
    let floor = ("DescribeCluster, then the nodes", floor::cluster(rig, &scan.calls, &paths));
    results.measured(&name, &scan, floor);
    results.figure(&format!("{name}: peak memory, MB"), scan.peak_megabytes(), Target::AtMost(32.0));
    results.figure(&format!("{name}: time over the floor"), scan.time.div_duration_f64(floor.1), Target::AtMost(1.2));
    if let Some(eksup) = peer::analyze(rig, std::slice::from_ref(&cluster), rig.settings.runs.min(3)) {
        results.measured(&format!("{name}, eksup"), &eksup, floor);
    }

    let name = format!("{name}, {deployments} Deployments, {sets} StatefulSets and {budgets} budgets");
    let named = |number: usize| (format!("team-{}", number % 50), format!("service-{number}"));
    rig.kube.put((0..deployments).map(named).map(|(team, name)| deployment(&team, &name, "registry.example/app:v1")));
    rig.kube.put((0..sets).map(named).map(|(team, name)| stateful_set(&team, &name, "registry.example/store:v1")));
    rig.kube.put((0..budgets).map(named).map(|(team, name)| budget(&team, &name, 2)));
    let (scan, _) = rig.scan_one(&cluster);
    results.measured(&name, &scan, floor);
    results.figure(&format!("{name}: peak memory, MB"), scan.peak_megabytes(), Target::AtMost(48.0));

    // The module's default batch, in which every cluster is that large.
    let copies = (0..5).map(|number| cluster.clone().with(|copy| copy.name = format!("copy-{number}")));
    let deployed = Deployed::start(rig, copies.collect());
    let batch = deployed.deliver(&deployed.jobs(), &mut deployed.check());
    deployed.assert_complete(5);
    let name = "check function, five of those, cold";
    results.measured(name, &batch, floor);
    results.figure(&format!("{name}: peak memory, MB"), batch.peak_megabytes(), Target::Under(CHECK_MEGABYTES));
    results.figure(&format!("{name}: seconds"), batch.time.as_secs_f64(), Target::Under(30.0));
}

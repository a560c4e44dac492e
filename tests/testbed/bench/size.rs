//! One cluster as large as Kubernetes supports, and larger ones.

use eks_vigil_testbed::{Cluster, Crowd, Endpoint, Lambda, Wire, budget, deployment, stateful_set};

use crate::functions::{BATCH, CHECK_MEGABYTES, Deployed};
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
    results.figure(&format!("{name}: peak memory, MB"), scan.peak_megabytes(), Target::AtMost(40.0));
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

/// Each is in a batch with four typical clusters.
pub fn giants(rig: &Rig, results: &mut Results) {
    let mut check = |name: &str, (nodes, pools, minor), megabytes: f64, expected: [(&str, usize); 2]| {
        let crowd = Crowd::start(&rig.certificate, nodes, pools, minor);
        let wire = Wire::before(crowd.address(), rig.settings.round_trip());
        let endpoint = Endpoint { url: format!("https://{}", wire.address()), ..crowd.endpoint() };
        let giant = Cluster { pools: Vec::new(), ..Cluster::new("giant").served_by(endpoint) };
        let mut deployed = Deployed::start(rig, [vec![giant], rig.typical_clusters(BATCH - 1)].concat());
        deployed.installation.environment.push((Lambda::MEMORY_VARIABLE, megabytes.to_string()));
        let mut function = deployed.installation.start_check().expect("check starts").with_memory(megabytes);
        // The first check announces, and the second finds a large item.
        let jobs = deployed.jobs();
        let [first, second] = [(); 2].map(|()| deployed.deliver(&jobs, &mut function));
        for (metric, least) in expected {
            assert!(deployed.total(metric) >= least as f64, "{metric}: {}", function.log());
        }
        assert!(deployed.total("ChecksCompleted") == 2.0 * BATCH as f64 && deployed.total("SnapshotErrors") == 0.0);
        let log = function.log();
        let mut failures = log.lines().filter(|line| line.contains("a source failed"));
        assert!(failures.all(|line| line.contains("cluster/giant") && line.contains("raise check_memory_mb")), "{log}");
        let name = format!("check function of {megabytes} MB, {name}");
        results.figure(&format!("{name}: peak memory, MB"), second.peak_megabytes(), Target::Under(megabytes));
        results.figure(&format!("{name}: seconds"), first.time.max(second.time).as_secs_f64(), Target::Under(50.0));
        log.contains("raise check_memory_mb")
    };
    let (nodes, findings) = (rig.settings.scaled(100_000), rig.settings.scaled(12_000));
    let is_refused = check(
        "100,000 nodes, refused",
        (100_000, 10, "1.34"),
        CHECK_MEGABYTES,
        [("FailedSources", 1), ("ChecksCompleted", BATCH)],
    );
    assert!(is_refused);
    assert!(!check(&format!("{nodes} nodes"), (nodes, 10, "1.33"), 1024.0, [("NodeSkew", 1), ("WarningFindings", 10)]));
    let paged = [("CriticalFindings", findings), ("NewPages", findings)];
    assert!(!check(&format!("{findings} critical findings"), (findings, findings, "1.30"), CHECK_MEGABYTES, paged));
}

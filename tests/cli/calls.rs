//! What a scan costs, counted and never timed.

use std::{collections::BTreeMap, process::Stdio};

use eks_vigil_testbed::{ACCOUNT, Addon, Call, Cluster, Eks, Endpoint, Fault, wait_until};

use crate::scan::{config, report, scan, scan_with_kubernetes};

fn fleet(size: usize) -> impl Iterator<Item = Cluster> {
    (0..size).map(|n| Cluster::new(&format!("c{n}")))
}

fn by_action(calls: &[Call]) -> Vec<(&str, usize)> {
    let mut counts = BTreeMap::new();
    calls.iter().for_each(|call| *counts.entry(call.action.as_str()).or_default() += 1);
    counts.into_iter().collect()
}

#[test]
fn a_named_cluster_takes_two_round_trips_with_kubernetes_in_the_second() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let eks = Eks::start([Cluster::new("prod").served_by(Endpoint::untrusted(listener.local_addr().unwrap()))]);
    eks.hold_answers();
    let child = scan_with_kubernetes(&eks, &["prod"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    let lists = ["ListAddons", "ListCapabilities", "ListInsights", "ListNodegroups"].map(|action| (action, 1));
    let first = [&[("DescribeCluster", 1), ("DescribeClusterVersions", 1)], &lists[..]].concat();
    assert_eq!(by_action(&eks.release_wave(6)), first);
    // The API server is called while the second wave is still held.
    let mut connections = Vec::new();
    wait_until("the API server is called", || {
        connections.extend(listener.accept());
        !connections.is_empty()
    });
    let second = [("DescribeAddon", 3), ("DescribeAddonVersions", 3), ("DescribeNodegroup", 2), ("DescribeSubnets", 1)];
    assert_eq!(by_action(&eks.release_wave(9)), second);

    drop((connections, listener));
    // Only now is it known that the nodes cannot be read.
    assert_eq!(by_action(&eks.release_wave(1)), [("DescribeInstanceImageMetadata", 1)]);
    report(child.wait_with_output().unwrap(), 3);
    assert_eq!(eks.calls().len(), 16, "another wave would have been held");
}

#[test]
fn a_cluster_without_kubernetes_costs_twelve_calls_and_the_catalogues_are_read_once() {
    let eks = Eks::start(fleet(30));
    report(scan(&eks, &[]).output().unwrap(), 0);
    assert_eq!(
        by_action(&eks.calls()),
        [
            ("DescribeAddon", 90),
            ("DescribeAddonVersions", 3),
            ("DescribeCluster", 30),
            ("DescribeClusterVersions", 1),
            ("DescribeInstanceImageMetadata", 30),
            ("DescribeNodegroup", 60),
            ("DescribeSubnets", 30),
            ("ListAddons", 30),
            ("ListCapabilities", 30),
            ("ListClusters", 1),
            ("ListInsights", 30),
            ("ListNodegroups", 30),
        ]
    );
}

#[test]
fn a_catalogue_is_read_once_for_each_region_minor_and_add_on_whatever_the_account() {
    const MEMBER: &str = "222222222222";
    let with_storage = Cluster::new("storage").with(|cluster| cluster.addons.push(Addon::new("aws-ebs-csi-driver")));
    let eks = Eks::start([
        with_storage,
        Cluster::new("older").all_at("1.33"),
        Cluster::new("theirs").located(MEMBER, "us-east-1"),
        Cluster::new("west").located(ACCOUNT, "eu-west-1"),
    ]);
    let fleet = config(&format!("[fleet]\naccounts = ['{ACCOUNT}', '{MEMBER}']\nall_regions = true\nrole_name = 'r'"));

    report(scan(&eks, &[]).env("VIGIL_CONFIG", fleet.path()).output().unwrap(), 0);
    assert_eq!((eks.count("DescribeClusterVersions"), eks.count("DescribeAddonVersions")), (2, 4 + 3 + 3));
    assert_eq!((eks.count("GetCallerIdentity"), eks.count("AssumeRole")), (1, 1));
}

#[test]
fn a_target_version_adds_the_catalogues_of_each_minor_on_the_way() {
    let eks = Eks::start([Cluster::new("prod").all_at("1.32")]);
    scan(&eks, &["prod", "--target-version", "1.34"]).output().unwrap();
    for minor in ["1.32", "1.33", "1.34"] {
        let asked = format!("kubernetesVersion={minor}");
        assert_eq!(eks.calls().iter().filter(|call| call.target.contains(&asked)).count(), 3, "{minor}");
    }
    assert_eq!(eks.count("DescribeAddonVersions"), 9);
}

#[test]
fn both_kinds_of_throttling_and_a_server_error_are_retried() {
    let eks = Eks::start(fleet(1));
    eks.inject(Fault::too_many_requests().action("DescribeCluster").times(2));
    eks.inject(Fault::throttle().action("ListAddons").times(2));
    eks.inject(Fault::error(503, "ServiceUnavailableException", "").action("ListClusters").times(2));

    report(scan(&eks, &[]).output().unwrap(), 0);
    assert_eq!(["DescribeCluster", "ListAddons", "ListClusters"].map(|action| eks.count(action)), [3, 3, 3]);
}

#[test]
fn twenty_silent_endpoints_are_waited_for_together() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let endpoint = Endpoint::untrusted(listener.local_addr().unwrap());
    let eks = Eks::start(fleet(20).map(|cluster| cluster.served_by(endpoint.clone())));
    let child = scan_with_kubernetes(&eks, &[]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    let mut connections = Vec::new();
    wait_until("every cluster is waiting", || {
        connections.extend(std::iter::from_fn(|| listener.accept().ok()).map(|(connection, _)| connection));
        connections.len() == 20
    });
    // Had a cluster waited for another's timeout, that one's connection would be closed by now.
    for mut connection in &connections {
        connection.set_nonblocking(true).unwrap();
        let still_open = std::io::copy(&mut connection, &mut std::io::sink()).unwrap_err();
        assert_eq!(still_open.kind(), std::io::ErrorKind::WouldBlock);
    }
    drop((connections, listener));
    assert_eq!(report(child.wait_with_output().unwrap(), 3)["clusters"].as_array().unwrap().len(), 20);
}

#[test]
fn the_wait_ends_when_an_update_has_failed_and_none_is_running() {
    let failed =
        eks_vigil_testbed::Update { status: "Failed".into(), ..eks_vigil_testbed::Update::to_version("u-1", "1.35") };
    let eks = Eks::start([Cluster::new("prod").with(|cluster| cluster.updates.push(failed))]);
    let output =
        scan_with_kubernetes(&eks, &["--no-kubernetes", "--expect-version=1.35", "--wait=10m"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(
        String::from_utf8_lossy(&output.stderr).trim(),
        "prod: an update has failed and none is running, so the wait ends"
    );
}

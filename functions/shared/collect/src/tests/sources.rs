use eks_vigil_core::snapshot::{Api, Cause, SourceName, State};
use eks_vigil_testbed::{Addon, Cluster, Fault};

use serde_json::json;

use super::*;

fn failed(snapshot: &Snapshot) -> Vec<(SourceName, Cause)> {
    let failures = snapshot.failures(Api::Eks).chain(snapshot.failures(Api::Kubernetes));
    failures.map(|(source, failure)| (source, failure.cause)).collect()
}

#[tokio::test]
async fn a_denied_call_fails_its_own_source_and_no_other() {
    for (action, source) in [
        ("DescribeCluster", SourceName::Cluster),
        ("ListAddons", SourceName::Addons),
        ("DescribeAddon", SourceName::Addons),
        ("ListNodegroups", SourceName::Nodegroups),
        ("DescribeNodegroup", SourceName::Nodegroups),
        ("DescribeClusterVersions", SourceName::VersionCatalogue),
        ("DescribeAddonVersions", SourceName::AddonCatalogue),
        ("ListUpdates", SourceName::Updates),
        ("ListInsights", SourceName::Insights),
        ("ListCapabilities", SourceName::Capabilities),
        ("DescribeSubnets", SourceName::Subnets),
    ] {
        let eks = Eks::start([Cluster::new("prod")]);
        eks.inject(Fault::deny().action(action));
        let snapshot = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
        assert_eq!(failed(&snapshot), [(source, Cause::Denied)], "{action}");
        assert_eq!(snapshot.principal.unwrap(), format!("arn:aws:iam::{ACCOUNT}:user/tester"));
    }
}

#[tokio::test]
async fn an_empty_200_fails_its_source() {
    let cluster = Cluster::new("prod").facing_new_nodes("").with(|cluster| {
        cluster.updates.push(eks_vigil_testbed::Update::to_version("u-1", "1.35"));
        cluster
            .insights
            .push(serde_json::json!({ "id": "i-1", "name": "APIs", "insightStatus": { "status": "ERROR" } }));
    });
    // Only what Kubernetes shows calls for the associations.
    for (source, declared) in crate::sources::of_aws().filter(|(source, _)| *source != SourceName::Associations) {
        for call in declared.calls {
            for body in
                ["{}".to_owned(), format!(r#"{{"{}": null}}"#, call.key), format!(r#"{{"{}": {{}}}}"#, call.key)]
            {
                let eks = Eks::start([cluster.clone()]);
                eks.inject(Fault::answer(&body).action(call.name()));
                let snapshot = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
                assert_eq!(
                    Vec::from_iter(failed(&snapshot).into_iter().map(|it| it.0)),
                    [source],
                    "{}: {body}",
                    call.name()
                );
            }
        }
    }
}

#[tokio::test]
async fn a_catalogue_without_its_list_is_not_kept() {
    let eks = Eks::start([Cluster::new("prod")]);
    let collector = collector(&eks, WITHOUT_KUBERNETES);
    eks.inject(Fault::answer("{}").action("DescribeAddonVersions").times(1));
    assert_eq!(failed(&first_sight(&collector).await), [(SourceName::AddonCatalogue, Cause::Other)]);
    assert_eq!(failed(&first_sight(&collector).await), []);
}

#[tokio::test]
async fn what_a_local_cluster_does_not_offer_has_not_failed() {
    for (etcd, audience) in [(json!(null), "local-id"), (json!("m5.large"), "prod")] {
        let patch = json!({ "id": "local-id", "outpostConfig": { "outpostArns": [], "etcdInstanceType": etcd } });
        let eks = Eks::start([Cluster::new("prod").with(|cluster| cluster.patch = patch)]);
        for action in ["ListNodegroups", "ListAddons", "ListInsights", "ListUpdates"] {
            let refusal =
                Fault::error(400, "ClientException", "This operation is not supported for local EKS clusters.");
            eks.inject(refusal.action(action));
        }
        let collector = collector(&eks, WITHOUT_KUBERNETES);
        let snapshot = first_sight(&collector).await;
        assert_eq!((failed(&snapshot), Vec::from_iter(snapshot.not_offered)), (vec![], vec![SourceName::Insights]));
        let described =
            describe_cluster(&crate::aws::Regional::new(&collector.aws.own_session(), REGION), "prod").await.unwrap();
        assert_eq!(described.endpoint.unwrap().audience, audience);
    }
}

#[tokio::test]
async fn every_page_is_read_and_a_lost_one_fails_the_source() {
    let eks = Eks::start([Cluster::new("prod")]);
    let whole = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
    eks.set_page_size(1);
    let paged = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
    assert_eq!((whole.addons.data.len(), whole.nodegroups.data.len()), (3, 2));
    assert_eq!(Snapshot { updates: whole.updates.clone(), ..paged }, whole);

    eks.inject(Fault::deny().action("ListAddons").later_pages());
    assert_eq!(failed(&first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await), [(SourceName::Addons, Cause::Denied)]);
}

#[tokio::test]
async fn only_not_found_from_describe_cluster_means_gone() {
    let eks = Eks::start([]);
    let collector = collector(&eks, WITHOUT_KUBERNETES);
    assert!(matches!(observe(&collector, ACCOUNT, &UpdateLogs::new(), &[]).await, Observation::NotFound));

    eks.put(Cluster::new("prod"));
    eks.inject(Fault::error(404, "ResourceNotFoundException", "gone").action("ListAddons"));
    assert_eq!(failed(&first_sight(&collector).await), [(SourceName::Addons, Cause::Other)]);
    eks.inject(Fault::error(404, "NotFound", "says a proxy").action("DescribeCluster"));
    assert_eq!(failed(&first_sight(&collector).await), [(SourceName::Cluster, Cause::Other)]);
}

#[tokio::test]
async fn a_member_that_vanishes_and_a_call_that_the_region_lacks_are_no_failures() {
    let eks = Eks::start([Cluster::new("prod")]);
    eks.inject(Fault::error(404, "ResourceNotFoundException", "gone").action("DescribeNodegroup").times(1));
    eks.inject(Fault::error(400, "UnknownOperationException", "").action("ListCapabilities"));
    let snapshot = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
    assert_eq!((failed(&snapshot), snapshot.nodegroups.data.len()), (vec![], 1));
    assert_eq!(snapshot.capabilities.state, State::Off);
}

#[tokio::test]
async fn kubernetes_is_left_alone_when_the_cluster_is_dormant_or_its_tags_say_so() {
    let config = "[[override]]\nclusters = { tags = { private = 'yes' } }\nkubernetes = false";
    let eks = Eks::start([Cluster::new("prod")]);
    let collector = collector(&eks, config);
    let unreachable = [(SourceName::Nodes, Cause::Unreachable), (SourceName::Workloads, Cause::Unreachable)];
    assert_eq!(failed(&first_sight(&collector).await)[..2], unreachable);

    for cluster in
        [Cluster::new("prod").tagged("private", "yes"), Cluster::new("prod").with(|it| it.status = "DELETING".into())]
    {
        eks.put(cluster);
        let snapshot = first_sight(&collector).await;
        assert_eq!((failed(&snapshot), snapshot.nodes.state), (vec![], State::Off));
    }
}

#[tokio::test]
async fn a_cluster_that_its_tags_exclude_costs_one_call() {
    let eks = Eks::start([Cluster::new("prod").tagged("watch", "no")]);
    let snapshot = first_sight(&collector(&eks, "[fleet]\nexclude = [{ tags = { watch = 'no' } }]")).await;
    assert_eq!((snapshot.tags().len(), eks.calls().len()), (1, 1));
}

#[tokio::test]
async fn what_is_unfinished_at_the_deadline_fails_and_the_rest_is_kept() {
    let eks = Eks::start([Cluster::new("prod")]);
    eks.inject(Fault::hang().action("ListInsights"));
    let collector = collector(&eks, WITHOUT_KUBERNETES);
    let (logs, mut observing) = (UpdateLogs::new(), None);
    let observing = observing.insert(Box::pin(observe(&collector, ACCOUNT, &logs, &[])));

    // The deadline is brought forward once the last calls, those for the node groups' updates, have been made.
    while eks.count("ListUpdates") < 3 {
        assert!(futures::poll!(observing.as_mut()).is_pending());
        tokio::task::yield_now().await;
    }
    tokio::time::pause();
    let snapshot = seen(observing.await);
    assert_eq!(snapshot.insights.state.failure().unwrap().cause, Cause::Unreachable);
    assert_eq!(snapshot.nodegroups.complete().unwrap().len(), 2);
}

#[tokio::test]
async fn a_catalogue_is_kept_but_its_failure_is_not() {
    let eks = Eks::start([Cluster::new("prod")]);
    eks.inject(Fault::deny().action("DescribeClusterVersions").times(1));
    let collector = collector(&eks, WITHOUT_KUBERNETES);
    for state in ["failed", "ok", "ok"] {
        assert_eq!(first_sight(&collector).await.version_catalogue.state.as_str(), state);
    }
    assert_eq!((eks.count("DescribeClusterVersions"), eks.count("DescribeAddonVersions")), (2, 3));
}

#[tokio::test]
async fn a_catalogue_that_is_not_found_is_not_an_empty_one() {
    for (addon, failures) in
        [("aws-ebs-csi-driver", vec![]), ("coredns", vec![(SourceName::AddonCatalogue, Cause::Other)])]
    {
        let eks = Eks::start([Cluster::new("prod").with(|it| it.addons.push(Addon::new("aws-ebs-csi-driver")))]);
        eks.inject(Fault::error(404, "ResourceNotFoundException", "").action("DescribeAddonVersions").naming(addon));
        let snapshot = first_sight(&collector(&eks, WITHOUT_KUBERNETES)).await;
        let read = &snapshot.addon_catalogue.data;
        assert_eq!((failed(&snapshot), read.contains_key(addon), read.len()), (failures, false, 3), "{addon}");
    }
}

#[tokio::test]
async fn one_accounts_denied_catalogue_does_not_blind_another() {
    const MEMBER: &str = "222222222222";
    let eks = Eks::start([Cluster::new("prod"), Cluster::new("prod").located(MEMBER, REGION)]);
    eks.inject(Fault::deny().action("DescribeClusterVersions").account(ACCOUNT));
    let collector = collector(&eks, &format!("[fleet]\nrole_name = 'r'\n{WITHOUT_KUBERNETES}"));
    let logs = UpdateLogs::new();
    let (_, member) = futures::join!(first_sight(&collector), observe(&collector, MEMBER, &logs, &[]));

    let member = seen(member);
    assert_eq!((failed(&member), member.principal), (vec![], Some(format!("arn:aws:iam::{MEMBER}:role/r"))));
}

#[tokio::test]
async fn clusters_share_the_subnets_of_their_vpc_and_of_no_other_account() {
    let other = "444455556666";
    let shared = |name| Cluster { network: Some("shared".into()), ..Cluster::new(name) };
    let elsewhere = Cluster { free_addresses: [3; 2], ..shared("a").located(other, REGION) };
    let eks = Eks::start([shared("a"), shared("b"), elsewhere]);
    let collector = collector(
        &eks,
        &format!("[fleet]\naccounts = ['{ACCOUNT}', '{other}']\nrole_name = 'member'\n{WITHOUT_KUBERNETES}"),
    );
    let free = async |(account, name)| {
        let (cluster, updates) = (&ClusterId::new("aws", account, REGION, name).unwrap(), &UpdateLogs::new());
        let request =
            ObserveRequest { cluster, updates, hints: &[], deadline: Instant::now() + Duration::from_secs(600) };
        seen(collector.observe(request).await).subnets.data[0].free_addresses
    };
    assert_eq!(
        futures::future::join_all([(ACCOUNT, "a"), (ACCOUNT, "b"), (other, "a")].map(free)).await,
        [200, 200, 3]
    );
    assert_eq!(eks.calls().iter().filter(|call| call.action == "DescribeSubnets").count(), 2);
}

use eks_vigil_core::snapshot::{Source, UpdateTarget};
use eks_vigil_testbed::{Cluster, Fault, Update};
use jiff::{SignedDuration, Timestamp};

use super::*;

/// Checks one cluster again and again, handing back the logs as the store does.
struct Watch {
    eks: Eks,
    collector: Collector,
    updates: Source<UpdateLogs>,
}

impl Watch {
    fn with(updates: impl IntoIterator<Item = Update>) -> Self {
        let eks = Eks::start([Cluster::new("prod").with(|cluster| cluster.updates.extend(updates))]);
        Self { collector: collector(&eks, WITHOUT_KUBERNETES), eks, updates: Source::off() }
    }

    /// The number of listings and of descriptions that it took.
    async fn check(&mut self, hint: Option<UpdateHint>) -> (usize, usize) {
        self.eks.take_calls();
        self.updates = seen(observe(&self.collector, ACCOUNT, &self.updates.data, hint.as_slice()).await).updates;
        (self.eks.count("ListUpdates"), self.eks.count("DescribeUpdate"))
    }

    fn newest(&self, target: &str) -> Option<(&str, &str)> {
        let update = self.updates.data.get(&target.parse().unwrap())?.newest()?;
        Some((&update.id, &update.status))
    }
}

fn update(id: &str, status: &str, minutes_ago: i64) -> Update {
    let created_at = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
    Update { status: status.into(), created_at, ..Update::to_version(id, "1.34") }
}

fn of_web(update: Update) -> Update {
    Update { node_group: Some("web".into()), ..update }
}

#[tokio::test]
async fn an_unchanged_cluster_costs_one_listing_and_twelve_calls_to_eks() {
    let mut watch = Watch::with([update("new", "Successful", 5), update("old", "Failed", 50)]);
    assert_eq!(watch.check(None).await, (3, 2));
    assert_eq!(watch.check(None).await, (1, 0));
    // A check that follows at once may share the subnets that the first one read.
    assert_eq!(watch.eks.calls().iter().filter(|call| call.action != "DescribeSubnets").count(), 12);
    assert_eq!(watch.newest("cluster"), Some(("new", "Successful")));
}

#[tokio::test]
async fn a_node_group_is_read_when_hinted_updating_modified_or_a_day_old() {
    let web = UpdateTarget::Nodegroup("web".into());
    let mut watch = Watch::with([]);
    watch.check(None).await;

    assert_eq!(watch.check(Some(UpdateHint { target: web.clone(), id: None })).await, (2, 0));
    watch.eks.change("prod", |cluster| cluster.pool("web").status = "UPDATING".into());
    assert_eq!(watch.check(None).await, (2, 0));
    watch.eks.put(Cluster::new("prod").with(|cluster| cluster.pool("web").modified_at = Timestamp::now()));
    assert_eq!([watch.check(None).await, watch.check(None).await], [(2, 0), (1, 0)]);
    watch.updates.data.get_mut(&web).unwrap().read_at = Some(Timestamp::now() - SignedDuration::from_hours(25));
    assert_eq!([watch.check(None).await, watch.check(None).await], [(2, 0), (1, 0)]);
}

#[tokio::test]
async fn a_running_update_is_followed_to_its_end_without_any_event() {
    let of_addon = Update { addon: Some("coredns".into()), ..update("dns", "InProgress", 1) };
    let mut watch = Watch::with([of_web(update("roll", "InProgress", 1)), of_addon]);
    watch.eks.change("prod", |cluster| cluster.addon("coredns").status = "UPDATING".into());
    watch.check(None).await;
    assert_eq!(watch.newest("addon/coredns"), Some(("dns", "InProgress")));

    watch.eks.change("prod", |cluster| {
        cluster.addon("coredns").status = "ACTIVE".into();
        cluster.updates.iter_mut().for_each(|update| update.status = "Failed".into());
    });
    assert_eq!([watch.check(None).await, watch.check(None).await], [(3, 2), (1, 0)]);
    assert_eq!(watch.newest("nodegroup/web"), Some(("roll", "Failed")));
}

#[tokio::test]
async fn a_failure_keeps_the_logs_and_only_a_complete_listing_drops_one() {
    let mut watch = Watch::with([of_web(update("roll", "InProgress", 1))]);
    watch.check(None).await;
    for action in ["ListUpdates", "DescribeUpdate", "ListNodegroups", "DescribeCluster"] {
        watch.eks.inject(Fault::deny().action(action));
        watch.check(None).await;
        assert_eq!(watch.newest("nodegroup/web"), Some(("roll", "InProgress")), "{action}");
        assert_eq!(watch.updates.state.as_str() == "failed", action.contains("Update"), "{action}");
        watch.eks.clear_faults();
    }
    watch.eks.change("prod", |cluster| cluster.pools.retain(|pool| pool.name != "web"));
    watch.check(None).await;
    assert_eq!(Vec::from_iter(watch.updates.data.keys().map(ToString::to_string)), ["cluster", "nodegroup/system"]);
}

#[tokio::test]
async fn a_long_history_is_caught_up_with_over_several_checks_and_a_hint_goes_first() {
    let mut watch = Watch::with((0..70).map(|n| update(&format!("u{n}"), "Successful", n)));
    let hint = UpdateHint { target: UpdateTarget::Cluster, id: Some("u0".into()) };
    assert_eq!(watch.check(Some(hint)).await, (3, 51));
    assert_eq!(watch.newest("cluster"), Some(("u0", "Successful")));
    assert_eq!([watch.check(None).await, watch.check(None).await], [(1, 19), (1, 0)]);
}

#[tokio::test]
async fn a_history_that_was_read_in_part_says_so() {
    for (updates, has_unread) in [(50, false), (51, true)] {
        let watch = Watch::with((0..updates).map(|n| update(&format!("u{n}"), "Successful", n)));
        assert_eq!(first_sight(&watch.collector).await.updates.data[&UpdateTarget::Cluster].has_unread, has_unread);
    }
}

#[tokio::test]
async fn a_failure_is_not_reported_while_an_unread_update_could_have_followed_it() {
    let failures = (1..120).map(|n| update(&format!("u{n}"), "Failed", n));
    let mut watch = Watch::with(failures.chain([update("fixed", "Successful", 0)]));
    watch.check(None).await;
    assert_eq!(watch.newest("cluster"), Some(("fixed", "Successful")));
}

#[tokio::test]
async fn a_group_made_again_under_its_old_name_starts_clean() {
    let mut watch = Watch::with([of_web(update("roll", "Failed", 1))]);
    watch.check(None).await;
    watch.eks.put(Cluster::new("prod").with(|cluster| cluster.pool("web").modified_at = Timestamp::now()));
    watch.check(None).await;
    assert_eq!(watch.newest("nodegroup/web"), None);
}

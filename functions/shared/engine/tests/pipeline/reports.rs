//! The snapshots that checks keep, the daily report and the weekly digest.

use std::sync::atomic::Ordering;

use eks_vigil_core::{Assessment, ClusterId, Completion, CompletionState, History, Policy, Sample, Snapshot, evaluate};
use eks_vigil_core::{alert::ClusterState, snapshot::Deletion, snapshot::Source};
use eks_vigil_engine::destinations::Format;
use eks_vigil_engine::memory::{MemoryBucket, Pipeline, events};
use eks_vigil_engine::render::render;
use eks_vigil_engine::report::{ReportFile, Reporter, StoredFleet, snapshot_key};
use jiff::SignedDuration;
use serde_json::Value;

use crate::timeline::*;

pub(crate) fn start(config: &str) -> Timeline {
    let mut timeline = Timeline::unswept(config);
    timeline.pipeline.bucket = Some(MemoryBucket::default());
    timeline.sweep();
    timeline
}

impl Timeline {
    fn bucket(&self) -> &MemoryBucket {
        self.pipeline.bucket.as_ref().unwrap()
    }

    fn object(&self, key: &str) -> Option<Value> {
        self.bucket().objects.lock().unwrap().get(key).map(|bytes| serde_json::from_slice(bytes).unwrap())
    }

    fn kept_at(&self) -> String {
        self.object(&snapshot_key(&prod())).unwrap()["scannedAt"].as_str().unwrap().get(11..16).unwrap().to_owned()
    }

    /// The JSON report, unless the invocation failed.
    pub(crate) fn report(&self) -> Option<Value> {
        self.report_on(&events::sweep(self.now()))
    }

    fn report_on(&self, event: &Value) -> Option<Value> {
        let Pipeline { config, routes, store, messages, metrics, clock, .. } = &self.pipeline;
        let files: &[ReportFile] =
            &[("json", |report| Box::new([Ok(serde_json::to_string(report).unwrap())].into_iter()))];
        let reporter = Reporter {
            config,
            routes,
            deployment: "default",
            files,
            store,
            messages,
            metrics,
            bucket: self.bucket(),
            clock,
        };
        self.runtime.block_on(reporter.handle(event)).ok()?;
        self.object("reports/latest.json")
    }

    pub(crate) fn samples(&self) -> Vec<String> {
        self.pipeline.metrics.take().iter().map(|it| format!("{} {}", it.name, it.value)).collect()
    }
}

#[test]
fn a_snapshot_is_kept_when_it_changes_and_hourly_and_leaves_with_its_cluster() {
    let timeline = start("");
    timeline.wait(55);
    assert_eq!(timeline.kept_at(), "09:00");
    timeline.wait(15);
    assert_eq!(timeline.kept_at(), "10:00");
    timeline.change(break_web);
    assert_eq!(timeline.kept_at(), "10:10");
    timeline.pipeline.fleet.delete(&prod());
    timeline.sweep();
    assert_eq!(timeline.object(&snapshot_key(&prod())), None);
}

#[test]
fn nodes_that_come_and_go_cost_no_write_but_what_stops_an_upgrade_does() {
    let timeline = start("");
    timeline.wait(5);
    timeline.change(|it| it.pool(&pool("nodegroup/system"), 7, minor(34)).application("shop", "cart", 9, 9));
    assert_eq!(timeline.kept_at(), "09:00");
    timeline.change(|it| it.budget("shop", "cart", 1));
    assert_eq!(timeline.kept_at(), "09:05");
}

#[test]
fn a_node_that_was_leaving_in_the_snapshot_is_not_reported_stuck_later() {
    let timeline = start("");
    timeline.edit_state(|state| state.kept = None);
    let since = timeline.now() - SignedDuration::from_mins(30);
    timeline.change(|it| {
        let node = &mut it.snapshot.nodes.data[0];
        (node.deleting, node.deletion) = (true, Some(Deletion { since, finalizers: Vec::new() }.into()));
        it
    });
    timeline.pipeline.clock.advance(SignedDuration::from_mins(40));
    assert_eq!(timeline.report().unwrap()["summary"]["attention"], serde_json::json!([]));
}

#[test]
fn a_failed_write_blocks_no_alert_is_counted_and_is_made_up() {
    let timeline = start("");
    timeline.bucket().is_down.store(true, Ordering::Relaxed);
    timeline.change(break_web);
    assert_eq!(timeline.delivered().len(), 1);
    assert!(timeline.samples().contains(&"SnapshotErrors 1".to_owned()));
    timeline.bucket().is_down.store(false, Ordering::Relaxed);
    timeline.wait(15);
    assert_eq!(timeline.kept_at(), "09:15");
}

#[test]
fn the_report_has_the_silences_and_names_a_stale_or_missing_snapshot() {
    let timeline = start("");
    timeline.change(break_web);
    timeline.silence(Some("node-skew"), DAY);
    let report = timeline.report().unwrap();
    assert!(
        report["errors"] == serde_json::json!([]) && report["clusters"].to_string().contains("Made up"),
        "{report}"
    );
    assert!(timeline.samples().contains(&"ExtendedSupportClusters 0".to_owned()));

    timeline.pipeline.clock.advance(SignedDuration::from_hours(3));
    let stale = timeline.report().unwrap();
    assert_eq!(stale["errors"][0]["message"], "prod: its snapshot is 3 hours old");
    assert_eq!(stale["clusters"][0]["coverage"]["state"], "incomplete");

    timeline.samples();
    timeline.bucket().objects.lock().unwrap().clear();
    assert_eq!(timeline.report().unwrap()["errors"][0]["message"], "prod: the bucket has no snapshot of it");
    assert_eq!(timeline.samples(), ["ReportsCompleted 1"]);
}

#[test]
fn a_route_that_asks_gets_one_digest_a_week_of_its_own_clusters() {
    let timeline = start(&route("weekly", "kinds = ['digest']\nclusters.names = ['prod']"));
    let mut other = Sample::new(ClusterId::new("aws", "111122223333", "us-east-1", "other").unwrap(), minor(34));
    break_web(&mut other);
    timeline.pipeline.fleet.put(other);
    timeline.sweep();
    timeline.delivered();
    timeline.report().unwrap();
    let [first] = timeline.delivered().try_into().unwrap();
    assert_eq!(render(&first, Format::Text, "default").subject, "[DIGEST] eks-vigil: no warning was seen in 1 cluster");

    // As if the function had died before it could note the digest.
    timeline.bucket().objects.lock().unwrap().remove("memory/digests/weekly.json").unwrap();
    timeline.skip(DAY);
    timeline.report().unwrap();
    timeline.report().unwrap();
    assert_eq!(timeline.delivered().iter().map(|it| &it.id).collect::<Vec<_>>(), [&first.id]);

    timeline.quietly(break_web);
    timeline.skip(5 * DAY);
    timeline.delivered();
    timeline.set_down(&["weekly"]);
    assert_eq!(timeline.report(), None);
    timeline.set_down(&[]);
    assert_eq!(timeline.report().unwrap()["changes"][0]["kind"], "opened");
    let [second] = timeline.delivered().try_into().unwrap();
    assert_ne!(second.id, first.id);
    insta::assert_snapshot!(render(&second, Format::Text, "default").body);
}

#[test]
fn the_digest_gives_no_all_clear_for_what_was_partly_checked() {
    let timeline = start(&route("weekly", "kinds = ['digest']"));
    timeline.change(|it| {
        it.snapshot.nodes = Source::off();
        it
    });
    timeline.report().unwrap();
    let subject = render(&timeline.delivered()[0], Format::Text, "default").subject;
    assert_eq!(subject, "[DIGEST] eks-vigil: 1 of 1 cluster not fully checked");
}

#[test]
fn a_snapshot_that_is_old_or_was_not_replaced_completes_no_upgrade() {
    let timeline = start("");
    let gate = || {
        let (store, now) = (Some(&timeline.pipeline.store), timeline.now());
        let stored_fleet = StoredFleet { store, bucket: timeline.bucket(), now };
        let judge = |snapshot: &Snapshot, _: Option<&ClusterState>, _| {
            let assessment = evaluate(snapshot, &Policy::default(), &History::default(), now);
            Assessment { upgrade: Some(Completion::of(&assessment, minor(34), &[])), ..assessment }
        };
        let (clusters, _) = timeline.runtime.block_on(stored_fleet.run(vec![prod()], judge));
        clusters[0].upgrade.as_ref().unwrap().state
    };
    assert_eq!(gate(), CompletionState::Complete);
    timeline.pipeline.clock.advance(SignedDuration::from_hours(3));
    assert_eq!(gate(), CompletionState::Unknown);
    timeline.sweep();
    assert_eq!(gate(), CompletionState::Complete);

    timeline.bucket().is_down.store(true, Ordering::Relaxed);
    timeline.wait(1);
    timeline.change(break_web);
    timeline.bucket().is_down.store(false, Ordering::Relaxed);
    assert_eq!(gate(), CompletionState::Unknown);
}

#[test]
fn the_report_removes_a_snapshot_that_outlived_its_cluster() {
    let timeline = start("");
    let gone = snapshot_key(&ClusterId::new("aws", "111122223333", "us-east-1", "gone").unwrap());
    for key in [gone.as_str(), "snapshots/notes.json"] {
        timeline.bucket().objects.lock().unwrap().insert(key.to_owned(), b"{}".to_vec());
    }
    timeline.report().unwrap();
    let is_kept =
        [gone, "snapshots/notes.json".to_owned(), snapshot_key(&prod())].map(|key| timeline.object(&key).is_some());
    assert_eq!(is_kept, [false, true, true]);
}

#[test]
fn a_report_from_before_the_first_sweep_is_nothing_to_compare_with() {
    for event in [serde_json::json!({ "vigil": "report" }), events::sweep(Sample::TODAY)] {
        let mut timeline = Timeline::unswept("");
        timeline.pipeline.bucket = Some(MemoryBucket::default());
        timeline.report_on(&event).unwrap();
        timeline.skip(DAY);
        assert_eq!(timeline.report().unwrap()["changes"], Value::Null);
    }
}

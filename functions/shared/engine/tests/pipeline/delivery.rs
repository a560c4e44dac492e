//! No alert is lost: failing routes, backlogs, races and the deadline.

use std::{
    future::pending,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use eks_vigil_core::{MessageKind, Severity, alert::Message};
use eks_vigil_engine::{
    check::{CheckError, Checker},
    delivery::Courier,
    destinations::Destination,
    memory::{Pipeline, events},
    ports::{
        Clock, DeliveryError, Job, MessagePublisher, Metric, MetricName, MetricPublisher, Observation, Observe,
        ObserveRequest, PortError,
    },
};
use tokio::time::Instant;

use crate::{metrics::of_next_check, timeline::*};

const TIMEOUT: Duration = Duration::from_secs(60);

/// One check, with some of its ports replaced.
fn check(
    t: &Timeline,
    job: &Job,
    observer: &impl Observe,
    messages: &impl MessagePublisher,
    metrics: &impl MetricPublisher,
) -> Result<(), CheckError> {
    let Pipeline { config, routes, store, clock, queue, bucket, .. } = &t.pipeline;
    let courier = Courier { routes, store, messages, metrics, queue, clock };
    let checker = Checker { config, observer, bucket: bucket.as_ref(), courier };
    t.runtime.block_on(async {
        let deadline = Instant::now() + TIMEOUT;
        let result = checker.run(std::slice::from_ref(job), deadline).await;
        assert!(Instant::now() < deadline, "the virtual clock has passed the deadline");
        result
    })
}

fn sum(metrics: &[Metric], name: MetricName) -> u32 {
    metrics.iter().filter(|metric| metric.name == name).map(|metric| metric.value).sum()
}

/// Never answers.
struct Hung;

impl Observe for Hung {
    async fn observe(&self, _: ObserveRequest<'_>) -> Observation {
        pending().await
    }
}

impl MetricPublisher for Hung {
    async fn publish(&self, _: &[Metric]) -> Result<(), PortError> {
        pending().await
    }
}

#[test]
fn a_failing_route_blocks_no_other_and_catches_up_in_order() {
    let t = Timeline::new(&pager());
    t.set_down(&["default"]);
    t.change(break_web);
    assert_eq!(of_next_check(&t)[&MetricName::PublishErrors], 1);
    t.wait(5);
    t.change(mend_web);
    t.expect(&[
        "0:00 pager alert critical open=1: Opened node-skew nodegroup/web",
        "0:05 pager resolved critical open=0: Fixed node-skew nodegroup/web",
    ]);
    t.set_down(&[]);
    t.wait(1);
    t.expect(&[
        "0:00 default alert critical open=1: Opened node-skew nodegroup/web",
        "0:05 default resolved critical open=0: Fixed node-skew nodegroup/web",
    ]);
    assert_eq!(t.state().unwrap().due_at, None);
}

#[test]
fn more_than_20_pending_messages_merge_and_keep_every_critical_finding() {
    let t = Timeline::new("");
    t.change(add_issue);
    let first = t.delivered().remove(0);
    t.set_down(&["default"]);
    t.change(clear_issue);
    for number in 0..19 {
        t.change(|it| it.pool(&pool(&format!("nodegroup/g{number}")), 1, minor(30)));
    }
    assert_eq!(t.state().unwrap().pending.len(), 20);
    t.change(|it| it.remove_pool(&pool("nodegroup/g0")));
    t.set_down(&[]);
    t.change(|it| it.remove_pool(&pool("nodegroup/g1")));

    let [merged, next]: [Message; 2] = t.delivered().try_into().unwrap();
    assert_eq!((merged.kind(), merged.severity, merged.own().merged), (MessageKind::Alert, Severity::Critical, 21));
    assert_eq!((merged.own().findings.len(), merged.open()), (18, 18));
    assert_eq!(listed(&merged.own().resolved), ["Missed node-skew nodegroup/g0", "Fixed cluster-unhealthy cluster"]);
    assert_eq!((&merged.incident(), &next.incident()), (&first.incident(), &first.incident()));
}

#[test]
fn new_pages_stay_pending_until_cloudwatch_has_them() {
    let t = Timeline::new("");
    t.quietly(break_web);
    check(&t, &Job::new(prod()), &t.pipeline.fleet, &t.pipeline.messages, &Hung).unwrap();
    assert_eq!(t.delivered().len(), 1);
    assert_eq!(t.wait(5), 1);
    assert_eq!(sum(&t.pipeline.metrics.take(), MetricName::NewPages), 1);
    t.expect(&[]);
}

#[test]
fn a_hung_collector_is_a_blind_check_that_still_delivers_what_is_pending() {
    let t = Timeline::new("");
    t.set_down(&["default"]);
    t.change(break_web);
    t.set_down(&[]);
    check(&t, &Job::new(prod()), &Hung, &t.pipeline.messages, &t.pipeline.metrics).unwrap();
    t.expect(&["0:00 default alert critical open=1: Opened node-skew nodegroup/web"]);
    assert_eq!(sum(&t.pipeline.metrics.take(), MetricName::BlindChecks), 1);
}

#[test]
fn a_hung_topic_costs_neither_the_other_routes_nor_the_metrics() {
    struct HungDefault<'a>(&'a Topics);

    impl MessagePublisher for HungDefault<'_> {
        async fn publish(&self, destination: &Destination, message: &Message) -> Result<(), DeliveryError> {
            if message.route == "default" { pending().await } else { self.0.publish(destination, message).await }
        }
    }

    let t = Timeline::new(&pager());
    t.quietly(break_web);
    check(&t, &Job::new(prod()), &t.pipeline.fleet, &HungDefault(&t.pipeline.messages), &t.pipeline.metrics).unwrap();
    t.expect(&["0:00 pager alert critical open=1: Opened node-skew nodegroup/web"]);
    assert_eq!(sum(&t.pipeline.metrics.take(), MetricName::PublishErrors), 1);
    t.wait(1);
    t.expect(&["0:00 default alert critical open=1: Opened node-skew nodegroup/web"]);
}

#[test]
fn a_check_that_loses_a_race_collects_again() {
    /// After its first look, the cluster is mended and another check commits.
    struct Overtaken<'a>(&'a Pipeline<Topics>, AtomicUsize);

    impl Observe for Overtaken<'_> {
        async fn observe(&self, request: ObserveRequest<'_>) -> Observation {
            let observation = self.0.fleet.observe(request).await;
            if self.1.fetch_add(1, Ordering::Relaxed) == 0 {
                self.0.fleet.change(&prod(), mend_web);
                self.0.clock.advance(jiff::SignedDuration::from_millis(1));
                let rival = || runtime().block_on(self.0.handle(&events::sweep(self.0.clock.now()))).unwrap();
                std::thread::scope(|scope| scope.spawn(rival).join().unwrap());
            }
            observation
        }
    }

    let t = Timeline::new("");
    t.quietly(break_web);
    let observer = Overtaken(&t.pipeline, AtomicUsize::new(0));
    check(&t, &Job::new(prod()), &observer, &t.pipeline.messages, &t.pipeline.metrics).unwrap();
    assert_eq!(observer.1.into_inner(), 2);
    t.expect(&[]);
}

#[test]
fn a_job_from_a_newer_release_fails_and_changes_nothing() {
    let t = Timeline::new("");
    let before = t.state();
    let job = Job { schema: Job::SCHEMA + 1, ..Job::new(prod()) };
    let result = check(&t, &job, &t.pipeline.fleet, &t.pipeline.messages, &t.pipeline.metrics);
    assert!(matches!(result, Err(CheckError::NewerJob(2))));
    assert_eq!(t.state(), before);
}

//! One cluster on a virtual clock: these changes at these times give exactly these messages.

use std::{collections::BTreeSet, sync::Mutex};

use eks_vigil_core::{
    ClusterId, Minor, PoolId, Sample, Silence,
    alert::{ClusterState, Entry, Message, Notice, Stage},
    snapshot::Issue,
};
use eks_vigil_engine::{
    config::Config,
    destinations::{Destination, Sns, Topic},
    memory::{Pipeline, Recorder, events},
    ports::{Clock, DeliveryError, MessagePublisher, PortError, Retry, Store},
};
use jiff::{SignedDuration, Timestamp};
use tokio::runtime::Runtime;

pub(crate) const HOUR: i64 = 60;
pub(crate) const DAY: i64 = 24 * HOUR;

pub(crate) fn topic() -> Topic {
    "arn:aws:sns:us-east-1:111122223333:alerts".parse().unwrap()
}

/// A `[[route]]` for a config.
pub(crate) fn route(name: &str, settings: &str) -> String {
    format!("[[route]]\nname = '{name}'\ntopic = '{}-{name}'\n{settings}\n", topic())
}

pub(crate) fn pager() -> String {
    route("pager", "min_severity = 'critical'")
}

pub(crate) fn prod() -> ClusterId {
    ClusterId::new("aws", "111122223333", "us-east-1", "prod").unwrap()
}

pub(crate) fn minor(minor: u32) -> Minor {
    format!("1.{minor}").parse().unwrap()
}

pub(crate) fn pool(name: &str) -> PoolId {
    name.parse().unwrap()
}

pub(crate) fn healthy() -> Sample {
    Sample::new(prod(), minor(34))
}

/// A critical `node-skew`, which has no grace period.
pub(crate) fn break_web(sample: &mut Sample) -> &mut Sample {
    sample.pool(&pool("nodegroup/web"), 2, minor(30))
}

pub(crate) fn mend_web(sample: &mut Sample) -> &mut Sample {
    sample.pool(&pool("nodegroup/web"), 2, minor(34))
}

/// A `cluster-unhealthy` warning, which has no grace period.
pub(crate) fn add_issue(sample: &mut Sample) -> &mut Sample {
    sample.cluster().issues =
        vec![Issue { code: "InsufficientFreeAddresses".into(), message: "Made up".into(), resources: Vec::new() }];
    sample
}

pub(crate) fn clear_issue(sample: &mut Sample) -> &mut Sample {
    sample.cluster().issues.clear();
    sample
}

pub(crate) fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Topics that can be taken away.
#[derive(Default)]
pub(crate) struct Topics {
    pub(crate) down: Mutex<BTreeSet<String>>,
    pub(crate) delivered: Recorder<Message>,
    /// The name of the topic that each delivered message went to.
    pub(crate) topics: Mutex<Vec<String>>,
}

impl MessagePublisher for Topics {
    async fn publish(&self, destination: &Destination, message: &Message) -> Result<(), DeliveryError> {
        if self.down.lock().unwrap().contains(&message.route) {
            return Err(DeliveryError {
                retry: Retry::AfterRepair,
                error: PortError::new("sns:Publish", "the topic does not exist"),
            });
        }
        let Destination::Sns(Sns { topic, .. }) = destination else { panic!("{destination} is no topic") };
        self.topics.lock().unwrap().push(topic.arn().rsplit(':').next().unwrap().to_owned());
        self.delivered.publish(destination, message).await
    }
}

/// The clock starts on a quarter of an hour, so sweeps fall on minutes 15, 30 and so on.
pub(crate) struct Timeline {
    pub(crate) pipeline: Pipeline<Topics>,
    pub(crate) runtime: Runtime,
}

impl Timeline {
    /// With the healthy cluster already swept once.
    pub(crate) fn new(config: &str) -> Self {
        let timeline = Self::unswept(config);
        timeline.sweep();
        timeline.expect(&[]);
        timeline
    }

    pub(crate) fn unswept(config: &str) -> Self {
        let pipeline = Pipeline::new(Config::parse(config).unwrap(), &topic(), Sample::TODAY);
        pipeline.fleet.put(healthy());
        Self { pipeline, runtime: runtime() }
    }

    pub(crate) fn redeploy(&mut self, config: &str) {
        self.pipeline.config = Config::parse(config).unwrap();
        self.pipeline.routes = self.pipeline.config.routes(&topic());
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.pipeline.clock.now()
    }

    /// A change that no event tells of.
    pub(crate) fn quietly(&self, change: impl FnOnce(&mut Sample) -> &mut Sample) {
        self.pipeline.fleet.change(&prod(), change);
    }

    /// A change, and a millisecond later the check that its event causes.
    pub(crate) fn change(&self, change: impl FnOnce(&mut Sample) -> &mut Sample) {
        self.quietly(change);
        self.pipeline.clock.advance(SignedDuration::from_millis(1));
        let event = events::eks("EKS Addon Health Degraded", &prod(), self.now());
        assert_eq!(self.runtime.block_on(self.pipeline.handle(&event)).unwrap(), 1);
    }

    pub(crate) fn sweep(&self) {
        self.pipeline.clock.advance(SignedDuration::from_millis(1));
        self.runtime.block_on(self.pipeline.handle(&events::sweep(self.now()))).unwrap();
    }

    /// Runs the tick and the sweep, and gives the number of checks.
    pub(crate) fn wait(&self, minutes: i64) -> usize {
        (0..minutes).map(|_| self.runtime.block_on(self.pipeline.next_minute()).unwrap()).sum()
    }

    /// Jumps ahead and sweeps once, for waits in which nothing is meant to happen.
    pub(crate) fn skip(&self, minutes: i64) {
        self.pipeline.clock.advance(SignedDuration::from_mins(minutes));
        self.sweep();
    }

    pub(crate) fn set_down(&self, routes: &[&str]) {
        *self.pipeline.messages.down.lock().unwrap() = routes.iter().map(ToString::to_string).collect();
    }

    pub(crate) fn state(&self) -> Option<ClusterState> {
        self.runtime.block_on(self.pipeline.store.get(&prod())).unwrap()
    }

    pub(crate) fn edit_state(&self, edit: impl FnOnce(&mut ClusterState)) {
        let mut state = self.state().unwrap();
        let revision = state.revision;
        edit(&mut state);
        self.runtime.block_on(self.pipeline.store.put(&state, Some(revision))).unwrap();
    }

    pub(crate) fn silence(&self, rule: Option<&str>, minutes: i64) {
        let until = Timestamp::from_second(self.now().as_second() + 60 * minutes).unwrap();
        let silence =
            Silence { rule: rule.map(str::to_owned), subject: None, reason: "Made up".into(), until, by: None };
        self.edit_state(|state| state.silence(silence, self.now()));
    }

    pub(crate) fn delivered(&self) -> Vec<Message> {
        self.pipeline.messages.delivered.take()
    }

    /// Exactly these were delivered since the last call, each written as `summary` writes it.
    #[track_caller]
    pub(crate) fn expect(&self, expected: &[&str]) -> Vec<Message> {
        let messages = self.delivered();
        assert_eq!(messages.iter().map(summary).collect::<Vec<_>>(), expected);
        messages
    }
}

pub(crate) trait OfOneCluster {
    fn own(&self) -> &Notice;
}

impl OfOneCluster for Message {
    #[track_caller]
    fn own(&self) -> &Notice {
        self.notice().expect("a message about one cluster")
    }
}

pub(crate) fn listed(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| format!("{:?} {} {}", entry.change, entry.rule, entry.subject)).collect()
}

/// "HOURS:MINUTES ROUTE KIND SEVERITY open=N: what it announces and closes".
pub(crate) fn summary(message: &Message) -> String {
    let (Message { route, severity, .. }, kind, open) = (message, message.kind(), message.open());
    let minutes = message.at.duration_since(Sample::TODAY).as_mins();
    let upgrade = message.own().upgrade().into_iter().map(|upgrade| {
        // As the `json` format names it.
        let stage =
            if upgrade.stage == Stage::ControlPlane { "Verdict".to_owned() } else { format!("{:?}", upgrade.stage) };
        format!("{stage} {} to {}", upgrade.from, upgrade.to)
    });
    let parts: Vec<_> = upgrade.chain(listed(&message.own().findings)).chain(listed(&message.own().resolved)).collect();
    format!(
        "{}:{:02} {route} {} {severity} open={open}: {}",
        minutes / 60,
        minutes % 60,
        kind.into_str(),
        parts.join(", ")
    )
}

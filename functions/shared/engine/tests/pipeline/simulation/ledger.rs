//! Keeps the truth beside what each route heard, and holds the one against the other.
//!
//! The truth is the rules' verdict on the cluster with nothing denied. Of the stored item it takes only the time of a
//! check and the silences.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use eks_vigil_core::{
    History, Minor, Policy, Severity, Verdict,
    alert::{Change, ClusterState, Entry, Message, Notice, Stage},
    evaluate,
    snapshot::Api,
};
use eks_vigil_engine::{
    memory::Pipeline,
    ports::{Clock, Metric, MetricName},
};
use jiff::Timestamp;

use crate::timeline::{OfOneCluster, Topics, prod};

const ANNOUNCED: &str = "every lasting failure is announced";
const NOT_BLIND: &str = "nothing resolves while blind";
const NOT_UNANNOUNCED: &str = "nothing resolves unannounced";
const SAME_ID: &str = "a duplicate has the same id";
const IN_ORDER: &str = "messages about one finding keep their order";
const CONVERGES: &str = "each route's view equals the truth";

/// These show that the histories reach what they are meant to.
pub(super) const MUST_BE_COVERED: [&str; 10] = [
    "a delivery job",
    "an overtaken message",
    "a conflict",
    "a duplicate",
    "a merged message",
    "a verdict",
    "a lasting failure",
    "a resolution",
    "a deletion",
    "a blind check with something open",
];

pub(super) type Coverage = BTreeMap<&'static str, usize>;

/// A rule and a subject.
type Name = (String, String);

fn name(entry: &Entry) -> Name {
    (entry.rule.clone(), entry.subject.clone())
}

struct Truth {
    created_at: Option<Timestamp>,
    version: Option<Minor>,
    is_watched: bool,
    is_red: bool,
    is_updating: bool,
    failures: BTreeMap<Name, Verdict>,
}

/// The moment at which a check read the cluster.
pub(super) struct Look {
    /// `None` when there was no cluster.
    truth: Option<Arc<Truth>>,
    denied: Option<Api>,
}

#[derive(Default)]
pub(super) struct Ledger {
    seed: u64,
    truth: Option<Arc<Truth>>,
    /// By the time of the check. Racing checks never share one, since each step takes a second.
    commits: BTreeMap<Timestamp, Look>,
    last_described: Option<Arc<Truth>>,
    /// The checks that found another cluster under the name.
    replacements: BTreeSet<Timestamp>,
    failing_since: BTreeMap<Name, (Severity, Timestamp)>,
    /// Each of these had outlasted its grace period, unsilenced, in the check at that time.
    owed: Vec<(Name, Severity, Timestamp)>,
    upgrades: usize,
    /// Without the duplicates.
    heard: Vec<Message>,
    /// By id, for the copy that arrived first.
    taken_at: BTreeMap<String, Timestamp>,
    views: BTreeMap<String, BTreeSet<Name>>,
    pages: u32,
    coverage: Coverage,
}

impl Ledger {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub(super) fn cover(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    #[track_caller]
    fn require(&self, holds: bool, promise: &str, evidence: impl std::fmt::Debug) {
        assert!(holds, "VIGIL_SEED={} breaks \"{promise}\": {evidence:#?}", self.seed);
    }

    pub(super) fn cluster_changed(&mut self) {
        self.truth = None;
    }

    pub(super) fn look(&mut self, pipeline: &Pipeline<Topics>, denied: Option<Api>) -> Look {
        let judge = || {
            let snapshot = pipeline.fleet.truth(&prod())?;
            let results = evaluate(&snapshot, &Policy::default(), &History::default(), pipeline.clock.now()).results;
            let failures = results.into_iter().filter(|verdict| verdict.severity.is_some() && !verdict.urgency.echo);
            let cluster = snapshot.cluster.data?;
            Some(Arc::new(Truth {
                created_at: cluster.created_at,
                version: cluster.version,
                is_watched: cluster.tags.get("watch").is_none_or(|tag| tag != "no"),
                is_red: cluster.tags.get("team").is_some_and(|tag| tag == "red"),
                is_updating: cluster.status.is("UPDATING"),
                failures: failures
                    .map(|verdict| ((verdict.rule.to_owned(), verdict.subject.clone()), verdict))
                    .collect(),
            }))
        };
        self.truth = self.truth.take().or_else(judge);
        Look { truth: self.truth.clone(), denied }
    }

    /// `state` is `None` when the item was deleted.
    pub(super) fn committed(&mut self, look: Look, state: Option<&ClusterState>) {
        self.cover("a commit");
        let now = state.and_then(|state| state.checked_at);
        let failing_before = std::mem::take(&mut self.failing_since);
        if look.denied.is_some() && self.views.values().any(|view| !view.is_empty()) {
            self.cover("a blind check with something open");
        }
        if look.denied != Some(Api::Eks) {
            let truth = look.truth.clone().filter(|truth| truth.is_watched);
            let before = std::mem::replace(&mut self.last_described, truth.clone());
            if let (Some(truth), Some(state), Some(now)) = (truth, state, now) {
                let same_cluster = before.filter(|before| before.created_at == truth.created_at);
                self.upgrades +=
                    usize::from(same_cluster.as_ref().is_some_and(|before| before.version != truth.version));
                self.replacements.extend(same_cluster.is_none().then_some(now));
                // A tick does not reopen a cluster that has left the fleet.
                if look.denied.is_none() && !state.closed {
                    self.note_failures(&truth, same_cluster.map(|_| failing_before).unwrap_or_default(), state, now);
                }
            }
        }
        self.commits.extend(now.map(|now| (now, look)));
    }

    fn note_failures(
        &mut self,
        truth: &Truth,
        before: BTreeMap<Name, (Severity, Timestamp)>,
        state: &ClusterState,
        now: Timestamp,
    ) {
        let policy = Policy { silences: state.silences.clone(), ..Policy::default() };
        for (name, verdict) in &truth.failures {
            let severity = verdict.severity.unwrap();
            let since = before.get(name).filter(|(was, _)| *was == severity).map_or(now, |(_, since)| *since);
            self.failing_since.insert(name.clone(), (severity, since));
            let may_wait = now < since + verdict.urgency.grace
                || verdict.urgency.not_before.is_some_and(|end| now < end)
                || (verdict.urgency.waits_for_update && truth.is_updating)
                || policy.silence(&name.0, &name.1, now).is_some();
            if !may_wait && severity >= Severity::Warning {
                self.cover("a lasting failure");
                self.owed.push((name.clone(), severity, now));
            }
        }
    }

    pub(super) fn measured(&mut self, metrics: &[Metric], was_blind: bool) {
        for metric in metrics {
            let rests_on_nodes = matches!(metric.name, MetricName::CriticalFindings | MetricName::NodeSkew);
            self.require(!(was_blind && rests_on_nodes && metric.value == 0), NOT_BLIND, metric);
            self.pages += if metric.name == MetricName::NewPages { metric.value } else { 0 };
        }
    }

    /// `taken_at` is when its sender last wrote the item.
    pub(super) fn delivered(&mut self, message: &Message, taken_at: Timestamp) {
        let notice = message.own();
        let says_the_same = |earlier: &Message| *earlier == Message { id: earlier.id.clone(), ..message.clone() };
        let first_taken_at = *self.taken_at.entry(message.id.clone()).or_insert(taken_at);
        if let Some(earlier) = self.heard.iter().find(|earlier| earlier.id == message.id || says_the_same(earlier)) {
            // The copy that was taken later may have left some of its findings to a page.
            let (older, newer) =
                if taken_at < first_taken_at { (notice, earlier.own()) } else { (earlier.own(), notice) };
            let adds_nothing = newer.entries().all(|entry| older.entries().any(|it| it.key == entry.key));
            let is_same = (&earlier.id, earlier.at, earlier.kind()) == (&message.id, message.at, message.kind());
            self.require(is_same && adds_nothing, SAME_ID, (earlier, message));
            return self.cover("a duplicate");
        }
        if notice.is_overtaken {
            self.cover("an overtaken message");
        }
        let shares_a_finding =
            |other: &Message| other.own().entries().any(|it| notice.entries().any(|own| own.key == it.key));
        let later =
            self.heard.iter().find(|it| it.route == message.route && it.at > message.at && shares_a_finding(it));
        // A page cannot call back what another check has already taken to send, and does not wait for it.
        if !message.is_page() && later.is_some_and(|page| page.is_page() && taken_at <= page.at) {
            return self.cover("a message");
        }
        self.require(later.is_none(), IN_ORDER, (later, message));
        self.cover(if message.own().merged > 0 { "a merged message" } else { "a message" });
        let mut view = self.views.remove(&message.route).unwrap_or_default();
        for entry in &message.own().resolved {
            self.require(view.remove(&name(entry)) || entry.change == Change::Missed, NOT_UNANNOUNCED, message);
            self.cover(if entry.change == Change::ClusterDeleted { "a deletion" } else { "a resolution" });
            let is_summed_up = notice.merged > 0 || entry.change == Change::Missed;
            self.require(is_summed_up || self.has_ended(entry, message.at), NOT_BLIND, message);
        }
        for entry in &message.own().findings {
            let is_new = view.insert(name(entry));
            // A page also stands for a resolution that had not gone out.
            let fits = if entry.change == Change::Opened { is_new || message.is_page() } else { !is_new };
            self.require(notice.merged > 0 || fits, CONVERGES, message);
        }
        self.views.insert(message.route.clone(), view);
        self.heard.push(message.clone());
    }

    /// Whether the check at that time saw what it claims to have seen.
    fn has_ended(&self, entry: &Entry, at: Timestamp) -> bool {
        let Some(Look { truth, denied }) = self.commits.get(&at).filter(|look| look.denied != Some(Api::Eks)) else {
            return false;
        };
        let Some(truth) = truth else { return entry.change == Change::ClusterDeleted };
        let severity = truth.failures.get(&name(entry)).and_then(|verdict| verdict.severity);
        let needs_kubernetes = ["node-skew", "kube-proxy-skew", "addon-unhealthy"].contains(&&*entry.rule)
            || entry.subject == "kubernetes";
        // EC2 may show that a pool is gone, if its skew was never seen in the node list.
        let showed_it = |look: &Look| {
            look.denied.is_none() && look.truth.as_ref().is_some_and(|truth| truth.failures.contains_key(&name(entry)))
        };
        let ec2_will_do = entry.rule == "node-skew"
            && entry.change == Change::Gone
            && !self.commits.range(entry.since..at).any(|(_, look)| showed_it(look));
        let could_see = denied.is_none() || !needs_kubernetes || ec2_will_do;
        match entry.change {
            Change::Fixed | Change::Gone => could_see && severity.is_none(),
            Change::Eased => could_see && severity < Some(entry.severity),
            Change::Rerouted => !truth.is_red,
            Change::NoLongerChecked => !truth.is_watched,
            Change::ClusterDeleted => self.replacements.contains(&at),
            _ => false,
        }
    }

    /// Whether, going by the times on its messages, the route knew of it at that severity after the check at `at`.
    fn knew(&self, route: &str, wanted: &Name, severity: Severity, at: Timestamp) -> bool {
        let mut heard: Vec<_> = self.heard.iter().filter(|message| message.route == route).collect();
        heard.sort_by_key(|message| (message.at, !message.own().findings.is_empty()));
        let (before, after): (Vec<_>, Vec<_>) = heard.into_iter().partition(|message| message.at <= at);
        let find = |entries: &[Entry]| entries.iter().find(|entry| name(entry) == *wanted).map(|entry| entry.severity);
        let known = before.iter().fold(None, |known, message| {
            known.max(find(&message.own().findings)).filter(|_| find(&message.own().resolved).is_none())
        });
        let next =
            after.into_iter().map(Message::own).find(|notice| notice.entries().any(|entry| name(entry) == *wanted));
        let stands_for_it = |notice: &Notice| notice.merged > 0 || (notice.is_page() && severity < Severity::Critical);
        known >= Some(severity) || next.is_some_and(stands_for_it)
    }

    /// Once faults have stopped and the sweeps have caught up.
    pub(super) fn audit(&mut self, pipeline: &Pipeline<Topics>, state: Option<&ClusterState>) -> Coverage {
        for owed @ (name, severity, at) in &self.owed {
            self.require(self.knew("default", name, *severity, *at), ANNOUNCED, owed);
            let is_paged = self.knew("pager", name, *severity, *at) && self.pages > 0;
            self.require(is_paged || *severity < Severity::Critical, ANNOUNCED, owed);
        }
        let is_verdict =
            |message: &&Message| message.own().upgrade().is_some_and(|upgrade| upgrade.stage == Stage::ControlPlane);
        let verdicts = self.heard.iter().filter(|message| message.route == "default").filter(is_verdict).count();
        let has_merged = self.heard.iter().any(|message| message.own().merged > 0);
        self.require(verdicts == self.upgrades || has_merged, "an upgrade has one verdict", (verdicts, self.upgrades));
        (0..verdicts).for_each(|_| self.cover("a verdict"));

        let truth = self.look(pipeline, None).truth.filter(|truth| truth.is_watched);
        for (route, lowest) in
            [("default", Severity::Warning), ("pager", Severity::Critical), ("red", Severity::Warning)]
        {
            let failures =
                truth.iter().filter(|truth| route != "red" || truth.is_red).flat_map(|truth| &truth.failures);
            let expected =
                failures.filter(|(_, verdict)| verdict.severity >= Some(lowest)).map(|(name, _)| name.clone());
            let (expected, view): (BTreeSet<_>, _) = (expected.collect(), self.views.remove(route).unwrap_or_default());
            self.require(view == expected, CONVERGES, (route, &view, &expected));
            let newest = self.heard.iter().filter(|it| it.route == route).max_by_key(|it| (it.at, it.is_page()));
            self.require(newest.map_or(0, Message::open) == view.len(), CONVERGES, (&view, newest));
        }
        let is_at_rest = state.is_none_or(|state| state.pending.is_empty() && state.due_at.is_none());
        self.require(is_at_rest && state.is_some() == truth.is_some(), CONVERGES, state);
        std::mem::take(&mut self.coverage)
    }
}

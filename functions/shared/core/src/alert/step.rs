//! One check's effect on the stored state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::announce::{self, CheckContext};
use super::finding::SCALED_TO_ZERO;
use super::state::{Kubelets, Mark};
use super::track::{self, Ended, Tracked};
use super::{Address, Change, Closed, ClusterState, Finding, Known, after, clock, schedule, upgrade, whole_seconds};
use crate::inventory::compute;
use crate::snapshot::{Api, Cluster, Node, State};
use crate::text::digest;
use crate::{Assessment, History, Minor, Policy, PoolId, RouteFilter, Silence, Snapshot, rules, text};

const MAX_ERROR_BYTES: usize = 500;
const MAX_RECENTLY_CLOSED: usize = 5;
/// How long `status` shows a message that was set aside.
const SHOWN_FOR: SignedDuration = SignedDuration::from_hours(14 * 24);
/// How long what kubelets showed counts for more than AMIs do.
const KUBELETS_OUTRANK: SignedDuration = SignedDuration::from_hours(24);
const RECENT: SignedDuration = SignedDuration::from_hours(72);

#[derive(Clone, Copy, Debug)]
pub enum Seen<'a> {
    Cluster(&'a Snapshot, &'a Assessment),
    /// `DescribeCluster` said so.
    Deleted,
    OutOfScope,
}

#[derive(Clone, Copy, Debug)]
pub struct Audience<'a> {
    pub route: &'a RouteFilter,
    pub address: &'a Address,
    /// Whether the route's selector picks this cluster.
    pub selected: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings<'a> {
    /// With the table's silences added.
    pub policy: &'a Policy,
    /// Every configured route.
    pub audiences: &'a [Audience<'a>],

    /// Whether `NewPages` counts this cluster.
    pub counts_pages: bool,
}

/// Gives the state to commit. What there is to say is in its `pending`.
pub fn step(mut state: ClusterState, seen: Seen, settings: &Settings, now: Timestamp) -> ClusterState {
    state.advance_revision(now);
    let now = whole_seconds(now);
    state.checked_at = Some(now);
    state.shadow = settings.policy.shadow;
    state.silences.retain(|silence| now < silence.until);
    clock::clamp(&mut state.known, &state.id, now);
    state.checked_revision = state.revision;
    state.follow_routes(settings, now);
    state.merge_backlogs(now);
    match seen {
        Seen::Deleted => close(&mut state, Change::ClusterDeleted, settings, now),
        Seen::OutOfScope => close(&mut state, Change::NoLongerChecked, settings, now),
        Seen::Cluster(snapshot, assessment) => {
            if state.is_replaced_by(snapshot) {
                close(&mut state, Change::ClusterDeleted, settings, now);
            }
            advance(&mut state, snapshot, assessment, settings, now);
        }
    }
    state.take_back(now);
    state.hold_for_groups(settings.audiences, now);
    state.set_aside.retain(|refused| now < after(refused.at, SHOWN_FOR));
    state.remember_addresses(settings.audiences);
    state.reschedule(now);
    state.fit();
    state
}

fn advance(
    state: &mut ClusterState,
    snapshot: &Snapshot,
    assessment: &Assessment,
    settings: &Settings,
    now: Timestamp,
) {
    let (version, updating_since) = (state.known.version, state.known.updating_since);
    let before = upgrade::Before { version, updating_since, described_at: state.described_at };
    state.remember(snapshot, assessment, now);
    let tracked = track::track(&mut state.known, assessment, settings.policy, now);
    let was_unfinished = state.known.unfinished_upgrade.is_some();
    let upgrade = upgrade::follow(&mut state.known, before, snapshot, assessment, &tracked, now);
    super::canary::remember(&mut state.known, assessment, was_unfinished || upgrade.is_some(), now);
    let forced_upgrade = assessment.support.forced_upgrade;
    announce::announce(
        state,
        &CheckContext { tracked: &tracked, upgrade: upgrade.as_ref(), forced_upgrade, settings, now },
    );
    state.known.note_closed(&tracked.ended, now);
    state.recheck_at = schedule::next_check(&state.known, now);
}

fn close(state: &mut ClusterState, why: Change, settings: &Settings, now: Timestamp) {
    let tracked = Tracked::ending_all(&mut state.known, why);
    announce::announce(state, &CheckContext { tracked: &tracked, upgrade: None, forced_upgrade: None, settings, now });
    // The tags stay, since they choose the cluster's routes and overrides.
    state.known = Known { tags: std::mem::take(&mut state.known.tags), ..Known::default() };
    state.silences.clear();
    state.failed_sources.clear();
    state.recheck_at = None;
    state.kept = None;
    state.closed = true;
    // Shadow mode can never end for this cluster now, so an incident from before it began is closed at once.
    if std::mem::take(&mut state.shadow) {
        state.drop_unheard();
    }
}

impl ClusterState {
    /// Whether the snapshot is of another cluster, made under the same name.
    pub fn is_replaced_by(&self, snapshot: &Snapshot) -> bool {
        let created_at = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.created_at);
        self.known.created_at.zip(created_at).is_some_and(|(known, seen)| known != seen)
    }

    /// What the rules may know of the past when they judge this snapshot.
    pub fn history(&self, snapshot: &Snapshot, now: Timestamp) -> History {
        let since = if self.is_replaced_by(snapshot) { None } else { self.known.platform_version_since };
        let has_moved = snapshot.cluster.data.as_ref().is_some_and(|cluster| self.known.has_moved(cluster));
        let kubelets = self.known.kubelets.as_ref().filter(|_| !self.is_replaced_by(snapshot));
        let pools: BTreeSet<_> = snapshot.nodes.data.iter().filter_map(|node| node.pool.as_ref()).collect();
        let is_at_zero = |finding: &Finding| {
            finding.rule == rules::NODE_SKEW.id
                && finding.marks.contains(&Mark::ScalesToZero)
                && !finding.subject.parse().is_ok_and(|pool: PoolId| pools.contains(&pool))
        };
        let is_same = !self.is_replaced_by(snapshot);
        let version = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
        let is_just_upgraded = self.known.version.zip(version).is_some_and(|(before, version)| before != version);
        // It began after the old minor was last seen at rest.
        let upgraded_at =
            if is_just_upgraded { self.known.updating_since.or(self.described_at) } else { self.known.upgraded_at };
        let down = self.known.findings.values().filter(|finding| is_same && finding.rule == rules::WORKLOAD_DOWN);
        History {
            upgraded_at: upgraded_at.filter(|_| is_same),
            unsettled_at: self.known.unsettled_at.filter(|_| is_same),
            breakages: if is_same { self.known.breakages.clone() } else { Vec::new() },
            down_since: Some(down.map(|finding| (finding.subject.clone(), finding.since)).collect()),
            platform_version_since: since.map(|since| if has_moved { now } else { since }),
            had_instances: self.known.instances_seen_at.is_some_and(|at| now < after(at, SCALED_TO_ZERO)),
            kubelets: kubelets.filter(|seen| now < after(seen.at, KUBELETS_OUTRANK)).map(|seen| seen.minors.clone()),
            has_trailing_pool_at_zero: self.known.findings.values().any(is_at_zero),
        }
    }

    /// Replaces a silence of the same rule and subject.
    pub fn silence(&mut self, silence: Silence, now: Timestamp) {
        self.silences.retain(|other| (&other.rule, &other.subject) != (&silence.rule, &silence.subject));
        self.silences.push(silence);
        self.recheck_soon(now);
    }

    /// Gives back the silences that it ended.
    pub fn unsilence(&mut self, ends: impl Fn(&Silence) -> bool, now: Timestamp) -> Vec<Silence> {
        self.recheck_soon(now);
        self.silences.extract_if(.., |silence| now < silence.until && ends(silence)).collect()
    }

    fn recheck_soon(&mut self, now: Timestamp) {
        self.advance_revision(now);
        self.recheck_at = Some(whole_seconds(now));
        self.reschedule(now);
    }

    /// Taken from the clock where it can be, so that a deleted item's revisions and ids do not come round again.
    pub(super) fn advance_revision(&mut self, now: Timestamp) {
        self.revision = self.revision.saturating_add(1).max(now.as_microsecond().try_into().unwrap_or(0));
    }

    /// An id that no other revision, and no other `purpose` in this one, is given.
    pub(super) fn fresh_id(&self, route: &str, purpose: &str) -> String {
        digest(&[&self.id.to_string(), &self.revision.to_string(), route, purpose], 32)
    }

    fn remember(&mut self, snapshot: &Snapshot, assessment: &Assessment, now: Timestamp) {
        self.closed = false;
        let errors = assessment.sources.iter().filter_map(|source| Some((source.name, source.error.as_ref()?)));
        self.failed_sources = errors
            .map(|(name, error)| (name.to_string(), text::clip(&text::one_line(error), MAX_ERROR_BYTES)))
            .collect();

        let Some(cluster) = &snapshot.cluster.data else { return };
        self.described_at = Some(now);
        let known = &mut self.known;
        if known.has_moved(cluster) || known.platform_version_since.is_none() {
            known.platform_version_since = Some(now);
        }
        known.created_at = cluster.created_at.or(known.created_at);
        known.version = cluster.version.or(known.version);
        known.platform_version.clone_from(&cluster.platform_version);
        known.tags.clone_from(&cluster.tags);
        known.not_granted =
            snapshot.refused.iter().map(|(source, grant)| (source.to_string(), grant.clone())).collect();
        known.has_outdated_relay = snapshot.has_outdated_relay;
        known.blindness.record(snapshot.failures(Api::Kubernetes).next().is_some(), now);
        if compute::has_instances(snapshot) {
            known.instances_seen_at = Some(now);
        }
        if let Some(nodes) = snapshot.nodes.complete() {
            known.kubelets = Some(Kubelets { at: now, minors: kubelet_minors(nodes) });
        }
        known.updating_since = cluster.status.is("UPDATING").then(|| known.updating_since.unwrap_or(now));
        if snapshot.updates.state == State::Ok {
            known.updates.clear();
        }
        known.updates.extend(snapshot.updates.data.clone());
    }
}

fn kubelet_minors(nodes: &[Node]) -> BTreeMap<PoolId, Vec<Minor>> {
    let seen: BTreeSet<_> = nodes.iter().filter_map(|node| node.pool.as_ref().zip(node.kubelet())).collect();
    let mut minors = BTreeMap::<_, Vec<_>>::new();
    for (pool, minor) in seen {
        minors.entry(pool.clone()).or_default().push(minor);
    }
    minors
}

impl Known {
    fn note_closed(&mut self, ended: &[Ended], now: Timestamp) {
        let closed = ended.iter().filter_map(|Ended { finding, why, .. }| {
            let told = || finding.told.iter().filter(|(_, told)| told.sent_as.is_some());
            Some(Closed {
                severity: told().map(|(_, told)| told.severity).max()?,
                rule: finding.rule.clone(),
                subject: finding.subject.clone(),
                why: *why,
                at: now,
                routes: told().map(|(route, _)| route.clone()).collect(),
            })
        });
        self.recently_closed.retain(|closed| now < after(closed.at, RECENT));
        self.recently_closed.extend(closed);
        self.recently_closed.drain(..self.recently_closed.len().saturating_sub(MAX_RECENTLY_CLOSED));
    }

    fn has_moved(&self, cluster: &Cluster) -> bool {
        (self.version, &self.platform_version) != (cluster.version, &cluster.platform_version)
    }
}

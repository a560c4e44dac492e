//! The group job: sends one message for the clusters that have waited with like news. Mark, then send, then clear.
//!
//! It lists a few bytes of each message that waits, and reads a cluster's state only when its group's turn comes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use eks_vigil_core::ClusterId;
use eks_vigil_core::alert::{Bond, ClusterState, Fate, Held, Message, Pending};
use eks_vigil_core::text::{digest, error_chain};
use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use tokio::{sync::Semaphore, time::Instant};

use super::{Attempt, Courier, job::Limits, pacing::Pacer};
use crate::config::Route;
use crate::ports::{JobQueue, Lanes, MessagePublisher, MetricPublisher, Store, StoreError};

const AT_ONCE: usize = 16;
const MOST_CLUSTERS: usize = 250;
/// Over all routes, since each takes memory and a small function's time.
const MOST_UNDER_WAY: usize = 2 * MOST_CLUSTERS;
/// What a chat message has room for, in the names and places of clusters.
const CHAT_NAME_BYTES: usize = 4_500;

struct Waiting {
    cluster: Arc<ClusterId>,
    id: String,
    is_due: bool,
}

type WaitingByBond = BTreeMap<Bond, Vec<Waiting>>;

struct Group {
    id: String,
    members: Vec<Waiting>,
}

/// What the routes of one job share.
struct Work {
    limits: Limits,
    under_way: Semaphore,
    /// What the table's reads and writes have taken for each member of the last large group.
    member_micros: AtomicU64,
}

impl Work {
    /// A group that is cut off between its message and its last write would be sent again.
    fn has_time_for(&self, group: &Group) -> bool {
        self.limits.has_time_for(Duration::from_micros(self.member_micros.load(Relaxed) * group.members.len() as u64))
    }

    fn note(&self, members: usize, took: Duration) {
        if members > AT_ONCE {
            self.member_micros.store(took.as_micros() as u64 / members as u64, Relaxed);
        }
    }
}

impl<S: Store + Lanes, P: MessagePublisher, M: MetricPublisher, Q: JobQueue> Courier<'_, S, P, M, Q> {
    /// What there is no time for is left to the next tick's job.
    pub(super) async fn send_groups(&self, limits: Limits, attempts: &mut Vec<Attempt>) -> Result<(), StoreError> {
        let routes: Vec<_> = self.routes.iter().filter(|route| route.filter.group_wait.is_some()).collect();
        let waiting = self.waiting(&routes).await?;
        let work = &Work { limits, under_way: Semaphore::new(MOST_UNDER_WAY), member_micros: 0.into() };
        let send = async |(route, waiting): (&Route, WaitingByBond)| {
            let mut attempts = Vec::new();
            for group in groups(waiting, route.destination.kind().is_chat()) {
                if !work.has_time_for(&group) {
                    break;
                }
                attempts.extend(self.send_group(route, group, work).await?);
            }
            Ok::<_, StoreError>(attempts)
        };
        for of_route in join_all(routes.into_iter().zip(waiting).map(send)).await {
            attempts.extend(of_route?);
        }
        Ok(())
    }

    /// For each route.
    async fn waiting(&self, routes: &[&Route]) -> Result<Vec<WaitingByBond>, StoreError> {
        let key = |route: &&Route| Held::route_key(&route.filter.name, &route.address());
        let mut by_route: BTreeMap<_, _> = routes.iter().map(|route| (key(route), WaitingByBond::new())).collect();
        let sort_in = |cluster, held: Vec<Held>| {
            let (cluster, now) = (Arc::new(cluster), self.clock.now());
            for Held { id, route, bond, due } in held {
                let Some(waiting) = by_route.get_mut(&route) else { continue };
                let members = waiting.entry(bond).or_default();
                // A group names a cluster once. Its next message waits for the next job.
                if members.last().is_none_or(|last| last.cluster != cluster) {
                    members.push(Waiting { cluster: cluster.clone(), id, is_due: due <= now });
                }
            }
        };
        self.store.visit_held(sort_in).await?;
        Ok(routes.iter().map(|route| by_route.remove(&key(route)).unwrap_or_default()).collect())
    }

    async fn read(&self, cluster: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        match self.store.get(cluster).await {
            Err(StoreError::Encoding(error)) => {
                tracing::warn!(%cluster, error = error_chain(&error), "skipped an item");
                Ok(None)
            }
            read => read,
        }
    }

    async fn send_group(&self, route: &Route, group: Group, work: &Work) -> Result<Option<Attempt>, StoreError> {
        let pacer = Pacer::new(self.store, self.clock, &route.destination, false);
        let turn = match pacer.turn(work.limits.patience()).await {
            Err(Fate::Busy) => return Ok(None),
            turn => turn,
        };
        let _room = work.under_way.acquire_many(group.members.len().min(MOST_CLUSTERS) as u32).await;
        let (started, mut sending) = (Instant::now(), Duration::ZERO);
        let (members, fate) = match turn {
            Err(fate) => (group.members, fate),
            Ok(turn) => {
                let members = if work.has_time_for(&group) { group.members } else { Vec::new() };
                let marks = stream::iter(&members).map(|member| self.mark(route, member, &group.id));
                let marked: Vec<_> = marks.buffered(AT_ONCE).try_filter_map(async |it| Ok(it)).try_collect().await?;
                let ids: BTreeSet<_> = marked.iter().map(|message| message.id.clone()).collect();
                let Some(message) = Message::group(&group.id, marked) else {
                    pacer.give_back(turn).await;
                    return Ok(None);
                };
                let marked_at = Instant::now();
                let fate = self.send(&pacer, turn, &message, false, work.limits.sent_by).await;
                sending = marked_at.elapsed();
                (members.into_iter().filter(|member| ids.contains(&member.id)).collect(), fate)
            }
        };
        let records = stream::iter(&members).map(|member| self.record(route, member, &fate));
        records.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        work.note(members.len(), started.elapsed().saturating_sub(sending));
        Ok(Some(Attempt { id: group.id, route: Some(route.filter.name.clone()), fate }))
    }

    /// `None` when the message no longer waits for this group.
    async fn mark(&self, route: &Route, member: &Waiting, group: &str) -> Result<Option<Pending>, StoreError> {
        let Some(mut state) = self.read(&member.cluster).await? else { return Ok(None) };
        let address = route.address();
        let mark = |state: &mut ClusterState| {
            let message = state.held_for(&route.filter.name, &address).find(|it| it.id == member.id)?.clone();
            state.begin_sending(&message.id, Some(group), self.clock.now());
            Some(message)
        };
        self.edit(&mut state, mark).await
    }

    async fn record(&self, route: &Route, member: &Waiting, fate: &Fate) -> Result<(), StoreError> {
        let Some(mut state) = self.read(&member.cluster).await? else { return Ok(()) };
        let record = |state: &mut ClusterState| {
            let is_pending = state.pending.iter().any(|message| message.id == member.id);
            is_pending.then(|| state.record(&member.id, fate, self.clock.now()))
        };
        if self.edit(&mut state, record).await?.is_some() {
            self.call_jobs(&state, Some(&route.filter.name)).await?;
        }
        Ok(())
    }
}

/// Those of which a member has waited long enough. The ones that were tried before come first.
fn groups(waiting: WaitingByBond, is_chat: bool) -> Vec<Group> {
    let mut groups = Vec::new();
    for (bond, mut members) in waiting.into_iter().filter(|(_, members)| members.iter().any(|it| it.is_due)) {
        members.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        if let Bond::Sent(id) = bond {
            groups.push(Group { id, members });
            continue;
        }
        while !members.is_empty() {
            let members: Vec<_> = members.drain(..room(&members, is_chat)).collect();
            let ids: Vec<_> = members.iter().map(|member| member.id.as_str()).collect();
            let id = if let [only] = ids.as_slice() { (*only).to_owned() } else { digest(&ids, 32) };
            groups.push(Group { id, members });
        }
    }
    groups
}

/// How many of these one message can name.
fn room(members: &[Waiting], is_chat: bool) -> usize {
    let (mut bytes, mut places) = (0, BTreeSet::new());
    let fits = |Waiting { cluster, .. }: &&Waiting| {
        let is_new_place = places.insert((cluster.account().to_owned(), cluster.region().to_owned()));
        bytes += cluster.name().len() + 2 + if is_new_place { 36 } else { 0 };
        !is_chat || bytes <= CHAT_NAME_BYTES
    };
    members.iter().take(MOST_CLUSTERS).take_while(fits).count()
}

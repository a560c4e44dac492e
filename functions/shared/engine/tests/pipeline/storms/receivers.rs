//! The destinations of a storm, what is wrong with each, and what a reader there would come to believe.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use eks_vigil_core::alert::{Change, Entry, Message, Notice};
use eks_vigil_core::{ClusterId, MessageKind};
use eks_vigil_engine::destinations::{Destination, Secret, SecretStore, Secrets};
use eks_vigil_engine::ports::{Clock, DeliveryError, MessagePublisher, PortError, Retry};
use jiff::Timestamp;
use tokio::time::sleep;

use super::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    /// It answers with `Retry-After`, for this many seconds.
    Pauses(u64),
    Hangs,
    Fails(MessageKind),
    FailsGroups,
    /// It takes pages, and hangs on the rest.
    HangsOnTheRest,
}

pub(super) struct Arrival {
    pub(super) at: Timestamp,
    pub(super) place: String,
    pub(super) message: Message,
    pub(super) is_from_check: bool,
    pub(super) was_refused: bool,
}

struct Vault(Arc<AtomicBool>);

impl SecretStore for Vault {
    async fn read(&self, _: &Secret) -> Result<String, DeliveryError> {
        if self.0.load(Relaxed) {
            sleep(Duration::from_secs(3)).await;
            return failure(Retry::Soon);
        }
        Ok("made-up".to_owned())
    }
}

pub(super) struct Receivers {
    /// By route.
    pub(super) troubles: Mutex<BTreeMap<&'static str, Trouble>>,
    pub(super) arrivals: Mutex<Vec<Arrival>>,
    pub(super) are_secrets_down: Arc<AtomicBool>,
    secrets: Secrets<Vault>,
    /// The ids that are refused, each time that they come.
    refused: Mutex<BTreeSet<String>>,
}

impl Default for Receivers {
    fn default() -> Self {
        let (troubles, arrivals, refused) = Default::default();
        let are_secrets_down = Arc::<AtomicBool>::default();
        Self { troubles, arrivals, secrets: Secrets::new(Vault(are_secrets_down.clone())), are_secrets_down, refused }
    }
}

impl Receivers {
    pub(super) fn take(&self) -> Vec<Arrival> {
        std::mem::take(&mut self.arrivals.lock().unwrap())
    }

    pub(super) fn set(&self, troubles: &[(&'static str, Trouble)]) {
        *self.troubles.lock().unwrap() = troubles.iter().copied().collect();
    }
}

fn failure<T>(retry: Retry) -> Result<T, DeliveryError> {
    Err(DeliveryError { retry, error: PortError::new("the delivery", "made up") })
}

pub(super) struct Sender<'a> {
    pub(super) world: &'a World,
    pub(super) is_check: bool,
}

impl MessagePublisher for Sender<'_> {
    async fn publish(&self, destination: &Destination, message: &Message) -> Result<(), DeliveryError> {
        let place = destination.kind().place();
        match place.split(' ').next().unwrap().parse() {
            Ok(secret) => {
                self.world.receivers.secrets.with(&secret, self.world, |_| self.receive(&place, message)).await
            }
            Err(_) => self.receive(&place, message).await,
        }
    }
}

impl Sender<'_> {
    async fn receive(&self, place: &str, message: &Message) -> Result<(), DeliveryError> {
        let Self { world, is_check } = *self;
        world.delay(400).await;
        let trouble = world.receivers.troubles.lock().unwrap().get(&*message.route).copied();
        match trouble {
            _ if place.ends_with("mistyped") => return failure(Retry::AfterRepair),
            Some(Trouble::Pauses(seconds)) => return failure(Retry::After(Duration::from_secs(seconds))),
            Some(Trouble::Fails(kind)) if message.kind() == kind => return failure(Retry::Soon),
            Some(Trouble::FailsGroups) if !message.members().is_empty() => return failure(Retry::Soon),
            Some(it) if it == Trouble::Hangs || (it == Trouble::HangsOnTheRest && !message.is_page()) => {
                sleep(Duration::from_secs(5)).await;
                return failure(Retry::Soon);
            }
            _ if world.happens(|it| it.outage) => {
                let pause = *world.random.lock().unwrap().choice(&[0, 0, 2, 30]).unwrap();
                return failure(if pause == 0 { Retry::AfterRepair } else { Retry::After(Duration::from_secs(pause)) });
            }
            _ => {}
        }
        let refused = &world.receivers.refused;
        let was_refused = world.happens(|it| it.refusal) || refused.lock().unwrap().contains(&message.id);
        refused.lock().unwrap().extend(was_refused.then(|| message.id.clone()));
        let (place, message) = (place.to_owned(), message.clone());
        world.receivers.arrivals.lock().unwrap().push(Arrival {
            at: world.now(),
            place,
            message,
            is_from_check: is_check,
            was_refused,
        });
        world.delay(100).await;
        if was_refused { failure(Retry::Never) } else { Ok(()) }
    }
}

pub(super) type Findings = BTreeSet<(ClusterId, String, String)>;
pub(super) type Coverage = BTreeMap<&'static str, usize>;

/// What someone knows who drops each id that they have had. A refusal is shown by `status`, and so counts as told.
#[derive(Default)]
pub(super) struct View {
    pub(super) findings: Findings,
    /// A pager's open incidents. It knows no ids, and so acts on duplicates too.
    pub(super) incidents: BTreeSet<String>,
}

impl View {
    pub(super) fn of<'a>(arrivals: impl Iterator<Item = &'a Arrival>, seed: u64, coverage: &mut Coverage) -> Self {
        let (mut view, mut ids, mut told) = (Self::default(), BTreeSet::new(), BTreeMap::new());
        let mut cover = |what, holds: bool| *coverage.entry(what).or_default() += usize::from(holds);
        for Arrival { message, was_refused, is_from_check, .. } in arrivals {
            let (is_duplicate, is_group) = (!ids.insert(&message.id), !message.members().is_empty());
            cover("a refusal", *was_refused);
            cover("a group", is_group);
            cover("a duplicate of a group", is_duplicate && is_group);
            cover("a page from a delivery job", message.is_page() && !is_from_check);
            let own = message.notice().map(|notice| (&message.id, notice));
            for (id, notice) in own.into_iter().chain(message.members().iter().map(|it| (&it.id, &it.notice))) {
                cover("a message that was overtaken", notice.is_overtaken);
                assert_eq!(notice.team, message.leading_notice().unwrap().team);
                let is_new_page = notice.is_page() && !is_duplicate && notice.merged == 0;
                let opens_incident = notice.triggers().iter().any(|key| !view.incidents.contains(*key));
                assert!(opens_incident || !is_new_page, "VIGIL_SEED={seed} wakes nobody: {message:#?}");
                view.incidents.extend(notice.triggers().into_iter().cloned());
                view.incidents.retain(|key| !notice.closes.contains(key));
                // Only a message that a page has taken findings from leaves its group, and may so come twice.
                match told.insert(id, notice.entries().count()).filter(|_| !is_duplicate) {
                    Some(before) => {
                        assert!(notice.entries().count() < before, "VIGIL_SEED={seed} repeats: {message:#?}")
                    }
                    None if is_duplicate => {}
                    None => view.hear(notice, seed),
                }
            }
        }
        view
    }

    fn hear(&mut self, notice: &Notice, seed: u64) {
        let name = |entry: &Entry| (notice.cluster.clone(), entry.rule.clone(), entry.subject.clone());
        for entry in &notice.resolved {
            let was_open = self.findings.remove(&name(entry));
            assert!(was_open || entry.change == Change::Missed, "VIGIL_SEED={seed} resolves first: {notice:#?}");
        }
        self.findings.extend(notice.findings.iter().map(name));
    }
}

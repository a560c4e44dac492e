//! What becomes of open incidents and pending messages when the config's routes change.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::fit::Detail;
use super::{Audience, Change, ClusterState, Entry, LeftOut, Notice, Pending, Settings, Story, after, announce};
use crate::{Severity, text::digest};

/// How long a message for a former destination is tried.
const RETRY_BUDGET: SignedDuration = SignedDuration::from_hours(24);

/// Where a route leads. It is stored, so that an incident can be closed there once the config no longer says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    /// Two routes with the same place reach the same people.
    pub place: String,
    /// The engine's own description of it, from which it can be reached again.
    pub destination: serde_json::Value,
    pub takes_resolutions: bool,
}

impl ClusterState {
    pub(super) fn follow_routes(&mut self, settings: &Settings, now: Timestamp) {
        self.pending.retain(|message| message.former_address.is_none() || now < after(message.at, RETRY_BUDGET));
        let named = |name: &str| settings.audiences.iter().find(|audience| audience.route.name == name);
        for name in self.routes_in_use() {
            let (before, audience) = (self.addresses.get(&name).cloned(), named(&name));
            match (before, audience) {
                // The item was written by a release that kept no addresses.
                (None, Some(_)) => {}
                (None, None) => self.forget_route(&name),
                (Some(before), Some(audience)) if before.place == audience.address.place => {}
                (Some(before), Some(_)) => self.leave(&name, &before, settings, now),
                (Some(before), None) => match self.successor(&before, settings.audiences) {
                    Some(successor) => self.rename_route(&name, successor),
                    None => {
                        self.leave(&name, &before, settings, now);
                        self.forget_route(&name);
                    }
                },
            }
        }
    }

    pub(super) fn remember_addresses(&mut self, audiences: &[Audience]) {
        let in_use = self.routes_in_use();
        let in_use = audiences.iter().filter(|audience| in_use.contains(&audience.route.name));
        self.addresses = in_use.map(|audience| (audience.route.name.clone(), audience.address.clone())).collect();
    }

    /// Drops the messages that no destination is waiting for: those that close no incident which it has heard of.
    pub(super) fn drop_unheard(&mut self) {
        let unheard = self.unheard_incidents();
        self.pending
            .retain(|message| message.notice.incident.as_ref().is_some_and(|incident| !unheard.contains(incident)));
    }

    fn routes_in_use(&self) -> BTreeSet<String> {
        let pending = self.pending.iter().filter(|it| it.former_address.is_none()).map(|message| &message.route);
        let told = self.known.findings.values().flat_map(|finding| finding.told.keys());
        pending.chain(told).chain(self.known.incidents.keys()).cloned().collect()
    }

    /// A route that leads to the same place, and has nothing of its own open.
    fn successor<'a>(&self, before: &Address, audiences: &'a [Audience]) -> Option<&'a str> {
        let in_use = self.routes_in_use();
        let takes_over = |it: &&Audience| it.selected && it.address == before && !in_use.contains(&it.route.name);
        audiences.iter().find(takes_over).map(|audience| audience.route.name.as_str())
    }

    fn rename_route(&mut self, old: &str, new: &str) {
        for message in self.pending.iter_mut().filter(|it| it.route == old && it.former_address.is_none()) {
            new.clone_into(&mut message.route);
        }
        if let Some(incident) = self.known.incidents.remove(old) {
            self.known.incidents.insert(new.to_owned(), incident);
        }
        for finding in self.known.findings.values_mut() {
            if let Some(told) = finding.told.remove(old) {
                finding.told.insert(new.to_owned(), told);
            }
        }
    }

    fn forget_route(&mut self, name: &str) {
        self.pending.retain(|message| message.route != name || message.former_address.is_some());
        self.forget_incident(name);
    }

    fn forget_incident(&mut self, route: &str) {
        self.known.incidents.remove(route);
        for finding in self.known.findings.values_mut() {
            finding.told.remove(route);
        }
    }

    /// Ends at the former destination what it has heard of. What it never heard of stays with the route.
    fn leave(&mut self, route: &str, former: &Address, settings: &Settings, now: Timestamp) {
        let unheard = self.unheard_incidents();
        let mut upgrades = Vec::new();
        for message in self.pending.iter_mut().filter(|it| it.route == route && it.former_address.is_none()) {
            if message.notice.incident.as_ref().is_some_and(|incident| !unheard.contains(incident)) {
                upgrades.extend(only_the_upgrade(message));
                message.former_address = Some(former.clone());
            }
        }
        self.pending.extend(upgrades);
        let Some(incident) = self.known.incidents.get(route).filter(|it| !unheard.contains(&it.id)) else { return };

        let (mut resolved, mut severity) = (Vec::new(), None);
        for (key, finding) in &self.known.findings {
            if let Some(told) = finding.told.get(route).filter(|told| told.sent_as.is_some()) {
                resolved
                    .push(Entry { severity: told.severity, ..announce::entry(key, finding, Change::Rerouted, None) });
                severity = severity.max(told.sent_as);
            }
        }
        if let Some(severity) = severity.filter(|_| former.takes_resolutions) {
            let closes = announce::pager_keys(self.known.findings.values(), route, Some(incident));
            let mut notice = Notice {
                incident: Some(incident.id.clone()),
                resolved,
                closes: closes.into_iter().collect(),
                ..self.draft(Story::Resolved, settings)
            };
            notice.trim(Detail::FULL);
            let message = Pending::new(self.fresh_id(route, "rerouted"), route, now, severity, notice);
            self.pending.push(Pending { former_address: Some(former.clone()), ..message });
        }
        self.forget_incident(route);
    }

    /// The incidents whose very first message is still pending.
    fn unheard_incidents(&self) -> BTreeSet<String> {
        let mut met = BTreeSet::new();
        let firsts = self.pending.iter().map(|message| &message.notice).filter(|notice| met.insert(&notice.incident));
        let opens_incident = |notice: &&Notice| {
            !notice.is_overtaken
                && notice.findings.len() + notice.left_out.findings >= notice.open
                && notice.findings.iter().all(|entry| entry.change == Change::Opened)
                && self.ends_only_what_it_opens(&notice.incident)
        };
        firsts.filter(opens_incident).filter_map(|notice| notice.incident.clone()).collect()
    }

    /// Whether the incident's pending messages resolve no finding that a sent one announced.
    fn ends_only_what_it_opens(&self, incident: &Option<String>) -> bool {
        let mut opened = BTreeSet::new();
        self.pending.iter().map(|message| &message.notice).filter(|it| it.incident == *incident).all(|notice| {
            opened.extend(notice.findings.iter().filter(|it| it.change == Change::Opened).map(|it| &it.key));
            notice.resolved.iter().all(|entry| entry.change == Change::Missed || opened.contains(&entry.key))
        })
    }
}

/// A post-upgrade message for a new destination, which will hear of what is open from an alert of its own.
fn only_the_upgrade(message: &Pending) -> Option<Pending> {
    let (notice, mut upgrade) = (&message.notice, message.notice.upgrade()?.clone());
    upgrade.to_do.splice(..0, notice.findings.iter().cloned());
    let notice = Notice {
        version: notice.version,
        team: notice.team.clone(),
        last_upgrade: notice.last_upgrade,
        forced_upgrade: notice.forced_upgrade,
        left_out: LeftOut { to_do: notice.left_out.to_do + notice.left_out.findings, ..LeftOut::default() },
        ..Notice::new(Story::PostUpgrade(upgrade), notice.cluster.clone())
    };
    Some(Pending::new(digest(&[&message.id, "moved"], 32), &message.route, message.at, Severity::Info, notice))
}

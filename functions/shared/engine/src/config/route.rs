//! Which messages go where: `[[route]]`.

use std::collections::BTreeSet;

use eks_vigil_core::{MessageKind, RouteFilter, Severity, alert::Address};
use serde::Deserialize;
use strum::IntoEnumIterator;
use toml::Spanned;

use super::values::{Duration, NEEDS_A_NAME, RuleId, is_name};
use super::{Mistake, Selector};
use crate::destinations::{Destination, Format, PagerDutyUrl, Secret, Sns, Topic};

const DEFAULT: &str = "default";

#[derive(Clone, Debug)]
pub struct Route {
    pub filter: RouteFilter,
    pub destination: Destination,
    pub clusters: Selector,
}

impl Route {
    pub(crate) fn address(&self) -> Address {
        let takes_resolutions = self.filter.kinds.contains(&MessageKind::Resolved);
        let destination = serde_json::to_value(&self.destination).unwrap_or_default();
        Address { place: self.destination.kind().place(), destination, takes_resolutions }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteEntry {
    name: String,
    pub(crate) topic: Option<Topic>,
    pub(crate) pagerduty: Option<Secret>,
    pub(crate) pagerduty_url: Option<PagerDutyUrl>,
    pub(crate) slack: Option<Secret>,
    pub(crate) webhook: Option<Secret>,
    pub(crate) format: Option<Format>,
    rules: Option<Vec<RuleId>>,
    teams: Option<BTreeSet<String>>,
    pub(crate) group_wait: Option<Duration>,
    min_severity: Option<Severity>,
    pub(crate) kinds: Option<BTreeSet<MessageKind>>,
    reminders: Option<bool>,
    #[serde(default)]
    clusters: Selector,
}

impl RouteEntry {
    fn mistake(&self) -> Option<&'static str> {
        let kinds = self.kinds.as_ref();
        let destinations = match Destination::named_by(self) {
            Ok(destinations) => destinations.len(),
            Err(mistake) => return Some(mistake),
        };
        if !is_name(&self.name) {
            Some(NEEDS_A_NAME)
        } else if destinations == 0 && self.name != DEFAULT {
            Some("needs a `topic`, or the secret of `pagerduty`, `slack` or `webhook`")
        } else if destinations > 1 {
            Some("takes only one of `topic`, `pagerduty`, `slack` and `webhook`")
        } else if destinations > 0 && self.topic.is_none() && self.format.is_some() {
            Some("has a `format`, which only a `topic` takes")
        } else if self.rules.as_ref().is_some_and(Vec::is_empty) {
            Some("has an empty `rules`; for every rule, leave the key out")
        } else if self.teams.as_ref().is_some_and(BTreeSet::is_empty) {
            Some("has an empty `teams`; for every team, leave the key out")
        } else if kinds.is_some_and(BTreeSet::is_empty) {
            Some("has an empty `kinds`, so it would get nothing")
        } else if kinds
            .is_some_and(|kinds| kinds.contains(&MessageKind::Resolved) && !kinds.contains(&MessageKind::Alert))
        {
            Some("takes `resolved` but not `alert`, and a resolution goes only where its alert went")
        } else {
            None
        }
    }

    fn route(&self, default_topic: &Topic) -> Route {
        let min_severity = self.min_severity.unwrap_or(Severity::Warning);
        let mut kinds = self
            .kinds
            .clone()
            .unwrap_or_else(|| MessageKind::iter().filter(|kind| *kind != MessageKind::Digest).collect());
        // A pager should not ring weekly for what its owner already knows, unless it asks to.
        let by_default =
            kinds.contains(&MessageKind::Reminder) && (self.kinds.is_some() || min_severity < Severity::Critical);
        if self.reminders.unwrap_or(by_default) {
            kinds.insert(MessageKind::Reminder);
        } else {
            kinds.remove(&MessageKind::Reminder);
        }
        let own = Destination::named_by(self).ok().and_then(|mut named| named.pop());
        let format = self.format.unwrap_or_default();
        let destination = own.unwrap_or_else(|| Destination::Sns(Sns { topic: default_topic.clone(), format }));
        let filter = RouteFilter {
            name: self.name.clone(),
            min_severity,
            kinds,
            rules: self.rules.as_ref().map(|rules| rules.iter().map(|rule| rule.0).collect()),
            teams: self.teams.clone().map(eks_vigil_core::fleet::Teams),
            group_wait: self.group_wait.as_ref().map(|wait| wait.0),
            records_changes: destination.kind().records_changes(),
        };
        Route { filter, destination, clusters: self.clusters.clone() }
    }
}

pub(super) fn validate(entries: &[Spanned<RouteEntry>]) -> Result<(), Mistake> {
    let mut names = BTreeSet::new();
    for entry in entries {
        let name = &entry.get_ref().name;
        let repeated = (!names.insert(name)).then_some("is defined twice");
        if let Some(mistake) = entry.get_ref().mistake().or(repeated) {
            return Err(Mistake::at(entry.span(), format!("the route `{name}` {mistake}")));
        }
    }
    Ok(())
}

pub(super) fn resolve(entries: &[RouteEntry], default_topic: &Topic) -> Vec<Route> {
    let unadjusted = RouteEntry { name: DEFAULT.to_owned(), ..RouteEntry::default() };
    let default = entries.iter().find(|entry| entry.name == DEFAULT).unwrap_or(&unadjusted);
    let others = entries.iter().filter(|entry| entry.name != DEFAULT);
    std::iter::once(default).chain(others).map(|entry| entry.route(default_topic)).collect()
}

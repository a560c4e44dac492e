//! What a route wants to be told.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::Severity;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(IntoStaticStr, strum::EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum MessageKind {
    #[default]
    Alert,
    Resolved,
    Reminder,
    PostUpgrade,
    Test,
    /// It goes only to a route that asks for it, and is never stored.
    Digest,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RouteFilter {
    /// The key under which the state remembers what this route was told.
    pub name: String,
    pub min_severity: Severity,
    /// The config has already left `Reminder` out for a route that does not want reminders.
    pub kinds: BTreeSet<MessageKind>,
    /// Every rule, when `None`.
    pub rules: Option<BTreeSet<&'static str>>,
    /// Every team, when `None`.
    pub teams: Option<crate::fleet::Teams>,
    /// How long what is below critical waits, to share a message with other clusters.
    pub group_wait: Option<SignedDuration>,
    /// Its destination can record an upgrade without paging anyone.
    pub records_changes: bool,
}

impl RouteFilter {
    pub(crate) fn takes(&self, finding: &super::Finding) -> bool {
        self.rules.as_ref().is_none_or(|rules| rules.contains(&*finding.rule)) && self.takes_team(finding.team.as_ref())
    }

    pub(crate) fn takes_team(&self, team: Option<&String>) -> bool {
        self.teams.as_ref().is_none_or(|teams| teams.include(team))
    }
}

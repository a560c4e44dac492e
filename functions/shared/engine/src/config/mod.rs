//! The one TOML file that the Lambdas and the command both read.

mod error;
mod fleet;
mod overrides;
mod rollout;
mod route;
mod selector;
#[cfg(test)]
mod tests;
mod values;

use std::{io::Read, path::Path};

use eks_vigil_core::{Policy, Snapshot, alert::ClusterState, rules, snapshot::Tags};
use eks_vigil_core::{fleet::Rollout, verdict::StageOf};
use serde::Deserialize;
use toml::Spanned;

use self::error::Mistake;
pub use self::error::{ConfigError, nearest};
pub use self::fleet::Fleet;
use self::overrides::{Override, SilenceEntry};
use self::rollout::RolloutEntry;
pub use self::route::{Route, RouteEntry};
use self::selector::Switch;
pub use self::selector::{Selector, TagPattern, Target};
pub use self::values::{parse_duration, parse_pattern, parse_rule};
use crate::destinations::Topic;
pub use globset::GlobSet;

const LARGEST_FILE: u64 = 4 << 20;

/// The default watches the caller's own account and region, with every rule as it comes.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub fleet: Fleet,
    /// From `--rule`. When there are any, every other rule is off.
    pub only_rules: Vec<&'static str>,
    alerts: Alerts,
    metrics: Metrics,
    rollout: Option<RolloutEntry>,
    routes: Vec<RouteEntry>,
    overrides: Vec<Override>,
    silences: Vec<SilenceEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    fleet: Option<Spanned<Fleet>>,
    rollout: Option<RolloutEntry>,
    #[serde(default)]
    alerts: Alerts,
    #[serde(default)]
    metrics: Metrics,
    #[serde(default)]
    route: Vec<Spanned<RouteEntry>>,
    #[serde(default)]
    r#override: Vec<Override>,
    #[serde(default)]
    silence: Vec<SilenceEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Alerts {
    team_tag: Option<String>,
    team_label: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Metrics {
    #[serde(default)]
    per_cluster: Switch,
    #[serde(default)]
    new_pages: Selector,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let name = path.display().to_string();
        match std::fs::File::open(path) {
            Ok(file) => Self::read(file, &name),
            Err(source) => Err(ConfigError::Read { name, source }),
        }
    }

    pub fn read(file: impl Read, name: &str) -> Result<Self, ConfigError> {
        let (name, mut bytes) = (name.to_owned(), Vec::new());
        match file.take(LARGEST_FILE + 1).read_to_end(&mut bytes) {
            Ok(size) if size as u64 > LARGEST_FILE => Err(ConfigError::TooLarge { name }),
            Ok(_) => Self::parse_named(&decode(&bytes, &name)?, &name),
            Err(source) => Err(ConfigError::Read { name, source }),
        }
    }

    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        Self::parse_named(text, "config")
    }

    fn parse_named(text: &str, name: &str) -> Result<Self, ConfigError> {
        let read = || {
            let file: File = toml::from_str(text)?;
            if let Some(fleet) = &file.fleet {
                fleet.get_ref().validate().map_err(|message| Mistake::at(fleet.span(), message))?;
            }
            route::validate(&file.route)?;
            file.rollout.iter().try_for_each(RolloutEntry::validate)?;
            Ok(Self {
                fleet: file.fleet.map(Spanned::into_inner).unwrap_or_default(),
                alerts: file.alerts,
                only_rules: Vec::new(),
                metrics: file.metrics,
                rollout: file.rollout,
                routes: file.route.into_iter().map(Spanned::into_inner).collect(),
                overrides: file.r#override,
                silences: file.silence,
            })
        };
        read().map_err(|mistake: Mistake| mistake.locate(name, text))
    }

    pub(crate) fn per_cluster_metrics(&self, cluster: &Target) -> bool {
        self.metrics.per_cluster.is_on_for(cluster)
    }

    pub(crate) fn counts_pages(&self, cluster: &Target) -> bool {
        self.metrics.new_pages.matches(cluster)
    }

    /// Overrides apply from the top of the file down, so a later one wins.
    pub fn policy(&self, cluster: &Target) -> Policy {
        let mut policy = Policy::default();
        for entry in self.overrides.iter().filter(|entry| entry.clusters.matches(cluster)) {
            entry.apply(&mut policy);
        }
        if let Some(tag) = &self.alerts.team_tag {
            policy.team_tag.clone_from(tag);
        }
        if let Some(label) = &self.alerts.team_label {
            policy.team_label.clone_from(label);
        }
        for rule in rules::ALL.iter().filter(|rule| !self.only_rules.is_empty() && !self.only_rules.contains(&rule.id))
        {
            policy.rules.entry(rule.id).or_default().enabled = Some(false);
        }
        let silences = self.silences.iter().filter(|entry| entry.clusters.matches(cluster));
        policy.silences = silences.map(SilenceEntry::silence).collect();
        policy
    }

    /// With the table's silences, and by the tags that it remembers while the cluster cannot be described.
    pub fn policy_with<'a>(&self, snapshot: &'a Snapshot, state: Option<&'a ClusterState>) -> (Policy, &'a Tags) {
        let state = state.filter(|state| !state.is_replaced_by(snapshot));
        let tags = state.filter(|_| snapshot.cluster.data.is_none()).map_or(snapshot.tags(), |state| &state.known.tags);
        let mut policy = self.policy(&Target { tags, ..Target::of(snapshot) });
        policy.silences.extend(state.iter().flat_map(|state| &state.silences).cloned());
        (policy, tags)
    }

    /// With only some rules judged, no cluster can be called done.
    pub fn rollout(&self) -> Option<Rollout> {
        self.rollout.as_ref().filter(|_| self.only_rules.is_empty()).map(RolloutEntry::rollout)
    }

    pub fn stage_of(&self, cluster: &Target, knows_tags: bool) -> Option<StageOf> {
        self.rollout.as_ref()?.stage_of(cluster, knows_tags)
    }

    /// The same, with a fleet of only the stages before this one.
    pub fn before_stage(&self, position: usize) -> Self {
        let mut config = self.clone();
        config.fleet.tags.clear();
        config.fleet.stages = self.rollout.iter().flat_map(|it| it.selectors_before(position)).collect();
        config
    }

    /// Whether any cluster may have a source skipped.
    pub fn skips_sources(&self) -> bool {
        self.overrides.iter().any(Override::skips_sources)
    }

    /// The positions in the file, from 1, of the overrides that select this cluster.
    pub fn overrides_for(&self, cluster: &Target) -> Vec<usize> {
        (1..).zip(&self.overrides).filter(|(_, entry)| entry.clusters.matches(cluster)).map(|(at, _)| at).collect()
    }

    /// Every route, the default one first. Each has its own cluster selector.
    pub fn routes(&self, default_topic: &Topic) -> Vec<Route> {
        route::resolve(&self.routes, default_topic)
    }
}

/// Windows editors add a byte order mark, and PowerShell writes UTF-16.
fn decode(bytes: &[u8], name: &str) -> Result<String, ConfigError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (_, _, true) => Err(ConfigError::Encoding { name: name.to_owned() }),
        (text, _, false) => Ok(text.into_owned()),
    }
}

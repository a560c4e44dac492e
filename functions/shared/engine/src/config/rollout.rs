//! The stages of a fleet's upgrade: `[rollout]`.

use eks_vigil_core::fleet::{Rollout, Stage};
use eks_vigil_core::{Minor, verdict::StageOf};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, de::Error};
use toml::Spanned;

use super::values::{self, Duration};
use super::{Mistake, Selector, Target};

const USUAL_SOAK: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RolloutEntry {
    #[serde(deserialize_with = "minor")]
    target: Minor,
    soak: Option<Duration>,
    #[serde(rename = "stage")]
    stages: Vec<Spanned<StageEntry>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct StageEntry {
    name: String,
    #[serde(default)]
    clusters: Selector,
    by: Option<Time>,
}

#[derive(Clone, Debug, Deserialize)]
struct Time(#[serde(deserialize_with = "values::time")] Timestamp);

/// Without quotes, 1.40 would be the number 1.4.
fn minor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Minor, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    let minor = value.as_str().and_then(|text| text.parse().ok());
    minor.ok_or_else(|| D::Error::custom(format!("{value} is not a minor in quotes, such as \"1.36\"")))
}

impl RolloutEntry {
    pub(super) fn validate(&self) -> Result<(), Mistake> {
        let mut names = std::collections::BTreeSet::new();
        for stage in &self.stages {
            let name = &stage.get_ref().name;
            let mistake = if values::is_name(name) {
                (!names.insert(name)).then_some("is defined twice")
            } else {
                Some(values::NEEDS_A_NAME)
            };
            if let Some(mistake) = mistake {
                return Err(Mistake::at(stage.span(), format!("the stage `{name}` {mistake}")));
            }
        }
        Ok(())
    }

    pub(super) fn rollout(&self) -> Rollout {
        let stage = |it: &Spanned<StageEntry>| Stage {
            name: it.get_ref().name.clone(),
            by: it.get_ref().by.as_ref().map(|by| by.0),
        };
        let soak = self.soak.as_ref().map_or(USUAL_SOAK, |soak| soak.0);
        Rollout { target: self.target, soak, stages: self.stages.iter().map(stage).collect() }
    }

    /// Without its tags, a cluster counts for the first stage that may be its own.
    pub(super) fn stage_of(&self, cluster: &Target, knows_tags: bool) -> Option<StageOf> {
        let takes =
            |it: &Selector| if knows_tags { it.matches(cluster) } else { it.matches_untagged(cluster) != Some(false) };
        let (position, stage) =
            self.stages.iter().map(Spanned::get_ref).enumerate().find(|(_, it)| takes(&it.clusters))?;
        Some(StageOf { position, name: stage.name.clone() })
    }

    pub(super) fn selectors_before(&self, position: usize) -> Vec<Selector> {
        self.stages.iter().take(position).map(|stage| stage.get_ref().clusters.clone()).collect()
    }
}

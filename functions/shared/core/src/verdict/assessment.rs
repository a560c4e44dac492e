//! What is known and judged about one cluster: an element of `clusters` in the JSON report.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::fix::Fix;
use crate::inventory::{AddonSummary, PoolSummary, Support};
use crate::rules::{self, Role};
use crate::snapshot::{Provider, SourceName, State, Tags};
use crate::verdict::plan::Plan;
use crate::{ClusterId, Completion, Coverage, Minor, PlatformVersion, Progress, Sight, Verdict};

/// Subjects, messages and fixes are already harmless. Other text is as it came from outside.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assessment {
    pub name: String,
    pub arn: Option<ClusterId>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub provider: Provider,
    pub status: Option<String>,
    pub version: Option<Minor>,
    pub platform_version: Option<PlatformVersion>,
    pub default_platform_version: Option<PlatformVersion>,
    pub support: Support,
    pub authentication_mode: Option<String>,
    /// `public`, `private` or `public-and-private`.
    pub endpoint_access: Option<&'static str>,
    pub oidc_issuer: Option<String>,
    pub tags: Tags,
    /// The value of the tag that the config names.
    pub team: Option<String>,
    pub addons: Vec<AddonSummary>,
    pub pools: Vec<PoolSummary>,
    pub sources: Vec<SourceSummary>,
    pub coverage: Coverage,
    /// In the order of the rules, then by subject. A failure that explains others comes first, with its rule.
    pub results: Vec<Verdict>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Fix>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Completion>,
    #[serde(skip)]
    pub gauges: Gauges,
    #[serde(skip)]
    pub progress: Progress,
    /// The nodes were not read, and every instance and node group was.
    #[serde(skip)]
    pub sees_every_image: bool,
    /// Each rule's sight, for the subjects that it does not name.
    #[serde(skip)]
    pub sights: BTreeMap<&'static str, Sight>,
}

impl Assessment {
    /// For a cluster that could not be described, and whose tags are remembered.
    pub fn with_tags(self, tags: &Tags, policy: &crate::Policy) -> Self {
        Self { team: tags.get(&policy.team_tag).cloned(), tags: tags.clone(), ..self }
    }

    /// A rule that this release does not have counts as switched off.
    pub fn sight(&self, rule: &str) -> Sight {
        self.sights.get(rule).copied().unwrap_or(Sight::Off)
    }

    pub fn results_with(&self, role: Role) -> impl Iterator<Item = &Verdict> {
        self.results.iter().filter(move |verdict| rules::has_role(verdict.rule, role))
    }

    pub fn failed_sources(&self) -> impl Iterator<Item = &SourceSummary> {
        self.sources.iter().filter(|source| source.error.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceSummary {
    pub name: SourceName,
    #[serde(serialize_with = "name_only")]
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What to grant, for a source that was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

fn name_only<S: Serializer>(state: &State, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(state.as_str())
}

/// The figures behind three metrics. `None` means that it could not be measured, and must not be published as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    pub self_managed_addons: Option<u32>,
    pub platform_version_lag: Option<u32>,
    pub node_skew: Option<u32>,
}

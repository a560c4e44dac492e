//! What is known and judged about one cluster: an element of `clusters` in the JSON report.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::fix::Fix;
use crate::inventory::compatibility::Release;
use crate::inventory::{AddonSummary, PoolSummary, Support};
use crate::rules::{self, Role};
use crate::snapshot::{Provider, SourceName, State, Tags};
use crate::verdict::plan::Plan;
use crate::{ClusterId, Completion, Coverage, Minor, PlatformVersion, Progress, Severity, Sight, Verdict};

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
    /// Its stage of the rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<StageOf>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<super::change::Review>,
    /// It is another team's cluster, and shown for what the chosen teams have in it.
    #[serde(skip)]
    pub is_anothers: bool,
    #[serde(skip)]
    pub controllers: Vec<(&'static str, Option<Release>)>,
    /// The earliest time since which it can have been complete on its minor.
    #[serde(skip)]
    pub settled_at: Option<jiff::Timestamp>,
    #[serde(skip)]
    pub standing: Option<Box<super::Standing>>,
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
    /// What `packed` took out.
    #[serde(skip)]
    pub details: Option<std::sync::Arc<[u8]>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct StageOf {
    #[serde(skip)]
    pub position: usize,
    pub name: String,
}

impl Assessment {
    /// For a cluster that could not be described, and whose tags are remembered.
    pub fn with_tags(mut self, tags: &Tags, policy: &crate::Policy) -> Self {
        let team = tags.get(&policy.team_tag).cloned();
        self.results.iter_mut().filter(|it| it.team.is_none()).for_each(|it| it.team.clone_from(&team));
        Self { team, tags: tags.clone(), ..self }
    }

    /// How much a result asks of someone now: a support date that is months away is only info.
    pub fn urgency_of(&self, verdict: &Verdict) -> Option<Severity> {
        let can_wait = rules::has_role(verdict.rule, Role::CountsDown) && self.support.is_distant();
        verdict
            .unsilenced_severity()
            .map(|severity| if can_wait && severity == Severity::Warning { Severity::Info } else { severity })
    }

    /// The first of the most pressing, of those about the cluster rather than about reading it if there are any.
    pub fn worst_finding(&self) -> Option<&Verdict> {
        let open = self.results.iter().filter(|it| it.unsilenced_severity().is_some());
        open.rev().max_by_key(|it| (self.urgency_of(it), it.rule != rules::SOURCE_UNAVAILABLE))
    }

    /// Why it is not ready, or not complete, or else its worst finding.
    pub fn first_reason(&self) -> Option<String> {
        if let Some(remark) =
            self.change.iter().flat_map(|it| &it.results).find(|it| it.outcome <= crate::Outcome::Unknown)
        {
            return Some(format!("{}: {}", remark.subject, remark.message));
        }
        let of_gate =
            || self.upgrade.as_ref()?.remaining.first().map(|it| super::decision::name(&it.rule, Some(&it.subject)));
        self.plan
            .as_ref()
            .and_then(Plan::first_reason)
            .or_else(of_gate)
            .or_else(|| self.worst_finding().map(Verdict::title))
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

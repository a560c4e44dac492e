//! The entries that change how some clusters are judged: `[[override]]` and `[[silence]]`.

use std::collections::BTreeMap;

use eks_vigil_core::{Owner, Policy, Severity, Silence, inventory::compatibility::Releases};
use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;

use super::Selector;
use super::values::{self, AckGroup, AddonName, ControllerName, Duration, Reason, RuleId, SkippedSource};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Override {
    pub(super) clusters: Selector,
    kubernetes: Option<bool>,
    skip_sources: Option<Vec<SkippedSource>>,
    shadow: Option<bool>,
    allow_self_managed: Option<Vec<AddonName>>,
    replaced: Option<Vec<AddonName>>,
    owner: Option<Owner>,
    ack_groups: Option<Vec<AckGroup>>,
    reserved_networks: Option<Vec<IpNet>>,
    controllers: BTreeMap<ControllerName, Releases>,
    rules: BTreeMap<RuleId, RuleOverride>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleOverride {
    enabled: Option<bool>,
    severity: Option<Severity>,
    grace: Option<Duration>,
}

impl Override {
    pub(super) fn skips_sources(&self) -> bool {
        self.skip_sources.is_some()
    }

    /// Each key that is given replaces what came before; lists are not merged.
    pub(super) fn apply(&self, policy: &mut Policy) {
        let names = |addons: &Vec<AddonName>| addons.iter().map(|addon| addon.0.clone()).collect();
        policy.kubernetes = self.kubernetes.unwrap_or(policy.kubernetes);
        policy.shadow = self.shadow.unwrap_or(policy.shadow);
        policy.owner = self.owner.or(policy.owner);
        if let Some(sources) = &self.skip_sources {
            policy.skip_sources = sources.iter().map(|source| source.0).collect();
        }
        if let Some(addons) = &self.allow_self_managed {
            policy.allow_self_managed = names(addons);
        }
        if let Some(addons) = &self.replaced {
            policy.replaced = names(addons);
        }
        if let Some(groups) = &self.ack_groups {
            policy.ack_groups = Some(groups.iter().map(|group| group.0.clone()).collect());
        }
        if let Some(networks) = &self.reserved_networks {
            policy.reserved_networks.clone_from(networks);
        }
        for (controller, rows) in &self.controllers {
            policy.controllers.entry(controller.0.clone()).or_default().extend(rows);
        }
        for (rule, change) in &self.rules {
            let settings = policy.rules.entry(rule.0).or_default();
            settings.enabled = change.enabled.or(settings.enabled);
            settings.severity = change.severity.or(settings.severity);
            settings.grace = change.grace.as_ref().map(|grace| grace.0).or(settings.grace);
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SilenceEntry {
    #[serde(default)]
    pub(super) clusters: Selector,
    rule: Option<RuleId>,
    subject: Option<String>,
    reason: Reason,
    #[serde(deserialize_with = "values::time")]
    until: Timestamp,
}

impl SilenceEntry {
    pub(super) fn silence(&self) -> Silence {
        Silence {
            rule: self.rule.as_ref().map(|rule| rule.0.to_owned()),
            subject: self.subject.clone(),
            reason: self.reason.0.clone(),
            until: self.until,
            by: None,
        }
    }
}

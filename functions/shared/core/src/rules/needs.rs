//! What the enabled rules need, and what they answer when it was not read.

use std::collections::BTreeSet;

use super::Answer;
use crate::inventory::needs::{is_called_for, was_read};
use crate::snapshot::{Api, Provider, SourceName, State};
use crate::{Policy, Snapshot, inventory::Inventory, rules};

impl Policy {
    pub(crate) fn is_enabled(&self, rule: &str, provider: Provider) -> bool {
        let by_default = || rules::find(rule).is_some_and(|rule| rule.is_on_by_default(provider));
        self.rules.get(rule).and_then(|settings| settings.enabled).unwrap_or_else(by_default)
    }

    /// Whether an enabled rule rests on this source.
    pub fn needs(&self, source: SourceName, provider: Provider) -> bool {
        rules::ALL.iter().any(|rule| rule.rests_on.contains(&source) && self.is_enabled(rule.id, provider))
    }
}

/// The sources that an enabled rule needs, and that failed or were not read in full.
pub(crate) fn lacking(snapshot: &Snapshot, policy: &Policy) -> BTreeSet<SourceName> {
    let sources = SourceName::ALL.iter().copied();
    sources.filter(|&source| !was_read(source, snapshot) && is_needed(source, snapshot, policy)).collect()
}

fn is_needed(source: SourceName, snapshot: &Snapshot, policy: &Policy) -> bool {
    if source == SourceName::Cluster {
        return true;
    }
    let provider = if snapshot.is_on_eks() { Provider::Eks } else { Provider::Kubernetes };
    let exists =
        !snapshot.not_offered.contains(&source) && (provider == Provider::Eks || source.api(provider) != Api::Eks);
    if !exists || !policy.needs(source, provider) {
        return false;
    }
    match (source, &policy.ack_groups) {
        (SourceName::Updates, _) if policy.judges_upgrade => true,
        (SourceName::AckResources, Some(groups)) => !groups.is_empty(),
        _ => is_called_for(source, snapshot) != Some(false),
    }
}

impl Inventory<'_> {
    /// The answer of a rule for which this source does not show enough.
    pub(crate) fn unknown(&self, source: SourceName) -> Answer {
        let why = self.why_lacking(source);
        if self.snapshot.state(source).failure().is_none() {
            return self.unread(source, why);
        }
        match self.snapshot.refused.get(&source) {
            Some(grant) => Answer::unknown(why).settled_by(format!("To let it be read, {grant}.")).may_pass(),
            None => Answer::unknown(why).settled_by("Mend the read, as source-unavailable says.").may_pass(),
        }
    }

    /// For a part of a source that was not read, though nothing failed.
    pub(crate) fn unread(&self, source: SourceName, why: impl AsRef<str>) -> Answer {
        let (snapshot, answer) = (self.snapshot, Answer::unread(source, why));
        let is_of_kubernetes = source.api(snapshot.provider) == Api::Kubernetes;
        if snapshot.state(source).failure().is_some() {
            answer.settled_by("Mend the read, as source-unavailable says.").may_pass()
        } else if self.policy.skip_sources.contains(&source) {
            answer.settled_by(format!("Take {source} out of `skip_sources` in the config."))
        } else if snapshot.is_from_files {
            answer.settled_by("Save the output that the report's note asks for, or scan the cluster.")
        } else if is_of_kubernetes && !self.policy.kubernetes {
            answer.settled_by("Take `kubernetes = false` out of the config.")
        } else if is_of_kubernetes && *snapshot.state(source) == State::Off {
            answer.settled_by("Scan the cluster without --no-kubernetes.")
        } else if snapshot.provider != Provider::Eks {
            answer.settled_by("Scan the cluster by its name, with credentials that can describe it.")
        } else {
            answer.settled_by("Scan the cluster with this same question. If that does not tell, check it yourself and accept it with a silence.")
        }
    }

    /// Why a source does not show what is needed.
    pub(crate) fn why_lacking(&self, source: SourceName) -> String {
        let what = source.title();
        match self.snapshot.state(source) {
            State::Ok => format!("{what} does not cover this."),
            State::Off => format!("{what} was not read."),
            State::Failed(_) => format!("{what} could not be read."),
        }
    }
}

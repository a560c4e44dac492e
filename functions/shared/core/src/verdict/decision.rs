//! The one verdict behind "ready" and "complete": every rule with a say has looked, and is content.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::inventory::Inventory;
use crate::rules::{self, Answer, Rule};
use crate::snapshot::SourceName;
use crate::{Outcome, Subject, Verdict, text};

/// Stands for the rule where the control plane itself is in question.
pub(crate) const CONTROL_PLANE: &str = "control-plane";
const SWITCHED_OFF: &str = "switched off in the config";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Decision {
    Yes,
    No,
    Unknown,
}

/// What keeps a verdict from being earned, short of a failure, and what the user has let pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reservations {
    pub unknown: Vec<Doubt>,
    pub waived: Vec<Waiver>,
}

/// A result that could not tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub rule: String,
    pub subject: String,
    pub message: String,
    /// What would settle it.
    pub fix: String,
    /// A later look may tell, with nothing done meanwhile.
    #[serde(skip)]
    may_pass: bool,
}

/// A rule with a say that is switched off, or a result that a silence covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub rule: String,
    pub subject: Option<String>,
    pub reason: String,
    pub until: Option<Timestamp>,
}

impl Reservations {
    /// `results` are those that have a say. Also gives the needed sources of their rules that were not read.
    pub(crate) fn of<'a>(
        inventory: &Inventory,
        has_say: impl Fn(&Rule) -> bool,
        results: impl Iterator<Item = &'a Verdict>,
    ) -> (Self, Vec<SourceName>) {
        let (snapshot, mut reservations) = (inventory.snapshot, Self::default());
        let applies = |rule: &&Rule| has_say(rule) && (rule.applies_to(snapshot.provider) || snapshot.is_on_eks());
        let (enabled, off): (Vec<_>, Vec<_>) = rules::ALL
            .iter()
            .copied()
            .filter(applies)
            .partition(|it| inventory.policy.is_enabled(it.id, snapshot.provider));
        let waiver = |id: &str| Waiver { rule: id.into(), subject: None, reason: SWITCHED_OFF.into(), until: None };
        reservations.waived.extend(off.into_iter().map(|rule| waiver(rule.id)));

        let mut unread = BTreeSet::new();
        for result in results.filter(|result| result.outcome == Outcome::Unknown) {
            unread.extend(result.unread);
            reservations.doubt(result, inventory);
        }
        // A rule may be content with all that it saw, and still have been kept from seeing the rest.
        for rule in enabled {
            let lacking: Vec<_> = rule.rests_on.iter().copied().filter(|it| inventory.lacks_for_upgrade(*it)).collect();
            let has_said_so = reservations.unknown.iter().any(|doubt| doubt.rule == rule.id);
            if let Some(source) = lacking.first().filter(|_| !has_said_so) {
                reservations.doubt(&inventory.unknown(*source).of_rule(rule.id, "cluster"), inventory);
            }
            unread.extend(lacking);
        }
        // With nothing to go by, no silence can stand in for a look.
        if snapshot.cluster.data.as_ref().is_none_or(|cluster| cluster.version.is_none()) {
            unread.insert(SourceName::Cluster);
            let answer = inventory.unknown(SourceName::Cluster);
            reservations.unknown.push(Doubt::of(&answer.of_rule(CONTROL_PLANE, "cluster")));
        }
        reservations.unknown.extend(snapshot.stale.as_deref().map(Doubt::stale));
        (reservations, unread.into_iter().collect())
    }

    fn doubt(&mut self, result: &Verdict, inventory: &Inventory) {
        match inventory.policy.silence(result.rule, &result.subject, inventory.now) {
            Some(silence) => self.waive(result.rule, &result.subject, silence),
            None => self.unknown.push(Doubt::of(result)),
        }
    }

    pub(crate) fn waive(&mut self, rule: &str, subject: &str, silence: &crate::Silence) {
        let (subject, reason) = (Some(subject.to_owned()), text::one_line(&silence.reason));
        let waiver = Waiver { rule: rule.to_owned(), subject, reason, until: Some(silence.until) };
        if self.waived.last() != Some(&waiver) {
            self.waived.push(waiver);
        }
    }

    pub(crate) fn decide(&self, has_failure: bool) -> Decision {
        if has_failure {
            Decision::No
        } else if self.unknown.is_empty() {
            Decision::Yes
        } else {
            Decision::Unknown
        }
    }

    /// Whether it is worth looking again.
    pub fn may_pass(&self) -> bool {
        self.unknown.iter().any(|doubt| doubt.may_pass)
    }

    /// A paragraph for each thing that would settle some, and for each reason to waive some.
    pub fn explain(&self) -> Vec<String> {
        let mut paragraphs = Vec::new();
        for alike in alike(&self.unknown, |doubt| &doubt.fix) {
            let Some(Doubt { message, fix, .. }) = alike.first() else { continue };
            let names = text::some_of(alike.iter().map(|it| name(&it.rule, Some(&it.subject))), 3);
            paragraphs.push(format!("Unknown: {names}. {message} {fix}"));
        }
        for alike in alike(&self.waived, |waiver| (&waiver.reason, waiver.until)) {
            let Some(Waiver { reason, until, .. }) = alike.first() else { continue };
            let names = text::some_of(alike.iter().map(|it| name(&it.rule, it.subject.as_ref())), 5);
            let until = until.map(|time| format!(" until {}", text::date(time))).unwrap_or_default();
            paragraphs.push(format!("Waived{until}: {names} ({reason})."));
        }
        paragraphs
    }
}

pub(crate) fn name(rule: &str, subject: Option<&String>) -> String {
    subject
        .filter(|subject| Subject::of(subject) != Subject::Cluster)
        .map_or_else(|| rule.to_owned(), |subject| format!("{rule} {subject}"))
}

/// In the order in which each key first comes.
fn alike<'a, T, K: PartialEq>(items: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<Vec<&'a T>> {
    let mut groups: Vec<(K, Vec<&T>)> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|(known, _)| *known == key(item)) {
            Some((_, group)) => group.push(item),
            None => groups.push((key(item), vec![item])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

impl Doubt {
    fn of(result: &Verdict) -> Self {
        Self {
            rule: result.rule.to_owned(),
            subject: result.subject.clone(),
            message: result.message.clone(),
            fix: result.basis.settled_by.clone().unwrap_or_else(|| Answer::BY_HAND.to_owned()),
            may_pass: result.basis.may_pass,
        }
    }

    /// `why` is a sentence.
    pub(crate) fn stale(why: &str) -> Self {
        Self::unseen("snapshot", why, "Scan the cluster as it is now.")
    }

    pub(crate) fn unseen(subject: &str, why: &str, fix: &str) -> Self {
        Self {
            rule: rules::SOURCE_UNAVAILABLE.to_owned(),
            subject: subject.to_owned(),
            message: why.to_owned(),
            fix: fix.to_owned(),
            may_pass: false,
        }
    }
}

//! What a cluster remembers of its upgrades for the sake of those that follow it.

use jiff::{SignedDuration, Timestamp};

use super::{Finding, Known, after};
use crate::inventory::Breakage;
use crate::rules::{self, WORKLOAD_DOWN};
use crate::verdict::completion::has_say;
use crate::{Assessment, Minor, Severity, Subject};

const AFTERMATH: SignedDuration = SignedDuration::from_hours(7 * 24);
const MOST_BREAKAGES: usize = 30;

pub(super) fn remember(known: &mut Known, assessment: &Assessment, is_upgrading: bool, now: Timestamp) {
    // What passes within its grace period neither restarts a soak nor counts as broken.
    let lasting = || known.findings.values().filter(|it| it.confirmed >= Some(Severity::Warning) && it.is_failing());
    if is_upgrading || lasting().any(|it| has_say(&it.rule) && it.silence.is_none()) {
        known.unsettled_at = Some(now);
    }
    let Some((to, began)) = known.version.zip(known.upgraded_at) else { return };
    let new =
        lasting().filter(|it| (began..after(began, AFTERMATH)).contains(&it.since) && now < after(began, AFTERMATH));
    for broke in new.filter_map(|finding| breakage(finding, assessment, to)).collect::<Vec<_>>() {
        if !known.breakages.iter().any(|it| it.to == to && it.of == broke.of) {
            known.breakages.push(broke);
        }
    }
    known.breakages.drain(..known.breakages.len().saturating_sub(MOST_BREAKAGES));
}

fn breakage(Finding { rule, subject, .. }: &Finding, assessment: &Assessment, to: Minor) -> Option<Breakage> {
    let (of, release) = match rule.as_str() {
        WORKLOAD_DOWN if Subject::of(subject) == Subject::Own => (subject.clone(), None),
        rules::CONTROLLER_UNHEALTHY => {
            let (_, release) = assessment.controllers.iter().find(|(name, _)| name == subject)?;
            (subject.clone(), release.map(|release| release.to_string()))
        }
        rules::ADDON_UNHEALTHY => {
            let addon = assessment.addons.iter().find(|addon| addon.name == *subject)?;
            (format!("{subject} {}", addon.version.as_ref()?), None)
        }
        _ => return None,
    };
    Some(Breakage { to, of, release })
}

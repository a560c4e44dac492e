//! Adds to a failure's message what the cluster says about it, and which other failure may be behind it.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::rules::{self, Role};
use crate::snapshot::{Origin, Remark};
use crate::{Severity, Verdict, text};

const MOST_QUOTED: usize = 3;

pub(super) fn quote(verdict: &mut Verdict, remarks: &[Remark]) {
    let Some(object) = verdict.basis.object.as_ref().filter(|_| verdict.severity > Some(Severity::Info)) else {
        return;
    };
    let from =
        |origin| remarks.iter().filter(move |it| it.origin == origin && object.covers(&it.about)).map(|it| &it.text);
    let mut counts = BTreeMap::<_, usize>::new();
    from(Origin::Pod).for_each(|text| *counts.entry(reason_of(text)).or_default() += 1);
    let commonest = from(Origin::Pod).min_by_key(|text| Reverse(counts.get(reason_of(text))));
    let mut quotes: Vec<&String> = Vec::new();
    for text in commonest.into_iter().chain(from(Origin::Condition)).chain(from(Origin::Event)) {
        if quotes.len() < MOST_QUOTED && quotes.iter().all(|known| reason_of(known) != reason_of(text)) {
            quotes.push(text);
        }
    }
    let mut occupants: Vec<_> = from(Origin::Occupant).collect();
    occupants.dedup();
    let mut added = String::new();
    if !occupants.is_empty() {
        added += &format!(" Still on it: the pods of {}.", text::some_of(occupants, 3));
    }
    if !quotes.is_empty() {
        let quotes: Vec<_> = quotes.iter().map(|text| format!("\"{text}\"")).collect();
        added += &format!(" The cluster says: {}.", quotes.join("; "));
    }
    verdict.message += &text::one_line(&added);
}

pub(super) fn name_the_deployer(verdict: &mut Verdict, inventory: &crate::inventory::Inventory) {
    let Some(deployer) = inventory.deployer_of(&verdict.subject) else { return };
    if let Some(fix) = verdict.fix.take_if(|fix| !fix.to_string().contains(&deployer)) {
        verdict.fix =
            Some(fix.say(format!("The {deployer} manages it, and would undo a change that is made anywhere else.")));
    }
}

fn reason_of(text: &str) -> &str {
    text.split(':').next().unwrap_or(text)
}

/// Puts the failure that explains others first, with the rest of its rule, and has the others name it.
pub(super) fn lead_with_the_cause(results: &mut [Verdict]) {
    let outage = |it: &Verdict| it.basis.outage.filter(|_| it.severity == Some(Severity::Critical));
    let Some(cause) = results.iter().filter(|it| outage(it).is_some()).min_by_key(|it| outage(it)).cloned() else {
        return;
    };
    let Some(what) = outage(&cause) else { return };
    let mut is_explaining = false;
    for other in results.iter_mut().filter(|it| it.severity.is_some() && outage(it) != Some(what)) {
        if rules::has_role(other.rule, Role::Symptom) {
            other.message += &format!(" Start with {} {}: {what}, which may explain this.", cause.rule, cause.subject);
            is_explaining = true;
        }
    }
    if is_explaining {
        results.iter_mut().for_each(|it| it.explains_others = it.rule == cause.rule && it.subject == cause.subject);
        results.sort_by_key(|it| (it.rule != cause.rule, !it.explains_others));
    }
}

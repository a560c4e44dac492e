//! Notices that the Kubernetes version has changed, and follows the upgrade until nothing lags behind.

use jiff::{SignedDuration, Timestamp};

use super::track::{Ended, Tracked};
use super::{Change, Known, LastUpgrade, Note, Stage, Upgrade, Versions, after};
use crate::inventory::compute;
use crate::rules::{self, Rule};
use crate::snapshot::{UpdateLog, UpdateTarget};
use crate::text;
use crate::verdict::completion::has_say;
use crate::{Assessment, Completion, CompletionState, Doubt, Minor, Outcome, Severity, Sight, Snapshot, Verdict};

const MAX_NOTE_BYTES: usize = 300;
const MOST_LISTED: usize = 50;
/// An alert within this time of an upgrade says so.
pub(super) const RECENT: SignedDuration = SignedDuration::from_hours(24);
const ROLLBACK_WINDOW: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What the check before this one knew of the control plane.
#[derive(Clone, Copy)]
pub(super) struct Before {
    pub(super) version: Option<Minor>,
    pub(super) updating_since: Option<Timestamp>,
    pub(super) described_at: Option<Timestamp>,
}

pub(super) fn follow(
    known: &mut Known,
    before: Before,
    snapshot: &Snapshot,
    assessment: &Assessment,
    tracked: &Tracked,
    now: Timestamp,
) -> Option<Upgrade> {
    let to = known.version?;
    let from = before.version.filter(|from| *from != to);
    if let Some(from) = from {
        let update = known.updates.get(&UpdateTarget::Cluster).and_then(UpdateLog::newest);
        let began_at = update.filter(|update| update.version == Some(to)).map(|update| update.created_at);
        let began_at = began_at.or(before.updating_since).unwrap_or(now).min(now);
        // The window opens when the upgrade ends, which was after the old version was last seen.
        let ended_after = before.described_at.unwrap_or(began_at);
        let rollback_until = can_roll_back(snapshot, from, to, now).then(|| after(ended_after, ROLLBACK_WINDOW));
        let rollback_needs_extended = rollback_until.is_some_and(|until| declines(snapshot, from, until));
        known.upgraded_at = Some(began_at);
        known.last_upgrade =
            Some(LastUpgrade { from, to, began_at, seen_at: now, rollback_until, rollback_needs_extended });
    }

    let mut completion = Completion::of(assessment, to, &known.open_findings());
    // A doubt that no later check can settle must not keep the upgrade open for ever.
    let is_open = match completion.state {
        CompletionState::Complete => false,
        CompletionState::Incomplete => true,
        CompletionState::Unknown => completion.reservations.may_pass(),
    };
    let stage = if completion.state == CompletionState::Complete { Stage::Complete } else { Stage::Unconfirmed };
    let doubts = completion.reservations.unknown.clone();
    shorten(&mut completion);
    known.completion = Some(completion);
    if let Some(from) = from {
        let versions = Versions { from, to };
        known.unfinished_upgrade = is_open.then_some(versions);
        return Some(report(Stage::ControlPlane, versions, assessment, &doubts));
    }

    // What is no longer checked will never be seen to pass.
    let is_dropped = |Ended { finding, why, .. }: &Ended| {
        let is_work = has_say(&finding.rule) && finding.severity >= Severity::Warning && finding.silence.is_none();
        *why == Change::NoLongerChecked && is_work
    };
    if tracked.ended.iter().any(is_dropped) {
        known.unfinished_upgrade = None;
    }
    if known.unfinished_upgrade.is_none() {
        known.last_upgrade.take_if(|last| after(last.seen_at, RECENT) < now);
    }
    // With no nodes at all, nothing shows that they would come up.
    if is_open || compute::has_no_nodes(snapshot) {
        return None;
    }
    Some(report(stage, known.unfinished_upgrade.take()?, assessment, &doubts))
}

/// It is stored in the item.
fn shorten(completion: &mut Completion) {
    completion.remaining.truncate(MOST_LISTED);
    completion.reservations.waived.truncate(MOST_LISTED);
    completion.reservations.unknown.truncate(MOST_LISTED);
    for doubt in &mut completion.reservations.unknown {
        doubt.message = text::clip(&doubt.message, MAX_NOTE_BYTES);
    }
}

/// EKS goes back one minor, and not to one whose extended support has ended.
fn can_roll_back(snapshot: &Snapshot, from: Minor, to: Minor, now: Timestamp) -> bool {
    let mut calendar = snapshot.version_catalogue.data.iter();
    from.next() == to && calendar.any(|entry| entry.minor == from && entry.extended_ends > Some(now))
}

/// Whether the cluster's upgrade policy rules the minor out at that time.
fn declines(snapshot: &Snapshot, minor: Minor, at: Timestamp) -> bool {
    let mut calendar = snapshot.version_catalogue.data.iter();
    snapshot.cluster.data.iter().any(|cluster| cluster.upgrade_policy.as_deref() == Some("STANDARD"))
        && calendar.any(|entry| entry.minor == minor && entry.standard_ends.is_some_and(|end| end <= at))
}

fn report(stage: Stage, Versions { from, to }: Versions, assessment: &Assessment, doubts: &[Doubt]) -> Upgrade {
    let has_trouble = |rule: &str| assessment.results.iter().any(|it| it.rule == rule && it.outcome == Outcome::Fail);
    let is_unseen = |verdict: &Verdict| match verdict.outcome {
        // What the config leaves out is worth a mention only where it could hide an unfinished upgrade.
        Outcome::Unknown if verdict.sight == Sight::Off => {
            has_say(verdict.rule) && (stage == Stage::ControlPlane || !verdict.basis.outside_gate)
        }
        Outcome::Unknown => true,
        Outcome::Pass | Outcome::NotApplicable => verdict.sight == Sight::Blind && !verdict.basis.deferred,
        Outcome::Fail => false,
    };
    let mut unseen = notes(assessment, is_unseen);
    for Doubt { rule, subject, message, .. } in doubts {
        if unseen.iter().all(|note| note.rule != *rule) {
            unseen.push(Note { rule: rule.clone(), subjects: subject.clone(), message: message.clone() });
        }
    }
    let has_no_result = |rule: &&&Rule| assessment.results.iter().all(|verdict| verdict.rule != rule.id);
    unseen.extend(rules::ALL.iter().filter(|rule| has_say(rule.id)).filter(has_no_result).map(|rule| Note {
        rule: rule.id.to_owned(),
        subjects: "cluster".to_owned(),
        message: "The rule is switched off.".to_owned(),
    }));
    let mut fine = notes(assessment, |verdict| verdict.outcome == Outcome::Pass && verdict.sight != Sight::Blind);
    fine.retain(|note| !has_trouble(&note.rule) && unseen.iter().all(|other| other.rule != note.rule));
    Upgrade { stage, from, to, fine, to_do: Vec::new(), unseen }
}

fn notes(assessment: &Assessment, belongs: impl Fn(&Verdict) -> bool) -> Vec<Note> {
    let verdicts: Vec<_> = assessment.results.iter().filter(|verdict| belongs(verdict)).collect();
    let note = |of_rule: &[&Verdict]| {
        let first = of_rule.first()?;
        let subjects = text::some_of(of_rule.iter().map(|verdict| &verdict.subject), 3);
        Some(Note {
            rule: first.rule.to_owned(),
            subjects: text::clip(&subjects, MAX_NOTE_BYTES),
            message: text::clip(&first.message, MAX_NOTE_BYTES),
        })
    };
    verdicts.chunk_by(|a, b| a.rule == b.rule).filter_map(note).collect()
}

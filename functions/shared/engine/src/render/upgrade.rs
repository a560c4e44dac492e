//! What a message says about an upgrade: what broke since, what is left to move, and how long a rollback is possible.

use std::cmp::Reverse;

use eks_vigil_core::alert::{Change, Entry, LastUpgrade, Notice, Stage, Upgrade};
use eks_vigil_core::rules::{InGate, in_gate};
use eks_vigil_core::{Severity, text};
use jiff::Timestamp;

use super::minute;

/// In the order in which a post-upgrade message has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bearing {
    Broke,
    LeftToMove,
    /// This message is its only alert, so it keeps its fix.
    Announced,
    Other,
}

fn has_broken(entry: &Entry, last: Option<LastUpgrade>) -> bool {
    // A stored message may not say when the upgrade began.
    let is_new = last.map_or(entry.change == Change::Opened, |last| last.began_at <= entry.since);
    in_gate(&entry.rule) == InGate::Health
        && entry.severity > Severity::Info
        && (is_new || entry.change == Change::Escalated)
}

/// Every failing entry of a post-upgrade message.
pub(super) fn sorted<'a>(notice: &'a Notice, upgrade: &'a Upgrade) -> Vec<(Bearing, &'a Entry)> {
    let bearing = |entry: &Entry, is_announced: bool| {
        if entry.change == Change::Silenced {
            Bearing::Other
        } else if has_broken(entry, notice.last_upgrade) {
            Bearing::Broke
        } else if in_gate(&entry.rule) == InGate::Follows && entry.severity > Severity::Info {
            Bearing::LeftToMove
        } else if is_announced {
            Bearing::Announced
        } else {
            Bearing::Other
        }
    };
    let announced = notice.findings.iter().map(|entry| (bearing(entry, true), entry));
    let mut entries: Vec<_> =
        announced.chain(upgrade.to_do.iter().map(|entry| (bearing(entry, false), entry))).collect();
    entries.sort_by_key(|(bearing, entry)| (*bearing, Reverse(entry.severity)));
    entries
}

pub(super) fn lead(notice: &Notice, upgrade: &Upgrade, at: Timestamp) -> String {
    let Upgrade { from, to, .. } = upgrade;
    let entries = sorted(notice, upgrade);
    let count = |wanted| entries.iter().filter(|(bearing, _)| *bearing == wanted).count();
    let failing = entries.len() + notice.left_out.findings + notice.left_out.to_do;
    let (noun, verb) = if to < from { ("rollback", "rolled back") } else { ("upgrade", "upgraded") };
    let mut sentences = vec![match upgrade.stage {
        Stage::ControlPlane => format!("The control plane was {verb} from {from} to {to}."),
        Stage::Unconfirmed => {
            format!("The {noun} from {from} to {to} has nothing left that can be seen, but cannot be confirmed.")
        }
        // What is left may be a silenced pool, and what is unseen a rule that is off.
        Stage::Complete if failing > 0 || !upgrade.unseen.is_empty() => {
            format!("The {noun} from {from} to {to} is complete.")
        }
        Stage::Complete => format!("The {noun} from {from} to {to} is complete: nodes and add-ons have caught up."),
    }];
    let (broke, to_move) = (count(Bearing::Broke), count(Bearing::LeftToMove));
    let tallies = [("Broke since", broke), ("Left to move", to_move), ("Other findings", failing - broke - to_move)];
    sentences.extend(tallies.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}.")));
    let unseen = text::count(upgrade.unseen.len(), "rule");
    match (failing, upgrade.unseen.is_empty()) {
        (0, true) => sentences.push("Nothing is left to do.".to_owned()),
        (0, false) => sentences.push(format!("Nothing was seen to fail, but {unseen} could not be checked.")),
        (_, false) => sentences.push(format!("Could not be checked: {unseen}.")),
        (_, true) => {}
    }
    sentences.extend(rollback(notice, at).filter(|_| broke > 0));
    sentences.join(" ")
}

/// For an alert that comes within a day of an upgrade.
pub(super) fn shortly_after(notice: &Notice, at: Timestamp) -> Option<String> {
    let LastUpgrade { from, to, seen_at, .. } = notice.last_upgrade?;
    let verb = if to < from { "rolled back" } else { "upgraded" };
    let ago = text::span(at.duration_since(seen_at));
    let change = format!("The control plane was {verb} from {from} to {to} {ago} ago.");
    let has_breakage = notice.findings.iter().any(|entry| has_broken(entry, notice.last_upgrade));
    Some(
        rollback(notice, at).filter(|_| has_breakage).map_or(change.clone(), |rollback| format!("{change} {rollback}")),
    )
}

fn rollback(notice: &Notice, at: Timestamp) -> Option<String> {
    let last = notice.last_upgrade?;
    let until = minute(last.rollback_until.filter(|until| at < *until)?);
    let policy = if last.rollback_needs_extended { ", and the upgrade policy must be set to EXTENDED" } else { "" };
    Some(format!(
        "It can be rolled back to {} until {until}; nodes that have moved must go back first{policy}.",
        last.from
    ))
}

//! The one line that a phone's lock screen shows.

use std::{cmp::Reverse, collections::BTreeSet};

use eks_vigil_core::alert::{Change, Content, Entry, Message, Notice, Stage, Story, Upgrade};
use eks_vigil_core::{Subject, text};

use super::upgrade::{Bearing, sorted};

/// SNS takes fewer than 100 characters.
const LONGEST: usize = 99;
const SHORTEST_NAME: usize = 30;

pub(super) fn subject(message: &Message) -> String {
    let line = match &message.content {
        Content::Digest(digest) => format!("[DIGEST] eks-vigil: {}", super::digest::headline(digest)),
        Content::Test { is_over, .. } => {
            format!(
                "[TEST] eks-vigil: {} of the route {}",
                if *is_over { "end of the test" } else { "test" },
                message.route
            )
        }
        Content::Notice(_) | Content::Group(_) => {
            message.leading_notice().map(|notice| of_news(message, notice)).unwrap_or_default()
        }
    };
    text::clip(&ascii(&line), LONGEST)
}

fn of_news(message: &Message, notice: &Notice) -> String {
    let severity = message.severity.into_str().to_uppercase();
    let (label, words, tail) = match &notice.story {
        Story::PostUpgrade(upgrade) => {
            let (words, tail) = upgrade_news(notice, upgrade);
            // Its severity may be that of what it resolves, and good news should not read as an alarm.
            (if notice.findings.is_empty() { "UPGRADE".to_owned() } else { severity }, words, tail)
        }
        Story::Resolved => {
            let (words, more) = worst(message, &notice.resolved, notice.left_out.resolved);
            let (label, why) = ending(&notice.resolved);
            let open = Some(message.open()).filter(|open| *open > 0 && !notice.is_overtaken);
            let open = open.map(|open| format!(", {open} still open")).unwrap_or_default();
            (label.to_owned(), format!("{why}{words}"), format!("{more}{open}"))
        }
        Story::Alert | Story::Reminder => {
            let (words, more) = worst(message, &notice.findings, notice.left_out.findings);
            (if notice.story == Story::Reminder { "REMINDER".to_owned() } else { severity }, words, more)
        }
    };
    let words = ascii(&countdown(message).map_or(words.clone(), |countdown| format!("{countdown}, {words}")));
    let several = text::count(message.members().len(), "cluster");
    let name = message.notice().map_or(several.as_str(), |notice| notice.cluster.name());
    let room = LONGEST.saturating_sub("[] : ".len() + label.len() + tail.len());
    let name = shorten(name, room.saturating_sub(words.len()).max(SHORTEST_NAME));
    format!("[{label}] {name}: {}{tail}", text::clip(&words, room.saturating_sub(name.len())))
}

fn countdown(message: &Message) -> Option<String> {
    let at = super::forced_upgrade(message)?;
    let is_shared = message.members().iter().all(|member| member.notice.forced_upgrade == Some(at));
    let what = if is_shared { "forced upgrade" } else { "first forced upgrade" };
    Some(match at.duration_since(message.at).as_hours() / 24 {
        ..=0 => format!("{what} due"),
        days => format!("{what} in {}", text::count(days, "day")),
    })
}

/// In a group it names and counts only what every member has.
fn worst(message: &Message, entries: &[Entry], left_out: usize) -> (String, String) {
    let is_group = !message.members().is_empty();
    let name = |entry: &Entry| match Subject::of(&entry.subject).shared() {
        None if is_group => entry.rule.clone(),
        _ => format!("{} {}", entry.rule, entry.subject),
    };
    let first = entries.iter().min_by_key(|entry| Reverse(entry.severity));
    let all = if is_group { entries.iter().map(name).collect::<BTreeSet<_>>().len() } else { entries.len() + left_out };
    let more = if all > 1 { format!(" (+{} more)", all - 1) } else { String::new() };
    (first.map_or_else(|| "earlier findings".to_owned(), name), more)
}

/// Only what is known to be over is called resolved.
fn ending(closed: &[Entry]) -> (&'static str, &'static str) {
    let all = |wanted: &[Change]| !closed.is_empty() && closed.iter().all(|entry| wanted.contains(&entry.change));
    if all(&[Change::Fixed, Change::Gone, Change::Missed]) {
        ("RESOLVED", "")
    } else if all(&[Change::ClusterDeleted]) {
        ("CLOSED", "cluster deleted: ")
    } else if all(&[Change::NoLongerChecked]) {
        ("CLOSED", "no longer checked: ")
    } else {
        ("CLOSED", "")
    }
}

fn upgrade_news(own: &Notice, upgrade: &Upgrade) -> (String, String) {
    let Upgrade { from, to, .. } = upgrade;
    let notice = match (upgrade.stage, to < from) {
        (Stage::ControlPlane, false) => format!("upgraded {from} to {to}"),
        (Stage::ControlPlane, true) => format!("rolled back {from} to {to}"),
        (Stage::Unconfirmed, _) => format!("on {to}, not confirmed"),
        (Stage::Complete, false) => format!("upgrade to {to} complete"),
        (Stage::Complete, true) => format!("rollback to {to} complete"),
    };
    let left = own.findings.len() + own.left_out.findings + upgrade.to_do.len() + own.left_out.to_do;
    let entries = sorted(own, upgrade);
    // An older finding never leads, however severe: it was announced before.
    let first = entries.iter().min_by_key(|(bearing, entry)| (*bearing == Bearing::Other, Reverse(entry.severity)));
    let more = if left > 1 { format!(" (+{} more)", left - 1) } else { String::new() };
    match first {
        Some((Bearing::Broke, entry)) => (format!("{notice}, broke: {}", entry.rule), more),
        Some((_, entry)) => (format!("{notice}, to do: {}", entry.rule), more),
        None if left > 0 => (notice, format!(", {left} to do")),
        None if !upgrade.unseen.is_empty() => (notice, ", not fully checked".to_owned()),
        None => (notice, ", nothing left to do".to_owned()),
    }
}

/// Cuts from the middle, since names in a fleet tend to differ at one end or the other. A cluster's name is ASCII.
fn shorten(name: &str, most: usize) -> String {
    if name.len() <= most {
        return name.to_owned();
    }
    let half = most.saturating_sub(3) / 2;
    format!("{}...{}", name.get(..half).unwrap_or_default(), name.get(name.len() - half..).unwrap_or_default())
}

/// The subject becomes a mail header, and SNS has not always taken anything else.
fn ascii(text: &str) -> String {
    text.chars().map(|c| if c == ' ' || c.is_ascii_graphic() { c } else { '?' }).collect()
}

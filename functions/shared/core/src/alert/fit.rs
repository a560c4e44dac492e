//! Keeps the item inside DynamoDB's 400 KB. Texts are dropped first, then entries of messages. No finding is ever dropped.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{ClusterState, Entry, Notice, Story, encoding::pack};
use crate::{Severity, text};

/// Leaves room for the item's other attributes, and for silences written before the next check.
const MAX_ENCODED_BYTES: usize = 360 * 1024;
/// However well it compresses, a small Lambda should not have to parse more than this on every check.
const MAX_JSON_BYTES: usize = 2 * 1024 * 1024;

/// After this many entries that say the same of different subjects, the rest are repeats.
const SAID_IN_FULL: usize = 3;

/// How many entries of each of a message's lists keep each detail.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    fixes: usize,
    messages: usize,
    names: usize,
    critical_names: usize,
    /// Repeats lose only their fix, and count towards no limit. They compress well, and are rendered as one group.
    spares_repeats: bool,
}

impl Detail {
    pub(super) const FULL: Self = Self { fixes: 20, messages: 100, names: 250, spares_repeats: true, ..Self::BRIEF };
    const BRIEF: Self = Self { fixes: 3, messages: 10, names: 50, critical_names: usize::MAX, spares_repeats: false };
    const TERSE: Self = Self { fixes: 1, messages: 3, names: 10, critical_names: 100, spares_repeats: false };
    const BARE: Self = Self { fixes: 0, messages: 0, names: 1, critical_names: 3, spares_repeats: false };

    /// Puts the worst first, and gives back the entries for which there is no room.
    fn apply(self, entries: &mut Vec<Entry>) -> Vec<Entry> {
        sort(entries);
        let repeats = if self.spares_repeats { take_repeats(entries) } else { Vec::new() };
        // The rules take turns, so that a thousand findings of one cannot crowd out the only finding of another.
        let mut turns = BTreeMap::new();
        let mut by_turn: Vec<_> = entries
            .drain(..)
            .map(|entry| (count_up(&mut turns, (entry.severity, entry.rule.clone())), entry))
            .collect();
        by_turn.sort_by_key(|(turn, entry)| (Reverse(entry.severity), *turn));
        entries.extend(by_turn.into_iter().map(|(_, entry)| entry));

        entries.iter_mut().skip(self.fixes).for_each(|entry| entry.fix = Vec::new());
        entries.iter_mut().skip(self.messages).for_each(|entry| entry.message = String::new());
        let room = self.names.max(critical(entries).min(self.critical_names));
        let dropped = entries.split_off(room.min(entries.len()));
        entries.extend(repeats.into_iter().map(|entry| Entry { fix: Vec::new(), ..entry }));
        sort(entries);
        dropped
    }
}

fn sort(entries: &mut [Entry]) {
    entries.sort_by(|a, b| {
        (Reverse(a.severity), !a.leads, &a.rule, &a.subject).cmp(&(Reverse(b.severity), !b.leads, &b.rule, &b.subject))
    });
}

fn take_repeats(entries: &mut Vec<Entry>) -> Vec<Entry> {
    let mut said = BTreeMap::new();
    let words = |entry: &Entry| (entry.rule.clone(), entry.severity, entry.change, entry.message.clone());
    entries
        .extract_if(.., |entry| !entry.message.is_empty() && count_up(&mut said, words(entry)) > SAID_IN_FULL)
        .collect()
}

fn count_up<K: Ord>(counts: &mut BTreeMap<K, usize>, key: K) -> usize {
    *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
}

fn critical(entries: &[Entry]) -> usize {
    entries.iter().filter(|entry| entry.severity == Severity::Critical).count()
}

impl Notice {
    pub(super) fn trim(&mut self, detail: Detail) {
        let dropped = detail.apply(&mut self.findings);
        self.left_out.findings += dropped.len();
        self.left_out.critical += critical(&dropped);
        self.left_out.resolved += detail.apply(&mut self.resolved).len();
        if let Story::PostUpgrade(upgrade) = &mut self.story {
            self.left_out.to_do += detail.apply(&mut upgrade.to_do).len();
        }
    }
}

/// Each is applied in turn until the item fits. The next check writes the findings' messages again.
const TRIM_ORDER: [fn(&mut ClusterState); 8] = [
    |state| state.known.findings.values_mut().for_each(|finding| finding.message.clear()),
    |state| state.trim_pending(Detail::BRIEF),
    |state| state.trim_pending(Detail::TERSE),
    |state| state.clip_subjects(80),
    // They are read again, at the cost of some calls.
    |state| state.known.updates.values_mut().for_each(|log| log.finished.clear()),
    |state| state.known.kubelets = None,
    |state| state.trim_pending(Detail::BARE),
    |state| state.clip_subjects(0),
];

impl ClusterState {
    pub(super) fn fit(&mut self) {
        for trim in TRIM_ORDER {
            if self.fits() {
                return;
            }
            trim(self);
        }
    }

    fn fits(&self) -> bool {
        let mut json = Bounded(Vec::new());
        serde_json::to_writer(&mut json, self).is_ok()
            && (json.0.len() <= MAX_ENCODED_BYTES || pack(json.0).is_ok_and(|bytes| bytes.len() <= MAX_ENCODED_BYTES))
    }

    fn trim_pending(&mut self, detail: Detail) {
        self.pending.iter_mut().for_each(|message| message.notice.trim(detail));
    }

    fn clip_subjects(&mut self, max_bytes: usize) {
        self.known.findings.values_mut().for_each(|finding| finding.subject = text::clip(&finding.subject, max_bytes));
    }
}

/// Stops the writing of a state that is far too large, which would take most of a check's time.
struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_JSON_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

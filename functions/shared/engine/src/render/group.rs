//! Gathers findings that have one cause, so that a thousand of them read as one entry.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use eks_vigil_core::alert::Entry;

/// Fewer than this are shown one by one, each with a fix that is ready to paste.
const SMALLEST_GROUP: usize = 4;

/// Findings of one rule and severity that say the same, and whose fixes differ only in the subject's name.
pub(super) struct Alike<'a> {
    pub(super) first: &'a Entry,
    pub(super) others: Vec<&'a Entry>,
}

/// The worst come first, and otherwise the order is kept.
pub(super) fn group<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<Alike<'a>> {
    let mut by_words = HashMap::new();
    let mut groups: Vec<Alike> = Vec::new();
    for entry in entries {
        let fixes: &mut Vec<(Vec<&str>, usize)> =
            by_words.entry((&entry.rule, entry.severity, entry.change, &entry.message)).or_default();
        let fix = fix_without_names(entry);
        // A stored message keeps the fix only for the first few that say the same.
        let known = fixes.iter().find(|(known, _)| entry.fix.is_empty() || *known == fix);
        let position = known.map(|(_, position)| *position).unwrap_or_else(|| {
            fixes.push((fix, groups.len()));
            groups.len()
        });
        match groups.get_mut(position) {
            Some(group) => group.others.push(entry),
            None => groups.push(Alike { first: entry, others: Vec::new() }),
        }
    }
    let mut groups: Vec<_> = groups.into_iter().flat_map(split_if_small).collect();
    groups.sort_by_key(|group| Reverse(group.first.severity));
    groups
}

fn split_if_small(group: Alike) -> Vec<Alike> {
    if group.others.len() + 1 >= SMALLEST_GROUP {
        return vec![group];
    }
    [group.first].into_iter().chain(group.others).map(|first| Alike { first, others: Vec::new() }).collect()
}

fn fix_without_names(entry: &Entry) -> Vec<&str> {
    let names: BTreeSet<_> = words(&entry.subject).collect();
    entry.fix.iter().flat_map(|step| words(&step.text)).filter(|word| !names.contains(word)).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_')).filter(|word| !word.is_empty())
}

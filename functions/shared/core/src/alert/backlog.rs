//! Merges a route's undelivered messages into one, so that an outage of any length fits the item.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Change, ClusterState, Entry, LeftOut, Notice, Pending, Story, fit::Detail};

/// A route with more pending than this has them merged into one.
const MAX_BACKLOG: usize = 20;

impl ClusterState {
    /// It comes before a check's own messages, so that a new page goes by itself.
    pub(super) fn merge_backlogs(&mut self, now: Timestamp) {
        let routes: BTreeSet<_> = self.pending.iter().map(|message| message.route.clone()).collect();
        for route in routes {
            let is_on_route = |message: &Pending| message.route == route && message.former_address.is_none();
            let is_in_backlog = |message: &Pending| is_on_route(message) && message.group.is_none();
            let is_busy = self.pending.iter().any(|message| is_on_route(message) && message.is_being_sent(now));
            if is_busy || self.pending.iter().filter(|message| is_in_backlog(message)).count() <= MAX_BACKLOG {
                continue;
            }
            let backlog: Vec<_> = self.pending.extract_if(.., |message| is_in_backlog(message)).collect();
            let Some(mut merged) = merge(&backlog, self.fresh_id(&route, "merged")) else { continue };
            if let Some(incident) = self.known.incidents.get_mut(&route) {
                match &merged.notice.incident {
                    // The route may know the first incident of the backlog, and knows none of the later ones.
                    Some(first) if !merged.notice.is_overtaken => incident.id.clone_from(first),
                    _ => merged.notice.incident = Some(incident.id.clone()),
                }
                let told = self.known.findings.values().filter_map(|finding| finding.told.get(&route));
                let open: BTreeSet<_> = told.map(|told| told.outage.as_ref().unwrap_or(&incident.id)).collect();
                merged.notice.closes.retain(|key| !open.contains(key));
            }
            self.pending.push(merged);
        }
    }
}

/// What a backlog adds up to for one finding.
struct Progress {
    /// The route had not heard of it before.
    is_new: bool,
    is_open: bool,
    entry: Entry,
}

fn progress<'a>(backlog: impl Iterator<Item = &'a Notice>) -> BTreeMap<&'a str, Progress> {
    let mut progress = BTreeMap::<&str, Progress>::new();
    for message in backlog {
        let opened = message.findings.iter().map(|entry| (entry, true));
        for (entry, is_open) in opened.chain(message.resolved.iter().map(|entry| (entry, false))) {
            let earlier = progress.remove(&*entry.key);
            let is_new = earlier
                .as_ref()
                .map_or(matches!(entry.change, Change::Opened | Change::Missed), |finding| finding.is_new);
            let change = match (is_new, is_open) {
                (true, true) => Change::Opened,
                (true, false) => Change::Missed,
                (false, _) => entry.change,
            };
            let peak = earlier.map_or(entry.severity, |finding| finding.entry.severity.max(entry.severity));
            let severity = if is_open { entry.severity } else { peak };
            progress
                .insert(&entry.key, Progress { is_new, is_open, entry: Entry { change, severity, ..entry.clone() } });
        }
    }
    progress
}

/// One message with the newest entry of each finding, and the newest news of an upgrade.
fn merge(backlog: &[Pending], id: String) -> Option<Pending> {
    let last = backlog.last()?;
    let merged = backlog.iter().map(|message| message.notice.merged.max(1)).sum();
    let changes = || backlog.iter().filter(|message| message.notice.story != Story::Reminder);
    let Some(severity) = changes().map(|message| message.severity).max() else {
        return Some(Pending::new(id, &last.route, last.at, last.severity, Notice { merged, ..last.notice.clone() }));
    };

    let all = || changes().map(|message| &message.notice);
    let progress = progress(all());
    let entries = |is_open| {
        progress.values().filter(|finding| finding.is_open == is_open).map(|finding| finding.entry.clone()).collect()
    };
    let (findings, resolved): (Vec<_>, _) = (entries(true), entries(false));
    let left_out = all().map(|notice| notice.left_out).fold(LeftOut::default(), |sum, more| LeftOut {
        findings: sum.findings + more.findings,
        resolved: sum.resolved + more.resolved,
        to_do: sum.to_do.max(more.to_do),
        critical: sum.critical + more.critical,
    });
    let story = match all().rev().find_map(Notice::upgrade).cloned() {
        Some(mut upgrade) => {
            upgrade.to_do.retain(|entry| !progress.contains_key(&*entry.key));
            Story::PostUpgrade(upgrade)
        }
        None if findings.is_empty() && (left_out.findings == 0 || last.notice.open == 0) => Story::Resolved,
        None => Story::Alert,
    };
    let mut closes: Vec<_> = all().flat_map(|notice| &notice.closes).cloned().collect();
    let mut met = BTreeSet::new();
    closes.retain(|key| met.insert(key.clone()));
    // The pager may know the oldest. It cannot know many more, since a dead route hears nothing.
    closes.truncate(MAX_BACKLOG);
    let mut notice = Notice {
        story,
        incident: backlog.iter().find_map(|message| message.notice.incident.clone()),
        findings,
        resolved,
        closes,
        left_out,
        merged,
        is_overtaken: backlog.iter().any(|message| message.notice.is_overtaken),
        last_upgrade: all().rev().find_map(|notice| notice.last_upgrade),
        forced_upgrade: all().rev().find_map(|notice| notice.forced_upgrade),
        ..last.notice.clone()
    };
    notice.trim(Detail::FULL);
    Some(Pending::new(id, &last.route, last.at, severity, notice))
}

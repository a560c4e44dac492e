//! What each route is told: the difference between the findings and what it knows of them.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::fit::Detail;
use super::state::Mark;
use super::track::{Ended, Tracked};
use super::{Audience, Change, ClusterState, Entry, Finding, FindingState, Incident, Known, Notice, Pending};
use super::{Settings, Story, Told, Upgrade, after, schedule, upgrade};
use crate::rules::{self, Role};
use crate::{MessageKind, Severity, Verdict, text};

const MAX_MESSAGE_BYTES: usize = 4_000;
/// A longer fix is left out whole, since half a command is worse than none.
const MAX_FIX_BYTES: usize = 16_000;

pub(super) struct CheckContext<'a> {
    pub(super) tracked: &'a Tracked<'a>,
    /// With nothing yet in `to_do`, which differs by route.
    pub(super) upgrade: Option<&'a Upgrade>,
    pub(super) forced_upgrade: Option<Timestamp>,
    pub(super) settings: &'a Settings<'a>,
    pub(super) now: Timestamp,
}

pub(super) fn announce(state: &mut ClusterState, check: &CheckContext) {
    for &audience in check.settings.audiences {
        let has_cluster = audience.route.takes_team(state.known.tags.get(&check.settings.policy.team_tag));
        let messages = Listener { audience, check, has_cluster }.tell(state);
        state.pending.extend(messages);
    }
    if !check.settings.counts_pages {
        return;
    }
    let mut pages = 0;
    for (key, finding) in &mut state.known.findings {
        let is_page = check.announceable(key, finding).is_some_and(|(_, severity)| severity == Severity::Critical);
        pages += usize::from(is_page && finding.marks.insert(Mark::Paged));
    }
    if pages > 0 {
        state.pending_pages.insert(state.revision, pages);
    }
}

impl<'a> CheckContext<'a> {
    /// Only a check that sees a finding fail can announce it.
    fn announceable(&self, key: &str, finding: &Finding) -> Option<(&'a Verdict, Severity)> {
        if finding.state != FindingState::Failing || finding.silence.is_some() || self.settings.policy.shadow {
            return None;
        }
        let verdict = *self.tracked.failing.get(key)?;
        Some((verdict, verdict.severity?))
    }

    fn entry(&self, key: &str, finding: &Finding, change: Change) -> Entry {
        // While a source has failed the result may understate the finding, so the stored message is used.
        let verdict = self.tracked.failing.get(key).filter(|verdict| verdict.severity == Some(finding.severity));
        entry(key, finding, change, verdict.copied())
    }
}

pub(super) fn entry(key: &str, finding: &Finding, change: Change, verdict: Option<&Verdict>) -> Entry {
    let fix = verdict.and_then(|verdict| verdict.fix.as_ref()).filter(|fix| fix.to_string().len() <= MAX_FIX_BYTES);
    Entry {
        key: key.to_owned(),
        rule: finding.rule.clone(),
        subject: finding.subject.clone(),
        severity: verdict.and_then(|verdict| verdict.severity).unwrap_or(finding.severity),
        change,
        since: finding.since,
        message: text::clip(verdict.map_or(&finding.message, |verdict| &verdict.message), MAX_MESSAGE_BYTES),
        fix: fix.map(|fix| fix.steps().to_vec()).unwrap_or_default(),
        outage: None,
        leads: verdict.is_some_and(|verdict| verdict.explains_others),
    }
}

impl ClusterState {
    /// News of this cluster that says nothing yet.
    pub(super) fn draft(&self, story: Story, settings: &Settings) -> Notice {
        let team = self.known.tags.get(&settings.policy.team_tag).cloned();
        Notice { version: self.known.version, team, ..Notice::new(story, self.id.clone()) }
    }
}

/// The keys of the pager's incidents that these findings keep open on a route.
pub(super) fn pager_keys<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    route: &str,
    incident: Option<&Incident>,
) -> BTreeSet<String> {
    let sent = findings.filter_map(|finding| finding.told.get(route)).filter(|told| told.sent_as.is_some());
    sent.filter_map(|told| told.outage.as_ref().or(incident.map(|it| &it.id))).cloned().collect()
}

fn worst(entries: &[Entry]) -> Option<Severity> {
    entries.iter().map(|entry| entry.severity).max()
}

/// One route, during one check.
struct Listener<'a> {
    audience: Audience<'a>,
    check: &'a CheckContext<'a>,
    /// False for the route of a team that only has namespaces here, and so no part in the cluster's upgrade.
    has_cluster: bool,
}

impl Listener<'_> {
    fn name(&self) -> &str {
        &self.audience.route.name
    }

    fn takes(&self, kind: MessageKind) -> bool {
        self.audience.route.kinds.contains(&kind)
    }

    fn is_live(&self) -> bool {
        self.audience.selected && !self.check.settings.policy.shadow
    }

    /// At most an alert, a resolution and a reminder. A post-upgrade message takes the place of the first two.
    fn tell(&self, state: &mut ClusterState) -> Vec<Pending> {
        let were_open = self.pager_keys(&state.known, self.check.tracked.ended.iter().map(|ended| &ended.finding));
        let (resolved, resolved_as) = self.resolutions(&mut state.known);
        let findings = self.notice(state);
        let worst_of_both = worst(&findings).max(resolved_as).unwrap_or(Severity::Info);
        let upgrade = self.upgrade_to_tell(worst_of_both);
        let announced_as = if upgrade.is_some() {
            Some(worst_of_both)
        } else if self.takes(MessageKind::Alert) {
            worst(&findings)
        } else {
            None
        };
        self.record(&mut state.known, &findings, announced_as);

        let open = state.known.findings.values().filter(|finding| finding.told.contains_key(self.name())).count();
        let (incident, is_reminder_due) = self.follow_incident(state, open);
        let closes = were_open.difference(&self.pager_keys(&state.known, [].into_iter())).cloned().collect();
        // A reminder straight after an alert of all that is open would say the same again.
        let reminds = is_reminder_due && self.is_live() && self.takes(MessageKind::Reminder) && findings.len() < open;
        let draft = |story| Notice { incident: incident.clone(), open, ..state.draft(story, self.check.settings) };

        let mut all = Vec::new();
        if let Some(upgrade) = upgrade {
            let story = Story::PostUpgrade(Upgrade { to_do: self.to_do(&state.known, &findings), ..upgrade.clone() });
            all.push((worst_of_both, Notice { findings, resolved, ..draft(story) }));
        } else {
            all.extend(announced_as.map(|severity| (severity, Notice { findings, ..draft(Story::Alert) })));
            let resolved_as = resolved_as.filter(|_| self.takes(MessageKind::Resolved));
            all.extend(resolved_as.map(|severity| (severity, Notice { resolved, ..draft(Story::Resolved) })));
        }
        // An alert closes one too, when it raises the last of an incident's findings to an outage of its own.
        if let Some((_, last)) = all.last_mut().filter(|_| upgrade.is_some() || self.takes(MessageKind::Resolved)) {
            last.closes = closes;
        }
        if reminds {
            let findings = self.reminder(&state.known);
            all.extend(worst(&findings).map(|severity| (severity, Notice { findings, ..draft(Story::Reminder) })));
        }
        all.into_iter().map(|(severity, notice)| self.seal(state, severity, notice)).collect()
    }

    fn seal(&self, state: &ClusterState, severity: Severity, mut notice: Notice) -> Pending {
        let now = self.check.now;
        notice.last_upgrade = state.known.last_upgrade.filter(|last| match notice.story {
            Story::PostUpgrade(_) => true,
            Story::Alert => now < after(last.seen_at, upgrade::RECENT),
            Story::Resolved | Story::Reminder => false,
        });
        let mut listed = notice.findings.iter().chain(notice.upgrade().into_iter().flat_map(|upgrade| &upgrade.to_do));
        let counts_down = listed.any(|it| it.change != Change::Silenced && rules::has_role(&it.rule, Role::CountsDown));
        notice.forced_upgrade = self.check.forced_upgrade.filter(|_| counts_down);
        if notice.story != Story::Resolved {
            notice.left_out.findings = state.known.untracked_from(self.audience.route.min_severity);
        }
        notice.trim(Detail::FULL);
        Pending::new(state.fresh_id(self.name(), notice.kind().into_str()), self.name(), now, severity, notice)
    }

    fn pager_keys<'f>(&self, known: &'f Known, ended: impl Iterator<Item = &'f Finding>) -> BTreeSet<String> {
        pager_keys(known.findings.values().chain(ended), self.name(), known.incidents.get(self.name()))
    }

    fn is_pager(&self) -> bool {
        self.audience.route.min_severity == Severity::Critical
    }

    fn takes_upgrade(&self) -> bool {
        self.check.upgrade.is_some() && self.has_cluster && self.is_live() && self.takes(MessageKind::PostUpgrade)
    }

    /// `severity` is the worst of what this check opens or closes on the route.
    fn upgrade_to_tell(&self, severity: Severity) -> Option<&Upgrade> {
        if !self.takes_upgrade() {
            return None;
        }
        // A pager hears of an upgrade only when something critical opens or closes with it.
        if self.is_pager() && severity < Severity::Critical && !self.audience.route.records_changes {
            return None;
        }
        self.check.upgrade
    }

    /// What has ended for this route, and the worst severity that any of it was sent with.
    fn resolutions(&self, known: &mut Known) -> (Vec<Entry>, Option<Severity>) {
        let (mut resolved, mut severity) = (Vec::new(), None);
        let mut resolve = |key: &str, finding: &Finding, told: &Told, why| {
            if told.sent_as.is_some() {
                resolved.push(Entry { severity: told.severity, ..entry(key, finding, why, None) });
                severity = severity.max(told.sent_as);
            }
        };
        for Ended { key, finding, why } in &self.check.tracked.ended {
            if let Some(told) = finding.told.get(self.name()) {
                resolve(key, finding, told, *why);
            }
        }
        for (key, finding) in &mut known.findings {
            let Some(told) = finding.told.remove(self.name()) else { continue };
            let confirmed = finding.confirmed.unwrap_or(told.severity);
            if !self.audience.selected || !self.audience.route.takes(finding) {
                resolve(key, finding, &told, Change::Rerouted);
            } else if confirmed < self.audience.route.min_severity {
                resolve(key, finding, &told, Change::Eased);
            } else {
                finding.told.insert(self.name().to_owned(), Told { severity: told.severity.min(confirmed), ..told });
            }
        }
        (resolved, severity)
    }

    fn notice(&self, state: &ClusterState) -> Vec<Entry> {
        if !self.is_live() {
            return Vec::new();
        }
        // An incident that someone has acknowledged wakes nobody again, so each page opens one of its own.
        let new_outage = state.fresh_id(self.name(), "outage");
        let notice = state.known.findings.iter().filter_map(|(key, finding)| {
            let (verdict, severity) = self.check.announceable(key, finding)?;
            let change = self.why_news(finding, severity)?;
            let is_new_outage = severity == Severity::Critical && change != Change::Repeated;
            let outage = if is_new_outage { Some(new_outage.clone()) } else { self.outage_of(finding) };
            Some(Entry { outage, ..entry(key, finding, change, Some(verdict)) })
        });
        notice.collect()
    }

    fn outage_of(&self, finding: &Finding) -> Option<String> {
        finding.told.get(self.name())?.outage.clone()
    }

    /// `None` when the route does not want the finding, or knows it already.
    fn why_news(&self, finding: &Finding, severity: Severity) -> Option<Change> {
        if severity < self.audience.route.min_severity || !self.audience.route.takes(finding) {
            return None;
        }
        let Some(told) = finding.told.get(self.name()) else { return Some(Change::Opened) };
        // The route had only kept track of it for its reminders, and can now be told.
        if told.sent_as.is_none() && (self.takes(MessageKind::Alert) || self.takes_upgrade()) {
            return Some(Change::Opened);
        }
        if severity > told.severity {
            return Some(Change::Escalated);
        }
        (severity == told.severity && told.repeat).then_some(Change::Repeated)
    }

    fn record(&self, known: &mut Known, notice: &[Entry], announced_as: Option<Severity>) {
        for entry in notice {
            let Some(finding) = known.findings.get_mut(&entry.key) else { continue };
            let sent_as = finding.told.get(self.name()).and_then(|told| told.sent_as).max(announced_as);
            let told = Told {
                severity: entry.severity,
                at: self.check.now,
                sent_as,
                repeat: false,
                outage: entry.outage.clone(),
            };
            finding.told.insert(self.name().to_owned(), told);
        }
    }

    /// The incident that this check's messages belong to, and whether its reminder is due.
    fn follow_incident(&self, state: &mut ClusterState, open: usize) -> (Option<String>, bool) {
        let now = self.check.now;
        let current = state.known.incidents.remove(self.name());
        if open == 0 {
            return (current.map(|incident| incident.id), false);
        }
        // On a route that groups, every cluster has the same time of day, so that reminders can be grouped too.
        let owner =
            if self.audience.route.group_wait.is_some() { self.name().to_owned() } else { state.id.to_string() };
        let next_reminder = || schedule::next_reminder(&owner, now);
        let mut incident = current
            .unwrap_or_else(|| Incident { id: state.fresh_id(self.name(), "incident"), remind_at: next_reminder() });
        let is_due = incident.remind_at <= now;
        if is_due {
            incident.remind_at = next_reminder();
        }
        let id = incident.id.clone();
        state.known.incidents.insert(self.name().to_owned(), incident);
        (Some(id), is_due)
    }

    fn reminder(&self, known: &Known) -> Vec<Entry> {
        let is_owed = |finding: &Finding| finding.told.contains_key(self.name()) && finding.silence.is_none();
        let owed = known.findings.iter().filter(|(_, finding)| is_owed(finding));
        owed.map(|(key, finding)| self.listing(key, finding)).collect()
    }

    fn to_do(&self, known: &Known, announced: &[Entry]) -> Vec<Entry> {
        let announced: BTreeSet<_> = announced.iter().map(|entry| &entry.key).collect();
        let is_work = |finding: &Finding| {
            self.audience.route.takes(finding)
                && !matches!(
                    finding.state,
                    FindingState::Echo | FindingState::LeftToAlarm | FindingState::Settling { .. }
                )
        };
        let left = known.findings.iter().filter(|(key, finding)| is_work(finding) && !announced.contains(key));
        left.map(|(key, finding)| self.listing(key, finding)).collect()
    }

    /// An entry that lists a finding without announcing it.
    fn listing(&self, key: &str, finding: &Finding) -> Entry {
        let change = if finding.silence.is_some() {
            Change::Silenced
        } else if !finding.told.contains_key(self.name()) {
            Change::NotAnnounced
        } else if self.check.tracked.failing.contains_key(key) {
            Change::StillOpen
        } else {
            Change::Unconfirmed
        };
        Entry { outage: self.outage_of(finding), ..self.check.entry(key, finding, change) }
    }
}

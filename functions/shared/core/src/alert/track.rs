//! Brings the findings up to date with one assessment. It knows nothing of messages.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};

use super::evidence::{Evidence, sources_off};
use super::finding::{MAX_MESSAGE_BYTES, SETTLING};
use super::{Change, Finding, FindingState, Known, after, schedule, state::Mark};
use crate::rules::{self, Role, SOURCE_UNAVAILABLE};
use crate::snapshot::{SourceName, State};
use crate::text::digest;
use crate::{Assessment, Outcome, Policy, Severity, Sight, Verdict, text};

/// A finding that is back within this time is flapping.
const FLAP_WINDOW: SignedDuration = SignedDuration::from_hours(1);
/// An update that began further ahead than this shows a wrong clock, and holds nothing back.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_mins(5);

/// Past this many findings the least severe give way, and are only counted. Critical ones are always taken on.
const MAX_FINDINGS: usize = 3_000;
/// So are this many of each rule, so that one rule's flood hides no other's warning.
const ROOM_FOR_A_RULE: usize = 20;

pub(super) struct Tracked<'a> {
    /// The verdict of each finding that this check saw failing, by its key.
    pub(super) failing: BTreeMap<String, &'a Verdict>,
    pub(super) ended: Vec<Ended>,
}

pub(super) struct Ended {
    pub(super) key: String,
    pub(super) finding: Finding,
    pub(super) why: Change,
}

impl Tracked<'_> {
    pub(super) fn ending_all(known: &mut Known, why: Change) -> Self {
        let ended = std::mem::take(&mut known.findings).into_iter().map(|(key, finding)| Ended { key, finding, why });
        Self { failing: BTreeMap::new(), ended: ended.collect() }
    }
}

pub(super) fn track<'a>(known: &mut Known, assessment: &'a Assessment, policy: &Policy, now: Timestamp) -> Tracked<'a> {
    known.improved_at.retain(|_, at| now <= after(*at, FLAP_WINDOW));
    let verdicts = verdicts_by_key(known, assessment);
    let displaced = admit(known, &verdicts, now);

    let updates = schedule::running_updates(known).filter(|update| update.started_at <= after(now, CLOCK_SLACK));
    let update_ends = updates.map(|update| update.overdue_at).filter(|at| now < *at).max();
    let lacks_nodes = assessment.pools.iter().all(|pool| pool.nodes == 0)
        && assessment.sources.iter().any(|it| it.name == SourceName::Nodes && it.state != State::Ok);
    let sees_namespaces =
        assessment.version.is_some() && assessment.failed_sources().all(|it| it.name != SourceName::Namespaces);
    let mut tracked = Tracked { failing: BTreeMap::new(), ended: displaced };
    for (key, mut finding) in std::mem::take(&mut known.findings) {
        let verdict = verdicts.get(&key).copied();
        let confirmed_before = finding.confirmed;
        let subject = verdict.map_or(&finding.subject, |verdict| &verdict.subject);
        finding.silence = policy.silence(&finding.rule, subject, now).cloned();
        // While the namespaces cannot be read, a finding stays with the team that has it.
        if let Some(verdict) = verdict.filter(|_| sees_namespaces || finding.team.is_none()) {
            finding.team.clone_from(&verdict.team);
        }
        finding.team = finding.team.or_else(|| known.tags.get(&policy.team_tag).cloned());
        let is_intermittent = finding.rule == SOURCE_UNAVAILABLE && known.blindness.is_intermittent(now);
        let ending = match Evidence::of(&finding, verdict, assessment) {
            Evidence::Fails(verdict, severity) => {
                if known.improved_at.contains_key(&key) && Some(severity) > finding.confirmed {
                    finding.marks.insert(Mark::Flapping);
                }
                if is_intermittent && !verdict.urgency.echo {
                    finding.confirmed = Some(severity);
                }
                finding.without_nodes &= lacks_nodes;
                let may_fall = verdict.sight != Sight::Blind || finding.can_go_by_image(verdict, assessment);
                finding.fail(verdict, severity, may_fall, update_ends, now);
                finding.seen_without = sources_off(verdict.rule, assessment);
                if let Some(forced_upgrade) = assessment.support.forced_upgrade
                    && rules::has_role(verdict.rule, Role::CountsDown)
                {
                    finding.count_down(forced_upgrade, now);
                }
                tracked.failing.insert(key.clone(), verdict);
                None
            }
            Evidence::Passes(_) if is_intermittent && finding.confirmed.is_some() => {
                finding.state = FindingState::Settling { until: after(now, SETTLING) };
                None
            }
            Evidence::Idle(verdict) => finding.idle(verdict, now).then_some(Change::Gone),
            Evidence::Passes(verdict) => finding.settle(now).then(|| {
                finding.message = text::clip(&verdict.message, MAX_MESSAGE_BYTES);
                Change::Fixed
            }),
            Evidence::Cleared => finding.settle(now).then(|| {
                finding.message.clear();
                Change::Fixed
            }),
            Evidence::Gone => finding.vanish(now).then_some(Change::Gone),
            Evidence::NeverJoined => Some(Change::Gone),
            Evidence::SwitchedOff => Some(Change::NoLongerChecked),
            Evidence::Unseen => {
                finding.hold(now);
                None
            }
        };
        let has_improved = matches!(ending, Some(Change::Fixed | Change::Gone)) || finding.confirmed < confirmed_before;
        if has_improved && confirmed_before.is_some() {
            known.improved_at.insert(key.clone(), now);
        }
        if finding.silence.is_some() || policy.shadow {
            finding.repeat_later();
        }
        match ending {
            Some(why) => tracked.ended.push(Ended { key, finding, why }),
            None => drop(known.findings.insert(key, finding)),
        }
    }
    tracked
}

/// The verdicts that can bear on a finding. Should a rule name a subject twice, the worse answer counts.
fn verdicts_by_key<'a>(known: &Known, assessment: &'a Assessment) -> BTreeMap<String, &'a Verdict> {
    let open_rules: std::collections::BTreeSet<_> = known.findings.values().map(|finding| &*finding.rule).collect();
    let matters = |verdict: &&Verdict| verdict.outcome == Outcome::Fail || open_rules.contains(verdict.rule);
    let mut verdicts: Vec<_> = assessment.results.iter().filter(matters).collect();
    verdicts.sort_by_key(|verdict| (Reverse(verdict.outcome), verdict.severity));
    verdicts.into_iter().map(|verdict| (digest(&[verdict.rule, &verdict.subject], 16), verdict)).collect()
}

/// Gives the findings that had to give way.
fn admit(known: &mut Known, verdicts: &BTreeMap<String, &Verdict>, now: Timestamp) -> Vec<Ended> {
    let is_new =
        |(key, verdict): &(&String, &&Verdict)| verdict.outcome == Outcome::Fail && !known.findings.contains_key(*key);
    let mut new: Vec<_> = verdicts.iter().filter(is_new).collect();
    new.sort_by_key(|(_, verdict)| Reverse(verdict.severity));
    let mut of_rule = BTreeMap::<String, usize>::new();
    known.findings.values().for_each(|finding| *of_rule.entry(finding.rule.clone()).or_default() += 1);
    // Last come those that nobody has been told of, which go first.
    let is_slight = |key: &String, it: &Finding| {
        it.severity == Severity::Info && verdicts.get(key).is_some_and(|it| it.severity == Some(Severity::Info))
    };
    let mut slight: Vec<_> = known.findings.iter().filter(|(key, it)| is_slight(key, it)).collect();
    slight.sort_by_key(|(_, finding)| finding.told.is_empty());
    let mut slight: Vec<_> = slight.into_iter().map(|(key, _)| key.clone()).collect();

    let mut displaced = Vec::new();
    (known.untracked, known.untracked_info) = (0, 0);
    for (key, verdict) in new {
        let (severity, count) =
            (verdict.severity.unwrap_or_default(), of_rule.entry(verdict.rule.to_owned()).or_default());
        let is_owed_room =
            severity == Severity::Critical || (severity == Severity::Warning && *count < ROOM_FOR_A_RULE);
        if known.findings.len() >= MAX_FINDINGS && !is_owed_room {
            known.untracked += 1;
            let slighter = if severity > Severity::Info { slight.pop() } else { None };
            known.untracked_info += usize::from(severity == Severity::Info || slighter.is_some());
            let Some((key, finding)) = slighter.and_then(|key| known.findings.remove_entry(&key)) else { continue };
            displaced.push(Ended { key, finding, why: Change::NoLongerChecked });
        }
        *count += 1;
        // `Finding::fail` fills in the rest.
        let finding = Finding { rule: verdict.rule.to_owned(), since: now, without_nodes: true, ..Finding::default() };
        known.findings.insert(key.clone(), finding);
    }
    displaced
}

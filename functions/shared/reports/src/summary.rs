//! How the reports that people pass on sum up a verdict, a cluster and a fleet.

use eks_vigil_core::verdict::{change::Approval, plan::Readiness};
use eks_vigil_core::{Assessment, Completion, CompletionState, Coverage, CoverageState, FleetChange, Outcome, Report};
use eks_vigil_core::{Severity, Silence, Verdict, text};
use strum::IntoStaticStr;

/// In the order of how much attention each asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub(super) enum ReportStatus {
    Critical,
    Warning,
    /// These two are of a cluster, and follow its `Coverage`.
    Incomplete,
    PartlyChecked,
    Info,
    Silenced,
    Unknown,
    Pass,
    NotApplicable,
}

impl ReportStatus {
    pub(super) fn of(verdict: &Verdict) -> Self {
        match (verdict.outcome, verdict.severity) {
            (Outcome::Fail, _) if verdict.silenced.is_some() => Self::Silenced,
            (Outcome::Fail, Some(Severity::Critical)) => Self::Critical,
            (Outcome::Fail, Some(Severity::Info)) => Self::Info,
            (Outcome::Fail, _) => Self::Warning,
            (Outcome::Unknown, _) => Self::Unknown,
            (Outcome::Pass, _) => Self::Pass,
            (Outcome::NotApplicable, _) => Self::NotApplicable,
        }
    }

    /// The worst of its findings, its plan and how fully it was checked.
    pub(super) fn of_cluster(cluster: &Assessment) -> Self {
        let can_wait = |it: &Verdict| cluster.urgency_of(it) < it.unsilenced_severity();
        let findings = faults(cluster).map(|it| if can_wait(it) { Self::Info } else { Self::of(it) });
        let findings = findings.filter(|status| *status != Self::Unknown);
        let answer = answer(cluster).map(|(status, _)| status).filter(|status| *status != Self::Pass);
        findings.chain(answer).chain(Self::of_coverage(cluster)).min().unwrap_or(Self::NotApplicable)
    }

    /// `None` when nothing that matters was left out.
    pub(super) fn of_coverage(cluster: &Assessment) -> Option<Self> {
        match cluster.coverage.state {
            CoverageState::Incomplete => Some(Self::Incomplete),
            CoverageState::PartlyChecked => Some(Self::PartlyChecked),
            CoverageState::Checked | CoverageState::NotJudged => None,
        }
    }

    pub(super) fn words(self) -> &'static str {
        if self == Self::PartlyChecked { "partly checked" } else { self.into_str() }
    }
}

/// What a plan, the gate or `--change` asked about the cluster, in a few words.
pub(super) fn answer(cluster: &Assessment) -> Option<(ReportStatus, String)> {
    let readiness = cluster.plan.as_ref().map(|plan| match plan.readiness {
        Readiness::Arrived | Readiness::Ready => (ReportStatus::Pass, plan.summary()),
        Readiness::NotReady => (ReportStatus::Warning, plan.summary()),
        Readiness::Unknown => (ReportStatus::PartlyChecked, plan.summary()),
    });
    let completion = cluster.upgrade.as_ref().map(|upgrade| match upgrade.state {
        CompletionState::Complete => (ReportStatus::Pass, "upgrade complete".to_owned()),
        CompletionState::Incomplete => (ReportStatus::Warning, "upgrade not complete".to_owned()),
        CompletionState::Unknown => (ReportStatus::PartlyChecked, "upgrade not confirmed".to_owned()),
    });
    let approval = cluster.change.as_ref().map(|review| {
        let status = match review.state {
            Approval::Allowed => ReportStatus::Pass,
            Approval::Refused => ReportStatus::Warning,
            Approval::Unknown => ReportStatus::PartlyChecked,
        };
        (status, format!("the change {}", review.state))
    });
    approval.or(readiness).or(completion)
}

/// Of the gate, or on a change.
pub(super) fn verdict(cluster: &Assessment) -> Option<String> {
    cluster.upgrade.as_ref().map(gate).or_else(|| Some(cluster.change.as_ref()?.describe(cluster.plan.as_ref())))
}

pub(super) fn gate(upgrade: &Completion) -> String {
    let verdict = format!("The upgrade to {} {}.", upgrade.target, upgrade.describe());
    [vec![verdict], upgrade.reservations.explain()].concat().join(" ")
}

/// The verdicts about the cluster itself, rather than about reading it.
fn faults(cluster: &Assessment) -> impl Iterator<Item = &Verdict> {
    cluster.results.iter().filter(|verdict| verdict.rule != eks_vigil_core::rules::SOURCE_UNAVAILABLE)
}

pub(super) fn unknowns(cluster: &Assessment) -> impl Iterator<Item = &Verdict> {
    cluster.results.iter().filter(|verdict| verdict.outcome == Outcome::Unknown)
}

/// "partly checked; not read: nodes and workloads". `None` when nothing that matters was left out.
pub(super) fn gap(cluster: &Assessment) -> Option<String> {
    ReportStatus::of_coverage(cluster)?;
    let Coverage { state, unread } = &cluster.coverage;
    let unread = text::some_of(unread.iter().map(ToString::to_string), usize::MAX);
    Some(if unread.is_empty() {
        format!("{state}: some results are unknown")
    } else {
        format!("{state}; not read: {unread}")
    })
}

/// Worst first, and silenced ones last.
pub(super) fn failures(cluster: &Assessment) -> Vec<&Verdict> {
    let mut failures: Vec<_> = cluster.results.iter().filter(|verdict| verdict.outcome == Outcome::Fail).collect();
    failures.sort_by_key(|verdict| ReportStatus::of(verdict));
    failures
}

/// "1 critical, 2 warnings, 1 unknown, 30 passed", and what the plan says if there is one.
pub(super) fn tally(cluster: &Assessment) -> String {
    use ReportStatus::*;
    let part = |status| match (status, cluster.results.iter().filter(|it| ReportStatus::of(it) == status).count()) {
        (_, 0) => None,
        (Warning, count) => Some(text::count(count, "warning")),
        (Pass, count) => Some(format!("{count} passed")),
        (_, count) => Some(format!("{count} {}", status.into_str())),
    };
    let parts: Vec<_> = [Critical, Warning, Info, Silenced, Unknown, Pass].into_iter().filter_map(part).collect();
    let results = if parts.is_empty() { "no check applies".into() } else { parts.join(", ") };
    let results =
        ReportStatus::of_coverage(cluster).iter().fold(results, |results, gap| format!("{results}; {}", gap.words()));
    answer(cluster).iter().fold(results, |results, (_, words)| format!("{results}; {words}"))
}

/// "2 opened, 1 closed", under a heading that says since when.
pub(super) fn changes(report: &Report) -> Option<(String, &[FleetChange])> {
    let (since, changes) = (report.since?.strftime("%Y-%m-%d %H:%M UTC"), report.changes.as_deref()?);
    Some((format!("Changed since {since}: {}", FleetChange::tally(changes)), changes))
}

/// The rollout's stages and the things to do, each list with its title. A single plan speaks for itself.
pub(super) fn campaign(report: &Report, most_actions: usize) -> Vec<(String, Vec<String>)> {
    let actions = if report.clusters.len() > 1 { &report.summary.actions[..] } else { &[] };
    let to_do =
        (!actions.is_empty()).then(|| ("To do, by what it unblocks".to_owned(), at_most(actions, most_actions)));
    report.summary.rollout.iter().map(|rollout| (rollout.title(), rollout.lines())).chain(to_do).collect()
}

pub(super) fn at_most(items: &[impl ToString], most: usize) -> Vec<String> {
    let more = (items.len() > most).then(|| format!("and {} more, which --format json lists", items.len() - most));
    items.iter().take(most).map(ToString::to_string).chain(more).collect()
}

/// Until the forced upgrade.
pub(super) fn days_left(cluster: &Assessment) -> Option<String> {
    cluster
        .support
        .days_to_forced_upgrade
        .map(|days| if days == 0 { "due".to_owned() } else { text::count(days, "day") })
}

/// One sentence that answers what was asked, and never calls a fleet well when part of it was not read.
pub(super) fn headline(report: &Report) -> String {
    let (all, clusters) = (&report.clusters, text::count(report.clusters.len(), "cluster"));
    let count = |holds: &dyn Fn(&Assessment) -> bool| all.iter().filter(|cluster| holds(cluster)).count();
    let covered = |state| count(&|cluster| cluster.coverage.state == state);
    let gap = match (report.is_incomplete(), covered(CoverageState::PartlyChecked)) {
        (true, _) => Some("the check is incomplete".to_owned()),
        (false, 0) => None,
        (false, partly) => Some(format!("{partly} {} only partly checked", is_or_are(partly))),
    };
    let and_gap = gap.as_ref().map(|gap| format!(", and {gap}")).unwrap_or_default();

    if let Some(worst) = all.iter().filter_map(|cluster| Some(cluster.change.as_ref()?.state)).min() {
        return format!("The change {}", if report.errors.is_empty() { worst } else { worst.min(Approval::Unknown) });
    }
    if let Some(target) = all.iter().find_map(|cluster| Some(cluster.plan.as_ref()?.target)) {
        let with = |readiness| count(&|cluster| cluster.plan.as_ref().is_some_and(|plan| plan.readiness == readiness));
        let answer = match (with(Readiness::NotReady), with(Readiness::Unknown), with(Readiness::Ready)) {
            (0, 0, 0) => format!("{clusters} {} on {target} or later", is_or_are(all.len())),
            (0, 0, _) => format!("Nothing was found in the way of the next hop to {target} in {clusters}"),
            (0, unknown, _) => format!("Readiness for {target} is unknown for {unknown} of {clusters}"),
            (blocked, ..) => format!("{blocked} of {clusters} {} not ready for {target}", is_or_are(blocked)),
        };
        return answer + &and_gap;
    }
    if let Some(target) = all.iter().find_map(|cluster| Some(cluster.upgrade.as_ref()?.target)) {
        let with = |state| count(&|cluster| cluster.upgrade.as_ref().is_some_and(|upgrade| upgrade.state == state));
        let answer = match (with(CompletionState::Incomplete), with(CompletionState::Unknown)) {
            (0, 0) => format!("is complete in {clusters}"),
            (0, unknown) => format!("cannot be confirmed in {unknown} of {clusters}"),
            (unfinished, _) => format!("is not complete in {unfinished} of {clusters}"),
        };
        return format!("The upgrade to {target} {answer}{and_gap}");
    }
    match count(&|cluster| ReportStatus::of_cluster(cluster) <= ReportStatus::Warning) {
        0 if report.is_incomplete() => format!("The check of {clusters} is incomplete"),
        0 if all.is_empty() => "No clusters were found".into(),
        0 if covered(CoverageState::NotJudged) == all.len() => format!("{clusters} could not be judged"),
        0 if gap.is_some() => {
            let partly = covered(CoverageState::PartlyChecked);
            format!("{partly} of {clusters} {} only partly checked", is_or_are(partly))
        }
        0 if report.summary.with_distant_dates > 0 => format!("Nothing is pressing in {clusters}"),
        0 => format!("No open warning or critical finding in {clusters}"),
        1 => format!("1 of {clusters} needs attention{and_gap}"),
        failing => format!("{failing} of {clusters} need attention{and_gap}"),
    }
}

fn is_or_are(count: usize) -> &'static str {
    if count == 1 { "is" } else { "are" }
}

/// "111122223333 · us-east-1", or as much of that as is known.
pub(super) fn place(account: Option<&str>, region: Option<&str>) -> String {
    text::one_line(&account.into_iter().chain(region).collect::<Vec<_>>().join(" · "))
}

pub(super) fn silenced(verdict: &Verdict, silence: &Silence) -> String {
    let severity = verdict.severity.map_or("", |severity| severity.into_str());
    let until = silence.until.strftime("%Y-%m-%d %H:%M UTC");
    let by = silence.by.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
    text::one_line(&format!("Silenced until {until}{by} (severity {severity}): {}", silence.reason))
}

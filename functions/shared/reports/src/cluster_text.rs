//! One cluster for a terminal: its facts, its failures, what is unknown, and its upgrade plan.

use std::{cmp::Reverse, collections::BTreeMap};

use eks_vigil_core::text::{self, one_line};
use eks_vigil_core::verdict::plan::{Phase, Plan, Readiness};
use eks_vigil_core::{AddonSummary, Assessment, CoverageState, Outcome, PoolSummary, Severity};
use eks_vigil_core::{Subject, Verdict};
use jiff::Timestamp;

use crate::summary;
use crate::summary::ReportStatus;
use crate::terminal::{BOLD, DIM, GOOD, columns, paint, severity_style, wrap, wrap_fix};

pub(super) fn render(cluster: &Assessment, now: Timestamp, width: usize) -> String {
    let place = [&cluster.account, &cluster.region].into_iter().flatten().map(|part| format!("  {part}"));
    let title =
        format!("{}{}  [{}]\n", paint(BOLD, one_line(&cluster.name)), place.collect::<String>(), tally(cluster, true));
    let mut parts = vec![title + &facts(cluster, now)];
    if let Some(it) = &cluster.plan {
        parts.extend([plan(it, width), format!("  {}\n", paint(BOLD, "Findings"))]);
    }
    parts.extend(failures(cluster).iter().map(|alike| failure(alike, width)));
    parts.push(the_rest(cluster, width));
    parts.extend(cluster.notes.iter().map(|note| wrap_fix(note, "  Note: ", width)));

    // Last, where a pipeline's log ends.
    parts.extend(summary::verdict(cluster).zip(summary::answer(cluster)).map(|(verdict, (status, _))| {
        let style = if status == ReportStatus::Pass { GOOD } else { severity_style(Severity::Warning) };
        paint(style, wrap(&verdict, "  ", width).trim_end()) + "\n"
    }));
    parts.join("\n")
}

fn facts(cluster: &Assessment, now: Timestamp) -> String {
    let access = [
        cluster.authentication_mode.as_ref().map(|mode| format!("authentication mode {mode}")),
        cluster.endpoint_access.map(|access| format!("{} endpoint", access.replace('-', " "))),
    ];
    let access = access.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let one = |value: Option<String>| value.into_iter().filter(|it| !it.is_empty()).map(|it| one_line(&it)).collect();
    let sections: [(&str, Vec<String>); 7] = [
        ("Status", one(cluster.status.clone().filter(|status| status != "ACTIVE"))),
        ("Kubernetes", one(cluster.version.map(|minor| format!("{minor}{}", support(cluster, now))))),
        ("Platform", one(platform(cluster))),
        ("Add-ons", columns(&cluster.addons.iter().map(addon).collect::<Vec<_>>())),
        ("Pools", columns(&cluster.pools.iter().map(pool).collect::<Vec<_>>())),
        ("Access", one(Some(access))),
        ("OIDC issuer", one(cluster.oidc_issuer.clone())),
    ];
    let lines = sections.into_iter().flat_map(|(label, lines)| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        labels.zip(lines).map(|(label, line)| format!("  {} {line}\n", paint(DIM, format!("{label:12}"))))
    });
    lines.collect()
}

fn support(cluster: &Assessment, now: Timestamp) -> String {
    match (cluster.support.standard_ends, cluster.support.extended_ends) {
        (Some(end), _) if now < end => format!(", standard support until {}", text::date(end)),
        (_, Some(end)) if now < end => format!(", extended support until {}", text::date(end)),
        (_, Some(end)) | (Some(end), None) => format!(", support ended on {}", text::date(end)),
        (None, None) => String::new(),
    }
}

fn platform(cluster: &Assessment) -> Option<String> {
    let version = cluster.platform_version.as_ref()?;
    Some(match (&cluster.default_platform_version, cluster.gauges.platform_version_lag) {
        (_, Some(0)) => format!("{version}, current"),
        (Some(default), _) => format!("{version}, the default is {default}"),
        (None, _) => version.to_string(),
    })
}

fn addon(addon: &AddonSummary) -> Vec<String> {
    let kind = addon.kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
    let version = addon.version.as_ref().map(|version| one_line(version.as_str())).unwrap_or_default();
    vec![one_line(&addon.name), format!("{}{kind}", addon.mode), version]
}

fn pool(pool: &PoolSummary) -> Vec<String> {
    let versions = pool.versions.iter().map(|(minor, nodes)| format!("{} on {minor}", text::count(*nodes, "node")));
    let summary = match (pool.nodes, pool.reported_version) {
        (1.., _) => versions.collect::<Vec<_>>().join(", "),
        (0, _) if !pool.ami_versions.is_empty() => {
            let images = pool
                .ami_versions
                .iter()
                .map(|(minor, count)| format!("{} on {minor}", text::count(*count, "instance")));
            images.collect::<Vec<_>>().join(", ") + ", going by the AMI"
        }
        (0, Some(minor)) => format!("no node in sight; EKS reports {minor}"),
        (0, None) => "no node in sight".to_owned(),
    };
    vec![one_line(&pool.name.to_string()), summary]
}

/// Worst first, silenced last. Failures of one rule with the same message are told once.
fn failures(cluster: &Assessment) -> Vec<Vec<&Verdict>> {
    let mut groups: BTreeMap<_, Vec<(usize, &Verdict)>> = BTreeMap::new();
    for (position, verdict) in cluster.results.iter().enumerate().filter(|(_, it)| it.outcome == Outcome::Fail) {
        let key =
            (verdict.rule, &verdict.message, verdict.silenced.as_ref().map(|silence| (&silence.reason, silence.until)));
        groups.entry(key).or_default().push((position, verdict));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| group.first().map(|(position, it)| (Reverse(it.unsilenced_severity()), *position)));
    groups.into_iter().map(|group| group.into_iter().map(|(_, verdict)| verdict).collect()).collect()
}

fn failure(alike: &[&Verdict], width: usize) -> String {
    let Some((verdict, severity)) = alike.first().and_then(|first| Some((first, first.severity?))) else {
        return String::new();
    };
    let label = match verdict.silenced {
        Some(_) => paint(DIM, "SILENCED"),
        None => paint(severity_style(severity), severity.into_str().to_uppercase()),
    };
    let subjects = text::some_of(alike.iter().map(|verdict| &verdict.subject), 2);
    let heading = format!("  {label} {} {subjects}\n", paint(BOLD, verdict.rule));
    let next = match &verdict.silenced {
        Some(silence) => {
            let reason = one_line(&silence.reason);
            wrap(&format!("This {severity} is silenced until {}: {reason}", silence.until), "    ", width)
        }
        None => wrap_fix(&verdict.fix.clone().unwrap_or_default(), &format!("    {} ", paint(DIM, "Fix:")), width),
    };
    heading + &wrap(&verdict.message, "    ", width) + &next
}

/// Unknowns by their reason, with those for want of a source that is off on one line; then the counts.
fn the_rest(cluster: &Assessment, width: usize) -> String {
    let with = |outcome| cluster.results.iter().filter(move |it| it.outcome == outcome);
    let mut reasons: BTreeMap<&str, Vec<&Verdict>> = BTreeMap::new();
    let (unread, undecided): (Vec<_>, Vec<_>) = summary::unknowns(cluster).partition(|it| it.unread.is_some());
    for verdict in undecided {
        reasons.entry(&verdict.message).or_default().push(verdict);
    }
    let mut unread: Vec<_> = unread.iter().map(|verdict| verdict.rule).collect();
    unread.dedup();
    let label = format!("  {} ", paint(DIM, "unknown"));
    let unread = (!unread.is_empty())
        .then(|| wrap(&format!("{}: what is needed was not read.", unread.join(", ")), &label, width));
    let lines = reasons.into_iter().map(|(reason, verdicts)| {
        let mut rules: Vec<_> = verdicts.iter().map(|verdict| verdict.rule).collect();
        rules.dedup();
        let about = match verdicts.as_slice() {
            [only] if Subject::of(&only.subject) != Subject::Cluster => format!("{} {}", only.rule, only.subject),
            _ => text::some_of(rules, 3),
        };
        wrap(&format!("{about}: {reason}"), &label, width)
    });
    let [failed, unknown, passed, idle] =
        [Outcome::Fail, Outcome::Unknown, Outcome::Pass, Outcome::NotApplicable].map(|outcome| with(outcome).count());
    let counts = format!("{failed} failed, {passed} passed, {unknown} unknown, {idle} not applicable");
    lines.chain(unread).chain([format!("  {}\n", paint(DIM, counts))]).collect()
}

fn plan(plan: &Plan, width: usize) -> String {
    let style = match plan.readiness {
        Readiness::Arrived | Readiness::Ready => GOOD,
        Readiness::NotReady | Readiness::Unknown => severity_style(Severity::Warning),
    };
    let title = paint(BOLD, format!("Upgrade to {}:", plan.target));
    let mut page = format!("  {title} {}\n", paint(style, plan.summary()));
    page.extend(plan.reservations.explain().iter().map(|paragraph| wrap(paragraph, "    - ", width)));
    let mut number = 0;
    for hop in &plan.hops {
        page += &format!("\n  {}\n", paint(BOLD, format!("{} to {}", hop.from, hop.to)));
        page.extend(hop.notes.iter().map(|note| wrap(note, "       Note: ", width)));
        for step in &hop.steps {
            number += 1;
            let style = if step.phase == Phase::Blocker { severity_style(Severity::Critical) } else { DIM };
            let summary = format!("{} {}", paint(style, format!("[{}]", step.phase)), step.summary);
            page += &(wrap(&summary, &format!("  {number:3}. "), width) + &wrap_fix(&step.fix, "       ", width));
        }
    }
    if !plan.caveats.is_empty() {
        page += &format!("\n  {}\n", paint(BOLD, "What this plan cannot show"));
        page.extend(plan.caveats.iter().map(|caveat| wrap(caveat, "    - ", width)));
    }
    page
}

/// "1 critical, 2 warnings". Never "ok" for a cluster that was not seen whole. `with_answer` is for where no column has it.
pub(super) fn tally(cluster: &Assessment, with_answer: bool) -> String {
    let with = |severity| cluster.results.iter().filter(|it| it.unsilenced_severity() == Some(severity)).count();
    let mut parts: Vec<_> = [Severity::Critical, Severity::Warning, Severity::Info]
        .into_iter()
        .filter(|&severity| with(severity) > 0)
        .map(|severity| match severity {
            Severity::Warning => paint(severity_style(severity), text::count(with(severity), "warning")),
            _ => paint(severity_style(severity), format!("{} {severity}", with(severity))),
        })
        .collect();
    let silenced = cluster.results.iter().filter(|verdict| verdict.silenced.is_some()).count();
    parts.extend((silenced > 0).then(|| paint(DIM, format!("{silenced} silenced"))));
    match cluster.coverage.state {
        CoverageState::Checked => {}
        CoverageState::Incomplete => parts.push(paint(severity_style(Severity::Warning), CoverageState::Incomplete)),
        state => parts.push(state.to_string()),
    }
    let answer = summary::answer(cluster).filter(|(status, _)| with_answer && *status != ReportStatus::Pass);
    parts.extend(answer.map(|(_, words)| paint(severity_style(Severity::Warning), words)));
    if parts.is_empty() {
        parts.push(paint(GOOD, "ok"));
    }
    parts.join(", ")
}

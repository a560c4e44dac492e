//! The report for a terminal: the fleet in one table, then each cluster in turn.

use eks_vigil_core::fleet::triage::most_urgent_first;
use eks_vigil_core::inventory::addons::{CORE, Mode};
use eks_vigil_core::rules::{Column, Role};
use eks_vigil_core::{Assessment, Outcome, Report, Severity, text};

use super::cluster_text::{self, tally};
use crate::Layout;
use crate::summary::{self, ReportStatus};
use crate::terminal::{BOLD, GOOD, columns, paint, severity_style, wrap};

/// More than these would bury the table. JSON has them all.
const MOST_CHANGES: usize = 100;
const MOST_ACTIONS: usize = 20;
const MOST_CAUSES: usize = 10;

pub(super) fn render(report: &Report, Layout { width, summary_only }: Layout) -> String {
    let list = |title: &str, items: Vec<String>| {
        items.iter().fold(paint(BOLD, title) + "\n", |all, item| all + &wrap(item, "  - ", width))
    };
    let has_summary = !report.clusters.is_empty() && (report.clusters.len() > 1 || summary_only);
    let mut parts = Vec::new();
    if report.clusters.is_empty() {
        parts.push("No clusters.\n".to_owned());
    } else if has_summary {
        let cost = report.summary.cost().map(|cost| wrap(&cost, "", width)).unwrap_or_default();
        parts.push(paint(BOLD, wrap(&format!("{}.", summary::headline(report)), "", width).trim_end()) + "\n" + &cost);
    }
    parts.extend(summary::campaign(report, MOST_ACTIONS).into_iter().map(|(title, lines)| list(&title, lines)));
    parts.extend(has_summary.then(|| fleet_table(&report.clusters, true)));
    if !report.summary.causes.is_empty() {
        let causes =
            report.summary.causes.iter().map(|it| format!("{} {it}", paint(severity_style(it.severity), it.severity)));
        parts.push(list("On several clusters", summary::at_most(&causes.collect::<Vec<_>>(), MOST_CAUSES)));
    }
    if let Some((title, changes)) = summary::changes(report) {
        parts.push(list(&title, summary::at_most(changes, MOST_CHANGES)));
    }
    if !summary_only {
        let clusters = most_urgent_first(&report.clusters);
        parts.extend(clusters.iter().map(|it| cluster_text::render(it, report.generated_at, width)));
    }
    parts.extend(report.notes.iter().map(|note| wrap(note, "Note: ", width)));
    if !report.errors.is_empty() {
        let heading = paint(severity_style(Severity::Warning), "Not checked, so this report is incomplete:") + "\n";
        parts.push(report.errors.iter().fold(heading, |all, error| all + &wrap(&error.to_string(), "  - ", width)));
    }
    parts.join("\n")
}

/// One row a cluster, the most urgent first, with the three main checks.
pub fn fleet_table(clusters: &[Assessment], with_reasons: bool) -> String {
    let differs = |place: fn(&Assessment) -> &Option<String>| {
        clusters.iter().any(|it| Some(place(it)) != clusters.first().map(place))
    };
    let (by_account, by_region) = (differs(|cluster| &cluster.account), differs(|cluster| &cluster.region));
    let has_plans = clusters.iter().any(|it| it.plan.is_some());
    let shown = [
        true,
        by_account,
        by_region,
        clusters.iter().any(|it| it.team.is_some()),
        clusters.iter().any(|it| it.stage.is_some()),
        true,
        clusters.iter().any(|it| it.support.forced_upgrade.is_some()),
        !has_plans,
        !has_plans,
        true,
        clusters.iter().any(|it| summary::answer(it).is_some()),
        true,
        with_reasons && clusters.iter().any(|it| it.first_reason().is_some()),
    ];
    let question = if clusters.iter().any(|it| it.change.is_some()) {
        "VERDICT"
    } else if has_plans {
        "READINESS"
    } else {
        "UPGRADE"
    };
    let keep =
        |cells: [String; 13]| cells.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell)).collect();
    let headings = [
        "CLUSTER",
        "ACCOUNT",
        "REGION",
        "TEAM",
        "STAGE",
        "VERSION",
        "FORCED IN",
        "PLATFORM",
        "CORE ADD-ONS",
        "NODE SKEW",
        question,
        "FINDINGS",
        "WHY",
    ];
    let row = |cluster: &Assessment| {
        let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
        keep([
            text::one_line(&cluster.name),
            or_dash(cluster.account.clone()),
            or_dash(cluster.region.clone()),
            or_dash(cluster.team.as_deref().map(text::one_line)),
            or_dash(cluster.stage.as_ref().map(|stage| stage.name.clone())),
            flagged(cluster, Column::Version, or_dash(cluster.version.map(|minor| minor.to_string()))),
            paint(
                if cluster.support.is_near() { severity_style(Severity::Warning) } else { anstyle::Style::new() },
                or_dash(summary::days_left(cluster)),
            ),
            flagged(cluster, Column::Platform, platform(cluster)),
            flagged(cluster, Column::Addons, addon_modes(cluster)),
            flagged(cluster, Column::NodeSkew, node_skew(cluster)),
            summary::answer(cluster)
                .map(|(status, words)| {
                    paint(if status == ReportStatus::Pass { GOOD } else { severity_style(Severity::Warning) }, words)
                })
                .unwrap_or_default(),
            tally(cluster, false),
            text::clip(&cluster.first_reason().unwrap_or_default(), 60),
        ])
    };
    let rows: Vec<Vec<String>> = [keep(headings.map(|it| paint(BOLD, it)))]
        .into_iter()
        .chain(most_urgent_first(clusters).into_iter().map(row))
        .collect();
    columns(&rows).join("\n") + "\n"
}

/// In the colour of the worst finding of the column's rules.
fn flagged(cluster: &Assessment, column: Column, cell: String) -> String {
    match cluster.results_with(Role::Colours(column)).filter_map(|verdict| verdict.unsilenced_severity()).max() {
        Some(severity) => paint(severity_style(severity), cell),
        None => cell,
    }
}

fn platform(cluster: &Assessment) -> String {
    let Some(version) = &cluster.platform_version else { return "-".to_owned() };
    let version = text::one_line(&version.to_string());
    match cluster.gauges.platform_version_lag {
        Some(0) => version,
        Some(lag) => format!("{version} (-{lag})"),
        None => format!("{version} (?)"),
    }
}

/// The mode that they share, or how many are in the most troubling one.
fn addon_modes(cluster: &Assessment) -> String {
    const WORST_FIRST: [Mode; 7] = [
        Mode::Absent,
        Mode::SelfManaged,
        Mode::NotManaged,
        Mode::Unknown,
        Mode::Replaced,
        Mode::NotNeeded,
        Mode::Managed,
    ];
    let modes: Vec<_> =
        cluster.addons.iter().filter(|addon| CORE.contains(&addon.name.as_str())).map(|it| it.mode).collect();
    let Some(worst) = WORST_FIRST.into_iter().find(|mode| modes.contains(mode)) else { return "-".to_owned() };
    match modes.iter().filter(|mode| **mode == worst).count() {
        all if all == modes.len() => worst.to_string(),
        some => format!("{some} {worst}"),
    }
}

fn node_skew(cluster: &Assessment) -> String {
    let unsure = cluster.results_with(Role::Colours(Column::NodeSkew)).any(|it| it.outcome == Outcome::Unknown);
    match cluster.gauges.node_skew {
        Some(0) | None if unsure => "unknown".to_owned(),
        None => "-".to_owned(),
        Some(0) => "none".to_owned(),
        Some(gap) => text::count(gap, "minor"),
    }
}

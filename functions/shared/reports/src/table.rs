//! The report for a terminal: the fleet in one table, then each cluster in turn.

use eks_vigil_core::fleet::triage::most_urgent_first;
use eks_vigil_core::inventory::addons::{CORE, Mode};
use eks_vigil_core::rules::{Column, Role};
use eks_vigil_core::{Assessment, Outcome, Report, Severity, text};

use super::cluster_text::{self, tally};
use crate::Layout;
use crate::summary::{self, ReportStatus};
use crate::terminal::{BOLD, GOOD, columns, paint, severity_style, wrap};

/// More changes than this would bury the table. JSON has them all.
const MOST_CHANGES: usize = 100;

pub(super) fn render(report: &Report, Layout { width, summary_only }: Layout) -> String {
    let mut parts = Vec::new();
    if report.clusters.is_empty() {
        parts.push("No clusters.\n".to_owned());
    } else if report.clusters.len() > 1 || summary_only {
        let cost = report.summary.cost().map(|cost| wrap(&cost, "", width)).unwrap_or_default();
        parts.push(paint(BOLD, wrap(&format!("{}.", summary::headline(report)), "", width).trim_end()) + "\n" + &cost);
        parts.push(fleet_table(&report.clusters));
    }
    let list = |title: &str, items: Vec<String>| {
        items.iter().fold(paint(BOLD, title) + "\n", |all, item| all + &wrap(item, "  - ", width))
    };
    if !report.summary.causes.is_empty() {
        let causes =
            report.summary.causes.iter().map(|it| format!("{} {it}", paint(severity_style(it.severity), it.severity)));
        parts.push(list("On several clusters", causes.collect()));
    }
    if let Some((title, changes)) = summary::changes(report) {
        let more = (changes.len() > MOST_CHANGES)
            .then(|| format!("and {} more, which --format json lists", changes.len() - MOST_CHANGES));
        parts.push(list(&title, changes.iter().take(MOST_CHANGES).map(ToString::to_string).chain(more).collect()));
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
pub fn fleet_table(clusters: &[Assessment]) -> String {
    let differs = |place: fn(&Assessment) -> &Option<String>| {
        clusters.iter().any(|it| Some(place(it)) != clusters.first().map(place))
    };
    let (by_account, by_region) = (differs(|cluster| &cluster.account), differs(|cluster| &cluster.region));
    let shown = [
        true,
        by_account,
        by_region,
        clusters.iter().any(|it| it.team.is_some()),
        true,
        clusters.iter().any(|it| it.support.forced_upgrade.is_some()),
        true,
        true,
        true,
        clusters.iter().any(|it| summary::answer(it).is_some()),
        true,
    ];
    let question = if clusters.iter().any(|it| it.plan.is_some()) { "READINESS" } else { "UPGRADE" };
    let keep =
        |cells: [String; 11]| cells.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell)).collect();
    let headings = [
        "CLUSTER",
        "ACCOUNT",
        "REGION",
        "TEAM",
        "VERSION",
        "FORCED IN",
        "PLATFORM",
        "CORE ADD-ONS",
        "NODE SKEW",
        question,
        "FINDINGS",
    ];
    let row = |cluster: &Assessment| {
        let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
        keep([
            text::one_line(&cluster.name),
            or_dash(cluster.account.clone()),
            or_dash(cluster.region.clone()),
            or_dash(cluster.team.as_deref().map(text::one_line)),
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

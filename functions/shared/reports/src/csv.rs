//! The report as one table, for a spreadsheet: a row for each result, failed source, note and error.

use csv::{Terminator, WriterBuilder};
use eks_vigil_core::{Assessment, Report, Severity, fix::Fix, fleet::triage::most_urgent_first, text};
use serde::Serialize;

use super::summary;

/// The columns are public: add to the end, and never rename one.
const COLUMNS: [&str; 15] = [
    "cluster",
    "account",
    "region",
    "version",
    "type",
    "rule",
    "subject",
    "outcome",
    "severity",
    "silenced_until",
    "silence_reason",
    "message",
    "fix",
    "team",
    "days_to_forced_upgrade",
];

#[derive(Clone, Default, Serialize)]
struct Row {
    cluster: Cell,
    account: Cell,
    region: Cell,
    version: Cell,
    kind: &'static str,
    rule: &'static str,
    subject: Cell,
    outcome: &'static str,
    severity: Option<Severity>,
    silenced_until: Cell,
    silence_reason: Cell,
    message: Cell,
    fix: Cell,
    team: Cell,
    days_to_forced_upgrade: Option<i64>,
}

pub(super) fn render(report: &Report) -> anyhow::Result<String> {
    let mut builder = WriterBuilder::new();
    builder.has_headers(false).terminator(Terminator::CRLF);
    let mut writer = builder.from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for error in &report.errors {
        let (account, region) = (Cell::optional(error.account.as_ref()), Cell::optional(error.region.as_ref()));
        writer.serialize(Row {
            account,
            region,
            kind: "error",
            message: Cell::line(&error.message),
            ..Row::default()
        })?;
    }
    for note in report.summary.cost().iter().filter(|_| report.clusters.len() > 1).chain(&report.notes) {
        writer.serialize(Row { kind: "note", message: Cell::line(note), ..Row::default() })?;
    }
    for change in report.changes.iter().flatten() {
        let (cluster, message) = (Cell::line(&change.cluster), Cell::line(&change.to_string()));
        writer.serialize(Row { cluster, kind: "change", message, ..Row::default() })?;
    }
    for row in most_urgent_first(&report.clusters).into_iter().flat_map(rows) {
        writer.serialize(row)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn rows(cluster: &Assessment) -> Vec<Row> {
    let of = |kind| Row {
        cluster: Cell::line(&cluster.name),
        account: Cell::optional(cluster.account.as_ref()),
        region: Cell::optional(cluster.region.as_ref()),
        version: Cell::optional(cluster.version),
        team: Cell::optional(cluster.team.as_ref()),
        days_to_forced_upgrade: cluster.support.days_to_forced_upgrade,
        kind,
        ..Row::default()
    };
    let results = cluster.results.iter().map(|verdict| Row {
        rule: verdict.rule,
        subject: Cell::line(&verdict.subject),
        outcome: verdict.outcome.into(),
        severity: verdict.severity,
        silenced_until: Cell::optional(verdict.silenced.as_ref().map(|silence| silence.until)),
        silence_reason: Cell::optional(verdict.silenced.as_ref().map(|silence| &silence.reason)),
        message: Cell::line(&verdict.message),
        fix: verdict.fix.as_ref().map(Cell::fix).unwrap_or_default(),
        ..of("result")
    });
    let sources = cluster.failed_sources().map(|source| Row {
        subject: Cell::line(source.name.into()),
        outcome: source.state.as_str(),
        message: Cell::optional(source.error.as_ref()),
        ..of("source")
    });
    let notes = cluster.notes.iter().map(|note| Row { message: Cell::fix(note), ..of("note") });
    let gap =
        summary::gap(cluster).map(|gap| Row { message: Cell::line(&format!("The cluster is {gap}.")), ..of("note") });
    let gate = cluster.upgrade.as_ref().map(|it| Row { message: Cell::line(&summary::gate(it)), ..of("note") });
    results.chain(sources).chain(gap).chain(gate).chain(notes).collect()
}

/// Text that a spreadsheet will not run.
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
struct Cell(String);

impl Cell {
    fn line(plain: &str) -> Self {
        Self::lines(&text::one_line(plain))
    }

    fn optional(value: Option<impl ToString>) -> Self {
        value.map(|value| Self::line(&value.to_string())).unwrap_or_default()
    }

    fn fix(fix: &Fix) -> Self {
        Self::lines(&fix.to_string())
    }

    /// Where lists are separated by semicolons, a spreadsheet starts a new cell after each one, and after each line.
    fn lines(plain: &str) -> Self {
        let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
        let guard = |part: &str| {
            if part.trim_start_matches([' ', '"']).starts_with(signs) { format!("'{part}") } else { part.into() }
        };
        Self(plain.split_inclusive([';', '\n']).map(guard).collect())
    }
}

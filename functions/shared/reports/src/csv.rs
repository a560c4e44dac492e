//! The report as one table, for a spreadsheet: a row for each result, step, failed source, note and error.

use csv::{Terminator, WriterBuilder};
use eks_vigil_core::verdict::plan::{Phase, Plan};
use eks_vigil_core::{Assessment, Report, Severity, fix::Fix, fleet::triage::most_urgent_first, text};
use serde::Serialize;

use super::{Pieces, summary};

/// The columns are public: add to the end, and never rename one.
const COLUMNS: [&str; 19] = [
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
    "stage",
    "hop",
    "phase",
    "to",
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
    stage: Cell,
    hop: Cell,
    phase: Option<Phase>,
    to: Cell,
}

pub(super) fn pieces(report: &Report) -> Pieces<'_> {
    let head = [Ok(COLUMNS.join(",") + "\r\n"), written(fleet_rows(report))];
    let clusters = most_urgent_first(&report.clusters).into_iter().map(|cluster| written(rows(&cluster.whole())));
    Box::new(head.into_iter().chain(clusters))
}

fn written(rows: impl IntoIterator<Item = Row>) -> anyhow::Result<String> {
    let mut writer = WriterBuilder::new().has_headers(false).terminator(Terminator::CRLF).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn fleet_rows(report: &Report) -> impl Iterator<Item = Row> {
    let row = |kind, message: &str| Row { kind, message: Cell::line(message), ..Row::default() };
    let errors = report.errors.iter().map(move |error| Row {
        account: Cell::optional(error.account.as_ref()),
        region: Cell::optional(error.region.as_ref()),
        ..row("error", &error.message)
    });
    let cost = report.summary.cost().filter(|_| report.clusters.len() > 1);
    let stages = report.summary.rollout.iter();
    let stages = stages.flat_map(|it| it.lines().into_iter().map(|line| format!("{}. {line}", it.title())));
    let notes = cost.into_iter().chain(report.notes.clone()).chain(stages).map(move |note| row("note", &note));
    let changes = report.changes.iter().flatten();
    errors
        .chain(notes)
        .chain(changes.map(move |it| Row { cluster: Cell::line(&it.cluster), ..row("change", &it.to_string()) }))
}

fn rows(cluster: &Assessment) -> Vec<Row> {
    let of = |kind| Row {
        cluster: Cell::line(&cluster.name),
        account: Cell::optional(cluster.account.as_ref()),
        region: Cell::optional(cluster.region.as_ref()),
        version: Cell::optional(cluster.version),
        team: Cell::optional(cluster.team.as_ref()),
        days_to_forced_upgrade: cluster.support.days_to_forced_upgrade,
        stage: Cell::optional(cluster.stage.as_ref().map(|stage| &stage.name)),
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
        team: Cell::optional(verdict.team.as_ref()),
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
    let gate = summary::verdict(cluster).map(|it| Row { message: Cell::line(&it), ..of("note") });
    let plan = cluster.plan.iter().flat_map(|plan| plan_rows(plan, of));
    results.chain(sources).chain(gap).chain(gate).chain(notes).chain(plan).collect()
}

fn plan_rows(plan: &Plan, of: impl Fn(&'static str) -> Row) -> Vec<Row> {
    let (outcome, message) = (plan.readiness.into(), Cell::optional(plan.first_reason()));
    let mut rows = vec![Row { outcome, message, to: Cell::optional(Some(plan.target)), ..of("plan") }];
    let note = |text: &String| Row { message: Cell::line(text), ..of("note") };
    rows.extend(plan.reservations.explain().iter().chain(&plan.caveats).map(note));
    for hop in &plan.hops {
        let minor = Cell::optional(Some(hop.to));
        rows.extend(hop.notes.iter().map(|text| Row { hop: minor.clone(), ..note(text) }));
        rows.extend(hop.steps.iter().map(|step| Row {
            rule: step.rule.unwrap_or_default(),
            subject: Cell::line(&step.subject),
            message: Cell::line(&step.summary),
            fix: Cell::fix(&step.fix),
            team: Cell::optional(step.team.as_ref()),
            hop: minor.clone(),
            phase: Some(step.phase),
            to: Cell::optional(step.to.as_ref()),
            ..of("step")
        }));
    }
    rows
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

//! The report as JUnit XML, for a pipeline's test view: a suite for each cluster and a case for each result.

use askama::Template;
use eks_vigil_core::fleet::triage::most_urgent_first;
use eks_vigil_core::verdict::plan::{Plan, Readiness};
use eks_vigil_core::{Assessment, Completion, CompletionState, CoverageState, Outcome, Report, Severity, Verdict};
use eks_vigil_core::{text, verdict::change::Approval};

use super::summary;

#[derive(Template)]
#[template(path = "junit.xml", whitespace = "preserve")]
struct Suites {
    time: String,
    suites: Vec<Suite>,
}

struct Suite {
    name: String,
    cases: Vec<Case>,
    notes: String,
}

struct Case {
    name: String,
    /// The element that says how it went, or none for a pass.
    element: Option<&'static str>,
    /// The `type` of a failure or an error.
    kind: &'static str,
    message: String,
    detail: String,
}

/// `--fail-on` has no say: pipelines pass `--fail-on never` so that this report can speak in place of the exit code.
pub(super) fn render(report: &Report) -> anyhow::Result<String> {
    let mut suites: Vec<_> = most_urgent_first(&report.clusters).into_iter().map(suite).collect();
    let errors = (1..).zip(&report.errors).map(|(number, error)| {
        let name = format!("error {number} {}", summary::place(error.account.as_deref(), error.region.as_deref()));
        Case::error(name.trim_end(), &error.message)
    });
    if !report.errors.is_empty() || report.summary.rollout.is_some() {
        let notes: Vec<_> =
            report.summary.rollout.iter().flat_map(|it| [it.title()].into_iter().chain(it.lines())).collect();
        suites.push(Suite { name: "eks-vigil".into(), cases: errors.collect(), notes: notes.join("\n") });
    }
    let xml = Suites { time: report.generated_at.strftime("%Y-%m-%dT%H:%M:%S").to_string(), suites }.render()?;
    // XML 1.0 has no way to write these two.
    Ok(xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}") + "\n")
}

fn suite(cluster: &Assessment) -> Suite {
    let name = cluster.account.iter().chain(&cluster.region).chain([&cluster.name]).map(|part| text::one_line(part));
    let results = cluster.results.iter().map(Case::of);
    let sources = cluster
        .failed_sources()
        .map(|source| Case::error(&format!("source {}", source.name), source.error.as_deref().unwrap_or_default()));
    let notes: Vec<_> = cluster.notes.iter().map(ToString::to_string).collect();
    Suite {
        name: name.collect::<Vec<_>>().join("."),
        cases: results
            .chain(sources)
            .chain(Case::of_coverage(cluster))
            .chain(cluster.plan.iter().map(Case::of_plan))
            .chain(cluster.upgrade.iter().map(Case::of_upgrade))
            .chain(Case::of_change(cluster))
            .collect(),
        notes: notes.join("\n"),
    }
}

impl Case {
    fn of(verdict: &Verdict) -> Self {
        let Verdict { message, outcome, severity, .. } = verdict;
        let kind = severity.map_or((*outcome).into(), |severity| severity.into_str());
        let (element, message) = match (outcome, &verdict.silenced) {
            (Outcome::Pass, _) => (None, String::new()),
            (Outcome::Fail, Some(silence)) => (Some("skipped"), summary::silenced(verdict, silence)),
            (Outcome::Fail, None) if *severity >= Some(Severity::Warning) => (Some("failure"), message.clone()),
            _ => (Some("skipped"), format!("{kind}: {message}")),
        };
        let detail = verdict.fix.as_ref().map(|fix| format!("{}\n\n{fix}", verdict.message)).unwrap_or_default();
        Self { name: format!("{} {}", verdict.rule, verdict.subject), element, kind, message, detail }
    }

    /// A failed source has a case of its own.
    fn of_coverage(cluster: &Assessment) -> Option<Self> {
        let message = summary::gap(cluster).filter(|_| cluster.coverage.state == CoverageState::PartlyChecked)?;
        Some(Self { name: "coverage".into(), element: Some("skipped"), kind: "", message, detail: String::new() })
    }

    fn of_plan(plan: &Plan) -> Self {
        let element = match plan.readiness {
            Readiness::Arrived | Readiness::Ready => None,
            Readiness::NotReady => Some("failure"),
            Readiness::Unknown => Some("error"),
        };
        let steps = plan.hops.iter().take(1).flat_map(|hop| &hop.steps);
        let lines = steps.map(|step| format!("{}: {}", step.phase, step.summary));
        let lines = plan.reservations.explain().into_iter().chain(lines).chain(plan.caveats.clone());
        let (message, detail) = (plan.summary(), lines.collect::<Vec<_>>().join("\n"));
        Self { name: format!("upgrade-plan {}", plan.target), element, kind: "not-ready", message, detail }
    }

    fn of_upgrade(upgrade: &Completion) -> Self {
        let element = match upgrade.state {
            CompletionState::Complete => None,
            CompletionState::Incomplete => Some("failure"),
            CompletionState::Unknown => Some("error"),
        };
        let detail: Vec<_> = upgrade.remaining.iter().map(ToString::to_string).collect();
        let (name, message) = (format!("upgrade-complete {}", upgrade.target), summary::gate(upgrade));
        Self { name, element, kind: "incomplete", message, detail: detail.join("\n") }
    }

    fn of_change(cluster: &Assessment) -> Option<Self> {
        let element = match cluster.change.as_ref()?.state {
            Approval::Allowed => None,
            Approval::Refused => Some("failure"),
            Approval::Unknown => Some("error"),
        };
        Some(Self {
            name: "change".into(),
            element,
            kind: "refused",
            message: summary::verdict(cluster)?,
            detail: String::new(),
        })
    }

    fn error(name: &str, message: &str) -> Self {
        let message = text::one_line(message);
        Self { name: name.into(), element: Some("error"), kind: "incomplete", detail: message.clone(), message }
    }
}

impl Suite {
    fn count(&self, element: &str) -> usize {
        self.cases.iter().filter(|case| case.element == Some(element)).count()
    }
}

impl Suites {
    fn tests(&self) -> usize {
        self.suites.iter().map(|suite| suite.cases.len()).sum()
    }

    fn count(&self, element: &str) -> usize {
        self.suites.iter().map(|suite| suite.count(element)).sum()
    }
}

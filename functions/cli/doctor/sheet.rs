//! What the doctor found, and how it is printed.

use eks_vigil_core::{Severity, fix::Fix, text};
use eks_vigil_reports::terminal::{BOLD, DIM, GOOD, paint, severity_style, wrap, wrap_fix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Ok,
    /// Worth knowing, but nothing that a check depends on.
    Note,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    pub(super) mark: Mark,
    name: &'static str,
    detail: String,
    remedy: Fix,
}

impl Step {
    fn new(mark: Mark, name: &'static str, detail: &str, remedy: Fix) -> Self {
        Self { mark, name, detail: text::one_line(detail), remedy }
    }

    pub(super) fn ok(name: &'static str, detail: impl AsRef<str>) -> Self {
        Self::new(Mark::Ok, name, detail.as_ref(), Fix::default())
    }

    pub(super) fn note(name: &'static str, detail: impl AsRef<str>, remedy: Fix) -> Self {
        Self::new(Mark::Note, name, detail.as_ref(), remedy)
    }

    pub(super) fn failed(name: &'static str, detail: impl AsRef<str>, remedy: Fix) -> Self {
        Self::new(Mark::Failed, name, detail.as_ref(), remedy)
    }

    pub(super) fn skipped(name: &'static str, why: impl AsRef<str>) -> Self {
        Self::new(Mark::Skipped, name, why.as_ref(), Fix::default())
    }

    /// For a failure that another way makes up for.
    pub(super) fn excused(self) -> Self {
        if self.mark == Mark::Failed {
            Self::skipped(self.name, format!("{}, so the relay is used", self.detail))
        } else {
            self
        }
    }

    /// Its mark and its name.
    pub(super) fn outline(&self) -> String {
        let (style, word) = match self.mark {
            Mark::Ok => (GOOD, "ok  "),
            Mark::Note => (severity_style(Severity::Warning), "note"),
            Mark::Failed => (severity_style(Severity::Critical), "FAIL"),
            Mark::Skipped => (DIM, "skip"),
        };
        format!("{}  {}", paint(style, word), self.name)
    }

    fn render(&self, width: usize) -> String {
        let first = format!("  {}{}", self.outline(), " ".repeat(16_usize.saturating_sub(self.name.len())));
        wrap(&self.detail, &first, width) + &wrap_fix(&self.remedy, "        ", width)
    }
}

#[derive(Debug)]
pub(super) struct Section {
    pub(super) title: String,
    pub(super) steps: Vec<Step>,
}

impl Section {
    pub(super) fn failures(&self) -> usize {
        self.steps.iter().filter(|step| step.mark == Mark::Failed).count()
    }

    pub(super) fn is_all_ok(&self) -> bool {
        let is_excused =
            |step: &Step| step.mark == Mark::Skipped && self.steps.last().is_some_and(|last| last.mark == Mark::Ok);
        self.steps.iter().all(|step| step.mark == Mark::Ok || is_excused(step))
    }

    pub(super) fn render(&self, width: usize) -> String {
        let steps: String = self.steps.iter().map(|step| step.render(width)).collect();
        format!("{}\n{steps}\n", paint(BOLD, text::one_line(&self.title)))
    }
}

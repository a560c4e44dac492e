//! Lays the demo out for a terminal.

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_core::{ClusterId, MessageKind, Severity, alert::Message, fix::Form};
use eks_vigil_engine::destinations::Format;
use eks_vigil_engine::ports::Metric;
use eks_vigil_engine::render::{Rendered, render};
use eks_vigil_reports::terminal::{BOLD, COMMAND, DIM, GOOD, columns, paint, severity_style, wrap};
use jiff::Timestamp;

/// Lines up what follows a heading with the heading's words.
const LABEL_WIDTH: usize = 8;

pub(super) struct Screen {
    text: String,
    width: usize,
    every_body: bool,
}

impl Screen {
    pub(super) fn new(width: usize, every_body: bool) -> Self {
        Self { text: String::new(), width, every_body }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn heading(&mut self, now: Timestamp, title: &str) {
        let time = format!("{:LABEL_WIDTH$}", now.strftime("%H:%M").to_string());
        self.gap();
        self.text += &(paint(BOLD, wrap(title, &time, self.width).trim_end()) + "\n");
    }

    pub(super) fn say(&mut self, sentence: &str) {
        let indent = if self.text.is_empty() { 0 } else { LABEL_WIDTH };
        self.text += &wrap(sentence, &" ".repeat(indent), self.width);
    }

    pub(super) fn labelled(&mut self, label: &str, text: &str) {
        self.text += &wrap(text, &paint(DIM, format!("{label:LABEL_WIDTH$}")), self.width);
    }

    pub(super) fn block(&mut self, block: &str) {
        self.gap();
        self.text += block;
        self.gap();
    }

    /// As a subscriber by email would get it.
    pub(super) fn message(&mut self, message: &Message, with_body: bool) {
        let Rendered { subject, body, .. } = render(message, Format::Text, "default");
        let is_good_news = message.kind() == MessageKind::Resolved || message.severity == Severity::Info;
        self.labelled("SNS", &paint(if is_good_news { GOOD } else { severity_style(message.severity) }, subject));
        if !with_body && !self.every_body {
            return;
        }
        let to_do = message.notice().and_then(|notice| notice.upgrade()).into_iter().flat_map(|upgrade| &upgrade.to_do);
        let entries = message.notice().into_iter().flat_map(|notice| &notice.findings).chain(to_do);
        let steps = entries.flat_map(|entry| &entry.fix);
        let commands: BTreeSet<_> = steps.filter(|step| step.form == Form::Command).map(|step| &*step.text).collect();
        let margin = paint(DIM, "  |") + " ";
        for line in if self.every_body { body.lines().collect() } else { shorten(&body) } {
            let lines = if commands.contains(line.trim_start()) {
                paint_command(line.trim_start(), self.width - 4)
            } else {
                wrap(line, "", self.width - 4).lines().map(str::to_owned).collect()
            };
            self.text.extend(lines.iter().map(|line| format!("{margin}{line}").trim_end().to_owned() + "\n"));
        }
        if !self.every_body {
            self.text += &format!("{margin}{}\n", paint(DIM, "... (--full adds the other fixes, and what is fine)"));
        }
    }

    /// The newest sample of each of the cluster's own series.
    pub(super) fn metrics(&mut self, cluster: &ClusterId, metrics: &[Metric]) {
        let of_cluster = metrics.iter().filter(|metric| metric.cluster.as_ref() == Some(cluster));
        let newest: BTreeMap<_, _> = of_cluster.map(|metric| (metric.name, metric.value)).collect();
        let samples: Vec<_> = newest.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.labelled("metrics", &format!("{}: {}", cluster.name(), samples.join(" ")));
    }

    pub(super) fn next_steps(&mut self) {
        let steps = [
            ("eks-vigil scan", "check your own clusters, read-only"),
            ("eks-vigil explain", "list the rules"),
            ("eks-vigil demo --full", "this again, with every message whole"),
        ];
        let rows = steps.map(|(command, what)| vec![format!("  {}", paint(COMMAND, command)), what.to_owned()]);
        self.gap();
        self.text += &format!("Next:\n{}\n", columns(&rows).join("\n"));
    }

    pub(super) fn finish(self) -> String {
        self.text
    }

    fn gap(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }
}

/// Up to the end of the first finding, and then the heading of each of the others.
fn shorten(body: &str) -> Vec<&str> {
    let mut headings = 0;
    let is_kept = |line: &&str| {
        headings += usize::from(line.starts_with('['));
        let is_about_the_cluster = ["Cluster", "Account", "Region", "Version", "Team", "Time"]
            .contains(&line.split(':').next().unwrap_or_default());
        (headings <= 1 && !is_about_the_cluster && !line.is_empty()) || line.starts_with(['[', '='])
    };
    body.lines().filter(is_kept).collect()
}

/// A message keeps each command on one line. Here it is continued as a shell would, to stay inside the margin.
fn paint_command(command: &str, width: usize) -> Vec<String> {
    let wrapped = wrap(command, "", width.saturating_sub(6));
    let last = wrapped.lines().count().saturating_sub(1);
    let line = |(number, part)| {
        let (indent, more) = (if number == 0 { "  " } else { "    " }, if number < last { " \\" } else { "" });
        format!("{indent}{}", paint(COMMAND, format!("{part}{more}")))
    };
    wrapped.lines().enumerate().map(line).collect()
}

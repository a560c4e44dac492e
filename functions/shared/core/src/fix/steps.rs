//! A fix: sentences, commands that are safe to paste, and lines to put into a file.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::SerializeDisplay;

use super::Command;
use crate::text;

/// It stays in this form until a format lays it out. A report and a saved snapshot hold the text of its `Display`.
#[derive(Clone, Debug, Default, Deserialize, SerializeDisplay)]
#[serde(from = "String")]
pub struct Fix(Vec<FixStep>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixStep {
    pub form: Form,
    pub effect: Effect,
    /// Prose is one line. The lines of a command or a snippet belong together. None has control characters.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    Prose,
    /// For a POSIX shell.
    Command,
    /// To put into a file or a policy.
    Snippet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// Following the step changes nothing in the cluster or the account.
    Reads,
    Changes,
}

/// What sets a step apart in the text. Programs run the lines that start with two spaces, so a snippet must not.
const COMMAND_MARGIN: &str = "  ";
const SNIPPET_MARGIN: &str = "| ";
/// Every line of a command but its last ends in one of these.
const CONTINUATIONS: [&str; 4] = [" &&", " ||", "; do", " exit;"];

impl Fix {
    pub fn new(sentence: impl AsRef<str>) -> Self {
        Self::default().say(sentence)
    }

    pub fn advice(sentence: impl AsRef<str>) -> Self {
        Self::default().advise(sentence)
    }

    /// A sentence that explains, or that leads up to the next step.
    pub fn say(self, sentence: impl AsRef<str>) -> Self {
        self.with(Form::Prose, Effect::Reads, [sentence.as_ref().trim()])
    }

    /// A sentence that asks for a change for which the fix has no command.
    pub fn advise(self, sentence: impl AsRef<str>) -> Self {
        self.with(Form::Prose, Effect::Changes, [sentence.as_ref().trim()])
    }

    pub fn inspect(self, command: Command) -> Self {
        self.with(Form::Command, Effect::Reads, command.0.lines())
    }

    /// A change in AWS comes from `Shell::in_account`.
    pub fn change(self, command: Command) -> Self {
        self.with(Form::Command, Effect::Changes, command.0.lines())
    }

    pub fn snippet(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.with(Form::Snippet, Effect::Changes, lines)
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn steps(&self) -> &[FixStep] {
        &self.0
    }

    fn with(mut self, form: Form, effect: Effect, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let lines: Vec<_> = lines.into_iter().map(|line| text::one_line(line.as_ref())).collect();
        self.0.push(FixStep { form, effect, text: lines.join("\n") });
        self
    }
}

impl FixStep {
    /// What a format shows beside a command or a snippet.
    pub fn label(&self) -> &'static str {
        match (self.form, self.effect) {
            (Form::Snippet, _) => "goes into a file",
            (_, Effect::Reads) => "only reads",
            (_, Effect::Changes) => "makes a change",
        }
    }

    pub fn is_changing_command(&self) -> bool {
        (self.form, self.effect) == (Form::Command, Effect::Changes)
    }

    fn goes_on_in(&self, next: Form) -> bool {
        match (self.form, next) {
            (Form::Command, Form::Command) => CONTINUATIONS.iter().any(|ending| self.text.ends_with(ending)),
            (form, next) => (form, next) == (Form::Snippet, Form::Snippet),
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.0.iter().flat_map(|step| {
            let margin = match step.form {
                Form::Prose => "",
                Form::Command => COMMAND_MARGIN,
                Form::Snippet => SNIPPET_MARGIN,
            };
            step.text.lines().map(move |line| format!("{margin}{line}"))
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl From<Vec<FixStep>> for Fix {
    fn from(steps: Vec<FixStep>) -> Self {
        Self(steps)
    }
}

/// Reads a fix back from its text, as in a snapshot's notes. That does not say which steps only read, so each is taken to change something.
impl From<String> for Fix {
    fn from(stored: String) -> Self {
        let mut steps: Vec<FixStep> = Vec::new();
        for line in stored.lines() {
            let command = line.strip_prefix(COMMAND_MARGIN).map(|rest| (Form::Command, rest));
            let snippet = line.strip_prefix(SNIPPET_MARGIN).map(|rest| (Form::Snippet, rest));
            let (form, line) = command.or(snippet).unwrap_or((Form::Prose, line));
            let line = text::one_line(line);
            match steps.last_mut() {
                Some(step) if step.goes_on_in(form) => step.text.extend(["\n", &line]),
                _ => steps.push(FixStep { form, effect: Effect::Changes, text: line }),
            }
        }
        Self(steps)
    }
}

/// By the text, so that a fix equals its stored copy.
impl PartialEq for Fix {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

//! How a rule words its result.

use std::fmt;

use jiff::SignedDuration;

use crate::{Outcome, Severity, Verdict, fix::Fix, snapshot::SourceName, text};
use crate::{snapshot::ObjectName, verdict::Outage};

/// A rule's answer, before it is given its rule and subject.
#[derive(Clone, Debug)]
pub(crate) struct Answer(Verdict);

impl Answer {
    pub(crate) const BY_HAND: &str = "Check it yourself, and accept it with a silence in the config.";

    fn of(outcome: Outcome, severity: Option<Severity>, message: impl AsRef<str>) -> Self {
        Self(Verdict::new("", "", outcome, severity, message.as_ref()))
    }

    pub(crate) fn pass(message: impl AsRef<str>) -> Self {
        Self::of(Outcome::Pass, None, message)
    }

    /// The message says which evidence was missing.
    pub(crate) fn unknown(message: impl AsRef<str>) -> Self {
        Self::of(Outcome::Unknown, None, message)
    }

    /// Unknown, because what it needs was not read.
    pub(crate) fn unread(source: SourceName, message: impl AsRef<str>) -> Self {
        Self(Verdict { unread: Some(source), ..Self::unknown(message).0 })
    }

    pub(crate) fn not_applicable(message: impl AsRef<str>) -> Self {
        Self::of(Outcome::NotApplicable, None, message)
    }

    /// The message says what was seen, what was expected and why it matters.
    pub(crate) fn fail(severity: Severity, message: impl AsRef<str>, fix: Fix) -> Self {
        Self(Verdict { fix: Some(fix), ..Self::of(Outcome::Fail, Some(severity), message).0 })
    }

    /// Puts a sentence before the message.
    pub(crate) fn after(mut self, sentence: impl AsRef<str>) -> Self {
        self.0.message = format!("{} {}", text::one_line(sentence.as_ref()), self.0.message);
        self
    }

    /// Puts a sentence after the message.
    pub(crate) fn before(mut self, sentence: impl AsRef<str>) -> Self {
        self.0.message = format!("{} {}", self.0.message, text::one_line(sentence.as_ref()));
        self
    }

    /// Of several grace periods, the longest counts.
    pub(crate) fn grace(mut self, grace: SignedDuration) -> Self {
        self.0.urgency.grace = self.0.urgency.grace.max(grace);
        self
    }

    pub(crate) fn waits_for_update(mut self) -> Self {
        self.0.urgency.waits_for_update = true;
        self
    }

    pub(crate) fn echo(mut self, echo: bool) -> Self {
        self.0.urgency.echo = echo;
        self
    }

    /// Lets the answer resolve a finding even while another of the rule's sources has failed.
    pub(crate) fn certain(mut self, certain: bool) -> Self {
        self.0.basis.certain = certain;
        self
    }

    /// Marks an answer that is no failure as due to a lack of nodes.
    pub(crate) fn idle(mut self, idle: bool) -> Self {
        self.0.basis.idle = idle && self.0.outcome != Outcome::Fail;
        self
    }

    pub(crate) fn deferred(mut self) -> Self {
        self.0.basis.deferred = true;
        self
    }

    pub(crate) fn by_image(mut self, by_image: bool) -> Self {
        self.0.basis.by_image = by_image;
        self
    }

    pub(crate) fn by_status(mut self, by_status: bool) -> Self {
        self.0.basis.by_status = by_status;
        self
    }

    pub(crate) fn outside_plan(mut self) -> Self {
        self.0.basis.outside_plan = true;
        self
    }

    pub(crate) fn outside_gate(mut self) -> Self {
        self.0.basis.outside_gate = true;
        self
    }

    pub(crate) fn settled_by(mut self, sentence: impl AsRef<str>) -> Self {
        self.0.basis.settled_by = Some(text::one_line(sentence.as_ref()));
        self
    }

    pub(crate) fn may_pass(mut self) -> Self {
        self.0.basis.may_pass = true;
        self.0.basis.settled_by.get_or_insert_with(|| "Look again in a few minutes.".to_owned());
        self
    }

    pub(crate) fn shown_by(mut self, object: ObjectName) -> Self {
        self.0.basis.object = Some(object.into());
        self
    }

    /// It counts only for a critical failure.
    pub(crate) fn outage(mut self, outage: Option<Outage>) -> Self {
        self.0.basis.outage = outage;
        self
    }

    pub(crate) fn held_by(mut self, sentence: Option<String>) -> Self {
        self.0.held_by = sentence;
        self
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    pub(crate) fn severity(&self) -> Option<Severity> {
        self.0.severity
    }

    pub(crate) fn switched_off(mut self) -> Self {
        self.0.basis.switched_off = true;
        self
    }

    pub(crate) fn about(self, subject: impl fmt::Display) -> Verdict {
        Verdict { subject: text::one_line(&subject.to_string()), ..self.0 }
    }

    /// For an answer that no rule's `check` gave.
    pub(crate) fn of_rule(self, rule: &'static str, subject: impl fmt::Display) -> Verdict {
        Verdict { rule, ..self.about(subject) }
    }
}

//! Shell commands that are safe to paste.

use std::fmt;

use crate::text;

/// The name of a shell variable that stands for one value alone, such as `TAG_coredns_1_12`.
#[derive(Clone, Debug, derive_more::Display)]
pub(crate) struct Variable(String);

impl Variable {
    pub(crate) fn new(kind: &'static str, of: impl fmt::Display) -> Self {
        // Doubled, so that `a-b` and `a_b` stay apart.
        let of = of.to_string().replace('_', "__").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Self(format!("{kind}_{of}"))
    }
}

/// A shell command. Only a literal goes in unquoted, so text from outside cannot become syntax.
#[derive(Clone, Debug)]
pub struct Command(pub(super) String);

impl Command {
    pub fn new(words: &'static str) -> Self {
        Self(words.to_owned())
    }

    pub fn words(self, words: &'static str) -> Self {
        Self(format!("{} {words}", self.0))
    }

    /// Continues the last word.
    pub fn joined(self, literal: &'static str) -> Self {
        Self(self.0 + literal)
    }

    /// Puts another command after shell syntax, such as ` | ` or ` $(`.
    pub fn join(self, syntax: &'static str, other: Self) -> Self {
        Self(self.0 + syntax + &other.0)
    }

    pub fn arg(self, value: impl fmt::Display) -> Self {
        Self(format!("{} {}", self.0, text::shell_word(&value.to_string())))
    }

    pub fn args(self, values: impl IntoIterator<Item: fmt::Display>) -> Self {
        values.into_iter().fold(self, Self::arg)
    }

    pub fn flag(self, name: &'static str, value: impl fmt::Display) -> Self {
        self.words(name).arg(value)
    }

    /// A value that the reader must supply. The command does not run without it.
    pub fn variable(self, name: &'static str) -> Self {
        Self(format!("{} \"${{{name}:?}}\"", self.0))
    }

    /// Continues the last word with a variable that the reader must set.
    pub(crate) fn joined_variable(self, variable: &Variable) -> Self {
        Self(format!("{}\"${{{variable}:?}}\"", self.0))
    }

    /// So that the value cannot serve another cluster's fix, which is pasted next.
    pub(crate) fn and_unset(self, variable: &Variable) -> Self {
        self.and(Self(format!("unset {variable}")))
    }

    /// The flag with its value or, where that is not known, with a variable for it.
    pub fn flag_or(self, name: &'static str, value: Option<impl fmt::Display>, variable: &'static str) -> Self {
        match value {
            Some(value) => self.flag(name, value),
            None => self.words(name).variable(variable),
        }
    }

    /// Runs `next`, on a line of its own, if this succeeds.
    pub fn and(self, next: Self) -> Self {
        self.join(" &&\n", next)
    }

    pub fn optional(self, name: &'static str, value: Option<impl fmt::Display>) -> Self {
        match value {
            Some(value) => self.flag(name, value),
            None => self,
        }
    }
}

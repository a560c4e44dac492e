//! Typed fixes, the shell that ties their commands to one cluster, and the remedies that rules and plans share.

mod command;
pub(crate) mod remedy;
mod shell;
mod steps;

pub(crate) use self::command::Variable;
pub use self::{command::Command, remedy::access, shell::Shell, steps::*};

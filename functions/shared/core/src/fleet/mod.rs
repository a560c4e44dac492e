//! What is said of many clusters: the report, who needs attention, what there is to do, the rollout, and what has
//! changed.

mod actions;
mod changes;
mod error;
mod report;
mod rollout;
mod teams;
pub mod triage;

pub use self::{actions::Action, changes::*, error::ReportError, report::Report, rollout::*, teams::Teams};

//! What is said of many clusters: the report, who needs attention, and what has changed.

mod changes;
mod error;
mod report;
pub mod triage;

pub use self::{changes::*, error::ReportError, report::Report};

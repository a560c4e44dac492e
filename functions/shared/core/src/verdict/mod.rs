//! Results, and what is made of them for one cluster: its coverage, its plan and the gate.

mod assessment;
pub(crate) mod completion;
mod coverage;
mod decision;
pub(crate) mod evaluate;
mod explain;
pub mod plan;
mod result;

pub use self::{
    assessment::*,
    completion::*,
    coverage::*,
    decision::*,
    evaluate::{evaluate, failing_objects},
    result::*,
};

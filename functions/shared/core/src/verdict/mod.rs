//! Results, and what is made of them for one cluster: its coverage, its plan and the gate.

mod assessment;
pub mod change;
pub(crate) mod completion;
mod coverage;
pub(crate) mod decision;
pub(crate) mod evaluate;
mod explain;
mod gist;
mod packing;
pub mod plan;
mod result;
mod standing;

pub use self::standing::Standing;
pub use self::{
    assessment::*,
    completion::*,
    coverage::*,
    decision::*,
    evaluate::{evaluate, failing_objects},
    result::*,
};

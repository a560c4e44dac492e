//! Ids, versions, address ranges and text.

pub(crate) mod address_range;
mod cluster_id;
mod pool_id;
pub mod relay;
mod severity;
pub(crate) mod skew;
mod subject;
pub mod text;
mod version;

pub use self::{cluster_id::*, pool_id::PoolId, severity::Severity, subject::Subject, version::*};

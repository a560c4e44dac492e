//! Finds clusters, and reads each into a snapshot. A failed read is a failed source, never an empty list.

pub mod aws;
mod certificates;
mod collector;
pub mod context;
pub mod fleet;
pub mod kubernetes;
mod last_round;
mod listing;
mod observe;
mod reading;
mod request;
pub mod saved;
pub mod sources;
#[cfg(test)]
mod tests;
mod wants;

pub use self::collector::{Collected, Collector};
pub use self::listing::Bound;
pub use self::request::{Options, Request};
pub use self::sources::{Described, KnownUpdates, describe_cluster};
pub use self::wants::Wants;

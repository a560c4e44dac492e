//! Dispatch and the check loop. They reach the world only through `ports`, so nothing here knows an SDK.

pub mod cache;
pub mod check;
pub mod config;
pub mod deadline;
pub mod delivery;
pub mod destinations;
pub mod dispatch;
pub mod fleet;
pub mod memory;
pub mod ports;
pub mod probe;
pub mod render;
pub mod report;

//! How to change things, in the terms of whichever tool owns them. The rules and the upgrade plan share these.

pub mod access;
pub(crate) mod addon;
mod carried;
pub(crate) mod cluster;
pub(crate) mod controller;
pub(crate) mod karpenter;
pub(crate) mod migration;
mod owner;
pub(crate) mod pool;

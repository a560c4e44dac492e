//! Tests against a real kube-apiserver and an AWS emulator. `scripts/test-servers` installs those and runs these.

// The lints exempt `#[test]` functions, but not their helpers.
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::unwrap_used)]

mod alerting;
mod batches;
mod browser;
mod contexts;
mod delivery;
mod destinations;
mod doctor;
mod drains;
mod extensions;
mod fleet;
mod operator;
mod paste;
mod prometheus;
mod readiness;
mod relay;
mod released;
mod report;
mod saving;
mod shipped_rbac;
mod terraform;
mod testbed;
mod watched;
mod workloads;

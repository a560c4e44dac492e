//! Tests through the built command. They need no outside server.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::unwrap_used)]

mod calls;
mod change;
mod check;
mod coverage;
mod demo;
mod doctor;
mod fleet;
mod infra;
mod judging;
mod manners;
mod manual;
mod released;
mod reports;
mod rollout;
mod scan;
mod silence;
mod test_alert;

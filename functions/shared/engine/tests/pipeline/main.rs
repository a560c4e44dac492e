//! Dispatch, the check loop and the real rules, over made-up clusters in memory and on a virtual clock.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod delivery;
mod endings;
mod grouping;
mod images;
mod life;
mod metrics;
mod noise;
mod ordinary;
mod outages;
mod reports;
mod rerouting;
mod rollout;
mod routes;
mod simulation;
mod stored;
mod storms;
mod timeline;
mod upgrades;

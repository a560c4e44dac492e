//! The collector against the EKS stand-in, called as the check loop calls it.

mod sources;
mod updates;

use std::time::Duration;

use eks_vigil_core::{
    ClusterId, Snapshot,
    snapshot::{UpdateHint, UpdateLogs},
};
use eks_vigil_engine::{
    config::Config,
    ports::{Observation, Observe, ObserveRequest},
};
use eks_vigil_testbed::{ACCOUNT, Eks, REGION};
use tokio::time::Instant;

use super::*;

const WITHOUT_KUBERNETES: &str = "[[override]]\nkubernetes = false";

fn collector(eks: &Eks, config: &str) -> Collector {
    Collector::new(crate::aws::testing::for_stand_in(eks), Config::parse(config).unwrap().into(), Options::default())
}

async fn observe(collector: &Collector, account: &str, updates: &UpdateLogs, hints: &[UpdateHint]) -> Observation {
    let cluster = &ClusterId::new("aws", account, REGION, "prod").unwrap();
    let deadline = Instant::now() + Duration::from_secs(600);
    collector.observe(ObserveRequest { cluster, updates, hints, deadline }).await
}

fn seen(observation: Observation) -> Snapshot {
    match observation {
        Observation::Seen(snapshot) => *snapshot,
        Observation::NotFound => panic!("the cluster was not found"),
    }
}

async fn first_sight(collector: &Collector) -> Snapshot {
    seen(observe(collector, ACCOUNT, &UpdateLogs::new(), &[]).await)
}

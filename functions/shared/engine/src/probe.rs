//! What `doctor --installation` asks the deployed functions, and what they answer. Each uses its own role.

use eks_vigil_core::{ClusterId, snapshot::Failure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub fn request() -> Value {
    json!({ "vigil": "probe" })
}

/// From `dispatch`, which has queued a check of each cluster.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SweepProbe {
    /// By the function's clock, which the checks share.
    pub started_at: Timestamp,
    pub accounts: usize,
    pub clusters: Vec<ClusterId>,
    /// Those that their tags may leave out of the fleet, and so out of the table.
    pub chosen_by_tags: Vec<ClusterId>,
    pub failures: Vec<ListingFailure>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListingFailure {
    /// `None` when the accounts themselves could not be found.
    pub account: Option<String>,
    pub region: Option<String>,
    pub failure: Failure,
}

/// From `check`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoutesProbe {
    pub bucket: Option<String>,
    pub alert_topic: String,
    pub routes: Vec<RouteProbe>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RouteProbe {
    pub name: String,
    pub target: RouteTarget,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RouteTarget {
    Topic(String),
    /// With why it cannot be read or used, if so.
    Secret {
        arn: String,
        error: Option<String>,
    },
}

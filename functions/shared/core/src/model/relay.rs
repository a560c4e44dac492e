//! What a cluster's relay is sent and answers.
//!
//! Relays are deployed with their clusters and upgraded late, so a field may be added, with a default, but never changed.

use serde::{Deserialize, Serialize};

use crate::ClusterId;

/// One invocation takes no more.
pub const MOST_READS: usize = 16;

/// Rises when callers come to rely on something new. 1 tells a broken connection from none.
pub const PROTOCOL: u32 = 1;

/// The relay is in the cluster's account and region.
pub fn function_name(cluster: &str) -> String {
    format!("eks-vigil-relay-{}", crate::text::digest(&[cluster], 16))
}

/// The principal of the access entry by which a cluster vouches for its relay.
pub fn role_arn(cluster: &ClusterId) -> String {
    let name = function_name(cluster.name());
    format!("arn:{}:iam::{}:role/{name}-{}", cluster.partition(), cluster.account(), cluster.region())
}

/// The version in that entry's username. An alias or `$LATEST` could be changed by others, and is none.
pub fn named_version(username: &str) -> Option<u64> {
    username.strip_prefix("eks-vigil-relay:")?.parse().ok()
}

/// It has no `Debug`, so that the token cannot reach a log.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The cluster's CA, as `DescribeCluster` gives it.
    pub authority: String,
    pub token: String,
    pub reads: Vec<Read>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Read {
    /// Anything but `GET` is refused.
    pub method: String,
    /// With its query.
    pub path: String,
    pub accept: String,
}

/// The reply is a list of these, one for each read.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Outcome {
    /// The API server answered. `body` is in base64.
    Answered {
        status: u16,
        retry_after: Option<u64>,
        gzipped: bool,
        body: String,
        /// The relay's own.
        #[serde(default)]
        protocol: u32,
    },
    /// The answers before it filled the reply, so it must be asked for again.
    NoRoom,
    Unreachable {
        reason: String,
        /// There was a connection, so another attempt may succeed.
        #[serde(default)]
        broke: bool,
    },
    Refused {
        reason: String,
    },
}

/// The step at which a relay failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RelayFault {
    /// The cluster has no access entry for it.
    NotNamed,
    /// The version that the entry names does not exist.
    Missing,
    Refused,
    Asleep,
    /// It ran, and could not reach the API server.
    NoRoute,
    #[serde(other)]
    Other,
}

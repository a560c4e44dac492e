//! What the API server calls out to.

use serde::{Deserialize, Serialize};

/// A webhook that is served inside the cluster, and whose failure refuses the request.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Webhook {
    /// The name of its configuration, which may hold several.
    pub configuration: String,
    pub mutating: bool,
    pub service: ServiceName,
    /// It takes the creation of every pod, but for the namespaces and pods that it excludes.
    #[serde(rename = "takesEveryPod")]
    pub takes_every_pod: bool,
    /// When the last certificate in its `caBundle` expires.
    #[serde(rename = "trustedUntil")]
    pub trusted_until: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[serde(default)]
#[display("{namespace}/{name}")]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

/// An aggregated API that does not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StaleApi {
    /// That of its APIService, such as `v1beta1.metrics.k8s.io`.
    pub name: String,
    /// That of its `Available` condition. Empty when only discovery was read.
    pub reason: String,
}

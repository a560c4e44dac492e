//! What a report could not cover.

use serde::Serialize;

use crate::{Assessment, ClusterId, text};

/// Something that kept clusters out of the report: a denied account, a blocked region, an unusable file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
pub struct ReportError {
    pub account: Option<String>,
    pub region: Option<String>,
    pub message: String,
}

impl ReportError {
    pub(super) fn may_hide(&self, cluster: Option<&ClusterId>) -> bool {
        let fits = |place: &Option<String>, own: &str| place.as_ref().is_none_or(|place| place == own);
        cluster.is_none_or(|id| fits(&self.account, id.account()) && fits(&self.region, id.region()))
    }

    pub fn about(cluster: &Assessment, fault: &str) -> Self {
        Self {
            account: cluster.account.clone(),
            region: cluster.region.clone(),
            message: format!("{}: {fault}", cluster.name),
        }
    }

    pub fn is_about(&self, cluster: &Assessment) -> bool {
        (&self.account, &self.region) == (&cluster.account, &cluster.region)
            && self.message.split_once(": ").is_some_and(|(name, _)| name == cluster.name)
    }
}

impl std::fmt::Display for ReportError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place: Vec<_> = [&self.account, &self.region].into_iter().flatten().map(String::as_str).collect();
        let separator = if place.is_empty() { "" } else { ": " };
        f.write_str(&text::one_line(&format!("{}{separator}{}", place.join(" "), self.message)))
    }
}

//! What a report could not cover.

use std::collections::BTreeSet;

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

    /// A test that stays quick when every cluster of a large fleet has an error.
    pub fn is_about_one_of<'a>(clusters: impl IntoIterator<Item = &'a Assessment>) -> impl Fn(&Self) -> bool {
        let known: BTreeSet<_> = clusters.into_iter().map(|it| (&it.account, &it.region, it.name.as_str())).collect();
        move |error| {
            error
                .message
                .split_once(": ")
                .is_some_and(|(name, _)| known.contains(&(&error.account, &error.region, name)))
        }
    }
}

impl std::fmt::Display for ReportError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place: Vec<_> = [&self.account, &self.region].into_iter().flatten().map(String::as_str).collect();
        let separator = if place.is_empty() { "" } else { ": " };
        f.write_str(&text::one_line(&format!("{}{separator}{}", place.join(" "), self.message)))
    }
}

//! Picks clusters by name, glob or ARN, and by tag.

use eks_vigil_collect::fleet::Wanted;
use eks_vigil_core::{ClusterId, snapshot::Tags};
use eks_vigil_engine::config::{GlobSet, TagPattern, parse_pattern};

/// The default selects every cluster.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    names: Vec<GlobSet>,
    arns: Vec<ClusterId>,
    pub(crate) regions: Vec<String>,
    pub(crate) tags: Vec<TagPattern>,
    /// Something else chooses the clusters, such as a context.
    pub(crate) is_partial: bool,
}

impl Selection {
    pub(crate) fn new<'a>(wanted: impl IntoIterator<Item = &'a Wanted>) -> Self {
        let (names, arns) = Wanted::split(&wanted.into_iter().cloned().collect());
        Self { names: names.iter().filter_map(|name| parse_pattern(name).ok()).collect(), arns, ..Self::default() }
    }

    pub(crate) fn names(&self, name: &str, id: Option<&ClusterId>) -> bool {
        let is_named =
            (self.names.is_empty() && self.arns.is_empty()) || self.names.iter().any(|glob| glob.is_match(name));
        let is_in_region =
            self.regions.is_empty() || id.is_none_or(|id| self.regions.iter().any(|it| it == id.region()));
        (is_named && is_in_region) || id.is_some_and(|id| self.arns.contains(id))
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.names.is_empty()
            && self.arns.is_empty()
            && self.regions.is_empty()
            && self.tags.is_empty()
            && !self.is_partial
    }

    pub(crate) fn has_tags(&self, tags: &Tags) -> bool {
        TagPattern::all_match(&self.tags, tags)
    }
}

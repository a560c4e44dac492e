//! Which accounts, regions and clusters are watched, and the role that reads them.

use serde::Deserialize;

use super::{Selector, TagPattern, Target, values};

/// With neither `accounts` nor `organization` it is the caller's own account, and likewise for regions.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Fleet {
    #[serde(deserialize_with = "values::accounts")]
    pub accounts: Vec<String>,
    pub organization: bool,
    #[serde(deserialize_with = "values::accounts")]
    pub exclude_accounts: Vec<String>,
    #[serde(deserialize_with = "values::regions")]
    pub regions: Vec<String>,
    pub all_regions: bool,
    #[serde(deserialize_with = "values::regions")]
    pub exclude_regions: Vec<String>,
    /// The role to assume in every account but the caller's own. It may have a path.
    pub role_name: Option<String>,
    pub external_id: Option<String>,
    include: Vec<Selector>,
    exclude: Vec<Selector>,
    /// From `--tag`.
    #[serde(skip)]
    pub tags: Vec<TagPattern>,
    /// When there are any, a cluster must match one of these too.
    #[serde(skip)]
    pub(super) stages: Vec<Selector>,
}

impl Fleet {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let is_role = |name: &String| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+=,.@_-/".contains(&byte))
        };
        if self.organization && !self.accounts.is_empty() {
            Err("[fleet] takes `accounts` or `organization`, not both")
        } else if self.all_regions && !self.regions.is_empty() {
            Err("[fleet] takes `regions` or `all_regions`, not both")
        } else if self.role_name.is_none() && (self.organization || self.accounts.len() > 1) {
            Err("[fleet] needs `role_name`: the role to assume in the other accounts")
        } else if self.role_name.is_none() && self.external_id.is_some() {
            Err("[fleet] has `external_id` but no `role_name`")
        } else if !self.role_name.iter().all(is_role) {
            Err("`role_name` in [fleet] is a role's name, with its path if it has one, and not an ARN")
        } else {
            Ok(())
        }
    }

    /// Whether `include` and `exclude` select this cluster. Accounts and regions are not looked at.
    pub fn covers(&self, cluster: &Target) -> bool {
        (self.include.is_empty() || self.include.iter().any(|selector| selector.matches(cluster)))
            && !self.exclude.iter().any(|selector| selector.matches(cluster))
            && (self.stages.is_empty() || self.stages.iter().any(|selector| selector.matches(cluster)))
            && TagPattern::all_match(&self.tags, cluster.tags)
    }

    /// Like `covers`, before the cluster's tags are known: false only when no tags could bring it in.
    pub fn may_cover(&self, cluster: &Target) -> bool {
        let includes = |selector: &Selector| selector.matches_untagged(cluster) != Some(false);
        (self.include.is_empty() || self.include.iter().any(includes))
            && !self.exclude.iter().any(|selector| selector.matches_untagged(cluster) == Some(true))
    }

    /// Like `covers`, before the cluster's tags are known: true only when no tags could take it out.
    pub fn surely_covers(&self, cluster: &Target) -> bool {
        let includes = |selector: &Selector| selector.matches_untagged(cluster) == Some(true);
        (self.include.is_empty() || self.include.iter().any(includes))
            && self.exclude.iter().all(|selector| selector.matches_untagged(cluster) == Some(false))
            && self.tags.is_empty()
            && self.stages.is_empty()
    }
}

//! The table in `compatibility.toml`, and what it says of one release on one minor.

use std::{collections::BTreeMap, fmt, str::FromStr, sync::LazyLock};

use serde::Deserialize;
use serde_with::DeserializeFromStr;

use crate::Minor;

/// A test shows that the file is sound.
pub(crate) static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("compatibility.toml")).unwrap_or_default());

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Table {
    pub(crate) controller: Vec<Project>,
    pub(crate) retirement: Vec<Retirement>,
    pub(crate) kubelet_removal: Vec<KubeletRemoval>,
    pub(crate) gone_registry: Vec<GoneRegistry>,
    pub(crate) metadata_user: Vec<MetadataUser>,
}

pub type Releases = BTreeMap<Release, Minors>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Project {
    pub(crate) name: String,
    pub(crate) images: Vec<String>,
    pub(crate) names: Vec<String>,
    /// The ends of the image paths of its other workloads, where no label ties them to it.
    #[serde(default)]
    pub(crate) parts: Vec<String>,
    /// Its CRDs that have changed their stored version before.
    #[serde(default)]
    pub(crate) definitions: Vec<String>,
    /// Its own major version, where its image counts with another.
    pub(crate) major: Option<u16>,
    pub(crate) claim: Claim,
    pub(crate) source: String,
    pub(crate) as_of: String,
    /// A row names the least release for its minors, and so covers later ones too.
    #[serde(default)]
    least_releases: bool,
    #[serde(default)]
    one_minor_at_a_time: bool,
    /// Releases that no move may skip.
    #[serde(default)]
    stops: Vec<Minor>,
    #[serde(default)]
    releases: Releases,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Claim {
    Supported,
    Tested,
    /// Each of its minors is made for that minor of Kubernetes.
    SameMinor,
    Retired,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retirement {
    pub(crate) evidence: Evidence,
    pub(crate) minors: Vec<Minor>,
    pub(crate) note: String,
    pub(crate) source: String,
    pub(crate) as_of: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Evidence {
    CgroupV1,
    #[serde(rename = "containerd-1")]
    Containerd1,
    Ipvs,
    GitRepo,
    LooseAddress,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KubeletRemoval {
    pub(crate) minor: Minor,
    /// Flags with their dashes, and feature gates. A `*` at the end stands for any rest.
    pub(crate) settings: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GoneRegistry {
    pub(crate) prefix: String,
    #[serde(default)]
    pub(crate) keeps_latest: bool,
    pub(crate) since: String,
    pub(crate) instead: String,
    pub(crate) source: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetadataUser {
    pub(crate) name: String,
    /// The end of its image's path.
    pub(crate) image: String,
    pub(crate) needs: Vec<crate::snapshot::PodTrait>,
}

/// A controller's release, such as 1.9 or 1.0.5.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeserializeFromStr)]
pub struct Release {
    pub(crate) line: Minor,
    patch: u32,
}

impl Release {
    /// Reads the start of an image's tag, such as `v1.9.0-eks`.
    pub(crate) fn leading(tag: &str) -> Option<Self> {
        let digits = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        Some(Self { line: Minor::leading(tag)?, patch: tag.split('.').nth(2).and_then(digits).unwrap_or(0) })
    }

    pub(crate) fn with_major(self, major: Option<u16>) -> Self {
        major.map_or(self, |major| Self::first_of(self.line.with_major(major)))
    }

    pub(crate) fn first_of(line: Minor) -> Self {
        Self { line, patch: 0 }
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = text.split('.').count() <= 3 && text.split('.').all(|part| part.parse::<u32>().is_ok());
        Self::leading(text).filter(|_| is_plain).ok_or_else(|| format!("{text:?} is not a release such as \"1.15\""))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.patch == 0 { write!(f, "{}", self.line) } else { write!(f, "{}.{}", self.line, self.patch) }
    }
}

/// A range of Kubernetes minors, written `1.30-1.35`. Either end may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeserializeFromStr)]
pub struct Minors {
    lowest: Option<Minor>,
    highest: Option<Minor>,
}

impl Minors {
    fn reaches(self, minor: Minor) -> bool {
        self.highest.is_none_or(|highest| minor <= highest)
    }

    fn contains(self, minor: Minor) -> bool {
        self.lowest <= Some(minor) && self.reaches(minor)
    }
}

impl FromStr for Minors {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let end = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
        let ends = text.split_once('-').and_then(|(low, high)| end(low.trim()).zip(end(high.trim())));
        let range = ends.map(|(lowest, highest)| Self { lowest, highest });
        let range = range.filter(|range| range.lowest.is_none_or(|lowest| range.reaches(lowest)));
        range.ok_or_else(|| format!("{text:?} is not a range of Kubernetes minors such as \"1.30-1.35\""))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Fits,
    /// With the highest minor that it may be made for.
    TooOld(Minor),
    /// With the lowest minor that it is made for.
    TooNew(Minor),
    NotInTable,
}

/// A project's rows, with those of the config laid over them.
pub(crate) struct Rows {
    least_releases: bool,
    releases: Releases,
}

impl Project {
    /// The releases that a move must stop at on its way, in order.
    pub(crate) fn stops_between(&self, from: Release, to: Release) -> Vec<Minor> {
        let is_between = |line: &Minor| from.line < *line && *line < to.line;
        if self.one_minor_at_a_time && from.line.behind(to.line).is_some() {
            std::iter::successors(Some(from.line.next()), |line| Some(line.next())).take_while(is_between).collect()
        } else {
            self.stops.iter().copied().filter(is_between).collect()
        }
    }

    pub(crate) fn rows(&self, configured: Option<&Releases>) -> Rows {
        let mut releases = self.releases.clone();
        releases.extend(configured.into_iter().flatten());
        Rows { least_releases: self.least_releases, releases }
    }
}

impl Rows {
    pub(crate) fn fit(&self, release: Release, minor: Minor) -> Fit {
        let older = self.releases.range(..=release).next_back().map(|(row, minors)| (*row, *minors));
        let newer = self.releases.range(release..).next().map(|(_, minors)| *minors);
        let own = older.filter(|(row, _)| self.least_releases || row.line == release.line);
        // A release without a row reaches no further than the next row, and starts no earlier than the last.
        let ceiling = own.map(|(_, minors)| minors).or(newer).and_then(|minors| minors.highest);
        // Ranges grow after a release, so a ceiling is final only once another release has passed it.
        let is_final = |highest: &Minor| self.releases.values().any(|minors| minors.reaches(highest.next()));
        if let Some(highest) = ceiling.filter(|highest| *highest < minor).filter(is_final) {
            return Fit::TooOld(highest);
        }
        match older {
            Some((_, Minors { lowest: Some(lowest), .. })) if minor < lowest => Fit::TooNew(lowest),
            Some((_, minors)) if minors.contains(minor) && (own.is_some() || newer.is_none()) => Fit::Fits,
            _ => Fit::NotInTable,
        }
    }

    /// The first release after this one that is made for all of these.
    pub(crate) fn next_for(&self, release: Release, wanted: &[Minor]) -> Option<Release> {
        let mut later = self.releases.iter().filter(|(row, _)| **row > release);
        later.find(|(_, minors)| wanted.iter().all(|it| minors.contains(*it))).map(|(row, _)| *row)
    }

    /// The last release before this one that is made for the minor.
    pub(crate) fn previous_for(&self, release: Release, minor: Minor) -> Option<Release> {
        self.releases.range(..release).rev().find(|(_, minors)| minors.contains(minor)).map(|(row, _)| *row)
    }

    /// The newest that is known to run on the minor, or else the newest of all. `None` unless it is after this one.
    pub(crate) fn newest_after(&self, release: Release, minor: Minor) -> Option<Release> {
        let later = || self.releases.iter().rev().filter(|(row, _)| **row > release);
        later().find(|(_, minors)| minors.contains(minor)).or_else(|| later().next()).map(|(row, _)| *row)
    }
}

/// The controllers whose rows the config can change.
pub fn names_with_rows() -> impl Iterator<Item = &'static str> {
    TABLE.controller.iter().filter(|project| !project.releases.is_empty()).map(|project| project.name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit(name: &str, release: &str, minor: u16) -> Fit {
        let project = TABLE.controller.iter().find(|project| project.name == name).unwrap();
        project.rows(None).fit(Release::leading(release).unwrap(), Minor::new(1, minor))
    }

    #[test]
    fn the_file_is_sound_and_every_row_has_its_source() {
        let table: Table = toml::from_str(include_str!("compatibility.toml")).unwrap();
        assert_eq!((table.controller.len(), table.retirement.len()), (19, 5));
        for project in &table.controller {
            assert!(project.source.starts_with("https://") && project.as_of.starts_with("20"), "{}", project.name);
            assert!(!project.images.is_empty() && !project.names.is_empty(), "{}", project.name);
        }
    }

    #[test]
    fn the_table_answers_past_its_ends() {
        let too_old = |highest| Fit::TooOld(Minor::new(1, highest));
        assert_eq!(fit("cert-manager", "v1.18.2", 33), Fit::Fits);
        assert_eq!(fit("cert-manager", "v1.18.2", 34), too_old(33));
        assert_eq!(fit("cert-manager", "v1.21.0", 32), Fit::TooNew(Minor::new(1, 33)));
        // Past the last minor, what was too old stays so, and the newest may yet be extended.
        assert_eq!(fit("kyverno", "v1.13.0", 36), too_old(31));
        assert_eq!(fit("kyverno", "v1.19.0", 36), Fit::NotInTable);
        // Past the last release.
        assert_eq!(fit("cert-manager", "v1.40.0", 36), Fit::Fits);
        assert_eq!(fit("cert-manager", "v1.40.0", 32), Fit::TooNew(Minor::new(1, 33)));
        assert_eq!(fit("cert-manager", "v1.40.0", 37), Fit::NotInTable);
        // Before the first.
        assert_eq!(fit("cert-manager", "v1.9.0", 33), too_old(27));
        assert_eq!(fit("cert-manager", "v1.9.0", 27), Fit::NotInTable);
    }

    #[test]
    fn a_least_release_covers_those_after_it() {
        for (release, highest) in [("v0.33.1", 28), ("1.0.4", 30), ("1.6.5", 33), ("1.7.3", 33), ("1.14.0", 36)] {
            assert_eq!(fit("karpenter", release, highest + 1), Fit::TooOld(Minor::new(1, highest)), "{release}");
        }
        for (release, minor) in [("1.0.5", 31), ("1.6.6", 34), ("1.7.4", 34), ("1.8.2", 34), ("1.16.0", 37)] {
            assert_eq!(fit("karpenter", release, minor), Fit::Fits, "{release}");
        }
        assert_eq!(fit("aws-load-balancer-controller", "v3.1.0", 40), Fit::Fits);
    }

    #[test]
    fn a_move_stops_where_its_project_says() {
        let stops = |name: &str, from: &str, to: &str| {
            let project = TABLE.controller.iter().find(|project| project.name == name).unwrap();
            let stops = project.stops_between(from.parse().unwrap(), to.parse().unwrap());
            stops.iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(stops("karpenter", "0.37.7", "1.2"), ["1.0"]);
        assert_eq!(stops("cilium", "1.14.2", "1.18"), ["1.15", "1.16", "1.17"]);
        assert!(stops("karpenter", "1.0.2", "1.9").is_empty() && stops("istio", "1.27", "1.28").is_empty());
    }

    #[test]
    fn a_mistyped_row_is_refused() {
        assert!(["1.35", "1.36-1.30", "1.30..1.35", "a-b"].iter().all(|text| text.parse::<Minors>().is_err()));
        assert!(["1", "1.x", "v1.15", "1.15-rc"].iter().all(|text| text.parse::<Release>().is_err()));
    }
}

//! The three kinds of version that EKS deals in.

use std::{cmp::Ordering, str::FromStr};

use derive_more::{Display, From};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A Kubernetes minor version, such as 1.35. Patch levels never matter to a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, SerializeDisplay, DeserializeFromStr)]
#[display("{major}.{minor}")]
pub struct Minor {
    major: u16,
    minor: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Kubernetes minor version such as 1.35")]
pub struct InvalidMinor(String);

impl Minor {
    pub const fn new(major: u16, minor: u16) -> Self {
        Self { major, minor }
    }

    /// Reads the start of `v1.35.3-eks-cfb47f5` and the like. Semver would rank that suffix as a prerelease.
    pub fn leading(text: &str) -> Option<Self> {
        let text = text.trim();
        let (major, rest) = split_number(text.strip_prefix('v').unwrap_or(text))?;
        let (minor, _) = split_number(rest.strip_prefix('.')?)?;
        Some(Self { major, minor })
    }

    pub(crate) fn with_major(self, major: u16) -> Self {
        Self { major, ..self }
    }

    pub fn next(self) -> Self {
        Self { minor: self.minor.saturating_add(1), ..self }
    }

    /// How many minors `self` trails `other` by, negative when it is ahead. `None` across major versions.
    pub fn behind(self, other: Self) -> Option<i32> {
        (self.major == other.major).then(|| i32::from(other.minor) - i32::from(self.minor))
    }
}

impl FromStr for Minor {
    type Err = InvalidMinor;

    fn from_str(text: &str) -> Result<Self, InvalidMinor> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        Self::leading(text).filter(|minor| minor.to_string() == bare).ok_or_else(|| InvalidMinor(text.to_owned()))
    }
}

/// A platform version, such as `eks.22`. Any text is accepted; one of an unknown form compares with nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display, From)]
#[serde(transparent)]
#[from(&str)]
pub struct PlatformVersion(String);

impl PlatformVersion {
    fn parts(&self) -> Option<(&str, u32)> {
        let (series, number) = self.0.rsplit_once('.')?;
        match split_number(number)? {
            (number, "") => Some((series, number)),
            _ => None,
        }
    }

    /// How far below `newest` the number is, and never negative. `None` across series. Both must be of one minor.
    pub fn lag(&self, newest: &Self) -> Option<u32> {
        let ((series, number), (newest_series, newest_number)) = (self.parts()?, newest.parts()?);
        (series == newest_series).then(|| newest_number.saturating_sub(number))
    }

    /// Whether it meets a catalogue's requirement: `*`, `eks.5` or `eks.5+`. `None` when they cannot be compared.
    pub(crate) fn meets(&self, requirement: &str) -> Option<bool> {
        if requirement == "*" || requirement == self.0 {
            return Some(true);
        }
        match requirement.strip_suffix('+') {
            Some(lowest) => self.lag(&lowest.into()).map(|lag| lag == 0),
            None => self.lag(&requirement.into()).map(|_| false),
        }
    }
}

/// The major.minor.patch of an add-on: what the add-on's authors released, before EKS built it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("v{minor}.{patch}")]
pub(crate) struct AddonRelease {
    pub(crate) minor: Minor,
    patch: u32,
}

/// An add-on version or an image tag, such as `v1.33.10-minimal-eksbuild.13`. Any text is accepted.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Display, SerializeDisplay)]
#[serde(from = "String")]
#[display("{text}")]
pub struct AddonVersion {
    text: String,
    release: Option<AddonRelease>,
    build: Option<u32>,
}

impl AddonVersion {
    /// The tag of an image. `None` for a digest alone; a registry's port is not a tag.
    pub(crate) fn of_image(image: &str) -> Option<Self> {
        let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
        Some(tag.into())
    }

    pub(crate) fn release(&self) -> Option<AddonRelease> {
        self.release
    }

    /// Orders by release, then by build number. `None` when either has no readable release.
    pub(crate) fn compare(&self, other: &Self) -> Option<Ordering> {
        Some((self.release?, self.build).cmp(&(other.release?, other.build)))
    }

    pub(crate) fn sort_key(&self) -> impl Ord + use<> {
        (self.release, self.build)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl From<String> for AddonVersion {
    fn from(text: String) -> Self {
        let patch = text.splitn(3, '.').nth(2).and_then(split_number).map(|(patch, _)| patch);
        let release = Minor::leading(&text).zip(patch).map(|(minor, patch)| AddonRelease { minor, patch });
        let build = text.split_once("-eksbuild.").and_then(|(_, rest)| split_number(rest)).map(|(build, _)| build);
        Self { text, release, build }
    }
}

impl From<&str> for AddonVersion {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

fn split_number<N: FromStr>(text: &str) -> Option<(N, &str)> {
    let (digits, rest) = text.split_at_checked(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))?;
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sample::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_kubelet_string_gives_its_minor_whatever_follows(minor: u16, v in "v?", rest in r"(\.[0-9]{1,3})?([-+]\PC{0,12})?") {
            prop_assert_eq!(Minor::leading(&format!("{v}1.{minor}{rest}")), Some(Minor::new(1, minor)));
        }

        #[test]
        fn a_minor_is_accepted_only_as_it_prints(text in r"v?[0-9.\-é]{0,8}") {
            if let Ok(minor) = text.parse::<Minor>() {
                prop_assert_eq!(minor.to_string(), text.trim_start_matches('v'));
            }
        }

        #[test]
        fn any_text_is_kept_whole(text in r"[v0-9.:@/é\-]{0,12}(-eksbuild\.\PC{0,3})?") {
            prop_assert_eq!(AddonVersion::from(text.as_str()).to_string(), text.clone());
            prop_assert_eq!(PlatformVersion::from(text.as_str()).meets(&text), Some(true));
        }

        #[test]
        fn add_on_versions_order_as_numbers(a in (0..12u16, 0..12u32, 0..12u32), b in (0..12u16, 0..12u32, 0..12u32), flavour in "(-minimal)?") {
            let version = |(minor, patch, build), flavour: &str| AddonVersion::from(format!("v1.{minor}.{patch}{flavour}-eksbuild.{build}"));
            prop_assert_eq!(version(a, &flavour).compare(&version(b, "")), Some(a.cmp(&b)));
        }

        #[test]
        fn the_registry_never_matters(registry in r"([a-z.]{1,9}(:[0-9]{1,5})?/){0,3}", digest in "(@sha256:[0-9a-f]{8})?") {
            prop_assert_eq!(AddonVersion::of_image(&format!("{registry}proxy:v1.2.3{digest}")), Some("v1.2.3".into()));
            prop_assert_eq!(AddonVersion::of_image(&format!("{registry}proxy{digest}")), None);
        }

        #[test]
        fn platform_versions_compare_as_numbers_within_a_series(have in 0..120u32, wanted in 0..120u32) {
            let version = PlatformVersion(format!("eks.{have}"));
            prop_assert_eq!(version.lag(&PlatformVersion(format!("eks.{wanted}"))), Some(wanted.saturating_sub(have)));
            prop_assert_eq!(version.meets(&format!("eks.{wanted}+")), Some(have >= wanted));
            prop_assert_eq!(version.meets(&format!("eks.{wanted}")), Some(have == wanted));
            prop_assert_eq!(version.meets(&format!("eks-local-outposts.{wanted}+")), None);
        }
    }
}

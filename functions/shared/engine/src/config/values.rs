//! The config's single values. Each is checked as it is read, so that an error carries its line.

use eks_vigil_core::inventory::compatibility::names_with_rows;
use eks_vigil_core::snapshot::SourceName;
use eks_vigil_core::{is_account, is_region, rules};
use globset::{Glob, GlobSet};
use jiff::{SignedDuration, Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Deserializer, de::Error};

use super::nearest;

/// Defines a value that is read from a string by a function which says what is wrong with it.
macro_rules! checked {
    ($name:ident($inner:ty), $parse:expr) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(try_from = "String")]
        pub(crate) struct $name(pub(super) $inner);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $parse(text.as_str()).map(Self)
            }
        }
    };
}

pub(super) const NEEDS_A_NAME: &str = "needs a `name` of up to 64 letters, digits, - and _";

pub(super) fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn valid(text: &str, is_valid: bool, expected: &str) -> Result<String, String> {
    if is_valid { Ok(text.to_owned()) } else { Err(format!("`{text}` is not {expected}")) }
}

checked!(Account(String), |text| valid(text, is_account(text), "a 12-digit account id"));
checked!(Region(String), |text| valid(text, is_region(text), "a region such as us-east-1"));
checked!(Reason(String), |text: &str| valid(text, !text.trim().is_empty(), "a reason: say why"));
checked!(Duration(SignedDuration), parse_duration);
checked!(Pattern(GlobSet), parse_pattern);

/// A glob for names and tag values.
pub fn parse_pattern(text: &str) -> Result<GlobSet, String> {
    // No name or tag value is longer than 256 characters, and deeply nested braces would overflow the stack.
    if text.len() > 4_000 || text.matches('{').count() > 100 {
        return Err("this pattern is longer than the limit of 4,000 bytes or 100 braces".to_owned());
    }
    // Unlike a single matcher, a set reports a pattern that is too complex rather than panicking.
    Glob::new(text).and_then(|glob| GlobSet::new([glob])).map_err(|error| error.to_string())
}
checked!(AckGroup(String), |text: &str| {
    let service = text.strip_suffix(".services.k8s.aws");
    let is_group =
        service.is_some_and(|name| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    valid(text, is_group, "an ACK API group such as s3.services.k8s.aws (no wildcards)")
});
checked!(SkippedSource(SourceName), |text: &str| {
    let skippable = || SourceName::ALL.iter().copied().filter(|source| *source != SourceName::Cluster);
    skippable().find(|source| <&str>::from(source) == text).ok_or_else(|| {
        let names = eks_vigil_core::text::one_of(skippable().map(<&str>::from), usize::MAX);
        format!("`{text}` is not a source that can be skipped: {names}")
    })
});
checked!(AddonName(String), |text: &str| {
    // Only these can be recognised when EKS does not manage them, so another name would do nothing.
    let known = eks_vigil_core::inventory::addons::well_known_names();
    match nearest(text, known) {
        Some(meant) if meant == text => Ok(text.to_owned()),
        meant => Err(format!("unknown add-on `{text}`; did you mean `{}`?", meant.unwrap_or_default())),
    }
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct ControllerName(pub(super) String);

impl TryFrom<String> for ControllerName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let expected =
            format!("a controller with a table: {}", eks_vigil_core::text::one_of(names_with_rows(), usize::MAX));
        valid(&text, names_with_rows().any(|name| name == text), &expected).map(Self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RuleId(pub(super) &'static str);

impl<'de> Deserialize<'de> for RuleId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_rule(&String::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}

/// The id of a rule, or an error that names the nearest one.
pub fn parse_rule(text: &str) -> Result<&'static str, String> {
    rules::find(text).map(|rule| rule.id).ok_or_else(|| {
        let meant = nearest(text, rules::ALL.iter().map(|rule| rule.id)).unwrap_or_default();
        format!("unknown rule `{text}`; did you mean `{meant}`?")
    })
}

/// `30m`, `4h`, `7d`, `1h 30m`. Ten years at most, so that adding it to a time cannot overflow.
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    const UNITS: [&str; 5] = ["seconds", "minutes", "hours", "days", "weeks"];
    const LONGEST: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);
    let hint = match humantime::parse_duration(text) {
        // humantime reads `M` as months, which nobody who types 30M means.
        Ok(_) if text.ends_with('M') => "write minutes as `m`".to_owned(),
        Ok(duration) => match SignedDuration::try_from(duration) {
            Ok(duration) if duration <= LONGEST => return Ok(duration),
            _ => "it is longer than ten years".to_owned(),
        },
        Err(humantime::DurationError::UnknownUnit { unit, value, .. }) if !unit.is_empty() => {
            format!("did you mean `{value} {}`?", nearest(&unit, UNITS).unwrap_or_default())
        }
        Err(_) => "write a number and a unit, such as 30m, 4h or 7d".to_owned(),
    };
    Err(format!("`{text}` is not a duration; {hint}"))
}

/// A time with an offset, or a date, which means its start in UTC. Quoted or not.
pub(super) fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let midnight = || {
        let date = text.parse::<Date>().ok().filter(|date| date.to_string() == text)?;
        Some(date.to_zoned(TimeZone::UTC).ok()?.timestamp())
    };
    let expected = || format!("`{text}` is not a date such as 2027-01-31 or a time such as 2027-01-31T09:00:00Z");
    text.parse().ok().or_else(midnight).ok_or_else(|| D::Error::custom(expected()))
}

pub(super) fn accounts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(distinct(Vec::<Account>::deserialize(deserializer)?.into_iter().map(|account| account.0)))
}

pub(super) fn regions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(distinct(Vec::<Region>::deserialize(deserializer)?.into_iter().map(|region| region.0)))
}

fn distinct(values: impl Iterator<Item = String>) -> Vec<String> {
    values.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

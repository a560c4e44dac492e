//! Lays out along one axis when AWS will upgrade each cluster unasked.

use std::collections::BTreeMap;

use eks_vigil_core::{Minor, text};
use jiff::{SignedDuration, Timestamp, civil, tz::TimeZone};

use super::Cluster;

/// Room before today and after the last date.
const MARGIN: SignedDuration = SignedDuration::from_hours(45 * 24);

/// Positions and widths are percentages of the axis.
pub(super) struct Timeline {
    pub(super) today: f64,
    pub(super) ticks: Vec<(f64, String)>,
    /// The nearest forced upgrade first.
    pub(super) rows: Vec<Row>,
}

/// The clusters of one minor and one upgrade policy.
pub(super) struct Row {
    pub(super) minor: Minor,
    pub(super) policy: &'static str,
    /// The id of each one's card, and its name.
    pub(super) clusters: Vec<(String, String)>,
    pub(super) standard: Deadline,
    pub(super) forced: Deadline,
}

pub(super) struct Deadline {
    pub(super) at: f64,
    pub(super) date: String,
    /// "in 86 days" or "passed".
    pub(super) distance: String,
}

impl Timeline {
    /// `None` when no cluster's dates are known.
    pub(super) fn new(clusters: &[Cluster], now: Timestamp) -> Option<Self> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for Cluster { it, id, .. } in clusters {
            if let (Some(minor), Some(standard), Some(forced)) =
                (it.version, it.support.standard_ends, it.support.forced_upgrade)
            {
                groups.entry((forced, standard, minor)).or_default().push((id.clone(), text::one_line(&it.name)));
            }
        }
        let last = groups.keys().map(|&(forced, standard, _)| standard.max(forced)).max()?.max(now);
        let (start, end) = (now.checked_sub(MARGIN).ok()?, last.checked_add(MARGIN).ok()?);
        let position = |time: Timestamp| {
            (time.duration_since(start).div_duration_f64(end.duration_since(start)) * 1000.0).round().clamp(0.0, 1000.0)
                / 10.0
        };
        let deadline = |time: Timestamp| Deadline {
            at: position(time),
            date: text::date(time),
            distance: if time > now { format!("in {}", text::span(time.duration_since(now))) } else { "passed".into() },
        };
        let rows = groups.into_iter().map(|((forced, standard, minor), clusters)| Row {
            minor,
            policy: if forced == standard { "standard support only" } else { "with extended support" },
            clusters,
            standard: deadline(standard),
            forced: deadline(forced),
        });

        let today = position(now);
        let ticks = half_years(now).map(|time| (position(time), time.strftime("%b %Y").to_string()));
        // A label too near either end, or today's, would collide.
        let ticks = ticks.filter(|(at, _)| (today + 9.0..94.0).contains(at)).collect();
        Some(Self { today, ticks, rows: rows.collect() })
    }
}

/// Each January and July from this year on, for longer than AWS supports any version.
fn half_years(now: Timestamp) -> impl Iterator<Item = Timestamp> {
    let year = TimeZone::UTC.to_datetime(now).year();
    let dates = (year..year + 4).flat_map(|year| [1, 7].map(|month| civil::Date::new(year, month, 1)));
    dates.filter_map(|date| TimeZone::UTC.to_timestamp(date.ok()?.into()).ok())
}

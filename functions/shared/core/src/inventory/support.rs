//! When AWS's support for a cluster's minor ends.

use jiff::Timestamp;
use serde::Serialize;

/// A forced upgrade that is this near comes before warnings.
pub const NEAR_DAYS: i64 = 90;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Support {
    pub standard_ends: Option<Timestamp>,
    pub extended_ends: Option<Timestamp>,
    /// When AWS may upgrade the control plane unasked: one of the two, by the cluster's upgrade policy.
    pub forced_upgrade: Option<Timestamp>,
    /// Whole days, and zero once it is due.
    pub days_to_forced_upgrade: Option<i64>,
}

impl Support {
    pub fn is_near(&self) -> bool {
        self.days_to_forced_upgrade.is_some_and(|days| days <= NEAR_DAYS)
    }

    /// Neither a forced upgrade nor the start of extended support's price is near.
    pub(crate) fn is_distant(&self) -> bool {
        const MONTH: i64 = 30;
        let gap =
            self.forced_upgrade.zip(self.standard_ends).map(|(forced, end)| forced.duration_since(end).as_hours() / 24);
        let days_of_standard = self.days_to_forced_upgrade.zip(gap).map(|(days, gap)| days - gap);
        !self.is_near() && days_of_standard.is_some_and(|days| !(0..=MONTH).contains(&days))
    }

    /// A cluster that declines extended support is upgraded instead.
    pub(crate) fn is_extended_by(&self, time: Timestamp) -> bool {
        self.standard_ends.is_some_and(|end| end <= time) && self.forced_upgrade != self.standard_ends
    }
}

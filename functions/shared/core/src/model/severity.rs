//! How much a finding matters.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "kebab-case", const_into_str)]
pub enum Severity {
    /// Shown, and by default never sent.
    #[default]
    Info,
    /// Worth a ticket.
    Warning,
    /// Worth waking someone.
    Critical,
}

//! The forms that a report can take.

mod cluster_text;
mod csv;
mod html;
mod junit;
mod markdown;
mod prometheus;
mod summary;
mod table;
pub mod terminal;

use clap::ValueEnum;
use eks_vigil_core::Report;

pub use self::table::fleet_table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Csv,
    Junit,
    Html,
    Prometheus,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// For the table, which is also the only form that holds styles.
    pub width: usize,
    /// The table and Markdown leave out each cluster's findings.
    pub summary_only: bool,
}

impl Layout {
    pub const FILE: Self = Self { width: 100, summary_only: false };
}

impl Format {
    pub fn render(self, report: &Report, layout: Layout) -> anyhow::Result<String> {
        Ok(match self {
            Self::Table => table::render(report, layout),
            Self::Json => json(report)?,
            Self::Markdown => markdown::render(report, layout.summary_only),
            Self::Csv => csv::render(report)?,
            Self::Junit => junit::render(report)?,
            Self::Prometheus => prometheus::render(report),
            Self::Html => html::render(report)?,
        })
    }
}

/// serde escapes only the controls that JSON requires, which leaves some that a terminal obeys.
fn json(report: &Report) -> serde_json::Result<String> {
    let json = serde_json::to_string_pretty(report)?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars().chain(['\n']) {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    Ok(escaped)
}

//! The forms that a report can take.

mod cluster_text;
mod csv;
mod html;
mod json;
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

type Pieces<'a> = Box<dyn Iterator<Item = anyhow::Result<String>> + Send + 'a>;

impl Format {
    pub fn render(self, report: &Report, layout: Layout) -> anyhow::Result<String> {
        self.pieces(report, layout).collect()
    }

    /// JSON and CSV come a cluster at a time. Only they and HTML take clusters that are packed.
    pub fn pieces(self, report: &Report, layout: Layout) -> Pieces<'_> {
        let whole = match self {
            Self::Json => return json::pieces(report),
            Self::Csv => return csv::pieces(report),
            Self::Table => Ok(table::render(report, layout)),
            Self::Markdown => Ok(markdown::render(report, layout.summary_only)),
            Self::Junit => junit::render(report),
            Self::Prometheus => Ok(prometheus::render(report)),
            Self::Html => html::render(report),
        };
        Box::new(std::iter::once(whole))
    }
}

//! The lists in a message.

use eks_vigil_core::fix::FixStep;

pub(super) struct Section {
    pub(super) title: String,
    pub(super) items: Vec<Item>,
    /// What the stored message had no room for.
    pub(super) left_out: Tally,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) all: usize,
    pub(super) critical: usize,
}

pub(super) struct Item {
    /// The severity of something open, or how something closed.
    pub(super) label: Option<String>,
    pub(super) heading: String,
    pub(super) details: Vec<String>,
    pub(super) fix: Vec<FixStep>,
    pub(super) stands_for: Tally,
    /// The stored message had no room for its details.
    pub(super) bare: bool,
}

impl Section {
    pub(super) fn new(title: &str, items: Vec<Item>) -> Self {
        Self { title: title.to_owned(), items, left_out: Tally::default() }
    }
}

impl Item {
    pub(super) fn line(heading: String) -> Self {
        let stands_for = Tally { all: 1, critical: 0 };
        Self { label: None, heading, details: Vec::new(), fix: Vec::new(), stands_for, bare: false }
    }
}

//! Turns saved `aws eks` and `kubectl` output into snapshots, and writes and reads those of `scan --save`.
//!
//! `files` finds and decodes, `text` splits a file into pieces, `recognise` knows each piece by its content, `group`
//! gives each document to a cluster, and `assemble` joins one cluster's documents.

mod advice;
mod assemble;
mod document;
mod files;
#[cfg(test)]
mod fuzz;
mod group;

mod limits;
#[cfg(test)]
mod live_tests;
mod recognise;
mod snapshots;
mod text;

use std::{io, path::PathBuf};

use eks_vigil_collect::saved::Conflict;
use eks_vigil_core::{ReportError, Snapshot, text::some_of};
use jiff::Timestamp;

pub(crate) use self::snapshots::SnapshotDir;
use self::{files::Input, group::Placed, limits::Exceeded, snapshots::Stored};

#[derive(Debug, Default)]
pub(crate) struct Saved {
    pub(crate) snapshots: Vec<Snapshot>,
    pub(crate) errors: Vec<ReportError>,
    /// When the snapshots were taken, if they all come from one scan.
    pub(crate) scanned_at: Option<Timestamp>,
    /// For each that `scan --save` wrote, by its position in `snapshots`.
    pub(crate) scan_times: std::collections::BTreeMap<usize, Timestamp>,
    pub(crate) newest_scan: Option<Timestamp>,
    /// For stderr: the files that were left out, and the like.
    pub(crate) remarks: Vec<String>,
    /// Some file holds output of `aws` or `kubectl` in a form that is not read.
    pub(crate) has_unread_output: bool,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read {file}")]
    Unreadable { file: String, source: io::Error },
    #[error("{file} {exceeded}")]
    Limit { file: String, exceeded: Exceeded },
    #[error(
        "cannot tell which cluster {file} belongs to: it names none, and could be of {clusters}. \
         Put each cluster's files in a folder of its own"
    )]
    Ambiguous { file: String, clusters: String },
    #[error(transparent)]
    Conflict(#[from] Conflict),
    #[error("{first} and {second} both hold {cluster}, and a snapshot is never joined with other files: give only one")]
    Repeated { first: String, second: String, cluster: String },
    #[error(
        "{file} has snapshot format {version}, and this release reads format {}: upgrade eks-vigil",
        eks_vigil_core::snapshot::FILE_VERSION
    )]
    NewerFormat { file: String, version: u64 },
    #[error("{file} is not a valid snapshot")]
    BadSnapshot { file: String, source: serde_json::Error },
    #[error("{folder} already holds a saved scan: give --save a new folder, or remove the old one")]
    AlreadySaved { folder: String },
    #[error("cannot write {file}")]
    Unwritable { file: String, source: io::Error },
}

/// `paths` are files, folders, or `-` for standard input.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Saved, Error> {
    let inputs = files::find(paths)?;
    let mut gathered = Recognised::default();
    for input in &inputs {
        // Only one file's text is in memory at a time.
        gathered.add(input, input.read()?.as_deref())?;
    }
    gathered.finish()
}

#[derive(Default)]
struct Recognised<'a> {
    documents: Vec<Placed<'a>>,
    stored: Stored<'a>,
    problems: Vec<String>,
    unrelated: Vec<String>,
    remarks: Vec<String>,
    has_unread_output: bool,
}

impl<'a> Recognised<'a> {
    fn add(&mut self, input: &'a Input, text: Option<&str>) -> Result<(), Error> {
        let file = &input.label;
        let Some(text) = text else {
            self.unrelated.push(format!("{file} (not text)"));
            return Ok(());
        };
        let contents = recognise::read(text).map_err(|exceeded| Error::Limit { file: file.clone(), exceeded })?;
        let unused = some_of(&contents.unused, 3);
        if text.trim().is_empty() && input.is_meant() {
            self.problems.push(format!("{file} is empty: the command that wrote it may have failed"));
        } else if contents.is_empty() {
            self.unrelated.push(match (&contents.unplaced_damage, unused.as_str()) {
                (Some(damage), _) => format!("{file} (which {damage})"),
                (None, "") => file.clone(),
                (None, unused) => format!("{file} ({unused})"),
            });
        } else if !unused.is_empty() {
            self.remarks.push(format!("skipped part of {file} ({unused}): no rule uses it"));
        }
        self.has_unread_output |= contents.has_unread_output;
        if contents.has_replaced_characters {
            self.remarks.push(format!("{file} is not UTF-8, so some characters in it were replaced by \u{fffd}"));
        }
        self.problems.extend(contents.problems.iter().map(|problem| format!("{file} {problem}")));
        self.documents.extend(contents.documents.into_iter().map(|document| Placed { document, input }));
        contents.stored.iter().try_for_each(|json| self.stored.add(input, json))
    }

    fn finish(mut self) -> Result<Saved, Error> {
        let mut saved = Saved { remarks: self.remarks, has_unread_output: self.has_unread_output, ..Saved::default() };
        if !self.unrelated.is_empty() {
            let files = some_of(&self.unrelated, 10);
            saved.remarks.push(format!("skipped {files}: no output of `aws eks` or `kubectl` that a rule uses"));
        }
        let groups = group::by_cluster(&self.documents)?;
        if groups.is_empty() {
            saved.remarks.extend(advice::without_a_cluster(&self.documents));
        }
        for group in &groups {
            self.stored.refuse_second_copy(group)?;
            let snapshot = assemble::snapshot(group)?;
            self.problems.extend(advice::unjudged(&snapshot));
            saved.snapshots.push(snapshot);
        }
        self.stored.finish(&mut saved);
        let error = |message| ReportError { account: None, region: None, message };
        saved.errors.extend(self.problems.into_iter().map(error));
        Ok(saved)
    }
}

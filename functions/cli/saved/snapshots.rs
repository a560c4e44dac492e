//! The files of `scan --save`: one for each cluster, and one for the scan, which is written last.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use eks_vigil_core::snapshot::{FILE_FORMAT, FILE_SUFFIX, FILE_VERSION, SnapshotFile};
use eks_vigil_core::{ReportError, Snapshot, text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{Input, Route};
use super::group::ClusterFiles;
use super::{Error, Saved};

const SCAN_FORMAT: &str = "eks-vigil-scan";

pub(super) fn is_ours(format: &str) -> bool {
    format == FILE_FORMAT || format == SCAN_FORMAT
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScanFile {
    format: String,
    version: u64,
    scanned_at: Timestamp,
    /// The ARN, or else the name, of each cluster that was saved.
    clusters: BTreeSet<String>,
    errors: Vec<ReportError>,
}

fn identity(snapshot: &Snapshot) -> String {
    snapshot.id.as_ref().map_or_else(|| snapshot.name.clone(), ToString::to_string)
}

/// A folder that one scan is being saved to.
#[derive(Debug)]
pub(crate) struct SnapshotDir {
    folder: PathBuf,
    scanned_at: Timestamp,
    clusters: BTreeSet<String>,
    stems: BTreeSet<String>,
}

impl SnapshotDir {
    /// Call it before scanning: it refuses a folder that holds an earlier scan.
    pub(crate) fn create(folder: &Path, scanned_at: Timestamp) -> Result<Self, Error> {
        let unwritable = |source| Error::Unwritable { file: folder.display().to_string(), source };
        fs::create_dir_all(folder).map_err(unwritable)?;
        for entry in fs::read_dir(folder).map_err(unwritable)? {
            if entry.map_err(unwritable)?.file_name().to_string_lossy().ends_with(FILE_SUFFIX) {
                return Err(Error::AlreadySaved { folder: folder.display().to_string() });
            }
        }
        Ok(Self { folder: folder.to_owned(), scanned_at, clusters: BTreeSet::new(), stems: ["scan".into()].into() })
    }

    pub(crate) fn write(&mut self, snapshot: &Snapshot) -> Result<(), Error> {
        let wanted = match &snapshot.id {
            Some(id) => format!("{}.{}.{}", id.name(), id.region(), id.account()),
            // A kubeconfig context can be named anything.
            None => snapshot
                .name
                .chars()
                .take(100)
                .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
                .collect(),
        };
        // Some file systems ignore case.
        let mut stems = std::iter::once(wanted.clone()).chain((2_u32..).map(|number| format!("{wanted}-{number}")));
        let stem =
            stems.find(|stem| !stem.is_empty() && self.stems.insert(stem.to_lowercase())).unwrap_or(wanted.clone());
        self.clusters.insert(identity(snapshot));
        self.save(&stem, &SnapshotFile::new(snapshot, self.scanned_at))
    }

    /// Until this is called, `check` reports the folder as an unfinished scan.
    pub(crate) fn finish(self, errors: &[ReportError]) -> Result<(), Error> {
        let (scanned_at, clusters, errors) = (self.scanned_at, self.clusters.clone(), errors.to_vec());
        self.save("scan", &ScanFile { format: SCAN_FORMAT.into(), version: FILE_VERSION, scanned_at, clusters, errors })
    }

    fn save(&self, stem: &str, content: &impl Serialize) -> Result<(), Error> {
        let path = self.folder.join(format!("{stem}{FILE_SUFFIX}"));
        let write = || -> io::Result<()> {
            let mut file = BufWriter::new(File::create_new(&path)?);
            serde_json::to_writer_pretty(&mut file, content)?;
            writeln!(file)?;
            file.flush()
        };
        write().map_err(|source| Error::Unwritable { file: path.display().to_string(), source })
    }
}

/// The files of `scan --save` that `check` was given.
#[derive(Default)]
pub(super) struct Stored<'a> {
    clusters: BTreeMap<String, (&'a Input, SnapshotFile<Snapshot>)>,
    scans: Vec<(&'a Input, ScanFile)>,
}

impl<'a> Stored<'a> {
    pub(super) fn add(&mut self, input: &'a Input, json: &str) -> Result<(), Error> {
        let bad = |source| Error::BadSnapshot { file: input.label.clone(), source };
        let Header { format, version } = serde_json::from_str(json).map_err(bad)?;
        if version > FILE_VERSION {
            return Err(Error::NewerFormat { file: input.label.clone(), version });
        }
        if format == SCAN_FORMAT {
            self.scans.push((input, serde_json::from_str(json).map_err(bad)?));
            return Ok(());
        }
        let file: SnapshotFile<Snapshot> = serde_json::from_str(json).map_err(bad)?;
        let cluster = identity(&file.snapshot);
        self.refuse(&cluster, input)?;
        self.clusters.insert(cluster, (input, file));
        Ok(())
    }

    /// A snapshot is whole in itself, and is never joined with other files.
    pub(super) fn refuse_second_copy(&self, group: &ClusterFiles) -> Result<(), Error> {
        group.id.iter().zip(&group.documents).try_for_each(|(id, placed)| self.refuse(&id.to_string(), placed.input))
    }

    fn refuse(&self, cluster: &str, second: &Input) -> Result<(), Error> {
        self.clusters.get(cluster).map_or(Ok(()), |(first, _)| {
            Err(Error::Repeated {
                first: first.label.clone(),
                second: second.label.clone(),
                cluster: text::one_line(cluster),
            })
        })
    }

    pub(super) fn finish(self, saved: &mut Saved) {
        let error = |message| ReportError { account: None, region: None, message };
        for (input, scan) in &self.scans {
            let is_here =
                |cluster: &&String| self.clusters.get(*cluster).is_some_and(|(_, it)| it.scanned_at == scan.scanned_at);
            let lost = scan.clusters.iter().filter(|cluster| !is_here(cluster)).map(|cluster| text::one_line(cluster));
            saved.errors.extend(
                lost.map(|cluster| error(format!("{} lists {cluster}, whose snapshot is missing", input.label))),
            );
            saved.errors.extend(scan.errors.iter().cloned());
        }
        // One snapshot may be given on its own. A folder without its scan file may lack whole accounts.
        let finished: BTreeSet<_> = self.scans.iter().map(|(_, scan)| scan.scanned_at).collect();
        let mut orphans = self
            .clusters
            .values()
            .filter(|(input, it)| input.route == Route::InFolder && !finished.contains(&it.scanned_at));
        saved.errors.extend(orphans.next().map(|(input, _)| {
            error(format!(
                "{} has no scan{FILE_SUFFIX} of the same time: that scan did not finish, or was copied in part",
                input.label
            ))
        }));
        let times: BTreeSet<_> = self.clusters.values().map(|(_, it)| it.scanned_at).chain(finished).collect();
        saved.newest_scan = times.last().copied();
        match (times.first(), times.last()) {
            (Some(oldest), Some(newest)) if oldest != newest => {
                saved.remarks.push(format!("the snapshots come from {} scans, from {oldest} to {newest}", times.len()));
            }
            (time, _) => saved.scanned_at = if saved.snapshots.is_empty() { time.copied() } else { None },
        }
        for (_, file) in self.clusters.into_values() {
            saved.scan_times.insert(saved.snapshots.len(), file.scanned_at);
            saved.snapshots.push(file.snapshot);
        }
    }
}

//! Joins one cluster's documents into a snapshot.

use eks_vigil_collect::saved::{Conflict, Files};
use eks_vigil_collect::sources;
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::{Cause, Failure, SourceName, State};
use eks_vigil_core::{Snapshot, text};

use super::advice;
use super::document::{Content, OwningCluster};
use super::group::{ClusterFiles, Placed};

pub(super) fn snapshot(group: &ClusterFiles) -> Result<Snapshot, Conflict> {
    let documents = || group.documents.iter().copied();
    let files = Files(documents().filter_map(|it| Some((it.input.label.as_str(), it.document.part()?))).collect());
    let notes = documents().filter_map(remark).chain(documents().filter_map(|placed| foreign_nodes(group, placed)));
    let mut snapshot = Snapshot {
        name: group.name.clone(),
        id: group.id.clone(),
        notes: notes.collect(),
        is_from_files: true,
        ..Snapshot::default()
    };
    for (source, declaration) in sources::all() {
        snapshot.reset(source, state(group, &files, source));
        (declaration.join)(&files, &mut snapshot)?;
    }
    snapshot.notes.extend(advice::notes(group, &snapshot));
    Ok(snapshot)
}

/// A source is `failed` when any file of it is damaged or partial, `ok` when a complete listing of it was saved, and
/// otherwise `off`, though what a lone object shows is kept.
fn state(group: &ClusterFiles, files: &Files, source: SourceName) -> State {
    let fault = |placed: &&Placed| match &placed.document.content {
        Content::Fault(of, reason) if *of == source => Some(format!("{} {reason}", placed.input.label)),
        _ => None,
    };
    let faults: Vec<_> = group.documents.iter().filter_map(fault).collect();
    if !faults.is_empty() {
        State::Failed(Failure::new(Cause::BadFile, text::some_of(faults, 3)))
    } else if files.complete(source).next().is_some() {
        State::Ok
    } else {
        State::Off
    }
}

fn remark(placed: &Placed) -> Option<Fix> {
    let Content::Remark(remark) = &placed.document.content else { return None };
    Some(Fix::new(format!("{} {remark}.", placed.input.label)))
}

fn foreign_nodes(group: &ClusterFiles, placed: &Placed) -> Option<Fix> {
    let OwningCluster::Hint(name) = &placed.document.owner else { return None };
    let is_foreign =
        !group.is_nameless && *name != group.name && placed.document.part()?.source == Some(SourceName::Nodes);
    let file = &placed.input.label;
    is_foreign.then(|| {
        Fix::new(format!("The nodes in {file} were taken as this cluster's, but eksctl labelled them for {name}."))
    })
}

//! Gives each document to a cluster.
//!
//! A document that names its cluster goes there. Any other goes to the nearest cluster: in its own file, then in its
//! folder, then below that folder, and so on upwards. Two clusters at the same distance are an error.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use eks_vigil_core::snapshot::{Provider, SourceName};
use eks_vigil_core::{ClusterId, text};

use super::Error;
use super::document::{Document, OwningCluster};
use super::files::{Input, Route};

#[derive(Debug)]
pub(super) struct Placed<'a> {
    pub(super) document: Document,
    pub(super) input: &'a Input,
}

#[derive(Debug)]
pub(super) struct ClusterFiles<'a> {
    pub(super) name: String,
    /// No document names the cluster, so it goes by the name of its folder or file.
    pub(super) is_nameless: bool,
    pub(super) id: Option<ClusterId>,
    /// Of the documents that it shares with other clusters, the nearest come first.
    pub(super) documents: Vec<&'a Placed<'a>>,
}

pub(super) fn by_cluster<'a>(documents: &'a [Placed<'a>]) -> Result<Vec<ClusterFiles<'a>>, Error> {
    let (mut shared, own): (Vec<_>, Vec<_>) = documents.iter().partition(|placed| placed.document.is_shared());
    let mut map = Map::default();
    let rest = map.place_by_id(own);
    let rest = map.place_by_name(rest)?;
    let rest = map.place_nameless_clusters(rest);
    let rest = if map.groups.is_empty() { map.place_undescribed_clusters(rest) } else { rest };
    for placed in rest {
        map.place_nearest(placed)?;
    }
    shared.sort_by_key(|placed| std::cmp::Reverse(placed.input.place.components().count()));
    for placed in shared {
        let nearest = placed.input.folder().ancestors().find_map(|folder| map.below.get(folder));
        let everyone = || (0..map.groups.len()).collect();
        for index in nearest.cloned().unwrap_or_else(everyone) {
            map.add(index, placed);
        }
    }
    Ok(map.groups)
}

/// The groups, and where each one's identifying documents lie. A group is known by its position.
#[derive(Default)]
struct Map<'a> {
    groups: Vec<ClusterFiles<'a>>,
    /// By file, and by the folder that the file is directly in.
    beside: HashMap<&'a Path, BTreeSet<usize>>,
    /// By every folder above the file.
    below: HashMap<&'a Path, BTreeSet<usize>>,
    nameless: HashMap<&'a Path, usize>,
}

impl<'a> Map<'a> {
    fn open(&mut self, name: &str, id: Option<&ClusterId>, is_nameless: bool) -> usize {
        self.groups.push(ClusterFiles { name: name.to_owned(), is_nameless, id: id.cloned(), documents: Vec::new() });
        self.groups.len() - 1
    }

    fn add(&mut self, index: usize, placed: &'a Placed<'a>) {
        if let Some(group) = self.groups.get_mut(index) {
            group.documents.push(placed);
        }
    }

    /// Adds a document that shows where its cluster's files are.
    fn anchor(&mut self, index: usize, placed: &'a Placed<'a>) {
        self.add(index, placed);
        for place in [&placed.input.place, placed.input.folder()] {
            self.beside.entry(place).or_default().insert(index);
        }
        for folder in placed.input.folder().ancestors() {
            self.below.entry(folder).or_default().insert(index);
        }
    }

    fn place_by_id(&mut self, mut documents: Vec<&'a Placed<'a>>) -> Vec<&'a Placed<'a>> {
        let mut by_id = BTreeMap::new();
        documents.retain(|placed| {
            let OwningCluster::Id(id) = &placed.document.owner else { return true };
            let index = *by_id.entry(id).or_insert_with(|| self.open(id.name(), Some(id), false));
            self.anchor(index, placed);
            false
        });
        documents
    }

    fn place_by_name(&mut self, documents: Vec<&'a Placed<'a>>) -> Result<Vec<&'a Placed<'a>>, Error> {
        let mut by_name: HashMap<String, BTreeSet<usize>> = HashMap::new();
        for (index, group) in self.groups.iter().enumerate() {
            by_name.entry(group.name.clone()).or_default().insert(index);
        }
        let mut rest = Vec::new();
        for placed in documents {
            let OwningCluster::Name(name) = &placed.document.owner else {
                rest.push(placed);
                continue;
            };
            // One name can be a cluster in each of several regions.
            let namesakes = by_name.entry(name.clone()).or_insert_with(|| [self.open(name, None, false)].into());
            let mut near = self.outwards(placed.input).map(|groups| groups & namesakes);
            let nearest = near.find(|groups| !groups.is_empty());
            drop(near);
            let index = self.only(nearest.as_ref().unwrap_or(namesakes), placed)?;
            self.anchor(index, placed);
        }
        Ok(rest)
    }

    /// `kubectl version` or a failed `describe-cluster` stands for a cluster, unless one is named in the same folder.
    fn place_nameless_clusters(&mut self, documents: Vec<&'a Placed<'a>>) -> Vec<&'a Placed<'a>> {
        let (clusters, rest): (Vec<_>, Vec<_>) = documents.into_iter().partition(|placed| {
            placed.document.content.source() == Some(SourceName::Cluster)
                && !self.beside.contains_key(placed.input.folder())
        });
        let mut files: HashMap<&Path, BTreeSet<&Path>> = HashMap::new();
        for Placed { input, .. } in clusters
            .iter()
            .filter(|it| it.document.part().is_some_and(|part| part.data.provider == Provider::Kubernetes))
        {
            files.entry(input.folder()).or_default().insert(&input.place);
        }
        let with_more: BTreeSet<&Path> = rest.iter().map(|placed| &*placed.input.place).collect();
        for placed in clusters {
            let Placed { input, .. } = placed;
            let shares_folder = files.get(input.folder()).is_some_and(|files| files.len() > 1);
            let is_whole_cluster = input.route != Route::Stdin && with_more.contains(&*input.place);
            self.place_in_own(if shares_folder || is_whole_cluster { &input.place } else { input.folder() }, placed);
        }
        rest
    }

    /// With no cluster described at all, a folder that lists nodes stands for one. Failing that, all the files do.
    fn place_undescribed_clusters(&mut self, mut documents: Vec<&'a Placed<'a>>) -> Vec<&'a Placed<'a>> {
        for placed in documents.extract_if(.., |it| it.document.content.source() == Some(SourceName::Nodes)) {
            self.place_in_own(placed.input.folder(), placed);
        }
        let holds_all = |folder: &&Path| documents.iter().all(|it| it.input.place.starts_with(folder));
        let first = documents.first().filter(|_| self.groups.is_empty()).map(|it| it.input.folder());
        let Some(first) = first else { return documents };
        let common = first.ancestors().find(holds_all).unwrap_or(first);
        documents.into_iter().for_each(|placed| self.place_in_own(common, placed));
        Vec::new()
    }

    fn place_in_own(&mut self, place: &'a Path, placed: &'a Placed<'a>) {
        let name = if place == placed.input.place { place.file_stem() } else { place.file_name() };
        let name = text::one_line(&name.map_or("cluster".into(), |name| name.to_string_lossy()));
        let index = self.nameless.get(place).copied().unwrap_or_else(|| self.open(&name, None, true));
        self.nameless.insert(place, index);
        self.anchor(index, placed);
    }

    fn place_nearest(&mut self, placed: &'a Placed<'a>) -> Result<(), Error> {
        let mut nearest =
            self.outwards(placed.input).next().cloned().unwrap_or_else(|| (0..self.groups.len()).collect());
        if let OwningCluster::Hint(name) = &placed.document.owner {
            let is_named = |index: &usize| self.groups.get(*index).is_some_and(|group| group.name == *name);
            if nearest.iter().any(is_named) {
                nearest.retain(is_named);
            }
        }
        self.add(self.only(&nearest, placed)?, placed);
        Ok(())
    }

    /// The groups at each distance from a file, nearest first.
    fn outwards<'s>(&'s self, input: &'a Input) -> impl Iterator<Item = &'s BTreeSet<usize>> {
        input.place.ancestors().flat_map(|place| [self.beside.get(place), self.below.get(place)]).flatten()
    }

    fn only(&self, candidates: &BTreeSet<usize>, placed: &Placed) -> Result<usize, Error> {
        if let (Some(only), 1) = (candidates.first(), candidates.len()) {
            return Ok(*only);
        }
        let groups = candidates.iter().filter_map(|index| self.groups.get(*index));
        let names =
            groups.map(|group| group.id.as_ref().map_or_else(|| text::one_line(&group.name), ClusterId::to_string));
        Err(Error::Ambiguous { file: placed.input.label.clone(), clusters: text::one_of(names, 3) })
    }
}

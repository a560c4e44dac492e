//! Groups nodes into pools, and joins each managed node group to its nodes.

use std::collections::BTreeMap;

use crate::snapshot::{Instance, Node, Nodegroup, State};
use crate::{History, Minor, PoolId, Snapshot};

#[derive(Clone, Debug)]
pub(crate) struct Pool<'a> {
    pub(crate) id: PoolId,
    /// The nodes that were seen, by name.
    pub(crate) nodes: Vec<&'a Node>,
    /// What EKS says about it, if it is a managed node group and was described.
    pub(crate) group: Option<&'a Nodegroup>,
    /// What EC2 shows of it, when none of its nodes was seen and the node list is not whole.
    pub(crate) instances: Vec<&'a Instance>,
    /// Its nodes have a node group's label, but EKS lists no such group.
    pub(crate) is_unlisted: bool,
    /// Its kubelets lately showed that the version which EKS reports is not theirs.
    is_misreported: bool,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolSummary {
    pub name: PoolId,
    /// The nodes that were seen, and how many of them run each kubelet minor.
    pub nodes: usize,
    pub versions: BTreeMap<String, usize>,
    /// When no node was seen: how many instances have an AMI for each minor.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub ami_versions: BTreeMap<String, usize>,
    /// What EKS reports for a managed node group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported_version: Option<Minor>,
}

pub(crate) fn group<'a>(snapshot: &'a Snapshot, history: &History) -> Vec<Pool<'a>> {
    let mut members: BTreeMap<PoolId, Vec<&Node>> =
        snapshot.nodegroups.data.keys().map(|name| (PoolId::Nodegroup(name.clone()), Vec::new())).collect();
    for node in &snapshot.nodes.data {
        members.entry(node.pool.clone().unwrap_or(PoolId::Unlabelled)).or_default().push(node);
    }
    let mut instances = BTreeMap::<_, Vec<_>>::new();
    let remembered = history.kubelets.as_ref().filter(|_| snapshot.nodes.state.failure().is_some());
    let kubelets = |pool: &PoolId| Some(remembered?.get(pool).map_or(&[][..], Vec::as_slice));
    let is_refuted = |instance: &Instance| {
        kubelets(&instance.pool).zip(instance.minor()).is_some_and(|(minors, minor)| !minors.contains(&minor))
    };
    for instance in snapshot.instances.data.iter().filter(|it| snapshot.nodes.state != State::Ok && !is_refuted(it)) {
        if members.entry(instance.pool.clone()).or_default().is_empty() {
            instances.entry(&instance.pool).or_default().push(instance);
        }
    }
    let described = |id: &PoolId| match id {
        PoolId::Nodegroup(name) => snapshot.nodegroups.data.get(name)?.data.as_ref(),
        _ => None,
    };
    members
        .into_iter()
        .map(|(id, mut nodes)| {
            nodes.sort_by_key(|node| &node.name);
            let group = described(&id);
            let claims = kubelets(&id).zip(group.and_then(|group| group.version));
            let is_misreported =
                claims.is_some_and(|(minors, reported)| !minors.is_empty() && !minors.contains(&reported));
            let listed = snapshot.nodegroups.complete();
            let is_unlisted =
                matches!((&id, listed), (PoolId::Nodegroup(name), Some(groups)) if !groups.contains_key(name));
            Pool { group, is_unlisted, instances: instances.remove(&id).unwrap_or_default(), is_misreported, id, nodes }
        })
        .collect()
}

fn count(minors: impl Iterator<Item = Option<Minor>>) -> BTreeMap<Option<Minor>, usize> {
    let mut counts = BTreeMap::new();
    minors.for_each(|minor| *counts.entry(minor).or_default() += 1);
    counts
}

impl Pool<'_> {
    /// For a NodePool that has no nodes.
    pub(crate) fn empty(id: PoolId) -> Self {
        Self { id, nodes: Vec::new(), group: None, instances: Vec::new(), is_unlisted: false, is_misreported: false }
    }

    /// How many nodes run each minor. `None` counts the kubelet versions that could not be read.
    pub(crate) fn kubelets(&self) -> BTreeMap<Option<Minor>, usize> {
        count(self.nodes.iter().map(|node| node.kubelet()))
    }

    /// How many instances have an AMI for each minor. `None` counts the AMIs whose names do not say.
    pub(crate) fn images(&self) -> BTreeMap<Option<Minor>, usize> {
        count(self.instances.iter().map(|instance| instance.minor()))
    }

    pub(crate) fn goes_by_images(&self) -> bool {
        self.instances.iter().any(|instance| instance.minor().is_some())
    }

    /// The minors that it runs, oldest first: its kubelets', or else its AMIs', or else what EKS reports.
    pub(crate) fn minors(&self) -> Vec<Minor> {
        if !self.nodes.is_empty() {
            self.kubelets().into_keys().flatten().collect()
        } else if self.goes_by_images() {
            self.images().into_keys().flatten().collect()
        } else if self.is_misreported {
            Vec::new()
        } else {
            self.group.and_then(|group| group.version).into_iter().collect()
        }
    }

    pub(crate) fn is_managed(&self) -> bool {
        matches!(self.id, PoolId::Nodegroup(_)) && !self.is_unlisted
    }

    pub(crate) fn ami_type(&self) -> Option<&str> {
        self.group?.ami_type.as_deref()
    }

    pub(crate) fn has_custom_ami(&self) -> bool {
        self.ami_type() == Some("CUSTOM")
    }

    /// AWS chooses the OS and the kubelet.
    pub(crate) fn is_run_by_aws(&self) -> bool {
        matches!(self.id, PoolId::Fargate | PoolId::Auto(_))
    }

    pub(crate) fn nodes_on_amazon_linux_2(&self) -> usize {
        let is_al2 =
            |os: &str| os.strip_prefix("Amazon Linux 2").is_some_and(|rest| !rest.starts_with(char::is_numeric));
        self.nodes.iter().filter(|node| is_al2(&node.os_image)).count()
    }

    /// By its nodes where their OS is known, and otherwise by its AMIs or their type.
    pub(crate) fn runs_amazon_linux_2(&self) -> bool {
        if self.nodes.iter().any(|node| !node.os_image.is_empty()) {
            !self.is_run_by_aws() && self.nodes_on_amazon_linux_2() > 0
        } else {
            self.instances.iter().any(|it| it.runs_amazon_linux_2())
                || self.ami_type().is_some_and(|ami| ami.starts_with("AL2_"))
        }
    }

    pub(crate) fn summary(&self) -> PoolSummary {
        let label = |minor: Option<Minor>| minor.map_or_else(|| "unknown".to_owned(), |minor| minor.to_string());
        PoolSummary {
            name: self.id.clone(),
            nodes: self.nodes.len(),
            versions: self.kubelets().into_iter().map(|(minor, count)| (label(minor), count)).collect(),
            ami_versions: self.images().into_iter().map(|(minor, count)| (label(minor), count)).collect(),
            reported_version: self.group.and_then(|group| group.version),
        }
    }
}

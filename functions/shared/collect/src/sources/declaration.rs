//! What a source is made of.

use eks_vigil_core::snapshot::{Cause, Provider, SourceName};
use eks_vigil_core::{Policy, Snapshot, access::Grant, fix::Command, text};
use futures::future::BoxFuture;

use super::ack_service;
use crate::aws::{Call, Json};
use crate::last_round::LastRound;
use crate::reading::{EksCluster, KubernetesCluster, Write};
use crate::saved::{Conflict, Files, Part, SaveCommands, SavedObject};

pub struct Declaration {
    pub reads: Reads,
    /// What it reads once the others are in, since only they show whether there is anything to ask.
    pub(crate) then: Option<ReadLast>,
    /// The commands that save what this snapshot lacks of the source.
    pub save: fn(&Snapshot, &SaveCommands) -> Vec<Command>,
    /// Fills in the source's data from one cluster's saved files. Its state is already set.
    pub join: fn(&Files, &mut Snapshot) -> Result<(), Conflict>,
    /// How many things a snapshot holds of it, and what one is called. `None` for what is not worth counting.
    pub count: fn(&Snapshot) -> Option<(usize, &'static str)>,
}

type ReadLast = for<'a> fn(&'a LastRound<'a>) -> BoxFuture<'a, Write>;

impl Declaration {
    /// What would let it be read, to follow "To let it be read, ".
    fn grant(&self) -> String {
        match &self.reads {
            Reads::Aws(aws) => format!("allow {}", text::some_of(aws.calls.iter().map(|call| call.action), usize::MAX)),
            Reads::Kubernetes(kubernetes) => match kubernetes.resources.first().map(|resource| &resource.grant) {
                Some(ack @ Grant::Ack(_)) => format!("apply what {} prints", ack.file()),
                grant => format!("apply {}", grant.unwrap_or(&Grant::Base).file()),
            },
        }
    }
}

/// Notes what to grant for each source that was refused.
pub(crate) fn note_refusals(snapshot: &mut Snapshot) {
    for (source, declaration) in super::all() {
        if snapshot.state(source).failure().is_some_and(|failure| failure.cause == Cause::Denied) {
            snapshot.refused.insert(source, declaration.grant());
        }
    }
}

pub enum Reads {
    Aws(Aws),
    Kubernetes(Kubernetes),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Read whatever rules are on, so that it need not wait for the cluster's tags and so its policy.
    Eks,
    Ec2,
}

impl Aws {
    pub fn is_read(&self, source: SourceName, policy: &Policy) -> bool {
        !policy.skip_sources.contains(&source) && (self.service == Service::Eks || policy.needs(source, Provider::Eks))
    }
}

pub struct Aws {
    pub service: Service,
    /// A listing comes before the call that describes its members.
    pub calls: &'static [&'static Call],
    pub(crate) read: for<'a> fn(&'a EksCluster<'_>) -> BoxFuture<'a, Write>,
    /// The outputs of `aws eks` that show it.
    pub lists: &'static [SavedList],
    pub descriptions: &'static [SavedDescription],
}

/// The output of a `list-` command.
pub struct SavedList {
    pub key: &'static str,
    /// A key that shows an element to be EKS's. `None` for a list of names.
    pub mark: Option<&'static str>,
    /// Adds one element.
    pub add: fn(&Json, &mut Part) -> serde_json::Result<()>,
}

/// The output of a `describe-` command.
pub struct SavedDescription {
    pub key: &'static str,
    /// Any of these keys shows that the value is EKS's. The first also does so without the wrapper, which `--query` drops.
    pub marks: &'static [&'static str],
    /// The keys of its ARN and of its cluster's name.
    pub owner: Option<(&'static str, &'static str)>,
    pub add: fn(&Json, &mut Part) -> serde_json::Result<()>,
}

pub struct Kubernetes {
    pub resources: &'static [&'static Resource],
    /// Reports and plans show it whatever rules are on. Any other source is read when an enabled rule rests on it.
    pub always: bool,
    pub(crate) read: ReadKubernetes,
}

type ReadKubernetes = for<'a> fn(&'a KubernetesCluster<'_>) -> BoxFuture<'a, Write>;

impl Reads {
    pub(super) const fn kubernetes(resources: &'static [&'static Resource], read: ReadKubernetes) -> Self {
        Self::Kubernetes(Kubernetes { resources, always: false, read })
    }
}

pub struct Resource {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub fetch: Fetch,
    /// The RBAC that allows the request.
    pub grant: Grant,
    /// A saved list of mixed kinds proves an absence only if it shows one of this kind in this namespace.
    pub must_show: Option<&'static str>,
    /// Adds one saved object. An error is worded to follow the file's name.
    pub add: fn(&SavedObject, &mut Part) -> Result<(), String>,
}

#[derive(Clone, Copy)]
pub enum Fetch {
    /// Lists this path, which may carry a selector.
    List(&'static str),
    /// Lists this path. Its saved objects are those of another source.
    ListShared(&'static str),
    /// Lists a few, and only about what fails. A 404 means that the cluster does not serve the kind.
    ListFew(&'static str),
    /// Reads it off `/apis`, which needs no rule of its own.
    Discovery,
    /// Lists a custom kind, if the cluster serves it.
    ListIfServed,
    /// Lists every kind of the wanted ACK groups.
    ListAckGroups,
    /// Lists this path if the cluster has objects of that resource. A 404 means that it does not serve the kind.
    ListBeside(&'static Resource, &'static str),
    /// Gets the objects of these names. A failure does not fail the source.
    TryGet(fn() -> Vec<&'static str>),
}

impl Resource {
    /// A saved list of it does not make its source complete.
    pub fn is_best_effort(&self) -> bool {
        matches!(self.fetch, Fetch::ListBeside(..) | Fetch::ListFew(_) | Fetch::TryGet(_))
    }

    /// The group counts as well as the kind: Longhorn has a `Node`, and ACK a `Deployment`.
    pub fn matches(&self, group: &str, kind: &str) -> bool {
        if matches!(self.fetch, Fetch::ListAckGroups) {
            return ack_service(group).is_some();
        }
        if matches!(self.fetch, Fetch::ListShared(_)) {
            return false;
        }
        // Old manifests have workloads under `extensions`, and some SDKs leave the group out.
        let is_former_group = self.group == "apps" && ["", "extensions"].contains(&group);
        kind == self.kind && (group == self.group || is_former_group)
    }
}

//! Finds the well-known controllers among a cluster's workloads.

mod recognition;

use crate::inventory::addons::wants_pods;
use crate::inventory::compatibility::{Fit, Project, Release, Rows, TABLE};
use crate::snapshot::{Container, Workload, WorkloadKind};
use crate::{AddonVersion, Policy, PoolId, Snapshot, inventory::compute};

pub(crate) const KARPENTER: &str = "karpenter";

pub(crate) struct Controller<'a> {
    pub(crate) project: &'static Project,
    pub(crate) rows: Rows,
    /// Istio has one for each revision, and Argo CD one for each of its parts.
    pub(crate) installs: Vec<Install<'a>>,
    /// Its other workloads, such as an operator or a webhook. Healthy ones may not have been kept.
    parts: Vec<&'a Workload>,
    /// The add-on as which EKS manages it.
    pub(crate) addon: Option<&'a str>,
    /// The cluster has nodes that it made, so it is in use even when scaled to zero.
    pub(crate) has_nodes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Install<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) release: Option<Release>,
}

/// Whether it is one of the controllers, or of ACK's.
pub fn is_controller(workload: &Workload) -> bool {
    workload.containers.iter().any(|container| is_ack(&workload.name, container))
        || TABLE.controller.iter().any(|project| install(project, workload).is_some())
}

/// Outside EKS, as on AKS, a provider may run Karpenter out of sight.
pub(crate) fn has_karpenter_nodes(snapshot: &Snapshot) -> bool {
    snapshot.is_on_eks() && compute::staying_nodes(snapshot).any(|node| matches!(node.pool, Some(PoolId::Karpenter(_))))
}

fn is_ack(workload: &str, container: &Container) -> bool {
    container.repository().contains("aws-controllers-k8s")
        || (workload.starts_with("ack-") && container.image_name().ends_with("-controller"))
}

pub(crate) fn runs_ack(snapshot: &Snapshot) -> bool {
    snapshot
        .all_workloads()
        .iter()
        .any(|workload| workload.containers.iter().any(|container| is_ack(&workload.name, container)))
}

pub(crate) fn karpenter_installs(snapshot: &Snapshot) -> impl Iterator<Item = Install<'_>> {
    let project = TABLE.controller.iter().find(|project| project.name == KARPENTER);
    snapshot.all_workloads().into_iter().filter_map(move |workload| install(project?, workload))
}

pub(crate) fn find<'a>(snapshot: &'a Snapshot, policy: &Policy) -> Vec<Controller<'a>> {
    let mut workloads = snapshot.all_workloads();
    workloads.retain(|workload| workload.kind != WorkloadKind::CronJob);
    let controllers = TABLE.controller.iter().filter_map(|project| {
        let installs: Vec<_> = workloads.iter().filter_map(|workload| install(project, workload)).collect();
        // A vendor's add-on is named like `nirmata_kyverno`.
        let is_it = |addon: &&String| addon.rsplit('_').next().is_some_and(|name| name.starts_with(&project.name));
        (!installs.is_empty()).then(|| Controller {
            project,
            rows: project.rows(policy.controllers.get(&project.name)),
            parts: workloads.iter().copied().filter(|it| recognition::is_part(project, &installs, it)).collect(),
            installs,
            addon: snapshot.addons.data.keys().find(is_it).map(String::as_str),
            has_nodes: project.name == KARPENTER && has_karpenter_nodes(snapshot),
        })
    });
    controllers.collect()
}

fn install<'a>(project: &Project, workload: &'a Workload) -> Option<Install<'a>> {
    let tag = AddonVersion::of_image(&recognition::container_of(project, workload)?.image);
    Some(Install {
        workload,
        release: tag.and_then(|tag| Release::leading(tag.as_str())).map(|it| it.with_major(project.major)),
    })
}

impl<'a> Controller<'a> {
    pub(crate) fn name(&self) -> &'static str {
        &self.project.name
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = &'a Workload> {
        self.installs.iter().map(|install| install.workload).chain(self.parts.iter().copied())
    }

    /// A revision that is scaled to zero is a leftover.
    pub(crate) fn running(&self) -> impl Iterator<Item = Install<'a>> {
        self.installs.iter().copied().filter(|install| wants_pods(install.workload))
    }

    /// One for each release in each namespace, the oldest first.
    pub(crate) fn installations(&self) -> Vec<Install<'a>> {
        let mut installs: Vec<_> = self.running().collect();
        if installs.is_empty() && self.has_nodes {
            installs.clone_from(&self.installs);
        }
        installs.sort_by_key(|install| (install.release, &install.workload.namespace));
        installs.dedup_by_key(|install| (install.release, install.workload.namespace.clone()));
        installs
    }
}

/// The CRDs of the controllers that may have to move before the next minor.
pub fn definitions_to_read(snapshot: &Snapshot, policy: &Policy) -> Vec<&'static str> {
    let Some(next) = snapshot.cluster.data.as_ref().and_then(|it| it.version).map(crate::Minor::next) else {
        return Vec::new();
    };
    let must_move = |it: &Controller| {
        it.running()
            .filter_map(|install| install.release)
            .any(|release| matches!(it.rows.fit(release, next), Fit::TooOld(_)))
    };
    find(snapshot, policy)
        .into_iter()
        .filter(must_move)
        .flat_map(|it| &it.project.definitions)
        .map(String::as_str)
        .collect()
}

pub fn all_definitions() -> Vec<&'static str> {
    TABLE.controller.iter().flat_map(|project| &project.definitions).map(String::as_str).collect()
}

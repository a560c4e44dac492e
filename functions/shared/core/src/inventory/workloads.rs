//! Which workloads a snapshot keeps. A large cluster has thousands, and no rule has a word for most.

use super::compatibility::{GoneRegistry, TABLE};
use super::{controllers, metadata};
use crate::snapshot::{PodTrait, Workload, WorkloadKind};

/// Whether some rule or note could name it.
pub fn is_worth_keeping(workload: &Workload) -> bool {
    workload.is_down()
        || workload.git_repo
        || workload.has(PodTrait::LooseAddress)
        || returns_to_draining_nodes(workload)
        || workload.images().any(|image| gone_registry(image).is_some())
        || (workload.kind == WorkloadKind::StatefulSet && controllers::is_controller(workload))
        || metadata::user_of(workload).is_some()
}

pub(crate) fn returns_to_draining_nodes(workload: &Workload) -> bool {
    workload.kind == WorkloadKind::Deployment && workload.has(PodTrait::ToleratesEveryTaint)
}

pub(crate) fn gone_registry(image: &str) -> Option<&'static GoneRegistry> {
    let (host, path) = match image.split_once('/') {
        Some(("index.docker.io" | "registry-1.docker.io", path)) => ("docker.io", path),
        Some((host, path)) if host.contains(['.', ':']) => (host, path),
        _ => ("docker.io", image),
    };
    let is_latest = !path.contains([':', '@']) || path.ends_with(":latest");
    TABLE.gone_registry.iter().find(|gone| {
        let repository = gone.prefix.strip_prefix(host).and_then(|rest| rest.strip_prefix('/'));
        repository.is_some_and(|start| path.starts_with(start)) && !(gone.keeps_latest && is_latest)
    })
}

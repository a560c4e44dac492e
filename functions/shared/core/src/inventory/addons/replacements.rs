//! The products that can do a core add-on's job, and whether they do.

use super::{KUBE_PROXY, VPC_CNI, wants_pods};
use crate::snapshot::cni_settings::{CALICO_BACKEND, CALICO_EBPF, CALICO_INTERFACES};
use crate::snapshot::{Workload, WorkloadKind};

const CILIUM: &str = "Cilium";
const CALICO: &str = "Calico";

/// Each product, with the names of its DaemonSet and of its agent's image.
const OTHER_CNIS: &[(&str, &[&str])] = &[
    (CILIUM, &["cilium", "cilium-agent"]),
    (CALICO, &["calico-node", "canal"]),
    ("Flannel", &["kube-flannel-ds", "kube-flannel", "flannel"]),
    ("Antrea", &["antrea-agent", "antrea-agent-ubuntu"]),
    ("Weave Net", &["weave-net", "weave-kube"]),
    ("kube-router", &["kube-router"]),
    ("Kube-OVN", &["kube-ovn-cni"]),
    ("OVN-Kubernetes", &["ovnkube-node"]),
];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Replacement<'a> {
    pub(crate) product: &'static str,
    pub(crate) workload: &'a Workload,
    /// False when the product can do the job, but its mode is not in what is read.
    pub(crate) is_certain: bool,
}

/// The running product that takes the place of this add-on.
pub(super) fn find<'a>(addon: &str, workloads: &'a [Workload]) -> Option<Replacement<'a>> {
    let running = other_cnis(workloads).filter(|(_, workload)| wants_pods(workload));
    let able = running.filter_map(|(product, workload)| {
        let does_job = match (addon, product) {
            (VPC_CNI, CALICO) => Some(!only_enforces_policy(workload)),
            (VPC_CNI, _) | (KUBE_PROXY, CILIUM) => Some(true),
            (KUBE_PROXY, CALICO) => setting(workload, CALICO_EBPF).map(|value| value.eq_ignore_ascii_case("true")),
            _ => Some(false),
        };
        (does_job != Some(false)).then_some(Replacement { product, workload, is_certain: does_job.is_some() })
    });
    able.min_by_key(|replacement| !replacement.is_certain)
}

/// The other CNIs that have a DaemonSet, even one that wants no pods.
pub(crate) fn installed_cnis(workloads: &[Workload]) -> Vec<&'static str> {
    let mut products: Vec<_> = other_cnis(workloads).map(|(product, _)| product).collect();
    products.dedup();
    products
}

fn other_cnis(workloads: &[Workload]) -> impl Iterator<Item = (&'static str, &Workload)> {
    OTHER_CNIS.iter().flat_map(move |(product, names)| {
        let is_it = |set: &&Workload| {
            let mut containers = set.containers.iter();
            names.contains(&set.name.as_str())
                || containers.any(|it| names.contains(&it.name.as_str()) || names.contains(&it.image_name()))
        };
        workloads.iter().filter(|it| it.kind == WorkloadKind::DaemonSet).filter(is_it).map(|set| (*product, set))
    })
}

/// Canal has no backend either, and is found as Flannel.
fn only_enforces_policy(calico: &Workload) -> bool {
    setting(calico, CALICO_BACKEND) == Some("none") || setting(calico, CALICO_INTERFACES) == Some("eni")
}

fn setting<'a>(workload: &'a Workload, variable: &str) -> Option<&'a str> {
    workload.containers.iter().find_map(|container| container.env().get(variable)?.as_deref())
}

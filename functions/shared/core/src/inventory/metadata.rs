//! Who leans on the nodes' metadata service, and which nodes are about to keep pods from it.

use super::compatibility::{MetadataUser, TABLE};
use super::{addons::wants_pods, controllers};
use crate::snapshot::{Nodegroup, PodTrait, Workload, WorkloadKind};
use crate::{Minor, Snapshot};

pub(crate) fn user_of(workload: &Workload) -> Option<&'static MetadataUser> {
    let runs = |user: &&MetadataUser| workload.containers.iter().any(|it| it.repository().ends_with(&user.image));
    let can_lose_it = workload.kind == WorkloadKind::Deployment && !workload.has(PodTrait::HostNetwork);
    if can_lose_it { TABLE.metadata_user.iter().find(runs) } else { None }
}

/// The move that would lower the hop limit of this workload's nodes to 1, to follow "Its nodes lose it with".
pub(crate) fn coming_loss(snapshot: &Snapshot, user: &MetadataUser) -> Option<String> {
    let keeps_it = |group: &Nodegroup| snapshot.launch_template(group).is_some_and(|it| it.hop_limit > Some(1));
    let must_move = |group: &Nodegroup| group.ami_type.as_deref().is_some_and(|ami| ami.starts_with("AL2_"));
    let mut groups = snapshot.nodegroups.data.iter();
    let group = groups.find(|(_, group)| group.data.iter().any(|group| must_move(group) && !keeps_it(group)));
    if let Some((name, _)) = group {
        return Some(format!("the move of nodegroup/{name} from Amazon Linux 2"));
    }
    // Karpenter keeps off its own nodes.
    (user.name != controllers::KARPENTER && has_karpenter_before_1(snapshot)).then(|| "Karpenter's move to 1.0".into())
}

fn has_karpenter_before_1(snapshot: &Snapshot) -> bool {
    let is_running = |workload: &Workload| workload.kind != WorkloadKind::CronJob && wants_pods(workload);
    let installs = controllers::karpenter_installs(snapshot).filter(|install| is_running(install.workload));
    installs.filter_map(|install| install.release).any(|release| release.line < Minor::new(1, 0))
}

/// Those about to lose the metadata service that lack what a role would give them, so that it must be looked up.
pub fn in_need_of_a_role(snapshot: &Snapshot) -> Vec<&Workload> {
    let mut workloads = snapshot.all_workloads();
    workloads.retain(|workload| {
        let lacks = |need: &PodTrait| *need != PodTrait::Vpc && !workload.has(*need);
        let is_at_risk = |user: &MetadataUser| user.needs.iter().any(lacks) && coming_loss(snapshot, user).is_some();
        user_of(workload).is_some_and(is_at_risk) && wants_pods(workload)
    });
    workloads
}

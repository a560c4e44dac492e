//! What to know about a hop that is neither a blocker nor a step.

use crate::inventory::Inventory;
use crate::inventory::compatibility::{Evidence, TABLE};
use crate::inventory::pools::Pool;
use crate::{Minor, text};

pub(super) fn on_hop(inventory: &Inventory, to: Minor) -> Vec<String> {
    let retirements = TABLE.retirement.iter().filter(|it| it.minors.contains(&to)).filter_map(|it| {
        let users = Some(users(inventory, it.evidence)).filter(|users| !users.is_empty())?;
        Some(format!("{} This concerns {} ({}, {}).", it.note, text::some_of(users, 3), it.source, it.as_of))
    });
    dated_images(inventory, to).into_iter().chain(retirements).collect()
}

/// What the control plane's step sets off by itself.
pub(super) fn node_replacement(inventory: &Inventory) -> Option<String> {
    let following = inventory.snapshot.node_classes.data.iter().filter(|class| class.pinned_images().next().is_none());
    let names: Vec<_> = following.map(|class| &class.name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "As soon as the control plane has moved, Karpenter starts to replace every node of the EC2NodeClass {}. To \
             choose the time, first give the NodePools a disruption budget of 0 for Drifted.",
            text::some_of(names, 3)
        )
    })
}

fn dated_images(inventory: &Inventory, to: Minor) -> Option<String> {
    let dated = inventory.snapshot.node_classes.data.iter().filter(|class| class.dated_images().next().is_some());
    let names: Vec<_> =
        dated.map(|class| format!("{} ({})", class.name, text::some_of(class.dated_images(), 2))).collect();
    (!names.is_empty()).then(|| {
        format!(
            "The EC2NodeClass {} names a particular AMI. Make sure that there is one for {to}, or its nodes stay behind or \
             cannot start.",
            text::some_of(names, 3)
        )
    })
}

/// The pools or workloads that show signs of using it.
fn users(inventory: &Inventory, evidence: Evidence) -> Vec<String> {
    let snapshot = inventory.snapshot;
    let pools = |uses: fn(&Pool) -> bool| {
        let own = inventory.pools.iter().filter(|pool| !pool.is_run_by_aws() && uses(pool));
        own.map(|pool| pool.id.to_string()).collect()
    };
    match evidence {
        // A node does not report its cgroup version, and this OS implies the first.
        Evidence::CgroupV1 => pools(|pool| pool.runs_amazon_linux_2()),
        Evidence::Containerd1 => {
            pools(|pool| pool.nodes.iter().any(|node| node.runtime.starts_with("containerd://1.")))
        }
        Evidence::Ipvs => {
            let is_configured = snapshot.addons.data.values().flat_map(|it| &it.data).any(|addon| addon.ipvs);
            (is_configured || snapshot.addon_settings.ipvs).then(|| "kube-proxy".to_owned()).into_iter().collect()
        }
        Evidence::GitRepo => {
            let using = snapshot.workloads.data.items.iter().filter(|workload| workload.git_repo);
            using.map(|workload| format!("{}/{}", workload.namespace, workload.name)).collect()
        }
    }
}

//! What to know about a hop that is neither a blocker nor a step.

use crate::inventory::Inventory;
use crate::inventory::compatibility::{Evidence, TABLE};
use crate::inventory::pools::Pool;
use crate::{Minor, text};

use super::Step;
use crate::inventory::kubelet;
use crate::snapshot::{KubeletSettings, PodTrait, Workload};

pub(super) fn on_hop(inventory: &Inventory, to: Minor) -> Vec<String> {
    let retirements = TABLE.retirement.iter().filter(|it| it.minors.contains(&to)).filter_map(|it| {
        let users = Some(users(inventory, it.evidence)).filter(|users| !users.is_empty())?;
        Some(format!("{} This concerns {} ({}, {}).", it.note, text::some_of(users, 3), it.source, it.as_of))
    });
    let is_first_hop = inventory.cluster.version.map(Minor::next) == Some(to);
    let of_pools = if is_first_hop { pending_templates(inventory) } else { dropped_settings(inventory, to) };
    dated_images(inventory, to).into_iter().chain(of_pools).chain(retirements).collect()
}

fn pending_templates(inventory: &Inventory) -> Vec<String> {
    let note = |pool: &Pool| {
        let used = inventory.snapshot.launch_template(pool.group?)?;
        let versions =
            inventory.snapshot.launch_templates.data.iter().filter(|it| it.id == used.id).map(|it| it.version);
        let latest = versions.max().filter(|latest| *latest > used.version)?;
        Some(format!(
            "{} runs version {} of the launch template {}, and there is a version {latest}. A tool that follows the latest \
             brings that change along with the upgrade.",
            pool.id, used.version, used.id
        ))
    };
    inventory.pools.iter().filter_map(note).collect()
}

/// On the first hop these are blockers.
fn dropped_settings(inventory: &Inventory, to: Minor) -> Vec<String> {
    let of_groups = inventory
        .pools
        .iter()
        .filter_map(|pool| Some((pool.id.to_string(), &inventory.snapshot.launch_template(pool.group?)?.kubelet)));
    let of_classes =
        inventory.snapshot.node_classes.data.iter().map(|it| (format!("the EC2NodeClass {}", it.name), &it.kubelet));
    let note = |(place, settings): (String, &KubeletSettings)| {
        let dropped: Vec<_> = settings
            .dropped
            .iter()
            .filter(|name| kubelet::removal(name).is_some_and(|(since, _)| since == to))
            .collect();
        let names = text::some_of(&dropped, 4);
        (!dropped.is_empty()).then(|| {
            format!("Take {names} out of the user data of {place} first: a kubelet of {to} does not start with it.")
        })
    };
    of_groups.chain(of_classes).filter_map(note).collect()
}

/// For the controllers that these steps move.
pub(super) fn stored_versions(inventory: &Inventory, steps: &[Step]) -> Vec<String> {
    let moved = inventory
        .controllers
        .iter()
        .filter(|it| steps.iter().any(|step| step.subject == it.name() && step.to.is_some()));
    let note = |name: &String| {
        let old = text::some_of(inventory.snapshot.old_stored_versions.get(name)?, 3);
        Some(format!(
            "The CRD {name} still lists {old} in status.storedVersions. A release that drops that version cannot be \
             applied until its objects are migrated, as the project's upgrade notes say."
        ))
    };
    moved.flat_map(|controller| &controller.project.definitions).filter_map(note).collect()
}

/// What the control plane's step sets off by itself.
pub(super) fn node_replacement(inventory: &Inventory) -> Option<String> {
    let following = inventory
        .snapshot
        .node_classes
        .data
        .iter()
        .filter(|class| !class.is_auto && class.pinned_images().next().is_none());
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
    let workloads = |uses: fn(&Workload) -> bool| {
        inventory.workloads.iter().filter(|it| uses(it)).map(|it| format!("{}/{}", it.namespace, it.name)).collect()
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
        Evidence::GitRepo => workloads(|workload| workload.git_repo),
        Evidence::LooseAddress => workloads(|workload| workload.has(PodTrait::LooseAddress)),
    }
}

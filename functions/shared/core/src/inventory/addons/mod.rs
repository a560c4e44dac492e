//! Works out who manages each add-on.

mod known;
mod replacements;

use std::{cmp::Ordering, collections::BTreeSet};

use serde::Serialize;

pub use self::known::{CORE, deployment_name, well_known_names};
pub(crate) use self::known::{COREDNS, KUBE_PROXY, Known, VPC_CNI, wants_pods};
pub(crate) use self::replacements::{Replacement, installed_cnis};
use crate::snapshot::{Container, ManagedAddon, Provider, Reach, State, Workload, WorkloadKind};
use crate::{AddonVersion, Policy, PoolId, Snapshot, inventory::compute};

use super::controllers::Controller;

const BY_CONFIG: &str = "another product, as the config says";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    Managed,
    /// `ListAddons` was not read.
    #[default]
    Unknown,
    NotNeeded,
    /// EKS does not manage it, and whether it runs could not be seen.
    NotManaged,
    Replaced,
    SelfManaged,
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum AddonType {
    #[strum(to_string = "AWS")]
    Aws,
    Marketplace,
    #[strum(to_string = "community")]
    Community,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AddonSummary {
    pub name: String,
    pub mode: Mode,
    pub version: Option<AddonVersion>,
    /// Who publishes a managed add-on.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<AddonType>,
}

/// The add-ons whose catalogues the rules will ask for.
pub fn catalogue_names(snapshot: &Snapshot) -> BTreeSet<String> {
    classify(snapshot, &Policy::default()).iter().map(|addon| addon.name.to_owned()).collect()
}

/// Whether a saved catalogue seems to be older than one of the add-ons.
pub fn is_catalogue_old(snapshot: &Snapshot) -> bool {
    classify(snapshot, &Policy::default()).iter().any(|addon| addon.outruns_catalogue(snapshot))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Addon<'a> {
    pub(crate) name: &'a str,
    pub(crate) mode: Mode,
    pub(crate) known: Option<&'static Known>,
    /// `None` also for a managed add-on that could not be described.
    pub(crate) managed: Option<&'a ManagedAddon>,
    pub(crate) workload: Option<&'a Workload>,
    /// The DaemonSets that run beside it.
    pub(crate) companions: Vec<&'a Workload>,
    /// For a managed add-on that is not well known: the workloads of its product.
    pub(crate) parts: Vec<&'a Workload>,
    /// Its workload would have been seen if it were there.
    pub(crate) searched: bool,
    /// Whether some node needs it. `None` when the nodes do not tell.
    pub(crate) needed: Option<bool>,
    /// The product that does its job in its place.
    pub(crate) replacement: Option<&'static str>,
    /// That product, if it was found in the cluster.
    pub(crate) found_replacement: Option<Replacement<'a>>,
    /// No node needs it now, and another CNI is installed. With no pods on either side, which does the job cannot be told.
    pub(crate) may_be_replaced: bool,
}

impl<'a> Addon<'a> {
    pub(super) fn find_parts(&mut self, controllers: &[Controller<'a>], workloads: &[&'a Workload]) {
        if self.known.is_some() {
            return;
        }
        let own = controllers.iter().filter(|it| it.addon == Some(self.name));
        let of_controllers: Vec<_> = own.flat_map(Controller::workloads).collect();
        let is_labelled = |it: &Workload| {
            [&it.product_label, &it.instance, &it.part_of].iter().any(|label| label.as_deref() == Some(self.name))
        };
        self.parts = workloads.iter().copied().filter(|it| of_controllers.contains(it) || is_labelled(it)).collect();
    }

    pub(crate) fn is_core(&self) -> bool {
        CORE.contains(&self.name)
    }

    /// No node needs it at present.
    pub(crate) fn is_idle(&self) -> bool {
        self.needed == Some(false)
    }

    /// Its workload is there, and wants no pods.
    pub(crate) fn is_parked(&self) -> bool {
        self.workload.is_some_and(|workload| !wants_pods(workload))
    }

    pub(crate) fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.workload.iter().chain(&self.companions).chain(&self.parts).copied()
    }

    pub(crate) fn container(&self) -> Option<&Container> {
        self.known?.container(self.workload?)
    }

    pub(crate) fn image(&self) -> Option<&str> {
        Some(&self.container()?.image)
    }

    pub(crate) fn image_version(&self) -> Option<AddonVersion> {
        let comparable = self.known?.tag_is_version;
        AddonVersion::of_image(self.image()?).filter(|version| comparable && version.release().is_some())
    }

    /// EKS manages it, and reports another release than that of its image.
    pub(crate) fn has_drifted(&self) -> bool {
        let reported = self.managed.and_then(|managed| managed.version.as_ref()?.release());
        let running = self.image_version().and_then(|version| version.release());
        self.is_core() && reported.zip(running).is_some_and(|(reported, running)| reported != running)
    }

    /// Its replacement is only presumed.
    pub(crate) fn may_not_be_replaced(&self) -> bool {
        self.replacement != Some(BY_CONFIG) && self.found_replacement.is_some_and(|found| !found.is_certain)
    }

    /// Why no rule applies to it, if that is so. `addon-missing` still applies to one that is absent.
    pub(crate) fn out_of_use(&self) -> Option<String> {
        let name = self.name;
        match (self.mode, self.replacement) {
            (Mode::Replaced | Mode::Unknown, Some(product)) if self.may_not_be_replaced() => {
                Some(format!("{name} runs no pods, and may be replaced by {product}."))
            }
            (Mode::Replaced | Mode::Unknown, Some(product)) => Some(format!("{name} is replaced by {product}.")),
            (Mode::NotNeeded, _) => Some(format!("No node needs {name}.")),
            (Mode::Unknown, _) if self.is_idle() => Some(format!("No node needs {name}.")),
            (Mode::Absent, _) => Some(format!("{name} is not installed.")),
            _ => None,
        }
    }

    /// What EKS reports for a managed add-on, and the image's tag for any other.
    pub(crate) fn version(&self) -> Option<AddonVersion> {
        if self.mode == Mode::Managed { self.managed?.version.clone() } else { self.image_version() }
    }

    /// As `version`, unless its image has drifted from that.
    pub(crate) fn running_version(&self) -> Option<AddonVersion> {
        if self.has_drifted() { self.image_version() } else { self.version() }
    }

    /// A saved catalogue lists older versions for this minor, and this one for no minor, so it may predate the add-on.
    pub(crate) fn outruns_catalogue(&self, snapshot: &Snapshot) -> bool {
        let minor = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
        let catalogue = snapshot.addon_catalogue.data.get(self.name).filter(|_| snapshot.is_from_files);
        let (Some(version), Some(catalogue), Some(minor)) = (self.version(), catalogue, minor) else { return false };
        let mut listed = catalogue.get(&minor).into_iter().flat_map(|offers| &offers.versions);
        self.mode == Mode::Managed
            && catalogue.values().all(|offers| offers.find(&version).is_none())
            && listed.any(|offer| offer.version.compare(&version) == Some(Ordering::Less))
    }

    pub(crate) fn summary(&self, snapshot: &Snapshot) -> AddonSummary {
        let listed = || snapshot.addon_catalogue.data.get(self.name)?.values().find_map(|it| it.owner.as_deref());
        let owner = self.managed.and_then(|managed| managed.owner.as_deref()).or_else(listed);
        let kind = match owner {
            Some("aws") => Some(AddonType::Aws),
            Some("community") => Some(AddonType::Community),
            Some(_) => Some(AddonType::Marketplace),
            None => self.is_core().then_some(AddonType::Aws),
        };
        let in_use = !matches!(self.mode, Mode::Replaced | Mode::NotNeeded);
        AddonSummary {
            name: self.name.to_owned(),
            mode: self.mode,
            version: if in_use { self.version() } else { None },
            kind: if self.mode == Mode::Managed { kind } else { None },
        }
    }
}

/// The core add-ons, then every other that is managed or found running. Outside EKS, only kube-proxy.
pub(crate) fn classify<'a>(snapshot: &'a Snapshot, policy: &Policy) -> Vec<Addon<'a>> {
    if snapshot.provider == Provider::Kubernetes {
        return vec![examine(KUBE_PROXY, snapshot, policy)];
    }
    let others: BTreeSet<&str> =
        snapshot.addons.data.keys().map(String::as_str).chain(known::KNOWN.iter().map(|known| known.name)).collect();
    let names = CORE.into_iter().chain(others.into_iter().filter(|name| !CORE.contains(name)));
    let present = |addon: &Addon| {
        addon.is_core() || addon.mode == Mode::Managed || addon.is_idle() || addon.workload.is_some_and(wants_pods)
    };
    names.map(|name| examine(name, snapshot, policy)).filter(present).collect()
}

fn examine<'a>(name: &'a str, snapshot: &'a Snapshot, policy: &Policy) -> Addon<'a> {
    let known = known::KNOWN.iter().find(|known| known.name == name);
    let managed = snapshot.addons.data.get(name).and_then(|addon| addon.data.as_ref());
    let namespace = managed.and_then(|addon| addon.namespace.as_deref()).unwrap_or("kube-system");
    let mut addon = Addon { name, known, managed, ..Addon::default() };
    if let Some(known) = known {
        let workloads = &snapshot.workloads.data.items;
        addon.workload = known.find(workloads, namespace);
        addon.companions = addon.workload.map(|main| known.find_companions(workloads, main)).unwrap_or_default();
        addon.searched = was_searched(known, namespace, snapshot);
        if addon.is_core() {
            addon.needed = is_needed(known, snapshot);
        } else if known.kind == WorkloadKind::DaemonSet && addon.is_parked() && compute::has_no_instances(snapshot) {
            addon.needed = Some(false);
        }
    }
    if !addon.workload.is_some_and(wants_pods) {
        // It may be running where it was not looked for.
        if addon.workload.is_some() || addon.searched {
            addon.found_replacement = replacements::find(name, &snapshot.workloads.data.items);
        }
        let by_config = policy.replaced.contains(name).then_some(BY_CONFIG);
        addon.replacement = by_config.or(addon.found_replacement.map(|found| found.product));
    }
    let has_rival = !installed_cnis(&snapshot.workloads.data.items).is_empty();
    addon.may_be_replaced = addon.is_idle() && has_rival && [VPC_CNI, KUBE_PROXY].contains(&name);
    addon.mode = decide_mode(&addon, snapshot, policy);
    if addon.mode == Mode::Replaced {
        addon.replacement.get_or_insert(BY_CONFIG);
    }
    addon
}

/// The first answer that fits.
fn decide_mode(addon: &Addon, snapshot: &Snapshot, policy: &Policy) -> Mode {
    if snapshot.addons.data.contains_key(addon.name) {
        return Mode::Managed;
    }
    if snapshot.provider == Provider::Eks && snapshot.addons.state != State::Ok {
        return Mode::Unknown;
    }
    if addon.is_idle() && !will_be_needed(addon, snapshot) {
        return Mode::NotNeeded;
    }
    if policy.replaced.contains(addon.name) || addon.replacement.is_some() {
        return Mode::Replaced;
    }
    if addon.workload.is_some() {
        return Mode::SelfManaged;
    }
    // Another CNI often lives outside kube-system.
    let other_cni_unseen = addon.name == VPC_CNI && snapshot.workloads.data.daemon_sets < Reach::Everywhere;
    if !addon.searched || other_cni_unseen {
        return Mode::NotManaged;
    }
    Mode::Absent
}

/// Whether its workload would have been seen if it were there.
fn was_searched(known: &Known, namespace: &str, snapshot: &Snapshot) -> bool {
    // Deployments outside kube-system are read only where EKS says that an add-on is.
    let eks_said = snapshot.addons.data.get(known.name).map_or(&snapshot.addons.state, |addon| &addon.state);
    if known.kind == WorkloadKind::Deployment && eks_said.failure().is_some() {
        return false;
    }
    reaches(snapshot, known.kind, namespace)
}

fn reaches(snapshot: &Snapshot, kind: WorkloadKind, namespace: &str) -> bool {
    snapshot.workloads.complete().is_some_and(|workloads| {
        let reach = match kind {
            WorkloadKind::DaemonSet => workloads.daemon_sets,
            _ => workloads.deployments,
        };
        reach >= if namespace == "kube-system" { Reach::KubeSystem } else { Reach::Everywhere }
    })
}

fn is_needed(known: &Known, snapshot: &Snapshot) -> Option<bool> {
    let cluster = snapshot.cluster.data.as_ref()?;
    let nodes = || compute::staying_nodes(snapshot);
    // Without its labels, a node of such a cluster could be one that needs nothing.
    let telling = |pool: &Option<PoolId>| pool.is_some() || !(cluster.auto_mode || cluster.hybrid);
    if nodes().any(|node| telling(&node.pool) && known.is_needed_by(node)) {
        return Some(true);
    }
    if snapshot.nodes.state == State::Ok && nodes().all(|node| telling(&node.pool)) {
        return Some(false);
    }
    let no_groups = snapshot.nodegroups.state.failure().is_none() && snapshot.nodegroups.data.is_empty();
    (cluster.auto_mode && !cluster.hybrid && no_groups).then_some(false)
}

/// An empty cluster outside Auto Mode needs its core add-ons as soon as a node joins.
fn will_be_needed(addon: &Addon, snapshot: &Snapshot) -> bool {
    let is_auto_mode = snapshot.cluster.data.as_ref().is_some_and(|cluster| cluster.auto_mode);
    addon.is_core() && !addon.may_be_replaced && !is_auto_mode && compute::has_no_nodes(snapshot)
}

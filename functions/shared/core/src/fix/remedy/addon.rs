//! Chooses the version that an add-on should move to, and words the move.

use std::cmp::Ordering;

use super::carried;
use super::owner::{self, Setting, Terraform};
use crate::fix::{Command, Fix, Variable};
use crate::inventory::Inventory;
use crate::inventory::addons::{Addon, COREDNS, KUBE_PROXY, Mode, VPC_CNI, installed_cnis};
use crate::snapshot::{UpdateTarget, Workload};
use crate::{AddonVersion, Minor, Owner, PlatformVersion, text};

pub(crate) const SAVE_CATALOGUE: &str = "Save `aws eks describe-addon-versions` again, with no filter.";

const VERSION: Setting = Setting {
    kind: "Addon",
    field: "addonVersion",
    cloudformation: "AddonVersion",
    terraform: Terraform {
        resource: "aws_eks_addon",
        lines: &["addon_version               = VALUE", "resolve_conflicts_on_update = \"PRESERVE\""],
        input: "addon_version in its entry of addons (cluster_addons before v21)",
    },
    also: None,
};

/// What the catalogue lists for this minor, oldest first. kube-proxy is held to the minor itself, though the catalogue
/// also lists the three before it.
pub(crate) fn candidates<'a>(inventory: &Inventory<'a>, addon: &str, minor: Minor) -> Vec<&'a AddonVersion> {
    let mut versions = listed(inventory, addon, minor);
    versions.retain(|version| addon != KUBE_PROXY || version.release().is_some_and(|release| release.minor == minor));
    versions
}

pub(crate) fn listed<'a>(inventory: &Inventory<'a>, addon: &str, minor: Minor) -> Vec<&'a AddonVersion> {
    inventory.offers(addon, minor).map(|offers| offers.usable(platform_on(inventory, minor))).unwrap_or_default()
}

/// The cluster's platform version on this minor. An upgrade brings the current one.
pub(crate) fn platform_on<'a>(inventory: &Inventory<'a>, minor: Minor) -> Option<&'a PlatformVersion> {
    match Some(minor) == inventory.cluster.version {
        true => inventory.platform(),
        false => inventory.calendar(minor)?.default_platform_version.as_ref(),
    }
}

/// The default, unless that would be a downgrade: then the nearest above, or failing that the newest there is.
pub(crate) fn choose<'a>(
    candidates: &[&'a AddonVersion],
    default: Option<&AddonVersion>,
    current: Option<&AddonVersion>,
) -> Option<&'a AddonVersion> {
    let no_downgrade = |version: &&AddonVersion| current.is_none_or(|it| version.compare(it) != Some(Ordering::Less));
    let mut forward = candidates.iter().copied().filter(no_downgrade);
    let nearest = if current.is_some() { forward.clone().next() } else { None };
    forward.find(|version| Some(*version) == default).or(nearest).or(candidates.last().copied())
}

pub(crate) fn advised<'a>(inventory: &Inventory<'a>, addon: &Addon, minor: Minor) -> Option<&'a AddonVersion> {
    let default = inventory.offers(addon.name, minor)?.default_version();
    // What somebody has moved ahead by hand is not to be moved back.
    let floor = [addon.version(), addon.running_version()].into_iter().flatten().max_by_key(AddonVersion::release);
    choose(&candidates(inventory, addon.name, minor), default, floor.as_ref())
}

/// The versions to install in turn. The VPC CNI moves one of its minors at a time, as far as they are listed.
pub(crate) fn path<'a>(
    addon: &str,
    listed: &[&'a AddonVersion],
    from: Option<&AddonVersion>,
    to: &'a AddonVersion,
) -> Vec<&'a AddonVersion> {
    let minor = |version: &AddonVersion| version.release().map(|release| release.minor);
    let between = |version: &&AddonVersion| {
        addon == VPC_CNI
            && from.and_then(minor).is_some_and(|from| Some(from) < minor(version))
            && minor(version) < minor(to)
    };
    let mut stops: Vec<_> = listed.iter().rev().copied().filter(between).collect();
    stops.dedup_by_key(|version| minor(version));
    stops.into_iter().rev().chain([to]).collect()
}

/// Moves it to the version advised for this minor.
pub(crate) fn update(inventory: &Inventory, addon: &Addon, minor: Minor) -> Fix {
    if !inventory.snapshot.is_on_eks() {
        return Fix::advice(format!(
            "Move kube-proxy to {minor} with the tool that installed it. kubeadm and AKS do so at the end of a control \
             plane upgrade, so check that the last one finished."
        ));
    }
    let current = addon.running_version();
    match advised(inventory, addon, minor) {
        Some(to) => {
            let path = path(addon.name, &listed(inventory, addon.name, minor), current.as_ref(), to);
            install(inventory, addon, current.as_ref(), &path, addon.has_drifted())
        }
        None if inventory.offers(addon.name, minor).is_some() => Fix::advice(format!(
            "EKS lists no version of {} that suits this cluster on {minor}. Ask its publisher when there will be one. To \
             check again:",
            addon.name
        ))
        .inspect(catalogue(inventory, addon.name, minor)),
        None => caution(inventory, addon)
            .advise(format!("Move {} to a version that EKS lists for {minor}. To see them:", addon.name))
            .inspect(catalogue(inventory, addon.name, minor)),
    }
}

pub(crate) fn catalogue(inventory: &Inventory, addon: &str, minor: Minor) -> Command {
    let command = inventory.shell().regional(Command::new("aws eks describe-addon-versions"));
    command.flag("--addon-name", addon).flag("--kubernetes-version", minor)
}

/// Installs each version of `path` in turn.
pub(crate) fn install(
    inventory: &Inventory,
    addon: &Addon,
    from: Option<&AddonVersion>,
    path: &[&AddonVersion],
    has_drifted: bool,
) -> Fix {
    let (name, versions) =
        (addon.name, path.iter().map(|version| version.as_str()).collect::<Vec<_>>().join(", then "));
    let fix = caution(inventory, addon);
    if let Some(gap) = skipped_minors(name, from, path) {
        return fix.advise(format!("{gap} Then look again, for the rest of the way to {versions}."));
    }
    if addon.mode != Mode::Managed {
        return fix.then(by_hand(inventory, addon, path, &versions));
    }
    let fix = if lacks_ready(inventory, addon) { fix.advise(ADD_READY) } else { fix };
    // Its owner has nothing to change. PRESERVE would keep the image that somebody set, and so change nothing that runs.
    if has_drifted && path.last().copied() == addon.version().as_ref() {
        let way = if path.len() > 1 { format!(" It goes one minor at a time, to {versions}.") } else { String::new() };
        return fix
            .say(format!("EKS reports the right version, but another image runs.{way} {REAPPLY}"))
            .change(updates(inventory, addon, path, "OVERWRITE"));
    }
    let goes_back = from.zip(path.last()).is_some_and(|(from, to)| to.compare(from) == Some(Ordering::Less));
    let direction = if goes_back { "back " } else { "" };
    let pace = if path.len() > 1 { ", one minor at a time" } else { "" };
    let introduce = format!("Move {name} {direction}to {versions}{pace}");
    let owned = addon.managed.and_then(|managed| owner::of(&managed.tags, inventory));
    match (owned, path.first()) {
        // `eksctl update addon` cannot be told to keep custom settings by a flag, and an add-on is in no stack.
        (Some(owned), Some(first)) if owned.owner != Owner::Eksctl => {
            let fix = fix.say(format!("{introduce}.")).then(owned.set(&VERSION, first));
            let fix = if path.len() > 1 {
                fix.advise("When that is applied, do the same for each later version.")
            } else {
                fix
            };
            if has_drifted {
                fix.advise("Its image was changed by hand, so resolve conflicts by OVERWRITE this once.")
            } else {
                fix
            }
        }
        (owned, _) => {
            let (warning, conflicts) = match has_drifted {
                true => (
                    ". Its image was changed by hand, so this also resets what is not in its configuration values",
                    "OVERWRITE",
                ),
                false => ("", "PRESERVE"),
            };
            let fix = fix.say(format!("{introduce}{warning}:")).change(updates(inventory, addon, path, conflicts));
            if owned.is_some() {
                fix.advise("If eksctl's config file names the version, change it there too.")
            } else {
                fix
            }
        }
    }
}

/// Updates the add-on to each version in turn, and stops at the first that fails.
fn updates(inventory: &Inventory, addon: &Addon, path: &[&AddonVersion], conflicts: &'static str) -> Command {
    let (shell, target) = (&inventory.shell(), UpdateTarget::Addon(addon.name.to_owned()));
    let start = shell.eks("update-addon").flag("--addon-name", addon.name);
    let start = match path {
        [_, _, ..] => start.words("--addon-version \"$version\""),
        _ => start.optional("--addon-version", path.first()),
    };
    // Left out, the role is taken away, and the pods fall back on the node's.
    let role = addon.managed.and_then(|managed| managed.role.as_deref());
    let start = match role {
        Some(role) => start.optional("--service-account-role-arn", Some(role).filter(|role| !role.is_empty())),
        None => start.words("${role:+\"--service-account-role-arn=$role\"}"),
    };
    let mut changes = shell.update(start.flag("--resolve-conflicts", conflicts), &target);
    if path.len() > 1 {
        let each = Command::new("(for version in").args(path).join("; do\n", changes);
        changes = each.joined(" || exit;\ndone)");
    }
    if role.is_none() {
        let describe = shell.eks("describe-addon").flag("--addon-name", addon.name);
        let describe = describe.words("--query \"addon.serviceAccountRoleArn || ''\" --output text)");
        changes = Command::new("role=").join("$(", describe).and(changes);
    }
    if conflicts == "PRESERVE" && lacks_ready(inventory, addon) {
        let corefile =
            shell.kubectl().words("-n kube-system get configmap/coredns").flag("-o", "jsonpath={.data.Corefile}");
        changes = corefile.flag("| grep -E", "^([^#]*[[:space:]])?ready([[:space:]]|$)").and(changes);
    }
    shell.in_account(changes)
}

const ADD_READY: &str = "First make sure that the Corefile has the plugin ready, beside kubernetes. The update keeps a \
                         changed Corefile as it is, and the new pods never become ready without that plugin.";

/// Whether CoreDNS's Corefile may lack the plugin that later versions probe. EKS mends one that nobody has changed.
fn lacks_ready(inventory: &Inventory, addon: &Addon) -> bool {
    const LAST_TO_PROBE_HEALTH: Minor = Minor::new(1, 10);
    let is_old = addon.version().and_then(|it| it.release()).is_some_and(|it| it.minor <= LAST_TO_PROBE_HEALTH);
    let corefile = inventory.snapshot.addon_settings.corefile.as_deref();
    addon.name == COREDNS
        && corefile.map_or(is_old, |it| !carried::has_plugin(it, "ready") && !carried::is_stock_corefile(it))
}

/// For a fix that touches an add-on which another product may have set aside.
pub(super) fn caution(inventory: &Inventory, addon: &Addon) -> Fix {
    let (name, others) = (addon.name, installed_cnis(&inventory.snapshot.workloads.data.items));
    let is_set_aside = addon.replacement.is_some() || addon.may_be_replaced;
    if is_set_aside {
        let product = addon.replacement.or(others.first().copied()).unwrap_or_default();
        Fix::new(format!(
            "Caution: {name} runs no pods, and its job seems to be done by {product}. Applying the add-on could start \
             it on every node and break pod networking. If it is not used, remove it instead."
        ))
    } else if name == VPC_CNI && !others.is_empty() {
        Fix::new(format!(
            "Caution: {} is installed too. If aws-node is only a placeholder, applying the add-on could take over pod \
             networking: list vpc-cni under `replaced` in the config instead.",
            text::some_of(others, 3)
        ))
    } else {
        Fix::default()
    }
}

fn by_hand(inventory: &Inventory, addon: &Addon, path: &[&AddonVersion], versions: &str) -> Fix {
    let name = addon.name;
    if addon.mode == Mode::Unknown {
        return Fix::advice(format!(
            "Move {name} to {versions}: as an add-on if EKS manages it, and otherwise with the tool that installed it. \
             To see which:"
        ))
        .inspect(inventory.shell().eks("list-addons"));
    }
    let either = match inventory.cluster.self_hosted {
        true => format!("Move {name} to {versions}"),
        false => format!(
            "EKS does not manage {name}. Hand it to EKS as addon-not-managed describes, or move it to {versions}"
        ),
    };
    let (Some(workload), Some(container)) = (addon.workload, addon.container()) else {
        return Fix::advice(format!("{either} with the tool that installed it."));
    };
    if let Some(deployer) = &workload.synced_by {
        Fix::advice(format!("{either} in the source of the {deployer}."))
    } else if let Some(release) = &workload.helm_release {
        let values = inventory.shell().helm().words("get values").arg(release).flag("-n", &workload.namespace);
        Fix::advice(format!("{either} by upgrading the Helm release {release}. The values to keep:")).inspect(values)
    } else if [COREDNS, KUBE_PROXY].contains(&name) {
        // Some tags have -minimal in them, and a wrong guess would take the pods down.
        let image = format!("{}={}:", container.name, container.repository());
        let release = path.last().and_then(|version| version.release()).map(|it| it.to_string()).unwrap_or_default();
        let tag = Variable::new("TAG", format!("{name}.{}", release.trim_start_matches('v')));
        let set = kubectl(inventory, "set image", workload).arg(image).joined_variable(&tag);
        let change = set.and(kubectl(inventory, "rollout status", workload)).and_unset(&tag);
        Fix::new(format!("{either} yourself. Set {tag} to that version's image tag in your registry, and run:"))
            .change(inventory.shell().in_cluster(change))
    } else {
        Fix::advice(format!("{either} with that release's manifest. Save this one first, to keep its settings:"))
            .inspect(save(kubectl(inventory, "get", workload), name))
    }
}

/// The catalogue drops old versions, so the first one listed may be more than one minor away.
pub(super) fn skipped_minors(addon: &str, from: Option<&AddonVersion>, path: &[&AddonVersion]) -> Option<String> {
    let (from, first) = (from?.release()?.minor, path.first()?.release()?.minor);
    let skipped = from.behind(first)?.checked_sub(1).filter(|skipped| *skipped > 0 && addon == VPC_CNI)?;
    Some(format!(
        "The VPC CNI should move one minor at a time, and EKS lists nothing for the {} between {from} and {first}. Step \
         through those with the project's own manifests first.",
        text::count(skipped, "minor")
    ))
}

/// The time is in the name, so that a second try does not overwrite what the first one saved.
pub(super) fn save(get: Command, name: &str) -> Command {
    get.flag("-o yaml >", format!("{name}-before-")).joined("\"$(date +%s)\".yaml")
}

const REAPPLY: &str =
    "Have EKS apply its version again. This also resets settings that are not in its configuration values:";

/// The version that ends an add-on's drift without going back: EKS's own, or the listed one that has caught up with the
/// image. A kube-proxy that leads the control plane has to go back.
pub(crate) fn undrifted(inventory: &Inventory, addon: &Addon) -> Option<AddonVersion> {
    let (reported, running) = (addon.version()?, addon.running_version()?.release());
    let minor = inventory.cluster.version?;
    let leads = addon.name == KUBE_PROXY && running.is_some_and(|release| release.minor > minor);
    if running <= reported.release() || leads {
        return Some(reported);
    }
    let listed = listed(inventory, addon.name, minor);
    let same = listed.iter().rfind(|version| version.release() == running);
    same.or_else(|| listed.iter().find(|version| version.release() > running)).map(|version| (*version).clone())
}

/// Has EKS apply the add-on over whatever was changed by hand.
pub(crate) fn reapply(inventory: &Inventory, addon: &Addon) -> Fix {
    if !addon.has_drifted() {
        let again = updates(inventory, addon, addon.version().as_ref().as_slice(), "OVERWRITE");
        return caution(inventory, addon).say(REAPPLY).change(again);
    }
    let (Some(to), Some(minor)) = (undrifted(inventory, addon), inventory.cluster.version) else {
        return Fix::advice(
            "The image is newer than any version that is known to be listed, so applying the add-on would be a downgrade. \
             Update the add-on once EKS lists that release, or set the image back yourself.",
        );
    };
    let running = addon.running_version();
    let path = path(addon.name, &listed(inventory, addon.name, minor), running.as_ref(), &to);
    install(inventory, addon, running.as_ref(), &path, true)
}

/// `kubectl VERB daemonset/NAME` in the workload's namespace.
pub(crate) fn kubectl(inventory: &Inventory, verb: &'static str, workload: &Workload) -> Command {
    let kind = <&str>::from(workload.kind).to_lowercase();
    inventory.shell().kubectl().flag("-n", &workload.namespace).flag(verb, format!("{kind}/{}", workload.name))
}

//! The recipe that hands a self-managed add-on over to EKS without losing its settings.

use serde_json::Value;

use super::addon;
use super::carried::{self, Settings};
use super::owner::{self, MODULE, Owned};
use crate::fix::{Command, Fix, Variable};
use crate::inventory::Inventory;
use crate::inventory::addons::{Addon, COREDNS, KUBE_PROXY, VPC_CNI};
use crate::snapshot::Workload;
use crate::{AddonVersion, Owner};

/// AWS says that a self-managed copy of it must be uninstalled first.
const EBS_DRIVER: &str = "aws-ebs-csi-driver";

pub(crate) fn recipe(inventory: &Inventory, addon: &Addon) -> Fix {
    let Some(known) = addon.known else { return install(inventory, addon) };
    let (kind, name) = (known.kind, known.workload.into());
    let usual = Workload { kind, namespace: "kube-system".into(), name, ..Workload::default() };
    let workload = addon.workload.unwrap_or(&usual);
    let settings = carried::settings(inventory, addon);

    let mut fix = addon::caution(inventory, addon);
    if let Some(first) = prerequisite(inventory, addon) {
        return fix.then(first);
    }
    if !settings.carried.is_empty() {
        fix = fix.say(format!("Custom settings, carried over below: {}.", settings.carried.join("; ")));
    }
    fix = fix.say(format!(
        "Not read or not carried over: {}. OVERWRITE resets what is not passed, so look at the manifest first.",
        settings.left_behind.join("; ")
    ));
    let save = save(inventory, addon, workload);
    let checks = if addon.name == EBS_DRIVER {
        fix = fix.say("Save it:").inspect(save).advise(
            "AWS says to uninstall a self-managed EBS driver first. Keep its StorageClasses. No volume can be attached \
             until the add-on runs.",
        );
        let left = addon::kubectl(inventory, "get", workload).words("--ignore-not-found -o name)");
        Command::new("left=").join("$(", left).joined(" && [ -z \"$left\" ]")
    } else {
        if let Some(deployer) = &workload.synced_by {
            fix = fix.advise(format!(
                "First have the {deployer} stop syncing it, without pruning it, or the two will undo each other."
            ));
        }
        if let Some(release) = &workload.helm_release {
            fix = fix.advise(format!(
                "The Helm release {release} owns it now. Stop upgrading that release, but do not uninstall it. EKS \
                 cannot take over a workload whose selector has app.kubernetes.io/instance, since a selector cannot be \
                 changed: delete such a one first, in a maintenance window, or list it under `allow_self_managed`."
            ));
        }
        if owner::of(&inventory.cluster.tags, inventory).is_some() {
            fix = fix.say("Save it:").inspect(save.clone());
        }
        if addon.name == VPC_CNI && inventory.snapshot.addon_settings.cni_config.is_none() {
            fix = fix.say("A switch that is on in amazon-vpc-cni must be added to the configuration values, in place of the check for it.");
        }
        if addon.name == KUBE_PROXY && inventory.snapshot.addon_settings.proxy_mode().is_none() {
            fix = fix.say(
                "A mode other than iptables must be added to the configuration values, in place of the check for it.",
            );
        }
        obstacles(inventory, addon, workload).into_iter().fold(save, Command::and)
    };
    fix.then(create(inventory, addon, &settings, Some(checks)))
}

/// For an add-on that is not there at all.
pub(crate) fn install(inventory: &Inventory, addon: &Addon) -> Fix {
    if inventory.cluster.self_hosted {
        return Fix::advice(format!(
            "Apply the manifest of {}. This kind of local cluster has no managed add-ons.",
            addon.name
        ));
    }
    addon::caution(inventory, addon).then(create(inventory, addon, &Settings::default(), None))
}

/// Fails if the workload is not there, so that an add-on which was left out on purpose is not installed.
fn save(inventory: &Inventory, addon: &Addon, workload: &Workload) -> Command {
    let get = addon::kubectl(inventory, "get", workload);
    match addon.name {
        COREDNS => addon::save(get.words("configmap/coredns"), COREDNS),
        KUBE_PROXY => addon::save(get.words("configmap/kube-proxy-config"), KUBE_PROXY),
        // Older clusters do not have this ConfigMap.
        VPC_CNI => addon::save(get, VPC_CNI).and(addon::save(get_cni_config(inventory), "amazon-vpc-cni")),
        name => addon::save(get, name),
    }
}

fn get_cni_config(inventory: &Inventory) -> Command {
    inventory.shell().kubectl().words("-n kube-system get configmap/amazon-vpc-cni --ignore-not-found")
}

/// Each fails, and prints what is in the way, where creating the add-on would do harm.
fn obstacles(inventory: &Inventory, addon: &Addon, workload: &Workload) -> Vec<Command> {
    let without = |get: Command, pattern: &str| Command::new("!").join(" ", get).flag("| grep -E", pattern);
    let mut checks = Vec::new();
    if workload.helm_release.is_some() || addon.workload.is_none() {
        let selector = addon::kubectl(inventory, "get", workload).flag("-o", "jsonpath={.spec.selector}");
        checks.push(without(selector, "app.kubernetes.io/instance"));
    }
    if addon.name == VPC_CNI && inventory.snapshot.addon_settings.cni_config.is_none() {
        checks.push(without(get_cni_config(inventory).flag("-o", "jsonpath={.data}"), "true"));
    }
    if addon.name == KUBE_PROXY && inventory.snapshot.addon_settings.proxy_mode().is_none() {
        let config = inventory.shell().kubectl().words("-n kube-system get configmap/kube-proxy-config");
        checks.push(without(config.flag("-o", "jsonpath={.data.config}"), "mode[^a-z]*(ipvs|nftables)"));
    }
    checks
}

/// The listed build of what already runs, so that the move changes nothing else. kube-proxy goes to the control plane's
/// minor, and a VPC CNI that is too old goes no further than it must.
fn version<'a>(inventory: &Inventory<'a>, addon: &Addon) -> Option<&'a AddonVersion> {
    let minor = inventory.cluster.version?;
    let candidates = addon::candidates(inventory, addon.name, minor);
    let running = addon.version().and_then(|version| version.release());
    let same = candidates.iter().rfind(|version| running.is_some() && version.release() == running);
    let nearest =
        candidates.iter().find(|version| addon.name == VPC_CNI && running.is_some() && version.release() > running);
    same.or(nearest).copied().or_else(|| addon::advised(inventory, addon, minor))
}

/// `checks` must succeed before a workload that runs is touched.
fn create(inventory: &Inventory, addon: &Addon, settings: &Settings, checks: Option<Command>) -> Fix {
    let (shell, name, version) = (&inventory.shell(), addon.name, version(inventory, addon));
    let values = (!settings.values.is_empty()).then(|| Value::Object(settings.values.clone()).to_string());
    let fix = about_version(inventory, addon, version);
    if let Some(owned) = owner::of(&inventory.cluster.tags, inventory) {
        let given = [Some(name.to_owned()), version.map(ToString::to_string), settings.role.clone(), values];
        return fix.then(declare(inventory, &owned, given));
    }

    let create = shell
        .eks("create-addon")
        .flag("--addon-name", name)
        .optional("--addon-version", version)
        .optional("--service-account-role-arn", settings.role.as_ref())
        .optional("--configuration-values", values)
        .words("--resolve-conflicts OVERWRITE --query addon.status")
        .and(shell.eks("wait addon-active").flag("--addon-name", name));
    let fix = fix.say("Create the managed add-on:");
    match checks {
        None => fix.change(shell.in_account(create)),
        Some(checks) => fix.change(shell.in_account(checks.and(create))).say(WAY_BACK),
    }
}

/// It is no command, since those of a fix get pasted together.
const WAY_BACK: &str = "To go back, also after a failure, use aws eks delete-addon with --preserve and apply what was \
                        saved. Without --preserve, EKS deletes the workload too.";

/// What to do first, when a handover now would skip versions or might go back by accident.
fn prerequisite(inventory: &Inventory, addon: &Addon) -> Option<Fix> {
    const THEN: &str = "Then look again, for the command that hands it over.";
    let (running, version) = (addon.version()?, version(inventory, addon));
    if let Some(gap) = addon::skipped_minors(addon.name, Some(&running), version.as_slice()) {
        return Some(Fix::advice(format!("{gap} {THEN}")));
    }
    let is_older = version.is_none_or(|version| version.release() < running.release());
    if is_older && inventory.snapshot.is_from_files {
        let why =
            format!("No saved catalogue has a version as new as {running}, so the handover might be a downgrade.");
        return Some(Fix::new(format!("{why} {} {THEN}", addon::SAVE_CATALOGUE)));
    }
    let minor = inventory.cluster.version.filter(|_| version.is_none())?;
    let why =
        format!("No version could be chosen, and EKS's default might be older than {running}. To see what it lists:");
    Some(Fix::new(why).inspect(addon::catalogue(inventory, addon.name, minor)))
}

fn about_version(inventory: &Inventory, addon: &Addon, version: Option<&AddonVersion>) -> Fix {
    match (version, addon.version(), inventory.cluster.version) {
        (Some(version), Some(running), _) if version.release() < running.release() => Fix::new(format!(
            "Caution: this moves {} down from {running} to {version}, as EKS lists nothing newer that suits the cluster.",
            addon.name
        )),
        (None, _, Some(minor)) => Fix::new(
            "No version could be chosen from the catalogue, so EKS would install its default. To choose another:",
        )
        .inspect(addon::catalogue(inventory, addon.name, minor)),
        _ => Fix::default(),
    }
}

/// How a declarative tool is told to create an add-on.
struct Spelling {
    place: &'static str,
    cluster: Option<&'static str>,
    /// For the name, the version, the role and the configuration values.
    keys: [&'static str; 4],
    rest: &'static [&'static str],
    way_back: &'static str,
}

fn spelling(owner: Owner) -> Spelling {
    match owner {
        Owner::Ack => Spelling {
            place: "an Addon.eks.services.k8s.aws resource, with this under spec",
            cluster: Some("clusterName"),
            keys: ["name", "addonVersion", "serviceAccountRoleARN", "configurationValues"],
            rest: &["resolveConflicts: OVERWRITE"],
            way_back: "Annotate it with services.k8s.aws/deletion-policy: retain, or deleting it deletes the workload too.",
        },
        Owner::Crossplane => Spelling {
            place: "an Addon managed resource, with this under spec.forProvider",
            cluster: Some("clusterName"),
            keys: ["addonName", "addonVersion", "serviceAccountRoleArn", "configurationValues"],
            rest: &["resolveConflictsOnCreate: OVERWRITE", "preserve: true"],
            way_back: "Keep preserve: without it, deleting the resource deletes the workload too.",
        },
        Owner::Eksctl => Spelling {
            place: "an entry under addons in its config file, with",
            cluster: None,
            keys: ["name", "version", "serviceAccountRoleARN", "configurationValues"],
            rest: &["resolveConflicts: overwrite"],
            way_back: "To go back, use eksctl delete addon with --preserve. Without that, EKS deletes the workload too.",
        },
        Owner::CloudFormation => Spelling {
            place: "an AWS::EKS::Addon resource to its stack, with these properties",
            cluster: Some("ClusterName"),
            keys: ["AddonName", "AddonVersion", "ServiceAccountRoleArn", "ConfigurationValues"],
            rest: &["ResolveConflicts: OVERWRITE", "PreserveOnDelete: true"],
            way_back: "Keep PreserveOnDelete: without it, a rollback of the stack deletes the workload too.",
        },
        Owner::Terraform => Spelling {
            place: "a new aws_eks_addon resource, with",
            cluster: Some("cluster_name"),
            keys: ["addon_name", "addon_version", "service_account_role_arn", "configuration_values"],
            rest: &["resolve_conflicts_on_create = \"OVERWRITE\"", "preserve = true"],
            way_back: "Keep preserve = true: without it, replacing a failed add-on deletes the workload too.",
        },
    }
}

fn declare(inventory: &Inventory, owned: &Owned, given: [Option<String>; 4]) -> Fix {
    let Spelling { place, cluster, keys, rest, way_back } = spelling(owned.owner);
    let equals = if owned.owner == Owner::Terraform { " =" } else { ":" };
    let cluster = cluster.map(|key| (key, inventory.shell().name.clone()));
    let fields = cluster.into_iter().chain(keys.into_iter().zip(given));
    let fields = fields.filter_map(|(key, value)| Some(format!("{key}{equals} {}", owned.quote(&value?))));
    let fix = Fix::new(format!("{} Add {place}:", owned.caution_about("the cluster")))
        .snippet(fields.chain(rest.iter().map(ToString::to_string)));
    let fix = match owned.owner {
        Owner::Terraform => fix.say(format!(
            "With {MODULE}, leave out the two names and add the rest as an entry of addons (cluster_addons before v21)."
        )),
        Owner::Eksctl => {
            let file = Variable::new("CONFIG_FILE", &inventory.snapshot.name);
            let create = inventory.shell().with_profile(Command::new("eksctl create addon -f ").joined_variable(&file));
            fix.say(format!("Set {file} to that file, and run:")).change(inventory.shell().in_account(create))
        }
        Owner::Ack | Owner::Crossplane | Owner::CloudFormation => fix,
    };
    fix.say(way_back)
}

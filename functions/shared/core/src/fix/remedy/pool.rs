//! Moves a pool to another minor or another OS.

use super::cluster::{AKS_NAMES, az, eksctl};
use super::owner::{self, MODULE, Owned, Setting, Terraform};
use crate::fix::{Command, Fix, Variable};
use crate::inventory::Inventory;
use crate::inventory::pools::Pool;
use crate::snapshot::{SourceName, State, Tags, UpdateTarget};
use crate::{Minor, Owner, PoolId, Shell, text};

const VERSION: Setting = Setting {
    kind: "Nodegroup",
    field: "version",
    cloudformation: "Version",
    terraform: Terraform {
        resource: "aws_eks_node_group",
        lines: &["version = VALUE"],
        input: "kubernetes_version (cluster_version before v21) in its entry of eks_managed_node_groups",
    },
    also: Some(
        "If it also sets releaseVersion or release_version, remove that or set one of the new minor. The update fails otherwise.",
    ),
};

/// EKS built no Amazon Linux 2 image for a later minor.
const LAST_ON_AMAZON_LINUX_2: Minor = Minor::new(1, 32);

const HOP_LIMIT: &str = "First see to the metadata hop limit, which falls to 1 on AL2023. Pods off the host network then \
                         lose the node's role, region and VPC, and the load balancer controller crashes. Give the new \
                         group a launch template with HttpPutResponseHopLimit 2, or give such pods a role and settings \
                         of their own.";
const BOOTSTRAP: &str = "AL2023 starts nodes with nodeadm rather than bootstrap.sh, so rewrite any user data.";

fn owner_of<'a>(inventory: &Inventory, pool: &Pool<'a>) -> Option<Owned<'a>> {
    static UNTAGGED: Tags = Tags::new();
    owner::of(pool.group.map_or(&UNTAGGED, |group| &group.tags), inventory)
}

pub(crate) fn upgrade(inventory: &Inventory, pool: &Pool, to: Minor) -> Fix {
    let nodes = |label: &str, value: &str| {
        inventory.shell().kubectl().words("get nodes").flag("-l", format!("{label}={value}"))
    };
    let claims = |name: &str| {
        inventory.shell().kubectl().words("get nodeclaims").flag("-l", format!("karpenter.sh/nodepool={name}"))
    };
    let node_class = match (inventory.snapshot.is_on_eks(), inventory.is_aks) {
        (true, _) => "EC2NodeClass",
        (false, true) => "AKSNodeClass",
        (false, false) => "node class",
    };
    match &pool.id {
        _ if pool.is_unlisted => replace_each(inventory, pool, to),
        PoolId::Nodegroup(_) if cannot_reach(pool, to) => {
            Fix::new(format!("EKS has no Amazon Linux 2 image for {to}, so the group cannot be updated."))
                .then(leave_amazon_linux_2(inventory, pool))
        }
        PoolId::Nodegroup(name) => upgrade_group(inventory, pool, name, to),
        PoolId::Karpenter(name) => {
            let (class, next) = (format!("{node_class} of the NodePool {name}"), what_to_look_for(inventory));
            let fix = match inventory.node_class(&pool.id).map(|class| class.pinned_images().next()) {
                Some(None) => Fix::new(format!(
                    "The {class} follows the control plane, so Karpenter replaces the nodes itself. {next}"
                )),
                Some(Some(image)) => Fix::advice(format!(
                    "The {class} is pinned to {image}. Point it at an image for {to}, and Karpenter replaces the nodes. {next}"
                )),
                None => Fix::advice(format!(
                    "Karpenter replaces the nodes itself, unless the {class} is pinned to an image. Then point it at one \
                     for {to}. {next}"
                )),
            };
            fix.inspect(claims(name))
        }
        PoolId::Auto(name) => {
            Fix::new(format!("Auto Mode replaces the nodes of {name} itself. {}", what_to_look_for(inventory)))
                .inspect(claims(name))
        }
        PoolId::Fargate => Fix::advice(format!(
            "A Fargate pod keeps its kubelet for life. Restart the workloads on the nodes that are not on {to}, with \
             kubectl rollout restart. To find them:"
        ))
        .inspect(nodes("eks.amazonaws.com/compute-type", "fargate"))
        .inspect(inventory.shell().kubectl().words("get pods -A -o wide -l eks.amazonaws.com/fargate-profile")),
        PoolId::Hybrid => Fix::advice("Drain and upgrade the hybrid nodes one at a time. To list them:")
            .inspect(nodes("eks.amazonaws.com/compute-type", "hybrid"))
            .say("On the drained node itself, with NODE_CONFIG set to the path of its nodeadm config:")
            .change(inventory.shell().in_cluster(
                Command::new("sudo nodeadm upgrade").arg(to).words("--config-source \"file://${NODE_CONFIG:?}\""),
            )),
        PoolId::AgentPool(name) => {
            let upgrade = az(inventory, "nodepool upgrade", "--cluster-name").flag("--name", name);
            Fix::new(AKS_NAMES).change(inventory.shell().in_cluster(upgrade.flag("--kubernetes-version", to)))
        }
        PoolId::SelfManaged(Some(name)) => {
            let new_group = Variable::new("NEW_GROUP", format!("{name}.{to}"));
            let ready = new_nodes_ready(inventory, "-l alpha.eksctl.io/nodegroup-name=", &new_group);
            let drain = eksctl(inventory, "drain nodegroup", "--cluster").flag("--name", name);
            Fix::advice(format!(
                "eksctl made {name} and cannot upgrade it in place. Create a group with the same settings on {to}, set \
                 {new_group} to its name, and drain the old one:"
            ))
            .change(inventory.shell().in_account(ready.and(drain).and_unset(&new_group)))
        }
        PoolId::SelfManaged(None) | PoolId::Unlabelled => replace_each(inventory, pool, to),
    }
}

fn replace_each(inventory: &Inventory, pool: &Pool, to: Minor) -> Fix {
    let stragglers = pool.nodes.iter().filter(|node| node.kubelet() != Some(to)).map(|node| &node.name);
    let how =
        if inventory.snapshot.is_on_eks() { "replace it with one from an AMI for" } else { "upgrade its kubelet to" };
    let which = Some(text::some_of(stragglers, 3)).filter(|names| !names.is_empty());
    let why = if pool.is_unlisted { "EKS lists no such node group, so it cannot move these nodes. " } else { "" };
    Fix::advice(format!(
        "{why}For {}: drain one node at a time, and {how} {to}. To list them:",
        which.as_deref().unwrap_or("its nodes")
    ))
    .inspect(inventory.shell().kubectl().words("get nodes"))
}

/// Fails unless the group that takes over has nodes, and all of them are ready.
fn new_nodes_ready(inventory: &Inventory, selector: &'static str, group: &Variable) -> Command {
    let wait = inventory.shell().kubectl().words("wait node --for condition=Ready --timeout 10m");
    wait.words(selector).joined_variable(group)
}

fn upgrade_group(inventory: &Inventory, pool: &Pool, name: &str, to: Minor) -> Fix {
    let (shell, target) = (&inventory.shell(), UpdateTarget::Nodegroup(name.to_owned()));
    let update = shell.eks("update-nodegroup-version").flag("--nodegroup-name", name);
    let owned = owner_of(inventory, pool);
    if pool.has_custom_ami() {
        // EKS refuses a Kubernetes version for such a group: its AMI decides.
        let build = format!("The group has a custom AMI. Put an AMI for {to} in a new version of its launch template");
        return match (owned, pool.group.and_then(|group| group.launch_template_id.as_deref())) {
            (Some(owned), _) => {
                Fix::advice(format!("{build}, and point the group at that version. {}", owned.caution()))
            }
            (None, Some(template)) => {
                let update = update.flag("--launch-template", format!("id={template},version="));
                let number = Variable::new("TEMPLATE_VERSION", format!("{name}.{to}"));
                let update = shell.update(update.joined_variable(&number), &target).and_unset(&number);
                Fix::advice(format!("{build}, set {number} to its number, and run:")).change(shell.in_account(update))
            }
            (None, None) => Fix::advice(format!("{build}, and update the group to that version.")),
        };
    }
    let reported_done = pool.group.is_some_and(|group| group.version == Some(to) && !group.status.is("UPDATING"));
    let has_stragglers = pool.minors().iter().any(|minor| *minor != to);
    let change = match owned {
        Some(owned) if owned.owner == Owner::Eksctl => {
            let upgrade = eksctl(inventory, "upgrade nodegroup", "--cluster").flag("--name", name);
            Fix::new(owned.caution()).change(shell.in_account(upgrade.flag("--kubernetes-version", to)))
        }
        Some(owned) => owned.set(&VERSION, to),
        None => Fix::new(format!("Move the node group to {to}:"))
            .change(shell.in_account(shell.update(update.flag("--kubernetes-version", to), &target))),
    };
    if reported_done && has_stragglers {
        change.advise(format!(
            "EKS already reports {to} for the group. If that changes nothing, drain and terminate the old nodes."
        ))
    } else {
        change
    }
}

/// Where these were read, the finding itself names what holds a pool.
fn what_to_look_for(inventory: &Inventory) -> &'static str {
    let sources = [SourceName::Budgets, SourceName::NodePools, SourceName::Pods];
    if sources.iter().all(|source| *inventory.snapshot.state(*source) == State::Ok) {
        "To see how far it has come:"
    } else {
        "If it does not, look for a disruption budget or a do-not-disrupt pod that holds them:"
    }
}

/// A managed group whose AMI type is Amazon Linux 2. That cannot be changed.
pub(crate) fn is_tied_to_amazon_linux_2(pool: &Pool) -> bool {
    pool.is_managed() && !pool.has_custom_ami() && pool.runs_amazon_linux_2()
}

pub(crate) fn cannot_reach(pool: &Pool, minor: Minor) -> bool {
    minor > LAST_ON_AMAZON_LINUX_2 && is_tied_to_amazon_linux_2(pool)
}

/// For the group that an earlier step of a plan has put in this one's place.
pub(crate) fn upgrade_replacement(inventory: &Inventory, pool: &Pool, to: Minor) -> Fix {
    let new_group = replacement_of(pool);
    let with_group = |command: Command, flag| command.words(flag).joined(" ").joined_variable(&new_group);
    let upgrade = match owner_of(inventory, pool) {
        Some(owned) if owned.owner == Owner::Eksctl => {
            let upgrade = with_group(eksctl(inventory, "upgrade nodegroup", "--cluster"), "--name");
            upgrade.flag("--kubernetes-version", to)
        }
        Some(owned) => return Fix::new("This is for the new group.").then(owned.set(&VERSION, to)),
        None => {
            let of_group = |command: Command| with_group(command, "--nodegroup-name");
            let start = of_group(inventory.shell().eks("update-nodegroup-version")).flag("--kubernetes-version", to);
            Shell::awaited(start, of_group(inventory.shell().eks_named("describe-update")))
        }
    };
    Fix::new(format!("Set {new_group} to the new group's name, and run:")).change(inventory.shell().in_account(upgrade))
}

fn replacement_of(pool: &Pool) -> Variable {
    Variable::new("NEW_GROUP", pool.id.to_string().trim_start_matches("nodegroup/"))
}

/// Amazon Linux 2 had one image for every kind of accelerator. `None` when the instance types do not tell which it has.
fn al2023_type(pool: &Pool) -> Option<&'static str> {
    let types = pool.group.map_or(&[][..], |group| &group.instance_types);
    let neuron = types.iter().filter(|it| it.starts_with("inf") || it.starts_with("trn")).count();
    match pool.ami_type() {
        Some("AL2_ARM_64") => Some("AL2023_ARM_64_STANDARD"),
        Some("AL2_x86_64_GPU") if types.is_empty() => None,
        Some("AL2_x86_64_GPU") if neuron == 0 => Some("AL2023_x86_64_NVIDIA"),
        Some("AL2_x86_64_GPU") if neuron == types.len() => Some("AL2023_x86_64_NEURON"),
        Some("AL2_x86_64") => Some("AL2023_x86_64_STANDARD"),
        _ => None,
    }
}

/// Editing the old group's resource would have its owner destroy the group before the new one exists.
fn replace_group(inventory: &Inventory, pool: &Pool, name: &str) -> Fix {
    let ami_type = al2023_type(pool);
    let image = ami_type.map_or_else(
        || "the AL2023 AMI type for its instances (NVIDIA for GPUs, NEURON for inf and trn)".to_owned(),
        |ami_type| format!("the AMI type {ami_type}"),
    );
    let add = Fix::advice(HOP_LIMIT).advise(format!(
        "A group's AMI type cannot be changed. Leave {name} as it is, and add a second group like it on the control \
         plane's minor, with {image} or Bottlerocket. {BOOTSTRAP}"
    ));
    let add = match owner_of(inventory, pool) {
        Some(owned) if owned.owner == Owner::Terraform => add
            .say("Copy its aws_eks_node_group resource under a new label, and set this in the copy:")
            .snippet(
                std::iter::once(format!("node_group_name = {}", owned.quote(&format!("{name}-al2023"))))
                    .chain(ami_type.map(|ami_type| format!("ami_type        = {}", owned.quote(ami_type)))),
            )
            .say(format!("With {MODULE}, add an entry to eks_managed_node_groups. The plan must destroy nothing.")),
        Some(owned) if owned.owner == Owner::Eksctl => {
            add.advise(format!("{} Give the new group amiFamily: AmazonLinux2023.", owned.caution()))
        }
        Some(owned) => add.advise(format!("{} Add the new group there, as a second resource.", owned.caution())),
        None => add
            .say("The settings to copy:")
            .inspect(inventory.shell().eks("describe-nodegroup").flag("--nodegroup-name", name)),
    };
    let drain = inventory.shell().kubectl().words("drain").flag("-l", format!("eks.amazonaws.com/nodegroup={name}"));
    let drain = drain.words("--ignore-daemonsets --delete-emptydir-data");
    let new_group = replacement_of(pool);
    let ready = new_nodes_ready(inventory, "-l eks.amazonaws.com/nodegroup=", &new_group);
    add.say(format!(
        "Set {new_group} to the new group's name, and drain {name}. Its pods lose what is in their emptyDirs:"
    ))
    .change(inventory.shell().in_cluster(ready.and(drain)))
    .advise(format!("When the pods run on the new group, delete {name}."))
}

pub(crate) fn leave_amazon_linux_2(inventory: &Inventory, pool: &Pool) -> Fix {
    let fix = match &pool.id {
        PoolId::Nodegroup(name) if pool.is_managed() && !pool.has_custom_ami() => {
            return replace_group(inventory, pool, name);
        }
        PoolId::Karpenter(name) => Fix::advice(format!(
            "In the EC2NodeClass of the NodePool {name}, select an AL2023 or Bottlerocket AMI in amiSelectorTerms. \
             Karpenter then replaces the nodes."
        )),
        id => Fix::advice(format!("Replace the nodes of {id} with ones built on AL2023 or Bottlerocket.")),
    };
    fix.advise(BOOTSTRAP)
}

/// Rolls a pool onto the newest image.
pub(crate) fn refresh_image(inventory: &Inventory, pool: &Pool) -> Fix {
    let Some(minor) = inventory.cluster.version else {
        return Fix::advice("Replace its nodes with ones from a newer image.");
    };
    match (&pool.id, owner_of(inventory, pool)) {
        // It has an upgrade to come anyway, which brings the newest image.
        _ if pool.minors().iter().any(|it| *it != minor) => upgrade(inventory, pool, minor),
        (PoolId::Nodegroup(_), Some(owned))
            if pool.is_managed() && owned.owner != Owner::Eksctl && !pool.has_custom_ami() =>
        {
            Fix::advice(format!("{} Set the group's release version there to the newest for {minor}.", owned.caution()))
        }
        (PoolId::Nodegroup(name), _) if pool.is_managed() => {
            Fix::new("This replaces every node with one from the newest image.")
                .then(upgrade_group(inventory, pool, name, minor))
        }
        (PoolId::Karpenter(name), _) => Fix::advice(format!(
            "Select a newer AMI in the node class of the NodePool {name}. Karpenter then replaces the nodes."
        )),
        (id, _) => Fix::advice(format!(
            "Replace the nodes of {id}, one at a time, with ones from the newest image for {minor}."
        )),
    }
}

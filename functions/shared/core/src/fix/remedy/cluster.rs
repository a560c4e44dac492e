//! Changes to the control plane.

use super::owner::{self, Setting, Terraform};
use crate::fix::{Command, Fix};
use crate::inventory::Inventory;
use crate::snapshot::UpdateTarget;
use crate::{Minor, Owner};

const VERSION: Setting = Setting {
    kind: "Cluster",
    field: "version",
    cloudformation: "Version",
    terraform: Terraform {
        resource: "aws_eks_cluster",
        lines: &["version = VALUE"],
        input: "kubernetes_version (cluster_version before v21), which node groups without their own follow",
    },
    also: None,
};
const AUTHENTICATION: Setting = Setting {
    kind: "Cluster",
    field: "accessConfig.authenticationMode",
    cloudformation: "AccessConfig.AuthenticationMode",
    terraform: Terraform {
        resource: "aws_eks_cluster",
        // The new block would otherwise change this flag, and a change of it replaces the cluster.
        lines: &[
            "access_config {",
            "  authentication_mode = VALUE",
            "}",
            "lifecycle {",
            "  ignore_changes = [access_config[0].bootstrap_cluster_creator_admin_permissions]",
            "}",
        ],
        input: "authentication_mode",
    },
    also: None,
};

/// The command asks for a fresh plan first. An upgrade is hard to take back, and the steps before it may be only prose.
pub(crate) fn upgrade(inventory: &Inventory, to: Minor) -> Fix {
    if !inventory.snapshot.is_on_eks() {
        return upgrade_outside_eks(inventory, to);
    }
    let shell = &inventory.shell();
    let when_ready = |upgrade| shell.in_account(shell.vigil("scan").flag("--target-version", to).and(upgrade));
    match owner::of(&inventory.cluster.tags, inventory) {
        Some(owned) if owned.owner == Owner::Eksctl => {
            let command = eksctl(inventory, "upgrade cluster", "--name").flag("--version", to).words("--approve");
            Fix::new(owned.caution()).change(when_ready(command))
        }
        Some(owned) => owned.set(&VERSION, to),
        None => {
            let start = shell.eks_named("update-cluster-version").flag("--kubernetes-version", to);
            Fix::default().change(when_ready(shell.update(start, &UpdateTarget::Cluster)))
        }
    }
}

fn upgrade_outside_eks(inventory: &Inventory, to: Minor) -> Fix {
    if inventory.is_aks {
        let command = az(inventory, "upgrade", "--name").flag("--kubernetes-version", to).words("--control-plane-only");
        let is_ready = inventory.shell().vigil("scan").flag("--target-version", to);
        Fix::new(AKS_NAMES).change(inventory.shell().in_cluster(is_ready.and(command)))
    } else {
        Fix::advice(format!("Upgrade it with the tool that installed it. With kubeadm {to}, on a control plane node:"))
            .inspect(Command::new("sudo kubeadm upgrade plan"))
    }
}

pub(crate) fn allow_access_entries(inventory: &Inventory) -> Fix {
    const MODE: &str = "API_AND_CONFIG_MAP";
    let shell = &inventory.shell();
    match owner::of(&inventory.cluster.tags, inventory) {
        Some(owned) if owned.owner == Owner::Eksctl => {
            let command = eksctl(inventory, "utils update-authentication-mode", "--cluster");
            Fix::new(owned.caution()).change(shell.in_account(command.flag("--authentication-mode", MODE)))
        }
        Some(owned) => owned.set(&AUTHENTICATION, MODE),
        None => {
            let mode = format!("authenticationMode={MODE}");
            let start = shell.eks_named("update-cluster-config").flag("--access-config", mode);
            Fix::default().change(shell.in_account(shell.update(start, &UpdateTarget::Cluster)))
        }
    }
}

pub(super) fn eksctl(inventory: &Inventory, words: &'static str, cluster_flag: &'static str) -> Command {
    inventory.shell().on_cluster(Command::new("eksctl").words(words), cluster_flag)
}

/// The Kubernetes API does not tell an AKS cluster's Azure name for certain, and `az` names a context after it.
pub(super) const AKS_NAMES: &str = "Set SUBSCRIPTION and RESOURCE_GROUP to the cluster's, check its name, and run:";

pub(super) fn az(inventory: &Inventory, words: &'static str, cluster_flag: &'static str) -> Command {
    let command = Command::new("az aks").words(words).words("--subscription").variable("SUBSCRIPTION");
    command.words("--resource-group").variable("RESOURCE_GROUP").flag(cluster_flag, &inventory.snapshot.name)
}

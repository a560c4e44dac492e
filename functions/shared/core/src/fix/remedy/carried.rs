//! What a self-managed add-on has that the managed one would not have by itself.

use serde_json::{Map, Value, json};

use crate::inventory::Inventory;
use crate::inventory::addons::{Addon, COREDNS, KUBE_PROXY, VPC_CNI};
use crate::snapshot::Workload;
use crate::{snapshot::cni_settings, text};

#[derive(Default)]
pub(super) struct Settings {
    pub(super) values: Map<String, Value>,
    pub(super) role: Option<String>,
    pub(super) carried: Vec<String>,
    pub(super) left_behind: Vec<String>,
}

pub(super) fn settings(inventory: &Inventory, addon: &Addon) -> Settings {
    let mut settings = Settings::default();
    let Some(workload) = addon.workload else {
        settings.left_behind.push("any of its settings, since its workload was not seen".to_owned());
        return settings;
    };
    match addon.name {
        VPC_CNI => {
            cni_environment(addon, &mut settings);
            cni_config(inventory, &mut settings);
        }
        COREDNS => coredns(inventory, workload, &mut settings),
        KUBE_PROXY => proxy_mode(inventory, &mut settings),
        _ => settings.left_behind.push("its arguments and environment".to_owned()),
    }
    if [VPC_CNI, "aws-ebs-csi-driver", "aws-efs-csi-driver"].contains(&addon.name) {
        let roles = &inventory.snapshot.addon_settings.service_account_roles;
        let account = workload.service_account.as_deref().unwrap_or(&workload.name);
        let role = if workload.namespace == "kube-system" { roles.get(account) } else { None };
        match role {
            Some(Some(role)) => {
                settings.role = Some(role.clone());
                settings.carried.push("the service account's role".to_owned());
            }
            Some(None) => {}
            None => settings.left_behind.push(format!("the role of the service account {account}")),
        }
    }
    settings.left_behind.push("resources, tolerations and affinity".to_owned());
    settings
}

fn proxy_mode(inventory: &Inventory, settings: &mut Settings) {
    let read = &inventory.snapshot.addon_settings;
    if let Some(mode) = read.proxy_mode() {
        settings.values.insert("mode".to_owned(), json!(mode));
        settings.values.extend(read.ipvs_scheduler.iter().map(|it| ("ipvs".to_owned(), json!({ "scheduler": it }))));
        settings.carried.push(format!("the mode {mode}"));
    }
    settings.left_behind.push("the other settings in the ConfigMap kube-proxy-config".to_owned());
}

fn cni_environment(addon: &Addon, settings: &mut Settings) {
    let variables = addon.container().into_iter().flat_map(|container| container.env());
    let mut env = Map::new();
    for (variable, value) in variables.filter(|(variable, value)| !cni_settings::is_stock(variable, value.as_deref())) {
        match value {
            Some(value) => {
                env.insert(variable.clone(), json!(value));
                settings.carried.push(variable.clone());
            }
            None => settings.left_behind.push(format!("the variable {variable}")),
        }
    }
    if !env.is_empty() {
        settings.values.insert("env".to_owned(), Value::Object(env));
    }
    settings.left_behind.push("the settings of its init container and network policy agent".to_owned());
}

fn cni_config(inventory: &Inventory, settings: &mut Settings) {
    let Some(config) = &inventory.snapshot.addon_settings.cni_config else {
        settings.left_behind.push("the ConfigMap amazon-vpc-cni (enableWindowsIpam, enableNetworkPolicy)".to_owned());
        return;
    };
    for (key, name) in cni_settings::SWITCHES {
        if config.get(key).is_some_and(|value| value == "true") {
            settings.values.insert(name.to_owned(), json!("true"));
            settings.carried.push(name.to_owned());
        }
    }
    if settings.values.contains_key("enableWindowsIpam") {
        settings.left_behind.push("the warm targets for Windows in the ConfigMap amazon-vpc-cni".to_owned());
    }
}

fn coredns(inventory: &Inventory, workload: &Workload, settings: &mut Settings) {
    const STOCK_REPLICAS: u32 = 2;
    if let Some(pods) = workload.pods.filter(|pods| ![0, STOCK_REPLICAS].contains(&pods.wanted)) {
        settings.values.insert("replicaCount".to_owned(), json!(pods.wanted));
        settings.carried.push(text::count(pods.wanted, "replica"));
    }
    match &inventory.snapshot.addon_settings.corefile {
        Some(corefile) if is_stock_corefile(corefile) => {}
        Some(corefile) => {
            let (corefile, added) = with_probes(corefile);
            settings.values.insert("corefile".to_owned(), json!(corefile));
            settings.carried.push(match added.as_slice() {
                [] => "the Corefile".to_owned(),
                added => format!("the Corefile, with {} added for the managed pods' probes", added.join(" and ")),
            });
        }
        None => settings.left_behind.push("the Corefile".to_owned()),
    }
}

pub(super) fn has_plugin(corefile: &str, plugin: &str) -> bool {
    let code = corefile.lines().filter_map(|line| line.split('#').next());
    code.flat_map(str::split_whitespace).any(|word| word == plugin)
}

/// The managed pods never become ready without the plugins that answer their probes. Gives the names of those added.
fn with_probes(corefile: &str) -> (String, Vec<&'static str>) {
    let missing: Vec<_> = ["health", "ready"].into_iter().filter(|plugin| !has_plugin(corefile, plugin)).collect();
    if missing.is_empty() {
        return (corefile.to_owned(), missing);
    }
    // `ready` reports on the plugins of its own server block, so it goes beside `kubernetes` where it can.
    let mut lines: Vec<_> = corefile.lines().map(str::to_owned).collect();
    let plugins = missing.iter().map(|plugin| format!("    {plugin}"));
    match lines.iter().position(|line| line.split_whitespace().next() == Some("kubernetes")) {
        Some(position) => drop(lines.splice(position..position, plugins)),
        None => lines.extend(["probes.invalid:53 {".to_owned()].into_iter().chain(plugins).chain(["}".to_owned()])),
    }
    (lines.join("\n") + "\n", missing)
}

/// Whether it has only the words of the Corefile that EKS installs, in that order. Some came and went with the years.
pub(super) fn is_stock_corefile(corefile: &str) -> bool {
    const STOCK: &str = ".:53 errors health kubernetes cluster.local in-addr.arpa ip6.arpa pods insecure fallthrough \
                         in-addr.arpa ip6.arpa prometheus :9153 forward . /etc/resolv.conf cache 30 loop reload loadbalance";
    const OPTIONAL: [&str; 6] = ["{", "}", "ready", "lameduck", "5s", "upstream"];
    corefile.split_whitespace().filter(|word| !OPTIONAL.contains(word)).eq(STOCK.split_whitespace())
}

//! A cluster as the files that a person saves from `aws eks` and `kubectl get`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Cluster, deployment};
use crate::catalogue;

/// Most clusters here have none of these, and only a typed list shows that.
const TYPED_LISTS: [(&str, &str); 8] = [
    ("v1", "Namespace"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "CronJob"),
    ("v1", "Pod"),
    ("policy/v1", "PodDisruptionBudget"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    ("apiregistration.k8s.io/v1", "APIService"),
];

impl Cluster {
    /// Each file's name and content.
    pub fn saved_documents(&self) -> Vec<(String, Value)> {
        let list = |items| json!({ "apiVersion": "v1", "kind": "List", "items": items });
        let addons: Vec<_> = self.managed_addons().map(|addon| &addon.name).collect();
        let groups: Vec<_> = self.node_groups().map(|pool| &pool.name).collect();
        let catalogues = self.addons.iter().filter_map(|addon| catalogue::addon_versions(&addon.name, None));

        let mut files = Vec::new();
        let mut add = |name: &str, document| files.push((format!("{name}.json"), document));
        add("describe-cluster", self.describe());
        add("describe-cluster-versions", json!({ "clusterVersions": catalogue::cluster_versions() }));
        add("describe-addon-versions", json!({ "addons": catalogues.collect::<Vec<_>>() }));
        add("list-addons", json!({ "addons": addons }));
        add("list-nodegroups", json!({ "nodegroups": groups }));
        add("list-insights", json!({ "insights": self.insights }));
        add("list-capabilities", json!({ "capabilities": self.capabilities }));
        for addon in self.managed_addons() {
            add(&format!("describe-addon-{}", addon.name), self.describe_addon(addon));
        }
        for pool in self.node_groups() {
            add(&format!("describe-nodegroup-{}", pool.name), self.describe_node_group(pool));
        }
        add("list-certificate-authorities", json!({ "certificateAuthorities": self.authorities }));
        add("list-pod-identity-associations", json!({ "associations": self.associations }));
        add("launch-templates", json!({ "LaunchTemplateVersions": self.launch_templates }));
        add("subnets", json!({ "Subnets": self.subnets() }));
        for insight in self.insights.iter().filter(|insight| insight["id"].is_string()) {
            add(
                &format!("describe-insight-{}", insight["id"].as_str().unwrap_or_default()),
                json!({ "insight": insight }),
            );
        }
        for (version, kind) in TYPED_LISTS {
            let items = Vec::from_iter(self.objects.iter().filter(|object| object["kind"] == kind));
            add(&kind.to_lowercase(), json!({ "apiVersion": version, "kind": format!("{kind}List"), "items": items }));
        }
        add("nodes", list(self.nodes()));
        // One in another namespace shows that all of them were listed.
        add(
            "workloads",
            list([self.workloads(), vec![deployment("web", "front", "registry.example/front:1")]].concat()),
        );
        add("list-updates", json!({ "updateIds": [] }));
        if !self.objects.is_empty() {
            add("objects", list(self.objects.clone()));
        }
        files
    }

    pub fn save(&self, folder: &Path) {
        fs::create_dir_all(folder).expect("create the folder");
        for (name, document) in self.saved_documents() {
            fs::write(folder.join(name), format!("{document:#}\n")).expect("write a saved file");
        }
    }
}

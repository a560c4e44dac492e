//! Tells which container of a workload, if any, runs a project. Mirrors and vendors rename images in many ways.

use crate::inventory::compatibility::Project;
use crate::snapshot::{Container, Workload};

/// Words that follow a product's name in a special build of it.
const BUILDS: [&str; 10] =
    ["fips", "ubi", "ubi8", "ubi9", "distroless", "nonroot", "hardened", "chroot", "amd64", "arm64"];
const SEPARATORS: [char; 3] = ['/', '-', '_'];

pub(super) fn container_of<'a>(project: &Project, workload: &'a Workload) -> Option<&'a Container> {
    let is_called = |name: &String| *name == workload.name || Some(name) == workload.product_label.as_ref();
    let by_image = workload.containers.iter().find(|container| runs_in(project, workload, container));
    by_image.or_else(|| workload.containers.first().filter(|_| project.names.iter().any(is_called)))
}

/// Whether it belongs to the product, without being one of its installs.
pub(super) fn is_part(project: &Project, installs: &[super::Install], workload: &Workload) -> bool {
    let has_image = |it: &Container| project.parts.iter().any(|image| words(it.repository()).ends_with(&words(image)));
    // A chart of the user's own may label applications alike, so a label counts only in the product's namespace.
    let is_beside = |other: &Workload| {
        let shares =
            |label: fn(&Workload) -> &Option<String>| label(workload).is_some() && label(workload) == label(other);
        let is_of_product = workload.part_of.as_ref() == Some(&project.name);
        other.namespace == workload.namespace
            && (is_of_product || shares(|it| &it.part_of) || (workload.part_of.is_none() && shares(|it| &it.instance)))
    };
    installs.iter().all(|install| !std::ptr::eq(install.workload, workload))
        && (workload.containers.iter().any(has_image) || installs.iter().any(|install| is_beside(install.workload)))
}

fn runs_in(project: &Project, workload: &Workload, container: &Container) -> bool {
    // Each test below needs the last words to agree. Most images end here, before any name is split.
    let last_word = container.repository().rsplit(SEPARATORS).find(|word| !BUILDS.contains(word)).unwrap_or_default();
    if !project.images.iter().chain(&project.names).chain([&project.name]).any(|name| name.ends_with(last_word)) {
        return false;
    }
    let (path, last_part) = (words(container.repository()), words(container.image_name()));
    // With its path whole, or joined by dashes.
    let has_path = project.images.iter().any(|image| path.ends_with(&words(image)));
    let has_name = std::iter::once(&project.name).chain(&project.names).any(|name| last_part == words(name));
    // A last part such as `controller` or `node` says little alone.
    let has_last_part =
        project.images.iter().any(|image| image.rsplit('/').next().map(words) == Some(last_part.clone()));
    let is_mentioned = container.repository().contains(&project.name)
        || project.names.iter().any(|name| workload.name.contains(name) || name.starts_with(container.image_name()));
    has_path || has_name || (has_last_part && is_mentioned)
}

fn words(path: &str) -> Vec<&str> {
    let mut words: Vec<_> = path.split(SEPARATORS).collect();
    while words.pop_if(|word| BUILDS.contains(word)).is_some() {}
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::compatibility::TABLE;

    fn products(name: &str, label: Option<&str>, image: &str) -> Vec<&'static str> {
        let containers = vec![Container::new("main", &format!("{image}:v1.2.3"), [])];
        let workload =
            Workload { name: name.into(), product_label: label.map(Into::into), containers, ..Workload::default() };
        let running = TABLE.controller.iter().filter(|project| container_of(project, &workload).is_some());
        running.map(|project| project.name.as_str()).collect()
    }

    #[test]
    fn each_product_is_known_under_each_kind_of_mirror() {
        for project in &TABLE.controller {
            let (path, name) = (&project.images[0], format!("acme-{}", project.names[0]));
            let last_part = path.rsplit('/').next().unwrap();
            for image in [path, last_part, &format!("upstream-{}", path.replace('/', "-")), &format!("{path}-fips")] {
                assert_eq!(products(&name, None, &format!("mirror.example:5000/{image}")), [&project.name], "{image}");
            }
            for image in project.images.iter().chain(&project.names) {
                assert!(
                    products("ours", None, &format!("mirror.example/{image}")).contains(&&*project.name),
                    "{image}"
                );
            }
            assert_eq!(products("ours", Some(&project.names[0]), "mirror.example/rebuilt"), [&project.name]);
        }
        assert_eq!(products("scaler", None, "cgr.example/acme/karpenter-fips"), ["karpenter"]);
        assert_eq!(products("mesh", None, "gcr.example/istio-release/pilot"), ["istio"]);
        assert_eq!(products("gitops", None, "mirror.example/argocd"), ["argo-cd"]);
    }

    #[test]
    fn what_only_sounds_alike_is_not() {
        let images =
            ["pilot", "node", "controller", "metallb/controller", "kyverno/kyverno-cli", "cilium/operator-aws"];
        for image in images.into_iter().chain(["calico/node-driver-registrar", "cluster-proportional-autoscaler"]) {
            assert_eq!(products("web", Some("web"), &format!("registry.example/{image}")), [""; 0], "{image}");
        }
    }
}

//! Finds the settings that keep a kubelet from starting. Only their names are kept.

use super::compatibility::TABLE;
use crate::{Minor, snapshot::KubeletSettings};

/// The longest key that a label may have.
const LONGEST_KEY: usize = 317;
const ALLOWED_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

/// Whether a kubelet refuses to start with this key in `--node-labels`.
pub fn is_reserved_label(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return false };
    let is_under =
        |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (is_under("kubernetes.io") || is_under("k8s.io"))
        && !is_under("kubelet.kubernetes.io")
        && !is_under("node.kubernetes.io")
        && !ALLOWED_LABELS.contains(&key)
}

/// User data is a script, YAML, TOML or MIME around those, so it is only split into words.
pub fn settings_in(user_data: &str) -> KubeletSettings {
    let mut settings = KubeletSettings::default();
    for line in user_data.lines().filter(|line| !line.trim_start().starts_with('#')) {
        let code = line.split(" #").next().unwrap_or(line);
        let words = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        settings.dropped.extend(words.filter_map(|word| Some(removal(word)?.1.to_owned())));
        for rest in code.split("--node-labels").skip(1) {
            let list = rest.trim_start_matches(['=', ' ', '"', '\'', '\\']).split([' ', '"', '\'', '\\', ']']).next();
            let keys = list.unwrap_or_default().split(',').filter_map(|label| label.split('=').next());
            let reserved = keys.filter(|key| key.len() <= LONGEST_KEY && is_reserved_label(key));
            settings.reserved_labels.extend(reserved.map(str::to_owned));
        }
    }
    settings
}

/// The first minor that does not have this flag or feature gate, and the table's name for it.
pub(crate) fn removal(word: &str) -> Option<(Minor, &'static str)> {
    let is_it = |name: &&String| name.strip_suffix('*').map_or(*name == word, |start| word.starts_with(start));
    TABLE.kubelet_removal.iter().find_map(|it| Some((it.minor, it.settings.iter().find(is_it)?.as_str())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_names_of_whole_words_outside_comments() {
        let found = settings_in(
            "#!/bin/bash\n# --cloud-config is gone\nTOKEN=hunter2 # --register-schedulable\n\
             bootstrap.sh --kubelet-extra-args '--pod-infra-container-image=x --storage-driver-password=hunter2 \
             --containerd-config-file=y --node-labels=a=b,node-role.kubernetes.io/web=hunter2,node.kubernetes.io/x=1'\n\
             featureGates: {SidecarContainers: true}",
        );
        assert_eq!(
            Vec::from_iter(found.dropped),
            ["--pod-infra-container-image", "--storage-driver-*", "SidecarContainers"]
        );
        assert_eq!(Vec::from_iter(found.reserved_labels), ["node-role.kubernetes.io/web"]);
    }

    #[test]
    fn a_kubelet_may_use_its_own_domains_and_any_that_is_not_kubernetes() {
        let free = ["role", "example.com/a", "topology.kubernetes.io/zone", "a.node.kubernetes.io/b", "notk8s.io/a"];
        assert!(!free.into_iter().any(is_reserved_label));
        assert!(
            ["kubernetes.io/role", "k8s.io/a", "node-restriction.kubernetes.io/a"].into_iter().all(is_reserved_label)
        );
    }
}

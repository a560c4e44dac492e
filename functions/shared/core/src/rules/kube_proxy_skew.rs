use super::prelude::*;
use crate::{inventory::addons::KUBE_PROXY, model::skew::Skew};

pub(super) static RULE: Rule = Rule {
    id: "kube-proxy-skew",
    manual: Manual {
        summary: "kube-proxy runs another minor than the control plane",
        severity: "warning within the skew policy; critical outside it",
        grace: "24 hours; none when critical",
        what: "The minor in kube-proxy's image tag differs from the control plane's. The limits are those of `node-skew`. \
               When the workload was not read, a managed add-on's version stands in for it. While some pods are still on \
               an old template, what would pass is `unknown`.",
        why: "kube-proxy programs every Service on every node, and is the part of an upgrade most often forgotten: EKS \
              moves it in neither mode.",
        fix: "Update it to the control plane's minor.",
        references: &["https://kubernetes.io/releases/version-skew-policy/"],
    },
    subjects: Subjects::Other("`kube-proxy`"),
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Addons, SourceName::Workloads, SourceName::Nodes],
    in_plan: InPlan::Steps,
    in_gate: InGate::Follows,
    roles: &[CoversInsight("kube-proxy-version-skew")],
    check: |inventory| each_addon(inventory, inventory.addon(KUBE_PROXY), |addon| judge(inventory, addon)),
};

fn judge(inventory: &Inventory, addon: &Addon) -> Answer {
    let Some(control_plane) = inventory.cluster.version else { return no_cluster_version() };
    if addon.replacement.is_some() || addon.may_be_replaced || (addon.is_idle() && !inventory.has_no_nodes()) {
        return Answer::not_applicable("kube-proxy runs on no node, and none needs it.").idle(addon.is_idle());
    }
    let (version, verb) = match addon.workload {
        Some(_) => (addon.image_version(), "runs"),
        None if addon.searched => return Answer::not_applicable("kube-proxy has no workload."),
        None => (addon.version(), "is at"),
    };
    let judged = version.as_ref().and_then(|version| {
        let minor = version.release()?.minor;
        Some((version, minor, Skew::between(minor, control_plane)?))
    });
    let Some((version, minor, skew)) = judged else {
        return match addon.image() {
            Some(image) => {
                Answer::unknown(format!("The image {image} does not tell kube-proxy's version.")).settled_by(BY_TAG)
            }
            None => no_version(inventory, addon),
        };
    };
    if inventory.upgrading_to() == Some(minor) {
        return explained_by_upgrade(KUBE_PROXY, minor);
    }

    let message = format!("kube-proxy {verb} {version}, {}", skew.explain(minor, control_plane));
    let old_pods =
        addon.workload.and_then(|workload| workload.pods).map_or(0, |pods| pods.wanted.saturating_sub(pods.updated));
    match skew.severity() {
        Some(severity) => Answer::fail(severity, message, remedy::addon::update(inventory, addon, control_plane))
            .grace(if severity == Critical { SignedDuration::ZERO } else { days(1) }),
        None if old_pods > 0 => Answer::unknown(format!(
            "Its template has {version}, but that does not show what runs in {} not yet updated.",
            text::count(old_pods, "pod")
        ))
        .settled_by("Let the rollout finish, or delete the old pods.")
        .may_pass(),
        None => Answer::pass(message).certain(addon.workload.is_some()),
    }
}

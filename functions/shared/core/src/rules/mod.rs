//! The rules, one to a file.

mod answer;
mod drain;
#[cfg(test)]
mod fixtures;
mod needs;
mod prelude;
mod rule;

pub(crate) use self::addon_drift::RULE as ADDON_DRIFT;
pub(crate) use self::controller_incompatible::RULE as CONTROLLER_INCOMPATIBLE;
pub(crate) use self::insight_failing::{RULE as INSIGHT_FAILING, is_out_of_date, judge as judge_insight};
pub(crate) use self::node_skew::RULE as NODE_SKEW;
pub use self::rule::{Column, InGate, InPlan, Manual, Part, Role, Rule, Scope, Subjects};
pub(crate) use self::{addon_incompatible::RULE as ADDON_INCOMPATIBLE, support_ending::RULE as SUPPORT_ENDING};
pub(crate) use self::{answer::Answer, needs::lacking};

pub(crate) const ADDON_UNHEALTHY: &str = "addon-unhealthy";
pub(crate) const CONTROLLER_UNHEALTHY: &str = "controller-unhealthy";
pub const UPDATE_FAILED: &str = "update-failed";
pub const WORKLOAD_DOWN: &str = "workload-down";
/// The rule that reports a failed read rather than a fault of the cluster.
pub const SOURCE_UNAVAILABLE: &str = "source-unavailable";

/// Declares each rule's module and its fixture, and lists its `RULE`, so that a rule is registered in one place.
macro_rules! rules {
    ($($area:literal: $($module:ident),*;)*) => {
        $($(mod $module;)*)*

        /// In the order of reports and of the manual.
        pub static ALL: &[&Rule] = &[$($(&$module::RULE,)*)*];

        /// The same, under the headings of the HTML report's columns.
        pub static AREAS: &[(&str, &[&Rule])] = &[$(($area, &[$(&$module::RULE),*])),*];

        #[cfg(test)]
        #[path = "fixtures"]
        mod cases {
            $($(pub(super) mod $module;)*)*
        }

        #[cfg(test)]
        static FIXTURES: &[(&Rule, fn() -> Vec<fixtures::Case>)] = &[$($((&$module::RULE, cases::$module::cases),)*)*];
    };
}

rules! {
    "Add-ons":
        addon_not_managed,
        addon_missing,
        addon_unhealthy,
        addon_incompatible,
        addon_outdated,
        addon_drift;
    "Platform":
        platform_version_behind,
        platform_version_stuck;
    "Nodes":
        node_skew,
        kube_proxy_skew,
        node_os_unsupported,
        node_image_stale,
        nodegroup_unhealthy,
        nodes_not_ready,
        node_stuck,
        node_class_unready,
        nodes_cannot_join;
    "Workloads":
        drain_blocked,
        controller_incompatible,
        controller_unhealthy,
        api_extension_down,
        workload_down,
        image_unavailable,
        needs_instance_metadata;
    "Cluster":
        subnet_full,
        cluster_unhealthy,
        support_ending,
        ca_rotation,
        update_failed,
        insight_failing,
        access_configmap_only,
        source_unavailable;
    "Extensions":
        ack_resource_failing,
        capability_unhealthy,
        kube_vip_super_admin,
        metallb_pool_overlap;
}

pub fn find(id: &str) -> Option<&'static Rule> {
    ALL.iter().copied().find(|rule| rule.id == id)
}

/// A rule that this release does not have, as in an item that a newer one wrote, has no role.
pub fn has_role(id: &str, role: Role) -> bool {
    find(id).is_some_and(|rule| rule.roles.contains(&role))
}

pub fn in_gate(id: &str) -> InGate {
    find(id).map_or(InGate::None, |rule| rule.in_gate)
}

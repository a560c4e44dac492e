//! One declaration for each source. The live collector, the reader of saved files, the advice on what to save,
//! `doctor` and the tests of `infra/` all go by these.

mod ack_resources;
mod addon_catalogue;
pub(crate) mod addons;
mod api_services;
pub(crate) mod applications;
mod authorities;
pub(crate) mod budgets;
mod capabilities;
mod cluster;
mod controllers;
mod declaration;
mod endpoints;
mod events;
mod insight_details;
pub(crate) mod insights;
mod instances;
mod karpenter;
mod kube_vip;
mod launch_templates;
mod metallb;
mod namespaces;
pub(crate) mod nodegroups;
mod nodes;
#[cfg(test)]
mod object_tests;
mod pods;
mod prelude;
mod roles;
mod subnets;
mod updates;
mod version_catalogue;
pub(crate) mod webhooks;
mod workloads;

use eks_vigil_core::snapshot::SourceName;

pub use self::ack_resources::{AckGroups, ack_service};
pub use self::cluster::{Described, describe_cluster};
pub use self::declaration::*;
pub use self::nodes::node_from_row;
pub use self::updates::KnownUpdates;
pub(crate) use self::{addon_catalogue::read_into as read_offers, version_catalogue::calendar};

fn declaration(source: SourceName) -> &'static Declaration {
    match source {
        SourceName::Cluster => &cluster::SOURCE,
        SourceName::Addons => &addons::SOURCE,
        SourceName::Nodegroups => &nodegroups::SOURCE,
        SourceName::VersionCatalogue => &version_catalogue::SOURCE,
        SourceName::AddonCatalogue => &addon_catalogue::SOURCE,
        SourceName::Updates => &updates::SOURCE,
        SourceName::Insights => &insights::SOURCE,
        SourceName::Capabilities => &capabilities::SOURCE,
        SourceName::Nodes => &nodes::SOURCE,
        SourceName::Workloads => &workloads::SOURCE,
        SourceName::AckResources => &ack_resources::SOURCE,
        SourceName::KubeVip => &kube_vip::SOURCE,
        SourceName::Metallb => &metallb::SOURCE,
        SourceName::InsightDetails => &insight_details::SOURCE,
        SourceName::Instances => &instances::SOURCE,
        SourceName::Subnets => &subnets::SOURCE,
        SourceName::Controllers => &controllers::SOURCE,
        SourceName::Deployments => &applications::DEPLOYMENTS_SOURCE,
        SourceName::StatefulSets => &applications::STATEFUL_SETS_SOURCE,
        SourceName::CronJobs => &applications::CRON_JOBS_SOURCE,
        SourceName::LaunchTemplates => &launch_templates::SOURCE,
        SourceName::Authorities => &authorities::SOURCE,
        SourceName::Associations => &roles::ASSOCIATIONS_SOURCE,
        SourceName::ServiceAccounts => &roles::ACCOUNTS_SOURCE,
        SourceName::Namespaces => &namespaces::SOURCE,
        SourceName::Events => &events::SOURCE,
        SourceName::Budgets => &budgets::SOURCE,
        SourceName::Pods => &pods::SOURCE,
        SourceName::NodePools => &karpenter::POOLS_SOURCE,
        SourceName::NodeClasses => &karpenter::CLASSES_SOURCE,
        SourceName::Webhooks => &webhooks::SOURCE,
        SourceName::Endpoints => &endpoints::SOURCE,
        SourceName::ApiServices => &api_services::SOURCE,
    }
}

/// In the order in which they fill a snapshot, so that a source can build on those before it.
pub fn all() -> impl Iterator<Item = (SourceName, &'static Declaration)> {
    SourceName::ALL.iter().map(|&source| (source, declaration(source)))
}

pub fn of_aws() -> impl Iterator<Item = (SourceName, &'static Aws)> {
    all().filter_map(|(source, it)| if let Reads::Aws(aws) = &it.reads { Some((source, aws)) } else { None })
}

pub fn of_kubernetes() -> impl Iterator<Item = (SourceName, &'static Kubernetes)> {
    all().filter_map(|(source, it)| if let Reads::Kubernetes(api) = &it.reads { Some((source, api)) } else { None })
}

/// Every Kubernetes kind that is read, with its source.
pub fn resources() -> impl Iterator<Item = (SourceName, &'static Resource)> {
    of_kubernetes().flat_map(|(source, reads)| reads.resources.iter().map(move |resource| (source, *resource)))
}

//! Everything that was read about one cluster, and how each read went.
//!
//! These types are also the format that `scan --save` writes: a field may be added, with a default, but never renamed.

mod api_extensions;
mod catalogue;
pub mod cni_settings;
mod drains;
mod eks;
mod extensions;
mod file;
mod instances;
mod kubernetes;
mod launch;
mod remarks;
mod source;
mod updates;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{fix::Fix, model::relay::RelayFault};

pub use self::{
    api_extensions::*, catalogue::*, drains::*, eks::*, extensions::*, file::*, instances::*, kubernetes::*, source::*,
    updates::*,
};
pub use self::{launch::*, remarks::*, workloads::*};
use crate::ClusterId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    #[default]
    Eks,
    /// Known through its Kubernetes API alone: AKS, bare metal, or EKS without AWS credentials.
    Kubernetes,
}

/// What a kubeconfig says about the EKS cluster behind a context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct EksHint {
    pub name: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
}

/// A listing, by name. Each member has the state of its own description.
pub type Members<T> = BTreeMap<String, Source<Option<T>>>;

/// Gives each source its `SourceName` and its field of the snapshot, so that neither can be left out.
macro_rules! sources {
    ($($name:ident($api:ident, $title:literal) $field:ident: $data:ty $([$member_failure:ident])?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        pub enum SourceName {
            $($name,)*
        }

        impl SourceName {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its API on an EKS cluster, and the words that start a sentence about it.
            fn facts(self) -> (Api, &'static str) {
                match self {
                    $(Self::$name => (Api::$api, $title),)*
                }
            }
        }

        /// Every source starts `off`.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct Snapshot {
            pub name: String,
            pub id: Option<ClusterId>,
            pub provider: Provider,
            /// The kubeconfig context that reached it, for the `kubectl` commands in fixes.
            pub context: Option<String>,
            /// The IAM role or user that read it, for the fix when access is refused.
            pub principal: Option<String>,
            /// Set when it is evidently EKS, but only its Kubernetes API was read.
            pub eks_hint: Option<EksHint>,
            /// Why the cluster's relay was of no use, when its endpoint could not be reached either.
            pub relay_fault: Option<RelayFault>,
            /// It was read through a relay of an older protocol.
            pub has_outdated_relay: bool,
            /// The sources that are off because the region, or this kind of cluster, does not have them.
            pub not_offered: BTreeSet<SourceName>,
            /// The sources that were refused, each with what to grant.
            pub refused: BTreeMap<SourceName, String>,
            /// It was put together from saved output, whose parts may be of different times.
            #[serde(skip)]
            pub is_from_files: bool,
            /// Why it may no longer show the cluster, as a sentence.
            #[serde(skip)]
            pub stale: Option<String>,
            /// Remarks for the reader of a report, such as what else to save.
            pub notes: Vec<Fix>,
            $(pub $field: Source<$data>,)*
            pub addon_settings: AddonSettings,
            /// The subject of every Deployment and StatefulSet, since most are not kept.
            pub applications: BTreeSet<String>,
            /// By the name of a controller's CRD: the old versions that it still lists as stored. Read if it can be.
            pub old_stored_versions: BTreeMap<String, Vec<String>>,
        }

        impl Snapshot {
            /// A source's state. A listing counts as failed when the description of one of its members failed.
            pub fn state(&self, source: SourceName) -> &State {
                match source {
                    $(SourceName::$name => {
                        $(if let Some(failed) = self.$field.$member_failure() {
                            return failed;
                        })?
                        &self.$field.state
                    })*
                }
            }

            /// Gives a source this state, and no data.
            pub fn reset(&mut self, source: SourceName, state: State) {
                self.refused.remove(&source);
                match source {
                    $(SourceName::$name => self.$field = Source { state, data: Default::default() },)*
                }
            }
        }
    };
}

// A name in kebab-case is the public id of the source. How each is read, granted and saved is declared in the
// crate `collect`, which does not compile without that.
sources! {
    Cluster(Eks, "The cluster's description") cluster: Option<Cluster>,
    Addons(Eks, "The add-on listing") addons: Members<ManagedAddon> [member_failure],
    Nodegroups(Eks, "The node group listing") nodegroups: Members<Nodegroup> [member_failure],
    VersionCatalogue(Eks, "The version catalogue") version_catalogue: Arc<Vec<MinorSupport>>,
    AddonCatalogue(Eks, "The add-on catalogue") addon_catalogue: AddonCatalogue,
    Updates(Eks, "The update history") updates: UpdateLogs,
    Insights(Eks, "The list of insights") insights: Vec<Insight>,
    Capabilities(Eks, "The list of capabilities") capabilities: Vec<Capability>,
    Nodes(Kubernetes, "The node list") nodes: Vec<Node>,
    Workloads(Kubernetes, "The list of DaemonSets and Deployments") workloads: Workloads,
    AckResources(Kubernetes, "The list of ACK resources") ack_resources: Vec<AckResource>,
    KubeVip(Kubernetes, "The list of pods in kube-system") kube_vip: Vec<KubeVipPod>,
    Metallb(Kubernetes, "The list of address pools") metallb: MetalLb,
    InsightDetails(Eks, "What the insights found") insight_details: BTreeMap<String, Vec<Deprecation>>,
    Subnets(Eks, "The list of subnets") subnets: Vec<Subnet>,
    Controllers(Kubernetes, "The list of every namespace's controllers") controllers: Vec<Workload>,
    Budgets(Kubernetes, "The list of PodDisruptionBudgets") budgets: Vec<Budget>,
    Pods(Kubernetes, "The list of pods that could hold a drain") pods: DrainPods,
    NodePools(Kubernetes, "The list of NodePools") node_pools: Vec<NodePool>,
    NodeClasses(Kubernetes, "The list of EC2NodeClasses") node_classes: Vec<NodeClass>,
    Webhooks(Kubernetes, "The list of webhooks") webhooks: Vec<Webhook>,
    Endpoints(Kubernetes, "The list of the webhooks' endpoints") endpoints: BTreeSet<ServiceName>,
    ApiServices(Kubernetes, "The list of aggregated APIs") api_services: Vec<StaleApi>,
    Instances(Eks, "The list of instances") instances: Vec<Instance>,
    Deployments(Kubernetes, "The list of every namespace's Deployments") deployments: Vec<Workload>,
    StatefulSets(Kubernetes, "The list of StatefulSets") stateful_sets: Vec<Workload>,
    CronJobs(Kubernetes, "The list of CronJobs") cron_jobs: Vec<Workload>,
    LaunchTemplates(Eks, "The list of launch templates") launch_templates: Vec<LaunchTemplate>,
    Authorities(Eks, "The list of the cluster's CAs") authorities: Vec<Authority>,
    Associations(Eks, "The list of Pod Identity associations") associations: Vec<ServiceAccount>,
    ServiceAccounts(Kubernetes, "The list of the controllers' service accounts") service_accounts: Vec<ServiceAccount>,
    Namespaces(Kubernetes, "The list of namespaces") namespaces: BTreeMap<String, Tags>,
    Events(Kubernetes, "What the cluster says of its failures") events: Vec<Remark>,
}

impl Snapshot {
    /// A cluster that could not even be described.
    pub fn unreadable(id: &ClusterId, failure: Failure) -> Self {
        Self { name: id.name().to_owned(), id: Some(id.clone()), cluster: Source::failed(failure), ..Self::default() }
    }

    /// Whether it runs on EKS, even if the EKS API was not read.
    pub fn is_on_eks(&self) -> bool {
        self.provider == Provider::Eks || self.eks_hint.is_some()
    }

    /// The sources of one API that failed.
    pub fn failures(&self, api: Api) -> impl Iterator<Item = (SourceName, &Failure)> {
        let of_api = SourceName::ALL.iter().copied().filter(move |source| source.api(self.provider) == api);
        of_api.filter_map(|source| Some((source, self.state(source).failure()?)))
    }

    /// The version that the group uses.
    pub fn launch_template(&self, group: &Nodegroup) -> Option<&LaunchTemplate> {
        let (id, version) = group.launch_template_id.as_ref().zip(group.launch_template_version)?;
        self.launch_templates.data.iter().find(|it| it.id == *id && it.version == version)
    }

    /// Each once, though several sources may hold it.
    pub fn all_workloads(&self) -> Vec<&Workload> {
        let lists = [&self.controllers, &self.deployments, &self.stateful_sets, &self.cron_jobs];
        let mut all: Vec<_> = lists.iter().flat_map(|list| &list.data).chain(&self.workloads.data.items).collect();
        all.sort_by_key(|it| (&it.namespace, &it.name, it.kind));
        all.dedup_by(|a, b| (&a.namespace, &a.name, a.kind) == (&b.namespace, &b.name, b.kind));
        all
    }

    /// Whether pools are judged by their instances' AMIs.
    pub(crate) fn goes_by_images(&self) -> bool {
        self.nodes.state != State::Ok && self.instances.state == State::Ok
    }

    /// The cluster's tags; none when it could not be described.
    pub fn tags(&self) -> &Tags {
        static NONE: Tags = Tags::new();
        self.cluster.data.as_ref().map_or(&NONE, |cluster| &cluster.tags)
    }
}

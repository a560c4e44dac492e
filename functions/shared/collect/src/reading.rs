//! Reads every declared source of one cluster. Each read starts as soon as what it depends on has arrived.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use eks_vigil_aws::{AwsError, lock};
use eks_vigil_core::{Minor, Policy, Snapshot, snapshot::*};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join, join_all};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use crate::aws::{Args, Call, Json, Regional};
use crate::kubernetes::Via;
use crate::kubernetes::{Groups, ReadError, Reader};
use crate::sources::{self, Described, Resource, addons, applications, budgets, insights, nodegroups, webhooks};
use crate::{Request, Wants, last_round, request::Setup};

/// Puts what one source has read into the snapshot.
pub(crate) type Write = Box<dyn FnOnce(&mut Snapshot) + Send>;

pub(crate) fn write(put: impl FnOnce(&mut Snapshot) + Send + 'static) -> Write {
    Box::new(put)
}

pub(crate) fn nothing<'a>() -> BoxFuture<'a, Write> {
    async { write(|_| ()) }.boxed()
}

fn snapshot_of(writes: impl IntoIterator<Item = Write>) -> Box<Snapshot> {
    let mut snapshot = Box::<Snapshot>::default();
    writes.into_iter().for_each(|write| write(&mut snapshot));
    snapshot
}

/// A read that several others wait for. It is made once.
type Pending<'a, T> = Shared<BoxFuture<'a, T>>;

/// An EKS cluster, with the reads that its sources share.
pub(crate) struct EksCluster<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) regional: &'a Regional,
    pub(crate) request: Request<'a>,
    /// `None` when the cluster is not to be read after all.
    pub(crate) described: Pending<'a, Option<Arc<Described>>>,
    skipped: Pending<'a, BTreeSet<SourceName>>,
    /// Empty when they could not be listed.
    pub(crate) addon_names: Pending<'a, Vec<String>>,
    pub(crate) addons: Pending<'a, Source<Members<ManagedAddon>>>,
    pub(crate) nodegroups: Pending<'a, Source<Members<Nodegroup>>>,
    insights: OnceCell<Source<Vec<Insight>>>,
    connection: OnceCell<Connection<'a>>,
    not_offered: Mutex<BTreeSet<SourceName>>,
}

impl<'a> EksCluster<'a> {
    pub(crate) fn new(
        setup: &'a Setup,
        regional: &'a Regional,
        request: Request<'a>,
        described: Pending<'a, Option<Arc<Described>>>,
    ) -> Self {
        let skipped = skipped_sources(setup, regional, request, described.clone()).boxed().shared();
        let names = |list: &'static Call| list.list(regional, Args::of(request.name), Json::as_name).boxed().shared();
        let addon_names = names(&addons::LIST);
        let addons = members(&addons::DESCRIBE, regional, request.name, addon_names.clone(), addons::convert);
        let nodegroups =
            members(&nodegroups::DESCRIBE, regional, request.name, names(&nodegroups::LIST), nodegroups::convert);
        Self {
            setup,
            regional,
            request,
            described,
            addon_names: unless_skipped(
                skipped.clone(),
                SourceName::Addons,
                addon_names.map(Result::unwrap_or_default),
            ),
            addons: unless_skipped(skipped.clone(), SourceName::Addons, addons),
            nodegroups: unless_skipped(skipped.clone(), SourceName::Nodegroups, nodegroups),
            skipped,
            not_offered: Mutex::default(),
            insights: OnceCell::new(),
            connection: OnceCell::new(),
        }
    }

    pub(crate) async fn read(self) -> Box<Snapshot> {
        let skipped = self.skipped.clone().await;
        let wanted = sources::of_aws().filter(|(source, _)| !skipped.contains(source));
        let reads: Vec<_> = wanted.map(|(name, source)| self.read_if_needed(name, source)).collect();
        let (of_aws, of_kubernetes) = join(join_all(reads), async { self.connection().await.read().await }).await;
        let mut snapshot = snapshot_of(of_aws.into_iter().chain(of_kubernetes));
        snapshot.not_offered.append(&mut lock(&self.not_offered));
        if let Some(described) = self.described.clone().await {
            snapshot.name = self.request.name.to_owned();
            snapshot.cluster = Source::ok(Some(described.cluster.clone()));
            let policy = self.policy(&described);
            last_round::complete(&mut snapshot, &policy, Some(self.regional), self.kubernetes().await).await;
        }
        snapshot
    }

    async fn read_if_needed(&self, name: SourceName, source: &sources::Aws) -> Write {
        let is_needed = source.service == sources::Service::Eks
            || self.described.clone().await.is_some_and(|described| source.is_read(name, &self.policy(&described)));
        if is_needed { (source.read)(self).await } else { write(|_| ()) }
    }

    /// One of the cluster's listings. A region that does not have the call has nothing to report, so the source is off.
    pub(crate) async fn list<T>(
        &self,
        source: SourceName,
        call: &Call,
        convert: fn(&Json) -> serde_json::Result<T>,
    ) -> Source<Vec<T>> {
        if self.skipped.clone().await.contains(&source) {
            return Source::off();
        }
        match call.list(self.regional, Args::of(self.request.name), convert).await {
            Err(error) if error.is_not_offered() => {
                lock(&self.not_offered).insert(source);
                Source::off()
            }
            listed => listed.map_err(Failure::from).into(),
        }
    }

    pub(crate) async fn insights(&self) -> &Source<Vec<Insight>> {
        self.insights.get_or_init(|| self.list(SourceName::Insights, &insights::LIST, insights::convert)).await
    }

    pub(crate) fn policy(&self, described: &Described) -> Policy {
        self.setup.config.policy(&self.request.target(self.regional.region(), described))
    }

    /// `None` when Kubernetes is switched off or cannot be asked.
    pub(crate) async fn kubernetes(&self) -> Option<&KubernetesCluster<'a>> {
        if let Connection::Open(cluster) = self.connection().await { Some(cluster) } else { None }
    }

    async fn connection(&self) -> &Connection<'a> {
        self.connection.get_or_init(|| self.connect()).await
    }

    async fn connect(&self) -> Connection<'a> {
        let Some(described) = self.described.clone().await else { return Connection::Off };
        let Setup { options, reader, .. } = self.setup;
        let policy = self.policy(&described);
        if !options.kubernetes || !policy.kubernetes || described.cluster.connector {
            return Connection::Off;
        }
        let api = match (reader, &described.endpoint) {
            (Some(reader), _) => reader.clone(),
            (None, Some(endpoint)) => {
                let via = if described.cluster.is_open_to_all() { Via::Direct } else { Via::Either };
                endpoint.reader(self.regional, via).await
            }
            (None, None) => Err(Failure::new(Cause::Other, "DescribeCluster gave no endpoint or no CA")),
        };
        let wants = Wants::new(&policy, Provider::Eks, options.all_ack_groups);
        let (control_plane, addons) = (described.cluster.version, Some(self.addons.clone()));
        match api {
            Ok(api) => Connection::Open(
                KubernetesCluster {
                    api: api.bounded(options.bound),
                    wants,
                    control_plane,
                    addons,
                    applications: Mutex::default(),
                    shared: Default::default(),
                }
                .into(),
            ),
            Err(failure) => Connection::Failed(failure, wants),
        }
    }
}

/// Which they are depends on the cluster's tags, so only a config that skips some has the listings wait for those.
async fn skipped_sources(
    setup: &Setup,
    regional: &Regional,
    request: Request<'_>,
    described: Pending<'_, Option<Arc<Described>>>,
) -> BTreeSet<SourceName> {
    if !setup.config.skips_sources() {
        return BTreeSet::new();
    }
    match described.await {
        Some(described) => setup.config.policy(&request.target(regional.region(), &described)).skip_sources,
        None => SourceName::ALL.iter().copied().collect(),
    }
}

fn unless_skipped<'a, T: Clone + Default>(
    skipped: Pending<'a, BTreeSet<SourceName>>,
    source: SourceName,
    read: impl Future<Output = T> + Send + 'a,
) -> Pending<'a, T> {
    async move { if skipped.await.contains(&source) { T::default() } else { read.await } }.boxed().shared()
}

/// Describes each listed member. One that is gone by then is left out, as if the listing had come a moment later.
async fn members<T>(
    describe: &Call,
    regional: &Regional,
    cluster: &str,
    names: Pending<'_, Result<Vec<String>, AwsError>>,
    convert: fn(&Json) -> serde_json::Result<T>,
) -> Source<Members<T>> {
    let names = match names.await {
        Ok(names) => names,
        Err(error) if error.is_not_for_local_clusters() => Vec::new(),
        Err(error) => return Source::failed(error.failure),
    };
    let answers =
        join_all(names.iter().map(|name| describe.describe(regional, Args { name, ..Args::of(cluster) }, convert)))
            .await;
    let present =
        names.into_iter().zip(answers).filter(|(_, answer)| !answer.as_ref().is_err_and(AwsError::is_not_found));
    Source::ok(present.map(|(name, answer)| (name, answer.map(Some).map_err(Failure::from).into())).collect())
}

/// For a cluster that is known through its Kubernetes API alone.
pub(crate) async fn read_kubernetes(
    api: Reader,
    wants: Wants,
    policy: &Policy,
    cluster: Option<Cluster>,
) -> Box<Snapshot> {
    let control_plane = cluster.as_ref().and_then(|cluster| cluster.version);
    let reads = KubernetesCluster {
        api,
        wants,
        control_plane,
        addons: None,
        applications: Mutex::default(),
        shared: Default::default(),
    };
    let mut snapshot = snapshot_of(reads.read().await);
    (snapshot.provider, snapshot.cluster) = (Provider::Kubernetes, Source::ok(cluster));
    last_round::complete(&mut snapshot, policy, None, Some(&reads)).await;
    sources::note_refusals(&mut snapshot);
    snapshot
}

enum Connection<'a> {
    Off,
    Failed(Failure, Wants),
    Open(Box<KubernetesCluster<'a>>),
}

impl Connection<'_> {
    async fn read(&self) -> Vec<Write> {
        match self {
            Self::Off => Vec::new(),
            Self::Failed(failure, wants) => {
                let fail = |source, state| write(move |snapshot| snapshot.reset(source, state));
                let required = sources::of_kubernetes().filter(|(source, _)| wants.requires(*source));
                required.map(|(source, _)| fail(source, State::Failed(failure.clone()))).collect()
            }
            Self::Open(cluster) => cluster.read().await,
        }
    }
}

/// A cluster's Kubernetes API, with the reads that its sources share.
pub(crate) struct KubernetesCluster<'a> {
    pub(crate) api: Reader,
    pub(crate) wants: Wants,
    addons: Option<Pending<'a, Source<Members<ManagedAddon>>>>,
    pub(crate) control_plane: Option<Minor>,
    pub(crate) applications: Mutex<BTreeSet<String>>,
    shared: SharedReads,
}

#[derive(Default)]
struct SharedReads {
    groups: OnceCell<Result<Groups, ReadError>>,
    nodes: OnceCell<Source<Vec<Node>>>,
    workloads: OnceCell<Source<Workloads>>,
    deployments: OnceCell<Source<Vec<Workload>>>,
    stateful_sets: OnceCell<Source<Vec<Workload>>>,
    budgets: OnceCell<Source<Vec<Budget>>>,
    webhooks: OnceCell<Source<Vec<Webhook>>>,
}

impl KubernetesCluster<'_> {
    async fn read(&self) -> Vec<Write> {
        let wanted = sources::of_kubernetes().filter(|(source, _)| self.wants.reads(*source));
        let reads: Vec<_> = wanted.map(|(_, source)| (source.read)(self)).collect();
        let mut writes = join_all(reads).await;
        let relay = (self.api.transports.relay_fault(), self.api.transports.has_outdated_relay());
        writes.push(write(move |snapshot| (snapshot.relay_fault, snapshot.has_outdated_relay) = relay));
        let applications = std::mem::take(&mut *lock(&self.applications));
        writes.push(write(|snapshot| snapshot.applications = applications));
        writes
    }

    /// Off outside EKS.
    pub(crate) async fn managed_addons(&self) -> Source<Members<ManagedAddon>> {
        match &self.addons {
            Some(addons) => addons.clone().await,
            None => Source::off(),
        }
    }

    pub(crate) async fn listed_workloads(&self) -> &Source<Workloads> {
        self.once(SourceName::Workloads, &self.shared.workloads, || self.api.workloads().boxed()).await
    }

    /// Those that are controllers, or that a rule could name. Two sources share them.
    pub(crate) async fn deployments(&self) -> &Source<Vec<Workload>> {
        let source =
            if self.wants.reads(SourceName::Controllers) { SourceName::Controllers } else { SourceName::Deployments };
        self.once(source, &self.shared.deployments, || applications::read(self, WorkloadKind::Deployment).boxed()).await
    }

    pub(crate) async fn stateful_sets(&self) -> &Source<Vec<Workload>> {
        let read = || applications::read(self, WorkloadKind::StatefulSet).boxed();
        self.once(SourceName::StatefulSets, &self.shared.stateful_sets, read).await
    }

    pub(crate) async fn nodes(&self) -> &Source<Vec<Node>> {
        self.once(SourceName::Nodes, &self.shared.nodes, || self.api.nodes().boxed()).await
    }

    pub(crate) async fn budgets(&self) -> &Source<Vec<Budget>> {
        self.once(SourceName::Budgets, &self.shared.budgets, || budgets::read(self).boxed()).await
    }

    pub(crate) async fn webhooks(&self) -> &Source<Vec<Webhook>> {
        self.once(SourceName::Webhooks, &self.shared.webhooks, || webhooks::read(self).boxed()).await
    }

    /// A source that is skipped is not read for the sake of another either. The read is boxed, or every source that
    /// waits for it would hold room for several copies of it.
    async fn once<'c, T: Default>(
        &self,
        source: SourceName,
        cell: &'c OnceCell<Source<T>>,
        read: impl FnOnce() -> BoxFuture<'c, Source<T>>,
    ) -> &'c Source<T> {
        cell.get_or_init(|| async { if self.wants.reads(source) { read().await } else { Source::off() } }).await
    }

    pub(crate) async fn groups(&self) -> &Result<Groups, ReadError> {
        self.shared.groups.get_or_init(|| Groups::read(&self.api)).await
    }

    /// A custom kind that is not installed has no objects.
    pub(crate) async fn list_if_served<O: DeserializeOwned, T>(
        &self,
        resource: &Resource,
        keep: impl Fn(O) -> Option<T>,
    ) -> Source<Vec<T>> {
        let kind = match self.groups().await {
            Ok(groups) => groups.find(&self.api, resource.group, resource.kind).await,
            Err(error) => Err(error.clone()),
        };
        match kind {
            Ok(Some(kind)) => self.api.list(&kind.path, keep).await.into(),
            Ok(None) => Source::ok(Vec::new()),
            Err(error) => Source::failed(error.failure),
        }
    }
}

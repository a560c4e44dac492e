//! Reads one cluster into a snapshot, in as few dependent round trips as its sources allow:
//!
//! 1. the cluster, the version catalogue, and the lists of add-ons, node groups, insights, capabilities and updates;
//! 2. each add-on and node group, the add-on catalogues, the subnets, failing insights, and Kubernetes' lists;
//! 3. only where needed: add-ons outside `kube-system`, what self-managed ones need, the updates of parts,
//!    launch templates, the webhooks' endpoints and a few pods;
//! 4. only where something is amiss: its events and pods, and the roles of what leans on its node's.

use std::{collections::BTreeSet, sync::Arc};

use eks_vigil_aws::{Aws, AwsError, Partition};
use eks_vigil_core::snapshot::{Api, Cause, Failure, State, Tags};
use eks_vigil_core::{ClusterId, Minor, Snapshot};
use eks_vigil_engine::config::{Config, Target};
use futures::{FutureExt, future::try_join};

use crate::aws::{Catalogues, Regional};
use crate::kubernetes::Reader;
use crate::reading::EksCluster;
use crate::request::{Options, Request, Setup};
use crate::{Described, describe_cluster, sources};

#[derive(Debug)]
pub enum Collected {
    /// Any source may have failed. If `cluster` did, or the cluster is dormant, the others are off.
    Seen(Box<Snapshot>),
    /// The selectors leave it out, so only `cluster` was read.
    Excluded(Box<Snapshot>),
    /// `DescribeCluster` said so. No other error counts.
    NotFound,
}

/// Build one for the process, since it keeps the catalogues.
pub struct Collector {
    pub(crate) aws: Aws,
    pub(crate) setup: Setup,
}

/// Why the reading of a cluster ends with its description.
#[derive(Clone)]
enum Stop {
    Failed(AwsError),
    Excluded(Arc<Described>),
    /// There is nothing to judge, and the other calls are apt to fail.
    Dormant(Arc<Described>),
}

impl Collector {
    pub fn new(aws: Aws, config: Arc<Config>, options: Options) -> Self {
        Self { aws, setup: Setup { config, options, catalogues: Catalogues::default(), reader: None } }
    }

    /// For the one cluster that a kubeconfig context reaches.
    pub fn through(mut self, reader: Result<Reader, Failure>) -> Self {
        self.setup.reader = Some(reader);
        self
    }

    /// What is unfinished at the deadline of `regional` is a failed source; the rest is kept.
    pub async fn collect(&self, regional: &Regional, request: Request<'_>) -> Collected {
        let Request { name, account, .. } = request;
        let described = self.describe(regional, request).boxed().shared();
        let sources = async {
            // Most clusters are in scope whatever their tags, and then the listings need not wait for them.
            let untagged = Target { name, account, region: Some(regional.region()), tags: &Tags::new() };
            if request.selectors && !self.setup.config.fleet.surely_covers(&untagged) {
                described.clone().await?;
            }
            let described = described.clone().map(Result::ok).boxed().shared();
            Ok(EksCluster::new(&self.setup, regional, request, described).read().boxed().await)
        };
        let read = try_join(described.clone(), sources).await;

        let excluded = matches!(read, Err(Stop::Excluded(_)));
        let (described, mut snapshot) = match read {
            Ok((described, snapshot)) => (Ok(described), snapshot),
            Err(Stop::Excluded(described) | Stop::Dormant(described)) => (Ok(described), unread(request)),
            Err(Stop::Failed(error)) if error.is_not_found() => return Collected::NotFound,
            Err(Stop::Failed(error)) => (Err(error.failure), unread(request)),
        };
        let known_id =
            |account| ClusterId::new(Partition::of(regional.region()).name, account, regional.region(), name).ok();
        snapshot.id = account.and_then(known_id).or_else(|| described.as_ref().ok()?.id.clone());
        snapshot.name = name.to_owned();
        snapshot.cluster = described.map(|described| Some(described.cluster.clone())).into();
        sources::note_refusals(&mut snapshot);
        snapshot.principal = principal(regional, &snapshot).await;
        if excluded { Collected::Excluded(snapshot) } else { Collected::Seen(snapshot) }
    }

    /// Adds the catalogues for add-ons and a minor that the cluster does not have yet.
    pub async fn look_up(&self, regional: &Regional, snapshot: &mut Snapshot, addons: &BTreeSet<String>, minor: Minor) {
        let catalogues = &self.setup.catalogues;
        if snapshot.version_catalogue.state == State::Off {
            snapshot.version_catalogue = sources::calendar(regional, catalogues).await;
        }
        sources::read_offers(&mut snapshot.addon_catalogue, regional, catalogues, addons, &[minor]).await;
    }

    async fn describe(&self, regional: &Regional, request: Request<'_>) -> Result<Arc<Described>, Stop> {
        let described = Arc::new(describe_cluster(regional, request.name).await.map_err(Stop::Failed)?);
        if request.selectors && !self.setup.config.fleet.covers(&request.target(regional.region(), &described)) {
            Err(Stop::Excluded(described))
        } else if described.cluster.dormant().is_some() {
            Err(Stop::Dormant(described))
        } else {
            Ok(described)
        }
    }
}

/// Every source off, with what was remembered of the updates handed back.
fn unread(request: Request<'_>) -> Box<Snapshot> {
    let mut snapshot = Box::<Snapshot>::default();
    snapshot.updates.data = request.updates.map(|known| known.logs.clone()).unwrap_or_default();
    snapshot
}

/// Only the fix for refused access names it, so only a refusal is worth a call to STS.
async fn principal(regional: &Regional, snapshot: &Snapshot) -> Option<String> {
    let refused = snapshot.failures(Api::Eks).any(|(_, failure)| failure.cause == Cause::Denied)
        || snapshot.failures(Api::Kubernetes).any(|(_, it)| matches!(it.cause, Cause::Denied | Cause::Unauthenticated));
    if !refused && regional.session().role().is_none() {
        return None;
    }
    regional.deadline().limit("GetCallerIdentity", regional.session().principal()).await.ok()
}

//! The reads that depend on what all the others have found. A healthy cluster needs none.

use eks_vigil_core::{Policy, Snapshot};
use futures::future::join_all;

use crate::aws::Regional;
use crate::reading::{KubernetesCluster, Write};
use crate::sources::{self, Reads};

pub(crate) struct LastRound<'a> {
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) policy: &'a Policy,
    /// `None` outside EKS.
    pub(crate) regional: Option<&'a Regional>,
    pub(crate) kubernetes: Option<&'a crate::kubernetes::Reader>,
}

pub(crate) async fn complete(
    snapshot: &mut Snapshot,
    policy: &Policy,
    regional: Option<&Regional>,
    kubernetes: Option<&KubernetesCluster<'_>>,
) {
    let round = LastRound { snapshot, policy, regional, kubernetes: kubernetes.map(|cluster| &cluster.api) };
    let wanted = sources::all().filter(|(source, declaration)| match &declaration.reads {
        Reads::Aws(aws) => aws.is_read(*source, policy),
        Reads::Kubernetes(_) => kubernetes.is_some_and(|cluster| cluster.wants.reads(*source)),
    });
    let reads: Vec<_> = wanted.filter_map(|(_, declaration)| Some(declaration.then?(&round))).collect();
    let writes: Vec<Write> = join_all(reads).await;
    writes.into_iter().for_each(|write| write(snapshot));
}

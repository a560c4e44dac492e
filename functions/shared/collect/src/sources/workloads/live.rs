//! Reads the workloads from the API server.

use eks_vigil_core::inventory::addons::deployment_name;
use futures::{future::join_all, join};

use super::{ACCOUNTS_WITH_ROLES, ADDONS_WITH_ROLES, ConfigMapObject, DAEMON_SETS_PATH, DEPLOYMENTS_PATH};
use super::{ServiceAccountObject, WorkloadObject};
use crate::kubernetes::{Listed, Reader};
use crate::sources::prelude::*;

type Managed = Members<ManagedAddon>;

const KUBE_SYSTEM: &str = "kube-system";

pub(super) async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let (listed, addons) = join!(cluster.listed_workloads(), cluster.managed_addons());
    let (workloads, settings) = match addons.complete() {
        Some(managed) => {
            join!(
                cluster.api.with_outlying(listed.clone(), managed),
                cluster.api.addon_settings(&listed.data.items, managed)
            )
        }
        None => (listed.clone(), AddonSettings::default()),
    };
    write(|snapshot| (snapshot.workloads, snapshot.addon_settings) = (workloads, settings))
}

impl Reader {
    /// Every DaemonSet, and the Deployments in `kube-system`.
    pub(crate) async fn workloads(&self) -> Source<Workloads> {
        let (sets, deployments) = join!(
            self.list_workloads(DAEMON_SETS_PATH, WorkloadKind::DaemonSet),
            self.list_workloads(DEPLOYMENTS_PATH, WorkloadKind::Deployment),
        );
        let mut found = Source::ok(Workloads::default());
        found.data.daemon_sets = if add(&mut found, sets) { Reach::Everywhere } else { Reach::Nowhere };
        found.data.deployments = if add(&mut found, deployments) { Reach::KubeSystem } else { Reach::Nowhere };
        found
    }

    /// Adds the Deployments of add-ons that live outside `kube-system`. A usual cluster needs no request for this.
    pub(crate) async fn with_outlying(&self, mut found: Source<Workloads>, managed: &Managed) -> Source<Workloads> {
        if found.state != State::Ok {
            return found;
        }
        let namespace = |addon: &str| {
            let namespace = managed.get(addon)?.data.as_ref()?.namespace.as_deref();
            namespace.filter(|name| *name != KUBE_SYSTEM && is_label(name))
        };
        // A list with a field selector reads by name, and its absence is an empty list, not an error to tell apart.
        let by_name =
            |place: &str, name| format!("/apis/apps/v1{place}/deployments?fieldSelector=metadata.name%3D{name}");
        let placed =
            |addon: &String| Some(by_name(&format!("/namespaces/{}", namespace(addon)?), deployment_name(addon)?));
        let mut paths: Vec<_> = managed.keys().filter_map(placed).collect();
        if namespace("coredns").is_none() && !found.data.items.iter().any(is_coredns) {
            paths.push(by_name("", "coredns"));
        }

        for listed in join_all(paths.iter().map(|path| self.list_workloads(path, WorkloadKind::Deployment))).await {
            add(&mut found, listed);
        }
        if found.state == State::Ok {
            found.data.deployments = Reach::Everywhere;
        }
        found
    }

    /// Best effort: what cannot be read is left out, and the recipe then says to look.
    pub(crate) async fn addon_settings(&self, running: &[Workload], managed: &Managed) -> AddonSettings {
        let uses = |account| running.iter().any(|workload| workload.service_account.as_deref() == Some(account));
        let paths: Vec<_> = ADDONS_WITH_ROLES
            .into_iter()
            .zip(ACCOUNTS_WITH_ROLES)
            .filter(|(addon, account)| !managed.contains_key(*addon) && uses(*account))
            .map(|(_, account)| format!("/api/v1/namespaces/kube-system/serviceaccounts/{account}"))
            .collect();
        let config_map = async |name: &str, addon: &str, runs: bool| {
            let path = format!("/api/v1/namespaces/kube-system/configmaps/{name}");
            if runs && !managed.contains_key(addon) { Some(self.get::<ConfigMapObject>(&path).await) } else { None }
        };
        let cni_runs = running.iter().any(|workload| workload.name == "aws-node");
        let (corefile, proxy, cni, accounts) = join!(
            config_map("coredns", "coredns", running.iter().any(is_coredns)),
            config_map("kube-proxy-config", "kube-proxy", running.iter().any(|workload| workload.name == "kube-proxy")),
            config_map("amazon-vpc-cni", "vpc-cni", cni_runs),
            join_all(paths.iter().map(|path| self.get::<ServiceAccountObject>(path))),
        );

        let mut settings = AddonSettings::default();
        if matches!(&cni, Some(Err(error)) if error.is_not_found()) {
            settings.cni_config = Some(Default::default());
        }
        corefile.into_iter().chain(proxy).chain(cni).flatten().for_each(|map| map.add_to(&mut settings));
        accounts.into_iter().flatten().for_each(|account| account.add_to(&mut settings));
        settings
    }

    async fn list_workloads(&self, path: &str, kind: WorkloadKind) -> Listed<Workload> {
        self.list(path, |object: WorkloadObject| Some(object.into_workload(kind))).await
    }
}

/// Whether the listing was complete.
fn add(found: &mut Source<Workloads>, listed: Listed<Workload>) -> bool {
    found.data.items.extend(listed.items);
    let Some(error) = listed.error else { return true };
    found.state = State::Failed(error.failure);
    false
}

fn is_coredns(workload: &Workload) -> bool {
    workload.name == "coredns" && workload.namespace == KUBE_SYSTEM
}

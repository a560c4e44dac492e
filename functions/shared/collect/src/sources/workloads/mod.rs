//! The DaemonSets and Deployments that could be add-ons, and the settings of those that EKS does not manage.

mod live;
pub(super) mod object;
pub(super) mod settings;
mod template;

use std::collections::BTreeSet;

use self::object::WorkloadObject;
use self::settings::{ConfigMapObject, ServiceAccountObject};
use super::{applications::path, prelude::*};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Kubernetes(Kubernetes {
        resources: &[&DAEMON_SETS, &DEPLOYMENTS, &CONFIG_MAPS, &SERVICE_ACCOUNTS],
        always: true,
        read: |cluster| live::read(cluster).boxed(),
    }),
    then: None,
    save,
    join,
    count: |snapshot| Some((snapshot.workloads.data.items.len(), "workload")),
};

const DAEMON_SETS_PATH: &str = path(WorkloadKind::DaemonSet);
/// A list of its own, so that the add-ons are judged even when that of every namespace takes too long.
const DEPLOYMENTS_PATH: &str = "/apis/apps/v1/namespaces/kube-system/deployments";

/// The add-ons that need an IAM role, and in the same order the service accounts that may carry it.
const ADDONS_WITH_ROLES: [&str; 3] = ["vpc-cni", "aws-ebs-csi-driver", "aws-efs-csi-driver"];
const ACCOUNTS_WITH_ROLES: [&str; 3] = ["aws-node", "ebs-csi-controller-sa", "efs-csi-controller-sa"];

static DAEMON_SETS: Resource = Resource {
    group: "apps",
    kind: "DaemonSet",
    plural: "daemonsets",
    fetch: Fetch::List(DAEMON_SETS_PATH),
    grant: Grant::Base,
    must_show: Some("kube-system"),
    add: |saved, part| parse(saved, WorkloadKind::DaemonSet).map(|it| part.data.workloads.data.items.push(it)),
};

static DEPLOYMENTS: Resource = Resource {
    group: "apps",
    kind: "Deployment",
    plural: "deployments",
    fetch: Fetch::List(DEPLOYMENTS_PATH),
    grant: Grant::Base,
    must_show: Some("kube-system"),
    add: |saved, part| parse(saved, WorkloadKind::Deployment).map(|it| part.data.workloads.data.items.push(it)),
};

static CONFIG_MAPS: Resource = Resource {
    group: "",
    kind: "ConfigMap",
    plural: "configmaps",
    fetch: Fetch::TryGet(|| vec!["coredns", "amazon-vpc-cni", "kube-proxy-config"]),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|map: ConfigMapObject| map.add_to(&mut part.data.addon_settings)),
};

static SERVICE_ACCOUNTS: Resource = Resource {
    group: "",
    kind: "ServiceAccount",
    plural: "serviceaccounts",
    fetch: Fetch::TryGet(|| ACCOUNTS_WITH_ROLES.into()),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|it: ServiceAccountObject| it.add_to(&mut part.data.addon_settings)),
};

pub(super) fn parse(saved: &SavedObject, kind: WorkloadKind) -> Result<Workload, String> {
    let workload = saved.parse::<WorkloadObject>()?.into_workload(kind);
    require_name(&workload.name).map(|()| workload)
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let reaches = snapshot.workloads.complete().map(|workloads| [workloads.daemon_sets, workloads.deployments]);
    let lists = [(DAEMON_SETS_PATH, "daemonsets"), (path(WorkloadKind::Deployment), "deployments")];
    let unread = lists.into_iter().zip(reaches.unwrap_or_default()).filter(|(_, reach)| *reach < Reach::Everywhere);
    unread.map(|((path, file), _)| commands.everywhere(path, file)).collect()
}

pub(super) fn joined(files: &Files, list: fn(&Snapshot) -> &Vec<Workload>) -> Result<Vec<Workload>, Conflict> {
    let all = || files.keyed(list, |it| (&it.namespace, &it.name, it.kind));
    // A manifest that lies in the folder must not stand in for, or contradict, what the cluster reported.
    let live: BTreeSet<_> = all().filter(|(.., it)| it.pods.is_some()).map(|(_, key, _)| key).collect();
    let trusted = all().filter(|(_, key, it)| it.pods.is_some() || !live.contains(key));
    let items = merged(trusted, |(namespace, name, _), kept, other| {
        let is_other_manifest = kept.pods.is_none() && *namespace != "kube-system";
        require(is_other_manifest || kept.containers == other.containers, || format!("{namespace}/{name}"))
    })?;
    Ok(items.into_values().collect())
}

fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let items = joined(files, |part| &part.workloads.data.items)?;
    let daemon_sets = reach(files, &DAEMON_SETS, WorkloadKind::DaemonSet);
    let deployments = reach(files, &DEPLOYMENTS, WorkloadKind::Deployment);
    snapshot.workloads.data = Workloads { daemon_sets, deployments, items };

    let settings = &mut snapshot.addon_settings;
    for saved in files.parts().map(|(_, part)| &part.data.addon_settings) {
        settings.corefile = settings.corefile.take().or_else(|| saved.corefile.clone());
        settings.cni_config = settings.cni_config.take().or_else(|| saved.cni_config.clone());
        settings.ipvs |= saved.ipvs;
        settings.nftables |= saved.nftables;
        settings.ipvs_scheduler = settings.ipvs_scheduler.take().or_else(|| saved.ipvs_scheduler.clone());
        for (account, role) in &saved.service_account_roles {
            let known = settings.service_account_roles.entry(account.clone()).or_default();
            *known = known.take().or_else(|| role.clone());
        }
    }
    Ok(())
}

/// A saved list does not say which namespaces it covers, so that is told from its command line or from what it holds.
fn reach(files: &Files, resource: &Resource, kind: WorkloadKind) -> Reach {
    let lists = || files.complete(SourceName::Workloads).map(|(_, part)| part);
    let listed = || lists().flat_map(|list| &list.data.workloads.data.items).filter(|it| it.kind == kind);
    let is_empty = |list: &Part| list.listed_kind == Some(resource.kind) && list.data.workloads.data.items.is_empty();
    let is_typed = lists().any(|list| list.listed_kind == Some(resource.kind));
    // `cluster-info dump` saves `kube-system` and `default`, so only a third namespace shows that all were listed.
    let goes_further = listed().any(|it| !["", "kube-system", "default"].contains(&it.namespace.as_str()));
    let has_kube_system = listed().any(|it| it.namespace == "kube-system");
    let is_of_kind = |list: &Part| {
        list.listed_kind == Some(resource.kind) || list.data.workloads.data.items.iter().any(|it| it.kind == kind)
    };
    if lists().any(|list| list.is_of_all_namespaces && is_of_kind(list))
        || (goes_further && (has_kube_system || is_typed))
    {
        Reach::Everywhere
    } else if has_kube_system || lists().any(is_empty) {
        Reach::KubeSystem
    } else {
        Reach::Nowhere
    }
}

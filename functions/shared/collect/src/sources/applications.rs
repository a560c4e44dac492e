//! The Deployments, StatefulSets and CronJobs of every namespace. A Table lacks their tolerations and init containers,
//! so they are read whole, a page at a time, and only the few that a rule could name are kept.

use std::borrow::Borrow;

use eks_vigil_core::{inventory::workloads::is_worth_keeping, is_controller};

use super::prelude::*;
use super::workloads::{self, object::WorkloadObject};

pub(super) static DEPLOYMENTS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&DEPLOYMENTS], |cluster| {
        cluster
            .deployments()
            .map(|all| only(all, is_worth_keeping))
            .map(|found| write(|it| it.deployments = found))
            .boxed()
    }),
    then: None,
    save: |_, _| Vec::new(),
    join: |_, snapshot| {
        snapshot.applications = saved_deployments(snapshot).data.into_iter().map(Workload::subject).collect();
        snapshot.deployments = only(&saved_deployments(snapshot), is_worth_keeping);
        Ok(())
    },
    count: |_| None,
};

pub(super) static STATEFUL_SETS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&STATEFUL_SETS], |cluster| {
        cluster.stateful_sets().map(Clone::clone).map(|found| write(|it| it.stateful_sets = found)).boxed()
    }),
    then: None,
    save: |snapshot, commands| {
        unless_read(&snapshot.stateful_sets, commands.raw(path(WorkloadKind::StatefulSet), "statefulsets"))
    },
    join: |files, snapshot| {
        snapshot.stateful_sets.data = workloads::joined(files, |part| &part.stateful_sets.data)?;
        snapshot.applications.extend(snapshot.stateful_sets.data.iter().map(Workload::subject));
        snapshot.stateful_sets.data.retain(is_worth_keeping);
        Ok(())
    },
    count: |_| None,
};

pub(super) static CRON_JOBS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&CRON_JOBS], |cluster| {
        read(cluster, WorkloadKind::CronJob).map(|found| write(|it| it.cron_jobs = found)).boxed()
    }),
    then: None,
    save: |snapshot, commands| unless_read(&snapshot.cron_jobs, commands.raw(path(WorkloadKind::CronJob), "cronjobs")),
    join: |files, snapshot| {
        snapshot.cron_jobs.data = workloads::joined(files, |part| &part.cron_jobs.data)?;
        snapshot.cron_jobs.data.retain(is_worth_keeping);
        Ok(())
    },
    count: |_| None,
};

pub(super) const fn path(kind: WorkloadKind) -> &'static str {
    match kind {
        WorkloadKind::DaemonSet => "/apis/apps/v1/daemonsets",
        WorkloadKind::Deployment => "/apis/apps/v1/deployments",
        WorkloadKind::StatefulSet => "/apis/apps/v1/statefulsets",
        WorkloadKind::CronJob => "/apis/batch/v1/cronjobs",
    }
}

pub(super) static DEPLOYMENTS: Resource = Resource {
    group: "apps",
    kind: "Deployment",
    plural: "deployments",
    fetch: Fetch::ListShared(path(WorkloadKind::Deployment)),
    grant: Grant::Base,
    must_show: None,
    add: |_, _| Ok(()),
};

static STATEFUL_SETS: Resource = Resource {
    group: "apps",
    kind: "StatefulSet",
    plural: "statefulsets",
    fetch: Fetch::List(path(WorkloadKind::StatefulSet)),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| {
        workloads::parse(saved, WorkloadKind::StatefulSet).map(|it| part.data.stateful_sets.data.push(it))
    },
};

static CRON_JOBS: Resource = Resource {
    group: "batch",
    kind: "CronJob",
    plural: "cronjobs",
    fetch: Fetch::List(path(WorkloadKind::CronJob)),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| workloads::parse(saved, WorkloadKind::CronJob).map(|it| part.data.cron_jobs.data.push(it)),
};

pub(crate) async fn read(cluster: &KubernetesCluster<'_>, kind: WorkloadKind) -> Source<Vec<Workload>> {
    let is_kept = |it: &Workload| is_worth_keeping(it) || (kind == WorkloadKind::Deployment && is_controller(it));
    let keep = |object: WorkloadObject| {
        let workload = object.into_workload(kind);
        eks_vigil_aws::lock(&cluster.applications).extend((kind != WorkloadKind::CronJob).then(|| workload.subject()));
        is_kept(&workload).then_some(workload)
    };
    cluster.api.list(path(kind), keep).await.into()
}

/// Saved Deployments are all among the workloads.
pub(super) fn saved_deployments(snapshot: &Snapshot) -> Source<Vec<&Workload>> {
    let workloads = &snapshot.workloads;
    let is_whole = workloads.complete().is_some_and(|workloads| workloads.deployments == Reach::Everywhere);
    let data = workloads.data.items.iter().filter(|it| it.kind == WorkloadKind::Deployment).collect();
    Source { state: if is_whole { State::Ok } else { State::Off }, data }
}

pub(super) fn only(all: &Source<Vec<impl Borrow<Workload>>>, is_kept: fn(&Workload) -> bool) -> Source<Vec<Workload>> {
    Source {
        state: all.state.clone(),
        data: all.data.iter().map(Borrow::borrow).filter(|it| is_kept(it)).cloned().collect(),
    }
}

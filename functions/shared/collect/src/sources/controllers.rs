//! The Deployments of the well-known controllers, in any namespace.

use std::collections::BTreeMap;

use eks_vigil_core::is_controller;
use futures::{StreamExt, join, stream};
use serde_json::Value;

use super::{prelude::*, workloads::object::WorkloadObject};
use crate::kubernetes::objects::{Column, ListMetadata, TABLE_OR_LIST, position};
use crate::kubernetes::{AT_ONCE, selecting};
use crate::listing::Page;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&DEPLOYMENTS], |cluster| {
        read(cluster).map(|found| write(|snapshot| snapshot.controllers = found)).boxed()
    }),
    save: |_, _| Vec::new(),
    join: |_, snapshot| {
        let workloads = &snapshot.workloads;
        let is_whole = workloads.complete().is_some_and(|workloads| workloads.deployments == Reach::Everywhere);
        let data = workloads.data.items.iter().filter(|workload| is_one(workload)).cloned().collect();
        snapshot.controllers = Source { state: if is_whole { State::Ok } else { State::Off }, data };
        Ok(())
    },
    count: |_| None,
};

const PATH: &str = "/apis/apps/v1/deployments";
/// A row is about 200 bytes without its metadata, and so lacks its namespace.
const ROWS_PATH: &str = "/apis/apps/v1/deployments?includeObject=None";
const MOST_NAMES: usize = 200;

static DEPLOYMENTS: Resource = Resource {
    group: "apps",
    kind: "Deployment",
    plural: "deployments",
    fetch: Fetch::ListRows(ROWS_PATH),
    grant: Grant::Base,
    must_show: None,
    add: |_, _| Ok(()),
};

fn is_one(workload: &Workload) -> bool {
    workload.kind == WorkloadKind::Deployment && is_controller(workload)
}

async fn read(cluster: &KubernetesCluster<'_>) -> Source<Vec<Workload>> {
    let api = &cluster.api;
    let (rows, in_system) = join!(api.pages(ROWS_PATH, TABLE_OR_LIST, Rows::controllers), cluster.listed_workloads());
    let Source { mut state, data: names } = rows.into();
    let mut counts = BTreeMap::<_, usize>::new();
    names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    if counts.len() > MOST_NAMES {
        let message = format!("GET {PATH}: the controllers have more than the limit of {MOST_NAMES} names");
        return Source::failed(Failure::new(Cause::Other, message));
    }

    let mut data: Vec<_> = in_system.data.items.iter().filter(|workload| is_one(workload)).cloned().collect();
    counts.retain(|name, count| *count > 1 || data.iter().all(|known| known.name != *name));
    data.retain(|known| !counts.contains_key(&known.name));
    let keep = |object: WorkloadObject| Some(object.into_workload(WorkloadKind::Deployment)).filter(is_one);
    let by_name =
        async |name| api.list(&selecting(PATH, "fieldSelector", &format!("metadata.name={name}")), keep).await;
    let reads: Vec<_> = counts.into_keys().map(by_name).collect();
    for listed in stream::iter(reads).buffered(AT_ONCE).collect::<Vec<_>>().await {
        data.extend(listed.items);
        state = listed.error.map_or(state, |error| State::Failed(error.failure));
    }
    Source { state, data }
}

objects! {
    /// A Table, or else a DeploymentList.
    struct Rows {
        metadata: ListMetadata,
        column_definitions: Vec<Column>,
        rows: Option<Vec<Row>>,
        items: Option<Vec<WorkloadObject>>,
    }
    struct Row {
        cells: Vec<Value>,
    }
}

impl Rows {
    /// The names of those that are controllers.
    fn controllers(self) -> Result<Page<String>, Failure> {
        let name = |row: &Row| {
            let cell = |column| row.cells.get(position(&self.column_definitions, column)?)?.as_str();
            let (name, images) = cell("Name").zip(cell("Images"))?;
            // A row has no labels, but a chart's selector repeats the one that names the product.
            let label = |key: &str| cell("Selector")?.split(',').find_map(|term| term.strip_prefix(key));
            let workload = Workload {
                name: name.to_owned(),
                containers: images.split(',').map(|image| Container::new("", image, [])).collect(),
                product_label: label("app.kubernetes.io/name=").or_else(|| label("k8s-app=")).map(str::to_owned),
                ..Workload::default()
            };
            Some(is_controller(&workload).then_some(workload.name))
        };
        let items = match (&self.rows, self.items) {
            (Some(rows), _) => {
                let unusable = || Failure::new(Cause::Other, format!("GET {PATH}: the answer has no Images column"));
                let names: Option<Vec<_>> = rows.iter().map(name).collect();
                Some(names.ok_or_else(unusable)?.into_iter().flatten().collect())
            }
            (None, objects) => objects.map(|objects| {
                let workloads = objects.into_iter().map(|object| object.into_workload(WorkloadKind::Deployment));
                workloads.filter(is_one).map(|workload| workload.name).collect()
            }),
        };
        Ok(Page { items, token: self.metadata.token })
    }
}

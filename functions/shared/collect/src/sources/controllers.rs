//! The Deployments of the well-known controllers, in any namespace, and the CRDs of those that must move.

use eks_vigil_core::inventory::{all_definitions, definitions_to_read};
use eks_vigil_core::is_controller;
use futures::future::join_all;

use super::applications::{DEPLOYMENTS, only, saved_deployments};
use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&DEPLOYMENTS, &DEFINITIONS], |cluster| {
        cluster
            .deployments()
            .map(|all| only(all, is_controller))
            .map(|found| write(|it| it.controllers = found))
            .boxed()
    }),
    then: Some(|round| read_definitions(round).boxed()),
    save: |_, _| Vec::new(),
    join: |files, snapshot| {
        snapshot.controllers = only(&saved_deployments(snapshot), is_controller);
        snapshot.old_stored_versions =
            files.parts().flat_map(|(_, part)| part.data.old_stored_versions.clone()).collect();
        Ok(())
    },
    count: |_| None,
};

static DEFINITIONS: Resource = Resource {
    group: "apiextensions.k8s.io",
    kind: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
    fetch: Fetch::TryGet(all_definitions),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|it: Definition| part.data.old_stored_versions.extend(it.old_versions())),
};

async fn read_definitions(round: &LastRound<'_>) -> Write {
    let Some(api) = round.kubernetes else { return write(|_| ()) };
    let path = |name| format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
    let paths: Vec<_> = definitions_to_read(round.snapshot, round.policy).into_iter().map(path).collect();
    let answers = join_all(paths.iter().map(|path| api.get::<Definition>(path))).await;
    write(|snapshot| {
        snapshot.old_stored_versions = answers.into_iter().flatten().filter_map(Definition::old_versions).collect()
    })
}

objects! {
    struct Definition {
        metadata: Metadata,
        spec: Spec,
        status: Status,
    }
    struct Spec {
        versions: Vec<Version>,
    }
    struct Version {
        name: String,
        storage: bool,
    }
    struct Status {
        stored_versions: Vec<String>,
    }
}

impl Definition {
    fn old_versions(self) -> Option<(String, Vec<String>)> {
        let mut old = self.status.stored_versions;
        old.retain(|name| !self.spec.versions.iter().any(|version| version.storage && version.name == *name));
        (!old.is_empty() && all_definitions().contains(&self.metadata.name.as_str()))
            .then_some((self.metadata.name, old))
    }
}

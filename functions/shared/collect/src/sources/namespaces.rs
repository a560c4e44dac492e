//! The labels of the namespaces, one of which names a team.

use std::collections::BTreeMap;

use eks_vigil_core::inventory::teams::namespaces_in_question;

use super::prelude::*;
use crate::kubernetes::objects::METADATA;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Kubernetes(Kubernetes {
        resources: &[&NAMESPACES],
        always: true,
        read: |cluster| read(cluster).boxed(),
    }),
    then: None,
    save: |snapshot, commands| unless_read(&snapshot.namespaces, commands.raw(PATH, "namespaces")),
    join: |files, snapshot| {
        keep(files.parts().flat_map(|(_, part)| part.data.namespaces.data.clone()), snapshot);
        Ok(())
    },
    count: |_| None,
};

const PATH: &str = "/api/v1/namespaces";

static NAMESPACES: Resource = Resource {
    group: "",
    kind: "Namespace",
    plural: "namespaces",
    fetch: Fetch::List(PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|it: Namespace| part.data.namespaces.data.extend(it.labelled())),
};

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let Source { state, data } = cluster.api.list_as(PATH, METADATA, Namespace::labelled).await.into();
    write(|snapshot| {
        snapshot.namespaces.state = state;
        keep(data.into_iter(), snapshot);
    })
}

fn keep(all: impl Iterator<Item = (String, Tags)>, snapshot: &mut Snapshot) {
    let wanted = namespaces_in_question(snapshot);
    snapshot.namespaces.data = all.filter(|(name, _)| wanted.contains(name.as_str())).collect();
}

objects! {
    struct Namespace {
        metadata: Labelled,
    }
    struct Labelled {
        name: Scalar,
        labels: BTreeMap<String, Scalar>,
    }
}

impl Namespace {
    fn labelled(self) -> Option<(String, Tags)> {
        let Labelled { name, mut labels } = self.metadata;
        labels.remove("kubernetes.io/metadata.name");
        (!labels.is_empty()).then(|| (name.0, labels.into_iter().map(|(key, value)| (key, value.0)).collect()))
    }
}

//! The aggregated APIs that do not answer. Discovery shows them to every signed-in user.

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&API_SERVICES], |cluster| read(cluster).boxed()),
    then: None,
    save: |snapshot, commands| unless_read(&snapshot.api_services, commands.get("apiservices", "apiservices")),
    join: |files, snapshot| {
        snapshot.api_services.data = files.distinct(|part| &part.api_services.data, |api| &api.name, "an API")?;
        Ok(())
    },
    count: |_| None,
};

static API_SERVICES: Resource = Resource {
    group: "apiregistration.k8s.io",
    kind: "APIService",
    plural: "apiservices",
    fetch: Fetch::Discovery,
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| {
        let ApiService { metadata, status } = saved.parse()?;
        let down = status.conditions.into_iter().find(|it| it.r#type.0 == "Available" && !it.is_true());
        part.data.api_services.data.extend(down.map(|it| StaleApi { name: metadata.name, reason: it.reason.0 }));
        Ok(())
    },
};

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let stale = cluster.groups().await.as_ref().map(|groups| groups.stale()).map_err(|error| error.failure.clone());
    write(|snapshot| match stale.transpose() {
        Some(stale) => {
            snapshot.api_services = stale
                .map(|names| names.into_iter().map(|name| StaleApi { name, ..StaleApi::default() }).collect())
                .into()
        }
        None => drop(snapshot.not_offered.insert(SourceName::ApiServices)),
    })
}

objects! {
    struct ApiService {
        metadata: Metadata,
        status: Status,
    }
    struct Status {
        conditions: Vec<Condition>,
    }
}

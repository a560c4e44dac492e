//! Which of the webhooks' Services have something behind them.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::kubernetes::selecting;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&SLICES, &SERVICES], |cluster| {
        read(cluster).map(|found| write(|snapshot| snapshot.endpoints = found)).boxed()
    }),
    then: None,
    save: |snapshot, commands| {
        unless_read(&snapshot.endpoints, commands.get("endpointslices,services --all-namespaces", "endpoints"))
    },
    join: |files, snapshot| {
        let served = files.parts().flat_map(|(_, part)| &part.data.endpoints.data);
        let wanted = services(&snapshot.webhooks.data);
        snapshot.endpoints.data = served.filter(|service| wanted.contains(service)).cloned().collect();
        if snapshot.endpoints.state == State::Off && snapshot.webhooks.state == State::Ok && wanted.is_empty() {
            snapshot.endpoints.state = State::Ok;
        }
        Ok(())
    },
    count: |_| None,
};

const SLICES_PATH: &str = "/apis/discovery.k8s.io/v1/endpointslices";
const SERVICES_PATH: &str = "/api/v1/services";
/// Keeps a request's address short.
const NAMES_AT_ONCE: usize = 50;

static SLICES: Resource = Resource {
    group: "discovery.k8s.io",
    kind: "EndpointSlice",
    plural: "endpointslices",
    fetch: Fetch::List(SLICES_PATH),
    grant: Grant::Base,
    // The API server's own is there, so a list without it is of one namespace.
    must_show: Some("default"),
    add: |saved, part| saved.parse().map(|slice: Slice| part.data.endpoints.data.extend(slice.served())),
};

static SERVICES: Resource = Resource {
    group: "",
    kind: "Service",
    plural: "services",
    fetch: Fetch::ListBeside(&SLICES, SERVICES_PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|service: ServiceObject| part.data.endpoints.data.extend(service.served())),
};

fn services(webhooks: &[Webhook]) -> BTreeSet<&ServiceName> {
    webhooks.iter().map(|webhook| &webhook.service).collect()
}

async fn read(cluster: &KubernetesCluster<'_>) -> Source<BTreeSet<ServiceName>> {
    let webhooks = cluster.webhooks().await;
    match &webhooks.state {
        State::Ok => served(cluster, &services(&webhooks.data)).await.into(),
        unread => Source { state: unread.clone(), data: BTreeSet::new() },
    }
}

async fn served(
    cluster: &KubernetesCluster<'_>,
    wanted: &BTreeSet<&ServiceName>,
) -> Result<BTreeSet<ServiceName>, Failure> {
    let names: BTreeSet<_> = wanted.iter().map(|service| service.name.as_str()).filter(|name| is_label(name)).collect();
    let mut served = BTreeSet::new();
    for names in Vec::from_iter(names).chunks(NAMES_AT_ONCE) {
        let path =
            selecting(SLICES_PATH, "labelSelector", &format!("kubernetes.io/service-name in ({})", names.join(",")));
        served.extend(cluster.api.list(&path, Slice::served).await.whole()?);
    }
    // An ExternalName has no endpoints, and works without.
    for service in wanted {
        if !served.contains(*service) && is_label(&service.name) {
            let path = selecting(SERVICES_PATH, "fieldSelector", &format!("metadata.name={}", service.name));
            served.extend(cluster.api.list(&path, ServiceObject::served).await.whole()?);
        }
    }
    served.retain(|service| wanted.contains(service));
    Ok(served)
}

objects! {
    struct Slice {
        metadata: Metadata,
        endpoints: Vec<Endpoint>,
    }
    struct Endpoint {
        conditions: Conditions,
    }
    struct Conditions {
        ready: Option<bool>,
    }
    struct ServiceObject {
        metadata: Metadata,
        spec: ServiceSpec,
    }
    struct ServiceSpec {
        r#type: Scalar,
    }
}

impl Slice {
    fn served(self) -> Option<ServiceName> {
        // Kubernetes takes an endpoint that does not say for ready.
        let is_ready = self.endpoints.iter().any(|endpoint| endpoint.conditions.ready != Some(false));
        let name = self.metadata.labels.service.filter(|_| is_ready)?.0;
        Some(ServiceName { namespace: self.metadata.namespace, name })
    }
}

impl ServiceObject {
    fn served(self) -> Option<ServiceName> {
        let Metadata { namespace, name, .. } = self.metadata;
        (self.spec.r#type.0 == "ExternalName").then_some(ServiceName { namespace, name })
    }
}

//! MetalLB's address pools, and the service ranges that they must stay clear of.

use futures::join;
use ipnet::IpNet;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&POOLS, &SERVICE_CIDRS], |cluster| read(cluster).boxed()),
    then: None,
    save: |snapshot, commands| {
        if_failed(&snapshot.metallb, commands.get("ipaddresspools,servicecidrs --all-namespaces", "address-pools"))
    },
    join: |files, snapshot| {
        let pools =
            files.distinct(|part| &part.metallb.data.pools, |it| (&it.namespace, &it.name), "an address pool")?;
        let service_cidrs = files.distinct(|part| &part.metallb.data.service_cidrs, |cidr| cidr, "a range")?;
        snapshot.metallb.data = MetalLb { pools, service_cidrs };
        Ok(())
    },
    count: |snapshot| Some((snapshot.metallb.data.pools.len(), "address pool")),
};

/// These came with Kubernetes 1.33.
const SERVICE_CIDRS_PATH: &str = "/apis/networking.k8s.io/v1/servicecidrs";

static POOLS: Resource = Resource {
    group: "metallb.io",
    kind: "IPAddressPool",
    plural: "ipaddresspools",
    fetch: Fetch::ListIfServed,
    grant: Grant::MetalLb,
    must_show: None,
    add: |saved, part| saved.parse().map(|pool: AddressPoolObject| part.data.metallb.data.pools.push(pool.into())),
};

static SERVICE_CIDRS: Resource = Resource {
    group: "networking.k8s.io",
    kind: "ServiceCIDR",
    plural: "servicecidrs",
    fetch: Fetch::ListBeside(&POOLS, SERVICE_CIDRS_PATH),
    grant: Grant::MetalLb,
    must_show: None,
    add: |saved, part| {
        saved.parse().map(|it: ServiceCidrObject| part.data.metallb.data.service_cidrs.extend(it.into_cidrs()))
    },
};

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let Source { state, data: pools } =
        cluster.list_if_served(&POOLS, |pool: AddressPoolObject| Some(pool.into())).await;
    let mut found = Source { state, data: MetalLb { pools, service_cidrs: Vec::new() } };
    if found.data.pools.is_empty() {
        return write(|snapshot| snapshot.metallb = found);
    }
    // The usual node list lacks the pod ranges and the second address of a dual-stack node: no pool may pass on it.
    let api = &cluster.api;
    let (services, nodes) =
        join!(api.list(SERVICE_CIDRS_PATH, |cidr: ServiceCidrObject| Some(cidr)), api.whole_nodes());
    if let Some(error) = services.error.filter(|error| !error.is_not_found()) {
        found.state = State::Failed(error.failure);
    }
    found.data.service_cidrs = services.items.into_iter().flat_map(ServiceCidrObject::into_cidrs).collect();
    write(|snapshot| {
        if nodes.state == State::Ok {
            snapshot.nodes = nodes;
        } else {
            found.state = nodes.state;
        }
        snapshot.metallb = found;
    })
}

objects! {
    pub(super) struct AddressPoolObject {
        metadata: Metadata,
        spec: Ranges,
    }

    pub(super) struct ServiceCidrObject {
        spec: Ranges,
    }

    struct Ranges {
        #[serde(alias = "cidrs")]
        addresses: Vec<String>,
    }
}

impl From<AddressPoolObject> for AddressPool {
    fn from(AddressPoolObject { metadata, spec }: AddressPoolObject) -> Self {
        Self { namespace: metadata.namespace, name: metadata.name, addresses: spec.addresses }
    }
}

impl ServiceCidrObject {
    pub(super) fn into_cidrs(self) -> impl Iterator<Item = IpNet> {
        self.spec.addresses.into_iter().filter_map(|cidr| cidr.parse().ok())
    }
}

use std::collections::BTreeSet;

use super::prelude::*;
use crate::model::address_range::AddressRange;
use crate::snapshot::{AddressPool, State};

pub(super) static RULE: Rule = Rule {
    id: "metallb-pool-overlap",
    manual: Manual {
        summary: "A MetalLB address pool overlaps addresses that are in use",
        severity: "warning",
        grace: "none",
        what: "An `IPAddressPool` holds a node's address, or overlaps a pod range, a service range, another pool, or a \
               network under `reserved_networks` in the config. CIDRs and ranges are read, in IPv4 and IPv6. Lying in the \
               same subnet as the nodes is how layer 2 mode works, and is no overlap.",
        why: "MetalLB will sooner or later give such an address to a Service, and then two things answer for it.",
        fix: "Narrow or move the pool. A Service whose address leaves the pool gets a new one.",
        references: &["https://metallb.io/configuration/"],
    },
    subjects: Subjects::Other("the address pool"),
    scope: Scope::OutsideEks,
    rests_on: &[SourceName::Metallb, SourceName::Nodes],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let pools = &inventory.snapshot.metallb.data.pools;
    let verdicts = pools.iter().map(|pool| {
        // MetalLB reads one namespace, so the name alone is nearly always enough.
        let has_namesake = pools.iter().any(|other| other.name == pool.name && other.namespace != pool.namespace);
        judge(inventory, pool).about(if has_namesake {
            format!("{}/{}", pool.namespace, pool.name)
        } else {
            pool.name.clone()
        })
    });
    or_none(verdicts.collect(), inventory, SourceName::Metallb, "The cluster has no MetalLB address pools.")
}

/// Everything that the pool must stay clear of, with its description.
fn taken(inventory: &Inventory, pool: &AddressPool) -> Vec<(AddressRange, String)> {
    let snapshot = inventory.snapshot;
    let mut taken = Vec::new();
    for node in &snapshot.nodes.data {
        taken.extend(
            node.addresses.iter().map(|&address| (address.into(), format!("the node {} ({address})", node.name))),
        );
        taken.extend(node.pod_cidrs.iter().map(|&network| (network.into(), format!("the pod range {network}"))));
    }
    let services = snapshot.metallb.data.service_cidrs.iter().chain(&inventory.cluster.service_cidrs);
    taken.extend(services.map(|&network| (network.into(), format!("the service range {network}"))));
    let reserved = inventory.policy.reserved_networks.iter();
    taken.extend(reserved.map(|&network| (network.into(), format!("the reserved network {network}"))));
    for other in snapshot.metallb.data.pools.iter().filter(|other| !std::ptr::eq(*other, pool)) {
        let ranges = other.addresses.iter().filter_map(|text| Some((AddressRange::parse(text)?, text)));
        taken.extend(ranges.map(|(range, text)| (range, format!("the pool {} ({text})", other.name))));
    }
    taken
}

fn judge(inventory: &Inventory, pool: &AddressPool) -> Answer {
    let taken = taken(inventory, pool);
    let (mut entries, mut clashes) = (BTreeSet::new(), BTreeSet::new());
    for (range, entry) in pool.addresses.iter().filter_map(|entry| Some((AddressRange::parse(entry)?, entry))) {
        for (_, what) in taken.iter().filter(|(other, _)| range.overlaps(other)) {
            entries.insert(entry);
            clashes.insert(what);
        }
    }
    if !clashes.is_empty() {
        let message = format!(
            "The pool {} ({}) overlaps {}. A Service that gets such an address will fight its owner for it.",
            pool.name,
            text::some_of(entries, 3),
            text::some_of(clashes, 4)
        );
        let edit = inventory
            .shell()
            .kubectl()
            .flag("-n", &pool.namespace)
            .flag("edit", format!("ipaddresspool/{}", pool.name));
        return Answer::fail(
            Warning,
            message,
            Fix::new("Take those addresses out of the pool. A Service that has one gets another:").change(edit),
        );
    }
    let snapshot = inventory.snapshot;
    if let Some(entry) = pool.addresses.iter().find(|entry| AddressRange::parse(entry).is_none()) {
        Answer::unknown(format!("{entry:?} is neither a CIDR nor a range of addresses."))
    } else if let Some(source) = RULE.rests_on.iter().find(|source| *snapshot.state(**source) != State::Ok) {
        inventory.unknown(*source)
    } else if snapshot.nodes.data.iter().any(|node| node.addresses.is_empty()) {
        Answer::unknown("The addresses of some nodes were not seen.")
    } else {
        Answer::pass("It overlaps no node, no other pool and no range that could be read.")
    }
}

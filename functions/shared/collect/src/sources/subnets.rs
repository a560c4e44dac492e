//! The subnets of the cluster and of its node groups.

use std::{sync::Arc, time::Duration};

use serde::de::Error;

use super::prelude::*;
use crate::aws::Vpc;

/// Long enough for the clusters of one VPC that are read together, and shorter than the gate's shortest wait.
const SHARED_FOR: Duration = Duration::from_millis(1500);

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Ec2,
        calls: &[&DESCRIBE],
        read: |cluster| read(cluster).boxed(),
        lists: &[SavedList {
            key: "subnets",
            mark: Some("availableIpAddressCount"),
            add: |json, part| convert(json).map(|subnet| part.data.subnets.data.push(subnet)),
        }],
        descriptions: &[],
    }),
    then: None,
    save: |snapshot, commands| {
        let vpc = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.vpc_id.as_ref());
        let describe = commands.in_region(Command::new("aws ec2 describe-subnets"));
        let describe = describe.optional("--filters", vpc.map(|vpc| format!("Name=vpc-id,Values={vpc}")));
        unless_read(&snapshot.subnets, to_file(describe, "subnets"))
    },
    join: |files, snapshot| {
        // The counts change by the minute, so two files need not agree.
        let subnets = merged(files.keyed(|part| &part.subnets.data, |subnet| &subnet.id), |_, _, _| Ok(()))?;
        let used = snapshot.cluster.data.iter().flat_map(|cluster| &cluster.subnet_ids).cloned().collect();
        let state = snapshot.subnets.state.clone();
        keep_used(Source { state, data: subnets.into_values().collect() }, used, snapshot);
        Ok(())
    },
    count: |snapshot| Some((snapshot.subnets.data.len(), "subnet")),
};

/// By the VPC, so that it need not wait for the node groups, and so that a deleted subnet does not fail the call.
static DESCRIBE: Call = Call {
    action: "ec2:DescribeSubnets",
    key: "subnetSet",
    send: |regional, args| {
        Box::pin(async move {
            let filter = [("Filter.1.Name", "vpc-id"), ("Filter.1.Value.1", args.name), ("MaxResults", "1000")];
            let parameters: Vec<_> = filter.into_iter().chain(args.token.map(|token| ("NextToken", token))).collect();
            regional.ec2("DescribeSubnets", &parameters).await
        })
    },
};

async fn read(cluster: &EksCluster<'_>) -> Write {
    let Some(described) = cluster.described.clone().await else { return write(|_| ()) };
    let Some(vpc) = &described.cluster.vpc_id else { return write(|_| ()) };
    let (regional, cache) = (cluster.regional, &cluster.setup.catalogues.subnets);
    let list = async || {
        let subnets = DESCRIBE.list(regional, Args { name: vpc, ..Args::default() }, convert).await?;
        Ok((Arc::new(subnets), SHARED_FOR))
    };
    cache.forget_expired();
    let key = Vpc {
        role: regional.session().role().map(str::to_owned),
        region: regional.region().to_owned(),
        id: vpc.clone(),
    };
    let subnets = cache.get(key, list).await.map(Arc::unwrap_or_clone);
    write(move |snapshot| keep_used(subnets.into(), described.cluster.subnet_ids.clone(), snapshot))
}

/// `used` are the cluster's own, to which the node groups' are added.
fn keep_used(mut subnets: Source<Vec<Subnet>>, mut used: Vec<String>, snapshot: &mut Snapshot) {
    used.extend(snapshot.nodegroups.data.values().flat_map(|it| &it.data).flat_map(|it| it.subnet_ids.clone()));
    subnets.data.retain(|subnet| used.contains(&subnet.id));
    snapshot.subnets = subnets;
}

fn convert(json: &Json) -> serde_json::Result<Subnet> {
    Ok(Subnet {
        id: json.require("subnetId")?,
        zone: json.require("availabilityZone")?,
        free_addresses: json.name("availableIpAddressCount")?.parse().map_err(Error::custom)?,
    })
}

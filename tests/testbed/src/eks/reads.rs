//! The EKS calls.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::World;
use super::protocol::{Refusal, Request};
use crate::{Cluster, Relay, catalogue};

const PAGE_LIMIT: usize = 100;

pub(super) fn answer(world: &World, request: &Request) -> Result<String, Refusal> {
    let (account, region) = (&request.call.account, &request.call.region);
    let mut document = match &request.call.cluster {
        Some(name) => {
            let cluster = world.clusters.get(&(account.clone(), region.clone(), name.clone()));
            about_cluster(cluster.ok_or_else(|| not_found("cluster", name))?, request, world.page_size)
        }
        None => about_region(world, request),
    }?;
    times_to_epoch(&mut document);
    Ok(document.to_string())
}

fn about_region(world: &World, request: &Request) -> Result<Value, Refusal> {
    let page = |key, items| request.page(key, items, PAGE_LIMIT, world.page_size);
    match request.call.action.as_str() {
        "ListClusters" => {
            let here =
                |cluster: &&Cluster| cluster.account == request.call.account && cluster.region == request.call.region;
            page("clusters", world.clusters.values().filter(here).map(|cluster| json!(cluster.name)).collect())
        }
        "DescribeClusterVersions" => {
            let (named, all) = (request.all("clusterVersions"), request.get("includeAll") == Some("true"));
            let mut versions = catalogue::cluster_versions();
            versions.retain(|entry| all || entry["versionStatus"] != "UNSUPPORTED");
            versions.retain(|entry| named.is_empty() || named.iter().any(|name| entry["clusterVersion"] == *name));
            page("clusterVersions", versions)
        }
        "DescribeAddonVersions" => {
            let names = catalogue::CORE_ADDONS.into_iter().chain(catalogue::OTHER_ADDONS);
            let names = names.filter(|name| request.get("addonName").is_none_or(|asked| asked == *name));
            page(
                "addons",
                names.filter_map(|name| catalogue::addon_versions(name, request.get("kubernetesVersion"))).collect(),
            )
        }
        _ => Err(unknown_operation(request)),
    }
}

fn about_cluster(cluster: &Cluster, request: &Request, page_size: Option<usize>) -> Result<Value, Refusal> {
    let page = |key, items| request.page(key, items, PAGE_LIMIT, page_size);
    let name = request.resource.as_str();
    // As on EKS, an update of a node group or an add-on is found only when the request names its owner.
    let owner = (request.get("nodegroupName"), request.get("addonName"));
    let mut updates =
        cluster.updates.iter().filter(|update| (update.node_group.as_deref(), update.addon.as_deref()) == owner);

    match request.call.action.as_str() {
        "DescribeCluster" => Ok(cluster.describe()),
        "ListAddons" => page("addons", cluster.managed_addons().map(|addon| json!(addon.name)).collect()),
        "DescribeAddon" => {
            let addon = cluster.managed_addons().find(|addon| addon.name == name);
            Ok(cluster.describe_addon(addon.ok_or_else(|| not_found("addon", name))?))
        }
        "ListNodegroups" => page("nodegroups", cluster.node_groups().map(|pool| json!(pool.name)).collect()),
        "DescribeNodegroup" => {
            let pool = cluster.node_groups().find(|pool| pool.name == name);
            Ok(cluster.describe_node_group(pool.ok_or_else(|| not_found("node group", name))?))
        }
        "ListUpdates" => page("updateIds", updates.map(|update| json!(update.id)).collect()),
        "DescribeUpdate" => {
            Ok(updates.find(|update| update.id == name).ok_or_else(|| not_found("update", name))?.describe())
        }
        "ListInsights" => page("insights", cluster.insights.clone()),
        "DescribeInsight" => {
            let insight = cluster.insights.iter().find(|insight| insight["id"] == name);
            Ok(json!({ "insight": insight.ok_or_else(|| not_found("insight", name))? }))
        }
        "DescribeAccessEntry" => {
            let role =
                format!("arn:aws:iam::{}:role/{}-{}", cluster.account, Relay::name(&cluster.name), cluster.region);
            let username =
                cluster.relay_entry.as_ref().filter(|_| name.replace("%3A", ":").replace("%2F", "/") == role);
            let username = username.ok_or_else(|| not_found("access entry", name))?;
            Ok(json!({ "accessEntry": { "principalArn": role, "username": username } }))
        }
        "ListCapabilities" => page("capabilities", cluster.capabilities.clone()),
        "ListCertificateAuthorities" => page("certificateAuthorities", cluster.authorities.clone()),
        "DescribeCertificateAuthority" => {
            let authority = cluster.authorities.iter().find(|authority| authority["id"] == name);
            Ok(json!({ "certificateAuthority": authority.ok_or_else(|| not_found("CA", name))? }))
        }
        "ListPodIdentityAssociations" => page("associations", cluster.associations.clone()),
        "ListFargateProfiles" => page("fargateProfileNames", Vec::new()),
        _ => Err(unknown_operation(request)),
    }
}

fn not_found(kind: &str, name: &str) -> Refusal {
    Refusal::new(404, "ResourceNotFoundException", &format!("No {kind} found for name: {name}."))
}

pub(super) fn unknown_operation(request: &Request) -> Refusal {
    let call = &request.call;
    let message =
        format!("The stand-in does not serve {}:{} at {} {}", call.service, call.action, call.method, call.target);
    Refusal::new(400, "UnknownOperationException", &message)
}

/// On the wire a time is a number of seconds.
fn times_to_epoch(document: &mut Value) {
    match document {
        Value::Array(items) => items.iter_mut().for_each(times_to_epoch),
        Value::Object(fields) => {
            for (key, value) in fields.iter_mut().filter(|(key, _)| *key != "tags") {
                let text = value.as_str().filter(|_| ["At", "Date", "Time"].iter().any(|suffix| key.ends_with(suffix)));
                match text.and_then(|text| text.parse::<Timestamp>().ok()) {
                    Some(time) => *value = json!(time.as_millisecond() as f64 / 1000.0),
                    None => times_to_epoch(value),
                }
            }
        }
        _ => {}
    }
}

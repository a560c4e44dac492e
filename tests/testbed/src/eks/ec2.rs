//! The EC2 calls.

use serde_json::{Value, json};

use super::World;
use super::protocol::Request;

pub(super) fn answer(world: &World, request: &Request) -> String {
    let (call, filter) = (&request.call, request.get("Filter.1.Value.1").unwrap_or_default());
    let mut here = world.clusters.values().filter(|it| it.account == call.account && it.region == call.region);
    let fields = match call.action.as_str() {
        "DescribeSubnets" => json!({ "subnetSet": here.find(|it| it.vpc() == filter).map(|it| it.subnets()) }),
        "DescribeInstanceImageMetadata" => {
            let instances =
                here.find(|it| filter == format!("kubernetes.io/cluster/{}", it.name)).map(|it| it.instances());
            let renamed = [("tags>", "tagSet>"), ("state>", "instanceState>"), ("Key>", "key>"), ("Value>", "value>")];
            let set =
                xml(&json!({ "DescribeInstanceImageMetadataResponse": { "instanceImageMetadataSet": instances } }));
            return renamed.iter().fold(set, |set, (cli, xml)| set.replace(cli, xml));
        }
        "DescribeLaunchTemplateVersions" => {
            let id = request.get("LaunchTemplateId").unwrap_or_default();
            let versions: Vec<_> =
                here.flat_map(|it| &it.launch_templates).filter(|it| it["launchTemplateId"] == id).collect();
            json!({ "launchTemplateVersionSet": versions })
        }
        // Only eksup, the benchmark's peer, asks for others.
        _ => json!({ "volumeSet": [], "reservationSet": [] }),
    };
    xml(&json!({ format!("{}Response", call.action): fields }))
}

fn xml(value: &Value) -> String {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| format!("<{key}>{}</{key}>", xml(value))).collect(),
        Value::Array(items) => items.iter().map(|item| format!("<item>{}</item>", xml(item))).collect(),
        Value::String(text) => text.replace('&', "&amp;").replace('<', "&lt;"),
        Value::Null => String::new(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}

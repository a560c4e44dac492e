//! Brings an item of schema 1 up to date. Only its pending messages and its addresses differ.

use serde_json::{Map, Value, json};

use super::SCHEMA;
use crate::fix::{Effect, Fix};

type Fields = Map<String, Value>;

/// What is not as expected is left for the item's own parser to refuse.
pub(super) fn from_first(mut item: Fields) -> Value {
    item.insert("schema".into(), SCHEMA.into());
    each_object(item.get_mut("pending"), message);
    let addresses = item.get_mut("addresses").and_then(Value::as_object_mut);
    addresses.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut).for_each(address);
    item.into()
}

fn each_object(list: Option<&mut Value>, change: fn(&mut Fields)) {
    list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut).for_each(change);
}

fn message(message: &mut Fields) {
    let mut notice = std::mem::take(message);
    for field in ["id", "route", "at", "severity", "formerAddress", "heldUntil"] {
        message.extend(notice.remove_entry(field));
    }
    message.get_mut("formerAddress").and_then(Value::as_object_mut).into_iter().for_each(address);
    message.extend(notice.remove("claim").and_then(|claim| Some(("group".into(), claim.get("id")?.clone()))));

    each_object(notice.get_mut("findings"), entry);
    each_object(notice.get_mut("resolved"), entry);
    let story = match (notice.remove("upgrade"), notice.remove("kind")) {
        (Some(Value::Object(mut upgrade)), _) => {
            each_object(upgrade.get_mut("toDo"), entry);
            // It would have said "complete as far as can be seen".
            if upgrade.get("stage") == Some(&json!("complete")) && upgrade.get("unseen") != Some(&json!([])) {
                upgrade.insert("stage".into(), "unconfirmed".into());
            }
            json!({ "post-upgrade": upgrade })
        }
        (_, kind) => kind.unwrap_or_default(),
    };
    notice.insert("story".into(), story);
    // A pager had one incident for a cluster, which closed with its last finding.
    let incident = notice.get("incident").filter(|id| id.is_string() && notice.get("open") == Some(&json!(0)));
    notice.extend(incident.map(|id| ("closes".into(), json!([id]))));
    message.insert("notice".into(), notice.into());
}

/// Its fix was text, beside the positions of the steps that only read.
fn entry(entry: &mut Fields) {
    let Some(Value::String(text)) = entry.remove("fix") else { return };
    let mut steps = Fix::from(text).steps().to_vec();
    let reading: Vec<usize> =
        entry.remove("readingSteps").and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
    for (_, step) in steps.iter_mut().enumerate().filter(|(position, _)| reading.contains(position)) {
        step.effect = Effect::Reads;
    }
    entry.insert("fix".into(), json!(steps));
}

fn address(address: &mut Fields) {
    let text = |field| address.get(field).and_then(Value::as_str).unwrap_or_default();
    let destination = match (text("format"), text("place")) {
        ("pagerduty", place) => {
            let (secret, service) = place.split_once(' ').unwrap_or_default();
            json!({ "kind": "pagerduty", "secret": secret, "service": service })
        }
        (kind @ ("slack" | "webhook"), secret) => json!({ "kind": kind, "secret": secret }),
        (format, topic) => json!({ "kind": "sns", "topic": topic, "format": format }),
    };
    address.insert("destination".into(), destination);
}

//! The table: one DynamoDB item for each cluster, and a few that pace the destinations.
//!
//! | Attribute | Purpose |
//! |---|---|
//! | `id`, `schema` | The cluster's ARN, and the item's format |
//! | `revision` | The condition of each write. It comes from the clock, so message ids do not recur |
//! | `writeId` | Lets a repeated write recognise itself after a lost answer |
//! | `state` | From `ClusterState::encode` |
//! | `held` | `ClusterState::held` as JSON, while a message waits for its group |
//! | `due`, `dueAt` | The keys of the sparse index that the tick queries |

use std::{collections::HashMap, str::FromStr};

use aws_config::SdkConfig;
use aws_sdk_dynamodb::{Client, primitives::Blob, types::AttributeValue};
use eks_vigil_core::ClusterId;
use eks_vigil_core::alert::{ClusterState, DueFor, EncodingError, Held, SCHEMA};
use eks_vigil_engine::ports::{Due, Lanes, PortError, Store, StoreError};
use jiff::Timestamp;

/// The sparse index, and its partition key.
const DUE: &str = "due";
/// A page takes far more memory, parsed, than what is kept of it.
const PAGE: i32 = 500;
/// Starts the id of an item that paces a destination.
const LANE: &str = "lane:";

type Item = HashMap<String, AttributeValue>;

#[derive(Clone, Debug)]
pub struct DynamoStore {
    client: Client,
    table: String,
}

impl DynamoStore {
    pub fn new(sdk: &SdkConfig, table: &str) -> Self {
        Self { client: Client::new(sdk), table: table.to_owned() }
    }
}

impl Store for DynamoStore {
    async fn get(&self, cluster: &ClusterId) -> Result<Option<ClusterState>, StoreError> {
        let request = self.client.get_item().table_name(&self.table).key("id", string(cluster)).consistent_read(true);
        let answer = request.send().await.map_err(|error| crate::failed("dynamodb:GetItem", error))?;
        answer.item.as_ref().map(from_item).transpose()
    }

    async fn put(&self, state: &ClusterState, expected: Option<u64>) -> Result<(), StoreError> {
        // When an answer is lost the SDK sends the write again. By this id it then meets itself, not a conflict.
        let write_id = format!("{:032x}", fastrand::u128(..));
        let request = self.client.put_item().table_name(&self.table).set_item(Some(to_item(state, &write_id)?));
        let request = match expected {
            None => request.condition_expression("attribute_not_exists(id) OR writeId = :write"),
            Some(revision) => request
                .condition_expression("revision = :expected OR writeId = :write")
                .expression_attribute_values(":expected", number(revision)),
        };
        match request.expression_attribute_values(":write", string(write_id)).send().await {
            Ok(_) => Ok(()),
            Err(error) if error.as_service_error().is_some_and(|e| e.is_conditional_check_failed_exception()) => {
                Err(StoreError::Conflict)
            }
            Err(error) => Err(crate::failed("dynamodb:PutItem", error).into()),
        }
    }

    async fn delete(&self, cluster: &ClusterId, expected: u64) -> Result<(), StoreError> {
        // An item that is already gone counts as deleted, since a repeat of this very call finds it so.
        let request = (self.client.delete_item().table_name(&self.table).key("id", string(cluster)))
            .condition_expression("attribute_not_exists(id) OR revision = :expected")
            .expression_attribute_values(":expected", number(expected));
        match request.send().await {
            Ok(_) => Ok(()),
            Err(error) if error.as_service_error().is_some_and(|e| e.is_conditional_check_failed_exception()) => {
                Err(StoreError::Conflict)
            }
            Err(error) => Err(crate::failed("dynamodb:DeleteItem", error).into()),
        }
    }

    async fn list(&self) -> Result<Vec<ClusterId>, StoreError> {
        let request = self.client.scan().table_name(&self.table).projection_expression("id").consistent_read(true);
        let items = request.into_paginator().items().send().try_collect().await;
        let items = items.map_err(|error| crate::failed("dynamodb:Scan", error))?;
        let mut clusters: Vec<_> = items.iter().filter_map(cluster_of).collect();
        clusters.sort();
        Ok(clusters)
    }

    async fn visit_held(&self, mut visit: impl FnMut(ClusterId, Vec<Held>) + Send) -> Result<(), StoreError> {
        let request = (self.client.scan().table_name(&self.table).consistent_read(true))
            .projection_expression("id, held")
            .limit(PAGE)
            .filter_expression("due IN (:groups, :both)")
            .expression_attribute_values(":groups", string(partition(DueFor::Groups)))
            .expression_attribute_values(":both", string(partition(DueFor::Both)));
        let mut items = request.into_paginator().items().send();
        while let Some(item) = items.try_next().await.map_err(|error| crate::failed("dynamodb:Scan", error))? {
            let Some(cluster) = cluster_of(&item) else { continue };
            let held = match item.get("held").and_then(|held| serde_json::from_str(held.as_s().ok()?).ok()) {
                Some(held) => held,
                // An item of format 1 has only its state.
                None => match self.get(&cluster).await {
                    Err(StoreError::Encoding(_)) | Ok(None) => continue,
                    state => state?.map(|state| state.held()).unwrap_or_default(),
                },
            };
            visit(cluster, held);
        }
        Ok(())
    }

    async fn list_due(&self, now: Timestamp) -> Result<Vec<Due>, StoreError> {
        let queries = [DueFor::Check, DueFor::Groups, DueFor::Both].map(|reason| self.query(reason, now));
        Ok(futures::future::try_join_all(queries).await?.concat())
    }
}

impl Lanes for DynamoStore {
    async fn free_at(&self, lane: &str) -> Result<Option<Timestamp>, PortError> {
        let request = self.client.get_item().table_name(&self.table).key("id", string(format!("{LANE}{lane}")));
        let answer = request.consistent_read(true).send().await;
        let item = answer.map_err(|error| crate::failed("dynamodb:GetItem", error))?.item;
        Ok(item.and_then(|item| Timestamp::from_nanosecond(number_in(&item, "freeAt")?).ok()))
    }

    async fn claim(&self, lane: &str, free_by: Timestamp, until: Timestamp) -> Result<bool, PortError> {
        // The last clause lets the SDK's repeat of this very call find the lane its own.
        let request = self
            .client
            .put_item()
            .table_name(&self.table)
            .item("id", string(format!("{LANE}{lane}")))
            .item("freeAt", number(until.as_nanosecond()))
            .condition_expression("attribute_not_exists(id) OR freeAt <= :by OR freeAt = :until")
            .expression_attribute_values(":by", number(free_by.as_nanosecond()))
            .expression_attribute_values(":until", number(until.as_nanosecond()));
        match request.send().await {
            Ok(_) => Ok(true),
            Err(error) if error.as_service_error().is_some_and(|e| e.is_conditional_check_failed_exception()) => {
                Ok(false)
            }
            Err(error) => Err(crate::failed("dynamodb:PutItem", error)),
        }
    }
}

impl DynamoStore {
    /// An index cannot be read consistently. What it misses is found by the next tick.
    async fn query(&self, reason: DueFor, now: Timestamp) -> Result<Vec<Due>, StoreError> {
        let request = (self.client.query().table_name(&self.table).index_name(DUE))
            .key_condition_expression("due = :due AND dueAt <= :now")
            .expression_attribute_values(":due", string(partition(reason)))
            .expression_attribute_values(":now", number(now.as_second()));
        let items = request.into_paginator().items().send().try_collect().await;
        let items = items.map_err(|error| crate::failed("dynamodb:Query", error))?;
        let due = |item| {
            let at = number_in(item, "dueAt").and_then(|second| Timestamp::from_second(second).ok());
            Some(Due { cluster: cluster_of(item)?, at: at.unwrap_or(now), reason })
        };
        Ok(items.iter().filter_map(due).collect())
    }
}

fn to_item(state: &ClusterState, write_id: &str) -> Result<Item, EncodingError> {
    let always = [
        ("id", string(&state.id)),
        ("schema", number(SCHEMA)),
        ("revision", number(state.revision)),
        ("writeId", string(write_id)),
        ("state", AttributeValue::B(Blob::new(state.encode()?))),
    ];
    let reason = state.due_for();
    let due =
        state.due_at.into_iter().flat_map(|at| [(DUE, string(partition(reason))), ("dueAt", number(at.as_second()))]);
    let held = (reason != DueFor::Check).then(|| serde_json::to_string(&state.held())).transpose()?;
    let attributes = always.into_iter().chain(due).chain(held.map(|held| ("held", string(held))));
    Ok(attributes.map(|(name, value)| (name.to_owned(), value)).collect())
}

fn partition(reason: DueFor) -> &'static str {
    match reason {
        DueFor::Check => "due",
        DueFor::Groups => "grouping",
        DueFor::Both => "holding",
    }
}

fn from_item(item: &Item) -> Result<ClusterState, StoreError> {
    // First, because a newer format may have none of the other attributes.
    if let Some(newer) = number_in(item, "schema").filter(|schema| *schema > SCHEMA) {
        return Err(EncodingError::NewerSchema(newer).into());
    }
    match item.get("state") {
        Some(AttributeValue::B(bytes)) => Ok(ClusterState::decode(bytes.as_ref())?),
        _ => Err(PortError::new("dynamodb:GetItem", "the item has no binary attribute `state`").into()),
    }
}

/// An item that something else put in the table must not stop every sweep.
fn cluster_of(item: &Item) -> Option<ClusterId> {
    let id = item.get("id")?.as_s().ok().filter(|id| !id.starts_with(LANE))?;
    id.parse().inspect_err(|_| tracing::warn!(id, "skipped an item whose id is not the ARN of a cluster")).ok()
}

fn number_in<T: FromStr>(item: &Item, name: &str) -> Option<T> {
    item.get(name)?.as_n().ok()?.parse().ok()
}

fn string(value: impl ToString) -> AttributeValue {
    AttributeValue::S(value.to_string())
}

fn number(value: impl Into<i128>) -> AttributeValue {
    AttributeValue::N(value.into().to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::scripted_aws::ScriptedAws;

    fn state() -> ClusterState {
        ClusterState::new("arn:aws:eks:us-east-1:111122223333:cluster/prod".parse().unwrap())
    }

    #[test]
    fn only_a_cluster_that_is_due_is_in_the_index() {
        let mut state = state();
        assert!(!to_item(&state, "w").unwrap().contains_key("due"));
        state.due_at = Timestamp::from_second(1_788_256_800).ok();
        let item = to_item(&state, "w").unwrap();
        assert_eq!((&item["due"], &item["dueAt"]), (&string("due"), &number(1_788_256_800)));
        assert_eq!(from_item(&item).unwrap(), state);
    }

    #[test]
    fn a_newer_item_is_refused_whatever_else_it_holds() {
        let item = Item::from([("schema".to_owned(), number(3))]);
        assert!(matches!(from_item(&item), Err(StoreError::Encoding(EncodingError::NewerSchema(3)))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_retried_write_accepts_its_own_first_attempt_and_no_other_write() {
        let conflict = json!({"__type": "com.amazonaws.dynamodb.v20120810#ConditionalCheckFailedException"});
        let aws = ScriptedAws::new(move |call, _| match call {
            0 => (500, json!({}).to_string()),
            1 => (200, json!({}).to_string()),
            _ => (400, conflict.to_string()),
        });
        let store = DynamoStore::new(&aws.sdk(), "table");
        store.put(&state(), Some(7)).await.unwrap();
        assert!(matches!(store.put(&state(), Some(7)).await, Err(StoreError::Conflict)));

        let sent: Vec<Value> = aws.requests().iter().map(|request| request.json()).collect();
        let accepted: Vec<_> = sent.iter().map(|put| &put["ExpressionAttributeValues"][":write"]).collect();
        assert_eq!(accepted[1], &sent[0]["Item"]["writeId"]);
        assert_ne!(accepted[2], accepted[1]);
    }

    #[tokio::test]
    async fn what_waits_is_listed_without_reading_a_state_unless_the_item_is_of_an_earlier_release() {
        let aws = ScriptedAws::new(|call, _| {
            let held = json!([{"id": "m", "route": "r", "bond": {"alike": "x"}, "due": "2026-09-01T00:00:00Z"}]);
            let (new, old) =
                (json!({"id": {"S": state().id}, "held": {"S": held.to_string()}}), json!({"id": {"S": state().id}}));
            (200, if call == 0 { json!({"Items": [new, new, old]}) } else { json!({}) }.to_string())
        });
        let mut listed = Vec::new();
        DynamoStore::new(&aws.sdk(), "table").visit_held(|cluster, held| listed.push((cluster, held))).await.unwrap();
        assert_eq!((listed.len(), listed[0].1[0].id.as_str(), aws.requests().len()), (2, "m", 2));
    }

    #[tokio::test]
    async fn the_list_has_every_page_and_skips_foreign_items() {
        let aws = ScriptedAws::new(|call, _| {
            let foreign = json!({"id": {"S": "lock"}});
            let pages = [
                json!({"Items": [foreign], "LastEvaluatedKey": foreign}),
                json!({"Items": [{"id": {"S": state().id}}]}),
            ];
            (200, pages[call].to_string())
        });
        assert_eq!(DynamoStore::new(&aws.sdk(), "table").list().await.unwrap(), [state().id]);
        assert_eq!(aws.requests()[0].json()["ConsistentRead"], true);
    }
}

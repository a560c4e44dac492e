//! Nodes, read as a Table: a seventh of the bytes of whole objects, with all that the skew rules need.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{NodeObject, PATH, node_from_row};
use crate::kubernetes::Reader;
use crate::kubernetes::objects::{Column, ListMetadata, TABLE_OR_LIST, objects, position};
use crate::listing::{Bound, Page};
use crate::sources::prelude::*;

const REQUIRED_COLUMNS: [&str; 3] = ["Name", "Status", "Version"];

impl Reader {
    /// Without pod ranges, and with only the first internal and external address of each node.
    pub(crate) async fn nodes(&self) -> Source<Vec<Node>> {
        self.pages(PATH, TABLE_OR_LIST, |page: NodePage| page.into_nodes(self.bound)).await.into()
    }

    /// With pod ranges and every address, at several times the cost.
    pub(crate) async fn whole_nodes(&self) -> Source<Vec<Node>> {
        self.list(PATH, |node: NodeObject| Some(node.into())).await.into()
    }
}

objects! {
    /// A Table, or else a NodeList.
    struct NodePage {
        kind: String,
        metadata: ListMetadata,
        column_definitions: Vec<Column>,
        rows: Option<Vec<Row>>,
        items: Option<Vec<NodeObject>>,
    }

    struct RowObject {
        metadata: RowMetadata,
    }

    struct RowMetadata {
        labels: BTreeMap<String, String>,
        annotations: Annotations,
        creation_timestamp: Scalar,
        deletion_timestamp: Option<Scalar>,
        finalizers: Vec<String>,
    }
}

/// `cells` is required, so that a damaged row cannot pass for a node.
#[derive(Debug, Deserialize)]
struct Row {
    cells: Vec<Value>,
    object: Option<RowObject>,
}

impl NodePage {
    fn into_nodes(self, bound: Bound) -> Result<Page<Node>, Failure> {
        let columns = &self.column_definitions;
        let missing = REQUIRED_COLUMNS.into_iter().find(|name| position(columns, name).is_none());
        let items = match (self.kind.as_str(), self.rows, missing) {
            ("NodeList", ..) => self.items.map(|items| items.into_iter().map(Node::from).collect()),
            ("Table", Some(rows), Some(name)) if !rows.is_empty() => {
                return Err(unusable(&format!("has no {name} column")));
            }
            ("Table", rows, _) => rows.map(|rows| rows.iter().map(|row| row.node(columns)).collect()),
            _ => return Err(unusable("is no list of nodes")),
        };
        // The first page tells how many follow.
        let length = self.metadata.remaining_item_count.saturating_add(items.as_ref().map_or(0, Vec::len));
        if let Some(refusal) = bound.refusal(length) {
            return Err(Failure::new(Cause::Other, format!("GET {PATH}: {refusal}")));
        }
        Ok(Page { items, token: self.metadata.token })
    }
}

impl Row {
    fn node(&self, columns: &[Column]) -> Node {
        let labels = self.object.as_ref().map(|object| &object.metadata.labels);
        let label = labels.map(|labels| |key: &str| labels.get(key).map(String::as_str));
        let node = node_from_row(|name| self.cells.get(position(columns, name)?)?.as_str(), label);
        let Some(RowObject { metadata }) = &self.object else { return node };
        Node {
            deleting: metadata.deletion_timestamp.is_some(),
            deletion: super::deletion(metadata.deletion_timestamp.as_ref(), &metadata.finalizers),
            created_at: metadata.creation_timestamp.time(),
            is_new: false,
            do_not_disrupt: super::is_protected(&metadata.annotations),
            ..node
        }
    }
}

fn unusable(reason: &str) -> Failure {
    Failure::new(Cause::Other, format!("GET {PATH}: the answer {reason}"))
}

//! Knows the output of `kubectl get` and `kubectl version`.

use std::collections::BTreeMap;

use eks_vigil_collect::kubernetes::objects::{Metadata, Scalar};
use eks_vigil_collect::saved::{Part, SavedObject};
use eks_vigil_collect::sources::{self, Resource};
use eks_vigil_core::{Snapshot, snapshot::SourceName};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Context, FileContents, Object, bounded, parse};
use crate::saved::document::{Document, OwningCluster};
use crate::saved::limits::Exceeded;
use crate::saved::text::Damage;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Type {
    api_version: Scalar,
    kind: Scalar,
}

impl Type {
    /// Pods belong to two sources.
    fn known(&self) -> impl Iterator<Item = (SourceName, &'static Resource)> {
        sources::resources().filter(|(_, resource)| resource.matches(self.group(), &self.kind.0))
    }

    fn group(&self) -> &str {
        self.api_version.0.split_once('/').map_or("", |(group, _)| group)
    }

    /// No API server writes such a type, so it may be one of ours that was damaged.
    fn is_garbled(&self) -> bool {
        let kind = self.kind.0.as_str();
        let is_in_group = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c);
        !kind.starts_with(|c: char| c.is_ascii_uppercase())
            || !kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
            || !self.group().chars().all(is_in_group)
            || sources::resources()
                .any(|(_, it)| !it.is_best_effort() && it.kind != kind && it.kind.eq_ignore_ascii_case(kind))
    }
}

pub(super) fn read(object: &Object, context: &Context, contents: &mut FileContents) -> Result<(), Exceeded> {
    let version = object.get("serverVersion").map(RawValue::get);
    if let Some(version) = version.or((object.has("gitVersion") && object.has("major")).then_some(object.1)) {
        if version.starts_with('{') {
            contents.server_version(parse(version)?.unwrap_or_default());
        }
    } else if object.get("clientVersion").is_some_and(|client| client.get().contains("gitVersion")) {
        contents
            .documents
            .push(Document::fault(SourceName::Cluster, "has no server version: kubectl reached no cluster"));
    }
    if object.has("api_version") && object.has("kind") {
        contents.problems.push("has the Python client's key names; save it with sanitize_for_serialization".into());
        return Ok(());
    }
    let scalar = |key| Scalar(object.text(key).unwrap_or_default());
    let of_type = Type { api_version: scalar("apiVersion"), kind: scalar("kind") };
    match object.get("items").map(|items| serde_json::from_str::<Option<Vec<&RawValue>>>(items.get())) {
        Some(Ok(items)) => read_list(items.as_deref(), of_type, object, context, contents),
        _ => {
            let mut found = Found::default();
            found.add(object.1, &of_type, context.damage.is_none())?;
            found.report(false, context.damage.map(ToString::to_string), contents);
            Ok(())
        }
    }
}

fn read_list(
    items: Option<&[&RawValue]>,
    list: Type,
    object: &Object,
    context: &Context,
    contents: &mut FileContents,
) -> Result<(), Exceeded> {
    let metadata = object.get("metadata").and_then(|metadata| Object::parse(metadata.get()));
    // A Go program writes the empty list that it was sent as null, beside the server's resourceVersion.
    let resource_version = metadata.as_ref().and_then(|metadata| metadata.text("resourceVersion"));
    let lacks_items = items.is_none() && resource_version.is_none_or(|version| version.is_empty());
    let items = items.unwrap_or_default();
    let token = metadata.and_then(|metadata| metadata.text("continue").or_else(|| metadata.text("_continue")));
    // kubectl prints `kind` after the items, so YAML that was cut between two lines lacks it.
    let lacks_its_end = object.has("apiVersion") && !list.kind.0.ends_with("List");
    let damage = context.damage.or(lacks_its_end.then_some(&Damage::Cut));
    let is_paged = token.is_some_and(|token| !token.is_empty());
    let fault = damage
        .map(ToString::to_string)
        .or(is_paged.then(|| "is only one page of a list: it has a continue token".into()))
        .or(lacks_items.then(|| "has null in place of its list of items".into()));

    let kind = list.kind.0.strip_suffix("List").unwrap_or_default().to_owned();
    let item_type = Type { kind: Scalar(kind), ..list };
    let mut found = Found::default();
    // A typed list shows its kind even when it is empty.
    for (source, resource) in item_type.known().filter(|(_, resource)| !resource.is_best_effort()) {
        let (part, _) = found.of(source);
        (part.complete, part.listed_kind) = (true, Some(resource.kind));
    }
    found.add_all(items, &item_type, damage.is_some())?;
    for (part, _) in found.sources.values_mut() {
        part.is_of_all_namespaces = context.command.lists_everything();
    }
    if found.sources.is_empty() && item_type.kind.0.is_empty() && object.has("apiVersion") {
        match &fault {
            Some(fault) => contents.problems.push(fault.clone()),
            None if items.is_empty() => {
                contents.remark("is an empty list of no stated kind, which kubectl also prints when it is refused")
            }
            None => {}
        }
    }
    found.report(true, fault, contents);
    Ok(())
}

pub(super) fn read_array(items: &[&RawValue], context: &Context, contents: &mut FileContents) -> Result<(), Exceeded> {
    let mut found = Found::default();
    found.add_all(items, &Type::default(), context.damage.is_some())?;
    found.report(true, context.damage.map(ToString::to_string), contents);
    Ok(())
}

/// The objects of one list, or one lone object.
#[derive(Default)]
struct Found {
    /// The sources that were met, each with the first object that could not be read.
    sources: BTreeMap<SourceName, (Part, Option<String>)>,
    best_effort: Part,
    /// An item whose type cannot be told could be of any of them.
    has_garbled_item: bool,
}

#[derive(Deserialize)]
struct Header {
    metadata: Metadata,
}

impl Found {
    fn of(&mut self, source: SourceName) -> &mut (Part, Option<String>) {
        self.sources.entry(source).or_insert_with(|| (Part::of(source), None))
    }

    /// The last item of a damaged list tells its kind, but is not kept: half a status reads as "not ready".
    fn add_all(&mut self, items: &[&RawValue], of_list: &Type, is_damaged: bool) -> Result<(), Exceeded> {
        for (position, item) in (1..).zip(items) {
            let own = parse::<Type>(item.get())?.ok().filter(|own| !own.kind.0.is_empty());
            let of_type = own.as_ref().unwrap_or(of_list);
            self.has_garbled_item |=
                of_type.known().count() == 0 && (of_type.is_garbled() || of_list.known().count() > 0);
            self.add(item.get(), of_type, !is_damaged || position < items.len())?;
        }
        Ok(())
    }

    fn add(&mut self, json: &str, of_type: &Type, is_whole: bool) -> Result<(), Exceeded> {
        of_type.known().try_for_each(|known| self.add_to(known, json, of_type, is_whole))
    }

    fn add_to(
        &mut self,
        (source, resource): (SourceName, &Resource),
        json: &str,
        of_type: &Type,
        is_whole: bool,
    ) -> Result<(), Exceeded> {
        let add_to = |part: &mut Part| {
            let object = SavedObject { json: bounded(json)?, group: of_type.group(), kind: &of_type.kind.0 };
            Ok(if is_whole { (resource.add)(&object, part).err() } else { None })
        };
        if resource.is_best_effort() {
            return add_to(&mut self.best_effort).map(drop);
        }
        let (part, first_fault) = self.of(source);
        let fault = add_to(part)?;
        *first_fault = first_fault.take().or(fault);
        let is_in = |namespace| serde_json::from_str::<Header>(json).is_ok_and(|it| it.metadata.namespace == namespace);
        part.complete = part.complete || resource.must_show.is_none_or(is_in);
        Ok(())
    }

    fn report(self, is_list: bool, fault: Option<String>, contents: &mut FileContents) {
        let names: Vec<_> = self.sources.values().flat_map(|(part, _)| &part.cluster_names).collect();
        let owner =
            if let [name] = names.as_slice() { OwningCluster::Hint((*name).clone()) } else { OwningCluster::Unknown };
        let fault = fault.or(self.has_garbled_item.then(|| "holds an item whose kind cannot be read".into()));
        for (mut part, unreadable) in self.sources.into_values() {
            part.complete &= is_list;
            contents.documents.extend(Document::listing(part, fault.clone().or(unreadable), &owner));
        }
        if self.best_effort.data != Snapshot::default() {
            contents.documents.push(Document::of(self.best_effort).owned_by(owner));
        }
    }
}

//! Knows the output of `aws eks`, by the forms that the sources declare.

use eks_vigil_collect::aws::Json;
use eks_vigil_collect::kubernetes::objects::Scalar;
use eks_vigil_collect::saved::{Part, unexpected_form};
use eks_vigil_collect::sources::{self, SavedDescription, SavedList};
use eks_vigil_core::snapshot::SourceName;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Context, FileContents, Object, parse, sdk_forms::normalise};
use crate::saved::document::{Document, OwningCluster};
use crate::saved::limits::Exceeded;
use crate::saved::text::named_in;

fn descriptions() -> impl Iterator<Item = (SourceName, &'static SavedDescription)> {
    sources::of_aws().flat_map(|(source, aws)| aws.descriptions.iter().map(move |form| (source, form)))
}

fn lists() -> impl Iterator<Item = (SourceName, &'static SavedList)> {
    sources::of_aws().flat_map(|(source, aws)| aws.lists.iter().map(move |form| (source, form)))
}

pub(super) fn read(object: &Object, context: &Context, contents: &mut FileContents) -> Result<(), Exceeded> {
    let part = |source| Part { update_target: context.command.update_target(), ..Part::of(source) };
    for (source, form) in descriptions() {
        let is_bare =
            form.marks.first().is_some_and(|mark| object.has(mark)) && object.has("status") && object.has("createdAt");
        let json = object.get(form.key).map(RawValue::get).or(is_bare.then_some(object.1));
        let Some(fields) = json.and_then(Object::parse).filter(|it| is_description(form, it, context)) else {
            continue;
        };
        let (mut part, value) = (part(source), parse(fields.1)?.map(normalise));
        let owner = value.as_ref().map(|value| owner(form, value)).unwrap_or_default();
        let added = match context.damage {
            // What is missing could be its health issues.
            Some(damage) => Err(damage.to_string()),
            None => value.and_then(|value| (form.add)(&Json(value), &mut part).map_err(unexpected_form)),
        };
        let document = added.map_or_else(|reason| Document::fault(source, reason), |()| Document::of(part));
        contents.documents.push(document.owned_by(owner));
    }
    // Two sources share the key `addons`. An empty list goes to the one that its command names, or else to the first.
    let named = named_in(context.command.0);
    let mut taken = Vec::new();
    for (source, form) in lists() {
        let elements = object.get(form.key).and_then(|list| serde_json::from_str::<Vec<&RawValue>>(list.get()).ok());
        if let Some(elements) = elements
            && !taken.contains(&form.key)
            && !(elements.is_empty()
                && lists().any(|(other, it)| other != source && it.key == form.key && named == Some(other)))
            && is_list(form, &elements, object, context)
        {
            taken.push(form.key);
            read_list(form, &elements, part(source), object, context, contents)?;
        }
    }
    Ok(())
}

fn is_description(form: &SavedDescription, fields: &Object, context: &Context) -> bool {
    let is_other_service = fields.text("arn").is_some_and(|arn| arn.starts_with("arn:") && !arn.contains(":eks:"));
    let is_cut_early = context.damage.is_some() && fields.0.len() <= 1;
    let is_pared_down = form.key == "cluster" && ["name", "version", "status"].iter().all(|key| fields.has(key));
    !is_other_service && (is_cut_early || is_pared_down || form.marks.iter().any(|mark| fields.has(mark)))
}

fn owner(form: &SavedDescription, description: &Value) -> OwningCluster {
    let text = |key| description.get(key).and_then(|value| Scalar::deserialize(value).ok()).unwrap_or_default().0;
    form.owner.map(|(arn, name)| OwningCluster::of(&text(arn), &text(name))).unwrap_or_default()
}

fn is_list(form: &SavedList, elements: &[&RawValue], object: &Object, context: &Context) -> bool {
    match (elements.first().and_then(|first| Object::parse(first.get())), form.mark) {
        (Some(first), Some(mark)) => first.has(mark) || context.damage.is_some(),
        (Some(_), None) => false,
        (None, Some(_)) => elements.is_empty() && !is_config_file(object),
        (None, None) => !is_config_file(object),
    }
}

fn read_list(
    form: &SavedList,
    mut elements: &[&RawValue],
    mut part: Part,
    object: &Object,
    context: &Context,
    contents: &mut FileContents,
) -> Result<(), Exceeded> {
    let arn = elements.first().and_then(|first| Object::parse(first.get())?.text("arn"));
    let mut fault = None;
    if let Some(damage) = context.damage {
        // Its last element may be half of one.
        elements = elements.split_last().map_or(elements, |(_, whole)| whole);
        fault = Some(damage.to_string());
    } else if object.text("nextToken").is_some_and(|token| !token.is_empty()) {
        fault = Some("is only one page of a list: it has a nextToken".into());
    }
    // One element at a time, so that a catalogue of every add-on is never a tree in memory.
    for element in elements {
        let added =
            parse(element.get())?.and_then(|it| (form.add)(&Json(normalise(it)), &mut part).map_err(unexpected_form));
        fault = fault.or(added.err());
    }
    if part.source == Some(SourceName::AddonCatalogue)
        && let Some((addon, minor)) = context.command.catalogue().filter(|_| fault.is_none())
    {
        // An answer that names no version says that there is none.
        part.data.addon_catalogue.data.entry(addon).or_default().entry(minor).or_default();
    }
    part.complete = true;
    contents.documents.extend(Document::listing(part, fault, &OwningCluster::of(&arn.unwrap_or_default(), "")));
    Ok(())
}

/// Helm values and the like also have keys such as `addons`, among sections that no response has.
fn is_config_file(object: &Object) -> bool {
    let is_expected = |key: &str| {
        lists().any(|(_, form)| form.key == key)
            || descriptions().any(|(_, form)| form.key == key)
            || ["items", "clientVersion", "serverVersion"].contains(&key)
            || key.to_lowercase().ends_with("metadata")
    };
    object.0.iter().any(|(key, value)| value.get().starts_with(['{', '[']) && !is_expected(key))
}

//! Knows each piece of a file by its content.

mod eks;

mod kubernetes;
mod sdk_forms;

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_collect::kubernetes::VersionInfo;
use eks_vigil_collect::saved::{Part, unexpected_form};
use eks_vigil_core::snapshot::{Provider, SourceName, UpdateTarget};
use eks_vigil_core::{Minor, text};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::document::{Content, Document, OwningCluster};
use super::limits::{Exceeded, OBJECT_BYTES};
use super::snapshots;
use super::text::{Concern, Damage, Message, Piece, Pieces, Unread};

/// The keys under which recorders and wrappers put a response.
const ENVELOPES: [&str; 5] = ["data", "response", "result", "output", "body"];
const MOST_ENVELOPES: usize = 3;
const MOST_UNUSED: usize = 5;

/// All that one file holds.
#[derive(Debug, Default)]
pub(super) struct FileContents {
    pub(super) documents: Vec<Document>,
    /// The text of each file that `scan --save` wrote.
    pub(super) stored: Vec<String>,
    /// Faults that belong to no source, worded to follow the file's name.
    pub(super) problems: Vec<String>,
    /// What is wrong with a file in which nothing was understood, and which may be no concern of ours.
    pub(super) unplaced_damage: Option<String>,
    /// The kinds of the documents that no rule uses.
    pub(super) unused: BTreeSet<String>,
    /// It holds output of `aws` or `kubectl` in a form that is not read.
    pub(super) has_unread_output: bool,
    /// Bytes that are not UTF-8 lay in the output itself, and not only in a prompt or a comment.
    pub(super) has_replaced_characters: bool,
}

pub(super) fn read(text: &str) -> Result<FileContents, Exceeded> {
    let mut contents = FileContents::default();
    let (mut unplaced_damage, mut last_piece_began_at, mut unread) = (None, 0, BTreeSet::new());
    for piece in Pieces::new(text) {
        let (piece, command) = piece?;
        let (command, first) = (Command(command), contents.documents.len());
        match piece {
            Piece::Data(json, damage) => {
                let before = contents.count();
                contents.data(&json, &Context { damage: damage.as_ref(), command, depth: 0 })?;
                if contents.count() > before {
                    contents.has_replaced_characters |= json.contains(char::REPLACEMENT_CHARACTER);
                } else if let Some(damage @ Damage::Syntax { .. }) = damage {
                    unplaced_damage.get_or_insert(damage.to_string());
                } else if let Some(name) = unused(&json).filter(|_| contents.unused.len() < MOST_UNUSED) {
                    contents.unused.insert(name);
                }
            }
            Piece::NodeTable(nodes, damage) => {
                let mut part = Part { complete: true, ..Part::of(SourceName::Nodes) };
                part.data.nodes.data = nodes;
                contents.documents.extend(Document::listing(
                    part,
                    damage.map(|it| it.to_string()),
                    &OwningCluster::Unknown,
                ));
            }
            Piece::ServerVersion(version) => contents.server_version(VersionInfo::from_git_version(version)),
            Piece::Unread(form) => drop(unread.insert(form)),
            Piece::Message(message) => contents.message(&message, command),
            Piece::Fragment => drop(unplaced_damage.get_or_insert_with(|| "holds JSON whose start is missing".into())),
            Piece::NoFinalLineBreak if first > last_piece_began_at => {
                contents.remark("does not end in a line break, so it may be cut off");
            }
            Piece::NoFinalLineBreak => {}
        }
        last_piece_began_at = first;
        for document in
            contents.documents.iter_mut().skip(first).filter(|document| document.owner == OwningCluster::Unknown)
        {
            document.owner = command.owner();
        }
    }
    contents.has_unread_output = !unread.is_empty();
    unread.into_iter().for_each(|form: Unread| contents.remark(form.to_string()));
    if contents.is_empty() {
        contents.unplaced_damage = unplaced_damage;
    } else {
        contents.problems.extend(unplaced_damage);
    }
    if text.trim_start().starts_with("{'") && text.contains("'ResponseMetadata'") {
        contents.problems.push("holds a printed Python value; save it with json.dumps(response, default=str)".into());
    }
    Ok(contents)
}

/// What to call a sound document in which nothing was recognised. `None` for prose that only looks like YAML.
fn unused(json: &str) -> Option<String> {
    let object = Object::parse(json)?;
    let first_item = || serde_json::from_str::<Vec<&RawValue>>(object.get("items")?.get()).ok()?.first().copied();
    let kind = first_item().and_then(|item| Object::parse(item.get())?.text("kind")).or_else(|| object.text("kind"));
    let section = || object.0.iter().find(|(_, value)| value.get().starts_with(['{', '['])).map(|(key, _)| key.clone());
    kind.or_else(section).map(|name| text::one_line(&text::clip(&name, 60)))
}

#[derive(Clone, Copy)]
struct Context<'a> {
    damage: Option<&'a Damage>,
    command: Command<'a>,
    /// How many envelopes or arrays are around it.
    depth: usize,
}

impl FileContents {
    pub(super) fn is_empty(&self) -> bool {
        self.count() == 0
    }

    fn count(&self) -> usize {
        self.documents.len() + self.stored.len() + self.problems.len()
    }

    fn remark(&mut self, remark: impl Into<String>) {
        self.documents.push(Document::new(Content::Remark(remark.into())));
    }

    fn server_version(&mut self, version: VersionInfo) {
        let mut part = Part { complete: true, built_by_eks: version.is_eks(), ..Part::of(SourceName::Cluster) };
        (part.data.provider, part.data.cluster.data) = (Provider::Kubernetes, version.cluster());
        self.documents.push(match part.data.cluster.data {
            Some(_) => Document::of(part),
            None => Document::fault(SourceName::Cluster, "has no server version that can be read"),
        });
    }

    fn message(&mut self, message: &Message, command: Command) {
        let reason = format!("holds an error message in place of output: {}", message.0.trim_end_matches('.'));
        match message.concern(command.0) {
            Concern::Source(source) => self.documents.push(Document::fault(source, reason)),
            Concern::Absence => self.remark(format!("says \"{}\", which is not taken as a listing", message.0)),
            // One failed command often prints several lines.
            Concern::Unknown if self.problems.is_empty() => self.problems.push(reason),
            Concern::Unknown => {}
        }
    }

    fn data(&mut self, json: &str, context: &Context) -> Result<(), Exceeded> {
        let before = self.count();
        let mut is_unrelated = false;
        if let Some(object) = Object::parse(json) {
            self.object(&object, context)?;
            is_unrelated = object.0.keys().any(|key| !["apiVersion", "items", "kind", "metadata"].contains(&&**key));
        } else if let Ok(elements) = serde_json::from_str::<Vec<&RawValue>>(json) {
            self.array(&elements, context)?;
        }
        // Too little may be left of a document to tell what it was.
        if self.count() == before && context.depth == 0 && context.damage == Some(&Damage::Cut) && !is_unrelated {
            self.problems.push(Damage::Cut.to_string());
        }
        Ok(())
    }

    /// From `jq .items`, or from `jq --slurp` over whole documents.
    fn array(&mut self, elements: &[&RawValue], context: &Context) -> Result<(), Exceeded> {
        let first = elements.first().and_then(|first| Object::parse(first.get()));
        if first.is_some_and(|first| first.has("kind") && !first.has("items")) {
            return kubernetes::read_array(elements, context, self);
        }
        if context.depth >= MOST_ENVELOPES {
            return Ok(());
        }
        for (position, element) in (1..).zip(elements) {
            let damage = if position == elements.len() { context.damage } else { None };
            self.data(element.get(), &Context { damage, depth: context.depth + 1, ..*context })?;
        }
        Ok(())
    }

    fn object(&mut self, object: &Object, context: &Context) -> Result<(), Exceeded> {
        if object.text("format").is_some_and(|format| snapshots::is_ours(&format)) {
            match context.damage {
                None => self.stored.push(object.1.to_owned()),
                Some(damage) => self.problems.push(format!("was written by scan --save but {damage}")),
            }
            return Ok(());
        }
        if let Some(message) = sdk_forms::error_message(object) {
            self.message(&message, context.command);
            return Ok(());
        }
        let before = self.count();
        kubernetes::read(object, context, self)?;
        // Appended YAML can put both kinds of output in one map, but a manifest's keys are its own.
        if object.has("kind") && !object.has("items") {
            return Ok(());
        }
        eks::read(object, context, self)?;
        if self.count() == before
            && context.depth < MOST_ENVELOPES
            && let Some(inner) = ENVELOPES.iter().find_map(|key| object.get(key))
        {
            self.data(inner.get(), &Context { depth: context.depth + 1, ..*context })?;
        }
        Ok(())
    }
}

/// A JSON object whose values are still text, and its own text. Null values are left out.
struct Object<'a>(BTreeMap<String, &'a RawValue>, &'a str);

impl<'a> Object<'a> {
    fn parse(json: &'a str) -> Option<Self> {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
        let fields = fields.into_iter().filter(|(key, value)| value.get() != "null" || key == "items");
        Some(Self(fields.map(|(key, value)| (sdk_forms::api_key(key), value)).collect(), json))
    }

    fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.get(key).copied()
    }

    fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn text(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }
}

/// The inner error is worded to follow a file's name.
fn parse<T: DeserializeOwned>(json: &str) -> Result<Result<T, String>, Exceeded> {
    Ok(serde_json::from_str(bounded(json)?).map_err(unexpected_form))
}

fn bounded(json: &str) -> Result<&str, Exceeded> {
    if json.len() > OBJECT_BYTES { Err(Exceeded::Object) } else { Ok(json) }
}

/// The command line that was saved above a piece of output. Often empty.
#[derive(Clone, Copy)]
struct Command<'a>(&'a str);

impl Command<'_> {
    fn flag(self, name: &str) -> Option<String> {
        let mut words = self.0.split([' ', '=']).filter(|word| !word.is_empty());
        let value = words.by_ref().find(|word| *word == name).and(words.next())?.trim_matches(['"', '\'']);
        (!value.contains(['$', '%', '`', '<'])).then(|| value.to_owned())
    }

    fn owner(self) -> OwningCluster {
        match self.flag("--cluster-name").or_else(|| self.flag("--name")) {
            Some(name) => OwningCluster::Name(name),
            None => match self.flag("--context").map(|context| OwningCluster::of(&context, "")) {
                Some(OwningCluster::Id(id)) => OwningCluster::Id(id),
                _ => OwningCluster::Unknown,
            },
        }
    }

    /// The add-on and the minor that a catalogue was asked for.
    fn catalogue(self) -> Option<(String, Minor)> {
        self.flag("--addon-name").zip(self.flag("--kubernetes-version")?.parse().ok())
    }

    /// It lists every namespace, with no selector.
    fn lists_everything(self) -> bool {
        let has = |flags: &[&str]| self.0.split([' ', '=']).any(|word| flags.contains(&word));
        let is_whole_path =
            self.flag("--raw").is_some_and(|path| !path.contains("/namespaces/") && !path.contains('?'));
        (is_whole_path || has(&["-A", "--all-namespaces"])) && !has(&["-l", "--selector", "--field-selector", "|"])
    }

    fn update_target(self) -> Option<UpdateTarget> {
        let nodegroup = self.flag("--nodegroup-name").map(UpdateTarget::Nodegroup);
        nodegroup.or_else(|| self.flag("--addon-name").map(UpdateTarget::Addon))
    }
}

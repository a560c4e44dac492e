//! Knows the error messages of `aws` and `kubectl`, and what each was meant to be.

use eks_vigil_collect::sources::{self, Fetch, Resource};
use eks_vigil_core::{snapshot::SourceName, text};

const OPENINGS: &[&str] = &[
    "An error occurred (",
    "Connect timeout on endpoint URL",
    "Could not connect to the endpoint URL",
    "Error from server",
    "Error when retrieving token",
    "No resources found",
    "Read timeout on endpoint URL",
    "SSL validation failed for",
    "The SSO session associated with this profile",
    "The config profile (",
    "The connection to the server ",
    "Unable to connect to the server",
    "Unable to locate credentials",
    "You must specify a region",
    "aws: error: ",
    "error: You must be logged in",
    "error: context ",
    "error: current-context ",
    "error: the server doesn't have a resource type",
];

/// What shells and loggers put before a message.
const PREFIXES: &[&str] =
    &["aws: [ERROR]: ", "aws : ", "aws.exe : ", "kubectl : ", "kubectl.exe : ", "botocore.exceptions.ClientError: "];

/// The source that a message or a command names. Of two calls whose names start alike, the longer counts.
pub(in crate::saved) fn named_in(text: &str) -> Option<SourceName> {
    let text = text.to_lowercase().replace('-', "");
    let calls = sources::of_aws().flat_map(|(source, aws)| {
        let actions = aws.calls.iter().map(|call| call.name().to_lowercase());
        let describes = aws.descriptions.iter().map(|form| format!("describe{}", form.key));
        actions.chain(describes).map(move |call| (source, call))
    });
    let call = calls.filter(|(_, call)| text.contains(call)).max_by_key(|(_, call)| call.len());
    let names = |resource: &Resource| match (resource.fetch, resource.group, resource.plural) {
        (Fetch::ListBeside(..) | Fetch::ListFew(_) | Fetch::TryGet(_) | Fetch::ListShared(_), ..) => false,
        (Fetch::ListAckGroups, suffix, _) => text.contains(suffix),
        // Alone, "nodes" and "pods" are too common to count.
        (_, "", plural) => text.contains(&format!("{plural} is forbidden")) || text.contains(&format!("get {plural}")),
        (.., plural) => text.contains(plural),
    };
    call.map(|(source, _)| source).or_else(|| sources::resources().find(|(_, it)| names(it)).map(|(source, _)| source))
}

#[derive(Debug, PartialEq)]
pub(in crate::saved) struct Message(pub(in crate::saved) String);

#[derive(Debug, PartialEq)]
pub(in crate::saved) enum Concern {
    Source(SourceName),
    /// Something optional is not there, which is an answer and no failure.
    Absence,
    Unknown,
}

impl Message {
    pub(in crate::saved) fn new(text: &str) -> Self {
        Self(text::one_line(&text::clip(text, 400)))
    }

    pub(super) fn read(line: &str) -> Option<Self> {
        let bare = PREFIXES.iter().find_map(|prefix| line.strip_prefix(prefix)).unwrap_or(line);
        let is_known = OPENINGS.iter().any(|opening| bare.starts_with(opening))
            || ["aws: command not found", "kubectl: command not found"].iter().any(|ending| line.ends_with(ending))
            || (line.starts_with('E') && line.contains("couldn't get current server API group list"));
        is_known.then(|| Self::new(bare))
    }

    pub(in crate::saved) fn concern(&self, command: &str) -> Concern {
        let says = |words| self.0.contains(words);
        let is_absence = (says("(ResourceNotFoundException)") && says("DescribeAddon "))
            || says("No resources found")
            // It names one object. A list is never "not found" for being empty.
 || (says("Error from server (NotFound)") && says("\" not found") && !says("namespaces \""))
            || (says("doesn't have a resource type") && !says("\"node\"") && !says("\"nodes\"") && !says("\"d"));
        if is_absence {
            return Concern::Absence;
        }
        named_in(&self.0).or_else(|| named_in(command)).map_or(Concern::Unknown, Concern::Source)
    }
}

/// From `Server Version: v1.34.1`, or the `version.Info{...}` that kubectl printed before 1.28.
pub(super) fn server_version(line: &str) -> Option<&str> {
    let version = line.strip_prefix("Server Version: ")?;
    let version = version.split_once("GitVersion:\"").map_or(version, |(_, rest)| rest);
    version.split('"').next().filter(|version| version.starts_with('v'))
}

/// Some of these lines look like YAML.
pub(super) fn is_tool_output(line: &str) -> bool {
    Message::read(line).is_some()
}

//! What a piece of saved output turned out to be.

use eks_vigil_collect::saved::Part;
use eks_vigil_core::{ClusterId, snapshot::SourceName};

#[derive(Debug)]
pub(super) struct Document {
    pub(super) content: Content,
    pub(super) owner: OwningCluster,
}

/// What a document says about the cluster that it belongs to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum OwningCluster {
    Id(ClusterId),
    Name(String),
    /// A name that chooses among clusters but does not prove one: the label that eksctl gives a node.
    Hint(String),
    #[default]
    Unknown,
}

#[derive(Debug)]
pub(super) enum Content {
    Part(Box<Part>),
    /// A source's output is damaged or partial. The text goes on from the file's name: "is cut off".
    Fault(SourceName, String),
    /// A remark for the report, worded like a fault.
    Remark(String),
}

impl Document {
    pub(super) fn new(content: Content) -> Self {
        Self { content, owner: OwningCluster::Unknown }
    }

    pub(super) fn of(part: Part) -> Self {
        Self::new(Content::Part(Box::new(part)))
    }

    /// A listing, and the fault that keeps it from being complete if there is one.
    pub(super) fn listing(mut part: Part, fault: Option<String>, owner: &OwningCluster) -> impl Iterator<Item = Self> {
        part.complete &= fault.is_none();
        let fault = part.source.zip(fault).map(|(source, reason)| Self::fault(source, reason));
        [Self::of(part)].into_iter().chain(fault).map(|document| document.owned_by(owner.clone()))
    }

    pub(super) fn part(&self) -> Option<&Part> {
        if let Content::Part(part) = &self.content { Some(part) } else { None }
    }

    pub(super) fn fault(source: SourceName, reason: impl ToString) -> Self {
        Self::new(Content::Fault(source, reason.to_string()))
    }

    pub(super) fn owned_by(self, owner: OwningCluster) -> Self {
        Self { owner, ..self }
    }

    /// It holds for every cluster near it.
    pub(super) fn is_shared(&self) -> bool {
        let is_catalogue =
            matches!(self.content.source(), Some(SourceName::VersionCatalogue | SourceName::AddonCatalogue));
        is_catalogue || matches!(self.content, Content::Remark(_))
    }
}

impl Content {
    pub(super) fn source(&self) -> Option<SourceName> {
        match self {
            Self::Part(part) => part.source,
            Self::Fault(source, _) => Some(*source),
            Self::Remark(_) => None,
        }
    }
}

impl OwningCluster {
    /// From the ARN of a cluster or of something in one. People mask the account, so a name will do without it.
    pub(super) fn of(arn: &str, name: &str) -> Self {
        match ClusterId::owning(arn) {
            Ok(id) => Self::Id(id),
            Err(_) if name.is_empty() => Self::Unknown,
            Err(_) => Self::Name(name.to_owned()),
        }
    }
}

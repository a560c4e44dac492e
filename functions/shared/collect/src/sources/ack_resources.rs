//! The resources of AWS Controllers for Kubernetes.

use std::collections::BTreeSet;

use eks_vigil_core::snapshot::Condition;
use futures::{StreamExt, stream};

use super::prelude::*;
use crate::kubernetes::{AT_ONCE, Groups, Kind, ReadError, Reader};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&RESOURCES], |cluster| read(cluster).boxed()),
    then: None,
    save,
    join: |files, snapshot| {
        let key = |it: &AckResource| [&it.service, &it.kind, &it.namespace, &it.name].map(String::clone);
        snapshot.ack_resources.data = files.distinct(|part| &part.ack_resources.data, key, "an ACK resource")?;
        Ok(())
    },
    count: |snapshot| Some((snapshot.ack_resources.data.len(), "ACK resource")),
};

const GROUP_SUFFIX: &str = ".services.k8s.aws";
/// More than a finding quotes.
const LONGEST_CONDITION: usize = 600;

static RESOURCES: Resource = Resource {
    group: GROUP_SUFFIX,
    kind: "*",
    plural: "*",
    fetch: Fetch::ListAckGroups,
    grant: Grant::Ack(Vec::new()),
    must_show: None,
    add,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AckGroups {
    #[default]
    None,
    /// Whatever is installed. Nobody asked for them, so the cluster may well have none.
    All,
    Listed(BTreeSet<String>),
}

impl AckGroups {
    pub fn contains(&self, group: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => ack_service(group).is_some(),
            Self::Listed(groups) => groups.contains(group),
        }
    }
}

/// The `s3` of the API group `s3.services.k8s.aws`, given with or without its version.
pub fn ack_service(api_version: &str) -> Option<&str> {
    api_version.split('/').next()?.strip_suffix(GROUP_SUFFIX).filter(|service| !service.is_empty())
}

async fn read(cluster: &KubernetesCluster<'_>) -> Write {
    let wanted = &cluster.wants.ack;
    let found = match cluster.groups().await {
        Ok(groups) => list(&cluster.api, groups, wanted).await,
        // Nobody asked for them, so the source stays off.
        Err(error) if *wanted == AckGroups::All => {
            let note = Fix::new(format!("ACK resources were not looked for: {error}"));
            // When the nodes failed too, the report already says what is wrong.
            return write(|snapshot| snapshot.notes.extend((snapshot.nodes.state == State::Ok).then_some(note)));
        }
        Err(error) => Source::failed(error.failure.clone()),
    };
    write(|snapshot| snapshot.ack_resources = found)
}

/// A kind that fails fails the source, and the others are kept.
async fn list(api: &Reader, groups: &Groups, wanted: &AckGroups) -> Source<Vec<AckResource>> {
    let kinds = groups.kinds(api, |group| wanted.contains(group)).await;
    let list = |kind: Kind| async move {
        let service = ack_service(&kind.group).unwrap_or(&kind.group);
        api.list(&kind.path, |object: AckObject| Some(trimmed(object.into_resource(&kind.name, service)))).await
    };
    let (mut data, mut error) = (Vec::new(), kinds.error);
    let mut listings = stream::iter(kinds.items).map(list).buffered(AT_ONCE);
    while let Some(listed) = listings.next().await {
        data.extend(listed.items);
        // Its definition was deleted after discovery.
        error = error.or(listed.error.filter(|error| !error.is_not_found()));
    }
    let Some(ReadError { mut failure, .. }) = error else { return Source::ok(data) };
    if failure.cause == Cause::Denied && *wanted == AckGroups::All {
        failure.message = format!("{} (`ack_groups = []` in the config leaves ACK out)", failure.message);
    }
    Source { state: State::Failed(failure), data }
}

/// A controller may quote a whole request in its message, and there may be thousands of resources.
fn trimmed(mut resource: AckResource) -> AckResource {
    for condition in &mut resource.conditions {
        condition.message = text::clip(condition.message.trim(), LONGEST_CONDITION);
    }
    resource.conditions.shrink_to_fit();
    resource
}

fn add(saved: &SavedObject, part: &mut Part) -> Result<(), String> {
    let service = ack_service(saved.group).unwrap_or(saved.group);
    // A list's kind is copied into each of its items, so its length must be bounded.
    if saved.kind.len() + service.len() > 200 {
        return Err("has a kind that is too long".into());
    }
    let resource = saved.parse::<AckObject>()?.into_resource(saved.kind, service);
    require_name(&resource.name)?;
    part.data.ack_resources.data.push(resource);
    Ok(())
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let kinds = commands.kubectl().words("api-resources -o name | grep -F").arg(GROUP_SUFFIX).words("| paste -sd, -");
    let get = commands.kubectl().join(" get \"$(", kinds).joined(")\" --all-namespaces -o json > ack.json");
    if_called_for(SourceName::AckResources, snapshot, get)
}

objects! {
    pub(super) struct AckObject {
        metadata: Metadata,
        status: AckStatus,
    }

    struct AckStatus {
        conditions: Vec<AckCondition>,
    }

    struct AckCondition {
        r#type: Scalar,
        status: Scalar,
        message: Scalar,
        reason: Scalar,
    }
}

impl AckObject {
    pub(super) fn into_resource(self, kind: &str, service: &str) -> AckResource {
        AckResource {
            kind: kind.to_owned(),
            service: service.to_owned(),
            namespace: self.metadata.namespace,
            name: self.metadata.name,
            conditions: self.status.conditions.into_iter().map(Condition::from).collect(),
        }
    }
}

impl From<AckCondition> for Condition {
    fn from(AckCondition { r#type, status, message, reason }: AckCondition) -> Self {
        let status = match status.0.as_str() {
            "true" => "True".to_owned(),
            "false" => "False".to_owned(),
            _ => status.0,
        };
        // ACK often puts a stock phrase in the message and the error itself in the reason.
        let message = match (message.0, reason.0) {
            (message, reason) if message.contains(&reason) => message,
            (message, reason) if message.is_empty() => reason,
            (message, reason) => format!("{message}: {reason}"),
        };
        Self { kind: r#type.0, status, message }
    }
}

//! Says what else to save, with the commands.

use eks_vigil_collect::{saved::SaveCommands, sources};
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::{Api, Provider, State};
use eks_vigil_core::{Snapshot, text};

use super::document::Content;
use super::group::{ClusterFiles, Placed};

const DESCRIBE_CLUSTER: &str = "aws eks describe-cluster --name CLUSTER --output json > cluster.json";

pub(super) fn notes(group: &ClusterFiles, snapshot: &Snapshot) -> Vec<Fix> {
    let commands =
        SaveCommands { name: if group.is_nameless { "CLUSTER" } else { &group.name }, id: group.id.as_ref() };
    let describe = || commands.aws("describe-cluster --name", "cluster");
    let documents = || group.documents.iter().map(|placed| &placed.document);
    let mut notes = Vec::new();
    if snapshot.cluster.data.is_none() {
        let lack = "No rule can be judged without the cluster's version. Save it beside the other files:";
        let note = Fix::new(format!("Understood: {}. {lack}", understood(snapshot))).inspect(describe());
        notes.push(
            note.say("Or, for a cluster outside EKS:")
                .inspect(commands.kubectl().words("version -o json > version.json")),
        );
    }
    let is_eks = group.id.is_some() || documents().any(|it| it.part().is_some_and(|part| part.built_by_eks));
    if is_eks && snapshot.provider != Provider::Eks {
        notes.push(Fix::new("This is an EKS cluster. For the rules about EKS, also save:").inspect(describe()));
    }

    let of_provider = sources::all()
        .filter(|(source, _)| snapshot.provider == Provider::Eks || source.api(snapshot.provider) == Api::Kubernetes);
    let missing: Vec<_> = of_provider.flat_map(|(_, source)| (source.save)(snapshot, &commands)).collect();
    if !missing.is_empty() && snapshot.cluster.data.as_ref().is_none_or(|cluster| cluster.dormant().is_none()) {
        let has_faults = documents().any(|document| matches!(document.content, Content::Fault(..)));
        let advice = if has_faults { "remove the files at fault and save" } else { "also save" };
        notes.push(missing.into_iter().fold(Fix::new(format!("For a fuller report, {advice}:")), Fix::inspect));
    }
    notes
}

/// A report in which nothing was judged must not end in success.
pub(super) fn unjudged(snapshot: &Snapshot) -> Option<String> {
    let name = text::one_line(&snapshot.name);
    (snapshot.cluster.state == State::Off).then(|| {
        format!("{name} was not judged: no output of `aws eks describe-cluster` or `kubectl version` was given")
    })
}

/// For input that holds only what clusters share.
pub(super) fn without_a_cluster(documents: &[Placed]) -> Vec<String> {
    let describe = |Placed { document, input }: &Placed| match &document.content {
        Content::Remark(reason) | Content::Fault(_, reason) => format!("{} {reason}", input.label),
        _ => format!("{} is a catalogue of versions, which describes no cluster", input.label),
    };
    let start = format!("start with: {DESCRIBE_CLUSTER}");
    documents.iter().take(10).map(describe).chain((!documents.is_empty()).then_some(start)).collect()
}

fn understood(snapshot: &Snapshot) -> String {
    let counts = sources::all().filter_map(|(_, source)| (source.count)(snapshot)).filter(|(count, _)| *count > 0);
    let seen: Vec<_> = counts.map(|(count, noun)| text::count(count, noun)).collect();
    if seen.is_empty() { "nothing that a rule judges".into() } else { text::some_of(&seen, seen.len()) }
}

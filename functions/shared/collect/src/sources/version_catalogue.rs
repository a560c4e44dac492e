//! The Kubernetes versions that EKS offers in the region, with their support dates.

use std::{collections::BTreeSet, sync::Arc};

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST],
        read: |cluster| read(cluster).boxed(),
        lists: &[SavedList { key: "clusterVersions", mark: Some("clusterVersion"), add }],
        descriptions: &[],
    }),
    then: None,
    save,
    join,
    count: |_| None,
};

static LIST: Call = call!(paged "DescribeClusterVersions", "clusterVersions", |api, args| api.describe_cluster_versions().include_all(true));

async fn read(cluster: &EksCluster<'_>) -> Write {
    let found = calendar(cluster.regional, &cluster.setup.catalogues).await;
    write(|snapshot| snapshot.version_catalogue = found)
}

pub(crate) async fn calendar(
    regional: &Regional,
    catalogues: &crate::aws::Catalogues,
) -> Source<Arc<Vec<MinorSupport>>> {
    catalogues.versions.share(regional, regional.region().to_owned(), || list(regional)).await.into()
}

async fn list(regional: &Regional) -> Result<Arc<Vec<MinorSupport>>, AwsError> {
    // An entry of a form that this release does not know must not blind a whole region.
    let minors: Vec<_> =
        LIST.list(regional, Args::default(), |json| Ok(convert(json).ok())).await?.into_iter().flatten().collect();
    if minors.is_empty() { Err(LIST.unusable("was empty")) } else { Ok(Arc::new(minors)) }
}

fn convert(json: &Json) -> serde_json::Result<MinorSupport> {
    Ok(MinorSupport {
        minor: parse_minor(&json.require::<String>("clusterVersion")?)?,
        cluster_type: json.text("clusterType")?,
        default_platform_version: json.get("defaultPlatformVersion")?,
        standard_ends: json.time("endOfStandardSupportDate")?,
        extended_ends: json.time("endOfExtendedSupportDate")?,
    })
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    convert(json).map(|entry| Arc::make_mut(&mut part.data.version_catalogue.data).push(entry))
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let minor = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
    let has_minor =
        |entries: &Arc<Vec<MinorSupport>>| minor.is_none_or(|it| entries.iter().any(|entry| entry.minor == it));
    if snapshot.version_catalogue.complete().is_some_and(has_minor) {
        return Vec::new();
    }
    vec![to_file(commands.regional("describe-cluster-versions").words("--include-all"), "versions")]
}

/// The nearest file comes first, and wins.
fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let mut seen = BTreeSet::new();
    let entries = files.parts().flat_map(|(_, part)| part.data.version_catalogue.data.iter());
    let entries = entries.filter(|entry| seen.insert((entry.minor, &entry.cluster_type)));
    snapshot.version_catalogue.data = Arc::new(entries.cloned().collect());
    Ok(())
}

//! The launch templates of the managed node groups. User data can hold secrets, so it is only searched here.

use std::{collections::BTreeSet, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_core::inventory::kubelet;
use flate2::read::GzDecoder;
use futures::future::join_all;
use serde::de::Error;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Ec2,
        calls: &[&DESCRIBE],
        read: |cluster| read(cluster).boxed(),
        lists: &[SavedList {
            key: "launchTemplateVersions",
            mark: Some("launchTemplateId"),
            add: |json, part| convert(json).map(|template| part.data.launch_templates.data.push(template)),
        }],
        descriptions: &[],
    }),
    then: None,
    save: |snapshot, commands| {
        let is_unsaved = |(id, version): &(&String, u64)| {
            !snapshot.launch_templates.data.iter().any(|it| it.id == **id && it.version == *version)
        };
        let describe = |(id, version): (&String, u64)| {
            let describe = commands.in_region(Command::new("aws ec2 describe-launch-template-versions"));
            let describe =
                describe.flag("--launch-template-id", id).flag("--versions", version.to_string()).arg(LATEST);
            to_file(describe, &format!("{}-{version}", id.replace('/', "-")))
        };
        in_use(&snapshot.nodegroups.data).into_iter().filter(is_unsaved).map(describe).collect()
    },
    join: |files, snapshot| {
        let all = files.distinct(|part| &part.launch_templates.data, |it| (&it.id, it.version), "a launch template")?;
        snapshot.launch_templates.data = all;
        Ok(())
    },
    count: |snapshot| Some((snapshot.launch_templates.data.len(), "launch template")),
};

const LATEST: &str = "$Latest";
/// EC2 takes 16 KB, which may be compressed.
const LARGEST_USER_DATA: u64 = 1 << 20;

static DESCRIBE: Call = Call {
    action: "ec2:DescribeLaunchTemplateVersions",
    key: "launchTemplateVersionSet",
    send: |regional, args| {
        Box::pin(async move {
            let version = args.version.map(|version| version.to_string());
            let parameters: &[_] = match &version {
                Some(version) => &[
                    ("LaunchTemplateId", args.name),
                    ("LaunchTemplateVersion.1", version),
                    ("LaunchTemplateVersion.2", LATEST),
                ],
                // `doctor` has no id, and a made-up one would be refused as malformed.
                None => &[("LaunchTemplateName", args.name)],
            };
            regional.ec2("DescribeLaunchTemplateVersions", parameters).await
        })
    },
};

fn in_use(groups: &Members<Nodegroup>) -> BTreeSet<(&String, u64)> {
    let groups = groups.values().flat_map(|group| &group.data);
    groups.filter_map(|group| group.launch_template_id.as_ref().zip(group.launch_template_version)).collect()
}

async fn read(cluster: &EksCluster<'_>) -> Write {
    let groups = cluster.nodegroups.clone().await;
    let describe = |(name, version): (&'_ String, u64)| {
        let name = name.clone();
        async move {
            DESCRIBE
                .list(cluster.regional, Args { name: &name, version: Some(version), ..Args::default() }, convert)
                .await
        }
    };
    let reads: Vec<_> = in_use(&groups.data).into_iter().map(describe).collect();
    let mut found = Source::ok(Vec::new());
    for answer in join_all(reads).await {
        match answer {
            Ok(versions) => found.data.extend(versions),
            // The group's health says that it has been deleted.
            Err(error) if error.is_not_found() => {}
            Err(error) => found.state = State::Failed(error.failure),
        }
    }
    found.data.sort_by(|a, b| (&a.id, a.version).cmp(&(&b.id, b.version)));
    found.data.dedup();
    write(|snapshot| snapshot.launch_templates = found)
}

fn convert(json: &Json) -> serde_json::Result<LaunchTemplate> {
    // The error must not quote the value.
    let user_data =
        json.get::<String>("launchTemplateData/userData").ok().and_then(|it| BASE64_STANDARD.decode(it).ok());
    let user_data = user_data.and_then(unpacked).ok_or_else(|| Error::custom("userData cannot be decoded"))?;
    Ok(LaunchTemplate {
        id: json.require("launchTemplateId")?,
        version: json.name("versionNumber")?.parse().map_err(Error::custom)?,
        hop_limit: json.get::<Scalar>("launchTemplateData/metadataOptions/httpPutResponseHopLimit")?.0.parse().ok(),
        kubelet: kubelet::settings_in(&String::from_utf8_lossy(&user_data)),
    })
}

/// cloud-init and nodeadm both take gzip.
fn unpacked(user_data: Vec<u8>) -> Option<Vec<u8>> {
    if !user_data.starts_with(&[0x1f, 0x8b]) {
        return Some(user_data);
    }
    let mut plain = Vec::new();
    GzDecoder::new(&*user_data).take(LARGEST_USER_DATA).read_to_end(&mut plain).ok().map(|_| plain)
}

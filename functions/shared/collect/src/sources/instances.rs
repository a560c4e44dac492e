//! The cluster's running instances and their AMIs, which stand in for a node list that was not read.

use std::collections::BTreeMap;

use eks_vigil_core::PoolId;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Ec2,
        calls: &[&DESCRIBE],
        read: |cluster| read(cluster).boxed(),
        lists: &[SavedList {
            key: "instanceImageMetadata",
            mark: Some("instanceId"),
            add: |json, part| convert(json).map(|instance| part.data.instances.data.extend(instance)),
        }],
        descriptions: &[],
    }),
    then: None,
    save: |snapshot, commands| {
        let describe = commands.in_region(Command::new("aws ec2 describe-instance-image-metadata"));
        let describe = describe.flag("--filters", format!("Name=tag-key,Values={CLUSTER_TAG}{}", commands.name));
        unless_read(&snapshot.instances, to_file(describe, "instances"))
    },
    join: |files, snapshot| {
        snapshot.instances.data = files.distinct(|part| &part.instances.data, |it| &it.id, "an instance")?;
        snapshot.instances.data.retain(|instance| instance.cluster == snapshot.name);
        if snapshot.nodes.state == State::Ok && snapshot.provider == Provider::Eks {
            snapshot.instances = Source::ok(Vec::new());
        }
        Ok(())
    },
    count: |snapshot| Some((snapshot.instances.data.len(), "instance")),
};

/// The cluster's name follows. Node groups, Karpenter, eksctl and the usual Terraform modules all set it.
const CLUSTER_TAG: &str = "kubernetes.io/cluster/";

static DESCRIBE: Call = Call {
    action: "ec2:DescribeInstanceImageMetadata",
    key: "instanceImageMetadataSet",
    send: |regional, args| {
        Box::pin(async move {
            let tag = format!("{CLUSTER_TAG}{}", args.cluster);
            let filters = [
                ("Filter.1.Name", "tag-key"),
                ("Filter.1.Value.1", &tag),
                ("Filter.2.Name", "instance-state-name"),
                ("Filter.2.Value.1", "running"),
                ("MaxResults", "500"),
            ];
            let parameters: Vec<_> = filters.into_iter().chain(args.token.map(|token| ("NextToken", token))).collect();
            regional.ec2("DescribeInstanceImageMetadata", &parameters).await
        })
    },
};

async fn read(cluster: &EksCluster<'_>) -> Write {
    if let Some(kubernetes) = cluster.kubernetes().await
        && kubernetes.nodes().await.state == State::Ok
    {
        return write(|snapshot| snapshot.instances.state = State::Ok);
    }
    let Source { state, data } = cluster.list(SourceName::Instances, &DESCRIBE, convert).await;
    write(|snapshot| snapshot.instances = Source { state, data: data.into_iter().flatten().collect() })
}

/// `None` for one that is not running, or is in no cluster. The XML and the CLI's JSON differ in two names.
fn convert(json: &Json) -> serde_json::Result<Option<Instance>> {
    let mut tags = BTreeMap::new();
    for tag in json.get::<Vec<Json>>("tagSet")?.into_iter().chain(json.get::<Vec<Json>>("tags")?) {
        let field = |xml, cli| tag.get::<Option<Scalar>>(xml)?.map_or_else(|| tag.get::<Scalar>(cli), Ok);
        tags.insert(field("key", "Key")?.0, field("value", "Value")?.0);
    }
    let tag = |key: &str| tags.get(key).map(String::as_str);
    let cluster = tag("aws:eks:cluster-name").or_else(|| tags.keys().find_map(|key| key.strip_prefix(CLUSTER_TAG)));
    let state = json.text("instanceState/name")?.or(json.text("state/name")?);
    let Some(cluster) = cluster.filter(|_| state.is_none_or(|state| state == "running")) else { return Ok(None) };
    Ok(Some(Instance {
        id: json.require("instanceId")?,
        cluster: cluster.to_owned(),
        pool: PoolId::from_tags(tag),
        image: json.get("imageMetadata/name")?,
        image_created_at: json.time_if_readable("imageMetadata/creationDate"),
    }))
}

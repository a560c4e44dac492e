//! The managed node groups.

use std::collections::BTreeMap;

use eks_vigil_core::inventory::kubelet::is_reserved_label;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST, &DESCRIBE],
        read: |cluster| cluster.nodegroups.clone().map(|found| write(|snapshot| snapshot.nodegroups = found)).boxed(),
        lists: &[SavedList { key: "nodegroups", mark: None, add: add_name }],
        descriptions: &[SavedDescription {
            key: "nodegroup",
            marks: &["nodegroupArn", "nodegroupName", "amiType"],
            owner: Some(("nodegroupArn", "clusterName")),
            add,
        }],
    }),
    then: None,
    save: |snapshot, commands| commands.members("nodegroup", &snapshot.nodegroups),
    join,
    count: |snapshot| Some((snapshot.nodegroups.data.len(), "node group")),
};

pub(crate) static LIST: Call =
    call!(paged "ListNodegroups", "nodegroups", |api, args| api.list_nodegroups().cluster_name(args.cluster));
pub(crate) static DESCRIBE: Call = call!("DescribeNodegroup", "nodegroup", |api, args| api
    .describe_nodegroup()
    .cluster_name(args.cluster)
    .nodegroup_name(args.name));

pub(crate) fn convert(json: &Json) -> serde_json::Result<Nodegroup> {
    Ok(Nodegroup {
        status: json.require("status")?,
        issues: json.get("health/issues")?,
        version: json.minor("version")?,
        ami_type: json.text("amiType")?,
        instance_types: json.get("instanceTypes")?,
        release_version: json.get::<Option<Scalar>>("releaseVersion")?.map(|it| it.0),
        subnet_ids: json.get("subnets")?,
        desired_size: json.get("scalingConfig/desiredSize")?,
        launch_template_id: json.text("launchTemplate/id")?,
        launch_template_version: json.get::<Scalar>("launchTemplate/version")?.0.parse().ok(),
        reserved_labels: json
            .get::<BTreeMap<String, Scalar>>("labels")?
            .into_keys()
            .filter(|key| is_reserved_label(key))
            .collect(),
        modified_at: json.time_if_readable("modifiedAt"),
        tags: json.tags()?,
    })
}

fn add_name(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    json.as_name().map(|name| _ = part.data.nodegroups.data.insert(name, Source::off()))
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    part.data.nodegroups.data.insert(json.name("nodegroupName")?, Source::ok(Some(convert(json)?)));
    Ok(())
}

fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let groups = &mut snapshot.nodegroups;
    for name in files.join_members(SourceName::Nodegroups, |part| &part.nodegroups.data, groups, "node group")? {
        snapshot
            .notes
            .push(Fix::new(format!("The node group {name} is described, but the saved list does not name it.")));
    }
    Ok(())
}

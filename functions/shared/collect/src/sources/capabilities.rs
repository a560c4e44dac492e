//! The controllers that EKS runs for the cluster.

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST],
        read: |cluster| cluster.list(NAME, &LIST, convert).map(|found| write(|it| it.capabilities = found)).boxed(),
        lists: &[SavedList { key: "capabilities", mark: Some("capabilityName"), add }],
        descriptions: &[SavedDescription {
            key: "capability",
            marks: &["capabilityName"],
            owner: Some(("arn", "clusterName")),
            add,
        }],
    }),
    then: None,
    save: |snapshot, commands| {
        unless_read(&snapshot.capabilities, commands.aws("list-capabilities --cluster-name", "capabilities"))
    },
    join: |files, snapshot| {
        snapshot.capabilities.data = files.distinct(|part| &part.capabilities.data, |it| &it.name, "a capability")?;
        Ok(())
    },
    count: |snapshot| Some((snapshot.capabilities.data.len(), "EKS capability record")),
};

const NAME: SourceName = SourceName::Capabilities;
static LIST: Call =
    call!(paged "ListCapabilities", "capabilities", |api, args| api.list_capabilities().cluster_name(args.cluster));

fn convert(json: &Json) -> serde_json::Result<Capability> {
    Ok(Capability { name: json.name("capabilityName")?, kind: json.get("type")?, status: json.require("status")? })
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    convert(json).map(|it| part.data.capabilities.data.push(it))
}

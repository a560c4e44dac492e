//! The add-ons that EKS manages.

use super::{prelude::*, workloads::settings::sets_ipvs};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST, &DESCRIBE],
        read: |cluster| cluster.addons.clone().map(|found| write(|snapshot| snapshot.addons = found)).boxed(),
        lists: &[SavedList { key: "addons", mark: None, add: add_name }],
        descriptions: &[SavedDescription {
            key: "addon",
            marks: &["addonArn", "addonName"],
            owner: Some(("addonArn", "clusterName")),
            add,
        }],
    }),
    then: None,
    save: |snapshot, commands| commands.members("addon", &snapshot.addons),
    join,
    count: |snapshot| Some((snapshot.addons.data.len(), "managed add-on")),
};

pub(crate) static LIST: Call =
    call!(paged "ListAddons", "addons", |api, args| api.list_addons().cluster_name(args.cluster));
pub(crate) static DESCRIBE: Call =
    call!("DescribeAddon", "addon", |api, args| api.describe_addon().cluster_name(args.cluster).addon_name(args.name));

pub(crate) fn convert(json: &Json) -> serde_json::Result<ManagedAddon> {
    Ok(ManagedAddon {
        status: json.require("status")?,
        issues: json.get("health/issues")?,
        version: json.get("addonVersion")?,
        namespace: json.text("namespaceConfig/namespace")?.filter(|name| !name.is_empty()),
        owner: json.text("owner")?,
        role: Some(json.get("serviceAccountRoleArn")?),
        ipvs: json.text("configurationValues")?.is_some_and(|values| sets_ipvs(&values)),
        modified_at: json.time_if_readable("modifiedAt"),
        tags: json.tags()?,
    })
}

fn add_name(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    json.as_name().map(|name| _ = part.data.addons.data.insert(name, Source::off()))
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    part.data.addons.data.insert(json.name("addonName")?, Source::ok(Some(convert(json)?)));
    Ok(())
}

fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    for name in files.join_members(SourceName::Addons, |part| &part.addons.data, &mut snapshot.addons, "add-on")? {
        // Only the listing decides what is managed.
        snapshot.addons.data.remove(&name);
        let note = format!("The description of {name} was left out: the saved list of add-ons does not name it.");
        snapshot.notes.push(Fix::new(note));
    }
    Ok(())
}

//! The updates of the cluster, its node groups and its add-ons.

mod follow;
mod saved;

use eks_vigil_core::inventory::needs::suspects;
use futures::future::{join, join_all};
use jiff::Timestamp;
use serde::de::Error;

use self::follow::Follower;
pub use self::follow::KnownUpdates;
use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST, &DESCRIBE],
        read: |cluster| read(cluster).map(|found| write(|snapshot| snapshot.updates = found)).boxed(),
        lists: &[SavedList { key: "updateIds", mark: None, add: saved::add_id }],
        descriptions: &[SavedDescription {
            key: "update",
            marks: &["params", "createdAt"],
            owner: None,
            add: saved::add,
        }],
    }),
    then: None,
    save,
    join: saved::join,
    count: |snapshot| {
        let logs = snapshot.updates.data.values();
        Some((logs.map(|log| log.running.len() + log.newest_finished.iter().len()).sum(), "update"))
    },
};

/// An error is kept in the state item, and may name every node of a group.
const MOST_RESOURCES: usize = 10;

static LIST: Call = call!(paged "ListUpdates", "updateIds", |api, args| {
    let request = api.list_updates().name(args.cluster);
    request.set_nodegroup_name(args.nodegroup.map(Into::into)).set_addon_name(args.addon.map(Into::into))
});
static DESCRIBE: Call = call!("DescribeUpdate", "update", |api, args| {
    let request = api.describe_update().name(args.cluster).update_id(args.name);
    request.set_nodegroup_name(args.nodegroup.map(Into::into)).set_addon_name(args.addon.map(Into::into))
});

fn convert(json: &Json) -> serde_json::Result<Update> {
    let issue = |error: &Json| {
        let resources =
            error.get::<Vec<Scalar>>("resourceIds")?.into_iter().take(MOST_RESOURCES).map(|id| id.0).collect();
        Ok(Issue { code: error.get("errorCode")?, message: error.get("errorMessage")?, resources })
    };
    Ok(Update {
        id: json.name("id")?,
        kind: json.require("type")?,
        status: json.require("status")?,
        created_at: json.time("createdAt")?.ok_or_else(|| Error::missing_field("createdAt"))?,
        version: parameters(json)?
            .iter()
            .find(|(name, _)| name == "Version")
            .and_then(|(_, value)| Minor::leading(&value.0)),
        errors: json.get::<Vec<Json>>("errors")?.iter().map(issue).collect::<serde_json::Result<_>>()?,
    })
}

fn parameters(json: &Json) -> serde_json::Result<Vec<(String, Scalar)>> {
    json.get::<Vec<Json>>("params")?.iter().map(|it| Ok((it.get("type")?, it.get("value")?))).collect()
}

async fn read(cluster: &EksCluster<'_>) -> Source<UpdateLogs> {
    let Some(known) = cluster.request.updates else { return read_suspects(cluster).await };
    let follower = Follower { regional: cluster.regional, cluster: cluster.request.name, known, now: Timestamp::now() };
    let of_parts = async {
        let (groups, addons) = join(cluster.nodegroups.clone(), cluster.addons.clone()).await;
        follower.of_parts(&groups, &addons).await
    };
    let (of_cluster, of_parts) = join(follower.of_cluster(), of_parts).await;
    follower.merge(of_parts.into_iter().chain([of_cluster]))
}

/// The source stays off, since a plan or a gate needs the others' updates too.
async fn read_suspects(cluster: &EksCluster<'_>) -> Source<UpdateLogs> {
    let Some(described) = cluster.described.clone().await else { return Source::off() };
    let (groups, addons) = join(cluster.nodegroups.clone(), cluster.addons.clone()).await;
    let (nodes, has_dead_workload) = match cluster.kubernetes().await {
        Some(it) => {
            let (nodes, system, deployments, sets) =
                futures::join!(it.nodes(), it.listed_workloads(), it.deployments(), it.stateful_sets());
            (
                nodes.data.as_slice(),
                system.data.items.iter().chain(&deployments.data).chain(&sets.data).any(Workload::is_down),
            )
        }
        None => (&[][..], false),
    };
    let known = KnownUpdates::NONE;
    let follower = Follower { regional: cluster.regional, cluster: cluster.request.name, known, now: Timestamp::now() };
    let mut targets = suspects(&described.cluster, &groups.data, &addons.data, nodes);
    // It may have broken with an upgrade.
    targets.extend(has_dead_workload.then_some(UpdateTarget::Cluster));
    let reads = targets.into_iter().map(|target| follower.read(target, None, known.most_new));
    let mut found = follower.merge(join_all(reads).await);
    if found.state == State::Ok {
        found.state = State::Off;
    }
    found
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    if snapshot.updates.state == State::Ok {
        return Vec::new();
    }
    let for_each_id = |flag: &'static str| {
        let ids = commands.call("list-updates --name").joined(flag).words("--query updateIds --output text");
        Command::new("for id in").join(" $(", ids).joined("); do")
    };
    let describe = || commands.call("describe-update --name").words(r#"--update-id "$id" --output json"#);
    let of_cluster = for_each_id("").join(" ", describe()).words(r#"> "update-$id.json"; done"#);

    // The output does not name the group, so a command line is saved that does.
    const OF_GROUP: &str = r#" --nodegroup-name "$name""#;
    let of_group = for_each_id(OF_GROUP).words(r#"{ echo "$ aws eks describe-update --nodegroup-name $name";"#);
    let of_group = of_group.join(" ", describe()).joined(OF_GROUP).joined(r#"; } > "update-$id.txt"; done"#);
    let groups = commands.call("list-nodegroups --cluster-name").words("--query nodegroups --output text");
    let of_groups = Command::new("for name in").join(" $(", groups).join("); do ", of_group).joined("; done");
    vec![commands.aws("list-updates --name", "updates"), of_cluster, of_groups]
}

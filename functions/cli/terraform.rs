//! `--change`: reads the EKS changes out of `terraform show -json`. The file holds secrets, so only names and versions
//! are read, and no error quotes it.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, bail, ensure};
use eks_vigil_collect::fleet::Wanted;
use eks_vigil_core::snapshot::{Cluster, Source, UpdateTarget};
use eks_vigil_core::verdict::change::{self, Change, Effect, NewVersion};
use eks_vigil_core::{ClusterId, Snapshot, is_cluster_name, text};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

const LARGEST_FILE: u64 = 1 << 30;

/// What a plan does to one cluster.
pub(crate) struct Proposal {
    /// `None` until the apply.
    name: Option<String>,
    id: Option<ClusterId>,
    pub(crate) region: Option<String>,
    pub(crate) changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Plan<'a> {
    format_version: Option<String>,
    planned_values: Option<IgnoredAny>,
    #[serde(borrow)]
    resource_changes: Option<Vec<Resource<'a>>>,
    #[serde(default)]
    errored: bool,
}

#[derive(Deserialize)]
struct Resource<'a> {
    mode: String,
    r#type: String,
    #[serde(borrow)]
    change: &'a RawValue,
}

#[derive(Deserialize)]
struct Diff {
    actions: Vec<String>,
    before: Option<Fields>,
    after: Option<Fields>,
    after_unknown: Option<Unknowns>,
}

#[derive(Default, Deserialize)]
struct Fields {
    arn: Option<String>,
    region: Option<String>,
    cluster_name: Option<String>,
    #[serde(alias = "node_group_name", alias = "addon_name")]
    name: Option<String>,
    #[serde(alias = "addon_version")]
    version: Option<String>,
    force_update_version: Option<bool>,
}

#[derive(Deserialize)]
struct Unknowns {
    #[serde(default, alias = "addon_version")]
    version: bool,
}

pub(crate) fn read(path: &Path) -> anyhow::Result<Vec<Proposal>> {
    let name = path.display();
    let convert = format!("terraform show -json {} > plan.json", text::shell_word(&name.to_string()));
    ensure!(!path.metadata().is_ok_and(|it| it.len() > LARGEST_FILE), "{name} is larger than the limit of 1 GiB");
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "{name} is a binary plan. Convert it with: {convert}");
    // Windows editors add a byte order mark, and PowerShell writes UTF-16.
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let wrong = format!("{name} is not the output of `terraform show -json` for a plan that was saved with -out");
    let plan =
        serde_json::from_str::<Plan>(&text).ok().filter(|it| it.format_version.is_some()).context(wrong.clone())?;
    ensure!(plan.planned_values.is_some() || plan.resource_changes.is_some(), wrong);
    ensure!(!plan.errored, "{name} is a plan that Terraform could not finish");

    let mut proposals: Vec<Proposal> = Vec::new();
    for Resource { r#type, change, .. } in plan.resource_changes.into_iter().flatten().filter(|it| it.mode != "data") {
        let target: fn(String) -> UpdateTarget = match r#type.as_str() {
            "aws_eks_cluster" => |_| UpdateTarget::Cluster,
            "aws_eks_node_group" => UpdateTarget::Nodegroup,
            "aws_eks_addon" => UpdateTarget::Addon,
            _ => continue,
        };
        let Ok(diff) = serde_json::from_str::<Diff>(change.get()) else {
            bail!("{name} has a change to {type} of an unexpected form")
        };
        proposals.extend(diff.into_proposal(target));
    }
    Ok(by_cluster(proposals))
}

impl Diff {
    fn into_proposal(self, target: fn(String) -> UpdateTarget) -> Option<Proposal> {
        let does = |action| self.actions.iter().any(|it| it == action);
        let effect = match (does("create"), does("delete")) {
            (true, true) => Effect::Replaces,
            (true, false) => Effect::Creates,
            (false, true) => Effect::Deletes,
            (false, false) => does("update").then_some(Effect::Updates)?,
        };
        let (before, after) = (self.before.unwrap_or_default(), self.after.unwrap_or_default());
        let version = match after.version {
            _ if self.after_unknown.is_some_and(|it| it.version) => NewVersion::Unknown,
            Some(version) if effect != Effect::Updates || before.version.as_ref() != Some(&version) => {
                NewVersion::Is(version)
            }
            _ => NewVersion::Unchanged,
        };
        let own_name = before.name.or(after.name);
        let of = target(own_name.clone().unwrap_or_else(|| "new".into()));
        let name = if of == UpdateTarget::Cluster { own_name } else { before.cluster_name.or(after.cluster_name) };
        let id = before.arn.zip(name.as_ref()).and_then(|(arn, name)| match arn.split(':').collect::<Vec<_>>()[..] {
            [_, partition, _, region, account, _] => ClusterId::new(partition, account, region, name).ok(),
            _ => None,
        });
        let changes = vec![Change { of, effect, version, is_forced: after.force_update_version == Some(true) }];
        Some(Proposal { name: name.filter(|name| is_cluster_name(name)), id, region: after.region, changes })
    }
}

/// What is created has no ARN yet, and joins the cluster of its name.
fn by_cluster(mut all: Vec<Proposal>) -> Vec<Proposal> {
    all.sort_by_key(|it| it.id.is_none());
    let mut clusters: Vec<Proposal> = Vec::new();
    for one in all {
        let region = |it: &Proposal| it.id.as_ref().map(|id| id.region().to_owned()).or(it.region.clone());
        let is_near = |it: &Proposal| region(it).zip(region(&one)).is_none_or(|(a, b)| a == b);
        let same = clusters
            .iter_mut()
            .find(|it| it.name == one.name && (it.id == one.id || (one.id.is_none() && is_near(it))));
        match same {
            Some(cluster) => cluster.changes.extend(one.changes),
            None => clusters.push(one),
        }
    }
    for Proposal { changes, .. } in &mut clusters {
        // A resource that has moved to another address is deleted there, and created here.
        let is = |it: &Change, effect| it.of == UpdateTarget::Cluster && it.effect == effect;
        if changes.iter().any(|it| is(it, Effect::Creates)) {
            changes.iter_mut().filter(|it| is(it, Effect::Deletes)).for_each(|it| it.effect = Effect::Replaces);
        }
        changes.sort_by(|a, b| a.of.cmp(&b.of));
    }
    clusters
}

impl Proposal {
    pub(crate) fn is_for(&self, name: &str, id: Option<&ClusterId>) -> bool {
        let is_here = |id: &ClusterId| {
            self.id.as_ref().is_none_or(|own| own == id) && self.region.as_ref().is_none_or(|it| it == id.region())
        };
        self.name.as_deref() == Some(name) && id.is_none_or(is_here)
    }

    pub(crate) fn title(&self) -> String {
        self.id
            .as_ref()
            .map(ToString::to_string)
            .or(self.name.clone())
            .unwrap_or_else(|| "a cluster whose name is not known until the apply".into())
    }

    fn creates_it(&self) -> bool {
        self.id.is_none()
            && self.changes.iter().any(|it| it.of == UpdateTarget::Cluster && it.effect == Effect::Creates)
    }

    /// `None` for a cluster that is not there to be read.
    pub(crate) fn wanted(&self) -> Option<Wanted> {
        self.id.clone().map(Wanted::Arn).or(self.name.clone().filter(|_| !self.creates_it()).map(Wanted::Name))
    }

    /// Stands in for the cluster that it creates.
    pub(crate) fn new_cluster(&self) -> Option<Snapshot> {
        let cluster =
            Cluster { status: "CREATING".into(), version: change::new_minor(&self.changes), ..Cluster::default() };
        let name = self.name.clone().filter(|_| self.creates_it())?;
        Some(Snapshot { name, cluster: Source::ok(Some(cluster)), ..Snapshot::default() })
    }

    pub(crate) fn addons(&self) -> BTreeSet<String> {
        self.changes
            .iter()
            .filter_map(|it| if let UpdateTarget::Addon(name) = &it.of { Some(name.clone()) } else { None })
            .collect()
    }
}

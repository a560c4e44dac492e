//! Whether a proposed change to a cluster, its node groups and its add-ons may be applied.

mod parts;
mod rollback;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use serde::Serialize;

use super::plan::{Phase, Plan, Readiness};
use crate::inventory::Inventory;
use crate::rules::{self, Part};
use crate::snapshot::{SourceName, State, UpdateTarget};
use crate::{History, Minor, Outcome, Policy, Snapshot, text};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub of: UpdateTarget,
    pub effect: Effect,
    pub version: NewVersion,
    /// EKS is told to pass over its insights.
    pub is_forced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Creates,
    Updates,
    Replaces,
    Deletes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NewVersion {
    Unchanged,
    /// Until the apply.
    Unknown,
    Is(String),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Review {
    pub state: Approval,
    pub results: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remark {
    pub subject: String,
    pub outcome: Outcome,
    pub message: String,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, derive_more::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    #[display("must not be applied")]
    Refused,
    #[display("cannot be vouched for")]
    Unknown,
    #[display("may be applied")]
    Allowed,
}

/// An outcome, and the sentence that says why.
type Ruling = (Outcome, String);

impl Change {
    fn minor(&self) -> Option<Minor> {
        if let NewVersion::Is(text) = &self.version { Minor::leading(text) } else { None }
    }
}

/// The minor that the changes give the control plane.
pub fn new_minor(changes: &[Change]) -> Option<Minor> {
    changes.iter().find(|change| change.of == UpdateTarget::Cluster)?.minor()
}

/// The minor for which the changes call for a plan.
pub fn bump(changes: &[Change], snapshot: &Snapshot) -> Option<Minor> {
    let next = snapshot.cluster.data.as_ref()?.version?.next();
    new_minor(changes).filter(|minor| *minor == next)
}

/// Takes out of the plan the steps that the changes make themselves.
pub fn review(
    changes: &[Change],
    snapshot: &Snapshot,
    policy: &Policy,
    plan: Option<&mut Plan>,
    now: Timestamp,
) -> Review {
    let (snapshot, history) = (&*policy.without_skipped(snapshot), History::default());
    let inventory = &Inventory::new(snapshot, policy, &history, rules::lacking(snapshot, policy), now);
    let is_open = changes.iter().any(|it| it.of == UpdateTarget::Cluster && it.version == NewVersion::Unknown);
    let control_plane = new_minor(changes).or(inventory.cluster.version).filter(|_| !is_open);
    let judge = |change: &Change| {
        let (outcome, message) = match (&change.of, change.effect, &change.version) {
            (UpdateTarget::Cluster, Effect::Replaces, _) => {
                (Outcome::Fail, "The cluster would be destroyed with all that runs on it, and made anew.".into())
            }
            (_, Effect::Deletes, _) => (Outcome::NotApplicable, "It is deleted, which is not judged.".into()),
            (_, _, NewVersion::Unchanged) => (Outcome::Pass, "Its version stays as it is.".into()),
            (_, _, NewVersion::Unknown) => (Outcome::Unknown, "Its version is not known until the apply.".into()),
            (UpdateTarget::Cluster, ..) => judge_cluster(inventory, change, changes),
            (UpdateTarget::Nodegroup(name), ..) => parts::judge_group(inventory, name, change, control_plane),
            (UpdateTarget::Addon(name), _, NewVersion::Is(to)) => {
                parts::judge_addon(inventory, name, to, control_plane)
            }
        };
        Remark { subject: text::one_line(&change.of.subject()), outcome, message: text::one_line(&message) }
    };
    let mut review = Review { state: Approval::Unknown, results: changes.iter().map(judge).collect() };
    if let Some(why) = &snapshot.stale {
        review.results.push(Remark { subject: "snapshot".into(), outcome: Outcome::Unknown, message: why.clone() });
    }
    let plan = plan.map(|plan| {
        let made = changes.iter().zip(&review.results).filter(|(_, result)| result.outcome != Outcome::Fail);
        made.for_each(|(change, _)| count_in(change, plan));
        &*plan
    });
    review.decide(plan);
    review
}

fn judge_cluster(inventory: &Inventory, change: &Change, all: &[Change]) -> Ruling {
    let Some(to) = change.minor() else { return (Outcome::Fail, "Its new version is no Kubernetes minor.".into()) };
    let is_new = change.effect == Effect::Creates && inventory.cluster.dormant().is_some();
    let from = inventory.cluster.version.filter(|_| !is_new);
    if let Some(refusal @ (Outcome::Fail, _)) = unoffered(inventory, to).filter(|_| from != Some(to)) {
        return refusal;
    }
    match from.map(|from| (from, from.behind(to))) {
        None if is_new => unoffered(inventory, to).unwrap_or((Outcome::Pass, format!("EKS offers {to}."))),
        None => (Outcome::Unknown, "The control plane's version was not read.".into()),
        Some((_, Some(0))) => (Outcome::Pass, format!("It is on {to} already.")),
        Some((from, Some(1))) => {
            unoffered(inventory, to).unwrap_or((Outcome::Pass, format!("It goes from {from} to {to}.")))
        }
        Some((from, Some(-1))) => rollback::judge(inventory, from, to, change, all),
        Some((from, Some(..0))) => {
            (Outcome::Fail, format!("EKS goes back only one minor, and this is from {from} to {to}."))
        }
        Some((from, _)) => (Outcome::Fail, format!("From {from} to {to} skips a minor. Go to {} first.", from.next())),
    }
}

fn unoffered(inventory: &Inventory, minor: Minor) -> Option<Ruling> {
    let catalogue = &inventory.snapshot.version_catalogue;
    match inventory.calendar(minor) {
        Some(entry)
            if entry.extended_ends.is_some_and(|end| end <= inventory.now)
                && Some(minor) <= inventory.cluster.version =>
        {
            Some((Outcome::Fail, format!("EKS no longer supports {minor}.")))
        }
        Some(_) => None,
        // A saved catalogue of one entry was filtered to the cluster's own minor.
        None if catalogue.state == State::Ok && catalogue.data.len() > 1 => {
            Some((Outcome::Fail, format!("EKS does not offer {minor}.")))
        }
        None => Some(unread(SourceName::VersionCatalogue)),
    }
}

fn unread(source: SourceName) -> Ruling {
    (Outcome::Unknown, format!("That cannot be told without the source {source}."))
}

/// Repairs stay, but for that of an image which goes with its group.
fn count_in(change: &Change, plan: &mut Plan) {
    let (subject, is_removed) = (change.of.subject(), matches!(change.effect, Effect::Deletes | Effect::Replaces));
    for hop in &mut plan.hops {
        hop.steps.retain(|step| {
            let goes_far_enough = match (&change.of, &change.version) {
                (_, NewVersion::Unchanged) => is_removed,
                (UpdateTarget::Nodegroup(_), NewVersion::Is(_)) => {
                    change.minor() >= step.to.as_deref().and_then(Minor::leading)
                }
                (UpdateTarget::Addon(_), NewVersion::Is(_)) => step.phase == Phase::Before || subject != "kube-proxy",
                _ => true,
            };
            let is_made = match step.phase {
                Phase::Before | Phase::After => goes_far_enough,
                Phase::Blocker => {
                    is_removed
                        && step
                            .rule
                            .and_then(rules::find)
                            .is_some_and(|it| it.blocks_upgrade() == Some(Part::NodeImages))
                }
                Phase::ControlPlane => false,
            };
            step.subject != subject || !is_made
        });
    }
    plan.decide();
}

impl Review {
    pub(crate) fn decide(&mut self, plan: Option<&Plan>) {
        let has = |outcome, readiness| {
            self.results.iter().any(|it| it.outcome == outcome) || plan.is_some_and(|it| it.readiness == readiness)
        };
        self.state = if has(Outcome::Fail, Readiness::NotReady) {
            Approval::Refused
        } else if has(Outcome::Unknown, Readiness::Unknown) {
            Approval::Unknown
        } else {
            Approval::Allowed
        };
    }

    /// The verdict, and then the reasons for it.
    pub fn describe(&self, plan: Option<&Plan>) -> String {
        let is_reason = |it: &&Remark| self.state == Approval::Allowed || it.outcome <= Outcome::Unknown;
        let remarks = self.results.iter().filter(is_reason).map(|it| format!(" {}: {}", it.subject, it.message));
        let of_plan = plan
            .and_then(|plan| Some(format!(" The cluster's plan says {}: {}.", plan.readiness, plan.first_reason()?)));
        format!("The change {}.{}", self.state, remarks.chain(of_plan).collect::<String>())
    }
}

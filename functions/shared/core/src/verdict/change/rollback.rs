//! Whether EKS would take the control plane back one minor.

use jiff::SignedDuration;

use super::{Change, Effect, Ruling, unoffered, unread};
use crate::inventory::Inventory;
use crate::snapshot::{SourceName, State, UpdateTarget};
use crate::{Minor, Outcome, PoolId, text};

/// From the end of the upgrade. Only its start is known, so this errs towards refusing.
const WINDOW: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(super) fn judge(inventory: &Inventory, from: Minor, to: Minor, change: &Change, all: &[Change]) -> Ruling {
    if let Some(why) = obstacle(inventory, to, change, all) {
        return (Outcome::Fail, format!("EKS would refuse to go back from {from} to {to}: {why}."));
    }
    let needed = [SourceName::Updates, SourceName::Insights, SourceName::Nodes, SourceName::Nodegroups];
    let doubt = needed.into_iter().find(|source| *inventory.snapshot.state(*source) != State::Ok).map(unread);
    doubt
        .or_else(|| unoffered(inventory, to))
        .unwrap_or((Outcome::Pass, format!("It can still go back from {from} to {to}.")))
}

fn obstacle(inventory: &Inventory, to: Minor, change: &Change, all: &[Change]) -> Option<String> {
    let Inventory { snapshot, cluster, now, .. } = inventory;
    let newest = snapshot.updates.data.get(&UpdateTarget::Cluster).and_then(|log| log.newest_finished.as_ref());
    let is_recent = inventory.upgraded_at().is_some_and(|at| now.duration_since(at) < WINDOW)
        && newest.is_none_or(|update| update.kind != "VersionRollback" || update.status != "Successful");
    let is_extended = inventory.calendar(to).and_then(|entry| entry.standard_ends).is_some_and(|end| end <= *now);
    let blocks = |it: &&crate::snapshot::Insight| {
        it.category == "ROLLBACK_READINESS" && (it.status.is("ERROR") || it.status.is("UNKNOWN"))
    };
    let goes_too = |name: &String| {
        let mut own = all.iter().filter(|it| it.of == UpdateTarget::Nodegroup(name.clone()));
        own.any(|it| it.effect == Effect::Deletes || it.minor().is_some_and(|minor| minor <= to))
    };
    let ahead = inventory.pools.iter().filter(|pool| pool.minors().iter().any(|minor| *minor > to)).find(|pool| {
        match &pool.id {
            PoolId::Auto(_) => false,
            PoolId::Nodegroup(name) => !goes_too(name),
            _ => true,
        }
    });
    if !is_recent && snapshot.updates.state == State::Ok {
        Some("it was not upgraded in the last 7 days".into())
    } else if !cluster.status.is("ACTIVE") {
        Some(format!("it is {}", cluster.status))
    } else if is_extended && cluster.upgrade_policy.as_deref() == Some("STANDARD") {
        Some(format!("{to} is in extended support, so the upgrade policy must first be EXTENDED"))
    } else if let Some(insight) = snapshot.insights.data.iter().find(blocks).filter(|_| !change.is_forced) {
        Some(format!("the insight \"{}\" is {}", text::clip(&insight.name, 200), insight.status))
    } else {
        ahead.map(|pool| format!("{} must go back first", pool.id))
    }
}

use super::prelude::*;
use crate::rules::drain::{self, Holders};
use crate::snapshot::{State, Update, UpdateLog, UpdateTarget};

const REMEMBERED: SignedDuration = days(7);

pub(super) static RULE: Rule = Rule {
    id: super::UPDATE_FAILED,
    manual: Manual {
        summary: "The newest update failed, or one is overdue",
        severity: "warning",
        grace: "none",
        what: "The newest update of the cluster or of a node group failed within the last 7 days, or one has run for \
               more than 2 hours (24 for a node group or a rollback). An add-on is named only for an overdue update: \
               `addon-unhealthy` reports a failed one. `scan` reads the updates of what trails, is updating or is \
               degraded, and all of them with `--updates`, `--strict`, a plan or a gate.",
        why: "After a failed update the status goes back to `ACTIVE`, so it is easy to believe that it worked.",
        fix: "Read the update's errors, remove the cause and start it again. For a node group the usual cause is a \
              PodDisruptionBudget that lets no pod go.",
        references: &["https://docs.aws.amazon.com/eks/latest/APIReference/API_Update.html"],
    },
    subjects: Subjects::Other("`cluster`, the pool or the add-on"),
    scope: Scope::Eks,
    rests_on: &[SourceName::Updates, SourceName::Nodegroups, SourceName::Addons],
    in_plan: InPlan::Blocks(Part::Updates),
    in_gate: InGate::Health,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let logs = inventory.snapshot.updates.data.iter();
    let verdicts = logs.map(|(target, log)| judge(inventory, target, log).about(target.subject()));
    let none = match inventory.snapshot.updates.state {
        State::Ok => "The cluster has had no updates.",
        _ => "Nothing trails, is updating or is degraded, so the updates were not needed.",
    };
    or_none(verdicts.collect(), inventory, SourceName::Updates, none)
}

fn judge(inventory: &Inventory, target: &UpdateTarget, log: &UpdateLog) -> Answer {
    let now = inventory.now;
    let age = |update: &Update| now.duration_since(update.created_at);
    let describe = |update: &Update| inventory.shell().describe_update(target).flag("--update-id", &update.id);
    let title = |update: &Update| {
        let to = update.version.map(|minor| format!(" to {minor}")).unwrap_or_default();
        format!(
            "The {}{to} of {}",
            update.kind,
            if *target == UpdateTarget::Cluster { "the cluster".into() } else { target.to_string() }
        )
    };
    let failed = recent_failure(inventory, log).filter(|_| !matches!(target, UpdateTarget::Addon(_)));
    if let Some(update) = failed {
        let errors = if update.errors.is_empty() { String::new() } else { format!(": {}", issues(&update.errors)) };
        let message = format!(
            "{}, started on {}, failed{errors}. What it should have changed is unchanged, or half done.",
            title(update),
            text::date(update.created_at)
        );
        let again = Fix::advice("Remove the cause and start the update again. Its errors:").inspect(describe(update));
        let answer = match eviction_holders(inventory, target, update) {
            Some(Holders { sentence, fix, .. }) => {
                Answer::fail(Warning, format!("{message} {sentence} See drain-blocked."), fix.then(again))
            }
            None => Answer::fail(Warning, message, again),
        };
        // For the control plane, the plan's own step is to try again.
        return if *target == UpdateTarget::Cluster { answer.outside_plan() } else { answer };
    }
    // What is remembered as running may have ended while the updates could not be read.
    if inventory.snapshot.updates.state.failure().is_some() {
        return inventory.unknown(SourceName::Updates);
    }
    // The updates of a part are read only when its listing names it.
    let listing = match target {
        UpdateTarget::Cluster => None,
        UpdateTarget::Nodegroup(_) => Some((SourceName::Nodegroups, &inventory.snapshot.nodegroups.state)),
        UpdateTarget::Addon(_) => Some((SourceName::Addons, &inventory.snapshot.addons.state)),
    };
    if let Some((source, State::Failed(_))) = listing {
        return inventory.unknown(source);
    }
    match log.running.iter().find(|update| now >= update.overdue_at(target)) {
        Some(update) => {
            let allowed = text::span(update.overdue_at(target).duration_since(update.created_at));
            Answer::fail(
                Warning,
                format!("{} has run for {}, and should end within {allowed}. It blocks other updates.", title(update), text::span(age(update))),
                Fix::new("Look for what holds it up, such as pods that cannot be evicted. If nothing does, open a support case.")
                    .inspect(describe(update)),
            )
        }
        None if log.has_unread || (inventory.snapshot.updates.state != State::Ok && log.read_at.is_none()) => {
            let answer = inventory.unread(SourceName::Updates, "The update history was not read in full.");
            // Each check of an installation reads some more.
            if log.has_unread && !inventory.snapshot.is_from_files { answer.may_pass() } else { answer }
        }
        None => Answer::pass("Its newest update has not failed in the last 7 days, and none is overdue."),
    }
}

pub(super) fn has_failed_group(inventory: &Inventory) -> bool {
    let mut logs = inventory.snapshot.updates.data.iter();
    logs.any(|(target, log)| matches!(target, UpdateTarget::Nodegroup(_)) && recent_failure(inventory, log).is_some())
}

fn recent_failure<'a>(inventory: &Inventory, log: &'a UpdateLog) -> Option<&'a Update> {
    log.newest().filter(|it| it.has_failed() && inventory.now.duration_since(it.created_at) <= REMEMBERED)
}

fn eviction_holders(inventory: &Inventory, target: &UpdateTarget, update: &Update) -> Option<Holders> {
    if update.errors.iter().all(|error| error.code != "PodEvictionFailure") {
        return None;
    }
    drain::holders(
        inventory,
        &drain::obstacles(inventory),
        inventory.pools.iter().find(|pool| pool.id.to_string() == target.subject())?,
    )
}

//! What must be repaired before a hop, as opposed to moved.

use super::{Hop, Phase, Step};
use crate::fix::{Command, Fix};
use crate::inventory::Inventory;
use crate::inventory::pools::Pool;
use crate::rules::Part;
use crate::snapshot::{Insight, Provider, State, UpdateTarget};
use crate::{Minor, Outcome, Verdict, fix::remedy, rules};

/// A missing minor counts only when the catalogue is whole and ends before it.
pub(super) fn is_offered(inventory: &Inventory, minor: Minor) -> bool {
    let catalogue = &inventory.snapshot.version_catalogue;
    // A saved catalogue of one entry was filtered to the cluster's own minor.
    catalogue.state != State::Ok || catalogue.data.len() < 2 || catalogue.data.iter().any(|entry| entry.minor >= minor)
}

pub(super) fn not_offered(inventory: &Inventory, from: Minor) -> Hop {
    let list = inventory.shell().regional(Command::new("aws eks describe-cluster-versions"));
    let fix = Fix::new("Wait for it. To see what EKS offers:").inspect(list);
    let to = from.next();
    let steps = vec![Step::new(Phase::Blocker, "cluster", format!("EKS does not offer {to}."), fix)];
    Hop { from, to, steps, notes: Vec::new() }
}

/// `results` are those of the rules with a say, and count for the first hop alone.
pub(super) fn find(inventory: &Inventory, results: &[Verdict], to: Minor, is_first_hop: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    if is_first_hop {
        steps.extend(inventory.updating().iter().map(|target| wait_for(inventory, target)));
        let part = |result: &Verdict| rules::find(result.rule)?.blocks_upgrade();
        let mut blocking: Vec<_> =
            results.iter().filter(|it| it.outcome == Outcome::Fail && part(it).is_some()).collect();
        blocking.sort_by_key(|result| part(result));
        steps.extend(blocking.into_iter().cloned().map(blocker));
    }
    let failing = insights_about(inventory, to, is_first_hop).filter(|insight| insight.status.is("ERROR"));
    let standing = failing.filter(|insight| !rules::is_out_of_date(inventory, insight));
    steps.extend(standing.map(|insight| {
        blocker(Verdict { rule: rules::INSIGHT_FAILING.id, ..rules::judge_insight(inventory, insight) })
    }));
    steps
}

fn wait_for(inventory: &Inventory, target: &UpdateTarget) -> Step {
    let shell = &inventory.shell();
    let (what, wait) = match target {
        UpdateTarget::Cluster => ("the cluster".to_owned(), shell.eks_named("wait cluster-active")),
        UpdateTarget::Nodegroup(name) => {
            (target.subject(), shell.eks("wait nodegroup-active").flag("--nodegroup-name", name))
        }
        UpdateTarget::Addon(name) => (target.subject(), shell.eks("wait addon-active").flag("--addon-name", name)),
    };
    Step::new(
        Phase::Blocker,
        target.subject(),
        format!("Wait until EKS has finished with {what}."),
        Fix::default().inspect(wait),
    )
}

fn blocker(verdict: Verdict) -> Step {
    let rule = Some(verdict.rule);
    Step { rule, ..Step::new(Phase::Blocker, verdict.subject, verdict.message, verdict.fix.unwrap_or_default()) }
}

/// None when their rule is off.
pub(super) fn insights_about<'a>(
    inventory: &Inventory<'a>,
    to: Minor,
    is_first_hop: bool,
) -> impl Iterator<Item = &'a Insight> {
    let is_enabled = inventory.policy.is_enabled(rules::INSIGHT_FAILING.id, Provider::Eks);
    inventory.snapshot.insights.data.iter().filter(move |insight| {
        let is_about_this_hop =
            insight.kubernetes_version == Some(to) || (is_first_hop && insight.kubernetes_version < Some(to));
        is_enabled && insight.category == "UPGRADE_READINESS" && is_about_this_hop
    })
}

/// Whether the first hop's blockers put a new node group in the place of this one.
pub(super) fn replaces(inventory: &Inventory, pool: &Pool) -> bool {
    let mut image_rules = rules::ALL.iter().filter(|rule| rule.blocks_upgrade() == Some(Part::NodeImages));
    inventory.snapshot.provider == Provider::Eks
        && remedy::pool::is_tied_to_amazon_linux_2(pool)
        && image_rules.any(|rule| inventory.policy.is_enabled(rule.id, Provider::Eks))
}

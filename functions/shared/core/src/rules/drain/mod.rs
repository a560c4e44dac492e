//! What would stop a drain, and which pools it holds.

mod budgets;
mod karpenter;
mod tolerations;

use std::collections::BTreeSet;

use crate::fix::Fix;
use crate::inventory::Inventory;
use crate::inventory::pools::Pool;
use crate::rules::Answer;
use crate::{PoolId, text};

/// What is known of one subject of `drain-blocked`.
pub(crate) enum Drain {
    Blocked(Obstacle),
    Other(Answer),
}

#[derive(Default)]
pub(crate) struct Obstacle {
    /// To finish the sentence "It is held by".
    pub(crate) name: String,
    pub(crate) message: String,
    pub(crate) fix: Fix,
    /// It goes away by itself once its pods are ready.
    pub(crate) may_pass: bool,
    /// A budget's own status shows it.
    pub(crate) by_status: bool,
    /// The pools that it was seen to hold.
    pub(crate) pools: BTreeSet<PoolId>,
    /// It is a budget, whose pods may be on any node that was not looked at.
    pub(crate) is_budget: bool,
    /// It stops a drain only when the scheduler happens to choose that node.
    pub(crate) is_chance: bool,
}

pub(crate) fn find(inventory: &Inventory) -> Vec<(String, Drain)> {
    budgets::judge(inventory)
        .into_iter()
        .chain(karpenter::judge(inventory))
        .chain(tolerations::judge(inventory))
        .collect()
}

fn pool_of(inventory: &Inventory, node: Option<&String>) -> Option<PoolId> {
    inventory.node(node?)?.pool.clone()
}

/// Why a pool does not move.
pub(crate) struct Holders {
    pub(crate) sentence: String,
    /// For the first of them.
    pub(crate) fix: Fix,
    /// Otherwise they only may hold it.
    pub(crate) is_certain: bool,
}

pub(crate) fn obstacles(inventory: &Inventory) -> Vec<Obstacle> {
    let blocked = |(_, drain)| if let Drain::Blocked(obstacle) = drain { Some(obstacle) } else { None };
    find(inventory).into_iter().filter_map(blocked).collect()
}

pub(crate) fn holders(inventory: &Inventory, obstacles: &[Obstacle], pool: &Pool) -> Option<Holders> {
    let class = inventory.node_class(&pool.id).filter(|class| class.ready == Some(false)).map(|class| {
        (
            format!("the EC2NodeClass {}, which is not ready", class.name),
            crate::fix::remedy::karpenter::repair(inventory, class),
        )
    });
    let named = |obstacle: &Obstacle| (obstacle.name.clone(), obstacle.fix.clone());
    let seen = obstacles.iter().filter(|obstacle| obstacle.pools.contains(&pool.id));
    let mut found: Vec<_> = class.into_iter().chain(seen.take(100).map(named)).collect();

    let looked_at = &inventory.snapshot.pods.data.nodes;
    let trailing: Vec<_> = inventory.trailing_nodes(pool).collect();
    let is_all_seen = !trailing.is_empty() && trailing.iter().all(|node| looked_at.contains(&node.name));
    let is_certain = !found.is_empty();
    if !is_certain && !is_all_seen && pool.id != PoolId::Fargate {
        found.extend(obstacles.iter().filter(|it| it.is_budget && !it.may_pass).take(100).map(named));
    }
    if !is_certain && pool.is_managed() && super::update_failed::has_failed_group(inventory) {
        found.extend(obstacles.iter().filter(|it| it.is_chance).take(100).map(named));
    }
    let names = found.iter().map(|(name, _)| name);
    let sentence = match is_certain {
        true => format!("It is held by {}.", text::some_of(names, 3)),
        false => format!("It may be held by {}.", text::one_of(names, 3)),
    };
    Some(Holders { sentence, fix: found.into_iter().next()?.1, is_certain })
}

use std::cell::LazyCell;

use super::{drain, prelude::*};
use crate::snapshot::State;

pub(super) static RULE: Rule = Rule {
    id: "node-stuck",
    manual: Manual {
        summary: "A node has been in deletion for an hour",
        severity: "warning",
        grace: "none",
        what: "A node of the pool has had a deletion timestamp for an hour or more. The finding gives its finalizers, the \
               pods that are still on it and the budgets that may hold them.",
        why: "Karpenter counts such a node against the pool's disruption budget, so a single one can stop all replacement. \
              Its instance is still paid for.",
        fix: "Free what holds the drain. Removing the finalizer leaves the instance running, with nothing to end it.",
        references: &["https://karpenter.sh/docs/concepts/disruption/"],
    },
    subjects: Subjects::Pools,
    scope: Scope::AnyCluster,
    rests_on: &[SourceName::Nodes],
    in_plan: InPlan::Blocks(Part::Nodes),
    in_gate: InGate::Health,
    roles: &[Quotes],
    check: |inventory| {
        let obstacles = LazyCell::new(|| drain::obstacles(inventory));
        let holders = |pool: &Pool| drain::holders(inventory, &obstacles, pool);
        let verdicts = inventory.pools.iter().map(|pool| judge(inventory, pool, holders).about(&pool.id));
        or_none(verdicts.collect(), inventory, SourceName::Nodes, "The cluster has no nodes.")
    },
};

fn judge(inventory: &Inventory, pool: &Pool, holders: impl Fn(&Pool) -> Option<drain::Holders>) -> Answer {
    let stuck: Vec<_> = pool.nodes.iter().filter(|node| compute::is_stuck(node, inventory.now)).collect();
    let oldest = stuck.iter().filter_map(|node| Some((node, node.deletion.as_ref()?))).min_by_key(|(_, it)| it.since);
    let Some((node, deletion)) = oldest else {
        return if inventory.snapshot.nodes.state != State::Ok {
            inventory.unknown(SourceName::Nodes)
        } else if pool.nodes.iter().any(|node| node.deleting && node.deletion.is_none()) {
            Answer::unknown("A node is in deletion, and the snapshot does not say since when.")
                .settled_by("Scan it again.")
        } else {
            Answer::pass("No node has been in deletion for an hour.").certain(true)
        };
    };
    let mut message = format!(
        "{} has {} stuck in deletion. {} has been so since {}",
        pool.id,
        text::count(stuck.len(), "node"),
        node.name,
        deletion.since.strftime("%Y-%m-%d %H:%M UTC")
    );
    if !deletion.finalizers.is_empty() {
        message += &format!(", under the finalizer {}", text::some_of(&deletion.finalizers, 3));
    }
    let holders = holders(pool);
    message += &holders.as_ref().map_or(".".to_owned(), |holders| format!(". {}", holders.sentence));
    let kubectl = || inventory.shell().kubectl();
    let look = Fix::advice(
        "Free the pods that cannot be evicted, or repair the controller that owns the finalizer. Do not remove that by \
         hand, or the instance may run on. To see the node and its pods:",
    );
    let fix =
        holders.map(|it| it.fix).unwrap_or_default().then(look.inspect(kubectl().flag("describe node", &node.name)));
    Answer::fail(Warning, message, fix).shown_by(ObjectName::new("Node", "", &node.name))
}

//! What an eviction would meet under each PodDisruptionBudget.

use std::collections::{BTreeMap, BTreeSet};

use super::{Drain, Obstacle, pool_of};
use crate::fix::Fix;
use crate::inventory::Inventory;
use crate::inventory::drains::{by_namespace, has_rival};
use crate::snapshot::{Budget, BudgetStatus, Pod, SourceName};
use crate::{inventory::compute, rules::Answer, text};

const HANGS: &str = "A drain of their nodes hangs, and a node group's update fails.";

pub(super) fn judge(inventory: &Inventory) -> Vec<(String, Drain)> {
    let mut pods = BTreeMap::<_, Vec<_>>::new();
    inventory.snapshot.pods.data.items.iter().for_each(|pod| pods.entry(pod.namespace.as_str()).or_default().push(pod));
    let mut drains = Vec::new();
    for (namespace, neighbours) in by_namespace(&inventory.snapshot.budgets.data) {
        for budget in &neighbours {
            let (own, others): (Vec<_>, Vec<_>) =
                pods.get(namespace).into_iter().flatten().copied().partition(|pod| budget.selects(pod));
            let case = Case {
                inventory,
                budget,
                neighbours: &neighbours,
                has_pods: !own.is_empty(),
                has_standby: others.iter().any(|pod| budget.has_owner_of(pod)),
                pods: own.into_iter().filter(|pod| !pod.stays).collect(),
            };
            let drain = case.judge();
            drains.push((format!("pdb/{namespace}/{}", budget.name), drain));
        }
    }
    drains
}

struct Case<'a> {
    inventory: &'a Inventory<'a>,
    budget: &'a Budget,
    /// The budgets of its namespace, itself included.
    neighbours: &'a [&'a Budget],
    /// Those of its running pods that were kept, and that a drain evicts.
    pods: Vec<&'a Pod>,
    /// Some running pod of its own was kept.
    has_pods: bool,
    /// Its owner has a running pod that it does not select.
    has_standby: bool,
}

impl Case<'_> {
    fn judge(&self) -> Drain {
        let Self { inventory, budget, .. } = self;
        if compute::has_no_instances(inventory.snapshot) {
            return Drain::Other(Answer::not_applicable("The cluster has no nodes to drain.").idle(true));
        }
        if let Some(obstacle) = self.shared_pod() {
            return Drain::Blocked(obstacle);
        }
        let Some(status) = budget.status else {
            return Drain::Other(
                Answer::unknown("The budget's manifest has no status.")
                    .settled_by("Save the budget from the cluster, in place of its manifest."),
            );
        };
        let has_seen_pods = inventory.snapshot.pods.data.namespaces.contains(&budget.namespace);
        let may_have_none = budget.has_no_healthy_pod() || status.sync_failed;
        let has_no_running_pod =
            if may_have_none { has_seen_pods && !self.has_pods } else { status.healthy == 0 && status.expected == 0 };
        if has_no_running_pod {
            return Drain::Other(Answer::pass("It has no running pod, so it holds no node.").idle(true));
        }
        if has_seen_pods && self.has_pods && self.pods.is_empty() {
            return Drain::Other(Answer::pass("Its pods are a DaemonSet's or run on Fargate, so no drain meets it."));
        }
        let frees_all = budget.has_no_healthy_pod() && budget.frees_unready_pods;
        let fails_over = budget.fails_over() && status.healthy > 0;
        if fails_over {
            if let Some(obstacle) = self.stuck_primary(has_seen_pods) {
                return Drain::Blocked(obstacle);
            }
        } else if status.allowed == 0 && !frees_all {
            return Drain::Blocked(self.exhausted(status));
        }
        Drain::Other(if !has_seen_pods && has_rival(budget, self.neighbours) {
            inventory.unknown(SourceName::Pods).after("Another budget may select the same pods.").by_status(!fails_over)
        } else if fails_over {
            Answer::pass("Its operator fails over when the primary's node is cordoned.")
        } else if frees_all {
            Answer::pass("None of its pods is ready, and it lets unready pods go.").idle(true)
        } else {
            Answer::pass(format!("It allows {}.", text::count(status.allowed, "eviction")))
        })
    }

    fn stuck_primary(&self, has_seen_pods: bool) -> Option<Obstacle> {
        let owner = self.budget.owner.as_ref()?;
        let mut draining = self.inventory.snapshot.nodes.data.iter().filter(|node| node.cordoned || node.deleting);
        let (why, advice) = if has_seen_pods && self.has_pods && !self.has_standby {
            ("has no standby to fail over to", format!("Give the {owner} a second instance."))
        } else if draining.any(|node| self.pods.iter().any(|pod| pod.node.as_ref() == Some(&node.name))) {
            ("is still on a node that is being drained", format!("Find out why the {owner} does not fail over."))
        } else {
            return None;
        };
        let resource = format!("{}.{}/{}", owner.kind.to_lowercase(), owner.group, owner.name);
        let describe = self.inventory.shell().kubectl().flag("-n", &self.budget.namespace).flag("describe", resource);
        let message = format!("{} holds a primary that {why}. {HANGS}", self.title());
        Some(self.obstacle(message, Fix::advice(format!("{advice} To see it:")).inspect(describe), &self.pods))
    }

    /// The API server refuses to evict a pod that has two budgets, however generous both are.
    fn shared_pod(&self) -> Option<Obstacle> {
        let rivals = |pod: &Pod| {
            let others = self.neighbours.iter().filter(|it| it.name != self.budget.name && it.selects(pod));
            others.map(|budget| budget.name.as_str()).collect::<Vec<_>>()
        };
        let shared: Vec<_> = self.pods.iter().copied().filter(|pod| !rivals(pod).is_empty()).collect();
        let (owner, rivals) = shared.first().map(|pod| (&pod.owner, text::some_of(rivals(pod), 2)))?;
        let message = format!(
            "{} and {rivals} both select the pods of {owner}. Kubernetes evicts no pod that has two budgets, so a drain \
             of their nodes fails.",
            self.title()
        );
        let list = self.inventory.shell().kubectl().flag("-n", &self.budget.namespace).words("get pdb -o yaml");
        let advice = match &self.budget.owner {
            Some(owner) => format!("The {owner} controls this one, so narrow or delete the other."),
            None => "Narrow a selector, or delete the budget that is left over. Leave one that has an owner alone."
                .to_owned(),
        };
        Some(self.obstacle(message, Fix::advice(format!("{advice} To compare them:")).inspect(list), &shared))
    }

    fn exhausted(&self, BudgetStatus { expected, healthy, sync_failed, .. }: BudgetStatus) -> Obstacle {
        let (limit, enough) = (&self.budget.limit, enough_pods(&self.budget.limit));
        let loosen = "change the budget to maxUnavailable: 1 if the workload can be without a pod for a moment";
        let is_uncounted = sync_failed || expected == 0;
        let may_pass = !is_uncounted && healthy < expected && enough.is_some_and(|enough| enough <= expected);
        let (why, advice) = match enough {
            _ if is_uncounted => (
                "can never allow an eviction, since Kubernetes cannot tell how many pods it should have".to_owned(),
                "Give it minAvailable as a whole number below its count of pods, or keep it off Jobs and bare pods.".to_owned(),
            ),
            _ if may_pass => (
                format!("allows no eviction with {healthy} of its {} ready", text::count(expected, "pod")),
                "Repair the pods that are not ready. With unhealthyPodEvictionPolicy: AlwaysAllow, a drain may take those."
                    .to_owned(),
            ),
            Some(enough) => (
                format!("can never allow an eviction: with {limit} it needs every pod, and has {healthy}"),
                format!("Run at least {} replicas, or {loosen}.", enough.max(expected.saturating_add(1))),
            ),
            None => (
                format!("can never allow an eviction: with {limit} it needs every pod, however many there are"),
                format!("More replicas do not help, so {loosen}."),
            ),
        };
        let advice = match &self.budget.owner {
            Some(owner) if may_pass => format!("Repair the pods of the {owner} that are not ready."),
            Some(owner) => format!(
                "The {owner} controls the budget, and would undo an edit. Change its replicas or its own setting for the \
                 budget, or follow its operator's way to drain a node."
            ),
            None => advice,
        };
        let describe = self.inventory.shell().kubectl().flag("-n", &self.budget.namespace);
        let fix = Fix::advice(format!("{advice} To see it:")).inspect(describe.flag("describe pdb", &self.budget.name));
        let message = format!("{} {why}. {HANGS}", self.title());
        Obstacle { may_pass, by_status: true, ..self.obstacle(message, fix, &self.pods) }
    }

    fn title(&self) -> String {
        format!("The budget {}/{}", self.budget.namespace, self.budget.name)
    }

    fn obstacle(&self, message: String, fix: Fix, pods: &[&Pod]) -> Obstacle {
        let pools: BTreeSet<_> = pods.iter().filter_map(|pod| pool_of(self.inventory, pod.node.as_ref())).collect();
        let name = format!("the budget {}/{}", self.budget.namespace, self.budget.name);
        Obstacle { name, message, fix, pools, is_budget: true, ..Obstacle::default() }
    }
}

/// The fewest ready pods with which such a limit allows an eviction. `None` if no number does.
fn enough_pods(limit: &str) -> Option<u32> {
    let Some((field, value)) = limit.split_once(' ') else { return Some(1) };
    let percentage = value.strip_suffix('%');
    let number: u32 = percentage.unwrap_or(value).parse().ok()?;
    match (field, percentage) {
        ("minAvailable", None) => number.checked_add(1),
        ("minAvailable", Some(_)) => (number < 100).then(|| 100_u32.div_ceil(100 - number)),
        _ => (number > 0).then_some(1),
    }
}

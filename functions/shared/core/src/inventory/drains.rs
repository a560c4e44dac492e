//! Which pods are worth listing. A large cluster has a hundred thousand, and nearly none can hold up a drain.

use std::collections::{BTreeMap, BTreeSet};

use crate::snapshot::{Budget, Node, Pod};
use crate::{Minor, PoolId, Snapshot};

const MOST_NODES_OF_A_POOL: usize = 3;
const MOST_NODES: usize = 12;

pub struct PodSearch<'a> {
    budgets: BTreeMap<&'a str, Vec<&'a Budget>>,
    /// Where the budgets alone do not tell what an eviction would meet. Those where they tell least come first.
    pub namespaces: Vec<&'a str>,
    /// A few that trail the control plane.
    pub nodes: BTreeSet<&'a str>,
}

pub(crate) fn by_namespace(budgets: &[Budget]) -> BTreeMap<&str, Vec<&Budget>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    budgets.iter().for_each(|budget| grouped.entry(budget.namespace.as_str()).or_default().push(budget));
    grouped
}

pub(crate) fn has_rival(budget: &Budget, neighbours: &[&Budget]) -> bool {
    neighbours.iter().any(|other| other.name != budget.name && budget.may_share_pods(other))
}

impl<'a> PodSearch<'a> {
    pub fn new(budgets: &'a [Budget], nodes: &'a [Node], control_plane: Option<Minor>) -> Self {
        let budgets = by_namespace(budgets);
        let is_unclear = |all: &[&Budget]| all.iter().any(|it| it.has_no_healthy_pod() || has_rival(it, all));
        let is_held = |all: &[&Budget]| all.iter().any(|it| it.is_exhausted());
        let has_drains = nodes.iter().any(|node| node.pool != Some(PoolId::Fargate));
        let mut wanted: Vec<_> =
            budgets.iter().filter(|(_, all)| has_drains && (is_unclear(all) || is_held(all))).collect();
        wanted.sort_by_cached_key(|(_, all)| !is_unclear(all));
        let namespaces = wanted.into_iter().map(|(namespace, _)| *namespace).collect();

        let can_be_held = |node: &Node| match node.pool {
            Some(PoolId::Karpenter(_) | PoolId::Auto(_)) => true,
            Some(PoolId::Fargate) => false,
            _ => !budgets.is_empty(),
        };
        let mut trailing: Vec<_> = nodes.iter().filter(|it| it.trails(control_plane) && can_be_held(it)).collect();
        // A drain that is stuck has left its node cordoned. The order is stable, so that a finding does not come and go.
        trailing.sort_by_key(|node| (!node.deleting, !node.cordoned, node.created_at, &node.name));
        let mut taken = BTreeMap::<_, usize>::new();
        trailing.retain(|node| {
            *taken.entry(&node.pool).and_modify(|count| *count += 1).or_insert(1) <= MOST_NODES_OF_A_POOL
        });
        let nodes = trailing.into_iter().take(MOST_NODES).map(|node| node.name.as_str()).collect();
        Self { budgets, namespaces, nodes }
    }

    pub fn of(snapshot: &'a Snapshot) -> Self {
        let control_plane = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
        Self::new(&snapshot.budgets.data, &snapshot.nodes.data, control_plane)
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty() && self.nodes.is_empty()
    }

    /// The pod, with only the labels that a budget asks about, if it could hold up a drain.
    pub fn keep(&self, mut pod: Pod) -> Option<Pod> {
        let neighbours = self.budgets.get(pod.namespace.as_str()).map_or(&[][..], Vec::as_slice);
        let budgets: Vec<_> = neighbours.iter().filter(|budget| budget.selects(&pod)).collect();
        pod.node.take_if(|node| !self.nodes.contains(node.as_str()));
        pod.protected_until.take_if(|_| pod.node.is_none() || pod.stays);
        let holds_its_node = pod.node.is_some() && !pod.stays && (pod.protected_until.is_some() || !budgets.is_empty());
        let matters = holds_its_node
            || budgets.len() > 1
            || budgets.iter().any(|budget| budget.is_exhausted())
            || neighbours.iter().any(|budget| budget.fails_over() && budget.has_owner_of(&pod));
        let terms = || neighbours.iter().flat_map(|budget| budget.selector.iter().flatten());
        matters.then(|| {
            pod.labels.retain(|key, _| terms().any(|term| term.key == *key));
            pod
        })
    }
}

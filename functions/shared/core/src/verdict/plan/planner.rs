//! Walks a copy of the cluster through each hop, and writes down every move.

use jiff::Timestamp;

use super::controller_moves::PlannedController;
use super::{Hop, Phase, Plan, Readiness, Step, addon_moves::PlannedAddon, blockers, caveats, doubts, notes};
use crate::fix::Fix;
use crate::inventory::Inventory;
use crate::inventory::pools::Pool;
use crate::model::skew::Skew;
use crate::rules::{self, InPlan, Rule};
use crate::snapshot::Provider;
use crate::verdict::decision::Decision;
use crate::verdict::evaluate::results_of;
use crate::{History, Minor, Policy, PoolId, Reservations, Snapshot, Verdict, fix::remedy, text};

/// Far more than any cluster has to go, so a longer plan means a mistyped target.
const MOST_HOPS: i32 = 20;

pub fn upgrade(snapshot: &Snapshot, policy: &Policy, history: &History, target: Minor, now: Timestamp) -> Plan {
    let snapshot = &*policy.without_skipped(snapshot);
    let mut inventory = Inventory::new(snapshot, policy, history, rules::lacking(snapshot, policy), now);
    inventory.is_planning = true;

    // No rule has a say where there is no hop to take.
    let without_hops = |is_there: bool, reason: String| {
        let (reservations, unchecked) = Reservations::of(&inventory, |_| false, [].iter());
        let readiness = match reservations.decide(!is_there) {
            Decision::Yes => Readiness::Arrived,
            Decision::No => Readiness::NotReady,
            Decision::Unknown => Readiness::Unknown,
        };
        Plan { target, readiness, reservations, hops: Vec::new(), caveats: vec![reason], unchecked }
    };
    let Some(current) = inventory.cluster.version else {
        return without_hops(true, "The control plane's version was not read.".to_owned());
    };
    match (inventory.cluster.dormant(), current.behind(target)) {
        (Some(reason), _) => without_hops(false, reason.to_owned()),
        (None, Some(1..=MOST_HOPS)) => with_hops(&inventory, current, target),
        (None, Some(..=0)) => {
            without_hops(true, format!("Its control plane is on {current}; the findings say what is left."))
        }
        (None, _) => without_hops(false, format!("No upgrade leads from {current} to {target}.")),
    }
}

fn with_hops<'a>(inventory: &'a Inventory<'a>, current: Minor, target: Minor) -> Plan {
    let has_say = |rule: &Rule| rule.in_plan != InPlan::None;
    let results = rules::ALL.iter().filter(|rule| has_say(rule)).flat_map(|rule| results_of(rule, inventory).1);
    let results: Vec<_> = results.filter(|result| !result.basis.outside_plan).collect();
    let planned = |pool| PlannedPool { pool, minors: Pool::minors(pool), is_replaced: false };
    let mut planner = Planner {
        pools: inventory.pools.iter().map(planned).collect(),
        addons: inventory.addons.iter().filter_map(|addon| PlannedAddon::new(inventory, addon)).collect(),
        controllers: PlannedController::all(inventory),
        inventory,
        results: &results,
        current,
        target,
    };
    let doubts = doubts::find(inventory, &planner.controllers, current.next());
    let (reservations, unchecked) = Reservations::of(inventory, has_say, results.iter().chain(&doubts));

    let mut hops = Vec::new();
    let mut from = current;
    while from < target {
        let offered = inventory.snapshot.provider != Provider::Eks || blockers::is_offered(inventory, from.next());
        hops.push(if offered { planner.hop(from) } else { blockers::not_offered(inventory, from) });
        from = if offered { from.next() } else { target };
    }
    hops.iter_mut().flat_map(|hop| &mut hop.steps).for_each(|step| step.team = inventory.team_of(&step.subject));
    let caveats = caveats::find(inventory, &hops);
    let mut plan = Plan { target, readiness: Readiness::Unknown, reservations, caveats, hops, unchecked };
    plan.decide();
    plan
}

struct Planner<'a> {
    inventory: &'a Inventory<'a>,
    /// Of the rules with a say.
    results: &'a [Verdict],
    pools: Vec<PlannedPool<'a>>,
    addons: Vec<PlannedAddon<'a>>,
    controllers: Vec<PlannedController<'a>>,
    current: Minor,
    target: Minor,
}

/// A pool with the minors that it runs at this point of the plan.
struct PlannedPool<'a> {
    pool: &'a Pool<'a>,
    minors: Vec<Minor>,
    /// An earlier step has put a new group in its place.
    is_replaced: bool,
}

impl Planner<'_> {
    fn hop(&mut self, from: Minor) -> Hop {
        let (inventory, to) = (self.inventory, from.next());
        let mut steps = blockers::find(inventory, self.results, to, from == self.current);
        for pool in &mut self.pools {
            if from == self.current && blockers::replaces(inventory, pool.pool) {
                (pool.is_replaced, pool.minors) = (true, vec![from]);
            }
            let outside = |minor: &&Minor| Skew::between(**minor, to).is_some_and(|skew| !skew.is_supported());
            if let Some(minor) = pool.minors.iter().find(outside).copied() {
                let why = format!("its {minor} would break the skew policy on {to}");
                steps.push(pool.move_to(inventory, Phase::Before, from, &why));
            } else if pool.must_be_level() && pool.minors.iter().any(|minor| *minor < from) {
                let why = "AWS wants it level with the control plane first";
                steps.push(pool.move_to(inventory, Phase::Before, from, why));
            }
        }
        steps.extend(self.addons.iter_mut().filter_map(|addon| addon.before(inventory, from)));
        steps.extend(
            self.controllers.iter_mut().filter_map(|controller| controller.before(inventory, from, self.target)),
        );
        let summary = format!("Upgrade the control plane to {to}, and wait for it to finish.");
        let replacement = notes::node_replacement(inventory);
        let caution = replacement
            .as_ref()
            .map(|_| Fix::new("Caution: this also has Karpenter replace its nodes, as the note says."));
        let fix = caution.unwrap_or_default().then(remedy::cluster::upgrade(inventory, to));
        steps.push(Step::new(Phase::ControlPlane, "cluster", summary, fix).to(to));
        steps.extend(self.addons.iter_mut().filter_map(|addon| addon.after(inventory, to)));
        steps.extend(self.controllers.iter_mut().filter_map(|controller| controller.after(inventory, to)));
        for pool in self.pools.iter_mut().filter(|pool| pool.minors.iter().any(|minor| *minor < to)) {
            let why = if to == self.target { "" } else { "AWS advises it before the next hop" };
            steps.push(pool.move_to(inventory, Phase::After, to, why));
        }
        // Stable, so it only lifts an add-on's blocker above the moves.
        steps.sort_by_key(|step| step.phase);
        let notes = replacement
            .into_iter()
            .chain(notes::on_hop(inventory, to))
            .chain(notes::stored_versions(inventory, &steps));
        let notes = notes.chain(self.controllers.iter().filter_map(|controller| controller.note(to)));
        Hop { from, to, steps, notes: notes.map(|note| text::one_line(&note)).collect() }
    }
}

impl PlannedPool<'_> {
    fn must_be_level(&self) -> bool {
        self.pool.is_managed() || self.pool.id == PoolId::Fargate
    }

    fn move_to(&mut self, inventory: &Inventory, phase: Phase, minor: Minor, why: &str) -> Step {
        let (id, was) = (&self.pool.id, text::some_of(self.minors.iter().map(ToString::to_string), 3));
        let (what, fix) = if self.is_replaced {
            (format!("the group that replaces {id}"), remedy::pool::upgrade_replacement(inventory, self.pool, minor))
        } else {
            (id.to_string(), remedy::pool::upgrade(inventory, self.pool, minor))
        };
        let summary = format!("Move {what} from {was} to {minor}{}{why}.", if why.is_empty() { "" } else { ": " });
        self.minors = vec![minor];
        self.is_replaced |= remedy::pool::cannot_reach(self.pool, minor);
        Step::new(phase, id, summary, fix).to(minor)
    }
}

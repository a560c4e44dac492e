//! When each controller must move.

use super::{Phase, Step};
use crate::inventory::Inventory;
use crate::inventory::compatibility::{Claim, Fit, Release};
use crate::inventory::controllers::Controller;
use crate::rules::Answer;
use crate::snapshot::Workload;
use crate::{Minor, Verdict, fix::remedy, rules};

const SAME_MINOR: &str = "it must have the cluster's minor";

/// An installation of a controller, with the release that it runs at this point of the plan.
pub(super) struct PlannedController<'a> {
    controller: &'a Controller<'a>,
    workload: &'a Workload,
    release: Release,
}

impl<'a> PlannedController<'a> {
    /// Those that the plan must look after: EKS's own move as add-ons.
    pub(super) fn all(inventory: &'a Inventory) -> Vec<Self> {
        if !inventory.policy.is_enabled(rules::CONTROLLER_INCOMPATIBLE.id, inventory.snapshot.provider) {
            return Vec::new();
        }
        let installations = |controller: &'a Controller<'a>| {
            let installs = controller.installations().into_iter();
            installs.filter_map(move |it| Some(Self { controller, workload: it.workload, release: it.release? }))
        };
        inventory.controllers.iter().filter(|controller| controller.addon.is_none()).flat_map(installations).collect()
    }

    pub(super) fn before(&mut self, inventory: &Inventory, from: Minor, target: Minor) -> Option<Step> {
        let (rows, to) = (&self.controller.rows, from.next());
        match (self.controller.project.claim, rows.fit(self.release, to)) {
            (Claim::SameMinor, _) if self.release.line.behind(from) > Some(1) => {
                Some(self.move_to(inventory, Phase::Before, Release::first_of(from), SAME_MINOR))
            }
            (Claim::Supported, Fit::TooOld(highest)) => {
                // The release that lasts longest, so that it need not move again.
                let ahead: Vec<_> =
                    std::iter::successors(Some(to), |it| Some(it.next())).take_while(|it| *it <= target).collect();
                let lasting = ahead.iter().rev().find_map(|last| rows.next_for(self.release, &[from, *last]));
                let fitting = lasting.or_else(|| rows.next_for(self.release, &[to]));
                let release = fitting.or_else(|| rows.newest_after(self.release, from))?;
                let why = format!("it is supported on no minor after {highest}");
                Some(self.move_to(inventory, Phase::Before, release, &why))
            }
            _ => None,
        }
    }

    pub(super) fn after(&mut self, inventory: &Inventory, to: Minor) -> Option<Step> {
        let must_follow = self.controller.project.claim == Claim::SameMinor && self.release.line.behind(to) > Some(0);
        must_follow.then(|| self.move_to(inventory, Phase::After, Release::first_of(to), SAME_MINOR))
    }

    pub(super) fn doubt(&self, to: Minor) -> Option<Verdict> {
        let Controller { project, rows, .. } = self.controller;
        // A release that is too old, with no later one in the table, gets no step.
        let is_in_doubt = match rows.fit(self.release, to) {
            Fit::NotInTable => true,
            Fit::TooOld(_) => rows.newest_after(self.release, to).is_none(),
            Fit::Fits | Fit::TooNew(_) => false,
        };
        (is_in_doubt && project.claim == Claim::Supported).then(|| {
            Answer::unknown(format!("The table does not show that {} {} runs on {to}.", project.name, self.release))
                .settled_by(format!("If {} says so, add the row under `controllers` in the config.", project.source))
                .of_rule(rules::CONTROLLER_INCOMPATIBLE.id, &project.name)
        })
    }

    /// For a hop on which the table gives no step, and no all-clear either.
    pub(super) fn note(&self, to: Minor) -> Option<String> {
        let Controller { project, rows, .. } = self.controller;
        let (name, release, source) = (&project.name, self.release, &project.source);
        match (project.claim, rows.fit(release, to)) {
            (Claim::Supported | Claim::Tested, Fit::NotInTable) => {
                Some(format!("Whether {name} {release} runs on {to} is not in the table. See {source}"))
            }
            (Claim::Tested, Fit::TooOld(highest)) => {
                let later = rows.next_for(release, &[to]).map(|later| format!(", and {later} on {to}"));
                Some(format!(
                    "{name} {release} is tested on no minor after {highest}{}. See {source}",
                    later.unwrap_or_default()
                ))
            }
            _ => None,
        }
    }

    fn move_to(&mut self, inventory: &Inventory, phase: Phase, release: Release, why: &str) -> Step {
        let (name, was) = (self.controller.name(), std::mem::replace(&mut self.release, release));
        let fix = remedy::controller::move_up(inventory, self.controller, self.workload, was, Some(release));
        let is_one_of_several = self.controller.installations().len() > 1;
        let place = if is_one_of_several { format!(" in {}", self.workload.namespace) } else { String::new() };
        Step::new(phase, name, format!("Move {name}{place} from {was} to {release}: {why}."), fix).to(release)
    }
}

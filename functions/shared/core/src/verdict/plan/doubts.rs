//! What the rules that the planner asks again could not tell about the first hop.

use super::{blockers, controller_moves::PlannedController};
use crate::inventory::Inventory;
use crate::inventory::addons::Mode;
use crate::rules::Answer;
use crate::snapshot::{Provider, SourceName};
use crate::{Minor, Outcome, Verdict, fix::remedy, rules};

pub(super) fn find(inventory: &Inventory, controllers: &[PlannedController], to: Minor) -> Vec<Verdict> {
    let mut doubts: Vec<_> = controllers.iter().filter_map(|controller| controller.doubt(to)).collect();
    if inventory.snapshot.provider == Provider::Eks {
        doubts.extend(offer(inventory, to));
        doubts.extend(catalogues(inventory, to));
        let insights = blockers::insights_about(inventory, to, true).map(|it| rules::judge_insight(inventory, it));
        doubts.extend(insights.filter(|result| result.outcome == Outcome::Unknown));
    }
    doubts.retain(|doubt| inventory.policy.is_enabled(doubt.rule, inventory.snapshot.provider));
    doubts
}

fn offer(inventory: &Inventory, to: Minor) -> Option<Verdict> {
    let is_listed = inventory.snapshot.version_catalogue.data.iter().any(|entry| entry.minor >= to);
    (!is_listed && blockers::is_offered(inventory, to)).then(|| {
        let answer = inventory.unknown(SourceName::VersionCatalogue).before(format!("EKS may not offer {to}."));
        answer.of_rule(rules::SUPPORT_ENDING.id, "cluster")
    })
}

fn catalogues(inventory: &Inventory, to: Minor) -> Vec<Verdict> {
    let in_use = inventory.addons.iter().filter(|addon| addon.out_of_use().is_none() && addon.mode != Mode::Unknown);
    let unlisted = in_use.filter(|addon| inventory.offers(addon.name, to).is_none());
    let answer = |name: &str| -> Answer {
        let answer = inventory.unknown(SourceName::AddonCatalogue).before(format!("{name} may have to move for {to}."));
        if inventory.snapshot.is_from_files { answer.settled_by(remedy::addon::SAVE_CATALOGUE) } else { answer }
    };
    unlisted.map(|addon| answer(addon.name).of_rule(rules::ADDON_INCOMPATIBLE.id, addon.name)).collect()
}

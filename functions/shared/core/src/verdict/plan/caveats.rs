//! What a plan cannot show, though its first hop may be ready.

use super::Hop;
use crate::{inventory::Inventory, snapshot::Provider, text};

pub(super) fn find(inventory: &Inventory, hops: &[Hop]) -> Vec<String> {
    let mut caveats = Vec::new();
    if inventory.snapshot.provider != Provider::Eks || inventory.snapshot.insights.complete().is_none() {
        caveats.push("Calls to APIs that a hop removes were not looked for.".to_owned());
    } else if hops.len() > 1 {
        caveats.push("Most insights look one minor ahead. Plan again after each hop.".to_owned());
    }
    if inventory.snapshot.provider == Provider::Eks {
        for addon in inventory.addons.iter().filter(|addon| addon.out_of_use().is_none()) {
            let unlisted = hops.iter().skip(1).filter(|hop| inventory.offers(addon.name, hop.to).is_none());
            let minors = text::some_of(unlisted.map(|hop| hop.to.to_string()), 3);
            if !minors.is_empty() {
                let name = text::one_line(addon.name);
                caveats.push(format!("The catalogue of {name} for {minors} was not read, so it may have to move."));
            }
        }
    }
    caveats.push("Only the releases of the well-known controllers were looked at.".to_owned());
    caveats
}

//! Moves a controller to another release. It has CRDs and upgrade notes of its own, so no command is given for that.

use crate::inventory::compatibility::Release;
use crate::inventory::controllers::Controller;
use crate::{Minor, fix::Fix, inventory::Inventory, snapshot::Workload};

pub(crate) fn move_up(
    inventory: &Inventory,
    controller: &Controller,
    workload: &Workload,
    from: Release,
    to: Option<Release>,
) -> Fix {
    let name = controller.name();
    let stops = to.map(|to| controller.project.stops_between(from, to)).unwrap_or_default();
    let stops: Vec<_> = stops.iter().map(|stop| format!("to {stop}, then ")).collect();
    let advice = match to {
        None => format!("Move {name} to a release that is made for it, following its upgrade notes."),
        Some(to) if stops.is_empty() => format!("Move {name} to {to}, following its upgrade notes."),
        Some(to) => format!(
            "Move {name} {}to {to}. Its project lets none of these be skipped: take the newest patch of each, and follow \
             its upgrade notes.",
            stops.concat()
        ),
    };
    with_owner(inventory, controller, workload, &advice)
}

/// For a release that is made for no minor before `lowest`.
pub(crate) fn catch_up(
    inventory: &Inventory,
    controller: &Controller,
    workload: &Workload,
    lowest: Minor,
    earlier: Option<Release>,
) -> Fix {
    let back = earlier.map(|release| {
        format!(
            " If that must wait, the nearest release that fits is {release}. That is a downgrade, so first read whether \
             the project allows it."
        )
    });
    with_owner(
        inventory,
        controller,
        workload,
        &format!("Upgrade the cluster to {lowest}.{}", back.unwrap_or_default()),
    )
}

fn with_owner(inventory: &Inventory, controller: &Controller, workload: &Workload, advice: &str) -> Fix {
    let fix = Fix::advice(format!("{advice} The releases are listed at {}", controller.project.source));
    if let Some(deployer) = &workload.synced_by {
        return fix.say(format!("Do that in the source of the {deployer}."));
    }
    match &workload.helm_release {
        Some(helm) => fix
            .say(format!("The Helm release {helm} owns it. The values to keep:"))
            .inspect(inventory.shell().helm().flag("get values", helm).flag("-n", &workload.namespace)),
        None => fix,
    }
}

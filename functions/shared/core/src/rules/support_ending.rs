use super::prelude::*;

const NOTICE: SignedDuration = days(90);
const EXTRA_COST: &str = "about $365 more a month";

pub(crate) static RULE: Rule = Rule {
    id: "support-ending",
    manual: Manual {
        summary: "Standard support ends within 90 days, or has ended",
        severity: "warning",
        grace: "none",
        what: "It goes by the dates in `DescribeClusterVersions`. AWS upgrades the control plane unasked when extended \
               support ends, or already when standard support does if the upgrade policy is `STANDARD`.",
        why: "Extended support lists at $0.60 a cluster-hour instead of $0.10, about $365 more a month. The forced upgrade \
              comes without notice and moves neither nodes nor add-ons.",
        fix: "Upgrade. `--target-version` prints the steps in order.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/kubernetes-versions.html"],
    },
    subjects: Subjects::Cluster,
    scope: Scope::Eks,
    rests_on: &[SourceName::VersionCatalogue],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[CountsDown, Colours(Column::Version)],
    check: |inventory| the_cluster(judge(inventory)),
};

fn judge(inventory: &Inventory) -> Answer {
    let (support, now) = (inventory.support(), inventory.now);
    let Some(minor) = inventory.cluster.version else { return no_cluster_version() };
    let Some(standard_ends) = support.standard_ends else {
        return inventory.unknown(SourceName::VersionCatalogue);
    };
    let (date, left) = (text::date(standard_ends), standard_ends.duration_since(now));
    if left > NOTICE {
        return Answer::pass(format!("Standard support for {minor} lasts until {date}."));
    }
    let ending = match left.is_positive() {
        true => format!("Standard support for {minor} ends on {date}, in {}.", text::span(left)),
        false => format!("Standard support for {minor} ended on {date}."),
    };
    let cost = if support.forced_upgrade == Some(standard_ends) {
        format!("The upgrade policy is STANDARD, which declines extended support at {EXTRA_COST}.")
    } else {
        format!("Extended support costs {EXTRA_COST}.")
    };
    let forced = match support.forced_upgrade {
        Some(time) if time <= now => {
            format!(" Since {} AWS may upgrade the control plane at any time.", text::date(time))
        }
        Some(time) => format!(" From {} AWS will upgrade the control plane unasked.", text::date(time)),
        None => String::new(),
    };
    let plan = inventory.shell().vigil("scan");
    let fix = Fix::new(format!("Upgrade to {}. First see what must move before the control plane:", minor.next()))
        .inspect(plan.flag("--target-version", minor.next()))
        .say("When the plan says that it is ready, upgrade the control plane.")
        .then(remedy::cluster::upgrade(inventory, minor.next()));
    Answer::fail(Warning, format!("{ending} {cost}{forced}"), fix)
}

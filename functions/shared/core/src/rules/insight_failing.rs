use std::collections::BTreeMap;

use jiff::Timestamp;

use super::prelude::*;
use crate::snapshot::{Deprecation, Insight};
use crate::{Minor, Outcome, Severity};

const MOST_APIS: usize = 4;

pub(crate) static RULE: Rule = Rule {
    id: "insight-failing",
    manual: Manual {
        summary: "An EKS Cluster Insight reports a problem",
        severity: "warning for `ERROR`; info for `WARNING`, and for insights about rolling back",
        grace: "none",
        what: "A Cluster Insight is `ERROR` or `WARNING`. EKS refreshes insights once a day, so the finding shows its \
               age. For a removed API it names each caller and the date of its last call, after which EKS keeps the \
               insight red for 30 days. An insight about skew, Amazon Linux 2, add-on compatibility or cluster health is shown but not sent \
               when one of the other rules already covers it, or sees no such trouble. It still blocks a plan \
               until it is refreshed, unless what it judges has been seen to change since.",
        why: "Insights read the audit log, so they know what eks-vigil cannot: who still calls an API that the next minor \
              removes.",
        fix: "Follow the insight's recommendation, then ask EKS to refresh it.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/cluster-insights.html"],
    },
    subjects: Subjects::Other("the insight's name as a slug, without versions"),
    scope: Scope::Eks,
    rests_on: &[SourceName::Insights],
    in_plan: InPlan::Steps,
    in_gate: InGate::None,
    roles: &[],
    check,
};

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let mut by_slug: BTreeMap<String, Vec<&Insight>> = BTreeMap::new();
    for insight in &inventory.snapshot.insights.data {
        by_slug.entry(slug(&insight.name)).or_default().push(insight);
    }
    let verdicts = by_slug.values().filter_map(|insights| {
        // The worst of one name speaks for the rest, and among equals the one about the nearest minor.
        let rank = |insight: &&&Insight| {
            (severity(insight), !insight.status.is("PASSING"), std::cmp::Reverse(insight.kubernetes_version))
        };
        Some(judge(inventory, insights.iter().max_by_key(rank)?))
    });
    or_none(verdicts.collect(), inventory, SourceName::Insights, "EKS has no insights about the cluster.")
}

/// "Deprecated APIs removed in Kubernetes v1.32" keeps one subject from minor to minor.
fn slug(name: &str) -> String {
    let words = name.split([' ', '(', ')', ',']).filter(|word| Minor::leading(word).is_none());
    let parts = words.flat_map(|word| word.split(|c: char| !c.is_ascii_alphanumeric())).filter(|part| !part.is_empty());
    let slug = parts.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if slug.is_empty() { "unnamed".to_owned() } else { slug }
}

fn severity(insight: &Insight) -> Option<Severity> {
    // Finishing an upgrade is what makes a rollback hard, and is no fault.
    let is_about_rollback = insight.category == "ROLLBACK_READINESS";
    match (insight.status.is("ERROR"), insight.status.is("WARNING")) {
        (true, _) if !is_about_rollback => Some(Warning),
        (false, false) => None,
        _ => Some(Info),
    }
}

pub(crate) fn judge(inventory: &Inventory, insight: &Insight) -> Verdict {
    answer(inventory, insight).of_rule(RULE.id, slug(&insight.name))
}

fn answer(inventory: &Inventory, insight: &Insight) -> Answer {
    let Insight { name, status, .. } = insight;
    let age =
        insight.refreshed_at.map(|time| format!(" (as of {} ago)", text::span(inventory.now.duration_since(time))));
    let said = format!("The insight \"{name}\" is {status}{}", age.unwrap_or_default());
    let Some(severity) = severity(insight) else {
        return if status.is("PASSING") {
            Answer::pass(format!("{said}."))
        } else {
            // A plan asks about each insight of its own hop.
            Answer::unknown(format!("{said}."))
                .settled_by("Run `aws eks start-insights-refresh`, and look again.")
                .outside_plan()
        };
    };
    let reason = text::clip(insight.reason.trim().trim_end_matches('.'), 400);
    let stake = match (insight.category.as_str(), insight.kubernetes_version) {
        _ if is_out_of_date(inventory, insight) => {
            "The cluster has been seen to change since, so refresh it.".to_owned()
        }
        ("UPGRADE_READINESS", Some(minor)) if Some(minor) <= inventory.cluster.version => {
            format!("It is about {minor}, which the cluster has reached, so what it found may be broken now.")
        }
        ("UPGRADE_READINESS", Some(minor)) if is_contradicted(inventory, insight) => {
            format!("No such trouble is seen now, so refresh it before {minor}.")
        }
        ("UPGRADE_READINESS", Some(minor)) if status.is("ERROR") => format!("It stands in the way of {minor}."),
        ("UPGRADE_READINESS", Some(minor)) => format!("Look into it before {minor}."),
        ("ROLLBACK_READINESS", _) => "It matters only for a rollback.".to_owned(),
        _ => "AWS expects it to pass.".to_owned(),
    };
    let said = if reason.is_empty() { said } else { format!("{said}: {reason}") };
    let message = format!("{said}.{} {stake}", callers(inventory, insight));
    Answer::fail(severity, message, fix(inventory, insight)).echo(is_echo(inventory, insight))
}

/// Sentences that name each API that is still called, with its callers.
fn callers(inventory: &Inventory, insight: &Insight) -> String {
    let apis = inventory.snapshot.insight_details.data.get(&insight.id).map_or(&[][..], Vec::as_slice);
    let caller = |(agent, at): &(String, Option<Timestamp>)| {
        text::clip(agent, 100) + &at.map(|at| format!(" (last on {})", text::date(at))).unwrap_or_default()
    };
    let sentence = |api: &Deprecation| {
        let instead =
            api.replaced_with.as_ref().map(|new| format!("; use {}", text::clip(new, 200))).unwrap_or_default();
        format!(
            " {} is called by {}{instead}.",
            text::clip(&api.usage, 200),
            text::some_of(api.callers.iter().map(caller), 5)
        )
    };
    let called: Vec<_> = apis.iter().filter(|api| !api.callers.is_empty()).collect();
    let Some(last_call) = called.iter().flat_map(|api| &api.callers).map(|(_, at)| *at).max() else {
        return String::new();
    };
    let more = called.len().checked_sub(MOST_APIS).filter(|more| *more > 0);
    let more = more.map(|more| format!(" So are {more} more.")).unwrap_or_default();
    let until = last_call.and_then(|at| at.checked_add(days(30)).ok()).map(|at| format!(", until {}", text::date(at)));
    let sentences: String = called.into_iter().take(MOST_APIS).map(sentence).collect();
    format!("{sentences}{more} EKS keeps the insight red for 30 days after the last call{}.", until.unwrap_or_default())
}

fn fix(inventory: &Inventory, insight: &Insight) -> Fix {
    Fix::new("Read what it found and recommends:")
        .inspect(inventory.shell().eks("describe-insight").flag("--id", &insight.id))
        .say("After fixing that, ask for a refresh:")
        .change(inventory.shell().in_account(inventory.shell().eks("start-insights-refresh")))
}

/// The enabled rule that looks at the same thing as this insight.
fn twin(inventory: &Inventory, insight: &Insight) -> Option<&'static Rule> {
    let slug = slug(&insight.name);
    let covers = |role: &super::Role| matches!(role, CoversInsight(covered) if *covered == slug);
    let twin = super::ALL.iter().copied().find(|rule| rule.roles.iter().any(covers))?;
    inventory.policy.is_enabled(twin.id, inventory.snapshot.provider).then_some(twin)
}

/// Its twin fails too, or cannot see and may hold an open finding.
fn is_covered(inventory: &Inventory, twin: &Rule) -> bool {
    twin.rests_on.iter().any(|source| inventory.snapshot.state(*source).failure().is_some())
        || twin.judge(inventory).iter().any(|verdict| verdict.outcome == Outcome::Fail)
}

/// Its twin has seen everything, and found no trouble.
fn is_contradicted(inventory: &Inventory, insight: &Insight) -> bool {
    let Some(twin) = twin(inventory, insight).filter(|twin| !is_covered(inventory, twin)) else { return false };
    // That insight judges the next minor and its twin this one.
    twin.id != super::ADDON_INCOMPATIBLE.id && twin.judge(inventory).iter().all(|it| it.outcome != Outcome::Unknown)
}

/// An insight lags by up to a day. Its twin sees no trouble, and what it judges has changed since it looked.
pub(crate) fn is_out_of_date(inventory: &Inventory, insight: &Insight) -> bool {
    let Some(twin) = twin(inventory, insight).filter(|twin| !is_covered(inventory, twin)) else { return false };
    let changed_at = match twin.subjects {
        Subjects::Pools => {
            let nodes = inventory.snapshot.nodes.data.iter().filter_map(|node| node.created_at);
            nodes.chain(inventory.pools.iter().filter_map(|pool| pool.group?.modified_at)).max()
        }
        Subjects::Cluster => None,
        _ => inventory.addons.iter().filter_map(|addon| addon.managed?.modified_at).max(),
    };
    let has_changed = insight.refreshed_at.is_some() && changed_at > insight.refreshed_at;
    has_changed && (twin.id == super::ADDON_INCOMPATIBLE.id || is_contradicted(inventory, insight))
}

/// Were an insight news as soon as its twin passed, every fix would be followed by an alert.
fn is_echo(inventory: &Inventory, insight: &Insight) -> bool {
    twin(inventory, insight).is_some_and(|twin| is_covered(inventory, twin))
        || is_contradicted(inventory, insight)
        || is_out_of_date(inventory, insight)
}

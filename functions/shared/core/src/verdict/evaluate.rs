//! Runs every rule over a snapshot, and applies the config to the answers.

use jiff::{SignedDuration, Timestamp};

use super::explain;
use crate::inventory::Inventory;
use crate::inventory::addons::Mode;
use crate::model::skew::Skew;
use crate::rules::{self, Answer, Rule, Subjects};
use crate::snapshot::{Provider, SourceName, State};
use crate::{Assessment, Coverage, Gauges, History, Outcome, Policy, PoolId, Progress, Severity, Sight, Snapshot};
use crate::{SourceSummary, Verdict};
use crate::{rules::Role, snapshot::ObjectName};

/// Terraform and the like add and adopt add-ons for a while after they have made a cluster.
pub(crate) const FIRST_HOUR: SignedDuration = SignedDuration::from_hours(1);

/// An instance may never join, and Bottlerocket can be updated in place. The node list is given time to come back and tell.
const BY_IMAGE_GRACE: SignedDuration = SignedDuration::from_hours(1);

pub fn evaluate(snapshot: &Snapshot, policy: &Policy, history: &History, now: Timestamp) -> Assessment {
    let snapshot = &*policy.without_skipped(snapshot);
    let inventory = Inventory::new(snapshot, policy, history, rules::lacking(snapshot, policy), now);
    let mut assessment = describe(&inventory);
    for rule in rules::ALL {
        let (sight, results) = results_of(rule, &inventory);
        assessment.sights.insert(rule.id, sight);
        assessment.results.extend(results);
    }
    explain::lead_with_the_cause(&mut assessment.results);
    assessment.progress = Progress::of(&inventory, &assessment.results);
    assessment.coverage = Coverage::of(&inventory, &assessment.results);
    assessment
}

/// The objects behind the worst failures, of which the cluster is to be asked why.
pub fn failing_objects(snapshot: &Snapshot, policy: &Policy, now: Timestamp) -> Vec<ObjectName> {
    const MOST: usize = 20;
    let history = History::default();
    let inventory = Inventory::new(snapshot, policy, &history, Default::default(), now);
    let rules = rules::ALL.iter().filter(|rule| rule.roles.contains(&Role::Quotes));
    let mut failures: Vec<_> = rules.flat_map(|rule| results_of(rule, &inventory).1).collect();
    // A gate may know of an upgrade that this snapshot does not, and then rates a failure higher.
    let least = if policy.judges_upgrade { Severity::Info } else { Severity::Warning };
    failures.retain(|it| it.unsilenced_severity() >= Some(least));
    failures.sort_by_key(|it| std::cmp::Reverse(it.severity));
    failures.into_iter().filter_map(|it| it.basis.object.map(|object| *object)).take(MOST).collect()
}

/// By subject, with the config applied.
pub(crate) fn results_of(rule: &Rule, inventory: &Inventory) -> (Sight, Vec<Verdict>) {
    let (sight, mut verdicts) = run(rule, inventory);
    verdicts.sort_by(|a, b| a.subject.cmp(&b.subject));
    (sight, verdicts.into_iter().map(|verdict| finish(verdict, rule, sight, inventory)).collect())
}

fn run(rule: &Rule, inventory: &Inventory) -> (Sight, Vec<Verdict>) {
    let snapshot = inventory.snapshot;
    let throughout = |sight, answer: Answer| (sight, vec![answer.about("cluster")]);
    if !inventory.policy.is_enabled(rule.id, snapshot.provider) {
        return (Sight::Off, Vec::new());
    }
    if !rule.applies_to(snapshot.provider) && snapshot.is_on_eks() {
        return throughout(Sight::Blind, inventory.unread(SourceName::Cluster, "The EKS API was not read."));
    }
    if !rule.applies_to(snapshot.provider) {
        return throughout(Sight::Off, Answer::not_applicable("This rule is about EKS clusters."));
    }
    if rule.id == rules::SOURCE_UNAVAILABLE && inventory.cluster.dormant().is_none() {
        let sight = if snapshot.cluster.data.is_some() { Sight::Clear } else { Sight::Blind };
        return (sight, rule.judge(inventory));
    }
    if snapshot.cluster.data.is_none() {
        return throughout(Sight::Blind, inventory.unknown(SourceName::Cluster));
    }
    if let Some(reason) = inventory.cluster.dormant() {
        return throughout(Sight::Blind, Answer::not_applicable(reason));
    }
    let states = || rule.rests_on.iter().map(|source| snapshot.state(*source));
    let sight = if states().any(|state| state.failure().is_some()) {
        Sight::Blind
    } else if states().any(|state| *state == State::Off) {
        Sight::Off
    } else {
        Sight::Clear
    };
    (sight, rule.judge(inventory))
}

fn finish(mut verdict: Verdict, rule: &Rule, sight: Sight, inventory: &Inventory) -> Verdict {
    (verdict.rule, verdict.team) = (rule.id, inventory.team_of(&verdict.subject));
    // An add-on has not been fixed just because the nodes that showed it broken are gone.
    let for_want_of_nodes = verdict.outcome == Outcome::NotApplicable
        && inventory.has_no_nodes()
        && rule.rests_on.contains(&SourceName::Nodes);
    verdict.sight = if verdict.basis.deferred || for_want_of_nodes || (verdict.basis.idle && inventory.has_no_nodes()) {
        Sight::Blind
    } else if verdict.basis.certain {
        Sight::Clear
    } else if sight == Sight::Clear && verdict.basis.switched_off {
        Sight::Off
    } else {
        sight
    };
    if verdict.outcome == Outcome::Fail {
        verdict.silenced = inventory.policy.silence(rule.id, &verdict.subject, inventory.now).cloned().map(Box::new);
        verdict.urgency.scales_to_zero = rule.subjects == Subjects::Pools
            && verdict.subject.parse::<PoolId>().is_ok_and(|pool| pool.scales_to_zero());
        if verdict.basis.by_image {
            verdict.urgency.grace = verdict.urgency.grace.max(BY_IMAGE_GRACE);
        }
        apply_settings(&mut verdict, inventory.policy);
        explain::name_the_deployer(&mut verdict, inventory);
        explain::quote(&mut verdict, &inventory.snapshot.events.data);
        if verdict.severity < Some(Severity::Critical) {
            let first_hour_ends = inventory.cluster.created_at.and_then(|at| at.checked_add(FIRST_HOUR).ok());
            verdict.urgency.not_before = first_hour_ends.filter(|end| inventory.now < *end);
        }
    }
    verdict
}

/// A grace period alone never delays a page. Given together with a severity, it is meant for that severity.
fn apply_settings(verdict: &mut Verdict, policy: &Policy) {
    let Some(settings) = policy.rules.get(verdict.rule) else { return };
    let was_critical = verdict.severity == Some(Severity::Critical);
    verdict.severity = settings.severity.or(verdict.severity);
    let is_critical = verdict.severity == Some(Severity::Critical);
    let usual = verdict.urgency.grace;
    verdict.urgency.grace = match settings.grace {
        Some(grace) if is_critical && settings.severity.is_none() => grace.min(usual),
        Some(grace) => grace,
        None if is_critical && !was_critical => SignedDuration::ZERO,
        None => usual,
    };
}

fn describe(inventory: &Inventory) -> Assessment {
    let Inventory { snapshot, cluster, .. } = inventory;
    let judged = snapshot.cluster.data.is_some() && cluster.dormant().is_none();
    let source = |name: SourceName| {
        let state = snapshot.state(name);
        let note = snapshot.refused.get(&name).cloned();
        SourceSummary { name, state: state.clone(), error: state.failure().map(ToString::to_string), note }
    };
    Assessment {
        name: snapshot.name.clone(),
        arn: snapshot.id.clone(),
        account: snapshot.id.as_ref().map(|id| id.account().to_owned()),
        region: inventory.region().map(str::to_owned),
        provider: snapshot.provider,
        status: Some(cluster.status.to_string()).filter(|status| !status.is_empty()),
        version: cluster.version,
        platform_version: cluster.platform_version.clone(),
        default_platform_version: inventory.default_platform().cloned(),
        support: inventory.support(),
        authentication_mode: cluster.authentication_mode.clone(),
        endpoint_access: match (cluster.endpoint_public, cluster.endpoint_private) {
            (Some(true), Some(true)) => Some("public-and-private"),
            (Some(true), _) => Some("public"),
            (_, Some(true)) => Some("private"),
            _ => None,
        },
        oidc_issuer: cluster.oidc_issuer.clone(),
        tags: cluster.tags.clone(),
        team: cluster.tags.get(&inventory.policy.team_tag).cloned(),
        addons: if judged {
            inventory.addons.iter().map(|addon| addon.summary(snapshot)).collect()
        } else {
            Vec::new()
        },
        pools: inventory.pools.iter().map(|pool| pool.summary()).collect(),
        sources: SourceName::ALL.iter().copied().map(source).collect(),
        notes: snapshot.notes.clone(),
        controllers: inventory
            .controllers
            .iter()
            .map(|it| (it.name(), it.running().find_map(|it| it.release)))
            .collect(),
        settled_at: inventory.upgraded_at().or(cluster.created_at).max(inventory.history.unsettled_at),
        sees_every_image: judged && snapshot.goes_by_images() && *snapshot.state(SourceName::Nodegroups) == State::Ok,
        gauges: if judged { gauges(inventory) } else { Gauges::default() },
        ..Assessment::default()
    }
}

/// What was seen is a lower bound, so with a source failed it is published only when it is above zero.
fn gauges(inventory: &Inventory) -> Gauges {
    let snapshot = inventory.snapshot;
    let measured = |value: u32, sources: &[SourceName]| {
        (value > 0 || sources.iter().all(|source| snapshot.state(*source).failure().is_none())).then_some(value)
    };
    let workloads_off = snapshot.workloads.state == State::Off;
    let unmanaged = |mode| mode == Mode::SelfManaged || (mode == Mode::NotManaged && workloads_off);
    let self_managed = inventory.addons.iter().filter(|addon| unmanaged(addon.mode)).count();
    let self_managed = self_managed.try_into().unwrap_or(u32::MAX);
    let minors = inventory.pools.iter().flat_map(|pool| pool.minors());
    let gaps = minors.filter_map(|minor| Some(Skew::between(minor, inventory.cluster.version?)?.gap()));
    let knows_addons = snapshot.provider == Provider::Eks && snapshot.addons.state == State::Ok;
    Gauges {
        self_managed_addons: if knows_addons { measured(self_managed, &[SourceName::Workloads]) } else { None },
        platform_version_lag: inventory.platform_lag(),
        node_skew: match gaps.max() {
            None if snapshot.nodes.state != State::Ok => None,
            widest => {
                measured(widest.unwrap_or(0), &[SourceName::Nodes, SourceName::Nodegroups, SourceName::Instances])
            }
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{RuleSettings, Silence, sample::testing::Sample};

    /// The severity and the minutes of grace of `node-skew` on a pool that trails by `lag`.
    fn skew_with(lag: u16, severity: Option<Severity>, grace_minutes: Option<i64>) -> (Severity, i64) {
        let mut sample = Sample::healthy();
        let settings = RuleSettings { enabled: None, severity, grace: grace_minutes.map(SignedDuration::from_mins) };
        sample.add_group("old", 34 - lag).policy.rules.insert("node-skew", settings);
        let verdict = sample.assess().verdict("node-skew", "nodegroup/old").cloned().unwrap();
        (verdict.severity.unwrap(), verdict.urgency.grace.as_mins())
    }

    #[test]
    fn a_grace_period_alone_never_delays_a_page() {
        assert_eq!(skew_with(1, None, Some(5)), (Severity::Warning, 5));
        assert_eq!(skew_with(4, None, Some(5)), (Severity::Critical, 0));
        assert_eq!(skew_with(1, Some(Severity::Critical), None), (Severity::Critical, 0));
        assert_eq!(skew_with(1, Some(Severity::Critical), Some(5)), (Severity::Critical, 5));
        assert_eq!(skew_with(4, Some(Severity::Info), None), (Severity::Info, 0));
    }

    #[test]
    fn a_rule_that_is_off_says_nothing() {
        let mut sample = Sample::healthy();
        sample.policy.rules.insert("node-skew", RuleSettings { enabled: Some(false), ..RuleSettings::default() });
        let assessment = sample.add_group("old", 28).assess();
        for rule in ["node-skew", "kube-vip-super-admin"] {
            assert_eq!(assessment.sight(rule), Sight::Off);
            assert!(assessment.results.iter().all(|verdict| verdict.rule != rule));
        }
    }

    #[test]
    fn a_silence_covers_its_subject_until_it_ends() {
        let mut sample = Sample::healthy();
        let (subject, until) = (Some("nodegroup/a".into()), sample.hours_ago(-1));
        sample.policy.silences.push(Silence {
            by: None,
            rule: Some("node-skew".into()),
            subject,
            reason: "planned".into(),
            until,
        });
        assert_eq!(sample.add_group("a", 28).add_group("b", 33).assess().worst(), Some(Severity::Warning));
        sample.now = until;
        assert_eq!(sample.assess().worst(), Some(Severity::Critical));
    }

    #[test]
    fn losing_every_node_or_being_deleted_resolves_nothing() {
        let without_nodes = Sample::healthy().without_compute().assess();
        assert_eq!(without_nodes.verdict("addon-unhealthy", "coredns").unwrap().sight, Sight::Blind);
        let mut deleted = Sample::healthy();
        deleted.cluster().status = "DELETING".into();
        assert!(
            deleted.assess().results.iter().all(|it| it.outcome == Outcome::NotApplicable && it.sight == Sight::Blind)
        );
    }

    #[test]
    fn gauges_count_what_was_seen() {
        let mut sample = Sample::healthy();
        sample.unmanage("coredns").add_group("old", 30).add_nodes("fargate", 1, "v1.35.0");
        sample.cluster().platform_version = Some("eks.17".into());
        let expected = Gauges { self_managed_addons: Some(1), platform_version_lag: Some(3), node_skew: Some(4) };
        assert_eq!(sample.assess().gauges, expected);
    }
}

//! What a fleet's owner asks first: who needs attention, by when, what waiting costs, and which causes are shared.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::verdict::plan::{Phase, Plan, Readiness};
use crate::{Assessment, ClusterId, CompletionState, CoverageState, Minor, Severity, Subject, Verdict, rules, text};
use crate::{inventory::NEAR_DAYS, snapshot::Provider};

/// $0.50 an hour for 730 hours.
const EXTENDED_SUPPORT_DOLLARS: usize = 365;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub extended_support: Cost,
    /// With those that are in it now.
    pub extended_support_in_90_days: Cost,
    /// EKS clusters whose support dates were not read. Both costs leave them out.
    pub without_support_dates: usize,
    /// Those that did not fail to be read, and were not checked in full either.
    pub not_fully_checked: usize,
    /// The clusters that need someone, the most urgent first.
    pub attention: Vec<Attention>,
    pub causes: Vec<SharedCause>,
    /// Those with a warning about a support date that is months away.
    #[serde(skip)]
    pub with_distant_dates: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<super::Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<super::RolloutProgress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub clusters: usize,
    pub monthly_cost: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attention {
    pub name: String,
    pub arn: Option<ClusterId>,
    pub team: Option<String>,
    pub version: Option<Minor>,
    pub severity: Option<Severity>,
    pub days_to_forced_upgrade: Option<i64>,
    pub coverage: CoverageState,
    pub stage: Option<String>,
    /// Its worst finding, or failing that what holds its upgrade.
    pub reason: Option<String>,
}

/// A warning or worse that several clusters have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SharedCause {
    pub rule: &'static str,
    pub subject: Option<String>,
    pub severity: Severity,
    pub clusters: Vec<String>,
}

/// Critical findings, then the nearest forced upgrade, then the rest. Among equals, later stages come first.
pub fn most_urgent_first<'a>(clusters: impl IntoIterator<Item = &'a Assessment>) -> Vec<&'a Assessment> {
    let mut clusters: Vec<_> = clusters.into_iter().collect();
    clusters.sort_by_cached_key(|it| {
        let (need, days) = (Need::of(it), it.support.days_to_forced_upgrade.unwrap_or(i64::MAX));
        (need, (need == Need::Deadline).then_some(days), Reverse(it.stage.as_ref().map(|stage| stage.position)), days)
    });
    clusters
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Critical,
    Deadline,
    Warning,
    NotRead,
    PartlyRead,
    Nothing,
}

impl Need {
    fn of(cluster: &Assessment) -> Self {
        let is_held_up = cluster.plan.iter().any(has_own_work)
            || cluster.upgrade.iter().any(|upgrade| upgrade.state == CompletionState::Incomplete);
        let is_undecided = cluster.plan.iter().any(|plan| plan.readiness == Readiness::Unknown)
            || cluster.upgrade.iter().any(|upgrade| upgrade.state == CompletionState::Unknown);
        match (worst(cluster), cluster.coverage.state) {
            (Some(Severity::Critical), _) => Self::Critical,
            _ if cluster.support.is_near() && !cluster.is_anothers => Self::Deadline,
            (severity, _) if severity == Some(Severity::Warning) || is_held_up => Self::Warning,
            (_, state) if state == CoverageState::Incomplete || is_undecided => Self::NotRead,
            (_, CoverageState::PartlyChecked) => Self::PartlyRead,
            _ => Self::Nothing,
        }
    }
}

fn faults(cluster: &Assessment) -> impl Iterator<Item = &Verdict> {
    cluster.results.iter().filter(|verdict| verdict.rule != rules::SOURCE_UNAVAILABLE)
}

fn worst(cluster: &Assessment) -> Option<Severity> {
    faults(cluster).filter_map(|verdict| cluster.urgency_of(verdict)).max()
}

/// Waiting for an earlier stage needs nobody.
fn has_own_work(plan: &Plan) -> bool {
    let mut steps = plan.hops.iter().take(1).flat_map(|hop| &hop.steps);
    plan.readiness == Readiness::NotReady
        && (plan.hops.is_empty() || steps.any(|step| step.phase < Phase::ControlPlane && !step.waits_for_stage()))
}

impl Summary {
    pub fn of<'a>(clusters: impl IntoIterator<Item = &'a Assessment>, now: Timestamp) -> Self {
        let clusters = most_urgent_first(clusters);
        let cost = |at: Timestamp| {
            let clusters = clusters.iter().filter(|it| !it.is_anothers && it.support.is_extended_by(at)).count();
            Cost { clusters, monthly_cost: clusters * EXTENDED_SUPPORT_DOLLARS }
        };
        let lacks_dates =
            |it: &&&Assessment| !it.is_anothers && it.provider == Provider::Eks && it.support.standard_ends.is_none();
        let attention = clusters.iter().filter(|it| Need::of(it) <= Need::NotRead).map(|it| Attention {
            name: it.name.clone(),
            arn: it.arn.clone(),
            team: it.team.clone(),
            version: it.version,
            severity: worst(it),
            days_to_forced_upgrade: it.support.days_to_forced_upgrade,
            coverage: it.coverage.state,
            stage: it.stage.as_ref().map(|stage| stage.name.clone()),
            reason: it
                .worst_finding()
                .filter(|_| worst(it) > Some(Severity::Info))
                .map(Verdict::title)
                .or_else(|| it.first_reason()),
        });
        Self {
            extended_support: cost(now),
            extended_support_in_90_days: cost(
                now.checked_add(SignedDuration::from_hours(NEAR_DAYS * 24)).unwrap_or(now),
            ),
            without_support_dates: clusters.iter().filter(lacks_dates).count(),
            not_fully_checked: clusters
                .iter()
                .filter(|it| matches!(it.coverage.state, CoverageState::PartlyChecked | CoverageState::NotJudged))
                .count(),
            attention: attention.collect(),
            causes: causes(&clusters),
            with_distant_dates: clusters
                .iter()
                .filter(|it| faults(it).any(|verdict| it.urgency_of(verdict) < verdict.unsilenced_severity()))
                .count(),
            actions: super::actions::of(&clusters),
            rollout: None,
        }
    }

    /// What extended support costs, in a sentence or two. `None` when there is nothing to say.
    pub fn cost(&self) -> Option<String> {
        let (now, soon) = (self.extended_support, self.extended_support_in_90_days);
        let known = match (now.clusters, soon.clusters > now.clusters) {
            (0, false) => None,
            (0, true) => Some(format!("Within 90 days, extended support will cost {soon}.")),
            (_, false) => Some(format!("Extended support costs {now}.")),
            (_, true) => Some(format!("Extended support costs {now}, and within 90 days {soon}.")),
        };
        let unknown = (self.without_support_dates > 0).then(|| {
            format!("The support dates of {} are not known.", text::count(self.without_support_dates, "cluster"))
        });
        known.into_iter().chain(unknown).reduce(|known, unknown| format!("{known} {unknown}"))
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let dollars = match (self.monthly_cost / 1000, self.monthly_cost % 1000) {
            (0, rest) => rest.to_string(),
            (thousands, rest) => format!("{thousands},{rest:03}"),
        };
        write!(f, "${dollars} a month for {}", text::count(self.clusters, "cluster"))
    }
}

fn causes(clusters: &[&Assessment]) -> Vec<SharedCause> {
    let mut causes = BTreeMap::new();
    for cluster in clusters {
        let mut own = BTreeMap::new();
        for verdict in &cluster.results {
            let Some(severity) = verdict.unsilenced_severity().filter(|it| *it > Severity::Info) else { continue };
            let worst = own.entry((verdict.rule, Subject::of(&verdict.subject).shared())).or_insert(severity);
            *worst = severity.max(*worst);
        }
        for ((rule, subject), severity) in own {
            let new = || SharedCause { rule, subject: subject.map(str::to_owned), severity, clusters: Vec::new() };
            causes.entry((rule, subject, severity)).or_insert_with(new).clusters.push(cluster.name.clone());
        }
    }
    let mut causes: Vec<_> = causes.into_values().filter(|cause| cause.clusters.len() > 1).collect();
    causes.sort_by_key(|cause| Reverse((cause.severity, cause.clusters.len())));
    causes
}

impl std::fmt::Display for SharedCause {
    /// "addon-not-managed kube-proxy on 14 clusters: a, b, c and 11 more".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = self.subject.as_ref().map(|subject| format!(" {subject}")).unwrap_or_default();
        let names = text::one_line(&text::some_of(&self.clusters, 3));
        write!(f, "{}{subject} on {}: {names}", self.rule, text::count(self.clusters.len(), "cluster"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Sample;

    /// `days` is what is left of standard support. Extended support lasts a year more.
    fn cluster(name: &str, days: i64, policy: &str, change: impl FnOnce(&mut Sample) -> &mut Sample) -> Assessment {
        let mut sample =
            Sample::new(ClusterId::new("aws", "111122223333", "us-east-1", name).unwrap(), "1.34".parse().unwrap());
        let ends = |days: i64| Some(Sample::TODAY + SignedDuration::from_hours(days * 24 + 1));
        for entry in std::sync::Arc::make_mut(&mut sample.snapshot.version_catalogue.data) {
            (entry.standard_ends, entry.extended_ends) = (ends(days), ends(days + 365));
        }
        sample.cluster().upgrade_policy = Some(policy.into());
        change(&mut sample);
        crate::evaluate(&sample.snapshot, &crate::Policy::default(), &crate::History::default(), Sample::TODAY)
    }

    #[test]
    fn a_cause_has_one_severity() {
        let trailing = |name, minor: &str| {
            cluster(name, 400, "EXTENDED", |it| it.pool(&crate::PoolId::Fargate, 1, minor.parse().unwrap()))
        };
        let fleet = [trailing("a", "1.30"), trailing("b", "1.33"), trailing("c", "1.33")];
        let [cause] = Summary::of(&fleet, Sample::TODAY).causes.try_into().unwrap();
        assert_eq!((cause.severity, cause.clusters), (Severity::Warning, vec!["b".to_owned(), "c".to_owned()]));
    }

    #[test]
    fn a_fleet_is_ordered_costed_and_grouped() {
        let fleet = [
            cluster("fine", 200, "EXTENDED", |it| it),
            cluster("paying", -30, "EXTENDED", |it| it.unmanage("kube-proxy")),
            cluster("will-pay", 29, "EXTENDED", |it| it),
            cluster("forced", 29, "STANDARD", |it| it.tag("team", "shop").unmanage("kube-proxy")),
            cluster("broken", 200, "EXTENDED", |it| it.coredns_ready(0)),
        ];
        let summary = Summary::of(&fleet, Sample::TODAY);
        let order: Vec<_> =
            summary.attention.iter().map(|it| (&*it.name, it.days_to_forced_upgrade.unwrap())).collect();
        assert_eq!(order, [("broken", 565), ("forced", 29), ("paying", 335), ("will-pay", 394)]);
        assert_eq!(summary.attention[1].team.as_deref(), Some("shop"));
        assert_eq!(
            summary.cost().unwrap(),
            "Extended support costs $365 a month for 1 cluster, and within 90 days $730 a month for 2 clusters."
        );
        assert_eq!(summary.causes[1].to_string(), "addon-not-managed kube-proxy on 2 clusters: forced and paying");
        assert_eq!(Cost { clusters: 11, monthly_cost: 4015 }.to_string(), "$4,015 a month for 11 clusters");
    }
}

//! What has changed in a fleet since an earlier report.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Assessment, ClusterId, Minor, Outcome, ReportError, Severity, Sight, rules, text};
use crate::{
    History,
    snapshot::{Snapshot, SourceName, State, Tags},
};

/// As much of a JSON report as a later one is compared with. It reads a whole report too.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    pub generated_at: Timestamp,
    pub clusters: Vec<EarlierCluster>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierCluster {
    pub name: String,
    pub arn: Option<ClusterId>,
    pub tags: Tags,
    #[serde(default)]
    team: Option<String>,
    version: Option<Minor>,
    sources: SourcesRead,
    results: Vec<EarlierResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<EarlierSource>", into = "Vec<EarlierSource>")]
struct SourcesRead(Vec<SourceName>);

/// Another release may have other sources.
#[derive(Serialize, Deserialize)]
struct EarlierSource {
    name: String,
    state: String,
}

impl From<Vec<EarlierSource>> for SourcesRead {
    fn from(sources: Vec<EarlierSource>) -> Self {
        let was_read = |name: &SourceName| {
            sources.iter().any(|it| it.name == <&str>::from(name) && it.state == State::Ok.as_str())
        };
        Self(SourceName::ALL.iter().copied().filter(was_read).collect())
    }
}

impl From<SourcesRead> for Vec<EarlierSource> {
    fn from(read: SourcesRead) -> Self {
        read.0.iter().map(|name| EarlierSource { name: name.to_string(), state: State::Ok.as_str().into() }).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct EarlierResult {
    rule: String,
    subject: String,
    /// Only a failure has one.
    severity: Option<Severity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    team: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FleetChange {
    pub kind: ChangeKind,
    pub cluster: String,
    pub arn: Option<ClusterId>,
    pub team: Option<String>,
    pub rule: Option<String>,
    pub subject: Option<String>,
    pub severity: Option<Severity>,
    pub from: Option<Minor>,
    pub to: Option<Minor>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    Opened,
    Escalated,
    /// A finding or a whole cluster that was there, and of which nothing can be said now.
    Unseen,
    Upgraded,
    RolledBack,
    Closed,
    Added,
    Gone,
}

impl Baseline {
    pub fn of<'a>(clusters: impl IntoIterator<Item = &'a Assessment>, generated_at: Timestamp) -> Self {
        let earlier = |it: &Assessment| {
            let read = it.sources.iter().filter(|source| source.state == State::Ok);
            let failures = it.results.iter().filter(|verdict| verdict.outcome == Outcome::Fail);
            EarlierCluster {
                name: it.name.clone(),
                arn: it.arn.clone(),
                tags: it.tags.clone(),
                team: it.team.clone(),
                version: it.version,
                sources: SourcesRead(read.map(|source| source.name).collect()),
                results: failures
                    .map(|it| EarlierResult {
                        rule: it.rule.into(),
                        subject: it.subject.clone(),
                        severity: it.severity,
                        team: it.team.clone(),
                    })
                    .collect(),
            }
        };
        Self { generated_at, clusters: clusters.into_iter().map(earlier).collect() }
    }

    /// What it knows of a cluster's past.
    pub fn history(&self, snapshot: &Snapshot) -> History {
        let Some(before) = self.clusters.iter().find(|it| it.arn == snapshot.id && it.name == snapshot.name) else {
            return History::default();
        };
        let version = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
        let has_moved = before.version.zip(version).is_some_and(|(before, version)| before != version);
        let down = before.results.iter().filter(|it| it.rule == rules::WORKLOAD_DOWN && it.severity.is_some());
        History {
            upgraded_at: self.generated_at.checked_add(SignedDuration::from_secs(1)).ok().filter(|_| has_moved),
            down_since: Some(down.map(|it| (it.subject.clone(), self.generated_at)).collect()),
            ..History::default()
        }
    }

    pub fn retain_rules(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.clusters.iter_mut().for_each(|cluster| cluster.results.retain(|result| is_kept(&result.rule)));
    }

    /// `errors` are those of the later report: a cluster that one of them may hide is not called gone.
    pub fn changes<'a>(
        &self,
        clusters: impl IntoIterator<Item = &'a Assessment>,
        errors: &[ReportError],
    ) -> Vec<FleetChange> {
        let mut earlier: BTreeMap<_, _> = self.clusters.iter().map(|it| ((&it.arn, &it.name), it)).collect();
        let mut changes = Vec::new();
        for cluster in clusters {
            match earlier.remove(&(&cluster.arn, &cluster.name)) {
                Some(before) => changes.extend(before.changes(cluster)),
                None => changes.push(FleetChange::new(ChangeKind::Added, &cluster.name, &cluster.arn, &cluster.team)),
            }
        }
        for before in earlier.into_values() {
            let is_hidden = errors.iter().any(|error| error.may_hide(before.arn.as_ref()));
            let kind = if is_hidden { ChangeKind::Unseen } else { ChangeKind::Gone };
            changes.push(FleetChange::new(kind, &before.name, &before.arn, &before.team));
        }
        changes.sort_by_key(|change| (change.kind, std::cmp::Reverse(change.severity)));
        changes
    }
}

impl EarlierCluster {
    fn changes(&self, now: &Assessment) -> Vec<FleetChange> {
        let change = |kind| FleetChange::new(kind, &self.name, &self.arn, &now.team);
        let finding = |kind, rule: &str, subject: &str, severity, team: &Option<String>| FleetChange {
            team: team.clone().or_else(|| now.team.clone()),
            rule: Some(rule.to_owned()),
            subject: Some(subject.to_owned()),
            severity: Some(severity),
            ..change(kind)
        };
        let mut changes = Vec::new();
        if let Some((from, to)) = self.version.zip(now.version).filter(|(from, to)| from != to) {
            let kind = if from < to { ChangeKind::Upgraded } else { ChangeKind::RolledBack };
            changes.push(FleetChange { from: Some(from), to: Some(to), ..change(kind) });
        }
        let mut before: BTreeMap<_, _> =
            self.results.iter().filter_map(|it| Some(((&*it.rule, &*it.subject), (it.severity?, &it.team)))).collect();
        for verdict in &now.results {
            let Some(severity) = verdict.severity else { continue };
            let kind = match before.remove(&(verdict.rule, &verdict.subject)) {
                None => ChangeKind::Opened,
                Some((was, _)) if was < severity => ChangeKind::Escalated,
                Some(_) => continue,
            };
            changes.push(finding(kind, verdict.rule, &verdict.subject, severity, &verdict.team));
        }
        let whole = if before.is_empty() { std::borrow::Cow::Borrowed(now) } else { now.whole() };
        for ((rule, subject), (severity, team)) in before {
            let kind = if self.has_ended(rule, subject, &whole) { ChangeKind::Closed } else { ChangeKind::Unseen };
            changes.push(finding(kind, rule, subject, severity, team));
        }
        changes
    }

    /// Only on evidence as good as that which showed it.
    fn has_ended(&self, rule: &str, subject: &str, now: &Assessment) -> bool {
        let rests_on = rules::find(rule).map_or(&[][..], |rule| rule.rests_on);
        let is_weaker = now.sources.iter().any(|source| {
            rests_on.contains(&source.name) && source.state != State::Ok && self.sources.0.contains(&source.name)
        });
        let mut of_rule = now.results.iter().filter(|verdict| verdict.rule == rule).peekable();
        let is_judged = of_rule.peek().is_some();
        let has_ended = match of_rule.find(|verdict| verdict.subject == subject) {
            Some(verdict) => {
                verdict.outcome != Outcome::Unknown && verdict.sight != Sight::Blind && !verdict.basis.idle
            }
            None => is_judged && now.sight(rule) != Sight::Blind,
        };
        has_ended && !is_weaker
    }
}

impl FleetChange {
    fn new(kind: ChangeKind, cluster: &str, arn: &Option<ClusterId>, team: &Option<String>) -> Self {
        Self {
            team: team.clone(),
            kind,
            cluster: cluster.to_owned(),
            arn: arn.clone(),
            rule: None,
            subject: None,
            severity: None,
            from: None,
            to: None,
        }
    }

    /// "2 opened, 1 closed", or "nothing".
    pub fn tally(changes: &[Self]) -> String {
        let counts = changes.chunk_by(|a, b| a.kind == b.kind);
        let counts: Vec<_> = counts.filter_map(|same| Some(format!("{} {}", same.len(), same.first()?.kind))).collect();
        if counts.is_empty() { "nothing".to_owned() } else { counts.join(", ") }
    }
}

impl std::fmt::Display for FleetChange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let place = self.arn.as_ref().map(|id| format!(" ({} {})", id.account(), id.region())).unwrap_or_default();
        let what = match self {
            Self { from: Some(from), to: Some(to), .. } => format!(": {from} to {to}"),
            Self { rule: Some(rule), subject: Some(subject), severity: Some(severity), .. } => {
                format!(": {severity} {rule} {subject}")
            }
            _ => String::new(),
        };
        f.write_str(&text::one_line(&format!("{} {}{place}{what}", self.kind, self.cluster)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::Cause;
    use crate::{PoolId, Sample};

    fn cluster(name: &str, version: &str, spot: &str) -> Sample {
        let mut sample =
            Sample::new(ClusterId::new("aws", "111122223333", "us-east-1", name).unwrap(), version.parse().unwrap());
        sample.pool(&PoolId::Karpenter("spot".into()), 1, spot.parse().unwrap());
        sample
    }

    fn changes(before: &[Sample], after: &[Sample], errors: &[ReportError]) -> Vec<String> {
        let [before, after] = [before, after].map(|fleet| Vec::from_iter(fleet.iter().map(Sample::assess)));
        let changes = Baseline::of(&before, Sample::TODAY).changes(&after, errors);
        let of_skew = changes.iter().filter(|it| it.rule.as_ref().is_none_or(|rule| rule == "node-skew"));
        of_skew.map(|it| format!("{} {}", it.kind, it.cluster)).collect()
    }

    #[test]
    fn each_kind_of_change_is_told() {
        let before = [
            cluster("a", "1.34", "1.30"),
            cluster("b", "1.33", "1.33"),
            cluster("c", "1.34", "1.34"),
            cluster("e", "1.34", "1.33"),
        ];
        let after = [
            cluster("a", "1.34", "1.34"),
            cluster("b", "1.34", "1.33"),
            cluster("d", "1.34", "1.34"),
            cluster("e", "1.34", "1.30"),
        ];
        assert_eq!(
            changes(&before, &after, &[]),
            ["opened b", "escalated e", "upgraded b", "closed a", "added d", "gone c"]
        );
    }

    #[test]
    fn what_cannot_be_seen_is_neither_closed_nor_gone() {
        let before = [cluster("a", "1.34", "1.30")];
        let (mut failed, mut off) = (before.clone(), before.clone());
        failed[0].fail(SourceName::Nodes, Cause::Denied);
        off[0].kubernetes_off();
        assert_eq!([changes(&before, &failed, &[]), changes(&before, &off, &[])], [["unseen a"], ["unseen a"]]);

        let denied =
            |account: &str| [ReportError { account: Some(account.into()), region: None, message: "denied".into() }];
        assert_eq!(changes(&before, &[], &denied("111122223333")), ["unseen a"]);
        assert_eq!(changes(&before, &[], &denied("444455556666")), ["gone a"]);
    }
}

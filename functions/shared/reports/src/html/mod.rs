//! The report as one HTML file that loads nothing. It is whole without its script, which only filters, sorts and copies.

mod timeline;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_core::fix::Form;
use eks_vigil_core::fleet::{
    FleetChange, Teams,
    triage::{Summary, most_urgent_first},
};
use eks_vigil_core::rules::{self, Rule};
use eks_vigil_core::text::{self, one_line};
use eks_vigil_core::verdict::plan::{Plan, Readiness};
use eks_vigil_core::{Assessment, ClusterId, CoverageState, Outcome, PoolSummary, Report, Verdict};
use sha2::{Digest, Sha256};

use self::timeline::Timeline;
use super::summary::{self, ReportStatus};

const STYLE: &str = include_str!("../../templates/report.css");
const SCRIPT: &str = include_str!("../../templates/report.js");
/// The findings of this many clusters, the worst ones, are shown at once.
const MOST_UNFOLDED: usize = 3;
/// Beyond this many, a cluster has its findings but no fixes, so that a browser can still open the page.
const MOST_IN_FULL: usize = 500;
const LEGEND: [ReportStatus; 7] = {
    use ReportStatus::*;
    [Critical, Warning, Info, Silenced, Unknown, Pass, NotApplicable]
};

#[derive(Template)]
#[template(path = "report.html")]
struct HtmlReport<'a> {
    report: &'a Report,
    /// The areas in which a check applies to at least one cluster.
    columns: Vec<&'static str>,
    clusters: Vec<Cluster<'a>>,
    timeline: Option<Timeline>,
    cards: BTreeMap<(&'a Option<ClusterId>, &'a String), String>,
}

struct Cluster<'a> {
    /// It may be packed if it is brief.
    it: Cow<'a, Assessment>,
    is_brief: bool,
    tally: String,
    /// The same from one report to the next, so that a link keeps its meaning.
    id: String,
    status: ReportStatus,
    is_unfolded: bool,
    /// One for each column.
    cells: Vec<Cell>,
}

/// One area of one cluster.
struct Cell {
    /// The worst of its checks. `None` when they are all switched off.
    status: Option<ReportStatus>,
    /// The checks that fail, the worst first.
    failing: Vec<(ReportStatus, &'static str)>,
    /// The check of each result that could not tell.
    unknown: Vec<&'static str>,
}

struct Tile {
    status: ReportStatus,
    label: &'static str,
    count: usize,
}

/// A filter by one of a cluster's fields.
struct Choice {
    name: &'static str,
    values: BTreeSet<String>,
}

pub(super) fn render(report: &Report) -> anyhow::Result<String> {
    let (mut ids, mut cards, mut clusters) = (BTreeSet::new(), BTreeMap::new(), Vec::new());
    for (position, it) in most_urgent_first(&report.clusters).into_iter().enumerate() {
        let (whole, id, is_brief) = (it.whole(), card_id(it, &mut ids), position >= MOST_IN_FULL);
        cards.insert((&it.arn, &it.name), id.clone());
        clusters.push(Cluster {
            id,
            is_brief,
            is_unfolded: position < MOST_UNFOLDED,
            tally: summary::tally(&whole),
            status: ReportStatus::of_cluster(&whole),
            cells: rules::AREAS.iter().map(|(_, rules)| Cell::new(&whole, rules)).collect(),
            it: if is_brief { Cow::Borrowed(it) } else { whole },
        });
    }
    let mut columns = Vec::new();
    for (name, _) in rules::AREAS {
        let at = columns.len();
        let applies = |it: &Cluster| {
            it.cells.get(at).and_then(|it| it.status).is_some_and(|it| it != ReportStatus::NotApplicable)
        };
        if clusters.iter().any(applies) {
            columns.push(*name);
        } else {
            clusters.iter_mut().for_each(|cluster| drop(cluster.cells.remove(at)));
        }
    }
    let timeline = Timeline::new(&clusters, report.generated_at);
    Ok(HtmlReport { report, clusters, columns, timeline, cards }.render()? + "\n")
}

/// `111122223333/us-east-1/prod`. A context's name can hold anything, and need not be the only one like it.
fn card_id(cluster: &Assessment, taken: &mut BTreeSet<String>) -> String {
    let name = cluster.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let place = [&cluster.account, &cluster.region].map(|part| part.as_deref().unwrap_or("-"));
    let mut id = format!("{}/{name}", place.join("/"));
    while !taken.insert(id.clone()) {
        id.push('_');
    }
    id
}

impl HtmlReport<'_> {
    /// Should escaping ever fail, the browser still runs no script but ours and fetches nothing.
    fn script_hash(&self) -> String {
        BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
    }

    fn tiles(&self) -> Vec<Tile> {
        let tiles = [
            (ReportStatus::Critical, "Critical"),
            (ReportStatus::Warning, "Warning"),
            (ReportStatus::Incomplete, "Incomplete"),
            (ReportStatus::PartlyChecked, "Partly checked"),
            (ReportStatus::NotApplicable, "Not judged"),
            (ReportStatus::Pass, "No action needed"),
        ];
        let tiles = tiles.map(|(status, label)| {
            let count = self.clusters.iter().filter(|cluster| tiles_of(&cluster.it).contains(&status)).count();
            Tile { status, label, count }
        });
        tiles
            .into_iter()
            .filter(|tile| {
                tile.count > 0 || ![ReportStatus::PartlyChecked, ReportStatus::NotApplicable].contains(&tile.status)
            })
            .collect()
    }

    /// Only those with something to choose between.
    fn choices(&self) -> Vec<Choice> {
        let choice = |name, field: fn(&Assessment) -> Option<String>| Choice {
            name,
            values: self.report.clusters.iter().filter_map(field).collect(),
        };
        let choices = [
            choice("readiness", |it| Some(readiness(it.plan.as_ref()?))),
            Choice {
                name: "team",
                values: self.report.clusters.iter().flat_map(teams_in).map(|team| one_line(team)).collect(),
            },
            choice("stage", |it| Some(it.stage.as_ref()?.name.clone())),
            choice("version", |it| it.version.map(|version| version.to_string())),
            choice("region", |it| it.region.clone()),
            choice("account", |it| it.account.clone()),
        ];
        choices.into_iter().filter(|choice| choice.values.len() > 1).collect()
    }

    fn failing_rules(&self) -> BTreeSet<&'static str> {
        self.clusters.iter().flat_map(Cluster::failing_rules).collect()
    }

    fn has_answers(&self) -> bool {
        self.report.clusters.iter().any(|cluster| summary::answer(cluster).is_some())
    }

    fn has_stages(&self) -> bool {
        self.report.clusters.iter().any(|cluster| cluster.stage.is_some())
    }

    /// Empty for a cluster that is gone.
    fn card_of(&self, change: &FleetChange) -> String {
        self.cards.get(&(&change.arn, &change.cluster)).cloned().unwrap_or_default()
    }

    fn is_large(&self) -> bool {
        self.clusters.len() > MOST_IN_FULL
    }

    fn has_teams(&self) -> bool {
        self.report.clusters.iter().any(|cluster| cluster.team.is_some())
    }
}

impl Cluster<'_> {
    /// For the script: its tiles as a whole, under the key "", and for each team that has a part in it.
    fn tiles_by_team(&self) -> String {
        let words = |it: &Assessment| tiles_of(it).into_iter().map(|tile| tile.into_str()).collect::<Vec<_>>();
        let teams = teams_in(&self.it);
        let is_shared = teams.len() > 1 || self.it.team.is_none();
        let of_team = |team: &String| match is_shared {
            true => words(&Teams([team.clone()].into()).part_of((*self.it).clone())),
            false => words(&self.it),
        };
        let by_team = teams.iter().map(|team| (one_line(team), of_team(team)));
        serde_json::json!(by_team.chain([(String::new(), words(&self.it))]).collect::<BTreeMap<_, _>>()).to_string()
    }

    /// What extended support costs for it, now and within 90 days.
    fn costs(&self, now: jiff::Timestamp) -> String {
        let summary = Summary::of([&*self.it], now);
        format!("{} {}", summary.extended_support.monthly_cost, summary.extended_support_in_90_days.monthly_cost)
    }

    fn stage(&self) -> &str {
        self.it.stage.as_ref().map_or("", |stage| &stage.name)
    }

    /// What would let the rest be checked.
    fn remedies(&self) -> BTreeSet<&str> {
        summary::unknowns(&self.it).filter(|it| it.unread.is_some()).filter_map(Verdict::settled_by).collect()
    }

    fn team(&self) -> String {
        team_name(&self.it.team)
    }

    fn failing_rules(&self) -> impl Iterator<Item = &'static str> {
        self.cells.iter().flat_map(|cell| &cell.failing).map(|(_, rule)| *rule)
    }

    fn checks(&self) -> String {
        self.failing_rules().collect::<Vec<_>>().join(" ")
    }

    fn tags(&self) -> Vec<String> {
        self.it.tags.iter().map(|(key, value)| one_line(&format!("{key}={value}"))).collect()
    }

    fn readiness(&self) -> String {
        self.it.plan.as_ref().map(readiness).unwrap_or_default()
    }

    fn version(&self) -> String {
        self.it.version.map(|version| version.to_string()).unwrap_or_default()
    }

    fn place(&self) -> String {
        summary::place(self.it.account.as_deref(), self.it.region.as_deref())
    }

    fn unknowns(&self) -> Vec<&Verdict> {
        summary::unknowns(&self.it).collect()
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let it = &self.it;
        let facts = [
            ("Status", it.status.clone()),
            ("Platform", it.platform_version.as_ref().map(ToString::to_string)),
            ("Standard support ends", it.support.standard_ends.map(text::date)),
            ("Forced upgrade", it.support.forced_upgrade.map(text::date)),
            ("Endpoint", it.endpoint_access.map(str::to_owned)),
            ("Authentication", it.authentication_mode.clone()),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, one_line(&value?)))).collect()
    }
}

/// That of its findings, and beside it that of what could not be read.
fn tiles_of(cluster: &Assessment) -> Vec<ReportStatus> {
    let worst = Some(ReportStatus::of_cluster(cluster)).filter(|status| *status <= ReportStatus::PartlyChecked);
    let mut tiles: Vec<_> = worst.into_iter().chain(ReportStatus::of_coverage(cluster)).collect();
    tiles.dedup();
    let at_rest =
        if cluster.coverage.state == CoverageState::Checked { ReportStatus::Pass } else { ReportStatus::NotApplicable };
    if tiles.is_empty() { vec![at_rest] } else { tiles }
}

fn teams_in(cluster: &Assessment) -> BTreeSet<&String> {
    let results = cluster.results.iter().filter(|it| it.outcome <= Outcome::Unknown).map(|it| &it.team);
    let steps = cluster.plan.iter().flat_map(|plan| &plan.hops).flat_map(|hop| &hop.steps).map(|it| &it.team);
    results.chain(steps).chain([&cluster.team]).flatten().collect()
}

fn team_name(team: &Option<String>) -> String {
    team.as_deref().map(one_line).unwrap_or_default()
}

/// Steps are numbered through the whole plan, as in the terminal.
fn steps_before(plan: &Plan, hop: usize) -> usize {
    plan.hops.iter().take(hop).map(|hop| hop.steps.len()).sum()
}

impl Cell {
    fn new(cluster: &Assessment, rules: &[&'static Rule]) -> Self {
        let status = |rule: &&'static Rule| {
            let verdicts = cluster.results.iter().filter(|verdict| verdict.rule == rule.id);
            Some((verdicts.map(ReportStatus::of).min()?, rule.id))
        };
        let mut checks: Vec<_> = rules.iter().filter_map(status).collect();
        checks.sort();
        Self {
            status: checks.first().map(|(status, _)| *status),
            failing: checks.iter().copied().filter(|(status, _)| *status <= ReportStatus::Silenced).collect(),
            unknown: summary::unknowns(cluster)
                .map(|it| it.rule)
                .filter(|id| rules.iter().any(|rule| rule.id == *id))
                .collect(),
        }
    }

    /// For sorting a column, the worst first.
    fn rank(&self) -> u8 {
        self.status.map_or(u8::MAX, |status| status as u8)
    }
}

impl ReportStatus {
    /// Each has its own character, so that colour is never the only sign.
    fn mark(self) -> char {
        match self {
            Self::Critical => '✕',
            Self::Warning => '!',
            Self::Info => 'i',
            Self::Silenced => 'z',
            Self::Incomplete | Self::PartlyChecked | Self::Unknown => '?',
            Self::Pass => '✓',
            Self::NotApplicable => '–',
        }
    }
}

/// As JSON spells it.
fn readiness(plan: &Plan) -> String {
    <&str>::from(plan.readiness).to_owned()
}

fn plan_status(plan: &Plan) -> ReportStatus {
    match plan.readiness {
        Readiness::Arrived | Readiness::Ready => ReportStatus::Pass,
        Readiness::NotReady => ReportStatus::Warning,
        Readiness::Unknown => ReportStatus::Unknown,
    }
}

/// "18 × 1.34, 2 × 1.33", or what EKS reports when no node was seen.
fn kubelets(pool: &PoolSummary) -> String {
    let nodes = pool.versions.iter().rev().map(|(minor, nodes)| format!("{nodes} × {minor}"));
    let images = pool.ami_versions.iter().rev().map(|(minor, instances)| format!("{instances} × {minor} by AMI"));
    let seen: Vec<_> = nodes.chain(images).collect();
    match pool.reported_version {
        Some(minor) if seen.is_empty() => format!("{minor}, no node seen"),
        _ => seen.join(", "),
    }
}

//! What a weekly digest says.

use eks_vigil_core::alert::Digest;
use eks_vigil_core::{CoverageState, FleetChange, text};
use eks_vigil_core::{fleet::triage::Attention, inventory::NEAR_DAYS};

use super::section::{Item, Section, Tally};
use super::{line, minute};

/// Of each list. The report has the rest.
const MOST_LISTED: usize = 50;
const MOST_ACTIONS: usize = 10;

pub(super) fn headline(digest: &Digest) -> String {
    let (clusters, attention) = (text::count(digest.clusters, "cluster"), &digest.summary.attention);
    let nearest = attention.iter().filter_map(|it| it.days_to_forced_upgrade).min().filter(|days| *days <= NEAR_DAYS);
    let forced = nearest.map(|days| format!(", forced upgrade in {}", text::count(days, "day"))).unwrap_or_default();
    match (attention.len(), digest.summary.not_fully_checked) {
        (0, 0) if digest.summary.with_distant_dates > 0 => format!("nothing is pressing in {clusters}"),
        (0, 0) => format!("no warning was seen in {clusters}"),
        (0, partly) => format!("{partly} of {clusters} not fully checked"),
        (count, 0) => format!("{count} of {clusters} to attend to{forced}"),
        (count, partly) => format!("{count} of {clusters} to attend to{forced}, {partly} not fully checked"),
    }
}

pub(super) fn lead(digest: &Digest) -> String {
    let changes =
        digest.since.map(|since| format!("Since {}: {}.", minute(since), FleetChange::tally(&digest.changes)));
    let sentences =
        [format!("Weekly digest: {}.", headline(digest))].into_iter().chain(digest.summary.cost()).chain(changes);
    sentences.collect::<Vec<_>>().join(" ")
}

pub(super) fn sections(digest: &Digest) -> Vec<Section> {
    let rollout = digest.summary.rollout.as_ref();
    vec![
        section(
            &rollout.map(|it| it.title()).unwrap_or_default(),
            rollout.map(|it| it.lines()).unwrap_or_default().into_iter(),
        ),
        section("Most urgent first", digest.summary.attention.iter().map(attention)),
        section("To do for the rollout", digest.summary.actions.iter().take(MOST_ACTIONS).map(ToString::to_string)),
        section("Not up to date", digest.errors.iter().cloned()),
        section("On several clusters", digest.summary.causes.iter().map(ToString::to_string)),
        section("Changed", digest.changes.iter().map(ToString::to_string)),
    ]
}

fn section(title: &str, lines: impl ExactSizeIterator<Item = String>) -> Section {
    let left_out = Tally { all: lines.len().saturating_sub(MOST_LISTED), critical: 0 };
    Section {
        title: title.to_owned(),
        items: lines.take(MOST_LISTED).map(|text| Item::line(line(&text, 500))).collect(),
        left_out,
    }
}

fn attention(cluster: &Attention) -> String {
    let place = cluster.arn.as_ref().map(|id| format!(" ({} {})", id.account(), id.region())).unwrap_or_default();
    let facts = [
        cluster.severity.map(|severity| severity.to_string()),
        cluster.reason.clone(),
        (cluster.coverage != CoverageState::Checked).then(|| cluster.coverage.to_string()),
        cluster.version.map(|minor| format!("on {minor}")),
        cluster.days_to_forced_upgrade.map(|days| format!("forced upgrade in {}", text::count(days, "day"))),
        cluster.stage.as_ref().map(|stage| format!("stage {stage}")),
        cluster.team.as_ref().map(|team| format!("team {team}")),
    ];
    format!("{}{place}: {}", cluster.name, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// With each list cut to what any destination takes.
pub(super) fn shortened(digest: &Digest) -> Digest {
    let mut digest = digest.clone();
    digest.summary.attention.truncate(MOST_LISTED);
    digest.summary.causes.truncate(MOST_LISTED);
    digest.summary.causes.iter_mut().for_each(|cause| cause.clusters.truncate(10));
    digest.summary.actions.truncate(MOST_ACTIONS);
    digest.summary.actions.iter_mut().for_each(|action| action.clusters.truncate(10));
    digest.summary.rollout.iter_mut().for_each(|rollout| rollout.unstaged.truncate(MOST_LISTED));
    digest.changes.truncate(MOST_LISTED);
    digest.errors.truncate(MOST_LISTED);
    digest
}

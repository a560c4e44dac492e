//! A fleet's upgrade in stages: how far each has come, and what a later one must wait for and know.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::ReportError;
use crate::fix::Fix;
use crate::verdict::Standing;
use crate::verdict::plan::{Hop, Phase, Plan, Step};
use crate::{Assessment, CompletionState, CoverageState, Doubt, Minor, rules, text};

/// AWS will not wait for a stage either.
const FORCED_SOON_DAYS: i64 = 30;

#[derive(Clone, Debug)]
pub struct Rollout {
    pub target: Minor,
    pub soak: SignedDuration,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: String,
    pub by: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutProgress {
    pub target: Minor,
    pub stages: Vec<StageProgress>,
    /// The clusters that no stage takes.
    pub unstaged: Vec<String>,
    /// Some of the fleet was not looked at, so the counts may be too low.
    pub partial: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StageProgress {
    pub name: String,
    pub clusters: usize,
    pub done: usize,
    pub by: Option<Timestamp>,
    pub late: bool,
    #[serde(skip)]
    time_left: Option<SignedDuration>,
}

/// Where a cluster is with respect to one minor.
#[derive(PartialEq)]
enum Reached {
    Not,
    Unseen,
    /// It has been complete on it since then at the earliest. `None` when it is past it, or nothing gives a time.
    Since(Option<Timestamp>),
}

fn reached(cluster: &Assessment, minor: Minor) -> Reached {
    match (cluster.version, cluster.standing.as_ref().map(|it| it.gate)) {
        (Some(version), _) if version > minor => Reached::Since(None),
        (Some(version), _) if version < minor => Reached::Not,
        (Some(_), Some(CompletionState::Incomplete)) => Reached::Not,
        (Some(_), Some(CompletionState::Complete)) if cluster.settled_at.is_some() => {
            Reached::Since(cluster.settled_at)
        }
        _ => Reached::Unseen,
    }
}

fn members<'a>(fleet: &[&'a Assessment], position: Option<usize>) -> Vec<&'a Assessment> {
    let is_member = |it: &&Assessment| it.stage.as_ref().map(|stage| stage.position) == position;
    fleet.iter().copied().filter(|it| it.coverage.state != CoverageState::NotJudged).filter(is_member).collect()
}

/// Why a stage holds later ones back from a minor.
#[derive(Clone)]
enum Hold {
    Waiting(String),
    Unseen(String),
}

impl Rollout {
    pub fn progress(&self, fleet: &[&Assessment], partial: bool, now: Timestamp) -> RolloutProgress {
        let is_done = |it: &&&Assessment| {
            let is_complete = it.standing.as_ref().is_some_and(|it| it.gate == CompletionState::Complete);
            it.version > Some(self.target) || (it.version == Some(self.target) && is_complete)
        };
        let stages = self.stages.iter().enumerate().map(|(position, Stage { name, by })| {
            let members = members(fleet, Some(position));
            let (clusters, done) = (members.len(), members.iter().filter(is_done).count());
            let late = done < clusters && by.is_some_and(|by| by < now);
            StageProgress {
                name: name.clone(),
                clusters,
                done,
                by: *by,
                late,
                time_left: by.map(|by| by.duration_since(now)),
            }
        });
        let unstaged = members(fleet, None).iter().map(|it| it.name.clone()).collect();
        RolloutProgress { target: self.target, stages: stages.collect(), unstaged, partial }
    }

    /// Adds to each plan what the rest of the fleet has to say. `others` are not reported on, and `errors` may hide more.
    pub fn apply(&self, clusters: &mut [Assessment], others: &[Assessment], errors: &[ReportError], now: Timestamp) {
        let fleet: Vec<_> = clusters.iter().chain(others).collect();
        let hops = fleet.iter().flat_map(|it| &it.plan).flat_map(|plan| &plan.hops);
        let minors: BTreeSet<_> = hops.map(|hop| hop.to).collect();
        let gap = {
            let is_known = ReportError::is_about_one_of(fleet.iter().copied());
            errors.iter().find(|error| !is_known(error))
        };
        let holds_for =
            |minor| (0..self.stages.len()).map(|at| self.hold(&members(&fleet, Some(at)), minor, gap, now)).collect();
        let holds: Vec<(Minor, Vec<_>)> = minors.into_iter().map(|minor| (minor, holds_for(minor))).collect();
        let broken = breakages(&fleet);

        for cluster in clusters {
            let (Some(plan), Some(standing)) = (&mut cluster.plan, &cluster.standing) else { continue };
            let earlier = cluster.stage.as_ref().map_or(0, |stage| stage.position);
            let is_forced = cluster.support.days_to_forced_upgrade.is_some_and(|days| days <= FORCED_SOON_DAYS);
            let mut doubts = Vec::new();
            for (position, hop) in plan.hops.iter_mut().enumerate() {
                note_breakages(hop, standing, &broken);
                let of_hop = holds.iter().filter(|(minor, _)| *minor == hop.to).flat_map(|(_, holds)| holds);
                let held: Vec<_> = self.stages.iter().zip(of_hop).take(earlier).collect();
                for (Stage { name, .. }, hold) in held.into_iter().rev() {
                    let subject = format!("stage/{name}");
                    match hold {
                        Some(_) if is_forced && position == 0 => hop.notes.push(format!(
                            "It does not wait for the stage {name}, since AWS forces its upgrade within {FORCED_SOON_DAYS} days."
                        )),
                        Some(Hold::Waiting(why)) => {
                            let step = Step::new(Phase::Blocker, subject, format!("Wait for the stage {name}: {why}"), Fix::default());
                            // After the cluster's own blockers, on which work can begin.
                            let place = hop.steps.iter().position(|it| it.waits_for_stage() || it.phase > Phase::Blocker);
                            hop.steps.insert(place.unwrap_or(hop.steps.len()), Step { team: cluster.team.clone(), ..step });
                        }
                        Some(Hold::Unseen(why)) if position == 0 => doubts.push((subject, why)),
                        _ => {}
                    }
                }
            }
            decide(plan, standing, doubts, now);
            cluster.change.iter_mut().for_each(|review| review.decide(Some(plan)));
        }
    }

    fn hold(&self, members: &[&Assessment], minor: Minor, gap: Option<&ReportError>, now: Timestamp) -> Option<Hold> {
        let those =
            |state| members.iter().filter(|it| reached(it, minor) == state).map(|it| &it.name).collect::<Vec<_>>();
        let (behind, unseen) = (those(Reached::Not), those(Reached::Unseen));
        let since = |it: &&Assessment| if let Reached::Since(since) = reached(it, minor) { since } else { None };
        let soaked_at = members.iter().filter_map(since).max().and_then(|since| since.checked_add(self.soak).ok());
        let named = |names: Vec<_>| text::one_line(&text::some_of(names, 3));
        if !behind.is_empty() {
            Some(Hold::Waiting(format!("the upgrade to {minor} is not complete on {}.", named(behind))))
        } else if let Some(until) = soaked_at.filter(|until| now < *until) {
            Some(Hold::Waiting(format!("it soaks on {minor} until {}.", until.strftime("%Y-%m-%d %H:%M UTC"))))
        } else if !unseen.is_empty() {
            Some(Hold::Unseen(format!("Whether {} can be followed to {minor} cannot be told.", named(unseen))))
        } else if members.is_empty() {
            Some(Hold::Unseen("No cluster of that stage was seen.".to_owned()))
        } else {
            gap.map(|error| Hold::Unseen(format!("Some of its clusters may be missing: {error}.")))
        }
    }
}

fn decide(plan: &mut Plan, standing: &Standing, doubts: Vec<(String, &String)>, now: Timestamp) {
    for (subject, why) in doubts {
        match standing.silences.iter().find(|it| it.covers(rules::SOURCE_UNAVAILABLE, &subject, now)) {
            Some(silence) => plan.reservations.waive(rules::SOURCE_UNAVAILABLE, &subject, silence),
            None => {
                let fix = "Let that stage's clusters be read with this one, or silence this subject.";
                plan.reservations.unknown.push(Doubt::unseen(&subject, why, fix));
            }
        }
    }
    plan.decide();
}

/// The notes on what broke, by the minor that it broke on and the thing.
type Breakages = BTreeMap<Minor, BTreeMap<String, Vec<String>>>;

fn breakages(fleet: &[&Assessment]) -> Breakages {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for cluster in fleet {
        for broke in cluster.standing.iter().flat_map(|standing| &standing.breakages) {
            let release = broke.release.as_ref().map(|release| format!(" {release}")).unwrap_or_default();
            places.entry((broke.to, &broke.of, release)).or_default().push(&cluster.name);
        }
    }
    let mut notes = Breakages::new();
    for ((minor, thing, release), clusters) in places {
        let note = format!("{thing}{release} broke on {} in this hop.", text::some_of(clusters, 3));
        notes.entry(minor).or_default().entry(thing.clone()).or_default().push(text::one_line(&note));
    }
    notes
}

fn note_breakages(hop: &mut Hop, standing: &Standing, broken: &Breakages) {
    let Some(broken) = broken.get(&hop.to) else { return };
    let moves = hop.steps.iter().filter_map(|it| Some(format!("{} {}", it.subject, it.to.as_ref()?)));
    let things: BTreeSet<_> = standing.runs.iter().cloned().chain(moves).collect();
    hop.notes.splice(..0, things.iter().filter_map(|thing| broken.get(thing)).flatten().cloned());
}

impl RolloutProgress {
    pub fn title(&self) -> String {
        format!("Rollout to {}{}", self.target, if self.partial { ", among the clusters that were read" } else { "" })
    }

    /// One for each stage, and one for the clusters that have none.
    pub fn lines(&self) -> Vec<String> {
        let stages = self.stages.iter().filter(|stage| stage.clusters > 0 || !self.partial).map(ToString::to_string);
        let unstaged =
            (!self.unstaged.is_empty()).then(|| format!("in no stage: {}", text::some_of(&self.unstaged, 5)));
        stages.chain(unstaged.map(|line| text::one_line(&line))).collect()
    }
}

impl std::fmt::Display for StageProgress {
    /// "dev: 6 of 12, due in 9 days".
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {} of {}", self.name, self.done, self.clusters)?;
        match self.time_left.filter(|_| self.done < self.clusters) {
            Some(left) if self.late => write!(f, ", late by {}", text::span(left.abs())),
            Some(left) => write!(f, ", due in {}", text::span(left)),
            None => Ok(()),
        }
    }
}

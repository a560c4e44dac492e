//! The stored state, in words.

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_core::access::OUTDATED_RELAY;
use eks_vigil_core::alert::{Closed, ClusterState, Entry, Finding, FindingState, Versions};
use eks_vigil_core::text::{count, one_line, some_of, span};
use eks_vigil_core::{Completion, Severity, Silence};
use eks_vigil_reports::terminal::{BOLD, DIM, columns, paint, severity_style, wrap};
use jiff::{SignedDuration, Timestamp};

use super::{TableContents, completion, is_announced, is_stale, worst_first};

/// A due time further off than this is overtaken by the sweep.
const SOON: SignedDuration = SignedDuration::from_mins(15);

pub(super) fn render(contents: &TableContents, is_asked_for: bool, now: Timestamp, width: usize) -> String {
    let is_quiet = |state: &ClusterState| {
        let has_trouble = state.known.findings.values().any(|it| it.severity > Severity::Info || is_announced(it));
        !has_trouble
            && !state.known.has_outdated_relay
            && state.silences.is_empty()
            && state.pending.is_empty()
            && state.set_aside.is_empty()
    };
    let is_whole_fleet = !is_asked_for && contents.states.len() > 1;
    let mut states: Vec<_> = contents.states.iter().collect();
    states.sort_by_key(|state| std::cmp::Reverse(worst(state)));
    let in_full = states.iter().filter(|state| !is_whole_fleet || !is_quiet(state));
    let table = is_whole_fleet.then(|| fleet(&states, now));
    let mut parts: Vec<_> = table.into_iter().chain(in_full.map(|state| cluster(state, now, width))).collect();
    parts.extend(
        contents.errors.iter().map(|(id, error)| wrap(&one_line(&format!("Could not read {id}: {error}")), "", width)),
    );
    if parts.is_empty() {
        return "The table is empty: no cluster has been checked yet.\n".to_owned();
    }
    parts.join("\n")
}

/// "2026-09-01 09:15 UTC (3 minutes ago)".
fn moment(time: Timestamp, now: Timestamp) -> String {
    format!("{} ({})", time.strftime("%Y-%m-%d %H:%M UTC"), distance(time, now))
}

fn distance(time: Timestamp, now: Timestamp) -> String {
    // To the nearest minute, so that four hours less a second is not "3 hours".
    let rounded = now.duration_since(time).abs() + SignedDuration::from_secs(30);
    match (rounded.as_mins(), time < now) {
        (0, _) => "now".to_owned(),
        (_, true) => format!("{} ago", span(rounded)),
        (_, false) => format!("in {}", span(rounded)),
    }
}

pub(crate) fn silence(silence: &Silence, now: Timestamp) -> String {
    let scope: Vec<_> =
        [silence.rule.as_deref().or(Some("every rule")), silence.subject.as_deref()].into_iter().flatten().collect();
    let by = silence.by.as_ref().map(|who| format!(" (set by {who})")).unwrap_or_default();
    one_line(&format!("{} until {}: {}{by}", scope.join(" "), moment(silence.until, now), silence.reason))
}

pub(crate) fn cluster(state: &ClusterState, now: Timestamp, width: usize) -> String {
    let id = &state.id;
    let version = state.known.version.map(|version| format!("  {version}")).unwrap_or_default();
    let mut page = format!("{}  {}  {}{version}\n", paint(BOLD, id.name()), id.account(), id.region());
    let paragraph = |sentence: &String, indent| wrap(&one_line(sentence), indent, width);
    page.extend(remarks(state, now).iter().map(|remark| paragraph(remark, "  ")));
    for finding in worst_first(state) {
        let severity = paint(severity_style(finding.severity), finding.severity);
        page +=
            &format!("\n  {severity}  {}\n", paint(BOLD, one_line(&format!("{} {}", finding.rule, finding.subject))));
        let lines =
            [finding.message.clone(), format!("First seen {}.", moment(finding.since, now)), why(state, finding, now)];
        page.extend(lines.iter().filter(|line| !line.is_empty()).map(|line| paragraph(line, "    ")));
    }
    if !state.known.recently_closed.is_empty() {
        page += &format!("\n  {}\n", paint(DIM, "Recently closed"));
        page.extend(state.known.recently_closed.iter().rev().map(|it| paragraph(&closed(it, now), "    - ")));
    }
    page
}

fn remarks(state: &ClusterState, now: Timestamp) -> Vec<String> {
    let when = |time: Option<Timestamp>| time.map_or_else(|| "never".to_owned(), |time| moment(time, now));
    let next = state.due_at.filter(|at| at.duration_since(now) < SOON);
    let next = next.map_or_else(|| "with the sweep".to_owned(), |at| distance(at.max(now), now));
    let mut remarks = vec![match is_stale(state, now) {
        true => {
            format!("Last checked {}. Sweeps have been missed, so all this may be out of date.", when(state.checked_at))
        }
        false => format!("Last checked {}. Next check: {next}.", when(state.checked_at)),
    }];
    let mut remark = |applies: bool, sentence: &str| remarks.extend(applies.then(|| sentence.to_owned()));
    remark(state.closed, "It is deleted or outside the fleet, and is kept only until its last messages are delivered.");
    remark(state.shadow, "It is in shadow mode: findings are recorded, and nothing is sent.");
    remark(
        state.described_at != state.checked_at && !state.closed,
        &format!("EKS last described it {}.", when(state.described_at)),
    );
    remark(state.known.has_outdated_relay, OUTDATED_RELAY);
    remark(state.known.findings.is_empty() && !state.closed, "Nothing is failing.");
    remark(
        state.known.untracked > 0,
        &format!("There is no room for {} more below critical; `scan` lists them.", state.known.untracked),
    );

    remarks.extend(state.failed_sources.iter().map(|(source, error)| format!("Could not read {source}: {error}")));
    for (target, log) in &state.known.updates {
        remarks.extend(
            log.running.iter().map(|it| format!("A {} of {target} began {}.", it.kind, moment(it.created_at, now))),
        );
    }
    if let Some(Versions { from, to }) = state.known.unfinished_upgrade {
        let completion = completion(state, now);
        let progress = completion.as_ref().map_or("is not complete".to_owned(), Completion::describe);
        remarks.push(format!("The move from {from} to {to} {progress}."));
        remarks.extend(completion.iter().flat_map(|completion| completion.reservations.explain()));
    }
    let grants: BTreeSet<_> = state.known.not_granted.values().collect();
    if !grants.is_empty() {
        remarks.push(format!("To read what is refused, {}.", some_of(grants, usize::MAX)));
    }
    remarks
        .extend(state.silences.iter().filter(|it| now < it.until).map(|it| format!("Silenced: {}", silence(it, now))));
    remarks.extend(state.set_aside.iter().map(|it| {
        format!(
            "Set aside: {} refused the {} {} of {}: {}",
            it.route,
            it.severity,
            it.kind.into_str(),
            moment(it.at, now),
            it.error
        )
    }));
    let held = state.pending.iter().filter_map(|message| Some((message, message.held_until?)));
    remarks.extend(held.map(|(message, until)| {
        format!(
            "The {} for {} waits for other clusters until {}.",
            message.notice.kind().into_str(),
            message.route,
            moment(until, now)
        )
    }));
    let mut backlogs = BTreeMap::new();
    for message in state.pending.iter().filter(|message| message.held_until.is_none()) {
        backlogs.entry(&message.route).or_insert((0, message.at)).0 += message.notice.merged.max(1);
    }
    remarks.extend(backlogs.into_iter().map(|(route, (messages, oldest))| {
        format!(
            "Not yet delivered to {route}: {}, the oldest from {}.",
            count(messages, "message"),
            moment(oldest, now)
        )
    }));
    remarks
}

/// Who was told, and why the others were not.
fn why(state: &ClusterState, finding: &Finding, now: Timestamp) -> String {
    let is_it = |entry: &Entry| (&entry.rule, &entry.subject) == (&finding.rule, &finding.subject);
    let mut routes = BTreeMap::<_, Vec<_>>::new();
    for (route, told) in finding.told.iter().filter(|(_, told)| told.sent_as.is_some()) {
        let is_stuck = state.pending.iter().any(|message| {
            message.route == *route
                && (message.at == told.at || (message.notice.merged > 0 && message.notice.findings.iter().any(is_it)))
        });
        routes.entry(told.at).or_default().push(if is_stuck {
            format!("{route} (not yet delivered)")
        } else {
            route.clone()
        });
    }
    let announced =
        routes.iter().map(|(at, routes)| format!("Announced to {} at {}.", some_of(routes, 10), moment(*at, now)));
    let mut sentences: Vec<_> = announced.collect();
    if sentences.is_empty() {
        sentences.push("Not announced.".to_owned());
    }
    let at = |time| moment(time, now);
    let silence = finding
        .silence
        .as_ref()
        .or_else(|| state.silences.iter().find(|it| it.covers(&finding.rule, &finding.subject, now)));
    sentences.extend(match finding.state {
        FindingState::InGrace { until } => {
            Some(format!("Its grace period as {} runs until {}.", finding.severity, at(until)))
        }
        FindingState::WaitingForUpdate { until } => {
            Some(format!("It waits for the running update to end, until {} at most.", at(until)))
        }
        FindingState::Echo => Some("It only repeats another finding.".to_owned()),
        FindingState::LeftToAlarm => {
            Some("It counts in BlindChecks, whose alarm speaks for the whole fleet.".to_owned())
        }
        FindingState::Unseen => Some("The last check could not tell whether it still fails.".to_owned()),
        FindingState::Settling { until } => {
            Some(format!("It passes now, but has flapped, so it resolves at {}.", at(until)))
        }
        FindingState::Easing { until } => {
            Some(format!("It is less severe now, but has flapped, so that counts from {}.", at(until)))
        }
        FindingState::ScaledToZero { until } => {
            Some(format!("Its pool has no nodes. Unless that changes, it closes at {}.", at(until)))
        }
        FindingState::Failing if is_announced(finding) || silence.is_some() => None,
        FindingState::Failing if state.shadow => Some("The cluster is in shadow mode.".to_owned()),
        FindingState::Failing => Some(format!("No route takes {} alerts for this cluster.", finding.severity)),
    });
    sentences.extend(silence.map(|silence| format!("Silenced until {}: {}", at(silence.until), silence.reason)));
    sentences.join(" ")
}

fn closed(closed: &Closed, now: Timestamp) -> String {
    let Closed { rule, subject, severity, why, .. } = closed;
    let (routes, at) = (some_of(&closed.routes, 10), moment(closed.at, now));
    format!("{rule} {subject} ({severity}, announced to {routes}): {why} at {at}")
}

fn worst(state: &ClusterState) -> Option<Severity> {
    state.known.findings.values().filter(|it| it.silence.is_none()).map(|it| it.severity).max()
}

fn fleet(states: &[&ClusterState], now: Timestamp) -> String {
    let row = |state: &&ClusterState| {
        let findings = || state.known.findings.values().filter(|it| it.severity > Severity::Info || is_announced(it));
        let silenced = findings().filter(|it| it.silence.is_some()).count();
        let announced = findings().filter(|it| it.silence.is_none() && is_announced(it)).count();
        let notes = [
            (is_stale(state, now), "stale"),
            (!state.failed_sources.is_empty(), "blind"),
            (state.deliverable().iter().any(|it| it.held_until.is_none_or(|until| until + SOON < now)), "undelivered"),
            (!state.set_aside.is_empty(), "set aside"),
            (state.shadow, "shadow"),
            (state.closed, "closed"),
        ];
        vec![
            state.id.name().to_owned(),
            state.id.account().to_owned(),
            state.id.region().to_owned(),
            state.known.version.map_or_else(|| "-".to_owned(), |minor| minor.to_string()),
            worst(state).map_or_else(|| "-".to_owned(), |severity| paint(severity_style(severity), severity)),
            state.checked_at.map_or_else(|| "never".to_owned(), |at| distance(at, now)),
            announced.to_string(),
            (findings().count() - announced - silenced).to_string(),
            silenced.to_string(),
            notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect::<Vec<_>>().join(", "),
        ]
    };
    let headings =
        ["CLUSTER", "ACCOUNT", "REGION", "VERSION", "SEVERITY", "CHECKED", "ANNOUNCED", "WAITING", "SILENCED", "NOTES"];
    let rows: Vec<_> =
        [headings.map(|it| paint(BOLD, it)).to_vec()].into_iter().chain(states.iter().map(row)).collect();
    columns(&rows).join("\n") + "\n"
}

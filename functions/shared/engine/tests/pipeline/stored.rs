//! The stored item: its format, and its size.

use eks_vigil_core::{
    Assessment, MessageKind, Outcome, Policy, RouteFilter, Sample, Severity, Sight, Verdict,
    alert::{self, Address, Audience, ClusterState, EncodingError, Seen, Settings},
};
use eks_vigil_engine::{destinations::Format, render::render};
use jiff::SignedDuration;
use strum::IntoEnumIterator;

use crate::timeline::*;

const DYNAMODB_LIMIT: usize = 400 * 1024;
const SNS_LIMIT: usize = 256 * 1024;

/// Made up, and never to be rewritten: tables in use hold items like it.
const VERSION_1: &[u8] = include_bytes!("item-v1.json");

#[test]
fn a_version_1_item_is_carried_on_from() {
    let item = ClusterState::decode(VERSION_1).unwrap();
    let t = Timeline::new(&pager());
    t.edit_state(|state| *state = item.clone());
    t.pipeline.fleet.put(Sample::new(prod(), minor(35)));
    t.skip(2 * HOUR);
    let sent = t.expect(&[
        "0:00 pager post-upgrade critical open=1: Verdict 1.34 to 1.35, Opened node-skew nodegroup/web",
        "2:00 pager post-upgrade critical open=0: Complete 1.34 to 1.35, Gone node-skew nodegroup/web",
        "2:00 default post-upgrade critical open=0: Complete 1.34 to 1.35, Gone node-skew nodegroup/web, Fixed cluster-unhealthy cluster",
    ]);
    assert_eq!((&sent[0], &sent[1].own().incident), (&item.pending[0].message(), &item.pending[0].notice.incident));
}

#[test]
fn an_item_from_a_newer_release_is_refused_whatever_its_shape() {
    assert!(matches!(ClusterState::decode(br#"{"schema": 3, "id": []}"#), Err(EncodingError::NewerSchema(3))));
    assert!(matches!(ClusterState::decode(&[0x1f, 0x8b, 0]), Err(EncodingError::Gzip(_))));
}

/// Names are random, and so as hard to compress as names can be.
fn failures(count: usize, severity: Severity, name_bytes: usize, random: &mut fastrand::Rng) -> Vec<Verdict> {
    let failure = |_| {
        let name: String = std::iter::repeat_with(|| random.alphanumeric()).take(name_bytes).collect();
        let message = format!("{name} is failing. {}", "The controller gave a long reason. ".repeat(30));
        let mut verdict = Verdict::new("ack-resource-failing", &name, Outcome::Fail, Some(severity), &message);
        verdict.fix = Some(format!("Look at it:\n  kubectl describe {name}\n{}", "Then try this. ".repeat(200)).into());
        verdict
    };
    (0..count).map(failure).collect()
}

/// One check, with three routes none of which has been delivered to.
fn step(state: ClusterState, results: &[Verdict]) -> ClusterState {
    let route = |name: &str| RouteFilter {
        name: name.into(),
        min_severity: Severity::Warning,
        kinds: MessageKind::iter().collect(),
        ..RouteFilter::default()
    };
    let routes = ["default", "team", "chat"].map(route);
    let address = &Address { place: "made up".into(), destination: serde_json::Value::Null, takes_resolutions: true };
    let audiences = routes.each_ref().map(|route| Audience { route, address, selected: true });
    let settings = Settings { policy: &Policy::default(), audiences: &audiences, counts_pages: true };
    let sights = [("ack-resource-failing", Sight::Clear)].into();
    let assessment = Assessment { results: results.to_vec(), sights, ..Assessment::default() };
    let now = state.checked_at.unwrap_or(Sample::TODAY) + SignedDuration::from_mins(15);
    let state = alert::step(state, Seen::Cluster(&healthy().snapshot, &assessment), &settings, now);
    let bytes = state.encode().unwrap();
    assert!(bytes.len() < DYNAMODB_LIMIT, "{} bytes", bytes.len());
    ClusterState::decode(&bytes).unwrap()
}

#[test]
fn with_2000_findings_every_critical_one_is_named_and_the_rest_are_counted() {
    let mut random = fastrand::Rng::with_seed(1);
    let results =
        [failures(1_900, Severity::Warning, 60, &mut random), failures(100, Severity::Critical, 60, &mut random)];
    let state = step(ClusterState::new(prod()), &results.concat());
    assert_eq!((state.known.findings.len(), state.pending.len()), (2_000, 3));
    for message in &state.pending {
        assert_eq!(message.notice.findings.iter().filter(|entry| entry.severity == Severity::Critical).count(), 100);
        assert_eq!(
            (message.notice.findings.len() + message.notice.left_out.findings, message.notice.open),
            (2_000, 2_000)
        );
        assert!(!message.notice.findings[0].fix.is_empty() && message.notice.left_out.findings > 0);
    }
    for format in [Format::Text, Format::Json, Format::Chatbot] {
        let rendered = render(&state.pending[0].message(), format, "default");
        assert!(rendered.body.len() < SNS_LIMIT && rendered.subject.contains("+1999 more"), "{}", rendered.subject);
    }
}

#[test]
fn no_finding_is_lost_track_of_when_2000_are_critical_and_have_long_names() {
    let results = failures(2_000, Severity::Critical, 350, &mut fastrand::Rng::with_seed(2));
    let opened = step(ClusterState::new(prod()), &results);
    let alert = &opened.pending[0];
    assert_eq!(
        (alert.notice.findings.len() + alert.notice.left_out.critical, opened.pending_pages.values().sum()),
        (2_000, 2_000)
    );

    let mended = step(opened, &results[..1_000]);
    let kinds: Vec<_> = mended.pending.iter().map(|message| message.notice.kind().into_str()).collect();
    assert_eq!(kinds, ["alert", "alert", "alert", "resolved", "resolved", "resolved"], "nothing opens twice");
    let resolution = &mended.pending[3];
    assert_eq!(
        (resolution.notice.resolved.len() + resolution.notice.left_out.resolved, resolution.notice.open),
        (1_000, 1_000)
    );
}

#[test]
fn past_3000_findings_warnings_are_only_counted_and_critical_ones_still_get_in() {
    let mut random = fastrand::Rng::with_seed(3);
    let warning = |number: usize| {
        Verdict::new("ack-resource-failing", &number.to_string(), Outcome::Fail, Some(Severity::Warning), "")
    };
    let mut results: Vec<_> = (0..3_050).map(warning).collect();
    let full = step(ClusterState::new(prod()), &results);
    assert_eq!(
        (full.known.untracked, full.pending[0].notice.findings.len() + full.pending[0].notice.left_out.findings),
        (50, 3_050)
    );

    results.extend(failures(1, Severity::Critical, 20, &mut random));
    let paged = step(full, &results).pending.remove(3);
    assert_eq!(
        (paged.severity, paged.notice.findings.len(), paged.notice.left_out.findings),
        (Severity::Critical, 1, 50)
    );
}

#[test]
fn many_findings_of_one_rule_do_not_crowd_out_another() {
    let mut results = failures(600, Severity::Warning, 20, &mut fastrand::Rng::with_seed(4));
    results[..300].iter_mut().for_each(|verdict| verdict.message = "One cause for all.".into());
    results[599].rule = "node-skew";
    let findings = step(ClusterState::new(prod()), &results).pending.remove(0).notice.findings;
    assert!(findings.iter().any(|entry| entry.rule == "node-skew" && !entry.fix.is_empty()));
    assert!(findings.iter().filter(|entry| entry.message == "One cause for all.").count() >= 297);
}

#[test]
fn slight_findings_give_way_to_warnings_and_are_not_counted_as_such() {
    let failing =
        |rule, severity, number: usize| Verdict::new(rule, &number.to_string(), Outcome::Fail, Some(severity), "");
    let mut results: Vec<_> =
        (0..3_100).map(|number| failing("ack-resource-failing", Severity::Info, number)).collect();
    let full = step(ClusterState::new(prod()), &results);
    assert_eq!((full.known.untracked, full.known.untracked_from(Severity::Warning)), (100, 0));

    results.extend((5_000..5_050).map(|number| failing("ack-resource-failing", Severity::Warning, number)));
    results.push(failing("cluster-unhealthy", Severity::Warning, 0));
    let state = step(full, &results);
    let alert = &state.pending[0].notice;
    assert_eq!((alert.findings.len() + alert.left_out.findings, alert.open), (51, 51));
    assert_eq!(state.known.untracked_from(Severity::Warning), 0);
}

//! `status --format json`. It is spelt out here, so that the stored item can change without changing it.

use eks_vigil_core::alert::{Closed, ClusterState, Finding, Pending, Told};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{TableContents, completion, worst_first};

pub(super) fn render(contents: &TableContents, now: Timestamp) -> serde_json::Result<String> {
    let errors: Vec<_> = contents.errors.iter().map(|(arn, message)| json!({"arn": arn, "message": message})).collect();
    let clusters: Vec<_> = contents.states.iter().map(|state| cluster(state, now)).collect();
    let status = json!({"schema": 1, "generatedAt": now, "clusters": clusters, "errors": errors});
    Ok(serde_json::to_string_pretty(&status)? + "\n")
}

fn cluster(state: &ClusterState, now: Timestamp) -> Value {
    let pending = |it: &Pending| json!({"id": it.id, "route": it.route, "kind": it.notice.kind(), "at": it.at, "retryAt": it.retry_at});
    let closed = |it: &Closed| json!({"rule": it.rule, "subject": it.subject, "severity": it.severity, "at": it.at, "change": it.why, "routes": it.routes});
    json!({
        "name": state.id.name(),
        "arn": state.id,
        "account": state.id.account(),
        "region": state.id.region(),
        "version": state.known.version,
        "checkedAt": state.checked_at,
        "dueAt": state.due_at,
        "shadow": state.shadow,
        "failedSources": state.failed_sources,
        "notGranted": state.known.not_granted,
        "outdatedRelay": state.known.has_outdated_relay,
        "upgrade": completion(state, now),
        "silences": state.silences.iter().filter(|silence| now < silence.until).collect::<Vec<_>>(),
        "pending": state.pending.iter().map(pending).collect::<Vec<_>>(),
        "setAside": state.set_aside,
        "findings": worst_first(state).into_iter().map(finding).collect::<Vec<_>>(),
        "untracked": state.known.untracked,
        "recentlyClosed": state.known.recently_closed.iter().map(closed).collect::<Vec<_>>(),
    })
}

fn finding(finding: &Finding) -> Value {
    let announced = |(route, told): (&String, &Told)| told.sent_as.map(|_| json!({"route": route, "at": told.at}));
    json!({
        "rule": finding.rule,
        "subject": finding.subject,
        "severity": finding.severity,
        "message": finding.message,
        "since": finding.since,
        "standing": finding.state,
        "announced": finding.told.iter().filter_map(announced).collect::<Vec<_>>(),
        "silenced": finding.silence,
    })
}

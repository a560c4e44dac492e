//! The `json` format. Its fields are public, and so are kept apart from those of the stored message.

use std::{cmp::Reverse, collections::HashSet};

use eks_vigil_core::alert::{Change, Content, Digest, Entry, LastUpgrade, Message, Note, Notice, Stage};
use eks_vigil_core::fix::Fix;
use eks_vigil_core::{ClusterId, MessageKind, Minor, Severity};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::team;

const SCHEMA: u32 = 1;

/// For the three lists of findings. With the rest, and inside SNS's envelope, it still fits a queue of 256 KiB.
const LIST_BYTES: usize = 160_000;
const MEMBER_BYTES: usize = 400;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    schema: u32,
    id: &'a str,
    kind: MessageKind,
    severity: Severity,
    summary: &'a str,
    #[serde(serialize_with = "whole_seconds")]
    time: Timestamp,
    deployment: &'a str,
    route: &'a str,
    cluster: Option<Cluster<'a>>,
    team: Option<String>,
    incident: Option<&'a str>,
    open: usize,
    pager_action: Option<PagerAction>,
    pager_events: Vec<PagerEvent<'a>>,
    overtaken: bool,
    findings: Vec<Finding<'a>>,
    resolved: Vec<Finding<'a>>,
    upgrade: Option<Upgrade<'a>>,
    last_upgrade: Option<LastUpgrade>,
    forced_upgrade: Option<Timestamp>,
    left_out: LeftOut,
    merged: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clusters: Vec<Member<'a>>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum PagerAction {
    Trigger,
    Resolve,
}

#[derive(Serialize)]
struct PagerEvent<'a> {
    action: PagerAction,
    key: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Member<'a> {
    id: &'a str,
    name: &'a str,
    arn: &'a ClusterId,
    incident: Option<&'a str>,
    open: usize,
    version: Option<Minor>,
    forced_upgrade: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cluster<'a> {
    name: &'a str,
    arn: &'a ClusterId,
    account: &'a str,
    region: &'a str,
    version: Option<Minor>,
    console_url: Option<String>,
}

#[derive(Clone, Serialize)]
struct Finding<'a> {
    key: &'a str,
    rule: &'a str,
    subject: &'a str,
    severity: Severity,
    change: Change,
    #[serde(serialize_with = "whole_seconds")]
    since: Timestamp,
    message: Option<&'a str>,
    fix: Option<Fix>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Upgrade<'a> {
    stage: Stage,
    from: Minor,
    to: Minor,
    to_do: Vec<Finding<'a>>,
    fine: &'a [Note],
    unseen: &'a [Note],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LeftOut {
    findings: usize,
    critical: usize,
    resolved: usize,
    to_do: usize,
}

pub(super) fn body(message: &Message, summary: &str, deployment: &str) -> String {
    let (notice, members) = (message.leading_notice(), message.members());
    let (upgrade, stored_left_out) =
        (notice.and_then(Notice::upgrade), notice.map(|notice| notice.left_out).unwrap_or_default());
    let test = end_of_test(message);
    let all_findings = notice.map_or(&[][..], |notice| &notice.findings);
    let all_to_do = upgrade.map_or(&[][..], |upgrade| &upgrade.to_do);
    let all_resolved = notice.map_or(test.as_slice(), |notice| &notice.resolved);
    let mut room = LIST_BYTES.saturating_sub(members.len() * MEMBER_BYTES);
    let low = room / 2;
    let [findings, to_do, resolved] = [all_findings, all_to_do, all_resolved].map(|list| take(list, &mut room, low));
    let critical = |severity: &Severity| *severity == Severity::Critical;
    let left_out = LeftOut {
        findings: stored_left_out.findings + all_findings.len() - findings.len(),
        critical: stored_left_out.critical + all_findings.iter().filter(|entry| critical(&entry.severity)).count()
            - findings.iter().filter(|finding| critical(&finding.severity)).count(),
        resolved: stored_left_out.resolved + all_resolved.len() - resolved.len(),
        to_do: stored_left_out.to_do + all_to_do.len() - to_do.len(),
    };
    let body = Body {
        schema: SCHEMA,
        id: &message.id,
        kind: message.kind(),
        severity: message.severity,
        summary,
        time: message.at,
        deployment,
        route: &message.route,
        cluster: message.notice().map(|Notice { cluster: id, version, .. }| Cluster {
            name: id.name(),
            arn: id,
            account: id.account(),
            region: id.region(),
            version: *version,
            console_url: id.console_url(),
        }),
        team: team(message),
        incident: message.incident(),
        open: message.open(),
        pager_action: pager_action(message),
        pager_events: pager_events(message),
        overtaken: notice.is_some_and(|notice| notice.is_overtaken),
        findings,
        resolved,
        upgrade: upgrade.map(|upgrade| Upgrade {
            stage: upgrade.stage,
            from: upgrade.from,
            to: upgrade.to,
            to_do,
            fine: &upgrade.fine,
            unseen: &upgrade.unseen,
        }),
        last_upgrade: message.notice().and_then(|notice| notice.last_upgrade),
        forced_upgrade: super::forced_upgrade(message),
        left_out,
        merged: notice.map_or(0, |notice| notice.merged),
        clusters: members.iter().map(member).collect(),
        digest: if let Content::Digest(digest) = &message.content {
            Some(super::digest::shortened(digest))
        } else {
            None
        },
    };
    // Only a map with keys that are not strings can fail, and there is none.
    serde_json::to_string(&body).unwrap_or_default()
}

fn member(eks_vigil_core::alert::Member { id, notice }: &eks_vigil_core::alert::Member) -> Member<'_> {
    let Notice { cluster: arn, incident, open, version, forced_upgrade, .. } = notice;
    Member {
        id,
        name: arn.name(),
        arn,
        incident: incident.as_deref(),
        open: *open,
        version: *version,
        forced_upgrade: *forced_upgrade,
    }
}

/// A program that follows findings needs one to close.
fn end_of_test(message: &Message) -> Option<Entry> {
    matches!(message.content, Content::Test { is_over: true, .. }).then(|| Entry {
        key: "test".into(),
        leads: false,
        rule: "test".into(),
        subject: "route".into(),
        severity: message.severity,
        change: Change::Fixed,
        since: message.at,
        message: String::new(),
        fix: Vec::new(),
        outage: None,
    })
}

/// What a pager with one incident for a cluster should do. The kind does not say: a post-upgrade message can do either.
fn pager_action(message: &Message) -> Option<PagerAction> {
    match &message.content {
        Content::Test { is_over, .. } => Some(if *is_over { PagerAction::Resolve } else { PagerAction::Trigger }),
        Content::Notice(notice) if notice.incident.is_some() && notice.open == 0 => Some(PagerAction::Resolve),
        Content::Notice(notice) if notice.incident.is_some() && !notice.findings.is_empty() => {
            Some(PagerAction::Trigger)
        }
        _ => None,
    }
}

/// What one with an incident for each outage should do.
fn pager_events(message: &Message) -> Vec<PagerEvent<'_>> {
    let Some(notice) = message.notice() else {
        return Vec::from_iter(
            pager_action(message).zip(message.incident()).map(|(action, key)| PagerEvent { action, key }),
        );
    };
    let triggers = notice.triggers().into_iter().map(|key| PagerEvent { action: PagerAction::Trigger, key });
    triggers.chain(notice.closes.iter().map(|key| PagerEvent { action: PagerAction::Resolve, key })).collect()
}

/// As many as fit, the worst first. When room is `low`, the later ones go without their message and fix.
fn take<'a>(entries: &'a [Entry], room: &mut usize, low: usize) -> Vec<Finding<'a>> {
    let size = |finding: &Finding| serde_json::to_vec(finding).map_or(usize::MAX, |bytes| bytes.len() + 1);
    let mut entries: Vec<_> = entries.iter().collect();
    // A thousand findings with one cause must not crowd out the one with another.
    let mut causes = HashSet::new();
    entries.sort_by_cached_key(|entry| {
        (Reverse(entry.severity), !causes.insert((&entry.rule, entry.severity, &entry.message)))
    });
    let fitting = |entry: &'a Entry| {
        let Entry { key, rule, subject, severity, change, since, message, fix, .. } = entry;
        let bare = Finding {
            key,
            rule,
            subject,
            severity: *severity,
            change: *change,
            since: *since,
            message: None,
            fix: None,
        };
        let fix = (!fix.is_empty()).then(|| fix.clone().into());
        let full = Finding { message: Some(message.as_str()).filter(|text| !text.is_empty()), fix, ..bare };
        let finding = if size(&full) <= room.saturating_sub(low) { full } else { bare };
        *room = room.checked_sub(size(&finding))?;
        Some(finding)
    };
    entries.into_iter().map_while(fitting).collect()
}

/// Many parsers refuse nanoseconds.
fn whole_seconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.0}"))
}

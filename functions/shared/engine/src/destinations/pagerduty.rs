//! PagerDuty's Events API v2.

use std::str::FromStr;

use derive_more::Display;
use eks_vigil_core::MessageKind;
use eks_vigil_core::alert::{Content, Message, Notice};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Format, Kind, Post, Reply, Secret, Transport, parse_url};
use crate::{config::RouteEntry, render};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("PagerDuty, with the key in {secret}")]
pub struct PagerDuty {
    secret: Secret,
    service: PagerDutyUrl,
}

/// The Events API's address, without the path of a call.
#[derive(Clone, Debug, PartialEq, Eq, Display, SerializeDisplay, DeserializeFromStr)]
pub struct PagerDutyUrl(String);

impl Default for PagerDutyUrl {
    fn default() -> Self {
        Self("https://events.pagerduty.com".to_owned())
    }
}

impl FromStr for PagerDutyUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(parse_url(text)?.trim_end_matches('/').trim_end_matches("/v2/enqueue").to_owned()))
    }
}

impl Kind for PagerDuty {
    fn from_keys(keys: &RouteEntry) -> Result<Option<Self>, &'static str> {
        let Some(secret) = keys.pagerduty.clone() else {
            return if keys.pagerduty_url.is_some() { Err("has `pagerduty_url` but no `pagerduty`") } else { Ok(None) };
        };
        if keys.group_wait.is_some() {
            Err("has `group_wait`, but a PagerDuty incident is about one cluster")
        } else if keys.kinds.as_ref().is_some_and(|kinds| kinds.contains(&MessageKind::Digest)) {
            Err("lists `digest`, which PagerDuty cannot show")
        } else {
            Ok(Some(Self { secret, service: keys.pagerduty_url.clone().unwrap_or_default() }))
        }
    }

    fn place(&self) -> String {
        format!("{} {}", self.secret, self.service)
    }

    /// It allows about 120 calls a minute.
    fn pace(&self) -> usize {
        2
    }

    fn requests(&self, message: &Message) -> usize {
        events(message).len()
    }

    fn transport(&self, message: &Message, deployment: &str) -> Transport<'_> {
        let events = events(message);
        let post = |event: &Event| {
            let is_change = *event == Event::Change;
            let url = format!("{}{}", self.service, if is_change { "/v2/change/enqueue" } else { "/v2/enqueue" });
            let fields = event.fields(message, deployment);
            let fill = move |key: &str| {
                let mut fields = fields.clone();
                fields.insert("routing_key".to_owned(), key.into());
                // The key of a global orchestration starts with R, and takes no change events.
                (!(is_change && key.starts_with('R'))).then(|| (url.clone(), Value::from(fields).to_string()))
            };
            let is_optional = is_change && events.len() > 1;
            Post { operation: "the call to PagerDuty", fill: Box::new(fill), refuses_content, is_optional }
        };
        Transport::Posts(&self.secret, events.iter().map(post).collect())
    }

    fn records_changes(&self) -> bool {
        true
    }
}

/// It answers 400 to a bad key too, and a page must not be set aside for that.
fn refuses_content(reply: &Reply) -> bool {
    matches!(reply.status, 400 | 413) && !reply.body.to_lowercase().contains("routing")
}

#[derive(PartialEq)]
enum Event<'a> {
    Trigger(&'a str),
    Resolve(&'a str),
    /// A trigger would open again an incident that someone has closed by hand, so this is for news that needs nobody.
    Change,
}

fn events(message: &Message) -> Vec<Event<'_>> {
    match &message.content {
        Content::Test { incident, is_over: false } => vec![Event::Trigger(incident)],
        Content::Test { incident, is_over: true } => vec![Event::Resolve(incident)],
        Content::Notice(notice) => {
            let triggers = notice.triggers().into_iter().map(|key| Event::Trigger(key));
            let mut events: Vec<_> = triggers.chain(notice.closes.iter().map(|key| Event::Resolve(key))).collect();
            if events.is_empty() || notice.upgrade().is_some() {
                events.push(Event::Change);
            }
            events
        }
        Content::Group(_) | Content::Digest(_) => vec![Event::Change],
    }
}

impl Event<'_> {
    /// Without the routing key.
    fn fields(&self, message: &Message, deployment: &str) -> Map<String, Value> {
        let notice = message.notice();
        let url = notice.and_then(|notice| notice.cluster.console_url());
        let links: Vec<_> =
            url.iter().map(|url| json!({"href": url, "text": "The cluster in the AWS console"})).collect();
        let event = match self {
            Self::Resolve(key) => json!({"event_action": "resolve", "dedup_key": key}),
            Self::Change => json!({"payload": payload(message, deployment), "links": links}),
            Self::Trigger(key) => {
                let part = notice.map_or_else(|| message.clone(), |notice| part_under(key, message, notice));
                let mut payload = payload(&part, deployment);
                let fields = [
                    ("severity", Some(part.severity.to_string())),
                    ("component", notice.map(|notice| notice.cluster.name().to_owned())),
                    ("group", render::team(message)),
                    ("class", part.notice().and_then(|notice| notice.findings.first()).map(|entry| entry.rule.clone())),
                ];
                payload.extend(fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.into()))));
                json!({"event_action": "trigger", "dedup_key": key, "client": "eks-vigil", "payload": payload, "links": links})
            }
        };
        event.as_object().cloned().unwrap_or_default()
    }
}

/// The message with only the findings of one incident.
fn part_under(key: &str, message: &Message, notice: &Notice) -> Message {
    let findings = notice.findings.iter().filter(|entry| notice.pager_key(entry).is_some_and(|it| it == key));
    let part = Notice { findings: findings.cloned().collect(), ..notice.clone() };
    let severity = part.findings.iter().map(|entry| entry.severity).max().unwrap_or(message.severity);
    Message { severity, content: Content::Notice(part.into()), ..message.clone() }
}

fn payload(message: &Message, deployment: &str) -> Map<String, Value> {
    let rendered = render::render(message, Format::Text, deployment);
    let source =
        message.notice().map_or_else(|| format!("eks-vigil {deployment}"), |notice| notice.cluster.to_string());
    let fields = [
        ("summary", rendered.subject.into()),
        ("source", source.into()),
        ("timestamp", format!("{:.0}", message.at).into()),
        ("custom_details", json!({"id": message.id, "message": rendered.body})),
    ];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

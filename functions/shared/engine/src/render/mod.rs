//! Makes the text of a message. Everything here is a pure function.

mod chatbot;
mod digest;
mod fit;
mod group;
mod json;
mod members;
mod outline;
mod plain;
mod section;
mod subject;
#[cfg(test)]
mod tests;
mod upgrade;

use std::collections::BTreeMap;

use derive_more::Display;
use eks_vigil_core::{ClusterId, alert::Message, text};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::chatbot::{ChatText, chat_text};
use self::outline::Outline;
use crate::destinations::Format;

/// What SNS is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    pub subject: String,
    pub body: String,
    /// At most ten, and none empty: SNS drops or refuses a message otherwise.
    pub attributes: BTreeMap<&'static str, Attribute>,
}

#[derive(Clone, Debug, PartialEq, Eq, Display)]
pub enum Attribute {
    Text(String),
    Number(usize),
}

pub fn render(message: &Message, format: Format, deployment: &str) -> Rendered {
    let subject = subject::subject(message);
    let body = match format {
        Format::Text => plain::body(&Outline::new(message, deployment)),
        Format::Json => json::body(message, &subject, deployment),
        Format::Chatbot => chatbot::body(message, &subject, &Outline::new(message, deployment)),
    };
    Rendered { subject, body, attributes: attributes(message, deployment) }
}

fn attributes(message: &Message, deployment: &str) -> BTreeMap<&'static str, Attribute> {
    let (cluster, team) = (message.notice().map(|notice| &notice.cluster), team(message));
    let texts = [
        ("id", Some(message.id.as_str())),
        ("kind", Some(message.kind().into_str())),
        ("severity", Some(message.severity.into_str())),
        ("cluster", cluster.map(ClusterId::name)),
        ("account", cluster.map(ClusterId::account)),
        ("region", cluster.map(ClusterId::region)),
        ("team", team.as_deref()),
        ("incident", message.incident()),
        ("deployment", Some(deployment)),
    ];
    let given = texts.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
    let given = given.map(|(name, value)| (name, Attribute::Text(value.to_owned())));
    given.chain([("open", Attribute::Number(message.open()))]).collect()
}

pub(crate) fn team(message: &Message) -> Option<String> {
    // SNS refuses an attribute with a character that XML does not allow.
    let team = line(message.leading_notice()?.team.as_deref()?, 1024).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    Some(team.trim().to_owned()).filter(|team| !team.is_empty())
}

/// A stored message may come from any release, so its text is made harmless here whatever was done to it before.
fn line(outside: &str, max_bytes: usize) -> String {
    text::clip(&text::one_line(outside), max_bytes)
}

/// The nearest of its clusters' forced upgrades, once that is within 30 days.
fn forced_upgrade(message: &Message) -> Option<Timestamp> {
    let is_near = |at: &Timestamp| at.duration_since(message.at) <= SignedDuration::from_hours(30 * 24);
    message.leading_notice()?.forced_upgrade.filter(is_near)
}

fn minute(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

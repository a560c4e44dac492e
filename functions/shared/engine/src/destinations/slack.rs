//! A Slack incoming webhook.

use eks_vigil_core::alert::Message;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Kind, Post, Secret, Transport};
use crate::config::RouteEntry;
use crate::render::{ChatText, chat_text};

const LONGEST_SECTION: usize = 3000;
/// Any other error, such as `invalid_token` or `channel_is_archived`, holds for every message.
const ABOUT_CONTENT: [&str; 6] =
    ["invalid_payload", "invalid_blocks", "invalid_blocks_format", "msg_too_long", "no_text", "too_many_attachments"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("Slack, at the URL in {secret}")]
pub struct Slack {
    secret: Secret,
}

impl Kind for Slack {
    fn from_keys(keys: &RouteEntry) -> Result<Option<Self>, &'static str> {
        Ok(keys.slack.clone().map(|secret| Self { secret }))
    }

    fn place(&self) -> String {
        self.secret.to_string()
    }

    fn pace(&self) -> usize {
        1
    }

    fn transport(&self, message: &Message, deployment: &str) -> Transport<'_> {
        let body = body(message, deployment);
        let post = Post::to_secret_url("the call to Slack", body, |reply| ABOUT_CONTENT.contains(&reply.body.trim()));
        Transport::Posts(&self.secret, vec![post])
    }

    fn is_chat(&self) -> bool {
        true
    }
}

/// A header, the chat text in blocks of one column, and a link.
fn body(message: &Message, deployment: &str) -> String {
    let fits = |command: &str| escaped(command).len() + "```\n\n```\n".len() <= LONGEST_SECTION;
    let ChatText { title, text, console_url } = chat_text(message, deployment, fits);
    let header = json!({"type": "header", "text": {"type": "plain_text", "text": title, "emoji": false}});
    // `verbatim` keeps Slack from making links and mentions of plain words, so the one link is spelt out.
    let section = |text: String| json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}});
    let link = console_url.map(|url| format!("<{}|Open in the AWS console>", escaped(&url)));
    let blocks = sections(&escaped(&text)).into_iter().chain(link).map(section);
    let blocks: Vec<_> = [header].into_iter().chain(blocks).collect();
    json!({"text": escaped(&title), "blocks": blocks, "unfurl_links": false}).to_string()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Cut between lines, and never inside a command.
fn sections(text: &str) -> Vec<String> {
    let (mut sections, mut unit) = (Vec::<String>::new(), String::new());
    for line in text.split_inclusive('\n') {
        unit.push_str(line);
        if unit.matches("```").count() % 2 == 1 {
            continue;
        }
        let whole = eks_vigil_core::text::clip(&std::mem::take(&mut unit), LONGEST_SECTION);
        match sections.last_mut().filter(|last| last.len() + whole.len() <= LONGEST_SECTION) {
            Some(last) => last.push_str(&whole),
            None => sections.push(whole),
        }
    }
    sections.retain(|section| !section.trim().is_empty());
    sections
}

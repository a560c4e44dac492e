//! The `chatbot` format: Amazon Q Developer's custom notification, which it shows in Slack or Teams.

use eks_vigil_core::{alert::Message, fix::Form, text};
use serde_json::{Value, json};

use super::fit::{Detail, Style, fit};
use super::outline::{Outline, warning};
use super::section::Item;
use super::{subject::subject, team};

/// Amazon Q counts characters, so counting bytes is on the safe side.
const LONGEST_DESCRIPTION: usize = 8000;
const LONGEST_TITLE: usize = 250;
const LONGEST_KEYWORD: usize = 75;

pub(super) fn body(message: &Message, subject: &str, outline: &Outline) -> String {
    let title = text::clip(&prose(subject), LONGEST_TITLE);
    let keywords =
        [message.kind().into_str(), message.severity.into_str()].map(str::to_owned).into_iter().chain(team(message));
    let mut notification = json!({
        "version": "1.0",
        "source": "custom",
        "id": message.id,
        "content": {
            "textType": "client-markdown",
            "title": title,
            "description": fit(outline, &Markdown { fits: |_| true }, LONGEST_DESCRIPTION),
            "keywords": keywords.map(|word| text::clip(&prose(&word), LONGEST_KEYWORD)).collect::<Vec<_>>(),
        },
        "metadata": {
            "summary": title,
            "eventType": message.kind().into_str(),
            "threadId": message.incident(),
            "relatedResources": message.notice().map(|notice| [&notice.cluster]),
            "enableCustomActions": false,
        },
    });
    // Amazon Q drops a notification that does not match its schema, which has no nulls.
    if let Some(Value::Object(metadata)) = notification.get_mut("metadata") {
        metadata.retain(|_, value| !value.is_null());
    }
    notification.to_string()
}

/// A message for a chat that is reached directly.
pub(crate) struct ChatText {
    pub(crate) title: String,
    pub(crate) text: String,
    pub(crate) console_url: Option<String>,
}

pub(crate) fn chat_text(message: &Message, deployment: &str, fits: fn(&str) -> bool) -> ChatText {
    let mut outline = Outline::new(message, deployment);
    let console_url = outline.console_url.take();
    ChatText {
        title: prose(&subject(message)),
        text: fit(&outline, &Markdown { fits }, LONGEST_DESCRIPTION),
        console_url,
    }
}

/// Only the marks that Slack and Teams both know: emphasis and code.
struct Markdown {
    /// Whether the service has room for this command in one piece.
    fits: fn(&str) -> bool,
}

impl Style for Markdown {
    fn head(&self, outline: &Outline) -> String {
        let facts: Vec<_> = outline.facts.iter().map(|(name, value)| format!("*{name}* {}", prose(value))).collect();
        format!("{}\n{}\n", prose(&outline.lead), facts.join(" · "))
    }

    fn title(&self, title: &str) -> String {
        format!("\n*{title}*\n")
    }

    fn item(&self, item: &Item, detail: Detail) -> String {
        let label = item.label.as_ref().map(|label| format!("*{label}* ")).unwrap_or_default();
        let mut lines = vec![format!("• {label}{}", prose(&item.heading))];
        if detail >= Detail::NoFix {
            lines.extend(item.details.iter().map(|detail| prose(detail)));
        }
        if detail == Detail::Full {
            lines.extend(item.fix.iter().enumerate().map(|(position, step)| match step.form {
                Form::Prose if position == 0 => format!("*Fix:* {}", prose(&step.text)),
                Form::Prose => prose(&step.text),
                _ if !(self.fits)(&step.text) => {
                    "(The command that belongs here is too long for chat. eks-vigil scan shows it.)".to_owned()
                }
                Form::Command | Form::Snippet => warning(step) + &code(&step.text),
            }));
        }
        lines.join("\n") + if lines.len() > 1 { "\n\n" } else { "\n" }
    }

    fn foot(&self, outline: &Outline, shortened: bool) -> String {
        let scan = if shortened { outline.scan_command.as_slice() } else { &[] }.iter();
        let scan = scan
            .map(|command| format!("This message is shortened. For every finding and fix, run:\n{}\n", code(command)));
        let console = outline.console_url.iter().map(|url| format!("{url}\n"));
        format!("\n{}Sent by {}", scan.chain(console).collect::<String>(), prose(&outline.signature))
    }
}

/// Swaps each character that could be markup for one that looks like it. Slack and Teams have no escape in common.
fn prose(text: &str) -> String {
    let inert = |(before, c, after): (Option<char>, char, Option<char>)| match c {
        '<' => '‹',
        '>' => '›',
        '*' => '∗',
        '~' => '∼',
        '`' => '\'',
        '_' if !(is_word(before) && is_word(after)) => '＿',
        '@' if !is_word(before) => '＠',
        '&' if is_word(after) || after == Some('#') => '＆',
        '(' | ':' if before == Some(']') => {
            if c == '(' {
                '（'
            } else {
                '：'
            }
        }
        '#' if !is_word(before) => '＃',
        _ => c,
    };
    with_neighbours(text).map(inert).collect()
}

/// Slack acts on `<...>` and entities even in a code block. A command cannot be altered, so such a one is withheld.
fn code(command: &str) -> String {
    let is_active = |(before, c, after): (Option<char>, char, Option<char>)| match c {
        '`' => true,
        '<' => after != Some(' '),
        '@' => !is_word(before),
        _ => false,
    };
    if with_neighbours(command).any(is_active)
        || ["&lt;", "&gt;", "&amp;"].iter().any(|entity| command.contains(entity))
    {
        "(Chat would alter the command that belongs here. eks-vigil scan shows it.)".to_owned()
    } else {
        format!("```\n{command}\n```")
    }
}

fn with_neighbours(text: &str) -> impl Iterator<Item = (Option<char>, char, Option<char>)> {
    let before = [None].into_iter().chain(text.chars().map(Some));
    let after = text.chars().skip(1).map(Some).chain([None]);
    before.zip(text.chars()).zip(after).map(|((before, c), after)| (before, c, after))
}

fn is_word(c: Option<char>) -> bool {
    c.is_some_and(|c| c.is_ascii_alphanumeric())
}

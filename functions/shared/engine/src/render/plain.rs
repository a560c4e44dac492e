//! The `text` format, for email. Lines are not wrapped, so that a phone wraps them and a command stays whole.

use eks_vigil_core::fix::Form;

use super::fit::{Detail, Style, fit};
use super::outline::{Outline, warning};
use super::section::Item;

/// Far below SNS's 256 KiB: nobody reads more, and mail programs clip long messages.
const MOST_BYTES: usize = 48_000;

pub(super) fn body(outline: &Outline) -> String {
    fit(outline, &Plain, MOST_BYTES)
}

struct Plain;

impl Style for Plain {
    fn head(&self, outline: &Outline) -> String {
        let facts: Vec<_> = outline.facts.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        format!("{}\n\n{}", outline.lead, facts.concat())
    }

    fn title(&self, title: &str) -> String {
        format!("\n== {title} ==\n\n")
    }

    fn item(&self, item: &Item, detail: Detail) -> String {
        let label = item.label.as_ref().map_or_else(|| "-".to_owned(), |label| format!("[{label}]"));
        let mut lines = vec![format!("{label} {}", item.heading)];
        if detail >= Detail::NoFix {
            lines.extend(item.details.iter().cloned());
        }
        if detail == Detail::Full {
            lines.extend(item.fix.iter().enumerate().map(|(position, step)| match step.form {
                Form::Prose if position == 0 => format!("Fix: {}", step.text),
                Form::Prose => step.text.clone(),
                Form::Command | Form::Snippet => format!("{}  {}", warning(step), step.text.replace('\n', "\n  ")),
            }));
        }
        lines.join("\n") + if lines.len() > 1 { "\n\n" } else { "\n" }
    }

    fn foot(&self, outline: &Outline, shortened: bool) -> String {
        let scan = if shortened { outline.scan_command.as_slice() } else { &[] }.iter();
        let scan =
            scan.map(|command| format!("This message is shortened. For every finding and fix, run:\n  {command}\n\n"));
        let console = outline.console_url.iter().map(|url| format!("Console: {url}\n"));
        format!("\n{}Sent by {}\n", scan.chain(console).collect::<String>(), outline.signature)
    }
}

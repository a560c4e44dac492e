//! Keeps text from outside harmless, and words numbers and times.

use std::error::Error;

use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use sha2::{Digest, Sha256};

/// One line that can neither move a terminal's cursor nor reorder what follows it.
pub fn one_line(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let harmless = |c: char| match c {
        '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '\u{fffd}',
        control if control.is_control() => '\u{fffd}',
        other => other,
    };
    text.chars().map(harmless).collect()
}

/// An error and its sources on one line, leaving out what an outer message has already said.
pub fn error_chain(error: &(dyn Error + 'static)) -> String {
    let mut line = String::new();
    for part in std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string) {
        if !line.contains(&part) {
            line.extend([if line.is_empty() { "" } else { ": " }, &part]);
        }
    }
    one_line(&line)
}

/// At most `max_bytes`, cut between characters and ending in an ellipsis when something was cut.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let Some(room) = max_bytes.checked_sub(3) else { return String::new() };
    format!("{}...", text.get(..text.floor_char_boundary(room)).unwrap_or_default())
}

/// One word for a POSIX shell, whatever it holds. Single quotes keep JSON readable, which `shlex`'s mixed quoting does not.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,@+=".contains(c);
    if !text.is_empty() && !text.starts_with('=') && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", one_line(text).replace('\'', r"'\''"))
    }
}

/// The first `digits` hexadecimal digits of a hash of the parts.
pub fn digest(parts: &[&str], digits: usize) -> String {
    let mut text = hex::encode(Sha256::digest(parts.join("\0")));
    text.truncate(digits);
    text
}

/// "1 node", "3 nodes".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or_default();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b and 7 more".
pub fn some_of(items: impl IntoIterator<Item: AsRef<str>>, most: usize) -> String {
    list(items, most, "and")
}

/// "a, b or 7 more".
pub fn one_of(items: impl IntoIterator<Item: AsRef<str>>, most: usize) -> String {
    list(items, most, "or")
}

fn list(items: impl IntoIterator<Item: AsRef<str>>, most: usize, conjunction: &str) -> String {
    let mut names: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if names.len() > most.saturating_add(1) {
        let more = names.split_off(most).len();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// "2026-12-02".
pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

/// "45 minutes", "24 hours", "7 days": rounded down, in the largest unit that does not mislead.
pub fn span(duration: SignedDuration) -> String {
    match duration.as_mins().max(0) {
        minutes @ (0..60 | 61..120) => count(minutes, "minute"),
        minutes @ 0..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}

/// Reads the header `Retry-After`, which gives seconds or a date.
pub fn retry_after(value: &str, now: Timestamp) -> Option<std::time::Duration> {
    let until_date = || DateTimeParser::new().parse_timestamp(value.trim()).ok()?.duration_since(now).try_into().ok();
    value.trim().parse().ok().map(std::time::Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_given_in_seconds_or_as_a_date() {
        let now = "2026-09-01T09:00:00Z".parse().unwrap();
        let pauses = [" 600", "Tue, 01 Sep 2026 09:02:00 GMT", "Tue, 01 Sep 2026 08:00:00 GMT", "-1", "soon"];
        let seconds = pauses.map(|value| retry_after(value, now).map(|pause| pause.as_secs()));
        assert_eq!(seconds, [Some(600), Some(120), None, None, None]);
    }

    #[test]
    fn control_and_direction_characters_do_not_survive() {
        assert_eq!(one_line("a\x1b[2J\nb\u{202e}c\u{9b}"), "a\u{fffd}[2J b\u{fffd}c\u{fffd}");
    }

    #[test]
    fn clipping_never_splits_a_character() {
        assert_eq!(clip("ééééé", 8), "éé...");
        assert_eq!(clip("short", 5), "short");
    }

    #[test]
    fn a_hostile_name_stays_one_shell_word() {
        for name in ["a b", "$(reboot)", "it's; rm -rf /", "`id`", "", "!!", "{a,b}", "~", r#"{"a":"\n"}"#] {
            assert_eq!(shlex::split(&shell_word(name)).unwrap(), [name]);
        }
    }

    #[test]
    fn lists_and_spans_read_naturally() {
        assert_eq!(some_of(["a", "b", "c"], 2), "a, b and c");
        assert_eq!(some_of(["a", "b", "c", "d"], 2), "a, b and 2 more");
        let spans = [15, 60, 90, 1440, 10_080].map(|minutes| span(SignedDuration::from_mins(minutes)));
        assert_eq!(spans, ["15 minutes", "1 hour", "90 minutes", "24 hours", "7 days"]);
    }
}

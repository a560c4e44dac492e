//! The report as GitHub-flavoured Markdown, for a ticket, a wiki or a job summary.

use std::fmt::{self, Display, Formatter};

use eks_vigil_core::fix::{Fix, Form};
use eks_vigil_core::fleet::triage::most_urgent_first;
use eks_vigil_core::verdict::plan::Plan;
use eks_vigil_core::{Assessment, Report, text};

use super::summary::{self, ReportStatus};

pub(super) fn render(report: &Report, summary_only: bool) -> String {
    fmt::from_fn(|f| write_report(f, report, summary_only)).to_string()
}

fn write_report(f: &mut Formatter, report: &Report, summary_only: bool) -> fmt::Result {
    let time = report.generated_at.strftime("%Y-%m-%d %H:%M UTC");
    writeln!(f, "# eks-vigil report\n\n**{}.** Judged at {time}.", summary::headline(report))?;
    report.summary.cost().iter().chain(&report.notes).try_for_each(|note| writeln!(f, "\n{}", escaped(note)))?;
    if !report.errors.is_empty() {
        writeln!(f, "\n## Errors\n")?;
    }
    for error in &report.errors {
        let place = summary::place(error.account.as_deref(), error.region.as_deref());
        let separator = if place.is_empty() { "" } else { ": " };
        writeln!(f, "- {}", escaped(&format!("{place}{separator}{}", error.message)))?;
    }
    for (title, lines) in summary::campaign(report, usize::MAX) {
        writeln!(f, "\n## {title}\n")?;
        lines.iter().try_for_each(|line| writeln!(f, "- {}", escaped(line)))?;
    }
    let clusters = most_urgent_first(&report.clusters);
    if !clusters.is_empty() {
        writeln!(
            f,
            "\n| Cluster | Account and region | Team | Version | Standard support ends | Forced upgrade in | Status | Results | Why |"
        )?;
        writeln!(f, "|---|---|---|---|---|---|---|---|---|")?;
    }
    for cluster in &clusters {
        let cells = [
            cluster.name.clone(),
            summary::place(cluster.account.as_deref(), cluster.region.as_deref()),
            cluster.team.clone().unwrap_or_default(),
            cluster.version.map(|version| version.to_string()).unwrap_or_default(),
            cluster.support.standard_ends.map(text::date).unwrap_or_default(),
            summary::days_left(cluster).unwrap_or_default(),
            ReportStatus::of_cluster(cluster).words().to_owned(),
            summary::tally(cluster),
            cluster.first_reason().unwrap_or_default(),
        ];
        writeln!(f, "| {} |", cells.map(|cell| escaped(&cell)).join(" | "))?;
    }
    if !report.summary.causes.is_empty() {
        writeln!(f, "\n## On several clusters\n")?;
    }
    report.summary.causes.iter().try_for_each(|it| writeln!(f, "- {} {}", it.severity, escaped(&it.to_string())))?;
    if let Some((title, changes)) = summary::changes(report) {
        writeln!(f, "\n## {title}\n")?;
        changes.iter().try_for_each(|change| writeln!(f, "- {}", escaped(&change.to_string())))?;
    }
    clusters.iter().filter(|_| !summary_only).try_for_each(|cluster| write_cluster(f, cluster))
}

fn write_cluster(f: &mut Formatter, cluster: &Assessment) -> fmt::Result {
    let place = summary::place(cluster.account.as_deref(), cluster.region.as_deref());
    let place = if place.is_empty() { place } else { format!(" ({place})") };
    writeln!(f, "\n## {}\n\nResults: {}.", escaped(&format!("{}{place}", cluster.name)), summary::tally(cluster))?;
    summary::verdict(cluster).iter().try_for_each(|verdict| writeln!(f, "\n**{}**", escaped(verdict)))?;
    cluster.plan.iter().try_for_each(|plan| write_plan(f, plan))?;
    let failed = cluster.failed_sources();
    write_list(f, "Failed sources", failed.map(|it| (it.name.to_string(), it.error.as_deref().unwrap_or_default())))?;
    for verdict in summary::failures(cluster) {
        writeln!(
            f,
            "\n### {}: `{}` {}",
            ReportStatus::of(verdict).into_str(),
            verdict.rule,
            escaped(&verdict.subject)
        )?;
        if let Some(silence) = &verdict.silenced {
            writeln!(f, "\n> {}", escaped(&summary::silenced(verdict, silence)))?;
        }
        writeln!(f, "\n{}", escaped(&verdict.message))?;
        verdict.fix.iter().try_for_each(|fix| write_blocks(f, fix, ""))?;
    }
    let unknowns = summary::unknowns(cluster);
    write_list(
        f,
        "Unknown",
        unknowns.map(|it| (format!("`{}` {}", it.rule, escaped(&it.subject)), it.message.as_str())),
    )?;

    if !cluster.notes.is_empty() {
        writeln!(f, "\n### Notes")?;
    }
    cluster.notes.iter().try_for_each(|note| write_blocks(f, note, ""))
}

/// Each item is a lead that is already Markdown, and plain text.
fn write_list<'a>(f: &mut Formatter, title: &str, items: impl Iterator<Item = (impl Display, &'a str)>) -> fmt::Result {
    for (position, (lead, rest)) in items.enumerate() {
        if position == 0 {
            writeln!(f, "\n### {title}\n")?;
        }
        writeln!(f, "- {lead}: {}", escaped(rest))?;
    }
    Ok(())
}

fn write_plan(f: &mut Formatter, plan: &Plan) -> fmt::Result {
    writeln!(f, "\n### Upgrade plan to {}: {}", plan.target, plan.summary())?;
    plan.reservations.explain().iter().try_for_each(|paragraph| writeln!(f, "\n{}", escaped(paragraph)))?;
    for hop in &plan.hops {
        writeln!(f, "\n#### {} to {}", hop.from, hop.to)?;
        hop.notes.iter().try_for_each(|note| writeln!(f, "\nNote: {}", escaped(note)))?;
        for (number, step) in (1..).zip(&hop.steps) {
            let marker = format!("{number}. ");
            writeln!(f, "\n{marker}**{}**: {}", step.phase, escaped(&step.summary))?;
            write_blocks(f, &step.fix, &" ".repeat(marker.len()))?;
        }
    }
    if !plan.caveats.is_empty() {
        writeln!(f, "\n#### What the plan cannot show\n")?;
    }
    plan.caveats.iter().try_for_each(|caveat| writeln!(f, "- {}", escaped(caveat)))
}

fn write_blocks(f: &mut Formatter, fix: &Fix, indent: &str) -> fmt::Result {
    for step in fix.steps() {
        let (form, text) = (step.form, &step.text);
        if step.is_changing_command() {
            writeln!(f, "\n{indent}*This {}:*", step.label())?;
        }
        if form == Form::Prose {
            writeln!(f, "\n{indent}{}", escaped(text))?;
            continue;
        }
        let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let language = if form == Form::Command { "sh" } else { "" };
        let lines = text.replace('\n', &format!("\n{indent}"));
        writeln!(f, "\n{indent}{fence}{language}\n{indent}{lines}\n{indent}{fence}")?;
    }
    Ok(())
}

/// One line that makes no markup, link or mention, wherever on a line it is put.
fn escaped(plain: &str) -> String {
    let plain = text::one_line(plain);
    let plain = plain.trim();
    let mut markdown = String::with_capacity(plain.len());
    for (offset, character) in plain.char_indices() {
        let (before, after) = plain.split_at(offset);
        let is_markup = match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '#' | '~' | '$' => true,
            '-' | '+' | '=' => before.is_empty(),
            ':' => after.starts_with("://"),
            '.' | ')' => {
                let ends_number = !before.is_empty() && before.bytes().all(|byte| byte.is_ascii_digit());
                let ends_www = before.as_bytes().last_chunk::<3>().is_some_and(|end| end.eq_ignore_ascii_case(b"www"));
                ends_www || (ends_number && after.chars().nth(1).is_none_or(|next| next == ' '))
            }
            _ => false,
        };
        if is_markup {
            markdown.push('\\');
        }
        markdown.push(character);
        // A backslash stops neither a mention nor a mail link. A zero-width space does.
        if character == '@' {
            markdown.push_str("&#8203;");
        }
    }
    markdown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup_and_ordinary_text_is_left_alone() {
        assert_eq!(escaped("![a](https://x) <b>|@all"), r"!\[a\](https\://x) \<b\>\|@&#8203;all");
        assert_eq!([escaped("1. a"), escaped("- www.a.b"), escaped("a\n# b")], [r"1\. a", r"\- www\.a.b", r"a \# b"]);
        assert_eq!(escaped("1.34 is on kube-proxy (v1.2): yes."), "1.34 is on kube-proxy (v1.2): yes.");
    }
}

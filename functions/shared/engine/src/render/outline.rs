//! What a message says to a person, before a format lays it out.

use std::collections::BTreeMap;

use eks_vigil_core::alert::{Change, Content, Entry, Message, Note, Notice, Story};
use eks_vigil_core::fix::{Fix, FixStep, Form};
use eks_vigil_core::{Severity, text};
use jiff::Timestamp;

use super::group::{Alike, group};
use super::section::{Item, Section, Tally};
use super::upgrade::{self, Bearing};
use super::{digest, line, members, minute, team};

const LONGEST_SUBJECT: usize = 320;
const LONGEST_MESSAGE: usize = 1500;
const SUBJECTS_NAMED: usize = 10;

/// Its strings are single lines, and otherwise as they came: a format escapes them.
pub(super) struct Outline {
    pub(super) lead: String,
    pub(super) facts: Vec<(&'static str, String)>,
    /// The most important first, which is the order in which they are given room.
    pub(super) sections: Vec<Section>,
    pub(super) console_url: Option<String>,
    /// The command that shows whatever did not fit.
    pub(super) scan_command: Option<String>,
    pub(super) signature: String,
}

impl Outline {
    pub(super) fn new(message: &Message, deployment: &str) -> Self {
        let cluster = message.notice().map(|notice| &notice.cluster);
        let digest = if let Content::Digest(digest) = &message.content { Some(digest) } else { None };
        let facts = [
            ("Cluster", cluster.map(|id| id.name().to_owned())),
            ("Account", cluster.map(|id| id.account().to_owned())),
            ("Region", cluster.map(|id| id.region().to_owned())),
            ("Version", message.notice().and_then(|notice| notice.version).map(|version| version.to_string())),
            ("Team", team(message).map(|team| text::clip(&team, 256))),
            ("Time", Some(minute(message.at))),
            ("Report", digest.map(|digest| digest.report.clone())),
        ];
        let (lead, mut sections) = content(message);
        sections.retain(|section| !section.items.is_empty() || section.left_out.all > 0);
        Self {
            lead,
            facts: facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            sections,
            console_url: cluster.and_then(|id| id.console_url()).or_else(|| digest?.report_url.clone()),
            scan_command: message.leading_notice().map(|notice| format!("eks-vigil scan {}", notice.cluster)),
            signature: format!("eks-vigil, deployment {deployment}, route {}, message {}", message.route, message.id),
        }
    }
}

fn content(message: &Message) -> (String, Vec<Section>) {
    let route = &message.route;
    match &message.content {
        Content::Notice(notice) => (lead(notice, message.at), sections(notice)),
        Content::Digest(digest) => (digest::lead(digest), digest::sections(digest)),
        Content::Test { is_over: true, .. } => {
            (format!("The test of the route {route} is over. Nothing needs doing."), Vec::new())
        }
        Content::Test { is_over: false, .. } => (
            format!("This is a test of the route {route}, sent by eks-vigil test-alert. Nothing needs doing."),
            Vec::new(),
        ),
        Content::Group(members) => {
            let Some(worst) = message.leading_notice() else { return Default::default() };
            let (mut own, differences) = (sections(worst), members::differences(members));
            if differences.is_some() {
                own.iter_mut().for_each(|section| section.title += &format!(" on {}", worst.cluster.name()));
            }
            let sections = [members::clusters(members)].into_iter().chain(own).chain(differences);
            (members::lead(members, worst), sections.collect())
        }
    }
}

fn lead(notice: &Notice, at: Timestamp) -> String {
    let findings = text::count(notice.findings.len() + notice.left_out.findings, "finding");
    let open = match notice.open {
        _ if notice.is_overtaken => "Later news of this cluster has been sent before this.".to_owned(),
        0 => "Nothing is open on this route.".to_owned(),
        open => format!("Open on this route: {open}."),
    };
    let lead = match (&notice.story, notice.resolved.len() + notice.left_out.resolved) {
        (Story::PostUpgrade(upgrade), _) if notice.is_overtaken => {
            format!("{open} {}", upgrade::lead(notice, upgrade, at))
        }
        (Story::PostUpgrade(upgrade), _) => upgrade::lead(notice, upgrade, at),
        (Story::Resolved, 0) => "An earlier incident closed, and its findings have opened again since.".to_owned(),
        (Story::Resolved, closed) => format!("{} closed. {open}", text::count(closed, "finding")),
        (Story::Reminder, _) => format!("Reminder: {findings} still open."),
        (Story::Alert, _) => {
            let after = upgrade::shortly_after(notice, at).map(|notice| format!(" {notice}")).unwrap_or_default();
            format!("{findings} to act on. {open}{after}")
        }
    };
    match notice.merged {
        0 => lead,
        merged => format!("{lead} This stands for {} that could not be delivered.", text::count(merged, "message")),
    }
}

fn sections(notice: &Notice) -> Vec<Section> {
    let left_out = notice.left_out;
    let failing = Tally { all: left_out.findings + left_out.to_do, critical: left_out.critical };
    let closed = Section::new("Closed", group(&notice.resolved).iter().map(closure).collect());
    let closed = Section { left_out: Tally { all: left_out.resolved, critical: 0 }, ..closed };
    let Some(upgrade) = notice.upgrade() else {
        let items = group(&notice.findings).iter().map(failure).collect();
        return vec![Section { left_out: failing, ..Section::new("Findings", items) }, closed];
    };
    let entries = upgrade::sorted(notice, upgrade);
    let items = |wanted, item: fn(&Alike) -> Item| {
        let of_bearing = entries.iter().filter(|(bearing, _)| *bearing == wanted).map(|(_, entry)| *entry);
        group(of_bearing).iter().map(item).collect()
    };
    vec![
        Section::new("Broke since the upgrade", items(Bearing::Broke, failure)),
        Section::new("Left to move", items(Bearing::LeftToMove, failure)),
        Section::new("Also new", items(Bearing::Announced, failure)),
        Section { left_out: failing, ..Section::new("Other findings", items(Bearing::Other, in_one_line)) },
        Section::new("Could not be checked", unseen(&upgrade.unseen)),
        closed,
        Section::new("Fine", fine(&upgrade.fine).into_iter().collect()),
    ]
}

fn in_one_line(group: &Alike) -> Item {
    Item { details: Vec::new(), fix: Vec::new(), bare: true, ..failure(group) }
}

fn failure(group: &Alike) -> Item {
    let (entry, mut item) = (group.first, item(group));
    let since = group.others.iter().map(|other| other.since).fold(entry.since, Timestamp::min);
    item.label = Some(entry.severity.into_str().to_uppercase());
    item.heading = match entry.change {
        Change::Opened => item.heading,
        change => format!("{} ({}; first seen {})", item.heading, change, minute(since)),
    };
    item.bare = entry.message.is_empty() || (entry.fix.is_empty() && entry.change != Change::Unconfirmed);
    item.stands_for.critical = if entry.severity == Severity::Critical { item.stands_for.all } else { 0 };
    if !entry.fix.is_empty() {
        let mut fix = Fix::from(entry.fix.clone());
        if !group.others.is_empty() {
            fix = fix.say(format!("That is for {}. Do the same for each of the others.", subject(entry)));
        }
        item.fix = fix.steps().iter().map(clipped).collect();
    }
    item
}

fn closure(group: &Alike) -> Item {
    let (entry, item) = (group.first, item(group));
    Item { heading: format!("{} ({}; was {})", item.heading, entry.change, entry.severity), ..item }
}

fn item(Alike { first, others }: &Alike) -> Item {
    let all = others.len() + 1;
    let mut details: Vec<_> =
        (!first.message.is_empty()).then(|| line(&first.message, LONGEST_MESSAGE)).into_iter().collect();
    let about = if others.is_empty() {
        subject(first)
    } else {
        let subjects = [first].into_iter().chain(others).map(|entry| line(&entry.subject, 120));
        details.push(format!("Affected: {}", text::some_of(subjects, SUBJECTS_NAMED)));
        text::count(all, "finding")
    };
    Item { details, stands_for: Tally { all, critical: 0 }, ..Item::named(&first.rule, &about) }
}

/// One item for each reason, since one source that was not read leaves many rules unknown.
fn unseen(notes: &[Note]) -> Vec<Item> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    notes.iter().for_each(|note| by_reason.entry(&note.message).or_default().push(note));
    let item = |(reason, notes): (&String, Vec<&Note>)| {
        let named = match notes.as_slice() {
            [only] => Item::named(&only.rule, &line(&only.subjects, LONGEST_SUBJECT)),
            several => Item::listing(several.iter().copied()),
        };
        Item { details: vec![line(reason, LONGEST_MESSAGE)], ..named }
    };
    by_reason.into_iter().map(item).collect()
}

fn fine(notes: &[Note]) -> Option<Item> {
    (!notes.is_empty()).then(|| Item::listing(notes.iter()))
}

impl Item {
    /// "3 rules: a, b and c".
    fn listing<'a>(notes: impl ExactSizeIterator<Item = &'a Note>) -> Self {
        Self::named(&text::count(notes.len(), "rule"), &text::some_of(notes.map(|note| line(&note.rule, 64)), 40))
    }

    fn named(rule: &str, about: &str) -> Self {
        Self::line(format!("{}: {about}", line(rule, 64)))
    }
}

/// The line that goes above a command which changes something.
pub(super) fn warning(step: &FixStep) -> String {
    if step.is_changing_command() { format!("({})\n", step.label()) } else { String::new() }
}

/// Only prose is cut, since half a command is worse than none.
fn clipped(step: &FixStep) -> FixStep {
    match step.form {
        Form::Prose => FixStep { text: text::clip(&step.text, LONGEST_MESSAGE), ..*step },
        Form::Command | Form::Snippet => step.clone(),
    }
}

fn subject(entry: &Entry) -> String {
    line(&entry.subject, LONGEST_SUBJECT)
}

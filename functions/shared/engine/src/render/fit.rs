//! Fits a page into a number of bytes: the first items in full, the next by name, and the rest as a count.

use super::outline::Outline;
use super::section::{Item, Tally};

/// Room for a section's marks and for its line about what was left out.
const SECTION_BYTES: usize = 90;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    Name,
    NoFix,
    Full,
}

/// How a format writes the parts of a page. Each part ends its own last line.
pub(super) trait Style {
    fn head(&self, outline: &Outline) -> String;
    fn title(&self, title: &str) -> String;
    fn item(&self, item: &Item, detail: Detail) -> String;
    fn foot(&self, outline: &Outline, shortened: bool) -> String;
}

pub(super) fn fit(outline: &Outline, style: &impl Style, most: usize) -> String {
    let (mut body, mut shortened) = (style.head(outline), false);
    let frame = body.len()
        + style.foot(outline, true).len()
        + outline.sections.iter().map(|it| it.title.len() + SECTION_BYTES).sum::<usize>();
    let mut room = most.saturating_sub(frame);
    let items = outline.sections.iter().flat_map(|section| &section.items);
    // Details stop while there is still room to name the rest, but naming takes no more than a third.
    let mut to_name: usize = items.map(|item| style.item(item, Detail::Name).len()).sum();
    let most_for_names = room / 3;
    // Once an item has gone without, no lesser one gets more.
    let mut ceiling = Some(Detail::Full);

    for section in &outline.sections {
        body.push_str(&style.title(&section.title));
        let mut left_out = section.left_out;
        for item in &section.items {
            to_name -= style.item(item, Detail::Name).len();
            let for_details = room.saturating_sub(to_name.min(most_for_names));
            let choices = [(Detail::Full, for_details), (Detail::NoFix, for_details), (Detail::Name, room)];
            let chosen =
                choices.into_iter().filter(|(detail, _)| Some(*detail) <= ceiling).find_map(|(detail, room)| {
                    Some((detail, style.item(item, detail))).filter(|(_, written)| written.len() <= room)
                });
            match chosen {
                Some((detail, written)) => {
                    shortened |= item.bare || written != style.item(item, Detail::Full);
                    // One very long fix need not cost the next item its own.
                    ceiling = if detail > Detail::Name { ceiling.or(Some(Detail::Name)) } else { Some(Detail::Name) };
                    room -= written.len();
                    body.push_str(&written);
                }
                None => {
                    ceiling = None;
                    left_out.all += item.stands_for.all;
                    left_out.critical += item.stands_for.critical;
                }
            }
        }
        shortened |= left_out.all > 0;
        body.push_str(&say_left_out(left_out));
    }
    // Items differ in whether they bring a blank line of their own.
    (body + &style.foot(outline, shortened)).replace("\n\n\n", "\n\n")
}

fn say_left_out(Tally { all, critical }: Tally) -> String {
    match (all, critical) {
        (0, _) => String::new(),
        (_, 0) => format!("\n{all} more left out.\n"),
        _ => format!("\n{all} more left out, {critical} of them critical.\n"),
    }
}

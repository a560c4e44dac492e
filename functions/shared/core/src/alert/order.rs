//! Which pending messages may pass which. Those about one finding keep their order, and a page waits for no lesser one.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Change, LeftOut, Notice, Pending, Story};

/// Those that no earlier message holds up.
pub(super) fn unblocked(pending: &[Pending]) -> impl Iterator<Item = &Pending> {
    let is_free = |(position, message): &(usize, &Pending)| {
        let mut earlier = pending.iter().take(*position).filter(|it| it.is_in_line_with(message));
        !earlier.any(|it| message.notice.must_follow(&it.notice))
    };
    pending.iter().enumerate().filter(is_free).map(|(_, message)| message)
}

/// A page is the latest word on its findings, so earlier messages that page nobody give them up and need not go first.
pub(super) fn make_way_for_pages(pending: &mut Vec<Pending>, now: Timestamp) {
    let mut emptied = BTreeSet::new();
    for position in 0..pending.len() {
        let Some((earlier, [page, ..])) = pending.split_at_mut_checked(position) else { continue };
        if !page.notice.is_page() {
            continue;
        }
        // What the page takes over from one message can put another in its way, so the search starts again.
        while let Some(lesser) = earlier.iter_mut().rfind(|lesser| is_in_the_way(lesser, page, now)) {
            let entries = lesser.notice.entries().count();
            lesser.notice.give_way_to(&mut page.notice);
            // With fewer findings, it no longer says what the rest of its group does.
            lesser.group.take_if(|_| lesser.notice.entries().count() < entries);
            if lesser.notice.says_nothing() {
                page.notice.closes.append(&mut lesser.notice.closes);
                emptied.insert(lesser.id.clone());
            }
        }
    }
    pending.retain(|message| !emptied.contains(&message.id));
}

fn is_in_the_way(earlier: &Pending, page: &Pending, now: Timestamp) -> bool {
    let can_give_way = earlier.is_in_line_with(page) && !earlier.notice.is_page() && !earlier.is_being_sent(now);
    can_give_way && page.notice.must_follow(&earlier.notice)
}

impl Notice {
    fn must_follow(&self, earlier: &Self) -> bool {
        let keys: BTreeSet<_> = self.entries().map(|entry| &entry.key).collect();
        let shares_a_finding = earlier.entries().any(|entry| keys.contains(&entry.key));
        let undoes = |a: &Self, b: &Self| !a.closes.is_empty() && b.triggers().iter().any(|key| a.closes.contains(key));
        // What was left out for want of room may be about anything.
        let may_share = [self, earlier].iter().any(|notice| notice.left_out != LeftOut::default());
        let are_upgrades = self.upgrade().is_some() && earlier.upgrade().is_some();
        shares_a_finding
            || undoes(self, earlier)
            || undoes(earlier, self)
            || (!self.is_page() && (may_share || are_upgrades))
    }

    fn give_way_to(&mut self, page: &mut Self) {
        let keys: BTreeSet<_> = page.entries().map(|entry| entry.key.clone()).collect();
        let given_up: Vec<_> = self.findings.extract_if(.., |entry| keys.contains(&entry.key)).collect();
        let ended: Vec<_> = self.resolved.extract_if(.., |entry| keys.contains(&entry.key)).collect();
        // The route will hear nothing else of an outage that it missed.
        page.merged += usize::from(ended.iter().any(|entry| entry.change == Change::Missed));
        let unheard: BTreeSet<_> = given_up.iter().filter(|it| it.change == Change::Opened).map(|it| &it.key).collect();
        for (entries, change) in [(&mut page.findings, Change::Opened), (&mut page.resolved, Change::Missed)] {
            entries.iter_mut().filter(|entry| unheard.contains(&entry.key)).for_each(|entry| entry.change = change);
        }
        // A pager's incident is closed by the last message that speaks of it.
        self.closes.retain(|key| !page.triggers().contains(&key));
        let still_triggered: Vec<_> = page.closes.extract_if(.., |key| self.triggers().contains(&&*key)).collect();
        self.closes.extend(still_triggered);
    }

    fn says_nothing(&self) -> bool {
        let ends_incident = self.story == Story::Resolved && self.open == 0;
        self.entries().next().is_none()
            && self.upgrade().is_none()
            && self.left_out == LeftOut::default()
            && !ends_incident
    }
}

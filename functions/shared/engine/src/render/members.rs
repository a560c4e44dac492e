//! What a message for several clusters says beyond the findings, which are those of the worst.

use std::collections::BTreeMap;

use eks_vigil_core::alert::{Member, Notice, Story};
use eks_vigil_core::text;

use super::line;
use super::section::{Item, Section};

/// Short enough for any part of a chat message.
const NAMES_ON_A_LINE: usize = 25;
const LONGEST_MESSAGE: usize = 500;

pub(super) fn lead(members: &[Member], worst: &Notice) -> String {
    let (id, clusters) = (&worst.cluster, text::count(members.len(), "cluster"));
    let whose = format!("{} in {} {}", id.name(), id.account(), id.region());
    let example = match differences(members) {
        None => format!("The details below are those of {whose}"),
        Some(_) => format!("The details differ. Those below are of {whose}, which comes first"),
    };
    let acts = "and its commands act only there. For another's, run eks-vigil scan with its name.";
    match worst.story {
        Story::Resolved => format!("The same has closed on {clusters}. {example}."),
        Story::Reminder => format!("Reminder: the same is still open on {clusters}. {example}, {acts}"),
        Story::Alert | Story::PostUpgrade(_) => format!("The same needs acting on in {clusters}. {example}, {acts}"),
    }
}

pub(super) fn clusters(members: &[Member]) -> Section {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for id in members.iter().map(|member| &member.notice.cluster) {
        places.entry((id.account(), id.region())).or_default().push(id.name());
    }
    let lines = places.iter().flat_map(|((account, region), names)| {
        names.chunks(NAMES_ON_A_LINE).map(move |names| Item::line(format!("{account} {region}: {}", names.join(", "))))
    });
    Section::new("Clusters", lines.collect())
}

/// What the others have that the first has not, each with its clusters. `None` when all say the same.
pub(super) fn differences(members: &[Member]) -> Option<Section> {
    let said = |notice: &Notice| -> Vec<_> {
        notice
            .entries()
            .map(|it| (it.rule.clone(), line(&it.subject, 120), line(&it.message, LONGEST_MESSAGE)))
            .collect()
    };
    let (first, others) = members.split_first()?;
    let (known, mut is_same) = (said(&first.notice), true);
    let mut differing: Vec<(_, Vec<&str>)> = Vec::new();
    for member in others {
        let own = said(&member.notice);
        is_same &= own == known;
        for words in own.into_iter().filter(|words| !known.contains(words)) {
            match differing.iter_mut().find(|(known, _)| *known == words) {
                Some((_, names)) => names.push(member.notice.cluster.name()),
                None => differing.push((words, vec![member.notice.cluster.name()])),
            }
        }
    }
    let item = |((rule, subject, message), names): ((String, String, String), Vec<&str>)| Item {
        details: Vec::from_iter((!message.is_empty()).then_some(message)),
        ..Item::line(format!("{rule}: {subject} on {}", text::some_of(names, 10)))
    };
    (!is_same).then(|| Section::new("On the others", differing.into_iter().map(item).collect()))
}

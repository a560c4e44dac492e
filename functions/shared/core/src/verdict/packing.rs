//! Keeps an assessment in a fraction of its memory, so that a report can hold a whole fleet.
//!
//! What sums up a fleet needs the failures, the unknowns and the titles of steps. Fixes and the results that pass are
//! most of the bytes, and are needed only while that one cluster is written out.

use std::borrow::Cow;
use std::io::{Read, Write};

use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Deserialize, Serialize};

use super::plan::Step;
use crate::fix::{Fix, FixStep};
use crate::{Assessment, Outcome, Sight, Verdict, rules};

#[derive(Serialize, Deserialize)]
struct Details {
    results: Vec<Detail>,
    steps: Vec<Vec<FixStep>>,
}

#[derive(Serialize, Deserialize)]
enum Detail {
    /// Of a result that stays.
    Fix(Option<Vec<FixStep>>),
    Content {
        rule: String,
        subject: String,
        applies: bool,
        message: String,
        team: Option<String>,
    },
}

impl Assessment {
    /// Takes out what `whole` puts back. From then on only a rollout may add to it, and nothing may be removed.
    pub fn packed(mut self) -> Self {
        let results = self.results.iter().map(|it| match is_content(it) {
            true => Detail::Content {
                rule: it.rule.to_owned(),
                subject: it.subject.clone(),
                applies: it.outcome == Outcome::Pass,
                message: it.message.clone(),
                team: it.team.clone(),
            },
            false => Detail::Fix(it.fix.as_ref().map(|fix| fix.steps().to_vec())),
        });
        let results = results.collect();
        let steps = self.own_steps().map(|step| step.fix.steps().to_vec()).collect();
        let Ok(details) = (Details { results, steps }).compress() else { return self };
        self.details = Some(details.into());
        self.own_steps().for_each(|step| step.fix = Fix::default());
        self.results.retain(|it| !is_content(it));
        self.results.iter_mut().for_each(|it| it.fix = None);
        // A copy has no spare capacity, and does not lie between the holes that judging has left.
        self.clone()
    }

    pub fn whole(&self) -> Cow<'_, Self> {
        let Some(details) = self.details.as_deref().and_then(Details::inflate) else { return Cow::Borrowed(self) };
        let mut whole = Self { details: None, ..self.clone() };
        let mut stayed = std::mem::take(&mut whole.results).into_iter();
        let restore = |detail| match detail {
            Detail::Fix(fix) => Some(Verdict { fix: fix.map(Fix::from), ..stayed.next()? }),
            Detail::Content { rule, subject, applies, message, team } => {
                let outcome = if applies { Outcome::Pass } else { Outcome::NotApplicable };
                Some(Verdict { rule: rules::find(&rule)?.id, subject, outcome, message, team, ..Verdict::default() })
            }
        };
        whole.results = details.results.into_iter().filter_map(restore).collect();
        whole.own_steps().zip(details.steps).for_each(|(step, fix)| step.fix = fix.into());
        Cow::Owned(whole)
    }

    fn own_steps(&mut self) -> impl Iterator<Item = &mut Step> {
        let steps = self.plan.iter_mut().flat_map(|plan| &mut plan.hops).flat_map(|hop| &mut hop.steps);
        steps.filter(|step| !step.waits_for_stage())
    }
}

/// A pass that proves nothing stays, since it decides whether an earlier finding has closed.
fn is_content(result: &Verdict) -> bool {
    result.outcome >= Outcome::Pass && result.sight != Sight::Blind && !result.basis.idle && result.fix.is_none()
}

impl Details {
    fn compress(&self) -> std::io::Result<Vec<u8>> {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        encoder.write_all(&serde_json::to_vec(self)?)?;
        encoder.finish()
    }

    fn inflate(bytes: &[u8]) -> Option<Self> {
        let mut json = Vec::new();
        DeflateDecoder::new(bytes).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Baseline, Sample, fleet::triage::Summary};

    fn neglected() -> Assessment {
        let mut sample = Sample::healthy();
        sample.tag("team", "shop").unmanage("coredns").add_group("old", 30).budget("shop", "cart", 1);
        Assessment { plan: Some(sample.plan(36)), ..sample.assess() }
    }

    #[test]
    fn nothing_that_a_report_shows_is_lost() {
        let (whole, packed) = (neglected(), neglected().packed());
        assert!(packed.results.len() * 2 < whole.results.len() && packed.results.iter().all(|it| it.fix.is_none()));
        assert_eq!(json!(packed.whole()), json!(whole));
        assert_eq!(Summary::of([&packed], Sample::TODAY), Summary::of([&whole], Sample::TODAY));
    }

    #[test]
    fn a_finding_closes_on_a_pass_that_was_packed() {
        let (before, mended) = (Baseline::of([&neglected()], Sample::TODAY), Sample::healthy().assess());
        let changes = before.changes([&mended], &[]);
        assert!(changes.iter().any(|it| it.kind == crate::fleet::ChangeKind::Closed));
        assert_eq!(before.changes([&mended.clone().packed()], &[]), changes);
    }
}

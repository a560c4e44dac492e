//! What one check says about one finding.

use std::collections::BTreeSet;

use super::{Finding, state::Mark};
use crate::rules::{self, Role};
use crate::snapshot::{SourceName, State};
use crate::{Assessment, Outcome, Severity, Sight, Verdict};

pub(super) enum Evidence<'a> {
    Fails(&'a Verdict, Severity),
    Passes(&'a Verdict),
    /// There is no node on which it could show.
    Idle(&'a Verdict),
    /// Its rule names it only while it fails.
    Cleared,
    Gone,
    /// Only AMIs showed its pool, and the node list lacks it.
    NeverJoined,
    SwitchedOff,
    Unseen,
}

impl<'a> Evidence<'a> {
    pub(super) fn of(finding: &Finding, verdict: Option<&'a Verdict>, assessment: &Assessment) -> Self {
        let Some(verdict) = verdict else {
            let is_judged = assessment.results.iter().any(|verdict| verdict.rule == finding.rule);
            let is_cleared = is_judged
                && rules::has_role(&finding.rule, Role::NamesOnlyFaults)
                && sources_off(&finding.rule, assessment).is_subset(&finding.seen_without);
            let rests_on_images =
                rules::find(&finding.rule).is_some_and(|rule| rule.rests_on.contains(&SourceName::Instances));
            if is_judged && rests_on_images && finding.without_nodes && assessment.sees_every_image {
                return Self::Gone;
            }
            let has_nodes = assessment.sources.iter().any(|it| it.name == SourceName::Nodes && it.state == State::Ok);
            if is_judged && rests_on_images && finding.without_nodes && has_nodes {
                return Self::NeverJoined;
            }
            return match assessment.sight(&finding.rule) {
                Sight::Clear | Sight::Off if is_cleared => Self::Cleared,
                Sight::Clear => Self::Gone,
                Sight::Off => Self::SwitchedOff,
                Sight::Blind => Self::Unseen,
            };
        };
        // Good news counts only on evidence as good as that on which it last failed.
        let is_weaker =
            verdict.sight == Sight::Off && !sources_off(verdict.rule, assessment).is_subset(&finding.seen_without);
        let severity = verdict.severity.unwrap_or(Severity::Warning);
        match (verdict.outcome, verdict.sight) {
            (Outcome::Fail, _) if is_weaker && Some(severity) < finding.confirmed => Self::SwitchedOff,
            (Outcome::Fail, _) => Self::Fails(verdict, severity),
            _ if verdict.basis.by_status && finding.marks.contains(&Mark::ByStatus) => Self::Cleared,
            _ if is_weaker => Self::SwitchedOff,
            (Outcome::Pass, _) if finding.can_go_by_image(verdict, assessment) => Self::Passes(verdict),
            _ if verdict.basis.idle => Self::Idle(verdict),
            (_, Sight::Blind) | (Outcome::Unknown, Sight::Clear) => Self::Unseen,
            (Outcome::Unknown, Sight::Off) => Self::SwitchedOff,
            (Outcome::Pass | Outcome::NotApplicable, _) => Self::Passes(verdict),
        }
    }
}

impl Finding {
    /// Whether good news from EC2 counts, though the node list was not read.
    pub(super) fn can_go_by_image(&self, verdict: &Verdict, assessment: &Assessment) -> bool {
        self.without_nodes && verdict.basis.by_image && assessment.sees_every_image
    }
}

/// The sources that a rule rests on and that are off.
pub(super) fn sources_off(rule: &str, assessment: &Assessment) -> BTreeSet<String> {
    let rests_on = rules::find(rule).map_or(&[][..], |rule| rule.rests_on);
    let off = assessment.sources.iter().filter(|source| source.state == State::Off && rests_on.contains(&source.name));
    off.map(|source| source.name.to_string()).collect()
}

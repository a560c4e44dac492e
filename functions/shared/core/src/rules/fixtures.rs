//! Runs each rule's cases, in `fixtures/`, and holds every one of them to the promises about blindness.

use std::{collections::BTreeSet, fmt::Write, sync::LazyLock};

use super::{FIXTURES, Rule, SOURCE_UNAVAILABLE};
use crate::alert::{self, Address, Audience, Change, ClusterState, Seen, Settings};
use crate::fix::{Effect, Fix, Form};
use crate::rules::Answer;
pub(super) use crate::sample::testing::*;
pub(super) use crate::snapshot::WorkloadKind::*;
pub(super) use crate::snapshot::*;
use crate::verdict::plan::Readiness;
use crate::{
    Assessment, Completion, CompletionState, CoverageState, MessageKind, Outcome, RouteFilter, Severity, Sight,
    Verdict, text,
};

pub(super) struct Case {
    name: &'static str,
    /// `subject: outcome`, with a severity in place of `fail`. Several are separated by commas.
    expect: &'static str,
    sample: Sample,
}

/// A change to the healthy sample. The closure's result is ignored, so that it can be one chain of calls.
macro_rules! case {
    ($name:literal, $expect:literal, |$sample:ident| $change:expr) => {{
        let mut sample = Sample::healthy();
        let $sample = &mut sample;
        let _ = $change;
        Case::new($name, $expect, sample)
    }};
}
pub(super) use case;

impl Case {
    pub(super) fn new(name: &'static str, expect: &'static str, sample: Sample) -> Self {
        Self { name, expect, sample }
    }
}

fn all() -> impl Iterator<Item = (&'static Rule, Case)> {
    FIXTURES.iter().flat_map(|(rule, cases)| cases().into_iter().map(move |case| (*rule, case)))
}

fn word(verdict: &Verdict) -> String {
    verdict.severity.map_or_else(|| verdict.outcome.to_string(), |severity| severity.to_string())
}

#[test]
fn every_case_has_the_outcome_it_expects() {
    let mut wrong = Vec::new();
    for (rule, case) in all() {
        let assessment = case.sample.assess();
        for (subject, expected) in case.expect.split(", ").map(|pair| pair.rsplit_once(": ").unwrap()) {
            let found = assessment.verdict(rule.id, subject).map(word);
            if found.as_deref() != Some(expected) {
                wrong.push(format!("{}, {}: {subject} is {found:?}, not {expected}", rule.id, case.name));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_has_a_case_that_fails_and_one_that_passes() {
    for (rule, cases) in FIXTURES {
        let expects = |words: &[&str]| cases().iter().any(|case| words.iter().any(|word| case.expect.contains(word)));
        assert!(expects(&[": info", ": warning", ": critical"]) && expects(&[": pass"]), "{}", rule.id);
    }
}

#[test]
fn wording() {
    for (rule, cases) in FIXTURES {
        let mut page = String::new();
        for case in cases() {
            writeln!(page, "## {}", case.name).unwrap();
            let assessment = case.sample.assess();
            let subjects = case.expect.split(", ").map(|pair| pair.rsplit_once(": ").unwrap().0);
            for verdict in subjects.filter_map(|subject| assessment.verdict(rule.id, subject)) {
                let grace = Some(verdict.urgency.grace).filter(|grace| !grace.is_zero());
                let grace = grace.map(|grace| format!(" after {}", text::span(grace))).unwrap_or_default();
                let echo = if verdict.urgency.echo { ", not sent" } else { "" };
                writeln!(page, "{} ({}{grace}{echo}): {}", verdict.subject, word(verdict), verdict.message).unwrap();
                for line in verdict.fix.clone().unwrap_or_default().to_string().lines() {
                    writeln!(page, "  | {line}").unwrap();
                }
            }
            page.push('\n');
        }
        insta::with_settings!({ snapshot_path => "fixtures", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(rule.id.replace('-', "_"), page);
        });
    }
}

#[test]
fn a_command_is_marked_as_reading_exactly_when_its_verb_only_reads() {
    let only_reads = |word: &str| {
        ["get", "wait", "status", "plan", "scan", "doctor", "get-function-configuration"].contains(&word)
            || word.starts_with("describe")
            || word.starts_with("list-")
    };
    let changes = |word: &str| {
        ["set", "drain", "apply", "create", "--approve", "--control-plane-only"].contains(&word)
            || ["update-", "create-", "start-"].iter().any(|verb| word.starts_with(verb))
    };
    for (rule, case) in all() {
        let findings = case.sample.assess().results.into_iter().filter_map(|verdict| verdict.fix);
        let plan = case.sample.plan(36).hops.into_iter().flat_map(|hop| hop.steps).map(|step| step.fix);
        for fix in findings.chain(plan) {
            assert_eq!(Fix::from(fix.to_string()).steps().len(), fix.steps().len());
            for step in fix.steps().iter().filter(|step| step.form == Form::Command) {
                let words = shlex::split(&step.text).unwrap();
                let reads = words.iter().any(|word| only_reads(word)) && !words.iter().any(|word| changes(word));
                assert_eq!(step.effect == Effect::Reads, reads, "{}, {}: {}", rule.id, case.name, step.text);
            }
        }
    }
}

/// Its commands and snippets, without the versions and names in which most differ.
fn shape(fix: &Fix) -> String {
    // The same snippet can go into two kinds of Terraform resource.
    let pasted = fix.steps().iter().filter(|step| step.form != Form::Prose || step.text.contains("aws_eks_"));
    let text: String = pasted.flat_map(|step| step.text.chars()).filter(|c| !c.is_ascii_digit()).collect();
    let names =
        ["vpc-cni", "aws-node", "coredns", "kube-proxy", "daemonset", "deployment", " web", " old", " new", " idle"];
    names.iter().fold(text, |text, name| text.replace(name, ""))
}

/// One fix of each shape in any case or its plan. The tests against real servers paste these.
#[test]
fn every_shape_of_fix() {
    let (mut shapes, mut page) = (BTreeSet::from([String::new()]), String::new());
    for (rule, case) in all() {
        let findings = case.sample.assess().results.into_iter().filter_map(|verdict| verdict.fix);
        let plan = case.sample.plan(36).hops.into_iter().flat_map(|hop| hop.steps).map(|step| step.fix);
        for fix in findings.chain(plan).filter(|fix| shapes.insert(shape(fix))) {
            writeln!(page, "## {}, {}\n{fix}", rule.id, case.name).unwrap();
        }
    }
    insta::with_settings!({ snapshot_path => "fixtures", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("every_shape_of_fix", page);
    });
}

#[test]
fn a_finding_and_the_plan_never_contradict_each_other() {
    for (rule, case) in all() {
        let (assessment, plan) = (case.sample.assess(), case.sample.plan(35));
        let is_in_the_way = |verdict: &&Verdict| {
            ["in the way of 1.35", "would break the skew policy", "blocks other updates"]
                .iter()
                .any(|it| verdict.message.contains(it))
        };
        if let Some(verdict) = assessment.results.iter().find(is_in_the_way) {
            assert_eq!(plan.readiness, Readiness::NotReady, "{}, {}: {}", rule.id, case.name, verdict.message);
        }
    }
}

#[test]
fn the_healthy_sample_has_no_failure_and_no_unknown() {
    let results = Sample::healthy().assess().results;
    assert_eq!(results.iter().filter(|it| it.outcome <= Outcome::Unknown).collect::<Vec<_>>(), Vec::<&Verdict>::new());
}

/// Each case, before and after each source that it had read fails.
static BLINDED: LazyLock<Vec<(String, Assessment, Assessment)>> = LazyLock::new(|| {
    let pairs = all().flat_map(|(rule, case)| {
        let read: Vec<_> =
            SourceName::ALL.iter().copied().filter(|it| *case.sample.snapshot.state(*it) == State::Ok).collect();
        let before = case.sample.assess();
        read.into_iter().map(move |source| {
            let after = case.sample.clone().fail(source, Cause::Denied).assess();
            (format!("{}, {}, without {source}", rule.id, case.name), before.clone(), after)
        })
    });
    pairs.collect()
});

#[test]
fn a_failed_source_neither_ends_nor_lowers_a_finding() {
    let mut wrong = Vec::new();
    for (story, before, after) in &*BLINDED {
        for finding in before.results.iter().filter(|verdict| verdict.outcome == Outcome::Fail) {
            let held = match after.verdict(finding.rule, &finding.subject) {
                None => after.sight(finding.rule) == Sight::Blind,
                Some(now) => now.sight == Sight::Blind || now.severity >= finding.severity,
            };
            wrong.extend((!held).then(|| format!("{story}: {} {}", finding.rule, finding.subject)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// One check, for a route that takes everything.
fn check(state: ClusterState, sample: &Sample, days_later: i64) -> ClusterState {
    let route = RouteFilter {
        name: "all".into(),
        min_severity: Severity::Info,
        kinds: [MessageKind::Alert, MessageKind::Resolved].into(),
        ..RouteFilter::default()
    };
    let address = Address { place: "here".into(), destination: serde_json::Value::Null, takes_resolutions: true };
    let audiences = [Audience { route: &route, address: &address, selected: true }];
    let settings = Settings { policy: &sample.policy, audiences: &audiences, counts_pages: true };
    alert::step(state, Seen::Cluster(&sample.snapshot, &sample.assess()), &settings, sample.hours_ago(-24 * days_later))
}

/// The collector's tests show that an answer without a list fails its source.
#[test]
fn nothing_ends_as_fixed_when_a_source_fails_or_is_switched_off() {
    let (mut wrong, mut closed) = (Vec::new(), 0);
    for (rule, case) in all() {
        let mut announced = check(check(ClusterState::new(case.sample.id.clone()), &case.sample, 0), &case.sample, 8);
        if announced.known.findings.is_empty() {
            continue;
        }
        announced.pending.clear();
        let singly = SourceName::ALL.iter().map(std::slice::from_ref);
        for sources in singly.chain([&[SourceName::Nodes, SourceName::Workloads][..]]) {
            for state in [State::Off, State::Failed(Failure::new(Cause::Other, "the answer holds no list"))] {
                let mut blinded = case.sample.clone();
                sources.iter().for_each(|source| _ = blinded.set(*source, state.clone()));
                let later = check(check(announced.clone(), &blinded, 9), &blinded, 13);
                let was_open = |entry: &&alert::Entry| announced.known.findings.contains_key(&entry.key);
                for entry in later.pending.iter().flat_map(|message| &message.notice.resolved).filter(was_open) {
                    closed += 1;
                    // The failure that it reported is over once the source is off.
                    if (entry.change != Change::NoLongerChecked || state != State::Off)
                        && entry.rule != SOURCE_UNAVAILABLE
                    {
                        wrong.push(format!(
                            "{}, {}, {sources:?} {state:?}: {} {} is {:?}",
                            rule.id, case.name, entry.rule, entry.subject, entry.change
                        ));
                    }
                }
            }
        }
    }
    assert!(wrong.is_empty() && closed > 0, "{}", wrong.join("\n"));
}

/// The plan, the gate and the coverage, each true if it gives an all-clear.
fn all_clears(sample: &Sample) -> [bool; 3] {
    let mut sample = sample.clone();
    sample.policy.judges_upgrade = true;
    let assessment = sample.assess();
    let Some(version) = assessment.version else { return [false; 3] };
    let plan =
        crate::verdict::plan::upgrade(&sample.snapshot, &sample.policy, &sample.history, version.next(), sample.now);
    [
        plan.readiness == Readiness::Ready,
        Completion::of(&assessment, version, &[]).state == CompletionState::Complete,
        assessment.coverage.state == CoverageState::Checked,
    ]
}

/// Refused, unsaved and skipped.
fn without(sample: &Sample, source: SourceName) -> [Sample; 3] {
    let mut lacking = [sample.clone(), sample.clone(), sample.clone()];
    lacking[0].fail(source, Cause::Denied);
    lacking[1].set(source, State::Off).snapshot.is_from_files = true;
    lacking[2].policy.skip_sources.insert(source);
    lacking
}

#[test]
fn no_all_clear_is_gained_by_leaving_a_source_unread() {
    let mut wrong = Vec::new();
    for (rule, case) in all() {
        let before = all_clears(&case.sample);
        if before == [true; 3] {
            continue;
        }
        for &source in SourceName::ALL.iter().filter(|source| *case.sample.snapshot.state(**source) == State::Ok) {
            for (how, lacking) in ["refused", "unsaved", "skipped"].into_iter().zip(without(&case.sample, source)) {
                let gained = before.iter().zip(all_clears(&lacking)).any(|(before, after)| after && !before);
                wrong.extend(gained.then(|| format!("{}, {}, with {source} {how}", rule.id, case.name)));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_needed_source_that_is_unread_leaves_no_all_clear_and_says_what_would_settle_it() {
    use SourceName::*;
    let mut sample = Sample::healthy();
    sample.karpenter("v1.34.1").budget("shop", "cart", 2).budget("shop", "twin", 2).pod("cart");
    sample.snapshot.budgets.data[1].selector.as_mut().unwrap()[0].key = "tier".into();
    let webhook = Webhook::default();
    sample.snapshot.endpoints.data.insert(webhook.service.clone());
    sample.snapshot.webhooks.data.push(webhook);
    assert_eq!(all_clears(&sample), [true; 3]);

    let only_in_plan = [VersionCatalogue, Insights, Subnets, Budgets, Pods, NodePools, CronJobs];
    let unneeded = [
        Namespaces,
        AckResources,
        KubeVip,
        Metallb,
        InsightDetails,
        Instances,
        LaunchTemplates,
        Authorities,
        Associations,
        ServiceAccounts,
        Events,
    ];
    for &source in SourceName::ALL.iter().filter(|source| !unneeded.contains(source)) {
        let has_no_say = source == Capabilities;
        for lacking in without(&sample, source) {
            let expected = [has_no_say, has_no_say || only_in_plan.contains(&source), false];
            assert_eq!(all_clears(&lacking), expected, "{source}");
            let unknown = lacking.plan(35).reservations.unknown;
            assert!(has_no_say || unknown.iter().any(|doubt| doubt.fix != Answer::BY_HAND), "{source}: {unknown:?}");
        }
    }
}

#[test]
fn a_failed_source_raises_no_page() {
    let mut wrong = Vec::new();
    for (story, before, after) in &*BLINDED {
        for page in
            after.results.iter().filter(|it| it.severity == Some(Severity::Critical) && it.rule != SOURCE_UNAVAILABLE)
        {
            let was = before.verdict(page.rule, &page.subject).and_then(|verdict| verdict.severity);
            wrong.extend((was != page.severity).then(|| format!("{story}: {} {}", page.rule, page.subject)));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_failed_source_turns_no_gauge_into_zero() {
    for (story, before, after) in &*BLINDED {
        let gauges =
            |it: &Assessment| [it.gauges.self_managed_addons, it.gauges.platform_version_lag, it.gauges.node_skew];
        for (before, after) in gauges(before).into_iter().zip(gauges(after)) {
            assert!(after != Some(0) || before == Some(0), "{story}: {before:?} became zero");
        }
    }
}

use super::{Approval::*, *};
use crate::sample::testing::*;
use crate::snapshot::{Cause, Insight};
use crate::verdict::plan;

fn to(of: UpdateTarget, version: &str) -> Change {
    let version = if version == "?" { NewVersion::Unknown } else { NewVersion::Is(version.into()) };
    Change { of, effect: Effect::Updates, version, is_forced: false }
}

fn cluster(version: &str) -> Change {
    to(UpdateTarget::Cluster, version)
}

fn web(version: &str) -> Change {
    to(UpdateTarget::Nodegroup("web".into()), version)
}

fn addon(name: &str, version: &str) -> Change {
    to(UpdateTarget::Addon(name.into()), version)
}

#[track_caller]
fn assert_says(sample: &Sample, changes: &[Change], state: Approval, words: &str) {
    let Sample { snapshot, policy, history, now, .. } = sample;
    let mut plan = bump(changes, snapshot).map(|minor| plan::upgrade(snapshot, policy, history, minor, *now));
    let review = review(changes, snapshot, policy, plan.as_mut(), *now);
    let said = review.describe(plan.as_ref());
    assert!(review.state == state && said.contains(words), "{said}");
}

#[test]
fn what_eks_would_refuse_or_what_does_harm_is_refused() {
    let sample = Sample::healthy();
    for (changes, words) in [
        (vec![cluster("1.36")], "skips a minor"),
        (vec![cluster("1.50")], "does not offer"),
        (vec![cluster("1.32")], "only one minor"),
        (vec![cluster("1.33")], "not upgraded in the last 7 days"),
        (vec![Change { effect: Effect::Replaces, ..cluster("1.34") }], "destroyed"),
        (vec![web("1.35")], "ahead of its control plane"),
        (vec![cluster("1.35"), web("1.36")], "ahead of its control plane"),
        (vec![addon("coredns", "v1.99.0-eksbuild.2")], "does not list"),
        (vec![cluster("1.35"), addon("coredns", "v1.11.0-eksbuild.2")], "for 1.35"),
        (vec![cluster("1.35"), addon("vpc-cni", "v1.22.0-eksbuild.2")], "one minor at a time"),
    ] {
        assert_says(&sample, &changes, Refused, words);
    }
    assert_says(
        &sample,
        &[cluster("1.35"), web("1.35"), addon("vpc-cni", "v1.21.0-eksbuild.2")],
        Allowed,
        "from 1.34 to 1.35",
    );
}

#[test]
fn what_is_not_known_earns_no_approval() {
    let mut sample = Sample::healthy();
    assert_says(&sample, &[cluster("1.35"), addon("coredns", "?")], Unknown, "until the apply");
    assert_says(&sample, &[cluster("?"), web("1.35")], Unknown, "control plane's version");
    assert_says(&sample, &[addon("new-one", "v1.0.0")], Unknown, "addon-catalogue");
    assert_says(sample.fail(SourceName::Budgets, Cause::Denied), &[cluster("1.35")], Unknown, "readiness unknown");
}

#[test]
fn a_bump_counts_what_the_same_change_moves_and_nothing_else() {
    let mut sample = Sample::healthy();
    sample
        .without_compute()
        .add_group("web", 33)
        .add_nodes("nodegroup/web", 2, "v1.33.1")
        .version("coredns", "v1.11.0-eksbuild.2");
    let all = [cluster("1.35"), web("1.35"), addon("coredns", "v1.13.0-eksbuild.2")];
    assert_says(&sample, &all[..1], Refused, "nodegroup/web to 1.34");
    assert_says(&sample, &all[..2], Refused, "coredns to");
    assert_says(&sample, &all, Allowed, "");
    assert_says(sample.budget("shop", "cart", 1), &all, Refused, "pdb/shop/cart");
}

#[test]
fn a_rollback_needs_its_nodes_and_its_insights() {
    let mut sample = Sample::healthy();
    let began = sample.hours_ago(48);
    sample.start_update(UpdateTarget::Cluster, Some(minor(34)), began).end_updates("Successful");
    assert_says(&sample, &[cluster("1.33")], Refused, "nodegroup/web must go back first");
    assert_says(&sample, &[cluster("1.33"), web("1.33")], Allowed, "can still go back");
    sample.snapshot.insights.data.push(Insight {
        category: "ROLLBACK_READINESS".into(),
        status: "UNKNOWN".into(),
        ..Insight::default()
    });
    assert_says(&sample, &[cluster("1.33"), web("1.33")], Refused, "the insight");
    assert_says(&sample, &[Change { is_forced: true, ..cluster("1.33") }, web("1.33")], Allowed, "");
}

//! Pools that are judged by their AMIs while Kubernetes cannot be read.

use eks_vigil_core::Sample;
use eks_vigil_core::snapshot::Api;

use crate::timeline::*;

fn with_image(version: u32) -> impl Fn(&mut Sample) -> &mut Sample {
    move |it| {
        it.instance(&pool("karpenter/spot"), &format!("amazon-eks-node-al2023-x86_64-standard-1.{version}-v20260818"))
    }
}

fn without_kubernetes() -> Timeline {
    let t = Timeline::unswept("[[override]]\nrules.source-unavailable.enabled = false");
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t
}

#[test]
fn a_finding_that_amis_opened_closes_on_amis() {
    let t = without_kubernetes();
    t.change(with_image(30));
    t.wait(HOUR);
    t.expect(&["1:00 default alert critical open=1: Opened node-skew karpenter/spot"]);
    t.change(with_image(34));
    t.expect(&["1:00 default resolved critical open=0: Fixed node-skew karpenter/spot"]);
}

#[test]
fn a_night_without_instances_neither_closes_nor_repeats_it() {
    let t = without_kubernetes();
    t.change(with_image(30));
    t.wait(HOUR);
    assert_eq!(t.delivered().len(), 1);
    t.change(|it| {
        it.snapshot.instances.data.clear();
        it
    });
    t.wait(12 * HOUR);
    t.change(with_image(30));
    t.expect(&[]);
}

#[test]
fn a_finding_that_kubelets_opened_never_closes_on_amis() {
    let t = Timeline::new("[[override]]\nrules.source-unavailable.enabled = false");
    t.change(|it| it.pool(&pool("karpenter/spot"), 1, minor(30)));
    assert_eq!(t.delivered().len(), 1);
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    for version in [30, 33, 34] {
        t.change(with_image(version));
    }
    t.wait(HOUR);
    t.expect(&[]);
    t.pipeline.fleet.deny(None);
    t.change(|it| it.pool(&pool("karpenter/spot"), 1, minor(34)));
    t.expect(&["1:00 default resolved critical open=0: Fixed node-skew karpenter/spot"]);
}

#[test]
fn what_kubelets_showed_outranks_amis_and_eks_for_a_day() {
    let t = Timeline::new("[[override]]\nrules.source-unavailable.enabled = false");
    // An instance that never joined, and a group whose nodes were updated in place.
    t.change(|it| {
        it.snapshot.nodegroups.data.get_mut("system").unwrap().data.as_mut().unwrap().version = Some(minor(30));
        with_image(30)(it)
    });
    t.pipeline.fleet.deny(Some(Api::Kubernetes));
    t.wait(23 * HOUR);
    t.expect(&[]);
    t.wait(3 * HOUR);
    assert!(t.delivered().iter().any(|message| summary(message).contains("Opened node-skew karpenter/spot")));
}

#[test]
fn a_finding_from_amis_alone_ends_when_the_node_list_lacks_its_pool() {
    let t = without_kubernetes();
    t.change(with_image(30));
    t.wait(HOUR);
    t.delivered();
    t.pipeline.fleet.deny(None);
    t.sweep();
    t.expect(&["1:00 default resolved critical open=0: Gone node-skew karpenter/spot"]);
}

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::{Phase, Plan, Readiness};
use crate::{
    AddonVersion, Completion, CompletionState, Minor, Silence,
    sample::testing::{Sample, issue, minor, offer, seeded},
    snapshot::{Cause, Insight, SourceName},
};

/// "before coredns v1.12.0-eksbuild.2" for each step of one hop.
fn outline(plan: &Plan, hop: usize) -> Vec<String> {
    let words = |step: &super::Step| format!("{} {} {}", step.phase, step.subject, step.to.as_deref().unwrap_or(""));
    plan.hops[hop].steps.iter().map(|step| words(step).trim().to_owned()).collect()
}

#[test]
fn a_healthy_cluster_is_ready_and_its_nodes_follow() {
    let plan = Sample::healthy().plan(35);
    assert_eq!(plan.readiness, Readiness::Ready);
    assert_eq!(
        outline(&plan, 0),
        ["control plane cluster 1.35", "after kube-proxy v1.35.0-eksbuild.2", "after nodegroup/web 1.35"]
    );
}

#[test]
fn what_is_at_its_limit_moves_first() {
    let mut sample = Sample::healthy();
    sample.karpenter("v1.31.4").version("kube-proxy", "v1.31.0-eksbuild.2");
    let plan = sample.version("coredns", "v1.11.0-eksbuild.2").plan(36);
    assert_eq!(plan.readiness, Readiness::NotReady);
    assert_eq!(
        outline(&plan, 0)[..4],
        [
            "before karpenter/spot 1.34",
            "before coredns v1.13.0-eksbuild.2",
            "before kube-proxy v1.34.0-eksbuild.2",
            "control plane cluster 1.35"
        ]
    );
    insta::assert_json_snapshot!(plan);
}

#[test]
fn an_add_on_with_no_version_for_both_minors_follows_the_control_plane() {
    let mut sample = Sample::healthy();
    sample.offers("coredns", 35).versions = vec![offer("v2.0.0-eksbuild.1", true)];
    let plan = sample.plan(35);
    assert_eq!(outline(&plan, 0)[..2], ["control plane cluster 1.35", "after coredns v2.0.0-eksbuild.1"]);
}

fn plan_with(controllers: &[(&str, &str)], target: u16) -> Plan {
    let mut sample = Sample::healthy();
    for (namespace, image) in controllers {
        sample.controller(namespace, &format!("registry.example/{image}"));
    }
    sample.plan(target)
}

#[test]
fn each_installation_of_a_controller_is_moved() {
    let plan = plan_with(&[("blue", "istio/pilot:1.27.1"), ("green", "istio/pilot:1.28.0")], 35);
    assert_eq!(outline(&plan, 0)[..3], ["before istio 1.29", "before istio 1.29", "control plane cluster 1.35"]);
    let [blue, green] = [0, 1].map(|step| &plan.hops[0].steps[step]);
    assert!(blue.summary.contains("in blue") && blue.fix.to_string().contains("to 1.28, then to 1.29"), "{blue:?}");
    assert!(green.summary.contains("in green") && !green.fix.to_string().contains("then"), "{green:?}");
}

#[test]
fn what_is_too_old_stays_so_past_the_table_and_the_newest_is_unknown() {
    let readiness = |release: &str| {
        let mut sample = Sample::new(Sample::healthy().snapshot.id.unwrap(), minor(35));
        sample.controller("kyverno", &format!("registry.example/kyverno/kyverno:{release}"));
        sample.plan(36).readiness
    };
    assert_eq!([readiness("v1.13.0"), readiness("v1.19.0")], [Readiness::NotReady, Readiness::Unknown]);
}

#[test]
fn a_tested_range_is_a_note() {
    let plan = plan_with(&[("gitops", "argoproj/argocd:v3.2.0"), ("scaling", "kedacore/keda@sha256:0a")], 35);
    assert_eq!(plan.readiness, Readiness::Ready);
    assert!(plan.hops[0].notes[0].starts_with("argo-cd 3.2 is tested on no minor after 1.34, and 3.3 on 1.35."));
}

#[test]
fn an_autoscaler_that_is_far_behind_moves_first() {
    let plan = plan_with(&[("scaling", "cluster-autoscaler:v1.31.0")], 35);
    assert_eq!(outline(&plan, 0)[0], "before cluster-autoscaler 1.34");
}

#[test]
fn every_hop_warns_that_karpenter_will_replace_the_nodes_of_an_alias() {
    let warned = |image: &str| {
        let mut sample = Sample::healthy();
        sample.karpenter("v1.34.0").snapshot.node_classes.data[0].images = vec![image.into()];
        let warns = |hop: &&super::Hop| {
            hop.notes[0].contains("replace every node")
                && hop.steps.iter().any(|it| it.fix.to_string().starts_with("Caution"))
        };
        sample.plan(36).hops.iter().filter(warns).count()
    };
    assert_eq!(["al2023@latest", "al2023@v20260818", "ami-0a1b"].map(warned), [2, 2, 0]);
}

#[test]
fn a_saved_catalogue_that_is_older_than_an_add_on_moves_nothing_back() {
    let mut sample = Sample::healthy();
    sample.version("coredns", "v1.19.0-eksbuild.2").snapshot.is_from_files = true;
    let plan = sample.plan(35);
    assert!(plan.hops[0].steps.iter().all(|step| step.subject != "coredns"));
    assert!(
        plan.readiness == Readiness::Unknown && plan.reservations.unknown[0].fix.contains("describe-addon-versions")
    );
}

#[test]
fn an_add_on_that_is_incompatible_already_moves_first_even_with_no_version_for_both_minors() {
    let mut sample = Sample::healthy();
    sample.version("coredns", "v1.9.0-eksbuild.2").offers("coredns", 35).versions =
        vec![offer("v2.0.0-eksbuild.1", true)];
    assert_eq!(outline(&sample.plan(35), 0)[0], "before coredns v1.12.0-eksbuild.2");
}

#[test]
fn no_two_values_in_a_plan_share_a_variable() {
    let mut sample = Sample::healthy();
    sample.unmanage("coredns").version("coredns", "v1.11.0").unmanage("kube-proxy");
    for name in ["a-b", "a_b"] {
        let group = sample.add_group(name, 34).group(name);
        (group.ami_type, group.launch_template_id) = (Some("CUSTOM".into()), Some("lt-0a".into()));
    }
    let fixes: Vec<_> = sample.plan(36).hops.iter().flat_map(|hop| &hop.steps).map(|it| it.fix.to_string()).collect();
    let variable = |fix: &String| Some(fix.split_once(":?}")?.0.rsplit_once("${")?.1.to_owned());
    let variables: Vec<_> = fixes.iter().filter_map(variable).collect();
    assert!(variables.len() >= 7, "{variables:?}");
    assert_eq!(variables.iter().collect::<std::collections::BTreeSet<_>>().len(), variables.len(), "{variables:?}");
}

#[test]
fn the_gate_does_not_wait_for_the_catalogue_of_a_driver_that_it_sees_run() {
    let mut sample = Sample::healthy();
    let image = "registry.example/aws-ebs-csi-driver:v1.50.0";
    sample.add_workload(crate::snapshot::WorkloadKind::Deployment, "kube-system", "ebs-csi-controller", image);
    assert_eq!(Completion::of(&sample.assess(), minor(34), &[]).state, CompletionState::Complete);
    assert_eq!(sample.plan(35).readiness, Readiness::Unknown);
}

#[test]
fn blockers_come_first() {
    let mut sample = Sample::healthy();
    sample.cluster().issues.push(issue("IamRoleNotFound"));
    sample.nodes(|node| node.os_image = "Amazon Linux 2".into()).offers("vpc-cni", 35).versions.clear();
    for (name, about) in [("Deprecated APIs", 35), ("Later APIs", 36), ("Kubelet version skew", 35)] {
        let (category, kubernetes_version) = ("UPGRADE_READINESS".into(), Some(minor(about)));
        let insight =
            Insight { name: name.into(), category, kubernetes_version, status: "ERROR".into(), ..Insight::default() };
        sample.snapshot.insights.data.push(insight);
    }
    let plan = sample.plan(36);
    assert_eq!(plan.readiness, Readiness::NotReady);
    assert_eq!(
        outline(&plan, 0)[..6],
        [
            "blocker cluster",
            "blocker nodegroup/web",
            "blocker deprecated-apis",
            "blocker kubelet-version-skew",
            "blocker vpc-cni",
            "control plane cluster 1.35"
        ]
    );
    assert_eq!(outline(&plan, 1)[0], "blocker later-apis");
}

#[test]
fn managed_groups_and_fargate_are_levelled_first_and_other_pools_may_trail() {
    let mut sample = Sample::healthy();
    sample.karpenter("v1.33.0");
    assert_eq!(sample.plan(35).readiness, Readiness::Ready);
    let plan = sample.add_group("old", 33).add_nodes("fargate", 1, "v1.33.0").plan(35);
    assert_eq!(plan.readiness, Readiness::NotReady);
    assert_eq!(outline(&plan, 0)[..2], ["before nodegroup/old 1.34", "before fargate 1.34"]);
}

#[test]
fn a_groups_failed_update_blocks_and_the_control_planes_is_tried_again() {
    for (target, readiness) in [("nodegroup/web", Readiness::NotReady), ("cluster", Readiness::Ready)] {
        let mut sample = Sample::healthy();
        let yesterday = sample.hours_ago(24);
        sample.start_update(target.parse().unwrap(), None, yesterday).end_updates("Failed");
        assert_eq!(sample.plan(35).readiness, readiness);
    }
}

#[test]
fn later_steps_speak_of_the_group_that_replaces_one_on_amazon_linux_2() {
    let mut sample = Sample::healthy();
    sample.add_group("old", 31).group("old").ami_type = Some("AL2_x86_64".into());
    let plan = sample.plan(36);
    let steps: Vec<_> =
        plan.hops.iter().flat_map(|hop| &hop.steps).filter(|it| it.subject == "nodegroup/old").collect();
    assert_eq!(steps.iter().map(|step| step.phase).collect::<Vec<_>>(), [Phase::Blocker, Phase::After, Phase::After]);
    assert_eq!(
        steps[1].summary,
        "Move the group that replaces nodegroup/old from 1.34 to 1.35: AWS advises it before the next hop."
    );
    assert!(steps[1..].iter().all(|step| !step.fix.to_string().contains("--nodegroup-name old")));
}

#[test]
fn eks_that_is_known_through_kubernetes_alone_is_never_ready() {
    let mut sample = Sample::healthy();
    sample.outside_eks().snapshot.eks_hint = Some(Default::default());
    let plan = sample.plan(35);
    assert_eq!(plan.readiness, Readiness::Unknown);
    assert!(!plan.hops[0].steps[0].fix.to_string().contains("kubeadm"));
}

#[test]
fn missing_evidence_is_said_and_is_never_ready() {
    for source in
        [SourceName::Nodes, SourceName::Workloads, SourceName::Addons, SourceName::AddonCatalogue, SourceName::Insights]
    {
        let plan = Sample::healthy().fail(source, Cause::Denied).plan(35);
        assert_eq!(plan.readiness, Readiness::Unknown, "{source}");
        assert!(plan.unchecked.contains(&source), "{source}");
    }
}

#[test]
fn what_is_updating_or_has_drifted_blocks_the_plan_and_the_gate() {
    type Change = fn(&mut Sample);
    let changes: [(&str, Change); 4] = [
        ("nodegroup/web", |it| it.group("web").status = "UPDATING".into()),
        ("coredns", |it| it.addon("coredns").status = "UPDATING".into()),
        ("nodegroup/web", |it| _ = it.start_update("nodegroup/web".parse().unwrap(), None, it.now)),
        ("vpc-cni", |it| _ = it.image("vpc-cni", "registry.example/cni:v1.19.0")),
    ];
    for (subject, change) in changes {
        let mut sample = Sample::healthy();
        change(&mut sample);
        assert_eq!(outline(&sample.plan(35), 0)[0], format!("blocker {subject}"));
        assert_eq!(Completion::of(&sample.assess(), minor(34), &[]).remaining[0].subject, subject);
    }
}

#[test]
fn an_insight_that_could_not_tell_leaves_its_own_hop_unknown() {
    let readiness = |category: &str, about: u16| {
        let mut sample = Sample::healthy();
        let (category, kubernetes_version) = (category.into(), Some(minor(about)));
        let insight = Insight { category, kubernetes_version, status: "UNKNOWN".into(), ..Insight::default() };
        sample.snapshot.insights.data.push(insight);
        sample.plan(36).readiness
    };
    assert_eq!(readiness("UPGRADE_READINESS", 35), Readiness::Unknown);
    assert_eq!([readiness("UPGRADE_READINESS", 36), readiness("ROLLBACK_READINESS", 35)], [Readiness::Ready; 2]);
}

#[test]
fn only_the_user_accepts_an_unknown_and_the_verdict_shows_it() {
    let mut sample = Sample::healthy();
    sample.image("kube-proxy", "registry.example/kube-proxy@sha256:0a0a");
    let verdicts = |sample: &Sample| {
        let (plan, gate) = (sample.plan(35), Completion::of(&sample.assess(), minor(34), &[]));
        assert_eq!(plan.reservations, gate.reservations);
        (plan.readiness, gate.state, gate.reservations.explain())
    };
    let (readiness, state, said) = verdicts(&sample);
    assert_eq!((readiness, state), (Readiness::Unknown, CompletionState::Unknown));
    assert!(
        said.len() == 1 && said[0].contains("kube-proxy-skew kube-proxy") && said[0].contains("by a tag"),
        "{said:?}"
    );

    let (rule, until) = (Some("kube-proxy-skew".into()), sample.hours_ago(-1));
    sample.policy.silences.push(Silence { rule, subject: None, reason: "seen by hand".into(), until, by: None });
    sample.policy.rules.entry("addon-drift").or_default().enabled = Some(false);
    let waived = [
        "Waived: addon-drift (switched off in the config).",
        "Waived until 2030-01-15: kube-proxy-skew kube-proxy (seen by hand).",
    ];
    assert_eq!(verdicts(&sample), (Readiness::Ready, CompletionState::Complete, waived.map(String::from).into()));
}

#[test]
fn no_silence_makes_up_for_a_stale_snapshot_or_an_undescribed_cluster() {
    let mut stale = Sample::healthy();
    let until = stale.hours_ago(-1);
    stale.policy.silences.push(Silence { rule: None, subject: None, reason: "maintenance".into(), until, by: None });
    let mut undescribed = stale.clone();
    undescribed.fail(SourceName::Cluster, Cause::Denied);
    stale.snapshot.stale = Some("It is old.".into());
    for sample in [stale, undescribed] {
        assert_eq!([sample.plan(34).readiness, sample.plan(35).readiness], [Readiness::Unknown; 2]);
        assert_eq!(Completion::of(&sample.assess(), minor(34), &[]).state, CompletionState::Unknown);
    }
}

#[test]
fn the_gate_says_so_when_the_control_plane_is_past_its_minor() {
    let gate = Completion::of(&Sample::healthy().assess(), minor(33), &[]);
    assert_eq!(gate.describe(), "is not complete: the control plane is past it, on 1.34");
}

#[test]
fn targets_that_need_no_plan_or_have_none() {
    assert_eq!(Sample::healthy().plan(34).readiness, Readiness::Arrived);
    assert_eq!(Sample::healthy().plan(340).readiness, Readiness::NotReady);
    let beyond_the_catalogue = Sample::healthy().plan(41);
    assert_eq!(beyond_the_catalogue.hops.len(), 5);
    assert_eq!(outline(&beyond_the_catalogue, 4), ["blocker cluster"]);
}

/// The skew policy as upstream words it, apart from the code under test.
fn is_supported(component: Minor, server: Minor) -> bool {
    (0..=if component < minor(25) { 2 } else { 3 }).contains(&component.behind(server).unwrap())
}

fn minor_of(version: &str) -> Minor {
    Minor::leading(version).unwrap()
}

prop_compose! {
    /// Any cluster that starts inside the skew policy and the catalogue, with builds taken out of that catalogue at random.
    fn cluster()(server in 25..34u16, hops in 1..5u16, lags in prop::collection::vec(0..4u16, 6), holes: u64, managed: [bool; 3]) -> (Sample, u16) {
        let mut sample = Sample::healthy();
        let trailing = |lag: u16| (server - lag..=server).find(|it| is_supported(minor(*it), minor(server))).unwrap();
        sample.without_compute().cluster().version = Some(minor(server));
        sample.add_group("web", trailing(lags[0]));
        sample.karpenter(&format!("v1.{}.0", trailing(lags[1])));
        sample.add_nodes("karpenter/spot", 1, &format!("v1.{}.0", trailing(lags[2])));
        sample.snapshot.controllers.data[0].containers[0].image = "registry.example/karpenter/controller:1.15.0".into();
        let releases = [("vpc-cni", server - 14 - lags[3]), ("coredns", server - 22 - lags[4] % 2), ("kube-proxy", trailing(lags[5]))];
        for ((addon, release), managed) in releases.into_iter().zip(managed) {
            sample.version(addon, &format!("v1.{release}.0-eksbuild.2"));
            if !managed {
                sample.unmanage(addon);
            }
            for on in server + 1..=server + hops {
                let mut bit = u32::from(on) * 7;
                sample.offers(addon, on).versions.retain(|offer| {
                    bit += 1;
                    offer.version.as_str().ends_with("10") || holes.rotate_right(bit) & 1 == 1
                });
            }
        }
        (sample, server + hops)
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_step_leaves_the_skew_policy_or_the_catalogue((sample, target) in cluster()) {
        let (plan, start) = (sample.plan(target), sample.assess());
        let mut server = start.version.unwrap();
        let mut addons: BTreeMap<_, _> = start.addons.iter().map(|it| (it.name.clone(), it.version.clone().unwrap())).collect();
        let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for pool in &start.pools {
            pools.insert(pool.name.to_string(), pool.versions.keys().map(|it| minor_of(it)).chain(pool.reported_version).collect());
        }
        for step in plan.hops.iter().flat_map(|hop| &hop.steps) {
            let to = step.to.as_deref().unwrap();
            if step.phase == Phase::ControlPlane {
                prop_assert_eq!(minor_of(to), server.next());
                server = server.next();
            } else if let Some(minors) = pools.get_mut(&step.subject) {
                *minors = vec![minor_of(to)];
            } else {
                let from = addons.insert(step.subject.clone(), AddonVersion::from(to)).unwrap();
                prop_assert!(from.compare(&to.into()).unwrap().is_lt(), "a downgrade: {:?}", step);
                if step.subject == "vpc-cni" && !step.fix.to_string().contains("project's own manifests") {
                    let mut stop = minor_of(from.as_str());
                    while stop < minor_of(to) {
                        stop = stop.next();
                        prop_assert!(step.fix.to_string().contains(&format!("v{stop}.")), "skips {}: {:?}", stop, step);
                    }
                }
            }
            for component in pools.values().flatten().copied().chain([minor_of(addons["kube-proxy"].as_str())]) {
                prop_assert!(is_supported(component, server), "{} on {} after {:?}", component, server, step);
            }
            for (name, version) in &addons {
                let mut listed = sample.snapshot.addon_catalogue.data[name][&server].versions.iter().map(|offer| &offer.version);
                let fits = match sample.snapshot.addons.data.contains_key(name) {
                    true => listed.any(|it| it == version),
                    false => listed.any(|it| it.release() <= version.release()),
                };
                prop_assert!(fits, "{} {} on {} after {:?}", name, version, server, step);
            }
        }
        prop_assert_eq!(server, minor(target));
        prop_assert!(pools.values().all(|minors| *minors == [server]));
        prop_assert_eq!(minor_of(addons["kube-proxy"].as_str()), server);
        prop_assert_eq!(plan.readiness == Readiness::Ready, plan.hops[0].steps[0].phase == Phase::ControlPlane);
    }
}

//! A fleet's upgrade by action, by team and by stage.

use eks_vigil_testbed::{Cluster, Eks, budget, deployment};
use serde_json::{Value, json};

use crate::check::{Folder, Ran};

const STAGES: &str = "[rollout]\ntarget = '1.36'\n[[rollout.stage]]\nname = 'dev'\nclusters.tags.env = 'dev'\n\
                      [[rollout.stage]]\nname = 'prod'\nclusters.tags.env = 'prod'\n";

/// It belongs to `platform`, and has a budget of `ledger`'s that Argo CD manages.
fn cluster(number: usize) -> Cluster {
    let cluster = Cluster::new(&format!("c{number}"))
        .tagged("team", "platform")
        .tagged("env", ["dev", "prod", "lab"][number % 3]);
    cluster.all_at(["1.33", "1.34"][number % 2]).with(|cluster| {
        let mut cart = budget("shop", &format!("cart-{number}"), 1);
        cart["metadata"]["annotations"] = json!({ "argocd.argoproj.io/tracking-id": "shop:policy/PodDisruptionBudget:shop/cart" });
        let shop = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "shop", "labels": { "team": "ledger" } } });
        cluster.objects = vec![cart, shop, deployment("karpenter", "karpenter", "registry.example/karpenter/controller:1.6.0")];
    })
}

fn fleet(size: usize) -> Folder {
    let folder = Folder::new();
    (0..size).for_each(|number| cluster(number).save(&folder.path(&format!("fleet/c{number}"))));
    folder.write("vigil.toml", STAGES);
    folder
}

fn plan(folder: &Folder, args: &[&str]) -> Ran {
    folder.run(&[&["fleet", "--config=vigil.toml", "--target-version=1.36"], args].concat())
}

#[test]
fn forty_clusters_fit_in_a_hundred_lines_and_a_controller_moves_once() {
    let folder = fleet(40);
    let page = plan(&folder, &["--summary"]).stdout;
    assert!(page.lines().count() <= 100, "{page}");
    for line in ["dev: 0 of 14", "in no stage: c11,", "drain-blocked pdb/shop/cart-39"] {
        assert!(page.contains(line), "{line}: {page}");
    }
    let report = plan(&folder, &["--format=json"]).report();
    let actions = report["summary"]["actions"].as_array().unwrap();
    let moves =
        actions.iter().filter(|it| it["subject"] == "karpenter").map(|it| it["clusters"].as_array().unwrap().len());
    assert_eq!((moves.sum::<usize>(), &actions[0]["subject"]), (40, &json!("karpenter")));
}

#[test]
fn a_team_gets_its_own_steps_and_the_place_to_make_them() {
    let folder = fleet(2);
    let report = plan(&folder, &["--team=ledger", "--format=json"]).report();
    let prod = &report["clusters"][1]["plan"];
    let steps: Vec<_> =
        prod["hops"].as_array().unwrap().iter().flat_map(|hop| hop["steps"].as_array().unwrap()).collect();
    assert_eq!(
        (steps.len(), &steps[0]["subject"], &prod["readiness"]),
        (1, &json!("pdb/shop/cart-1"), &json!("not-ready"))
    );
    assert!(steps[0]["fix"].as_str().unwrap().contains("The Argo CD Application shop manages it"));

    let csv = plan(&folder, &["--team=platform", "--format=csv"]).stdout;
    assert!(
        csv.contains(",plan,,,not-ready,") && csv.contains(",step,,stage/dev,") && !csv.contains("pdb/shop"),
        "{csv}"
    );
    assert!(plan(&folder, &["--team=ledgr"]).stderr.contains("belongs to ledgr"));
}

#[test]
fn a_cluster_that_is_scanned_by_name_waits_for_the_stages_before_it() {
    let (eks, folder) = (Eks::start((0..3).map(cluster)), fleet(0));
    let config = format!("--config={}", folder.path("vigil.toml").display());
    let args = ["c1", "--no-kubernetes", "--target-version=1.35", &config];
    let report: Value =
        serde_json::from_slice(&crate::scan::scan_with_kubernetes(&eks, &args).output().unwrap().stdout).unwrap();
    assert_eq!(report["clusters"].as_array().unwrap().len(), 1);
    assert!(
        report["clusters"][0]["plan"]
            .to_string()
            .contains("Wait for the stage dev: the upgrade to 1.35 is not complete on c0."),
        "{report:#}"
    );
}

#[test]
fn a_stage_twice_or_a_target_that_is_no_minor_is_refused() {
    let folder = fleet(1);
    for (from, to, said) in [
        ("'prod'\nclusters", "'dev'\nclusters", "is defined twice"),
        ("'1.36'", "1.40", "not a minor"),
        ("1.36", "1.36.2", "not a minor"),
    ] {
        folder.write("vigil.toml", STAGES.replace(from, to));
        assert!(plan(&folder, &[]).stderr.contains(said), "{to}");
    }
}

//! No format and no exit code gives an all-clear on what was not read.

use eks_vigil_testbed::{Cluster, Eks, Fault, Update};
use serde_json::{Value, json};

use crate::check::{Folder, Ran};
use crate::scan::scan;

const FORMATS: [&str; 6] = ["table", "markdown", "html", "csv", "junit", "json"];

fn without_kubernetes() -> Folder {
    let folder = Folder::of(&Cluster::new("prod"));
    for name in ["nodes.json", "workloads.json"] {
        std::fs::remove_file(folder.path(name)).unwrap();
    }
    folder
}

#[test]
fn without_kubernetes_a_cluster_is_partly_checked_in_every_format() {
    let (whole, part) = (Folder::of(&Cluster::new("prod")), without_kubernetes());
    for format in FORMATS {
        let words = if format == "json" { "\"partly-checked\"" } else { "partly checked" };
        let [whole, part] = [&whole, &part].map(|folder| folder.run(&[".", "--format", format]));
        assert!(part.code == 0 && part.stdout.contains(words) && !part.stdout.contains("No open warning"), "{format}");
        assert!(!whole.stdout.contains(words), "{format}");
    }
}

#[test]
fn a_whole_saved_cluster_is_checked_and_strict_fails_one_that_lacks_its_budgets() {
    let folder = Folder::of(&Cluster::new("prod"));
    let strict = || {
        let ran = folder.run(&[".", "--format=json", "--strict"]);
        (ran.code, ran.report()["clusters"][0]["coverage"].take())
    };
    assert_eq!(strict(), (0, json!({ "state": "checked", "unread": [] })));
    std::fs::remove_file(folder.path("poddisruptionbudget.json")).unwrap();
    assert_eq!(strict(), (3, json!({ "state": "partly-checked", "unread": ["budgets", "pods"] })));
}

#[test]
fn a_strict_scan_reads_the_updates() {
    let eks = Eks::start([Cluster::new("prod")]);
    let ran = Ran::from(scan(&eks, &["--strict"]).output().unwrap());
    let unread = ran.report()["clusters"][0]["coverage"]["unread"].to_string();
    assert!(ran.code == 3 && unread.contains("nodes") && !unread.contains("updates"), "{unread}");
}

#[test]
fn a_plan_sees_a_groups_failed_update_and_fails_without_the_grant_for_that() {
    let failed =
        Update { status: "Failed".into(), node_group: Some("web".into()), ..Update::to_version("u-1", "1.34") };
    let eks = Eks::start([Cluster::new("prod").with(|cluster| cluster.updates.push(failed))]);
    let plan = || Ran::from(scan(&eks, &["--target-version", "1.35"]).output().unwrap()).report()["clusters"][0].take();
    assert_eq!(plan()["plan"]["hops"][0]["steps"][0]["subject"], "nodegroup/web");
    eks.inject(Fault::deny().action("ListUpdates"));
    assert_eq!(plan()["coverage"]["state"], "incomplete");
}

#[test]
fn the_headline_answers_for_the_plan() {
    let blocked = Cluster::new("prod").with(|cluster| cluster.status = "UPDATING".into());
    let render = |folder: &Folder, format| folder.run(&[".", "--target-version=1.35", "--format", format]).stdout;
    let (blocked, unknown) = (Folder::of(&blocked), without_kubernetes());
    assert!(render(&blocked, "markdown").contains("**1 of 1 cluster is not ready for 1.35.**"));
    assert!(render(&blocked, "html").contains(r#"<td class="answer">"#));
    assert!(render(&blocked, "table").lines().next().unwrap().ends_with("[not ready for the next hop]"));
    assert!(render(&unknown, "markdown").contains("**Readiness for 1.35 is unknown"));
}

#[test]
fn a_scan_reads_the_updates_of_what_trails_and_of_nothing_else() {
    let failed =
        Update { status: "Failed".into(), node_group: Some("web".into()), ..Update::to_version("u-1", "1.34") };
    let behind = |cluster: &mut Cluster| (cluster.pool("web").version, cluster.updates) = ("1.33".into(), vec![failed]);
    let eks = Eks::start([Cluster::new("behind").with(behind), Cluster::new("healthy")]);
    let report = Ran::from(scan(&eks, &[]).output().unwrap()).report();
    let outcomes = |position: usize| {
        let results = report["clusters"][position]["results"].as_array().unwrap().iter();
        Vec::from_iter(results.filter(|it| it["rule"] == "update-failed").map(|it| it["outcome"].as_str().unwrap()))
    };
    assert_eq!((outcomes(0), outcomes(1), &report["notes"]), (vec!["fail"], vec!["not-applicable"], &Value::Null));
    let listings = Vec::from_iter(eks.calls().into_iter().filter(|call| call.action == "ListUpdates"));
    assert!(listings.len() == 1 && listings[0].target.contains("nodegroupName=web"), "{listings:?}");
}

#[test]
fn a_skipped_source_is_not_asked_for_and_has_not_failed() {
    let (eks, folder) =
        (Eks::start([Cluster::new("prod").with(|it| it.pool("web").version = "1.33".into())]), Folder::new());
    for (source, action) in [
        ("addons", "ListAddons"),
        ("nodegroups", "ListNodegroups"),
        ("insights", "ListInsights"),
        ("updates", "ListUpdates"),
        ("subnets", "DescribeSubnets"),
        ("addon-catalogue", "DescribeAddonVersions"),
    ] {
        folder.write("vigil.toml", format!("[[override]]\nskip_sources = ['{source}']"));
        let ran =
            Ran::from(scan(&eks, &["--updates"]).arg("--config").arg(folder.path("vigil.toml")).output().unwrap());
        let coverage = ran.report()["clusters"][0]["coverage"].take();
        assert!(
            ran.code == 0 && coverage["unread"].as_array().unwrap().contains(&json!(source)),
            "{source}: {coverage}"
        );
        assert!(eks.take_calls().iter().all(|call| call.action != action), "{source}");
    }
}

#[test]
fn a_source_that_a_scan_left_out_for_its_rule_is_missed_by_a_check_with_the_rule_on() {
    let (eks, folder) = (Eks::start([Cluster::new("prod")]), Folder::new());
    folder.write("off.toml", "[[override]]\nrules.subnet-full.enabled = false");
    let mut save = scan(&eks, &["--config=off.toml", "--save=saved"]);
    assert!(save.current_dir(folder.path("")).output().unwrap().status.success());
    let unread = folder.run(&["saved", "--format=json"]).report()["clusters"][0]["coverage"]["unread"].take();
    assert!(unread.as_array().unwrap().contains(&json!("subnets")), "{unread}");
}

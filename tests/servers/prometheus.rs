//! `--format prometheus`, against Prometheus's own checker.

use std::fs;

use eks_vigil_testbed::{Cluster, clean_command, tool};

#[test]
fn promtool_takes_it_and_a_failed_source_gives_no_zero() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    Cluster::new("good")
        .tagged("team", "a\"} 1\n\\")
        .with(|it| it.addon("coredns").managed = false)
        .save(&path("in/good"));
    Cluster::new("blind").save(&path("in/blind"));
    fs::write(path("in/blind/nodes.json"), "Error from server (Forbidden): nodes is forbidden").unwrap();
    fs::write(path("vigil.toml"), "[rollout]\ntarget = '1.35'\n[[rollout.stage]]\nname = 'all'").unwrap();
    let args =
        ["check", "in", "--config=vigil.toml", "--target-version=1.35", "--format=prometheus", "--output=metrics"];
    clean_command(env!("CARGO_BIN_EXE_eks-vigil")).current_dir(&folder).args(args).status().unwrap();

    let checked = clean_command(tool("promtool"))
        .args(["check", "metrics"])
        .stdin(fs::File::open(path("metrics")).unwrap())
        .output()
        .unwrap();
    assert!(checked.status.success(), "{checked:?}");
    let metrics = fs::read_to_string(path("metrics")).unwrap();
    let values = |name: &str, cluster: &str| {
        let start = format!("eks_vigil_{name}{{cluster=\"{cluster}\"");
        metrics
            .lines()
            .filter(|line| line.starts_with(&start))
            .map(|line| line.rsplit(' ').next().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [values("findings", "good"), values("node_skew", "good")],
        [vec!["0", "0", "1"], vec!["0"]],
        "{metrics}"
    );
    assert_eq!(values("forced_upgrade_daysleft", "good").len(), 1);
    assert!(metrics.lines().all(|line| !(line.contains("\"blind\"") && line.ends_with(" 0"))), "{metrics}");
    assert_eq!(values("failed_sources", "blind"), ["1"]);
}

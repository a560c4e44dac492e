//! The Markdown, CSV, JUnit and HTML reports. tests/servers/browser.rs opens the HTML in a browser.

use std::collections::BTreeMap;

use eks_vigil_testbed::Cluster;
use serde_json::json;

use crate::check::{Folder, drifted};

const HOSTILE: &str = "=1+1;@SUM(A1)|<script>alert(1)</script>](http://x)```\"&]]>\u{1b}[2J\u{ffff}\n# h";

const CONFIG: &str = r#"
[[silence]]
rule = "node-os-unsupported"
reason = "Rebuilt on Friday"
until = 2026-03-07T00:00:00Z
"#;

/// Failures, a silenced one, a failed source, a note and an error.
fn eventful() -> Folder {
    let folder = Folder::of(&drifted("prod"));
    folder.write("list-insights.json", "{\"insights\": [").write("empty.json", "").write(".config", CONFIG);
    folder
}

fn render(folder: &Folder, format: &str, more: &[&str]) -> String {
    let ran = folder.run(&[&[".", "--format", format, "--config", ".config"], more].concat());
    assert!([1, 3].contains(&ran.code), "{}", ran.stderr);
    ran.stdout
}

/// Text from outside in a cluster's name, a tag, a pool, an add-on, a message and a file's name.
fn hostile() -> Folder {
    let cluster = drifted("prod").tagged(HOSTILE, HOSTILE).with(|cluster| {
        cluster.patch = json!({ "arn": null, "name": HOSTILE, "health": { "issues": [{ "message": HOSTILE }] } });
        cluster.pool("spot").labels.insert("karpenter.sh/nodepool".into(), HOSTILE.into());
    });
    let folder = Folder::new();
    folder.write("a", cluster.describe().to_string()).write("b", json!(cluster.nodes()).to_string());
    folder.write("c", json!({ "addons": [HOSTILE] }).to_string()).write("<script>.json", "").write(".config", "");
    folder
}

fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn every_format_shows_failures_silences_failed_sources_errors_and_notes() {
    let folder = eventful();
    for format in ["markdown", "csv", "junit", "html"] {
        let report = render(&folder, format, &[]);
        for words in [
            "karpenter/spot",
            "create-addon",
            "Rebuilt on Friday",
            "is cut off",
            "empty.json is empty",
            "daemonsets.txt",
        ] {
            assert!(report.contains(words), "{format} lacks {words}");
        }
    }
}

#[test]
fn the_plan_is_in_markdown_and_html_and_its_readiness_in_junit() {
    let folder = eventful();
    for format in ["markdown", "html"] {
        let report = render(&folder, format, &["--target-version", "1.32"]);
        assert!(report.contains("Upgrade plan to 1.32: not ready") && report.contains("1.31 to 1.32"), "{format}");
    }
    let junit = render(&folder, "junit", &["--target-version", "1.32"]);
    assert!(junit.contains("name=\"upgrade-plan 1.32\" time=\"0\">\n      <failure type=\"not-ready\""));
}

#[test]
fn output_writes_to_the_file_what_stdout_would_get() {
    let folder = eventful();
    for format in ["csv", "html"] {
        assert_eq!(render(&folder, format, &["--output", ".report"]), "");
        assert_eq!(std::fs::read_to_string(folder.path(".report")).unwrap(), render(&folder, format, &[]));
    }
}

#[test]
fn csv_has_a_row_for_each_result_of_the_json_report() {
    let folder = eventful();
    let csv = render(&folder, "csv", &[]);
    let header = "cluster,account,region,version,type,rule,subject,outcome,severity,silenced_until,silence_reason,message,fix,team,days_to_forced_upgrade,stage,hop,phase,to";
    assert_eq!(csv.lines().next(), Some(header));
    let report: serde_json::Value = serde_json::from_str(&render(&folder, "json", &[])).unwrap();
    let results = report["clusters"][0]["results"].as_array().unwrap();
    let rows: Vec<_> = rows(&csv).into_iter().filter(|row| row["type"] == "result").collect();
    assert_eq!(rows.len(), results.len());
    for (row, result) in rows.iter().zip(results) {
        for column in ["rule", "subject", "outcome", "severity", "message", "fix"] {
            assert_eq!(row[column], result[column].as_str().unwrap_or_default());
        }
        assert_eq!(row["silenced_until"], result["silenced"]["until"].as_str().unwrap_or_default());
    }
}

#[test]
fn junit_fails_only_what_is_not_silenced_and_its_counts_are_right() {
    let junit = render(&eventful(), "junit", &[]);
    let count = |element: &str| junit.matches(&format!("<{element} ")).count();
    assert_eq!((count("failure"), count("error")), (3, 2));
    assert!(junit.contains(&format!(
        "<testsuites name=\"eks-vigil\" tests=\"{}\" failures=\"3\" errors=\"2\"",
        count("testcase")
    )));
    assert!(junit.contains("<skipped message=\"Silenced until 2026-03-07"));
}

#[test]
fn a_cluster_that_was_barely_read_does_not_look_healthy() {
    let folder = Folder::of(&Cluster::new("prod"));
    let markdown = |path| folder.run(&[path, "--format", "markdown"]).stdout;
    assert!(markdown(".").contains("**No open warning or critical finding in 1 cluster.**"));
    assert!(markdown("describe-cluster.json").contains("**1 of 1 cluster is only partly checked.**"));
}

#[test]
fn no_csv_cell_starts_a_formula_whichever_the_separator() {
    let rows = rows(&render(&hostile(), "csv", &[]));
    assert!(rows.iter().any(|row| row["cluster"].starts_with("'=1+1;'@SUM(A1)|")));
    for part in rows.iter().flat_map(BTreeMap::values).flat_map(|cell| cell.split([';', '\n'])) {
        assert!(!part.trim_start().starts_with(['=', '+', '-', '@']) && !part.contains('\u{1b}'), "{part}");
    }
}

#[test]
fn hostile_text_makes_no_markdown() {
    let markdown = render(&hostile(), "markdown", &[]);
    let mut fence: Option<&str> = None;
    for line in markdown.lines() {
        match fence {
            Some(open) if line == open => fence = None,
            Some(open) => assert!(!line.contains(open), "{line}"),
            None if line.starts_with("```") => fence = line.strip_suffix("sh"),
            None => assert!(
                !["<script>", "](http:", "\u{1b}"].iter().any(|it| line.contains(it)) && line != "# h",
                "{line}"
            ),
        }
    }
    assert!(fence.is_none() && markdown.contains("````sh\n"));
    let cells = |line: &str| line.replace("\\|", "").matches('|').count();
    assert_eq!(markdown.lines().filter(|line| line.starts_with('|')).map(cells).collect::<Vec<_>>(), [10, 10, 10]);
}

#[test]
fn hostile_text_makes_no_element() {
    let folder = hostile();
    for (format, own_scripts) in [("html", 1), ("junit", 0)] {
        let report = render(&folder, format, &[]);
        assert_eq!(report.matches("<script").count(), own_scripts);
        assert!(report.contains("&#60;script&#62;alert(1)") && !report.contains("]]>") && !report.contains('\u{1b}'));
    }
    assert!(!render(&folder, "junit", &[]).contains('\u{ffff}'));
}

//! The operator's commands, against the table and the topics that the functions use.

use eks_vigil_testbed::{Cluster, Eks, Installation, events};
use serde_json::{Value, json};

use crate::watched::*;

/// Returns stdout and stderr.
#[track_caller]
fn run(installation: &Installation, arguments: &str, exit_code: i32) -> String {
    let output = installation.command("eks-vigil").args(arguments.split(' ')).output().unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn finding(installation: &Installation) -> Value {
    let status: Value = serde_json::from_str(&run(installation, "status prod --format=json", 0)).unwrap();
    status["clusters"][0]["findings"][0].clone()
}

#[test]
fn a_silence_holds_an_alert_back_until_it_is_ended() {
    let eks = Eks::start([Cluster::new("prod"), Cluster::new("staging")]);
    let installation = install_without_kubernetes(&eks, "");
    installation.handle(&events::sweep());
    let overview = run(&installation, "status", 0);
    assert!(overview.contains("prod") && overview.contains("staging"), "{overview}");

    run(&installation, "silence prod node-skew --for=4h --reason=rolling", 0);
    eks.change("prod", fall_four_minors_behind);
    installation.handle(&events::sweep());
    silent(installation.take_alerts());
    let held = finding(&installation);
    assert_eq!([&held["rule"], &held["silenced"]["reason"]], ["node-skew", "rolling"]);
    assert_eq!(held["announced"], json!([]));
    assert!(run(&installation, "status prod", 0).contains("rolling"));

    run(&installation, "unsilence prod", 0);
    assert_eq!(installation.handle(&events::tick()), 1);
    only(installation.take_alerts(), "alert", "critical");
    assert_eq!(finding(&installation)["announced"][0]["route"], "default");
}

#[test]
fn a_silence_written_during_a_check_is_not_overwritten() {
    let eks = Eks::start([Cluster::new("prod")]);
    let mut installation = install_without_kubernetes(&eks, "");
    // The command asks STS who it is, which must not be held too.
    installation.environment.push(("AWS_ENDPOINT_URL_STS", installation.moto.url()));
    installation.handle(&events::sweep());
    eks.change("prod", fall_four_minors_behind);
    let (job, mut check) = (queue_job(&installation), installation.start_check().unwrap());

    // Once it calls EKS, the check has read the state. Its later calls stay held while the operator writes.
    eks.hold_answers();
    check.begin(&job.event);
    eks.release_wave(1);
    run(&installation, "silence prod --for=1h --reason=known", 0);
    eks.stop_holding();

    assert_eq!(check.finish(), Ok(json!({ "batchItemFailures": [] })));
    silent(installation.take_alerts());
    assert_eq!(finding(&installation)["silenced"]["reason"], "known");
}

#[test]
fn a_misspelt_cluster_or_table_is_named_and_nothing_is_written() {
    let eks = Eks::start([Cluster::new("prod")]);
    let installation = install_without_kubernetes(&eks, "");
    installation.handle(&events::sweep());
    let before = installation.moto.items();

    for (arguments, named) in [
        ("status prood", "prood"),
        ("silence prood --for=1h --reason=typo", "prood"),
        ("unsilence prod", "no such silence"),
        ("status --table=absent", "ResourceNotFound"),
    ] {
        let said = run(&installation, arguments, 2);
        assert!(said.contains(named), "{arguments}: {said}");
    }
    assert_eq!(installation.moto.items(), before);
}

#[test]
fn test_alert_reaches_each_route_in_its_format_and_names_one_that_fails() {
    let eks = Eks::start([]);
    let mut installation = install(&eks);
    let [chat, pager] = ["chat", "pager"].map(|name| installation.moto.create_topic(name));
    installation.configure(&format!(
        "[[route]]\nname = 'chat'\ntopic = '{}'\nformat = 'chatbot'\n\
         [[route]]\nname = 'pager'\ntopic = '{}'\nformat = 'json'\nmin_severity = 'critical'\n",
        chat.arn, pager.arn
    ));
    let body = |topic, severity| -> Value {
        serde_json::from_str(&only(installation.moto.take_messages(topic), "test", severity).body).unwrap()
    };

    run(&installation, "test-alert", 0);
    only(installation.take_alerts(), "test", "warning");
    assert_eq!(body(&chat, "warning")["source"], "custom");
    assert_eq!(body(&pager, "critical")["schema"], 1);

    installation.moto.delete_topic(&chat);
    let said = run(&installation, "test-alert", 3);
    assert!(said.lines().any(|line| line.starts_with("failed") && line.contains("chat")), "{said}");
    assert_eq!(body(&pager, "critical")["kind"], "test");
}

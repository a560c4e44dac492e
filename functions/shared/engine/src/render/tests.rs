use eks_vigil_core::Severity::{self, Critical, Warning};
use eks_vigil_core::alert::{Change, Content, Entry, LeftOut, Member, Note, Notice, Stage, Story, Upgrade};
use eks_vigil_core::fix::{Effect, Fix};
use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::*;
use crate::destinations::{Destination, Transport};

const FORMATS: [Format; 3] = [Format::Text, Format::Json, Format::Chatbot];

fn noon() -> Timestamp {
    "2026-09-01T12:00:00Z".parse().unwrap()
}

fn entry(rule: &str, subject: &str, severity: Severity, message: &str, fix: &str) -> Entry {
    Entry {
        leads: false,
        key: eks_vigil_core::text::digest(&[rule, subject], 12),
        rule: rule.into(),
        subject: subject.into(),
        severity,
        change: Change::Opened,
        since: "2026-08-25T09:30:00.123456789Z".parse().unwrap(),
        message: message.into(),
        fix: Fix::from(fix.to_owned()).steps().to_vec(),
        outage: (severity == Critical).then(|| "5d41402a".into()),
    }
}

fn skew() -> Entry {
    let fix = "Update the node group:\n  aws eks update-nodegroup-version --cluster-name prod --nodegroup-name web";
    entry("node-skew", "nodegroup/web", Critical, "3 nodes run 1.31, 4 minors behind the control plane.", fix)
}

fn unmanaged() -> Entry {
    let fix = "Save its manifest first:\n  kubectl -n kube-system get daemonset kube-proxy -o yaml > kube-proxy.yaml";
    let mut entry = entry("addon-not-managed", "kube-proxy", Warning, "kube-proxy is self-managed.", fix);
    entry.fix.iter_mut().for_each(|step| step.effect = Effect::Reads);
    entry
}

fn about(story: Story, name: &str, findings: Vec<Entry>) -> Message {
    let notice = Notice {
        version: "1.35".parse().ok(),
        team: Some("payments".into()),
        incident: Some("7f3a9c01".into()),
        open: findings.len(),
        findings,
        ..Notice::new(story, ClusterId::new("aws", "111122223333", "us-east-1", name).unwrap())
    };
    let content = Content::Notice(notice.into());
    Message { id: "0123abcd".into(), route: "default".into(), at: noon(), severity: Critical, content }
}

fn with(mut message: Message, change: impl FnOnce(&mut Notice)) -> Message {
    if let Content::Notice(notice) = &mut message.content {
        change(notice);
    }
    message
}

fn alert(findings: Vec<Entry>) -> Message {
    about(Story::Alert, "prod", findings)
}

fn closing(message: Message, change: Change) -> Message {
    let fixed = Entry { change, message: "3 nodes run 1.35.".into(), fix: Vec::new(), ..skew() };
    with(message, |notice| (notice.resolved, notice.closes) = (vec![fixed], vec!["5d41402a".into()]))
}

fn resolution(change: Change) -> Message {
    closing(about(Story::Resolved, "prod", Vec::new()), change)
}

fn group_of(members: impl Iterator<Item = Message>) -> Message {
    let members = members.map(|message| Member { notice: message.notice().unwrap().clone(), id: message.id });
    Message { severity: Warning, content: Content::Group(members.collect()), ..alert(Vec::new()) }
}

/// The bodies that a destination of this kind is sent, with this in its secret.
fn posts(kind: &str, secret: &str, message: &Message) -> Vec<Value> {
    let arn = "arn:aws:secretsmanager:us-east-1:111122223333:secret:made-up";
    let destination = serde_json::json!({ "kind": kind, "secret": arn, "service": "https://pager.example" });
    let destination: Destination = serde_json::from_value(destination).unwrap();
    let Transport::Posts(_, posts) = destination.kind().transport(message, "default") else { panic!("{kind}") };
    posts.iter().filter_map(|post| (post.fill)(secret)).map(|(_, body)| serde_json::from_str(&body).unwrap()).collect()
}

fn slack(message: &Message) -> Value {
    posts("slack", "https://chat.example", message).remove(0)
}

fn upgrade(stage: Stage, findings: Vec<Entry>, to_do: Vec<Entry>, blind: bool) -> Message {
    let note = |rule: &str, subjects: &str, message: &str| Note {
        rule: rule.into(),
        subjects: subjects.into(),
        message: message.into(),
    };
    let upgrade = Upgrade {
        stage,
        from: "1.34".parse().unwrap(),
        to: "1.35".parse().unwrap(),
        fine: vec![note("addon-incompatible", "coredns and vpc-cni", "coredns supports 1.35.")],
        to_do,
        unseen: blind
            .then(|| note("kube-proxy-skew", "kube-proxy", "The workloads could not be read."))
            .into_iter()
            .collect(),
    };
    about(Story::PostUpgrade(upgrade), "prod", findings)
}

fn json(message: &Message, format: Format) -> Value {
    serde_json::from_str(&render(message, format, "default").body).unwrap()
}

fn description(message: &Message) -> String {
    json(message, Format::Chatbot)["content"]["description"].as_str().unwrap().to_owned()
}

fn assert_within_limits(message: &Message) {
    for format in FORMATS {
        let Rendered { subject, body, attributes } = render(message, format, "default");
        assert!(subject.len() < 100 && subject.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{subject}");
        // As a queue receives it, inside SNS's envelope.
        assert!(serde_json::to_string(&body).unwrap().len() < 250_000);
        assert!(attributes.len() <= 10 && attributes.values().all(|value| !value.to_string().trim().is_empty()));
    }
    let slack = slack(message);
    let texts: Vec<_> =
        slack["blocks"].as_array().unwrap().iter().map(|block| block["text"]["text"].as_str().unwrap()).collect();
    let texts: Vec<_> = texts.into_iter().filter(|text| !text.ends_with("|Open in the AWS console>")).collect();
    assert!(texts.len() < 50 && texts[0].chars().count() <= 150);
    assert!(
        texts
            .iter()
            .all(|text| text.len() <= 3000 && text.matches("```").count() % 2 == 0 && !text.contains(['<', '>']))
    );
    assert!(posts("pagerduty", "key", message).iter().all(|event| event.to_string().len() < 500_000));
    let content = &json(message, Format::Chatbot)["content"];
    let length = |value: &Value| value.as_str().unwrap().chars().count();
    assert!(length(&content["description"]) <= 8000 && length(&content["title"]) <= 250);
    assert!(content["keywords"].as_array().unwrap().iter().all(|word| length(word) <= 75));
}

#[test]
fn each_kind_in_each_format() {
    let waiting = Entry { change: Change::NotAnnounced, ..unmanaged() };
    let complete = closing(upgrade(Stage::Complete, vec![], vec![], false), Change::Fixed);
    for (name, message) in [
        ("alert", alert(vec![skew(), unmanaged()])),
        ("resolved", resolution(Change::Fixed)),
        ("reminder", about(Story::Reminder, "prod", vec![Entry { change: Change::StillOpen, ..skew() }])),
        ("post_upgrade", upgrade(Stage::ControlPlane, vec![skew()], vec![waiting], true)),
        ("upgrade_complete", complete),
        ("test", Message::test("default", Warning, noon())),
    ] {
        let Rendered { subject, body, attributes } = render(&message, Format::Text, "default");
        let attributes: Vec<_> = attributes.iter().map(|(name, value)| format!("{name}={value}")).collect();
        insta::assert_snapshot!(format!("{name}_text"), format!("{}\n\n{subject}\n\n{body}", attributes.join(" ")));
        insta::assert_json_snapshot!(format!("{name}_json"), json(&message, Format::Json));
        insta::assert_json_snapshot!(format!("{name}_chatbot"), json(&message, Format::Chatbot));
    }
}

#[test]
fn the_manual_shows_what_is_sent() {
    let manual = include_str!("../../../../../docs/reference.md");
    let example = |language| manual.split(language).nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(example("```text\n"), render(&alert(vec![skew(), unmanaged()]), Format::Text, "default").body);
    assert_eq!(serde_json::from_str::<Value>(example("```json\n")).unwrap(), json(&alert(vec![skew()]), Format::Json));
}

#[test]
fn a_subject_never_claims_more_than_is_known() {
    let subject = |message: &Message| render(message, Format::Text, "default").subject;
    assert_eq!(
        subject(&resolution(Change::NoLongerChecked)),
        "[CLOSED] prod: no longer checked: node-skew nodegroup/web"
    );
    assert_eq!(subject(&resolution(Change::Eased)), "[CLOSED] prod: node-skew nodegroup/web");
    let blind = upgrade(Stage::ControlPlane, vec![], vec![], true);
    assert!(subject(&blind).ends_with("upgraded 1.34 to 1.35, not fully checked"));
    let back = Upgrade { to: "1.33".parse().unwrap(), ..blind.notice().unwrap().upgrade().unwrap().clone() };
    let blind = with(blind, |notice| notice.story = Story::PostUpgrade(back));
    assert!(subject(&blind).contains("rolled back 1.34 to 1.33"));
}

#[test]
fn two_thousand_findings_fit_with_the_critical_ones_first_and_the_rest_counted() {
    let finding = |n| {
        let message = format!("{n} {}", "says a good deal. ".repeat(12));
        entry(
            "node-skew",
            &format!("karpenter/pool-{n}"),
            if n >= 1700 { Critical } else { Warning },
            &message,
            &Fix::from(skew().fix).to_string(),
        )
    };
    let message = about(Story::Alert, &format!("start{}end", "x".repeat(92)), (0..2000).map(finding).collect());
    let message = with(message, |notice| notice.left_out = LeftOut { findings: 50, ..LeftOut::default() });
    assert_within_limits(&message);

    let Rendered { subject, body, .. } = render(&message, Format::Text, "default");
    assert!(
        subject.starts_with("[CRITICAL] startx")
            && subject.ends_with("xend: node-skew karpenter/pool-1700 (+2049 more)")
    );
    for body in [body, description(&message)] {
        let (critical, warning) = (body.matches("CRITICAL").count(), body.matches("WARNING").count());
        assert!(critical == 300 || warning == 0);
        let said = match 300 - critical {
            0 => format!("\n{} more left out.", 2050 - critical - warning),
            unsaid => format!("\n{} more left out, {unsaid} of them critical.", 2050 - critical),
        };
        for expected in [&said, "update-nodegroup-version", "eks-vigil scan arn:aws:eks:", "console.aws.amazon.com"] {
            assert!(body.contains(expected), "{expected}");
        }
    }
    let json = json(&message, Format::Json);
    assert_eq!(json["findings"].as_array().unwrap().len() as u64 + json["leftOut"]["findings"].as_u64().unwrap(), 2050);
    assert_eq!((&json["findings"][299]["severity"], &json["leftOut"]["critical"]), (&"critical".into(), &0.into()));
}

#[test]
fn a_thousand_resources_with_one_cause_read_as_one_entry() {
    let bucket = |n: usize, message| {
        let fix =
            format!("Look at its events:\n  kubectl describe bucket.s3.services.k8s.aws logs-{n} -n team-{}", n % 7);
        entry("ack-resource-failing", &format!("bucket.s3/team-{}/logs-{n}", n % 7), Warning, message, &fix)
    };
    let mut findings: Vec<_> = (0..1000).map(|n| bucket(n, "ACK.Recoverable: AccessDenied")).collect();
    findings.iter_mut().skip(20).for_each(|finding| finding.fix.clear());
    findings.push(bucket(1000, "ACK.Terminal: BucketAlreadyExists"));
    let message = Message { severity: Warning, ..alert(findings) };
    insta::assert_snapshot!(render(&message, Format::Text, "default").body);
    assert_eq!(json(&message, Format::Json)["findings"][1]["message"], "ACK.Terminal: BucketAlreadyExists");
}

#[test]
fn findings_with_different_fixes_stay_apart() {
    let addon = |n| entry("addon-drift", &format!("addon-{n}"), Warning, "It is old.", &format!("Move it to v{n}."));
    let body = render(&alert((0..5).map(addon).collect()), Format::Text, "default").body;
    assert_eq!(body.matches("Fix: Move it").count(), 5);
}

#[test]
fn a_command_too_long_for_chat_is_left_out_whole() {
    let long = Entry {
        fix: Fix::from(format!("Run:\n  aws eks create-addon {}", "x".repeat(9000))).steps().to_vec(),
        ..skew()
    };
    let body = description(&alert(vec![long, unmanaged()]));
    assert!(!body.contains("create-addon") && body.contains("This message is shortened"));
    assert!(body.contains("4 minors behind") && body.contains("> kube-proxy.yaml"));
}

#[test]
fn text_from_outside_stays_text() {
    let hostile = "<!channel> @here *a* _b_ ~c~ ```d``` [e](http://f) &lt; \x1b[2J\r\n# g\u{202e} AL2_x86";
    let finding =
        entry("cluster-health", hostile, Critical, hostile, "See <!here>.\n  echo '<!channel>'\n  echo '```'");
    let message = with(alert(vec![finding]), |notice| notice.team = Some(hostile.into()));
    assert_within_limits(&message);

    let chat = render(&message, Format::Chatbot, "default").body;
    for active in ["<", "@", "*a*", "_b_", "~", "`", "](", "&lt;", "# g", "\\u001b", "\\r", "\u{202e}"] {
        assert!(!chat.contains(active), "{active} in {chat}");
    }
    assert!(chat.contains("‹!channel›") && chat.contains("AL2_x86"));
    let Rendered { body, attributes, .. } = render(&message, Format::Text, "default");
    assert!(!(body + &attributes["team"].to_string()).contains(['\x1b', '\r', '\u{202e}']));
}

#[test]
fn a_group_names_every_cluster_and_gives_the_fix_once() {
    let member =
        |number| Message { severity: Warning, ..about(Story::Alert, &format!("cluster-{number}"), vec![unmanaged()]) };
    let message = group_of((0..250).map(member));
    assert_within_limits(&message);
    let Rendered { subject, body, attributes } = render(&message, Format::Text, "default");
    assert_eq!(subject, "[WARNING] 250 clusters: addon-not-managed kube-proxy");
    assert_eq!(Vec::from_iter(attributes.into_keys()), ["deployment", "id", "kind", "open", "severity", "team"]);
    for body in [body, description(&message), slack(&message).to_string(), json(&message, Format::Json).to_string()] {
        assert!((0..250).all(|number| body.contains(&format!("cluster-{number}"))));
        assert_eq!(body.matches("kube-proxy.yaml").count(), 1, "{body}");
    }
}

#[test]
fn slack_gets_a_link_that_can_be_clicked() {
    let link = "<https://us-east-1.console.aws.amazon.com/eks/home?region=us-east-1#/clusters/prod|Open in";
    assert!(slack(&alert(vec![skew()])).to_string().contains(link));
}

#[test]
fn pagerduty_is_paged_only_for_what_is_announced() {
    let events = |key, message: &Message| {
        let word = |event: &Value| event["event_action"].as_str().unwrap_or("change").to_owned();
        posts("pagerduty", key, message).iter().map(word).collect::<Vec<_>>()
    };
    assert_eq!(events("key", &alert(vec![skew()])), ["trigger"]);
    assert_eq!(events("key", &with(resolution(Change::Fixed), |notice| notice.closes.clear())), ["change"]);
    assert_eq!(events("key", &resolution(Change::Fixed)), ["resolve"]);
    assert_eq!(events("key", &upgrade(Stage::Complete, vec![], vec![], false)), ["change"]);
    let broken = upgrade(Stage::ControlPlane, vec![skew()], vec![], false);
    assert_eq!(events("key", &broken), ["trigger", "change"]);
    assert_eq!(events("R0made0up", &broken), ["trigger"]);
}

#[test]
fn an_outage_and_a_warning_in_one_alert_are_two_incidents() {
    let [outage, lesser] = posts("pagerduty", "key", &alert(vec![skew(), unmanaged()])).try_into().unwrap();
    let facts = |event: &Value| {
        [&event["dedup_key"], &event["payload"]["severity"], &event["payload"]["class"]].map(Value::clone)
    };
    assert_eq!(facts(&outage), ["5d41402a", "critical", "node-skew"]);
    assert_eq!(facts(&lesser), ["7f3a9c01", "warning", "addon-not-managed"]);
}

#[test]
fn a_blank_team_is_no_attribute() {
    let message = with(alert(vec![skew()]), |notice| notice.team = Some(" ".into()));
    assert!(!render(&message, Format::Text, "default").attributes.contains_key("team"));
}

#[test]
fn a_pager_is_told_to_resolve_only_when_nothing_is_open() {
    let action = |message: &Message| json(message, Format::Json)["pagerAction"].as_str().map(str::to_owned);
    assert_eq!(action(&resolution(Change::Fixed)).as_deref(), Some("resolve"));
    assert_eq!(action(&with(resolution(Change::Fixed), |notice| notice.open = 1)), None);
    assert_eq!(action(&upgrade(Stage::ControlPlane, vec![skew()], vec![], false)).as_deref(), Some("trigger"));
    assert_eq!(
        action(&with(upgrade(Stage::ControlPlane, vec![], vec![], false), |notice| notice.incident = None)),
        None
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn any_message_keeps_within_the_limits(
        name in "[a-z][a-z_-]{0,99}", text in "[a<*\"\\\\é😀\n ]{0,400}", repeats in 1..6_usize, count in 0..40_usize,
    ) {
        let long = text.repeat(repeats);
        let entries: Vec<_> = (0..count).map(|n| entry("rule", &text, Critical, &format!("{n}{long}"), &long)).collect();
        let message = with(upgrade(Stage::ControlPlane, entries.clone(), entries.clone(), true), |notice| {
            notice.cluster = ClusterId::new("aws", "111122223333", "ap-southeast-1", &name).unwrap();
            (notice.team, notice.resolved) = (Some(long), entries);
        });
        assert_within_limits(&message);
        assert_within_limits(&with(message, |notice| notice.story = Story::Resolved));
    }
}

//! Holds the infrastructure and the code together.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use eks_vigil_collect::{
    fleet,
    sources::{self, Fetch, Resource},
};
use eks_vigil_core::{
    access::Grant,
    snapshot::{Api, Provider},
};
use eks_vigil_engine::{config::Config, ports::MetricName};
use serde_json::Value;
use strum::IntoEnumIterator;

/// What Lambda, its VPC and encryption do with a function's role.
const PLATFORM_NEEDS: [&str; 14] = [
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
    "kms:Decrypt",
    "kms:GenerateDataKey",
    "logs:CreateLogStream",
    "logs:PutLogEvents",
    "sqs:DeleteMessage",
    "sqs:GetQueueAttributes",
    "sqs:ReceiveMessage",
    "sqs:SendMessage",
];

type Names = BTreeSet<String>;

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn text(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap()
}

fn json(relative: &str) -> Value {
    serde_json::from_str(&text(relative)).unwrap()
}

fn files(folder: &str) -> Vec<String> {
    let names = fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".json")).collect()
}

/// Every string under `value`, without the keys.
fn strings(value: &Value) -> Names {
    match value {
        Value::String(one) => [one.clone()].into(),
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Names::new(),
    }
}

#[test]
fn nothing_else_is_granted_but_what_the_platform_needs() {
    assert_eq!(strings(&json("infra/actions.json")["platform"]), PLATFORM_NEEDS.map(str::to_owned).into());
}

/// The code holds whatever the role is granted for Lambda's sake, and a Deny overrides what it is granted for its own.
#[test]
fn the_code_is_denied_every_ec2_write_and_nothing_that_it_calls() {
    let actions = json("infra/actions.json");
    let denied: Names =
        text("infra/iam.tf").split('"').filter(|it| it.starts_with("ec2:")).map(str::to_owned).collect();

    let mut writes = strings(&actions);
    writes.retain(|action| action.starts_with("ec2:") && !action.starts_with("ec2:Describe"));
    assert_eq!(denied, writes);
    assert!(denied.is_disjoint(&(&strings(&actions["code"]) | &actions_of_sources())), "{denied:?}");
}

#[test]
fn the_member_role_has_the_functions_reads_and_no_more() {
    let template: Value = serde_saphyr::from_str(&text("infra/member-account.yaml")).unwrap();
    let role = &template["Resources"]["MemberRole"]["Properties"];
    assert_eq!(role.get("ManagedPolicyArns"), None);
    let policies = role["Policies"].as_array().unwrap();
    let statements = policies.iter().flat_map(|policy| policy["PolicyDocument"]["Statement"].as_array().unwrap());
    let granted: Names = statements.flat_map(|statement| strings(&statement["Action"])).collect();

    let finding_clusters: Names = fleet::ACTIONS.map(str::to_owned).into();
    assert_eq!(
        granted,
        &(&actions_of_sources() | &finding_clusters)
            | &eks_vigil_collect::kubernetes::RELAY_ACTIONS.map(str::to_owned).into()
    );
    assert!(finding_clusters.is_subset(&strings(&json("infra/actions.json")["code"]["dispatch"])));
}

fn actions_of_sources() -> Names {
    sources::of_aws().flat_map(|(_, source)| source.calls).map(|call| call.action.to_owned()).collect()
}

#[test]
fn the_check_function_may_read_what_the_sources_declare_and_no_more() {
    let actions = json("infra/actions.json");
    let reading = actions["code"]["check"].as_object().unwrap().iter().filter(|(sid, _)| sid.starts_with("Read"));
    assert_eq!(reading.flat_map(|(_, actions)| strings(actions)).collect::<Names>(), actions_of_sources());
}

/// A source under the wrong API would have its refusals go to the alarm of the other.
#[test]
fn each_source_is_read_from_the_api_that_the_core_says() {
    assert!(sources::of_aws().all(|(source, _)| source.api(Provider::Eks) == Api::Eks));
    assert!(sources::of_kubernetes().all(|(source, _)| source.api(Provider::Eks) == Api::Kubernetes));
}

/// "list apps/daemonsets", with the object's name after it where a rule is for one object.
fn permissions_in(manifest: &str) -> Names {
    let mut permissions = Names::new();
    let roles = manifest.split("\n---\n").map(|document| serde_saphyr::from_str::<Value>(document).unwrap());
    for rule in roles.flat_map(|role| role["rules"].as_array().cloned().unwrap_or_default()) {
        let list = |key: &str| strings(&rule[key]);
        let names = if rule["resourceNames"].is_null() { [String::new()].into() } else { list("resourceNames") };
        for (verb, group) in
            list("verbs").iter().flat_map(|verb| list("apiGroups").into_iter().map(move |it| (verb, it)))
        {
            for resource in list("resources") {
                permissions
                    .extend(names.iter().map(|name| format!("{verb} {group}/{resource} {name}").trim().to_owned()));
            }
        }
    }
    permissions
}

#[test]
fn the_shipped_rbac_allows_what_the_sources_declare_and_no_more() {
    const ACK_GROUP: &str = "s3.services.k8s.aws";
    let mut needed = BTreeMap::<_, Names>::new();
    for (_, Resource { group, plural, fetch, grant, .. }) in sources::resources() {
        needed.entry(grant.clone()).or_default().extend(match fetch {
            Fetch::Discovery => Vec::new(),
            Fetch::List(_) | Fetch::ListShared(_) | Fetch::ListFew(_) | Fetch::ListIfServed | Fetch::ListBeside(..) => {
                vec![format!("list {group}/{plural}")]
            }
            Fetch::ListAckGroups => vec![format!("list {ACK_GROUP}/{plural}")],
            Fetch::TryGet(names) => names().iter().map(|name| format!("get {group}/{plural} {name}")).collect(),
        });
    }
    assert_eq!(needed.len(), fs::read_dir(path("infra/kubernetes")).unwrap().count(), "a file that no source needs");
    for (grant, needed) in needed {
        let manifest = match grant {
            Grant::Ack(_) => {
                String::from_utf8(Command::new(path(grant.file())).arg(ACK_GROUP).output().unwrap().stdout).unwrap()
            }
            Grant::Base | Grant::KubeVip | Grant::MetalLb => text(grant.file()),
        };
        assert_eq!(permissions_in(&manifest), needed, "{}", grant.file());
    }
}

/// As much of EventBridge's matching as the patterns use.
fn matches(pattern: &Value, field: Option<&Value>) -> bool {
    let allows = |choice: &Value| match (choice.get("prefix"), choice.get("exists")) {
        (Some(Value::String(prefix)), _) => field.and_then(Value::as_str).is_some_and(|text| text.starts_with(prefix)),
        (_, Some(Value::Bool(exists))) => field.is_some() == *exists,
        _ if choice.is_string() => field == Some(choice),
        _ => panic!("this test does not know the operator {choice}"),
    };
    match pattern {
        Value::Object(parts) => parts.iter().all(|(key, part)| matches(part, field.and_then(|field| field.get(key)))),
        choices => choices.as_array().unwrap().iter().any(allows),
    }
}

/// A sample's name starts with that of its pattern. No pattern may take the rest, such as `ignored-*`.
#[test]
fn each_pattern_takes_its_samples_and_no_others() {
    let samples = files("events");
    for pattern in files("infra/patterns") {
        let prefix = pattern.replace(".json", "-");
        let pattern = json(&format!("infra/patterns/{pattern}"));
        let taken: Vec<_> =
            samples.iter().filter(|name| matches(&pattern, Some(&json(&format!("events/{name}"))))).collect();
        let wanted: Vec<_> = samples.iter().filter(|name| name.starts_with(&prefix)).collect();
        assert!(!wanted.is_empty(), "events/ has no sample {prefix}*");
        assert_eq!(taken, wanted);
    }
}

/// The names in `metric = "A"`, `metric_name = "A"` and `metrics = ["A", "B"]`, but for SQS's own.
fn metrics_in(file: &str) -> Names {
    let source = text(file);
    let values = source.split("metric").filter_map(|after| {
        let value = after.trim_start_matches("_name").trim_start_matches('s').trim_start().strip_prefix("= ")?;
        value.lines().next().filter(|value| value.trim_start_matches('[').starts_with('"'))
    });
    let names = values.flat_map(|value| value.split('"').skip(1).step_by(2));
    names.filter(|name| !name.starts_with("Approximate")).map(str::to_owned).collect()
}

/// scripts/test-deployment also compares the dimensions, on what the running functions publish.
#[test]
fn the_dashboard_shows_every_published_metric_and_the_alarms_read_no_other() {
    let published: Names = MetricName::iter().map(|name| name.to_string()).collect();

    assert_eq!(metrics_in("infra/dashboard.tf"), published);
    let alarmed = metrics_in("infra/alarms.tf");
    assert!(alarmed.len() >= 5 && alarmed.is_subset(&published), "{alarmed:?}");
}

#[test]
fn the_examples_configs_are_valid() {
    let filled = [
        ("${jsonencode(exclude_accounts)}", r#"["999900001111"]"#),
        ("${jsonencode(regions)}", r#"["us-east-1","eu-west-1"]"#),
        ("${jsonencode(clusters)}", r#"["prod"]"#),
        ("${role_name}", "eks-vigil-member"),
        (r#"%{ if external_id != "" ~}"#, ""),
        ("${jsonencode(external_id)}", r#""blue""#),
        ("%{ endif ~}", ""),
        ("${production}", r#""env" = "prod*""#),
        ("${shadow}", "true"),
        ("${pager_topic}", "arn:aws:sns:us-east-1:111122223333:pager"),
    ];
    for file in ["single-account/vigil.toml", "organization/vigil.toml.tftpl", "private-endpoints/vigil.toml.tftpl"] {
        let template = text(&format!("infra/examples/{file}"));
        let config = filled.iter().fold(template, |config, (hole, value)| config.replace(hole, value));
        Config::parse(&config).unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}

#[test]
fn a_ci_role_may_read_every_source_and_change_nothing() {
    let declared = sources::of_aws().flat_map(|(_, aws)| aws.calls).map(|call| call.action);
    let to_reach = ["eks:ListClusters", "eks:DescribeAccessEntry", "lambda:InvokeFunction"];
    let policy = json("infra/ci-role-policy.json");
    let granted: Names = policy["Statement"].as_array().unwrap().iter().flat_map(|it| strings(&it["Action"])).collect();
    assert_eq!(granted, declared.chain(to_reach).map(str::to_owned).collect());
}

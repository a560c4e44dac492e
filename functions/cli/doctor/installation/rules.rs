//! Each EventBridge rule is enabled, leads to `dispatch`, and takes the sample events of its kind.

use eks_vigil_core::fix::Fix;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{APPLY, Installation, Step};

const STEP: &str = "rules";

macro_rules! samples {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../../events/", $name, ".json")))),*] };
}

/// Each with its name.
type Samples = &'static [(&'static str, &'static str)];

const PATTERNS: [(&str, Samples); 3] = [
    ("eks", samples!("eks-cluster-update-succeeded", "eks-managed-update-succeeded", "eks-addon-health-degraded")),
    ("cloudtrail", samples!("cloudtrail-update-cluster-version", "cloudtrail-update-nodegroup-version")),
    ("health", samples!("health-planned-lifecycle")),
];

pub(super) async fn test(installation: &Installation) -> Vec<Step> {
    let name = &installation.name;
    let mut rules: Vec<(_, _, Samples)> =
        ["sweep", "tick"].map(|it| (format!("{name}-{it}"), "default", &[][..])).into();
    for (pattern, samples) in PATTERNS {
        rules.push((format!("{name}-{pattern}"), "default", samples));
        rules.push((format!("{name}-forwarded-{pattern}"), name, samples));
    }
    let outcomes = join_all(rules.iter().map(|(rule, bus, samples)| test_rule(installation, rule, bus, samples))).await;
    let mut failed: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    failed.dedup();
    if failed.is_empty() {
        return vec![Step::ok(
            STEP,
            format!("all {} are enabled, lead to dispatch and match the sample events", rules.len()),
        )];
    }
    failed
}

async fn test_rule(installation: &Installation, rule: &str, bus: &str, samples: Samples) -> Result<(), Step> {
    let call = async |action: &str, request: Value| {
        let answer = installation.inspector.event_bridge(action, &request).await;
        answer.map_err(|error| installation.unanswered(STEP, &format!("events:{action}"), &error))
    };
    let require = |holds: bool, fault: &str| match holds {
        true => Ok(()),
        false => Err(Step::failed(STEP, format!("{rule} {fault}"), Fix::new(APPLY))),
    };
    let text = |value: &Value, key: &str| value.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();

    let described = call("DescribeRule", json!({ "Name": rule, "EventBusName": bus })).await?;
    require(text(&described, "State").starts_with("ENABLED"), "is disabled")?;
    let listed = call("ListTargetsByRule", json!({ "Rule": rule, "EventBusName": bus })).await?;
    let dispatch = format!(":function:{}", installation.function("dispatch"));
    let mut targets = listed.get("Targets").and_then(Value::as_array).into_iter().flatten();
    require(targets.any(|target| text(target, "Arn").ends_with(&dispatch)), "does not lead to dispatch")?;
    for (name, event) in samples {
        let tested =
            call("TestEventPattern", json!({ "EventPattern": text(&described, "EventPattern"), "Event": event }))
                .await?;
        require(tested.get("Result") == Some(&Value::Bool(true)), &format!("does not match the sample {name}"))?;
    }
    Ok(())
}

//! Each topic has a confirmed subscriber, and `check` can read each route's secret.

use eks_vigil_core::{fix::Fix, snapshot::Cause};
use eks_vigil_engine::destinations::Topic;
use eks_vigil_engine::probe::{RouteTarget, RoutesProbe};

use super::{Installation, Step, is_denial};

const TOPIC: &str = "subscribers";
const SECRET: &str = "secret";

pub(super) async fn test(installation: &Installation, probe: &RoutesProbe) -> Vec<Step> {
    let mut steps = Vec::new();
    for route in &probe.routes {
        let whose = format!("the route {}", route.name);
        steps.push(match &route.target {
            RouteTarget::Topic(arn) => topic(installation, &whose, arn).await,
            RouteTarget::Secret { error: None, .. } => Step::ok(SECRET, format!("{whose}: the function can read it")),
            RouteTarget::Secret { arn, error: Some(error) } => {
                Step::failed(SECRET, format!("{whose}: {error}"), mend_secret(arn, error))
            }
        });
    }
    let place = probe.alert_topic.rsplit_once(':').map_or("", |(place, _)| place);
    steps.push(topic(installation, "the alarms", &format!("{place}:{}-alarms", installation.name)).await);
    steps
}

fn mend_secret(arn: &str, error: &str) -> Fix {
    Fix::new(if is_denial(error) {
        format!(
            "Check that {arn} exists, with that suffix. Then run `terraform apply`, with it in route_secret_arns if you set \
             that, and any key of its own in route_key_arns."
        )
    } else {
        format!("Restore the secret {arn} with the key or the URL as its value, or give the route another and apply.")
    })
}

async fn topic(installation: &Installation, whose: &str, arn: &str) -> Step {
    let Ok(topic) = arn.parse::<Topic>() else {
        return Step::failed(TOPIC, format!("{whose}: {arn} is no topic"), Fix::default());
    };
    let is_elsewhere = arn.split(':').nth(4) != installation.caller.split(':').nth(4);
    match installation.inspector.subscriptions(&topic).await {
        Ok(all) if all.contains(&true) => {
            Step::ok(TOPIC, format!("{whose}: {} confirmed", all.iter().filter(|it| **it).count()))
        }
        Ok(all) if all.is_empty() => {
            let remedy =
                format!("Subscribe someone to {arn}. For the module's own topics, set alert_emails and alarm_emails.");
            Step::failed(TOPIC, format!("{whose}: nobody is subscribed"), Fix::new(remedy))
        }
        Ok(_) => {
            let remedy = Fix::new("Follow the link in the email from SNS, which may have gone to spam.");
            Step::failed(TOPIC, format!("{whose}: no subscription is confirmed"), remedy)
        }
        Err(error) if is_elsewhere && error.failure.cause == Cause::Denied => {
            let remedy = Fix::new("Ask its owner, or run `eks-vigil test-alert`.");
            Step::note(TOPIC, format!("{whose}: they cannot be listed, since {arn} is in another account"), remedy)
        }
        Err(error) => installation.unanswered(TOPIC, "sns:ListSubscriptionsByTopic", &error),
    }
}

//! The calls by which `doctor --installation` looks at what is deployed.

use std::time::Duration;

use aws_sdk_cloudwatch::primitives::DateTime;
use aws_sdk_cloudwatch::types::{Dimension, StateValue, Statistic};
use eks_vigil_aws::{Aws, AwsError, Service, SignedCall};
use eks_vigil_engine::{destinations::Topic, ports::MetricName};
use jiff::Timestamp;
use serde_json::Value;

use crate::cloudwatch::NAMESPACE;

const CALL_TIMEOUT: Duration = Duration::from_secs(6);
/// That of the slowest function.
const INVOKE_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Inspector(pub Aws);

pub struct Alarm {
    pub name: String,
    pub description: String,
    pub is_firing: bool,
    pub actions: Vec<String>,
}

impl Inspector {
    /// The inner error is the function's own.
    pub async fn invoke(&self, function: &str, payload: &Value) -> Result<Result<Value, String>, AwsError> {
        let (session, body) = (self.0.own_session(), payload.to_string());
        let answer = session.invoke(self.0.region(), function, None, body.as_bytes(), INVOKE_TIMEOUT).await?;
        let reply: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let error =
            reply.get("errorMessage").and_then(Value::as_str).unwrap_or("it ended without an answer").to_owned();
        Ok(if answer.headers.contains_key("x-amz-function-error") { Err(error) } else { Ok(reply) })
    }

    pub async fn event_bridge(&self, action: &str, request: &Value) -> Result<Value, AwsError> {
        let call = SignedCall {
            service: Service::EventBridge,
            region: self.0.region(),
            action,
            method: "POST",
            url: &format!("{}/", self.0.endpoint(Service::EventBridge, self.0.region())),
            headers: &[
                ("content-type", "application/x-amz-json-1.1"),
                ("x-amz-target", &format!("AWSEvents.{action}")),
            ],
            body: &request.to_string().into_bytes(),
            timeout: CALL_TIMEOUT,
        };
        Ok(serde_json::from_slice(&self.0.own_session().send_signed(&call).await?.body).unwrap_or_default())
    }

    pub async fn alarms(&self, prefix: &str) -> Result<Vec<Alarm>, AwsError> {
        let request = aws_sdk_cloudwatch::Client::new(self.0.sdk()).describe_alarms().alarm_name_prefix(prefix);
        let alarms = request.into_paginator().send().try_collect().await;
        let alarms = alarms.map_err(|error| AwsError::from_sdk("DescribeAlarms", &error))?;
        let alarms = alarms.into_iter().flat_map(|page| page.metric_alarms.unwrap_or_default()).map(|alarm| Alarm {
            is_firing: alarm.state_value == Some(StateValue::Alarm),
            name: alarm.alarm_name.unwrap_or_default(),
            description: alarm.alarm_description.unwrap_or_default(),
            actions: alarm.alarm_actions.unwrap_or_default(),
        });
        Ok(alarms.collect())
    }

    /// From the start of that minute on.
    pub async fn has_samples(&self, deployment: &str, metric: MetricName, since: Timestamp) -> Result<bool, AwsError> {
        let start = since.as_second() / 60 * 60;
        let request = aws_sdk_cloudwatch::Client::new(self.0.sdk())
            .get_metric_statistics()
            .namespace(NAMESPACE)
            .metric_name(metric.to_string())
            .dimensions(Dimension::builder().name("Deployment").value(deployment).build())
            .start_time(DateTime::from_secs(start))
            .end_time(DateTime::from_secs(start + 3600))
            .period(60)
            .statistics(Statistic::SampleCount);
        let answer = request.send().await.map_err(|error| AwsError::from_sdk("GetMetricStatistics", &error))?;
        Ok(!answer.datapoints().is_empty())
    }

    /// For each of its subscriptions, whether that is confirmed.
    pub async fn subscriptions(&self, topic: &Topic) -> Result<Vec<bool>, AwsError> {
        let there = self.0.sdk().to_builder().region(aws_config::Region::new(topic.region().to_owned())).build();
        let request = aws_sdk_sns::Client::new(&there).list_subscriptions_by_topic().topic_arn(topic.arn());
        let listed = request.into_paginator().items().send().try_collect().await;
        let listed = listed.map_err(|error| AwsError::from_sdk("ListSubscriptionsByTopic", &error))?;
        // Any other has a word such as PendingConfirmation there.
        Ok(listed.iter().map(|it| it.subscription_arn().is_some_and(|arn| arn.starts_with("arn:"))).collect())
    }
}

//! Publishes a message on an SNS topic.

use aws_config::{Region, SdkConfig};
use aws_sdk_sns::{Client, Config, error::SdkError, operation::publish::PublishError, types::MessageAttributeValue};
use eks_vigil_aws::AwsError;
use eks_vigil_engine::destinations::Topic;
use eks_vigil_engine::ports::{DeliveryError, PortError, Retry};
use eks_vigil_engine::render::{Attribute, Rendered};

const PUBLISH: &str = "sns:Publish";

#[derive(Clone, Debug)]
pub(super) struct Sns(Client);

impl Sns {
    pub(super) fn new(sdk: &SdkConfig) -> Self {
        Self(Client::new(sdk))
    }

    pub(super) async fn publish(&self, topic: &Topic, rendered: Rendered) -> Result<(), DeliveryError> {
        let mut request = self.0.publish().topic_arn(topic.arn()).subject(rendered.subject).message(rendered.body);
        for (name, attribute) in rendered.attributes {
            let data_type = if matches!(attribute, Attribute::Number(_)) { "Number" } else { "String" };
            let value = MessageAttributeValue::builder().data_type(data_type).string_value(attribute.to_string());
            let invalid = |error| DeliveryError { retry: Retry::Never, error: PortError::new(PUBLISH, error) };
            request = request.message_attributes(name, value.build().map_err(invalid)?);
        }
        // SNS takes a message only in its topic's own region.
        let there = Config::builder().region(Region::new(topic.region().to_owned()));
        let sent = request.customize().config_override(there).send().await;
        sent.map(drop).map_err(|error| DeliveryError { retry: retry(&error), error: PortError::new(PUBLISH, error) })
    }
}

fn retry(error: &SdkError<PublishError>) -> Retry {
    match error.as_service_error() {
        // SNS also calls a topic that it cannot use an invalid parameter.
        Some(refusal)
            if refusal.meta().message().is_some_and(|message| message.contains("Topic"))
                && !AwsError::from_sdk(PUBLISH, error).is_temporary() =>
        {
            Retry::AfterRepair
        }
        Some(PublishError::InvalidParameterException(_) | PublishError::InvalidParameterValueException(_)) => {
            Retry::Never
        }
        Some(PublishError::KmsThrottlingException(_)) => Retry::Soon,
        _ => {
            if AwsError::from_sdk(PUBLISH, error).is_temporary() {
                Retry::Soon
            } else {
                Retry::AfterRepair
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use aws_config::retry::RetryConfig;
    use eks_vigil_core::{Severity, alert::Message};
    use eks_vigil_engine::{config::Config, ports::MessagePublisher};
    use jiff::Timestamp;

    use super::*;
    use crate::{Destinations, scripted_aws::ScriptedAws};

    async fn publish(aws: &ScriptedAws) -> Result<(), DeliveryError> {
        let route = Config::default().routes(&"arn:aws:sns:eu-west-1:111122223333:alerts".parse().unwrap()).remove(0);
        let message = Message::test("default", Severity::Warning, Timestamp::UNIX_EPOCH);
        let sdk = aws.sdk().into_builder().retry_config(RetryConfig::disabled()).build();
        Destinations::new(&eks_vigil_aws::Aws::new(sdk, None).unwrap(), "default")
            .publish(&route.destination, &message)
            .await
    }

    #[tokio::test]
    async fn a_refusal_says_whether_to_retry() {
        for (status, code, expected) in [
            (500, "InternalError", Retry::Soon),
            (400, "Throttling", Retry::Soon),
            (400, "KMSThrottling", Retry::Soon),
            (403, "AuthorizationError", Retry::AfterRepair),
            (404, "NotFound", Retry::AfterRepair),
            (400, "KMSDisabled", Retry::AfterRepair),
            (400, "InvalidParameter", Retry::Never),
        ] {
            let body = format!("<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>");
            let aws = ScriptedAws::new(move |_, _| (status, body.clone()));
            assert_eq!(publish(&aws).await.unwrap_err().retry, expected, "{code}");
        }
    }

    #[tokio::test]
    async fn a_message_goes_to_the_region_of_its_topic_with_typed_attributes() {
        let aws = ScriptedAws::new(|_, _| (200, "<PublishResponse><PublishResult/></PublishResponse>".to_owned()));
        publish(&aws).await.unwrap();

        let request = aws.requests().remove(0);
        assert_eq!(request.uri, "https://sns.eu-west-1.amazonaws.com/");
        let form: BTreeMap<_, _> = url::form_urlencoded::parse(&request.body).into_owned().collect();
        let open = form.iter().find_map(|(key, value)| key.strip_suffix(".Name").filter(|_| value == "open")).unwrap();
        assert_eq!(form[&format!("{open}.Value.DataType")], "Number");
    }
}

//! The services that are called without an SDK, and where each is.

use aws_types::service_config::ServiceConfigKey;

use crate::{Aws, Partition};

/// Its text is the name in its host and its signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    Ec2,
    #[strum(to_string = "events")]
    EventBridge,
    Lambda,
    S3,
    SecretsManager,
}

impl Aws {
    /// By the settings that the SDK's own clients go by. It has no slash at its end.
    pub fn endpoint(&self, service: Service, region: &str) -> String {
        // As in `AWS_ENDPOINT_URL_SECRETS_MANAGER`.
        let id = if service == Service::SecretsManager { "Secrets Manager".to_owned() } else { format!("{service:?}") };
        let key = ServiceConfigKey::builder().service_id(&id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        let sdk = self.sdk();
        let configured = key.build().ok().and_then(|key| sdk.service_config()?.load_config(key));
        if let Some(url) = configured.as_deref().or(sdk.endpoint_url()) {
            return url.trim_end_matches('/').to_owned();
        }
        format!("https://{}", host(service, region, sdk.use_fips() == Some(true), sdk.use_dual_stack() == Some(true)))
    }
}

/// As each service's endpoint rules have it.
fn host(service: Service, region: &str, is_fips: bool, is_dual_stack: bool) -> String {
    let partition = Partition::of(region);
    let is_fips_anyway = partition.name == "aws-us-gov"
        && (service == Service::EventBridge || (service == Service::Ec2 && !is_dual_stack));
    let fips = if is_fips && !is_fips_anyway { "-fips" } else { "" };
    let is_dual_stack_anyway =
        service == Service::SecretsManager && ["aws", "aws-us-gov", "aws-cn"].contains(&partition.name);
    if is_dual_stack && service == Service::S3 {
        format!("s3{fips}.dualstack.{region}.{}", partition.dns_suffix)
    } else if is_dual_stack && !is_dual_stack_anyway {
        format!("{service}{fips}.{region}.{}", partition.dual_stack_suffix())
    } else {
        format!("{service}{fips}.{region}.{}", partition.dns_suffix)
    }
}

#[cfg(test)]
mod tests {
    use super::Service::*;

    /// The hosts are those that botocore's rules give.
    #[test]
    fn each_service_has_its_own_way_with_fips_and_dual_stack() {
        for (service, region, is_fips, is_dual_stack, expected) in [
            (S3, "us-east-2", false, true, "s3.dualstack.us-east-2.amazonaws.com"),
            (S3, "us-gov-west-1", true, true, "s3-fips.dualstack.us-gov-west-1.amazonaws.com"),
            (S3, "cn-north-1", false, true, "s3.dualstack.cn-north-1.amazonaws.com.cn"),
            (SecretsManager, "us-east-2", true, true, "secretsmanager-fips.us-east-2.amazonaws.com"),
            (SecretsManager, "eusc-de-east-1", false, true, "secretsmanager.eusc-de-east-1.api.amazonwebservices.eu"),
            (Ec2, "us-gov-west-1", true, false, "ec2.us-gov-west-1.amazonaws.com"),
            (Ec2, "us-gov-west-1", true, true, "ec2-fips.us-gov-west-1.api.aws"),
            (EventBridge, "us-gov-west-1", true, true, "events.us-gov-west-1.api.aws"),
            (Lambda, "cn-north-1", false, true, "lambda.cn-north-1.api.amazonwebservices.com.cn"),
            (Lambda, "us-east-2", false, false, "lambda.us-east-2.amazonaws.com"),
        ] {
            assert_eq!(super::host(service, region, is_fips, is_dual_stack), expected);
        }
    }
}

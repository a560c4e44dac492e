//! Requests that are signed and sent without a service's SDK.
//!
//! EC2's SDK takes 7 GB and a quarter of an hour to compile. Lambda's and S3's take minutes, for a few plain calls.

use aws_sigv4::http_request::{PayloadChecksumKind, PercentEncodingMode};
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorSettings};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::http::Headers;
use aws_smithy_types::body::SdkBody;
use aws_types::service_config::ServiceConfigKey;
use eks_vigil_core::snapshot::{Cause, Failure};
use http_body_util::{BodyExt, Limited};
use roxmltree::Document;
use serde_json::Value;
use tokio::time::timeout;

use super::{Aws, AwsError, CONNECT_TIMEOUT, Partition, Session, connector};

const LAMBDA: Service = Service { id: "Lambda", name: "lambda" };
const LARGEST_ANSWER: usize = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Service {
    /// As in `AWS_ENDPOINT_URL_EC2`, with spaces for underscores.
    pub id: &'static str,
    /// As in its host name and its signatures.
    pub name: &'static str,
}

pub struct SignedCall<'a> {
    pub service: Service,
    pub region: &'a str,
    /// For errors.
    pub action: &'a str,
    pub method: &'static str,
    pub url: &'a str,
    pub headers: &'a [(&'static str, &'a str)],
    pub body: &'a [u8],
    /// For each attempt.
    pub timeout: Duration,
}

pub struct Answer {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Aws {
    /// Sends a request as it is, over the same pool and proxy as the calls to AWS. It follows no redirect.
    pub async fn request(&self, action: &str, request: HttpRequest) -> Result<HttpResponse, AwsError> {
        let http = self.0.http.get_or_init(|| {
            let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
            connector(Some(settings), self.sdk().sleep_impl())
        });
        http.call(request).await.map_err(|error| AwsError::unsent(action, &error, error.is_timeout()))
    }

    async fn exchange(&self, action: &str, request: HttpRequest) -> Result<Answer, AwsError> {
        let answer = self.request(action, request).await?;
        let (status, headers) = (answer.status().as_u16(), answer.headers().clone());
        let body = match Limited::new(answer.into_body(), LARGEST_ANSWER).collect().await {
            Ok(body) => body.to_bytes().into(),
            Err(error) => return Err(AwsError::unsent(action, &*error, false)),
        };
        Ok(Answer { status, headers, body })
    }

    /// By the settings that the SDK's own clients go by. It has no slash at its end.
    pub fn endpoint(&self, service: Service, region: &str) -> String {
        let sdk = self.sdk();
        let key = ServiceConfigKey::builder().service_id(service.id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        let configured = key.build().ok().and_then(|key| sdk.service_config()?.load_config(key));
        if let Some(url) = configured.as_deref().or(sdk.endpoint_url()) {
            return url.trim_end_matches('/').to_owned();
        }
        format!(
            "https://{}",
            host(service.name, region, sdk.use_fips() == Some(true), sdk.use_dual_stack() == Some(true))
        )
    }
}

/// As each service's endpoint rules have it.
fn host(service: &str, region: &str, is_fips: bool, is_dual_stack: bool) -> String {
    let partition = Partition::of(region);
    // In GovCloud, the usual endpoint of these is their FIPS one.
    let has_no_other = partition.name == "aws-us-gov" && (service == "events" || (service == "ec2" && !is_dual_stack));
    let fips = if is_fips && !has_no_other { "-fips" } else { "" };
    let is_dual_stack_anyway = service == "secretsmanager" && ["aws", "aws-us-gov", "aws-cn"].contains(&partition.name);
    match service {
        "s3" if is_dual_stack => format!("s3{fips}.dualstack.{region}.{}", partition.dns_suffix),
        _ if is_dual_stack && !is_dual_stack_anyway => {
            format!("{service}{fips}.{region}.{}", partition.dual_stack_suffix())
        }
        _ => format!("{service}{fips}.{region}.{}", partition.dns_suffix),
    }
}

impl Session {
    /// Makes the call in its turn, and again after a throttle or a temporary failure.
    pub async fn send_signed(&self, call: &SignedCall<'_>) -> Result<Answer, AwsError> {
        let attempt = || async {
            timeout(call.timeout, self.attempt(call)).await.unwrap_or_else(|_| Err(AwsError::timeout(call.action)))
        };
        let place = format!("{} {}", call.service.name, call.region);
        self.aws.limiter(self.role(), &place).call(call.action, attempt).await
    }

    /// Waits for the function's answer. Without a `version`, Lambda runs the latest code.
    pub async fn invoke(
        &self,
        region: &str,
        function: &str,
        version: Option<u64>,
        body: &[u8],
        timeout: Duration,
    ) -> Result<Answer, AwsError> {
        let query = version.map(|version| format!("?Qualifier={version}")).unwrap_or_default();
        let url = &format!("{}/2015-03-31/functions/{function}/invocations{query}", self.aws.endpoint(LAMBDA, region));
        let (action, headers) = ("lambda:InvokeFunction", &[("content-type", "application/json")]);
        self.send_signed(&SignedCall { service: LAMBDA, region, action, method: "POST", url, headers, body, timeout })
            .await
    }

    async fn attempt(&self, call: &SignedCall<'_>) -> Result<Answer, AwsError> {
        let action = call.action;
        let unsigned = || Failure::new(Cause::Other, format!("{action}: the request could not be signed"));
        let request = self.signed(call).await?.ok_or_else(unsigned)?;
        let answer = self.aws.exchange(action, request).await?;
        if (200..300).contains(&answer.status) {
            return Ok(answer);
        }
        let (code, message) = answer.refusal();
        Err(AwsError::refused(action, answer.status, &code, &message))
    }

    /// The signer's errors are dropped, since they can quote what was being signed.
    async fn signed(&self, call: &SignedCall<'_>) -> Result<Option<HttpRequest>, Failure> {
        let identity = self.credentials().await?.into();
        let build = || {
            let params = SigningParams::builder().identity(&identity).region(call.region).name(call.service.name);
            let mut settings = SigningSettings::default();
            if call.service.name == "s3" {
                settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
                settings.percent_encoding_mode = PercentEncodingMode::Single;
            }
            let params = params.time(SystemTime::now()).settings(settings).build().ok()?;
            let headers = call.headers.iter().copied();
            let signable = SignableRequest::new(call.method, call.url, headers.clone(), SignableBody::Bytes(call.body));
            let (instructions, _) = sign(signable.ok()?, &params.into()).ok()?.into_parts();
            let request = http::Request::builder().method(call.method).uri(call.url);
            let request = headers.fold(request, |request, (name, value)| request.header(name, value));
            let mut request = request.body(SdkBody::from(call.body)).ok()?;
            instructions.apply_to_request_http1x(&mut request);
            request.try_into().ok()
        };
        Ok(build())
    }
}

impl Answer {
    /// The error's code and message, from XML or JSON.
    fn refusal(&self) -> (String, String) {
        let text = String::from_utf8_lossy(&self.body);
        let (xml, json) = (Document::parse(&text).ok(), serde_json::from_str::<Value>(&text).unwrap_or_default());
        let field = |name| {
            let element = xml.as_ref().and_then(|xml| xml.descendants().find(|node| node.has_tag_name(name))?.text());
            element.or_else(|| json.get(name)?.as_str())
        };
        let code = self.headers.get("x-amzn-errortype").or_else(|| field("Code")).or_else(|| field("__type"));
        let code = code.and_then(|code| code.split(':').next()?.rsplit('#').next());
        (
            code.unwrap_or_default().to_owned(),
            field("Message").or_else(|| field("message")).unwrap_or_default().to_owned(),
        )
    }
}

#[cfg(test)]
mod tests {
    /// The hosts are those that botocore's rules give.
    #[test]
    fn each_service_has_its_own_way_with_fips_and_dual_stack() {
        for (service, region, is_fips, is_dual_stack, expected) in [
            ("s3", "us-east-2", false, true, "s3.dualstack.us-east-2.amazonaws.com"),
            ("s3", "us-gov-west-1", true, true, "s3-fips.dualstack.us-gov-west-1.amazonaws.com"),
            ("s3", "cn-north-1", false, true, "s3.dualstack.cn-north-1.amazonaws.com.cn"),
            ("secretsmanager", "us-east-2", true, true, "secretsmanager-fips.us-east-2.amazonaws.com"),
            ("secretsmanager", "eusc-de-east-1", false, true, "secretsmanager.eusc-de-east-1.api.amazonwebservices.eu"),
            ("ec2", "us-gov-west-1", true, false, "ec2.us-gov-west-1.amazonaws.com"),
            ("ec2", "us-gov-west-1", true, true, "ec2-fips.us-gov-west-1.api.aws"),
            ("events", "us-gov-west-1", true, true, "events.us-gov-west-1.api.aws"),
            ("lambda", "cn-north-1", false, true, "lambda.cn-north-1.api.amazonwebservices.com.cn"),
            ("lambda", "us-east-2", false, false, "lambda.us-east-2.amazonaws.com"),
        ] {
            assert_eq!(super::host(service, region, is_fips, is_dual_stack), expected);
        }
    }
}

//! Requests that are signed and sent without a service's SDK.
//!
//! EC2's SDK takes 7 GB and a quarter of an hour to compile. Lambda's and S3's take minutes, for a few plain calls.

use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest};
use aws_sigv4::http_request::{SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::{client::orchestrator::HttpRequest, http::Headers};
use aws_smithy_types::body::SdkBody;
use eks_vigil_core::snapshot::{Cause, Failure};
use http_body_util::{BodyExt, Limited};
use roxmltree::Document;
use serde_json::Value;
use tokio::time::timeout;

use crate::{Aws, AwsError, Service, Session};

const LARGEST_ANSWER: usize = 64 << 20;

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

pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Aws {
    async fn exchange(&self, action: &str, request: HttpRequest) -> Result<Response, AwsError> {
        let answer = self.0.http.send(action, request).await?;
        let (status, headers) = (answer.status().as_u16(), answer.headers().clone());
        let body = match Limited::new(answer.into_body(), LARGEST_ANSWER).collect().await {
            Ok(body) => body.to_bytes().into(),
            Err(error) => return Err(AwsError::unsent(action, &*error, false)),
        };
        Ok(Response { status, headers, body })
    }
}

impl Session {
    /// Makes the call in its turn, and again after a throttle or a temporary failure.
    pub async fn send_signed(&self, call: &SignedCall<'_>) -> Result<Response, AwsError> {
        let attempt = || async {
            timeout(call.timeout, self.attempt(call)).await.unwrap_or_else(|_| Err(AwsError::timeout(call.action)))
        };
        let place = format!("{} {}", call.service, call.region);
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
    ) -> Result<Response, AwsError> {
        let query = version.map(|version| format!("?Qualifier={version}")).unwrap_or_default();
        let url = &format!(
            "{}/2015-03-31/functions/{function}/invocations{query}",
            self.aws.endpoint(Service::Lambda, region)
        );
        let (action, headers) = ("lambda:InvokeFunction", &[("content-type", "application/json")]);
        self.send_signed(&SignedCall {
            service: Service::Lambda,
            region,
            action,
            method: "POST",
            url,
            headers,
            body,
            timeout,
        })
        .await
    }

    async fn attempt(&self, call: &SignedCall<'_>) -> Result<Response, AwsError> {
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
            let params = SigningParams::builder().identity(&identity).region(call.region).name(call.service.into());
            let mut settings = SigningSettings::default();
            if call.service == Service::S3 {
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

impl Response {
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

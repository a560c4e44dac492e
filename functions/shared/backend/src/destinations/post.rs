//! Posts JSON to a service outside AWS.

use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use eks_vigil_aws::Http;
use eks_vigil_core::snapshot::Cause;
use eks_vigil_core::text::{error_chain, retry_after};
use eks_vigil_engine::destinations::{Post, Reply, parse_url};
use eks_vigil_engine::ports::{DeliveryError, Retry};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use tokio::time::timeout;

const TIMEOUT: Duration = Duration::from_secs(5);
/// The body only words a refusal. It is read after a success too, so that the connection can be used again.
const BODY_TIMEOUT: Duration = Duration::from_millis(500);
const LARGEST_BODY: usize = 64 << 10;

pub(super) async fn send_all(client: &Http, posts: &[Post], secret: String) -> Result<(), DeliveryError> {
    for post in posts {
        let Some((url, body)) = (post.fill)(&secret) else { continue };
        match send(client, post, &url, body).await {
            Err(error) if post.is_optional => {
                tracing::warn!(error = error_chain(&error), "a lesser part was not taken")
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn send(client: &Http, post: &Post, url: &str, body: String) -> Result<(), DeliveryError> {
    let wrong = |why| post.failure(Retry::AfterRepair, &format!("the secret is wrong: {why}"));
    let request = http::Request::post(parse_url(url).map_err(wrong)?);
    let request = request.header("content-type", "application/json").header("user-agent", "eks-vigil");
    let request = request.body(body.into()).ok().and_then(|request| HttpRequest::try_from(request).ok());
    let request = request.ok_or_else(|| wrong("its URL cannot be used"))?;
    let answer = match timeout(TIMEOUT, client.send("POST", request)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) if error.failure.cause == Cause::Tls => {
            return Err(post.failure(Retry::AfterRepair, "its certificate is not trusted"));
        }
        Ok(Err(_)) => return Err(post.failure(Retry::Soon, "it could not be reached")),
        Err(_) => return Err(post.failure(Retry::Soon, "no answer in time")),
    };
    let status = answer.status();
    let retry_after = answer.headers().get("retry-after").and_then(|value| retry_after(value, Timestamp::now()));
    let body = timeout(BODY_TIMEOUT, Limited::new(answer.into_body(), LARGEST_BODY).collect()).await;
    if status.is_success() {
        return Ok(());
    }
    let body = body.ok().and_then(Result::ok).map(|body| body.to_bytes()).unwrap_or_default();
    Err(post.refusal(&Reply {
        status: status.as_u16(),
        retry_after,
        body: String::from_utf8_lossy(&body).into_owned(),
    }))
}

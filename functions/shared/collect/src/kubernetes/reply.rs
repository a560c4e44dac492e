//! What an API server gave for one request, or why it gave nothing.

use std::{error::Error, io::Read, time::Duration};

use eks_vigil_aws::causes;
use eks_vigil_core::snapshot::Cause;
use eks_vigil_core::text::{error_chain, retry_after};
use flate2::read::GzDecoder;
use http::{Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_util::client::legacy;
use jiff::Timestamp;
use kube::client::Body;
use tokio_rustls::rustls;

/// Covers the TLS handshake too.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// A page of 500 whole nodes is about 8 MiB.
const LARGEST_ANSWER: usize = 64 << 20;
const TOO_LARGE: &str = "the answer is larger than the limit of 64 MiB";

pub(super) struct Reply {
    pub(super) status: StatusCode,
    /// In seconds.
    pub(super) retry_after: Option<u64>,
    pub(super) body: Vec<u8>,
}

/// The API server gave no answer.
#[derive(Clone)]
pub(super) struct NoReply {
    pub(super) cause: Cause,
    pub(super) detail: String,
    /// Another attempt may succeed.
    pub(super) may_pass: bool,
}

impl Reply {
    pub(super) async fn receive(response: Response<Body>) -> Result<Self, NoReply> {
        let (head, body) = response.into_parts();
        let body = match Limited::new(body, LARGEST_ANSWER).collect().await {
            Ok(body) => body.to_bytes().into(),
            Err(error) if error.is::<LengthLimitError>() => return Err(NoReply::lasting(Cause::Other, TOO_LARGE)),
            Err(error) => return Err(NoReply::broken(&*error)),
        };
        let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let body = unpack(body, text(header::CONTENT_ENCODING) == Some("gzip"));
        let body = body.map_err(|detail| NoReply::lasting(Cause::Other, detail))?;
        let retry_after = text(header::RETRY_AFTER).and_then(|it| Some(retry_after(it, Timestamp::now())?.as_secs()));
        Ok(Self { status: head.status, retry_after, body })
    }
}

pub(super) fn unpack(bytes: Vec<u8>, gzipped: bool) -> Result<Vec<u8>, &'static str> {
    if !gzipped {
        return Ok(bytes);
    }
    let mut body = Vec::new();
    match GzDecoder::new(&*bytes).take(LARGEST_ANSWER as u64 + 1).read_to_end(&mut body) {
        Ok(..=LARGEST_ANSWER) => Ok(body),
        Ok(_) => Err(TOO_LARGE),
        Err(_) => Err("the answer is damaged"),
    }
}

impl NoReply {
    pub(super) fn lasting(cause: Cause, detail: &str) -> Self {
        Self { cause, detail: detail.to_owned(), may_pass: false }
    }

    /// It is not tried again, so that an unreachable endpoint costs one timeout.
    pub(super) fn unconnected(error: &(dyn Error + 'static)) -> Self {
        if is_about_tls(error) {
            Self::lasting(Cause::Tls, &format!("the TLS handshake failed: {}", root(error)))
        } else if causes::is_timeout(error) {
            Self::lasting(Cause::Unreachable, "no connection: timed out")
        } else {
            Self::lasting(Cause::Unreachable, &format!("no connection: {}", root(error)))
        }
    }

    fn broken(error: &(dyn Error + 'static)) -> Self {
        let detail = format!("the connection broke: {}", root(error));
        Self { cause: Cause::Unreachable, detail, may_pass: !causes::is_timeout(error) }
    }

    pub(super) fn of_kube(error: &kube::Error) -> Self {
        if matches!(error, kube::Error::Auth(_)) {
            Self::lasting(Cause::Unauthenticated, &error_chain(error))
        } else if is_about_tls(error) || causes::find(error).is_some_and(legacy::Error::is_connect) {
            Self::unconnected(error)
        } else {
            Self::broken(error)
        }
    }
}

fn is_about_tls(error: &(dyn Error + 'static)) -> bool {
    matches!(causes::find(error), Some(rustls::Error::InvalidMessage(_))) || causes::is_about_a_certificate(error)
}

fn root(error: &(dyn Error + 'static)) -> String {
    causes::all(error).last().unwrap_or(error).to_string()
}

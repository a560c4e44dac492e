//! The ways to an API server: directly, and through its relay. The first to answer is used.

use std::error::Error;
use std::io::Read;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use eks_vigil_core::model::relay::RelayFault;
use eks_vigil_core::snapshot::Cause;
use eks_vigil_core::text::{error_chain, retry_after};
use flate2::read::GzDecoder;
use futures::future::{Either, select};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_util::client::legacy;
use jiff::Timestamp;
use kube::{Client, client::Body};
use tokio::time::timeout;
use tokio_rustls::rustls;

use super::{connection::Connection, relay::Relay};
use eks_vigil_aws::causes;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// A page of 500 whole nodes is about 8 MiB.
const LARGEST_ANSWER: usize = 64 << 20;
const TOO_LARGE: &str = "the answer is larger than the limit of 64 MiB";
/// An endpoint that can be reached usually answers within this, and its relay is then never called.
const HEAD_START: Duration = Duration::from_millis(250);

pub(super) struct Answer {
    pub(super) status: StatusCode,
    /// In seconds.
    pub(super) retry_after: Option<u64>,
    pub(super) body: Vec<u8>,
}

/// The API server gave no answer.
#[derive(Clone)]
pub(super) struct NoAnswer {
    pub(super) cause: Cause,
    pub(super) detail: String,
    /// Another attempt may succeed.
    pub(super) may_pass: bool,
}

#[derive(Default)]
pub(super) struct Ways {
    direct: Option<Client>,
    /// Tried before `direct`.
    connection: Option<Connection>,
    relay: Option<Arc<Relay>>,
    direct_works: AtomicBool,
    relay_works: AtomicBool,
    relay_fault: OnceLock<RelayFault>,
}

impl Ways {
    pub(super) fn new(direct: Option<Client>, connection: Option<Connection>, relay: Option<Arc<Relay>>) -> Self {
        Self { direct, connection, relay, ..Self::default() }
    }

    pub(super) fn client(&self) -> Option<&Client> {
        self.direct.as_ref()
    }

    pub(super) fn relay_fault(&self) -> Option<RelayFault> {
        self.relay_fault.get().copied()
    }

    pub(super) fn has_outdated_relay(&self) -> bool {
        self.relay.as_ref().is_some_and(|relay| relay.is_outdated())
    }

    pub(super) async fn get(&self, path: &str, accept: &str) -> Result<Answer, NoAnswer> {
        let mut direct = pin!(self.get_directly(path, accept));
        let Some(relay) = self.relay.as_ref().filter(|_| !self.direct_works.load(Relaxed)) else { return direct.await };
        let head_start = if self.relay_works.load(Relaxed) { Duration::ZERO } else { HEAD_START };
        let early = timeout(head_start, &mut direct).await;
        let relayed = pin!(async { relay.get(path, accept).await.inspect(|_| self.relay_works.store(true, Relaxed)) });
        let (no_answer, relayed) = match early {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(no_answer)) => (no_answer, relayed.await),
            Err(_) if self.direct_works.load(Relaxed) => return direct.await,
            Err(_) => match select(direct, relayed).await {
                Either::Left((Ok(answer), _)) | Either::Right((Ok(answer), _)) => return Ok(answer),
                Either::Left((Err(no_answer), relayed)) => (no_answer, relayed.await),
                Either::Right((Err(error), direct)) => match direct.await {
                    Ok(answer) => return Ok(answer),
                    Err(no_answer) => (no_answer, Err(error)),
                },
            },
        };
        relayed.map_err(|error| {
            self.relay_fault.get_or_init(|| error.fault);
            let detail = if self.direct.is_some() {
                format!("{}; and by the relay: {error}", no_answer.detail)
            } else {
                error.to_string()
            };
            NoAnswer { detail, may_pass: no_answer.may_pass || error.may_pass, ..no_answer }
        })
    }

    async fn get_directly(&self, path: &str, accept: &str) -> Result<Answer, NoAnswer> {
        let client = self.direct.as_ref().ok_or_else(|| NoAnswer::lasting(Cause::Unreachable, "not tried"))?;
        let exchange = async {
            if let Some(connection) = &self.connection
                && let Some(response) = connection.get(path, accept).await?
            {
                return self.receive(response).await;
            }
            let request = Request::get(path).header(header::ACCEPT, accept).body(Body::empty());
            let request = request.map_err(|error| NoAnswer::lasting(Cause::Other, &error.to_string()))?;
            self.receive(client.send(request).await.map_err(|error| NoAnswer::of_kube(&error))?).await
        };
        let answer = timeout(REQUEST_TIMEOUT, exchange).await;
        answer.unwrap_or_else(|_| Err(NoAnswer::lasting(Cause::Unreachable, "no answer in time")))
    }

    async fn receive<B>(&self, response: Response<B>) -> Result<Answer, NoAnswer>
    where
        B: hyper::body::Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        self.direct_works.store(true, Relaxed);
        let (head, body) = response.into_parts();
        let body = match Limited::new(body, LARGEST_ANSWER).collect().await {
            Ok(body) => body.to_bytes().into(),
            Err(error) if error.is::<LengthLimitError>() => return Err(NoAnswer::lasting(Cause::Other, TOO_LARGE)),
            Err(error) => return Err(NoAnswer::broken(&*error)),
        };
        let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let body = unpack(body, text(header::CONTENT_ENCODING) == Some("gzip"));
        let body = body.map_err(|detail| NoAnswer::lasting(Cause::Other, detail))?;
        let retry_after =
            text(header::RETRY_AFTER).and_then(|value| Some(retry_after(value, Timestamp::now())?.as_secs()));
        Ok(Answer { status: head.status, retry_after, body })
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

impl NoAnswer {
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

    fn of_kube(error: &kube::Error) -> Self {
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

//! Makes the reads of one invocation, and fits their answers into Lambda's reply.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use eks_vigil_core::model::relay::{MOST_READS, Outcome, PROTOCOL, Read, Request};
use eks_vigil_core::text::{error_chain, retry_after};
use futures::future::join_all;
use http::{Uri, header, uri::Authority};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use lambda_runtime::Error;
use tokio::time::timeout;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs};
use url::form_urlencoded;

/// In base64 this is 5.3 MB, and Lambda's reply holds 6.
const REPLY_BYTES: usize = 4_000_000;
/// Both are shorter than the caller's, so that it hears why.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection that lay frozen for longer may have been dropped on the way.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

type Client = legacy::Client<HttpsConnector<HttpConnector>, String>;

pub(crate) struct Forwarder {
    endpoint: Authority,
    /// The last caller's CA, and the connections that were verified against it.
    last: Mutex<Option<(String, Client)>>,
}

impl Forwarder {
    pub(crate) fn new(endpoint: &str) -> Result<Self, Error> {
        let uri = endpoint.parse().ok().filter(|uri: &Uri| uri.scheme_str() == Some("https") && uri.path() == "/");
        let authority = uri.and_then(|uri| uri.into_parts().authority);
        let endpoint = authority.ok_or("VIGIL_ENDPOINT must be the cluster's endpoint, which starts with https://")?;
        Ok(Self { endpoint, last: Mutex::default() })
    }

    pub(crate) async fn forward(&self, request: Request) -> Result<Vec<Outcome>, Error> {
        if request.reads.len() > MOST_READS {
            return Err(format!("an invocation takes at most {MOST_READS} reads").into());
        }
        let client = self.client(&request.authority)?;
        let reads = request.reads.iter().map(async |read| {
            let outcome = timeout(READ_TIMEOUT, self.read(&client, &request.token, read)).await;
            outcome.unwrap_or_else(|_| Outcome::Unreachable { reason: "no answer in time".to_owned(), broke: false })
        });
        let mut outcomes = join_all(reads).await;
        let mut room = base64::encoded_len(REPLY_BYTES, true).unwrap_or_default();
        for outcome in &mut outcomes {
            match outcome {
                Outcome::Answered { body, .. } if body.len() > room => *outcome = Outcome::NoRoom,
                Outcome::Answered { body, .. } => room -= body.len(),
                Outcome::Unreachable { reason, .. } | Outcome::Refused { reason } => {
                    eprintln!("a read failed: {reason}")
                }
                Outcome::NoRoom => {}
            }
        }
        Ok(outcomes)
    }

    fn client(&self, authority: &str) -> Result<Client, Error> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = last.as_ref().filter(|(known, _)| known == authority) {
            return Ok(client.clone());
        }
        let (pem, mut roots) = (STANDARD.decode(authority.trim()).unwrap_or_default(), RootCertStore::empty());
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
        if roots.is_empty() {
            return Err("the CA holds no certificate".into());
        }
        let tls = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let https =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_all_versions().wrap_connector(tcp);
        let client = legacy::Client::builder(TokioExecutor::new()).pool_idle_timeout(IDLE_TIMEOUT).build(https);
        Ok(last.insert((authority.to_owned(), client)).1.clone())
    }

    async fn read(&self, client: &Client, token: &str, read: &Read) -> Outcome {
        let refused = |reason: &str| Outcome::Refused { reason: reason.to_owned() };
        if read.method != "GET" {
            return refused("a relay makes only GETs");
        }
        let mut path = read.path.clone();
        loop {
            let Some(request) = self.request(&path, &read.accept, token) else {
                return refused("a relay takes only a path on its own endpoint");
            };
            let (head, body) = match client.request(request).await {
                Ok(response) => response.into_parts(),
                Err(error) => return Outcome::Unreachable { reason: error_chain(&error), broke: !error.is_connect() },
            };
            if head.status.is_redirection() {
                return refused("the endpoint answered with a redirect, which a relay does not follow");
            }
            let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
            match Limited::new(body, REPLY_BYTES).collect().await {
                Ok(body) => {
                    return Outcome::Answered {
                        status: head.status.as_u16(),
                        retry_after: text(header::RETRY_AFTER)
                            .and_then(|value| Some(retry_after(value, Timestamp::now())?.as_secs())),
                        gzipped: text(header::CONTENT_ENCODING) == Some("gzip"),
                        body: STANDARD.encode(body.to_bytes()),
                        protocol: PROTOCOL,
                    };
                }
                Err(error) if !error.is::<LengthLimitError>() => {
                    return Outcome::Unreachable { reason: error_chain(&*error), broke: true };
                }
                Err(_) => match with_smaller_page(&path) {
                    Some(smaller) => path = smaller,
                    None => return refused("the answer is larger than a relay can return"),
                },
            }
        }
    }

    fn request(&self, path: &str, accept: &str, token: &str) -> Option<http::Request<String>> {
        let path = Some(path).filter(|path| path.starts_with('/') && !path.starts_with("//"))?;
        let uri = Uri::builder().scheme("https").authority(self.endpoint.clone()).path_and_query(path).build().ok()?;
        let request = http::Request::get(uri).header(header::ACCEPT, accept).header(header::ACCEPT_ENCODING, "gzip");
        request.header(header::AUTHORIZATION, format!("Bearer {token}")).body(String::new()).ok()
    }
}

/// The caller follows the continue token as it would have anyway. `None` when the page cannot be smaller.
fn with_smaller_page(path: &str) -> Option<String> {
    let (collection, query) = path.split_once('?')?;
    let (limits, others): (Vec<_>, Vec<_>) =
        form_urlencoded::parse(query.as_bytes()).partition(|(key, _)| key == "limit");
    let limit = limits.first()?.1.parse::<u32>().ok().filter(|limit| *limit > 1)?;
    let mut query = form_urlencoded::Serializer::new(String::new());
    Some(format!("{collection}?{}", query.append_pair("limit", &(limit / 2).to_string()).extend_pairs(others).finish()))
}

//! Gets and paged lists over any `kube::Client`, with timeouts, retries and failures sorted by cause.

use std::{sync::Arc, time::Duration};

use eks_vigil_aws::backoff;
use eks_vigil_core::snapshot::{Cause, Failure, Source, State};
use eks_vigil_core::text;
use eks_vigil_engine::deadline::Deadline;
use http::StatusCode;
use kube::{Client, Config};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::sleep;
use url::form_urlencoded;

use super::objects::ObjectList;
use super::reply::{CONNECT_TIMEOUT, NoReply, REQUEST_TIMEOUT, Reply};
use super::{direct::Direct, transports::Transports};
use crate::listing::{self, Bound, Listing};

const ATTEMPTS: u32 = 3;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3);
/// As kubectl asks for. It bounds the memory that a page takes, here and in the API server.
const PAGE_SIZE: &str = "500";

const LONGEST_MESSAGE: usize = 500;

const JSON: &str = "application/json";

/// Replaces kube's defaults: half a minute to connect, no limit on reading, and fifteen retries.
pub(crate) fn configure(config: &mut Config) {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(REQUEST_TIMEOUT);
    config.write_timeout = Some(REQUEST_TIMEOUT);
    config.default_retry = false;
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{failure}")]
pub struct ReadError {
    pub failure: Failure,
    /// `None` when the server gave no answer.
    pub status: Option<StatusCode>,
    /// Set when another attempt may succeed, to the wait that the server asked for.
    retry_after: Option<Duration>,
}

impl ReadError {
    /// There is no such object, or its kind is not installed.
    pub fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }
}

impl From<Failure> for ReadError {
    fn from(failure: Failure) -> Self {
        Self { failure, status: None, retry_after: None }
    }
}

/// What a listing gave, up to the page that failed if one did.
#[derive(Debug)]
pub struct Listed<T> {
    pub items: Vec<T>,
    pub error: Option<ReadError>,
}

impl<T> Listed<T> {
    pub(crate) fn whole(self) -> Result<Vec<T>, Failure> {
        self.error.map_or(Ok(self.items), |error| Err(error.failure))
    }
}

impl<T> From<Listed<T>> for Source<Vec<T>> {
    fn from(Listed { items, error }: Listed<T>) -> Self {
        Self { state: error.map_or(State::Ok, |error| State::Failed(error.failure)), data: items }
    }
}

#[derive(Clone)]
pub struct Reader {
    pub transports: Arc<Transports>,
    pub(super) deadline: Deadline,
    pub(crate) bound: Bound,
}

impl Reader {
    /// Given the config that `client` was made from, the reads share one connection.
    pub fn new(client: Client, config: Option<Config>, deadline: Deadline) -> Self {
        Self {
            transports: Transports::new(Some(Direct::new(client, config)), None).into(),
            deadline,
            bound: Bound::KUBERNETES,
        }
    }

    pub fn until(&self, deadline: Deadline) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub(crate) fn bounded(self, bound: Bound) -> Self {
        Self { bound, ..self }
    }

    pub(crate) fn within(&self, limit: Duration) -> Self {
        self.until(self.deadline.within(limit))
    }

    /// One document, such as `/version`.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ReadError> {
        self.get_as(path, JSON).await
    }

    /// One document, in the form that `accept` asks for.
    pub(crate) async fn get_as<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T, ReadError> {
        let what = title(path);
        let attempts = async {
            let mut failures = 0;
            loop {
                failures += 1;
                match self.attempt(&what, path, accept).await {
                    Err(ReadError { retry_after: Some(wait), .. }) if failures < ATTEMPTS => {
                        sleep(wait.min(LONGEST_RETRY_AFTER) + backoff(failures)).await;
                    }
                    result => return result,
                }
            }
        };
        self.deadline.limit(&what, attempts).await
    }

    /// Every page of a collection, keeping what `keep` makes of each object. `path` may carry a selector.
    pub async fn list<O: DeserializeOwned, T>(&self, path: &str, keep: impl Fn(O) -> Option<T>) -> Listed<T> {
        self.list_as(path, JSON, keep).await
    }

    pub(crate) async fn list_as<O: DeserializeOwned, T>(
        &self,
        path: &str,
        accept: &str,
        keep: impl Fn(O) -> Option<T>,
    ) -> Listed<T> {
        let take = |mut page: ObjectList<O>| {
            let items = page.take_items().map(|objects| objects.into_iter().filter_map(&keep).collect());
            Ok(listing::Page { items, token: page.metadata.token })
        };
        self.pages(path, accept, take).await
    }

    /// `take` finds a page's items and its continue token, or says what is wrong with the page.
    pub(crate) async fn pages<P: DeserializeOwned, T>(
        &self,
        path: &str,
        accept: &str,
        take: impl Fn(P) -> Result<listing::Page<T>, Failure>,
    ) -> Listed<T> {
        let what = title(path);
        let (mut listing, mut token, mut restarted) = (Listing::new(&what, self.bound), None::<String>, false);
        let error = loop {
            let page = self.get_as(&page_url(path, token.as_deref()), accept).await;
            match page.and_then(|page| Ok(listing.add(take(page)?)?)) {
                Ok(None) => break None,
                Ok(next) => token = next,
                // The token's revision has been compacted away, and only a fresh start gives a consistent list.
                Err(error) if error.status == Some(StatusCode::GONE) && token.is_some() && !restarted => {
                    (listing, token, restarted) = (Listing::new(&what, self.bound), None, true);
                }
                Err(error) => break Some(error),
            }
        };
        Listed { items: listing.items, error }
    }

    /// The first few objects of a collection.
    pub(crate) async fn first<O: DeserializeOwned>(&self, path: &str, most: usize) -> Result<Vec<O>, ReadError> {
        let mut page: ObjectList<O> = self.get(&with_query(path, &format!("limit={most}"))).await?;
        let what = title(path);
        let mut listing = Listing::new(&what, self.bound);
        listing.add(listing::Page { items: page.take_items(), token: None })?;
        Ok(listing.items)
    }

    /// Whether a collection has any object, at the cost of reading one.
    pub async fn has_any(&self, path: &str) -> Result<bool, ReadError> {
        Ok(!self.first::<IgnoredAny>(path, 1).await?.is_empty())
    }

    async fn attempt<T: DeserializeOwned>(&self, what: &str, path: &str, accept: &str) -> Result<T, ReadError> {
        let fail = |cause, detail: &str| {
            Failure::new(cause, text::clip(&text::one_line(&format!("{what}: {detail}")), LONGEST_MESSAGE))
        };
        let unanswered = |NoReply { cause, detail, may_pass }| ReadError {
            failure: fail(cause, &detail),
            status: None,
            retry_after: may_pass.then_some(Duration::ZERO),
        };
        let Reply { status, retry_after: asked, body } = self.transports.get(path, accept).await.map_err(unanswered)?;
        if status.is_success() {
            let unreadable = |error| fail(Cause::Other, &format!("the answer could not be read: {error}")).into();
            return serde_json::from_slice(&body).map_err(unreadable);
        }
        let cause = match status {
            StatusCode::UNAUTHORIZED => Cause::Unauthenticated,
            StatusCode::FORBIDDEN => Cause::Denied,
            StatusCode::TOO_MANY_REQUESTS => Cause::Throttled,
            _ => Cause::Other,
        };
        // Only the API server's own message is quoted. A proxy's error page may repeat the request, token and all.
        let said = serde_json::from_slice::<Refusal>(&body).ok().map(|refusal| refusal.message);
        let said = said.filter(|message| Some(message.as_str()) != status.canonical_reason());
        let detail = said.map_or_else(|| status.to_string(), |message| format!("{status}: {message}"));

        let may_pass = cause == Cause::Throttled || status.is_server_error();
        let retry_after = may_pass.then(|| Duration::from_secs(asked.unwrap_or(0)));
        Err(ReadError { failure: fail(cause, &detail), status: Some(status), retry_after })
    }
}

#[derive(Deserialize)]
struct Refusal {
    message: String,
}

fn title(path: &str) -> String {
    format!("GET {}", path.split('?').next().unwrap_or(path))
}

fn with_query(path: &str, query: &str) -> String {
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}

/// `kind` is `labelSelector` or `fieldSelector`.
pub(crate) fn selecting(path: &str, kind: &str, selector: &str) -> String {
    with_query(path, &form_urlencoded::Serializer::new(String::new()).append_pair(kind, selector).finish())
}

fn page_url(path: &str, token: Option<&str>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("limit", PAGE_SIZE).extend_pairs(token.map(|token| ("continue", token)));
    with_query(path, &query.finish())
}

//! The AWS APIs of one account and region.

use std::{error::Error, sync::Arc};

use aws_sdk_eks::Client;
use aws_sdk_eks::error::{ProvideErrorMetadata, SdkError};
use eks_vigil_aws::{AwsError, Session};
use eks_vigil_engine::deadline::Deadline;

use crate::listing::{Bound, Listing, Page};

#[derive(Clone)]
pub struct Regional {
    session: Arc<Session>,
    region: Arc<str>,
    client: Client,
    deadline: Deadline,
}

impl Regional {
    /// The most that any EKS listing gives at once.
    pub(crate) const PAGE_SIZE: i32 = 100;

    pub fn new(session: &Session, region: &str) -> Self {
        let client = Client::new(&session.config(region));
        Self { session: session.clone().into(), region: region.into(), client, deadline: Deadline::NONE }
    }

    /// Calls that are unfinished at the deadline then fail.
    pub fn until(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
    }

    pub fn deadline(&self) -> Deadline {
        self.deadline
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    /// Calls EKS in its turn and with retries: `regional.eks("ListAddons", |api| api.list_addons().send())`.
    pub(crate) async fn eks<T, E, F>(&self, action: &str, send: impl Fn(&Client) -> F) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        self.deadline.limit(action, self.session.call(&self.region, action, || send(&self.client))).await
    }

    /// The names of the region's clusters, without those that are only registered through the EKS Connector.
    pub async fn cluster_names(&self) -> Result<Vec<String>, AwsError> {
        let send = |token| self.client.list_clusters().max_results(Self::PAGE_SIZE).set_next_token(token).send();
        let pages = list(&self.session, &self.region, "ListClusters", send, |page| (page.clusters, page.next_token));
        self.deadline.limit("ListClusters", pages).await
    }
}

pub(crate) async fn list<T, O, E, F>(
    session: &Session,
    place: &str,
    action: &str,
    send: impl Fn(Option<String>) -> F,
    page: impl Fn(O) -> (Option<Vec<T>>, Option<String>),
) -> Result<Vec<T>, AwsError>
where
    E: ProvideErrorMetadata + Error + 'static,
    F: Future<Output = Result<O, SdkError<E>>>,
{
    let (send, page) = (&send, &page);
    let fetch = |token: Option<String>| async move {
        let (items, token) = page(session.call(place, action, || send(token.clone())).await?);
        Ok(Page { items, token })
    };
    every_page(action, Bound::AWS, fetch).await
}

/// The SDK's paginators are not used, since each page must take its turn and be retried by itself.
pub(super) async fn every_page<T, F>(
    action: &str,
    bound: Bound,
    fetch: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>, AwsError>
where
    F: Future<Output = Result<Page<T>, AwsError>>,
{
    let (mut listing, mut token) = (Listing::new(action, bound), None);
    loop {
        token = listing.add(fetch(token).await?)?;
        if token.is_none() {
            return Ok(listing.items);
        }
    }
}

//! A read from AWS, as a source declares it.
//!
//! The SDK signs the request, sends it and types its errors. The answer is taken as JSON, so that a source has one
//! conversion for live reads and for saved files.

use std::sync::{Arc, Mutex};

use aws_sdk_eks::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_eks::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_smithy_runtime_api::box_error::BoxError;
use eks_vigil_aws::{AwsError, lock};
use eks_vigil_core::Minor;
use eks_vigil_core::snapshot::{Cause, Failure};
use futures::future::BoxFuture;
use serde_json::Value;

use super::{Json, Regional, regional::every_page};
use crate::listing::{Bound, Page};
use crate::saved::unexpected_form;

/// IAM decides before EKS looks, so where there is nothing to describe, "not found" proves the permission.
const NO_SUCH_NAME: &str = "00000000-0000-0000-0000-000000000000";

pub struct Call {
    /// The IAM action, with its service.
    pub action: &'static str,
    /// The field of the answer that holds the description or the list.
    pub(crate) key: &'static str,
    pub(crate) send: for<'a> fn(&'a Regional, Args<'a>) -> BoxFuture<'a, Result<Json, AwsError>>,
}

/// What a request can name. Each call takes the few that it needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Args<'a> {
    pub(crate) cluster: &'a str,
    /// The name or id of what is described.
    pub(crate) name: &'a str,
    pub(crate) nodegroup: Option<&'a str>,
    pub(crate) addon: Option<&'a str>,
    pub(crate) minor: Option<Minor>,
    /// Of a launch template.
    pub(crate) version: Option<u64>,
    pub(crate) token: Option<&'a str>,
}

impl<'a> Args<'a> {
    pub(crate) fn of(cluster: &'a str) -> Self {
        Self { cluster, ..Self::default() }
    }
}

/// `call!("DescribeAddon", "addon", |api, args| api.describe_addon()...)`. With `paged`, it is a listing.
macro_rules! call {
    (paged $action:literal, $key:literal, |$api:ident, $args:ident| $request:expr) => {
        call!($action, $key, |$api, $args| $request
            .max_results(Regional::PAGE_SIZE)
            .set_next_token($args.token.map(Into::into)))
    };
    ($action:literal, $key:literal, |$api:ident, $args:ident| $request:expr) => {
        Call {
            action: concat!("eks:", $action),
            key: $key,
            send: |regional, $args| {
                Box::pin(async move {
                    let body = crate::aws::Body::default();
                    regional.eks($action, |$api| $request.customize().interceptor(body.clone()).send()).await?;
                    Ok(body.take())
                })
            },
        }
    };
}
pub(crate) use call;

type Convert<T> = fn(&Json) -> serde_json::Result<T>;

impl Call {
    pub fn name(&self) -> &'static str {
        self.action.split_once(':').map_or(self.action, |(_, name)| name)
    }

    pub(crate) async fn describe<T>(
        &self,
        regional: &Regional,
        args: Args<'_>,
        convert: impl FnOnce(&Json) -> serde_json::Result<T>,
    ) -> Result<T, AwsError> {
        let description = (self.send)(regional, args).await?.take(self.key);
        if description.is_null() {
            return Err(self.unusable("was empty"));
        }
        convert(&Json(description)).map_err(|error| self.unusable(unexpected_form(error)))
    }

    pub(crate) async fn list<T>(
        &self,
        regional: &Regional,
        args: Args<'_>,
        convert: Convert<T>,
    ) -> Result<Vec<T>, AwsError> {
        self.list_within(Bound::AWS, regional, args, convert).await
    }

    pub(crate) async fn list_within<T>(
        &self,
        bound: Bound,
        regional: &Regional,
        args: Args<'_>,
        convert: Convert<T>,
    ) -> Result<Vec<T>, AwsError> {
        let page = |token: Option<String>| async move {
            let mut page = (self.send)(regional, Args { token: token.as_deref(), ..args }).await?;
            let items = if let Value::Array(items) = page.take(self.key) { Some(items) } else { None };
            let items = items.map(|items| items.into_iter().map(|item| convert(&Json(item))).collect()).transpose();
            let read = items.and_then(|items| Ok(Page { items, token: page.text("nextToken")? }));
            read.map_err(|error| self.unusable(unexpected_form(error)))
        };
        every_page(self.name(), bound, page).await
    }

    pub(crate) fn unusable(&self, why: impl std::fmt::Display) -> AwsError {
        Failure::new(Cause::Other, format!("{}: the answer {why}", self.name())).into()
    }

    /// Makes each of one source's calls once, to see whether it is allowed. A call describes the first member that the
    /// one before it listed, since a policy may name resources.
    pub async fn probe(
        calls: &[&'static Self],
        regional: &Regional,
        cluster: &str,
    ) -> Vec<(&'static Self, Result<(), AwsError>)> {
        let (mut outcomes, mut member) = (Vec::new(), None);
        for &call in calls {
            let answer =
                (call.send)(regional, Args { name: member.as_deref().unwrap_or(NO_SUCH_NAME), ..Args::of(cluster) })
                    .await;
            member = answer.as_ref().ok().and_then(|it| Some(it.0.get(call.key)?.get(0)?.as_str()?.to_owned()));
            outcomes.push((call, answer.map(drop)));
        }
        outcomes
    }
}

/// Keeps the body of a request's last attempt.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body(Arc<Mutex<Value>>);

impl Body {
    pub(crate) fn take(&self) -> Json {
        Json(lock(&self.0).take())
    }
}

impl Intercept for Body {
    fn name(&self) -> &'static str {
        "Body"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        *lock(&self.0) =
            serde_json::from_slice(context.response().body().bytes().unwrap_or_default()).unwrap_or_default();
        Ok(())
    }
}

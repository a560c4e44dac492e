//! Sends reads through a cluster's relay. Those that start together share one invocation.
//!
//! Anyone could make a function of the relay's name, so the token goes only to the version that the cluster names.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use aws_sdk_eks::Client;
use base64::{Engine, engine::general_purpose::STANDARD};
use eks_vigil_aws::{AwsError, lock};
use eks_vigil_core::ClusterId;
use eks_vigil_core::model::relay::{self, MOST_READS, Outcome, PROTOCOL, Read, RelayFault, Request};
use eks_vigil_core::snapshot::Cause;
use futures::{channel::oneshot, future::join_all};
use http::StatusCode;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use super::reply::{REQUEST_TIMEOUT, Reply, unpack};
use crate::aws::Regional;

const FIND: &str = "eks:DescribeAccessEntry";
const INVOKE: &str = "lambda:InvokeFunction";
pub const RELAY_ACTIONS: [&str; 2] = [FIND, INVOKE];
/// How long a read waits for others to join it.
const GATHER: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub(super) struct RelayError {
    pub(super) fault: RelayFault,
    reason: String,
    /// Another attempt may succeed.
    pub(super) may_pass: bool,
}

impl RelayError {
    fn new(fault: RelayFault, reason: String) -> Self {
        Self { fault, reason, may_pass: false }
    }
}

type Waiting = (Read, oneshot::Sender<Result<Outcome, RelayError>>);

pub(super) struct Relay {
    regional: Regional,
    cluster: ClusterId,
    version: OnceCell<u64>,
    is_outdated: AtomicBool,
    authority: String,
    token: String,
    waiting: Mutex<Vec<Waiting>>,
    /// A fault that every later read of this check would meet too.
    lasting: OnceLock<RelayError>,
}

impl Relay {
    pub(super) fn new(regional: Regional, cluster: ClusterId, authority: String, token: String) -> Arc<Self> {
        let (version, is_outdated, waiting, lasting) = Default::default();
        Arc::new(Self { regional, cluster, version, is_outdated, authority, token, waiting, lasting })
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.is_outdated.load(Relaxed)
    }

    pub(super) async fn get(self: &Arc<Self>, path: &str, accept: &str) -> Result<Reply, RelayError> {
        let read = Read { method: "GET".to_owned(), path: path.to_owned(), accept: accept.to_owned() };
        // An invocation always has room for its first read, so this ends.
        loop {
            match self.lasting.get().cloned().map_or(Ok(()), Err).map(|()| self.enqueue(read.clone()))?.await {
                Ok(Ok(Outcome::NoRoom)) => {}
                Ok(Ok(Outcome::Answered { status, retry_after, gzipped, body, protocol })) => {
                    self.is_outdated.store(protocol < PROTOCOL, Relaxed);
                    let body = STANDARD.decode(body).ok().and_then(|bytes| unpack(bytes, gzipped).ok());
                    let answer = StatusCode::from_u16(status).ok().zip(body);
                    let answer = answer.map(|(status, body)| Reply { status, retry_after, body });
                    return answer.ok_or_else(|| other("its answer is damaged, or larger than 64 MiB"));
                }
                Ok(Ok(Outcome::Unreachable { reason, broke })) => {
                    let reason = format!("it could not reach the endpoint ({reason})");
                    return Err(RelayError { fault: RelayFault::NoRoute, reason, may_pass: broke });
                }
                Ok(Ok(Outcome::Refused { reason })) => return Err(other(&reason)),
                Ok(Err(error)) => return Err(error),
                Err(oneshot::Canceled) => return Err(other("it left a read out")),
            }
        }
    }

    fn enqueue(self: &Arc<Self>, read: Read) -> oneshot::Receiver<Result<Outcome, RelayError>> {
        let (sender, receiver) = oneshot::channel();
        let mut waiting = lock(&self.waiting);
        waiting.push((read, sender));
        // A task of its own, since the read that starts it may be answered directly and give up.
        if waiting.len() == 1 {
            tokio::spawn(self.clone().send_waiting());
        }
        receiver
    }

    async fn send_waiting(self: Arc<Self>) {
        sleep(GATHER).await;
        let mut waiting = std::mem::take(&mut *lock(&self.waiting));
        waiting.retain(|(_, sender)| !sender.is_canceled());
        let mut batches = Vec::new();
        while !waiting.is_empty() {
            batches.push(self.send(waiting.drain(..waiting.len().min(MOST_READS)).collect()));
        }
        join_all(batches).await;
    }

    async fn send(&self, batch: Vec<Waiting>) {
        let (reads, senders): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        match timeout(REQUEST_TIMEOUT, self.invoke(reads)).await.unwrap_or_else(|_| Err(other("no answer in time"))) {
            Ok(outcomes) => senders.into_iter().zip(outcomes).for_each(|(sender, it)| drop(sender.send(Ok(it)))),
            Err(error) => {
                if error.fault != RelayFault::Other {
                    self.lasting.get_or_init(|| error.clone());
                }
                senders.into_iter().for_each(|sender| drop(sender.send(Err(error.clone()))));
            }
        }
    }

    async fn named_version(&self) -> Result<u64, RelayError> {
        let role = relay::role_arn(&self.cluster);
        let describe =
            |api: &Client| api.describe_access_entry().cluster_name(self.cluster.name()).principal_arn(&role).send();
        let entry = match self.regional.eks("DescribeAccessEntry", describe).await {
            Ok(answer) => answer.access_entry,
            Err(error) if error.failure.cause == Cause::Denied => {
                return Err(RelayError::new(RelayFault::Refused, format!("{FIND} is denied")));
            }
            // A cluster that has only aws-auth calls the request invalid.
            Err(error) if error.is_not_found() || error.failure.message.contains("InvalidRequestException") => None,
            Err(error) => return Err(other(&error.to_string())),
        };
        let version = entry.and_then(|entry| relay::named_version(entry.username()?));
        version
            .ok_or_else(|| RelayError::new(RelayFault::NotNamed, "no access entry of the cluster names one".to_owned()))
    }

    async fn invoke(&self, reads: Vec<Read>) -> Result<Vec<Outcome>, RelayError> {
        let version = self.version.get_or_try_init(|| self.named_version()).await?;
        let name = relay::function_name(self.cluster.name());
        let request = Request { authority: self.authority.clone(), token: self.token.clone(), reads };
        let body = serde_json::to_vec(&request).unwrap_or_default();
        let answer =
            self.regional.session().invoke(self.regional.region(), &name, Some(*version), &body, REQUEST_TIMEOUT).await;
        let answer = answer.map_err(|error| explain(&error, &format!("{name}:{version}")))?;
        // What a crashed function says is not quoted, since it could repeat the token.
        if answer.headers.contains_key("x-amz-function-error") {
            return Err(RelayError { may_pass: true, ..other("it failed; its log says why") });
        }
        let outcomes = serde_json::from_slice::<Vec<Outcome>>(&answer.body).ok();
        outcomes.filter(|it| it.first() != Some(&Outcome::NoRoom)).ok_or_else(|| other("its answer is not a relay's"))
    }
}

fn explain(error: &AwsError, function: &str) -> RelayError {
    if error.is_not_found() {
        RelayError::new(RelayFault::Missing, format!("there is no function {function}"))
    } else if error.is_not_ready() {
        RelayError::new(RelayFault::Asleep, format!("{function} is not ready yet"))
    } else if error.failure.cause == Cause::Denied {
        RelayError::new(RelayFault::Refused, format!("{INVOKE} on {function} is denied"))
    } else {
        other(&error.to_string())
    }
}

fn other(reason: &str) -> RelayError {
    RelayError::new(RelayFault::Other, reason.to_owned())
}

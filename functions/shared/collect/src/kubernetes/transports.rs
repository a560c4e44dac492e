//! The ways to an API server: directly, and through its relay. The first to answer is used.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use eks_vigil_core::{model::relay::RelayFault, snapshot::Cause};
use futures::future::{Either, select};
use http::{Request, header};
use kube::{Client, client::Body};
use tokio::time::timeout;

use super::reply::{NoReply, REQUEST_TIMEOUT, Reply};
use super::{direct::Direct, relay::Relay};

/// An endpoint that can be reached usually answers within this, and its relay is then never called.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Transports {
    direct: Option<Direct>,
    relay: Option<Arc<Relay>>,
    direct_works: AtomicBool,
    relay_works: AtomicBool,
    relay_fault: OnceLock<RelayFault>,
}

impl Transports {
    pub(super) fn new(direct: Option<Direct>, relay: Option<Arc<Relay>>) -> Self {
        Self { direct, relay, ..Self::default() }
    }

    /// `None` when it reads only through a relay.
    pub fn client(&self) -> Option<&Client> {
        self.direct.as_ref().map(Direct::plain)
    }

    /// Why the relay was of no use to a read that got no answer.
    pub fn relay_fault(&self) -> Option<RelayFault> {
        self.relay_fault.get().copied()
    }

    pub fn has_outdated_relay(&self) -> bool {
        self.relay.as_ref().is_some_and(|relay| relay.is_outdated())
    }

    pub(super) async fn get(&self, path: &str, accept: &str) -> Result<Reply, NoReply> {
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
            NoReply { detail, may_pass: no_answer.may_pass || error.may_pass, ..no_answer }
        })
    }

    async fn get_directly(&self, path: &str, accept: &str) -> Result<Reply, NoReply> {
        let direct = self.direct.as_ref().ok_or_else(|| NoReply::lasting(Cause::Unreachable, "not tried"))?;
        let exchange = async {
            let request = Request::get(path).header(header::ACCEPT, accept).header(header::ACCEPT_ENCODING, "gzip");
            let request = request.body(Body::empty()).map_err(|it| NoReply::lasting(Cause::Other, &it.to_string()))?;
            let response = direct.connected().await?.send(request).await.map_err(|error| NoReply::of_kube(&error))?;
            self.direct_works.store(true, Relaxed);
            Reply::receive(response).await
        };
        let answer = timeout(REQUEST_TIMEOUT, exchange).await;
        answer.unwrap_or_else(|_| Err(NoReply::lasting(Cause::Unreachable, "no answer in time")))
    }
}

//! A client whose reads share one HTTP/2 connection. kube's own speaks only HTTP/1, and so would pay for a TLS
//! handshake with each request that runs beside another.

use std::io;
use std::sync::{Arc, Mutex};

use eks_vigil_aws::lock;
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::{self, connect::Connection, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use kube::{Client, Config, client::ConfigExt};
use tokio::{sync::OnceCell, time::timeout};
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn};

use super::reply::{CONNECT_TIMEOUT, NoReply};

pub(super) struct Direct {
    plain: Client,
    /// `None` where only kube's own client knows the way, as behind a proxy.
    config: Option<Config>,
    /// A failure is kept, so that it costs one timeout.
    shared: OnceCell<Result<Client, NoReply>>,
}

impl Direct {
    pub(super) fn new(plain: Client, mut config: Option<Config>) -> Self {
        config.take_if(|config| config.proxy_url.is_some() || config.tls_server_name.is_some());
        Self { plain, config, shared: OnceCell::new() }
    }

    pub(super) fn plain(&self) -> &Client {
        &self.plain
    }

    pub(super) async fn connected(&self) -> Result<&Client, NoReply> {
        let Some(config) = &self.config else { return Ok(&self.plain) };
        let open = async || Box::pin(connect(config)).await.map_err(|error| NoReply::unconnected(&*error));
        self.shared.get_or_init(open).await.as_ref().map_err(Clone::clone)
    }
}

/// The pool dials once for each waiting request unless it knows that the server speaks HTTP/2. So the first connection
/// is made here, and handed to it.
async fn connect(config: &Config) -> Result<Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?);
    let https = tls.https_or_http().enable_all_versions().wrap_connector(tcp);
    let first = timeout(CONNECT_TIMEOUT, https.clone().oneshot(config.cluster_url.clone()));
    let first = first.await.map_err(io::Error::from)??;
    let is_http_2 = first.connected().is_negotiated_h2();
    let first = Arc::new(Mutex::new(Some(first)));
    let dial = service_fn(move |uri| {
        let unused = lock(&first).take();
        let again = https.clone().oneshot(uri);
        Box::pin(async { if let Some(stream) = unused { Ok(stream) } else { again.await } })
    });
    let pool = legacy::Client::builder(TokioExecutor::new()).http2_only(is_http_2).build(dial);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(Client::new(layers.layer(config.extra_headers_layer()?).map_err(BoxError::from).service(pool), "default"))
}

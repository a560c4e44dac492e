//! HTTP clients that trust the system's CAs and go by the proxy variables.

use std::sync::OnceLock;

use aws_sdk_sts::config::SharedAsyncSleep;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Builder, Connector, ConnectorBuilder};
use aws_smithy_runtime_api::client::http::*;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;

use crate::{AwsError, CONNECT_TIMEOUT};

/// Sends a request as it is, to any host. It follows no redirect.
#[derive(Default)]
pub struct Http(OnceLock<Connector>);

impl Http {
    pub async fn send(&self, action: &str, request: HttpRequest) -> Result<HttpResponse, AwsError> {
        let settings = HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
        let connector = self.0.get_or_init(|| connector(Some(settings), None));
        connector.call(request).await.map_err(|error| AwsError::unsent(action, &error, error.is_timeout()))
    }
}

pub(crate) fn for_sdk() -> SharedHttpClient {
    SharedHttpClient::new(Pool(Builder::new().build_with_connector_fn(|settings, components| {
        connector(settings.cloned(), components.and_then(RuntimeComponents::sleep_impl))
    })))
}

/// The SDK's default client, less the trial connector that it builds for every service client.
#[derive(Debug)]
struct Pool(SharedHttpClient);

impl HttpClient for Pool {
    fn http_connector(&self, settings: &HttpConnectorSettings, components: &RuntimeComponents) -> SharedHttpConnector {
        self.0.http_connector(settings, components)
    }
}

/// Without a `sleep`, it takes Tokio's.
fn connector(settings: Option<HttpConnectorSettings>, sleep: Option<SharedAsyncSleep>) -> Connector {
    let mut connector = ConnectorBuilder::default().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
    connector.set_connector_settings(settings);
    connector.set_sleep_impl(sleep);
    connector.proxy_config(ProxyConfig::from_env()).build()
}

//! Reaches an EKS cluster's API server with what `DescribeCluster` gave, and no kubeconfig.

use std::env;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use eks_vigil_aws::Partition;
use eks_vigil_core::ClusterId;
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::text::error_chain;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::{Client, Config};

use super::{Reader, configure, direct::Direct, relay::Relay, transports::Transports};
use crate::aws::Regional;

const AUDIENCE_HEADER: &str = "x-k8s-aws-id";

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: String,
    /// PEM in base64, as EKS gives it.
    pub(crate) authority: String,
    /// The cluster that a token is signed for. No other will accept it.
    pub(crate) audience: String,
    /// Without it no relay can be found.
    pub(crate) cluster: Option<ClusterId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    Direct,
    Relay,
    Either,
}

impl Endpoint {
    /// Trusts this cluster's CA alone, and follows no redirect. The token is good for 15 minutes.
    pub async fn reader(&self, regional: &Regional, via: Via) -> Result<Reader, Failure> {
        let mut config = self.config()?;
        let credentials = regional.deadline().limit("signing a token", regional.session().credentials()).await?;
        let token = token(credentials, regional.region(), &self.audience, SystemTime::now());
        let token = token.ok_or_else(|| Failure::new(Cause::Other, "a Kubernetes token could not be signed"))?;
        let relay = self.cluster.as_ref().filter(|_| via != Via::Direct);
        let relay =
            relay.map(|cluster| Relay::new(regional.clone(), cluster.clone(), self.authority.clone(), token.clone()));
        config.auth_info.token = Some(token.into());
        let unusable = |error| format!("the cluster's endpoint or CA cannot be used: {}", error_chain(&error));
        let client = (via != Via::Relay).then(|| Client::try_from(config.clone())).transpose();
        let client = client.map_err(|error| Failure::new(Cause::Tls, unusable(error)))?;
        Ok(Reader {
            transports: Transports::new(client.map(|it| Direct::new(it, Some(config))), relay).into(),
            deadline: regional.deadline(),
            bound: crate::Bound::KUBERNETES,
        })
    }

    /// The way there, without a token. A proxy only carries the TLS connection, so it never sees one.
    pub fn config(&self) -> Result<Config, Failure> {
        let mut config = Config::new(self.uri()?);
        configure(&mut config);
        config.root_cert = Some(self.certificates()?);
        let variable =
            |names: [&str; 2]| names.into_iter().find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
        if let Some(address) = variable(["HTTPS_PROXY", "https_proxy"]) {
            let exempt = variable(["NO_PROXY", "no_proxy"]).unwrap_or_default();
            config.proxy_url = proxy(&config.cluster_url, &address, &exempt);
        }
        Ok(config)
    }

    pub fn uri(&self) -> Result<Uri, Failure> {
        let uri = self.url.parse().ok().filter(|uri: &Uri| uri.scheme_str() == Some("https"));
        uri.ok_or_else(|| Failure::new(Cause::Tls, format!("no token is sent to {:?}, which is not https", self.url)))
    }

    /// In DER. There are two while the CA is being rotated.
    pub(crate) fn certificates(&self) -> Result<Vec<Vec<u8>>, Failure> {
        let blocks = STANDARD.decode(self.authority.trim()).ok().and_then(|text| pem::parse_many(text).ok());
        let certificates = blocks.into_iter().flatten().filter(|block| block.tag() == "CERTIFICATE");
        let certificates: Vec<_> = certificates.map(pem::Pem::into_contents).collect();
        if certificates.is_empty() {
            return Err(Failure::new(Cause::Tls, "the CA that DescribeCluster gave holds no certificate"));
        }
        Ok(certificates)
    }
}

/// As kubectl has it: the scheme may be left out, and this machine is never reached through a proxy.
fn proxy(server: &Uri, address: &str, exempt: &str) -> Option<Uri> {
    let address = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    Matcher::builder().https(&address).no(format!("{exempt},localhost,127.0.0.0/8,::1")).build().intercept(server)?;
    // The matcher's own answer has lost the user and password, which kube takes from the address.
    address.parse().ok()
}

/// A presigned `GetCallerIdentity` request, which the API server has STS answer. Nothing is sent from here.
/// The signer's errors are dropped, since they can quote what was being signed.
fn token(credentials: Credentials, region: &str, audience: &str, now: SystemTime) -> Option<String> {
    let suffix = Partition::of(region).dns_suffix;
    let url = format!("https://sts.{region}.{suffix}/?Action=GetCallerIdentity&Version=2011-06-15");
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    // Required, though EKS allows 15 minutes whatever it says.
    settings.expires_in = Some(Duration::from_secs(60));

    let identity = credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name("sts").time(now).settings(settings);
    let headers = [(AUDIENCE_HEADER, audience)].into_iter();
    let signable = SignableRequest::new("GET", &url, headers, SignableBody::empty()).ok()?;
    let (instructions, _) = sign(signable, &params.build().ok()?.into()).ok()?.into_parts();

    let mut request = http::Request::get(&url).body(()).ok()?;
    instructions.apply_to_request_http1x(&mut request);
    Some(format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn endpoint(url: &str, authority: &str) -> Endpoint {
        Endpoint { url: url.into(), authority: STANDARD.encode(authority), audience: "prod".into(), cluster: None }
    }

    #[test]
    fn a_token_is_for_the_sts_of_the_clusters_partition_and_region() {
        for (region, host) in [
            ("eu-west-1", "sts.eu-west-1.amazonaws.com"),
            ("us-gov-west-1", "sts.us-gov-west-1.amazonaws.com"),
            ("cn-north-1", "sts.cn-north-1.amazonaws.com.cn"),
        ] {
            let credentials = Credentials::new("KEY", "secret", Some("made/up+session=".into()), None, "test");
            let token = token(credentials, region, "prod", SystemTime::UNIX_EPOCH).unwrap();
            let url = URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap();
            let url = url::Url::parse(str::from_utf8(&url).unwrap()).unwrap();
            let query: BTreeMap<_, _> = url.query_pairs().collect();
            assert_eq!(url.host_str(), Some(host));
            assert_eq!(query["X-Amz-Credential"], format!("KEY/19700101/{region}/sts/aws4_request"));
            assert_eq!(query["X-Amz-SignedHeaders"], "host;x-k8s-aws-id");
            assert_eq!(query["X-Amz-Security-Token"], "made/up+session=");
            assert_eq!(query.len(), 9);
        }
    }

    #[test]
    fn only_an_https_endpoint_is_used() {
        assert!(endpoint("https://127.0.0.1:1", "").uri().is_ok());
        for url in ["http://127.0.0.1:1", "127.0.0.1:1", ""] {
            assert_eq!(endpoint(url, "").uri().unwrap_err().cause, Cause::Tls, "{url}");
        }
    }

    #[test]
    fn a_proxy_is_used_for_all_but_the_exempt_and_this_machine() {
        let through = |server: &str, exempt| proxy(&server.parse().unwrap(), "me:pw@proxy.example:3128", exempt);
        assert_eq!(through("https://a.eks.example", "").unwrap(), "http://me:pw@proxy.example:3128/");
        assert!(through("https://a.eks.example", "other.example").is_some());
        for (server, exempt) in
            [("https://a.eks.example", ".eks.example"), ("https://a.eks.example", "*"), ("https://127.0.0.1:1", "")]
        {
            assert_eq!(through(server, exempt), None, "{server} {exempt}");
        }
    }

    #[test]
    fn every_certificate_is_trusted_and_none_is_an_error() {
        let both = pem::encode_many(&[pem::Pem::new("CERTIFICATE", [1]), pem::Pem::new("CERTIFICATE", [2])]);
        assert_eq!(endpoint("", &both).certificates().unwrap(), [[1], [2]]);
        assert!(endpoint("", "no PEM").certificates().is_err());
    }
}

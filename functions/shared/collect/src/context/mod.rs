//! Reads a cluster that is reached through a kubeconfig. AWS is left alone unless the context points at EKS.

mod eks;
mod kubeconfig;
mod plugin;

use std::{net::IpAddr, path::Path, sync::Arc};

use eks_vigil_core::Snapshot;
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::{Api, Cause, EksHint, Failure, Provider, SourceName, State, Tags};
use futures::join;
use kube::Client;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};

pub use self::eks::{Identified, Unidentified};
pub use self::kubeconfig::ContextError;
use self::{eks::EksHints, kubeconfig::Files};
use eks_vigil_aws::causes;
use eks_vigil_core::text::error_chain;
use eks_vigil_engine::config::{Config, Fleet, Target};
use eks_vigil_engine::deadline::Deadline;

use crate::kubernetes::{Reader, VersionInfo, configure};
use crate::reading::read_kubernetes;
use crate::{Collected, Collector, KnownUpdates, Options, Request, Wants};
use eks_vigil_aws::Settings;

pub struct Context {
    name: String,
    /// A context that is broken costs only itself.
    connection: Result<kube::Config, Failure>,
    eks: Option<EksHints>,
}

impl Context {
    /// Each named context once, or with no names the current one. Reads files, and nothing else.
    pub async fn load(names: &[String], kubeconfig: Option<&Path>) -> Result<Vec<Self>, ContextError> {
        let files = Files::read(kubeconfig)?;
        let mut contexts: Vec<Self> = Vec::new();
        for name in if names.is_empty() { vec![files.current()?] } else { names.to_vec() } {
            files.require(&name)?;
            if contexts.iter().all(|context| context.name != name) {
                contexts.push(Self::new(name, &files.merged).await);
            }
        }
        Ok(contexts)
    }

    async fn new(name: String, kubeconfig: &Kubeconfig) -> Self {
        let connection = connection(&name, kubeconfig).await;
        let entry = kubeconfig.contexts.iter().find(|entry| entry.name == name).and_then(|it| it.context.as_ref());
        let names = [entry.map_or("", |entry| &entry.cluster), &name];
        let hints = |config: &kube::Config| EksHints::find(&names, &config.cluster_url, config.auth_info.exec.as_ref());
        Self { eks: connection.as_ref().ok().and_then(hints), name, connection }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The server, its CA and the user, as the kubeconfig has them.
    pub fn connection(&self) -> Result<&kube::Config, Failure> {
        self.connection.as_ref().map_err(Clone::clone)
    }

    /// Runs the exec plugin, if there is one. Its token is not renewed, so this is for one reading.
    pub async fn reader(&self) -> Result<Reader, Failure> {
        let mut config = self.connection()?.clone();
        plugin::resolve(&mut config.auth_info).await?;
        let client = Client::try_from(config.clone()).map_err(|error| match error {
            // kube's own words would quote the address, with its password if it has one.
            kube::Error::ProxyProtocolDisabled { .. } | kube::Error::ProxyProtocolUnsupported { .. } => Failure::new(
                Cause::Unreachable,
                "the proxy in proxy-url or HTTPS_PROXY is of a kind that is not supported",
            ),
            error if causes::is_version_1_certificate(&error) => Failure::new(
                Cause::Unauthenticated,
                "the client certificate is X.509 version 1, which is not supported: issue it again as version 3",
            ),
            error => {
                let message = format!("the context's credentials or CA cannot be used: {}", error_chain(&error));
                Failure::new(Cause::Unauthenticated, message)
            }
        });
        Ok(Reader::new(client?, Some(config), Deadline::NONE))
    }

    /// `None` when nothing says that it is EKS. An error says why the EKS API does not show the cluster.
    pub async fn identify(&self, settings: &Settings, fleet: &Fleet) -> Option<Result<Identified, Unidentified>> {
        let server = &self.connection.as_ref().ok()?.cluster_url;
        Some(self.eks.as_ref()?.identify(server, settings, fleet).await)
    }

    /// What Kubernetes shows is always read as the context's user, on EKS too.
    pub async fn collect(
        &self,
        config: &Arc<Config>,
        options: Options,
        settings: &Settings,
        updates: Option<KnownUpdates<'_>>,
    ) -> Snapshot {
        let (reader, identified) = join!(self.reader(), self.identify(settings, &config.fleet));
        let on_eks = async |Identified { aws, regional, name, .. }| {
            let collector = Collector::new(aws, config.clone(), options).through(reader.clone());
            match collector.collect(&regional, Request { name: &name, account: None, selectors: false, updates }).await
            {
                Collected::Seen(snapshot) => Ok(*snapshot),
                _ => Err(Failure::new(Cause::Other, "the cluster has just been deleted").into()),
            }
        };
        let with_eks = match identified {
            Some(Ok(identified)) => Some(on_eks(identified).await),
            Some(Err(failure)) => Some(Err(failure)),
            None => None,
        };
        let mut snapshot = match with_eks {
            // The identity that Kubernetes saw is the context's, which may not be the one that read EKS.
            Some(Ok(snapshot)) => Snapshot { principal: None, ..snapshot },
            Some(Err(why_not)) => self.without_eks(reader, config, options, Some(why_not)).await,
            None => self.without_eks(reader, config, options, None).await,
        };
        snapshot.context = Some(self.name.clone());
        if self.connection.as_ref().is_ok_and(|config| config.accept_invalid_certs) {
            snapshot.notes.push(Fix::new("The context skips TLS verification, so another server could have answered."));
        }
        snapshot
    }

    async fn without_eks(
        &self,
        reader: Result<Reader, Failure>,
        config: &Config,
        options: Options,
        why_not: Option<Unidentified>,
    ) -> Snapshot {
        let policy = config.policy(&self.target(&Tags::new()));
        let wants = Wants::new(&policy, self.provider(), options.all_ack_groups);
        let (version, contents) = match reader {
            Ok(api) if policy.kubernetes && options.kubernetes => {
                // Which pods are worth listing depends on the version.
                let version = api.version().await;
                let contents = match &version {
                    Ok(version) => read_kubernetes(api, wants, &policy, version.cluster()).await,
                    Err(_) => Box::default(),
                };
                (version, contents)
            }
            Ok(api) => (api.version().await, Box::default()),
            Err(failure) => (Err(failure), Box::default()),
        };
        let built_by_eks = version.as_ref().is_ok_and(VersionInfo::is_eks);
        let cluster = version.map(|version| version.cluster()).into();
        let mut snapshot = Snapshot { name: self.name.clone(), provider: Provider::Kubernetes, cluster, ..*contents };
        let hint = self.eks.as_ref().map(|hints| hints.cluster.clone());
        snapshot.eks_hint = hint.or_else(|| built_by_eks.then(EksHint::default));
        match why_not {
            Some(Unidentified::Failed(failure)) => {
                let of_eks = SourceName::ALL.iter().filter(|source| source.api(Provider::Kubernetes) == Api::Eks);
                of_eks.for_each(|source| snapshot.reset(*source, State::Failed(failure.clone())));
            }
            Some(Unidentified::NoAccess(why)) => snapshot.notes.push(Fix::new(format!("This is an EKS cluster, but the EKS rules were left out: {why}."))),
            None if built_by_eks => snapshot.notes.push(
                Fix::new("This looks like EKS, but the context does not say which cluster. Scan it by its name for the EKS rules."),
            ),
            None => {}
        }
        snapshot
    }

    /// What the kubeconfig says it is, whether or not EKS can be read.
    pub fn provider(&self) -> Provider {
        if self.eks.is_some() { Provider::Eks } else { Provider::Kubernetes }
    }

    /// Outside EKS, selectors see the context's name and nothing else.
    pub fn target<'a>(&'a self, tags: &'a Tags) -> Target<'a> {
        Target { name: &self.name, account: None, region: None, tags }
    }
}

async fn connection(name: &str, kubeconfig: &Kubeconfig) -> Result<kube::Config, Failure> {
    let broken = |why: String| Failure::new(Cause::Other, format!("the context {name} cannot be used: {why}"));
    let options = KubeConfigOptions { context: Some(name.to_owned()), ..KubeConfigOptions::default() };
    let config = kube::Config::from_custom_kubeconfig(kubeconfig.clone(), &options).await;
    let mut config = config.map_err(|error| broken(error_chain(&error)))?;
    configure(&mut config);
    match config.cluster_url.scheme_str() {
        Some("https") => {}
        // Like kubectl, it sends no credentials in the clear. `kubectl proxy` needs none.
        Some("http") => config.auth_info = AuthInfo::default(),
        _ => return Err(broken("its server does not start with https://".to_owned())),
    }
    // kubectl takes no proxy from the environment for plain HTTP or for this machine, where kind and k3d listen.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if (is_local || config.cluster_url.scheme_str() == Some("http")) && !has_own_proxy(name, kubeconfig) {
        config.proxy_url = None;
    }
    // It also takes `host:port` for an HTTP proxy.
    if let Some(bare) = config.proxy_url.as_ref().filter(|url| url.scheme().is_none()) {
        let with_scheme = format!("http://{bare}").parse();
        config.proxy_url = Some(with_scheme.map_err(|_| broken("its proxy's address is not a URL".to_owned()))?);
    }
    Ok(config)
}

fn has_own_proxy(name: &str, kubeconfig: &Kubeconfig) -> bool {
    let proxy = || {
        let context = kubeconfig.contexts.iter().find(|entry| entry.name == name)?.context.as_ref()?;
        kubeconfig.clusters.iter().find(|entry| entry.name == context.cluster)?.cluster.as_ref()?.proxy_url.as_ref()
    };
    proxy().is_some_and(|url| !url.is_empty())
}

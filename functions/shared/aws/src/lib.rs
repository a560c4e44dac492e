//! The way to AWS: one configuration and one connection pool, credentials for each account, and paced calls.

pub mod causes;
mod error;
mod http;
mod limiter;
mod partition;
mod service;
mod session;
mod signed;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use eks_vigil_core::is_region;
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_engine::{cache::Cache, config::Fleet};

use self::limiter::Limiter;
pub use self::signed::{Response, SignedCall};
pub use self::{
    error::AwsError, http::Http, limiter::backoff, partition::Partition, service::Service, session::Session,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(6);
const OPERATION_TIMEOUT: Duration = Duration::from_secs(15);

/// What the command line puts before the SDK's usual chain.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub profile: Option<String>,
    pub region: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum RegionError {
    #[error("no AWS region is set: pass --region or set AWS_REGION, or check that the profile exists and has a region")]
    Missing,
    #[error("{0:?} is not an AWS region such as us-east-1")]
    Invalid(String),
}

/// Build one for the process: its clones share connections, credentials and what was learnt about rate limits.
#[derive(Clone)]
pub struct Aws(Arc<Shared>);

struct Shared {
    sdk: SdkConfig,
    region: String,
    profile: Option<String>,
    own_account: OnceLock<String>,
    gives_up: AtomicBool,
    /// By the ARN of the role; `None` for the caller's own.
    credentials: Cache<Option<String>, Credentials, Failure>,
    caller: Cache<(), String, Failure>,
    limiters: Mutex<HashMap<Place, Arc<Limiter>>>,
    /// For the calls that are made without an SDK.
    http: Http,
}

/// A role, and then a region for EKS or the name of another service.
type Place = (Option<String>, String);

impl Aws {
    /// Calls nothing: credentials are looked for when first needed.
    pub async fn load(settings: Settings) -> Result<Self, RegionError> {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .operation_attempt_timeout(ATTEMPT_TIMEOUT)
            .operation_timeout(OPERATION_TIMEOUT);
        let http = http::for_sdk();
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .http_client(http.clone())
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::standard());
        if let Ok(name) = AppName::new("eks-vigil") {
            loader = loader.app_name(name);
        }
        if let Some(region) = settings.region {
            loader = loader.region(Region::new(region));
        }
        if let Some(profile) = &settings.profile {
            loader = loader.profile_name(profile);
        }
        let mut sdk = loader.load().await;

        // The SDK's chain would prefer keys in the environment, and so read another account than the one asked for.
        if let Some(profile) = &settings.profile {
            let config = ProviderConfig::without_region().with_region(sdk.region().cloned()).with_http_client(http);
            let provider = ProfileFileCredentialsProvider::builder().configure(&config).profile_name(profile).build();
            sdk = sdk.into_builder().credentials_provider(SharedCredentialsProvider::new(provider)).build();
        }
        Self::new(sdk, settings.profile)
    }

    pub fn new(sdk: SdkConfig, profile: Option<String>) -> Result<Self, RegionError> {
        let region = sdk.region().map(Region::to_string).filter(|name| !name.is_empty()).ok_or(RegionError::Missing)?;
        if !is_region(&region) {
            return Err(RegionError::Invalid(region));
        }
        Ok(Self(Arc::new(Shared {
            sdk,
            region,
            profile,
            own_account: OnceLock::new(),
            gives_up: AtomicBool::new(false),
            credentials: Cache::default(),
            caller: Cache::default(),
            limiters: Mutex::default(),
            http: Http::default(),
        })))
    }

    /// For clients that act as the caller itself, with timeouts and the SDK's standard retries.
    pub fn sdk(&self) -> &SdkConfig {
        &self.0.sdk
    }

    /// The caller's own region.
    pub fn region(&self) -> &str {
        &self.0.region
    }

    pub fn partition(&self) -> Partition {
        Partition::of(self.region())
    }

    /// For a command: a call that keeps timing out in an account and region is then not sent there again.
    pub fn giving_up(self) -> Self {
        self.0.gives_up.store(true, Ordering::Relaxed);
        self
    }

    /// Saves asking STS. A Lambda finds its account in the ARN that it was invoked by.
    pub fn set_own_account(&self, account: &str) {
        self.0.own_account.get_or_init(|| account.to_owned());
    }

    /// Asks STS only if nothing has told it yet.
    pub async fn own_account(&self) -> Result<&str, Failure> {
        if let Some(account) = self.0.own_account.get() {
            return Ok(account);
        }
        let caller = self.own_session().principal().await?;
        let account = caller.split(':').nth(4);
        let account = account.ok_or_else(|| Failure::new(Cause::Other, "GetCallerIdentity named no account"))?;
        Ok(self.0.own_account.get_or_init(|| account.to_owned()))
    }

    pub fn own_session(&self) -> Session {
        Session::new(self.clone(), None, None)
    }

    /// The caller's own session in its own account, and the fleet's role in any other.
    pub async fn session(&self, account: &str, fleet: &Fleet) -> Result<Session, Failure> {
        let own = self.own_account().await?;
        if account == own {
            return Ok(self.own_session());
        }
        match &fleet.role_name {
            Some(name) => {
                let role = format!("arn:{}:iam::{account}:role/{}", self.partition().name, name.trim_matches('/'));
                Ok(Session::new(self.clone(), Some(role), fleet.external_id.clone()))
            }
            None => Err(Failure::new(
                Cause::Denied,
                format!("the credentials are for account {own}, and the config has no role_name to reach {account}"),
            )),
        }
    }

    fn limiter(&self, role: Option<&str>, place: &str) -> Arc<Limiter> {
        let new = match (self.0.gives_up.load(Ordering::Relaxed), is_region(place)) {
            (true, _) => Limiter::giving_up,
            (false, true) => Limiter::among_others,
            (false, false) => Limiter::default,
        };
        lock(&self.0.limiters)
            .entry((role.map(str::to_owned), place.to_owned()))
            .or_insert_with(|| new().into())
            .clone()
    }
}

/// No lock here guards an invariant that a panic could leave broken.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! One identity: the caller's own, or a role in a member account.

use std::error::Error;
use std::time::{Duration, SystemTime};

use aws_config::{Region, SdkConfig, identity::IdentityCache, retry::RetryConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::text::error_chain;

use crate::{Aws, AwsError};

/// Credentials are renewed this long before they expire, so that nothing signed with them goes stale on the way.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5 * 60);
const KEEP_WITHOUT_EXPIRY: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, derive_more::Debug)]
#[debug("Session({role:?})")]
pub struct Session {
    pub(crate) aws: Aws,
    role: Option<String>,
    external_id: Option<String>,
}

impl Session {
    pub(crate) fn new(aws: Aws, role: Option<String>, external_id: Option<String>) -> Self {
        Self { aws, role, external_id }
    }

    /// The ARN of the role that it assumes, if it assumes one.
    pub fn role(&self) -> Option<&str> {
        self.role.as_deref()
    }

    pub fn aws(&self) -> &Aws {
        &self.aws
    }

    /// Kept until near their expiry.
    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        match &self.role {
            None => own_credentials(&self.aws).await,
            Some(role) => {
                let assume = || async { self.assume(role).await.map(with_lifetime) };
                self.aws.0.credentials.get(self.role.clone(), assume).await
            }
        }
    }

    /// The ARN of its role or user. For the caller's own that takes one call to STS.
    pub async fn principal(&self) -> Result<String, Failure> {
        if let Some(role) = &self.role {
            return Ok(role.clone());
        }
        let caller = self.caller().await?;
        Ok(role_of_session(&caller).unwrap_or(caller))
    }

    /// The ARN of the caller's own user or session.
    pub async fn caller(&self) -> Result<String, Failure> {
        let ask = || async {
            let sts = aws_sdk_sts::Client::new(&self.config(self.aws.region()));
            let caller = self.call("sts", "GetCallerIdentity", || sts.get_caller_identity().send()).await?;
            let arn = caller.arn.ok_or_else(|| Failure::new(Cause::Other, "GetCallerIdentity gave no ARN"))?;
            Ok((arn, KEEP_WITHOUT_EXPIRY))
        };
        self.aws.0.caller.get((), ask).await
    }

    /// For clients whose calls go through [`call`](Self::call), which does the retrying.
    pub fn config(&self, region: &str) -> SdkConfig {
        let config = self.aws.sdk().to_builder().region(Region::new(region.to_owned()));
        config
            .credentials_provider(SharedCredentialsProvider::new(self.clone()))
            .identity_cache(IdentityCache::no_cache())
            .retry_config(RetryConfig::disabled())
            .build()
    }

    /// Makes a call within the limits of `place`: a region for EKS, or the name of another service.
    pub async fn call<T, E, F>(&self, place: &str, action: &str, send: impl Fn() -> F) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        // From inside the SDK, missing credentials would look like a network failure and be retried.
        self.credentials().await?;
        self.send(place, action, send).await
    }

    async fn send<T, E, F>(&self, place: &str, action: &str, send: impl Fn() -> F) -> Result<T, AwsError>
    where
        E: ProvideErrorMetadata + Error + 'static,
        F: Future<Output = Result<T, SdkError<E>>>,
    {
        let attempt = || async { send().await.map_err(|error| AwsError::from_sdk(action, &error)) };
        self.aws.limiter(self.role(), place).call(action, attempt).await
    }

    async fn assume(&self, role: &str) -> Result<Credentials, Failure> {
        own_credentials(&self.aws).await?;
        let own = self.aws.own_session();
        let request = aws_sdk_sts::Client::new(&own.config(self.aws.region()))
            .assume_role()
            .role_arn(role)
            .role_session_name("eks-vigil")
            .set_external_id(self.external_id.clone());
        let given = own.send("sts", "AssumeRole", || request.clone().send()).await?.credentials;
        let given = given.ok_or_else(|| Failure::new(Cause::Other, "AssumeRole gave no credentials"))?;
        let expiry = SystemTime::try_from(given.expiration).ok();
        Ok(Credentials::new(given.access_key_id, given.secret_access_key, Some(given.session_token), expiry, "role"))
    }
}

impl ProvideCredentials for Session {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.credentials().await.map_err(CredentialsError::provider_error) })
    }
}

async fn own_credentials(aws: &Aws) -> Result<Credentials, Failure> {
    let missing = || match &aws.0.profile {
        Some(profile) => format!("the AWS profile {profile:?} does not exist, or has no credentials"),
        None => "no AWS credentials were found: pass --profile, or set AWS_PROFILE or AWS_ACCESS_KEY_ID".to_owned(),
    };
    let refuse = |message| Failure::new(Cause::Unauthenticated, message);
    let load = || async {
        let provider = aws.sdk().credentials_provider().ok_or_else(|| refuse(missing()))?;
        let credentials = provider.provide_credentials().await.map_err(|error| match (&error, error.source()) {
            (CredentialsError::CredentialsNotLoaded(_), _) | (_, None) => refuse(missing()),
            (_, Some(source)) => refuse(not_loaded(&error_chain(source))),
        })?;
        Ok(with_lifetime(credentials))
    };
    aws.0.credentials.get(None, load).await
}

/// The SDK wraps the cause in several layers that say only that there was an error.
fn not_loaded(chain: &str) -> String {
    let cause = Vec::from_iter(chain.split(": ").filter(|part| !part.contains("error occurred while"))).join(": ");
    if cause.contains("SSO") {
        format!("the AWS SSO session has expired or was never started: run aws sso login ({cause})")
    } else {
        format!("the AWS credentials could not be loaded: {cause}")
    }
}

fn with_lifetime(credentials: Credentials) -> (Credentials, Duration) {
    let keep = credentials.expiry().map_or(KEEP_WITHOUT_EXPIRY, |expiry| {
        let left = expiry.duration_since(SystemTime::now()).unwrap_or_default();
        left.saturating_sub(EXPIRY_MARGIN).max(left / 2)
    });
    (credentials, keep)
}

/// An access entry names the role, not one of its sessions. A session's ARN does not show the role's path.
fn role_of_session(arn: &str) -> Option<String> {
    let (prefix, session) = arn.split_once(":assumed-role/")?;
    let (role, _) = session.split_once('/')?;
    Some(format!("{}:role/{role}", prefix.replacen(":sts:", ":iam:", 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_the_role_behind_a_session() {
        let role = role_of_session("arn:aws-cn:sts::111122223333:assumed-role/ops/someone");
        assert_eq!(role.as_deref(), Some("arn:aws-cn:iam::111122223333:role/ops"));
        assert_eq!(role_of_session("arn:aws:iam::111122223333:user/ops"), None);
    }

    #[test]
    fn drops_credentials_before_they_expire() {
        let kept_minutes = |minutes: u64| {
            let expiry = SystemTime::now() + Duration::from_secs(minutes * 60 + 30);
            with_lifetime(Credentials::new("key", "secret", None, Some(expiry), "test")).1.as_secs() / 60
        };
        assert_eq!([kept_minutes(60), kept_minutes(4), kept_minutes(0)], [55, 2, 0]);
    }
}

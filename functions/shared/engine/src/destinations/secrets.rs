//! The routing keys and URLs that routes keep in Secrets Manager. No error here holds a secret's value.

use std::{str::FromStr, time::Duration};

use derive_more::Display;
use eks_vigil_core::{is_account, is_region, text::error_chain};
use serde_json::{Map, Value};
use serde_with::{DeserializeFromStr, SerializeDisplay};
use tokio::time::timeout;

use crate::cache::Cache;
use crate::ports::{Clock, DeliveryError, PortError, Retry};

const READ: &str = "secretsmanager:GetSecretValue";
/// PagerDuty may go on taking events for a key that leads nowhere, so a refusal is not the only reason to read again.
const KEPT: Duration = Duration::from_secs(300);
/// With a value in hand, a page waits no longer than this for a newer one.
const PATIENCE: Duration = Duration::from_secs(1);

/// The ARN of a secret in Secrets Manager.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Display, SerializeDisplay, DeserializeFromStr)]
#[display("{arn}")]
pub struct Secret {
    pub arn: String,
    pub region: String,
}

impl FromStr for Secret {
    type Err = &'static str;

    /// The error does not quote the text, which may be the key itself.
    fn from_str(arn: &str) -> Result<Self, Self::Err> {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_+=.@!-".contains(&byte))
        };
        match arn.split(':').collect::<Vec<_>>().as_slice() {
            ["arn", _, "secretsmanager", region, account, "secret", name]
                if is_region(region) && is_account(account) && is_name(name) =>
            {
                Ok(Self { arn: arn.to_owned(), region: (*region).to_owned() })
            }
            _ => Err("this takes the ARN of a secret in Secrets Manager, never the key or the URL itself"),
        }
    }
}

pub trait SecretStore: Sync {
    /// Empty for a secret that holds no text.
    fn read(&self, secret: &Secret) -> impl Future<Output = Result<String, DeliveryError>> + Send;
}

pub struct Secrets<S> {
    store: S,
    known: Cache<Secret, String, (Retry, String)>,
}

impl<S: SecretStore> Secrets<S> {
    pub fn new(store: S) -> Self {
        Self { store, known: Cache::default() }
    }

    /// Sends with the secret's value. If that is refused and has since been changed, it sends again with the new one.
    pub async fn with<F>(
        &self,
        secret: &Secret,
        clock: &dyn Clock,
        send: impl Fn(String) -> F,
    ) -> Result<(), DeliveryError>
    where
        F: Future<Output = Result<(), DeliveryError>>,
    {
        let value = self.value(secret, clock).await?;
        let refused = match send(value.clone()).await {
            Err(refused) if refused.retry == Retry::AfterRepair => refused,
            outcome => return outcome,
        };
        // The refusal may be of this message alone, so the value is kept unless there is a newer one.
        match self.read(secret).await {
            Ok(newer) if newer != value => {
                self.known.forget(secret);
                send(newer).await
            }
            _ => Err(refused),
        }
    }

    /// As it is now, whatever was read before.
    pub async fn read_afresh(&self, secret: &Secret) -> Result<String, String> {
        self.read(secret).await.map_err(|(_, error)| error)
    }

    /// The last value is used for as long as the store cannot give a newer one.
    async fn value(&self, secret: &Secret, clock: &dyn Clock) -> Result<String, DeliveryError> {
        let load = async |last: Option<String>| {
            let Some(last) = last else { return Ok((self.read(secret).await?, KEPT)) };
            match timeout(PATIENCE, self.read(secret)).await {
                Ok(Ok(value)) => Ok((value, KEPT)),
                failed => {
                    let error = failed.ok().and_then(Result::err).map(|(_, error)| error);
                    tracing::warn!(%secret, error, "could not read the secret again, so its last value is used");
                    Ok((last, KEPT / 5))
                }
            }
        };
        let value = self.known.renew(secret.clone(), clock, load).await;
        value.map_err(|(retry, error)| DeliveryError { retry, error: PortError::new("reading the secret", error) })
    }

    async fn read(&self, secret: &Secret) -> Result<String, (Retry, String)> {
        let text = self.store.read(secret).await.map_err(|failed| (failed.retry, error_chain(&failed.error)))?;
        let why = format!("{READ}: {secret} must hold the key or the URL as plain text, or as its only value");
        value_in(&text).ok_or((Retry::AfterRepair, why))
    }
}

/// The console stores a secret as a JSON object unless it is told otherwise.
fn value_in(text: &str) -> Option<String> {
    let value = match serde_json::from_str::<Map<String, Value>>(text) {
        Ok(fields) => fields.values().next().filter(|_| fields.len() == 1)?.as_str()?.to_owned(),
        Err(_) => text.to_owned(),
    };
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_is_taken_as_people_save_it() {
        let values = ["key\r\n", r#"{"routing_key": " key"}"#, r#"{"a": "1", "b": "2"}"#, " "].map(super::value_in);
        assert_eq!(values.each_ref().map(Option::as_deref), [Some("key"), Some("key"), None, None]);
    }
}

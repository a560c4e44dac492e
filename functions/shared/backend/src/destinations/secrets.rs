//! Reads a secret from Secrets Manager.

use std::time::Duration;

use eks_vigil_aws::{Service, Session, SignedCall};
use eks_vigil_engine::destinations::{Secret, SecretStore};
use eks_vigil_engine::ports::{DeliveryError, PortError, Retry};
use futures::FutureExt;
use serde_json::{Value, json};

const READ: &str = "secretsmanager:GetSecretValue";

pub(super) struct SecretsManager(pub(super) Session);

impl SecretStore for SecretsManager {
    async fn read(&self, secret: &Secret) -> Result<String, DeliveryError> {
        let call = SignedCall {
            service: Service::SecretsManager,
            region: &secret.region,
            action: "GetSecretValue",
            method: "POST",
            url: &format!("{}/", self.0.aws().endpoint(Service::SecretsManager, &secret.region)),
            headers: &[
                ("content-type", "application/x-amz-json-1.1"),
                ("x-amz-target", "secretsmanager.GetSecretValue"),
            ],
            body: &json!({"SecretId": secret.arn}).to_string().into_bytes(),
            timeout: Duration::from_secs(3),
        };
        // Boxed, or the SDK's futures nest deeper than the compiler will follow.
        let answer = self.0.send_signed(&call).boxed().await.map_err(|error| DeliveryError {
            retry: if error.is_temporary() { Retry::Soon } else { Retry::AfterRepair },
            error: PortError::new(READ, error),
        })?;
        let answer: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        Ok(answer.get("SecretString").and_then(Value::as_str).unwrap_or_default().to_owned())
    }
}

//! Any URL that takes the `json` format.

use eks_vigil_core::alert::Message;
use serde::{Deserialize, Serialize};

use super::{Format, Kind, Post, Secret, Transport};
use crate::{config::RouteEntry, render::render};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[display("a webhook, at the URL in {secret}")]
pub struct Webhook {
    secret: Secret,
}

impl Kind for Webhook {
    fn from_keys(keys: &RouteEntry) -> Result<Option<Self>, &'static str> {
        Ok(keys.webhook.clone().map(|secret| Self { secret }))
    }

    fn place(&self) -> String {
        self.secret.to_string()
    }

    fn pace(&self) -> usize {
        5
    }

    fn transport(&self, message: &Message, deployment: &str) -> Transport<'_> {
        let body = render(message, Format::Json, deployment).body;
        let post =
            Post::to_secret_url("the call to the webhook", body, |reply| matches!(reply.status, 400 | 413 | 422));
        Transport::Posts(&self.secret, vec![post])
    }
}

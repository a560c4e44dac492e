//! An SNS topic.

use std::str::FromStr;

use derive_more::Display;
use eks_vigil_core::{alert::Message, is_account, is_region};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Kind, Transport};
use crate::{config::RouteEntry, render::render};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[display("{format} to {topic}")]
pub struct Sns {
    pub topic: Topic,
    pub format: Format,
}

impl Kind for Sns {
    fn from_keys(keys: &RouteEntry) -> Result<Option<Self>, &'static str> {
        Ok(keys.topic.clone().map(|topic| Self { topic, format: keys.format.unwrap_or_default() }))
    }

    fn place(&self) -> String {
        self.topic.to_string()
    }

    /// SNS suspends an email subscription above ten a second, and chat takes one.
    fn pace(&self) -> usize {
        if self.is_chat() { 1 } else { 5 }
    }

    fn transport(&self, message: &Message, deployment: &str) -> Transport<'_> {
        Transport::Topic(&self.topic, render(message, self.format, deployment))
    }

    fn is_chat(&self) -> bool {
        self.format == Format::Chatbot
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Amazon Q Developer's custom notification, for Slack and Teams.
    Chatbot,
}

/// The ARN of a standard SNS topic.
#[derive(Clone, Debug, PartialEq, Eq, Display, SerializeDisplay, DeserializeFromStr)]
#[display("{arn}")]
pub struct Topic {
    arn: String,
    region: String,
}

impl Topic {
    pub fn arn(&self) -> &str {
        &self.arn
    }

    pub fn region(&self) -> &str {
        &self.region
    }
}

impl FromStr for Topic {
    type Err = String;

    fn from_str(arn: &str) -> Result<Self, String> {
        let is_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match arn.split(':').collect::<Vec<_>>().as_slice() {
            [.., name] if name.ends_with(".fifo") => Err(format!("`{arn}` is a FIFO topic; use a standard one")),
            ["arn", _, "sns", region, account, name] if is_region(region) && is_account(account) && is_name(name) => {
                Ok(Self { arn: arn.to_owned(), region: (*region).to_owned() })
            }
            _ => Err(format!("`{arn}` is not the ARN of an SNS topic")),
        }
    }
}

//! The identity of an EKS cluster.

use std::str::FromStr;

use derive_more::Display;
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// A cluster's ARN, taken apart. Every part is checked, so each is safe in a URL, a host name or a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, SerializeDisplay, DeserializeFromStr)]
#[display("arn:{partition}:eks:{region}:{account}:cluster/{name}")]
pub struct ClusterId {
    partition: String,
    account: String,
    region: String,
    name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidClusterId {
    text: String,
    expected: &'static str,
}

fn require(text: &str, valid: bool, expected: &'static str) -> Result<String, InvalidClusterId> {
    if valid { Ok(text.to_owned()) } else { Err(InvalidClusterId { text: text.to_owned(), expected }) }
}

impl ClusterId {
    pub fn new(partition: &str, account: &str, region: &str, name: &str) -> Result<Self, InvalidClusterId> {
        Ok(Self {
            partition: require(partition, partition.starts_with("aws") && is_slug(partition), "an AWS partition")?,
            account: require(account, is_account(account), "a 12-digit account id")?,
            region: require(region, is_region(region), "a region such as us-east-1")?,
            name: require(name, is_cluster_name(name), "an EKS cluster name (up to 100 letters, digits, - and _)")?,
        })
    }

    /// The cluster in the ARN of a cluster or of something in one: an add-on, a node group, a capability.
    pub fn owning(arn: &str) -> Result<Self, InvalidClusterId> {
        let invalid = || InvalidClusterId { text: arn.to_owned(), expected: "the ARN of an EKS cluster" };
        match arn.splitn(6, ':').collect::<Vec<_>>().as_slice() {
            ["arn", partition, "eks", region, account, resource] => {
                Self::new(partition, account, region, resource.split('/').nth(1).ok_or_else(invalid)?)
            }
            _ => Err(invalid()),
        }
    }

    pub fn partition(&self) -> &str {
        &self.partition
    }

    pub fn account(&self) -> &str {
        &self.account
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `None` in the isolated partitions, whose consoles have no public address.
    pub fn console_url(&self) -> Option<String> {
        Some(format!("https://{}/eks/home?region={}#/clusters/{}", self.console_host()?, self.region, self.name))
    }

    pub fn console_host(&self) -> Option<String> {
        let region = &self.region;
        Some(match self.partition.as_str() {
            "aws" => format!("{region}.console.aws.amazon.com"),
            "aws-us-gov" => "console.amazonaws-us-gov.com".to_owned(),
            "aws-cn" => "console.amazonaws.cn".to_owned(),
            _ => return None,
        })
    }
}

impl FromStr for ClusterId {
    type Err = InvalidClusterId;

    fn from_str(arn: &str) -> Result<Self, InvalidClusterId> {
        let id = Self::owning(arn)?;
        require(arn, id.to_string() == arn, "the ARN of an EKS cluster").map(|_| id)
    }
}

fn is_slug(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

pub fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_region(text: &str) -> bool {
    is_slug(text)
        && text.split('-').count() >= 3
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.ends_with(|c: char| c.is_ascii_digit())
}

pub fn is_cluster_name(text: &str) -> bool {
    text.len() <= 100
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_cluster_in_the_arn_of_its_node_group() {
        let arn = "arn:aws-cn:eks:cn-north-1:111122223333:nodegroup/prod/web/0a";
        let id = ClusterId::owning(arn).unwrap();
        assert_eq!(id.to_string(), "arn:aws-cn:eks:cn-north-1:111122223333:cluster/prod");
        assert!(arn.parse::<ClusterId>().is_err());
    }

    #[test]
    fn refuses_parts_that_could_redirect_a_request() {
        for arn in [
            "arn:aws:eks:us-east-1.example.com/x-1:111122223333:cluster/prod",
            "arn:aws:eks:us-east-1:1111:cluster/prod",
            "arn:aws:eks:us-east-1:111122223333:cluster/..",
            "arn:aws:ecs:us-east-1:111122223333:cluster/prod",
            "kube-system/coredns",
        ] {
            assert!(ClusterId::owning(arn).is_err(), "{arn}");
        }
    }

    #[test]
    fn links_to_the_console_of_its_partition() {
        let link = |partition, region| ClusterId::new(partition, "111122223333", region, "a").unwrap().console_url();
        assert!(link("aws", "eu-west-1").unwrap().starts_with("https://eu-west-1.console.aws.amazon.com/eks/"));
        assert!(link("aws-us-gov", "us-gov-west-1").unwrap().starts_with("https://console.amazonaws-us-gov.com/"));
        assert!(link("aws-cn", "cn-north-1").unwrap().starts_with("https://console.amazonaws.cn/"));
        assert_eq!(link("aws-iso", "us-iso-east-1"), None);
    }
}

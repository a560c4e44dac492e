//! The partitions of AWS, each with its own ARNs and host names.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The second field of an ARN.
    pub name: &'static str,
    pub dns_suffix: &'static str,
}

/// The start of a region's name, with the partition's name and DNS suffix.
const SEPARATE: [(&str, &str, &str); 7] = [
    ("cn-", "aws-cn", "amazonaws.com.cn"),
    ("us-gov-", "aws-us-gov", "amazonaws.com"),
    ("eusc-", "aws-eusc", "amazonaws.eu"),
    ("us-iso-", "aws-iso", "c2s.ic.gov"),
    ("us-isob-", "aws-iso-b", "sc2s.sgov.gov"),
    ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"),
    ("us-isof-", "aws-iso-f", "csp.hci.ic.gov"),
];

impl Partition {
    pub fn of(region: &str) -> Self {
        let separate = SEPARATE.into_iter().find(|(prefix, ..)| region.starts_with(prefix));
        let (_, name, dns_suffix) = separate.unwrap_or(("", "aws", "amazonaws.com"));
        Self { name, dns_suffix }
    }

    pub(crate) fn dual_stack_suffix(self) -> &'static str {
        match self.name {
            "aws" | "aws-us-gov" => "api.aws",
            "aws-cn" => "api.amazonwebservices.com.cn",
            "aws-eusc" => "api.amazonwebservices.eu",
            _ => self.dns_suffix,
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};

    use super::*;

    #[tokio::test]
    async fn agrees_with_the_sdk_on_the_host_of_sts() {
        for region in SEPARATE.iter().map(|(prefix, ..)| format!("{prefix}east-1")).chain(["eu-west-1".into()]) {
            let region = region.replace("eusc-", "eusc-de-");
            let params = Params::builder().region(&region).build().unwrap();
            let endpoint = DefaultResolver::new().resolve_endpoint(&params).await.unwrap();
            assert_eq!(endpoint.url(), format!("https://sts.{region}.{}", Partition::of(&region).dns_suffix));
        }
    }
}

//! For unit tests that talk to the EKS stand-in.

use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use eks_vigil_testbed::{ACCESS_KEY, ACCOUNT, Eks, REGION, SECRET_KEY};

use eks_vigil_aws::Aws;

/// Reads nothing from the environment, and knows its account as a Lambda does.
pub(crate) fn for_stand_in(eks: &Eks) -> Aws {
    let credentials = Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test");
    let sdk = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new(REGION))
        .endpoint_url(eks.url())
        .credentials_provider(SharedCredentialsProvider::new(credentials));
    let aws = Aws::new(sdk.build(), None).unwrap();
    aws.set_own_account(ACCOUNT);
    aws
}

//! The AWS services behind the engine's ports, and what a Lambda does around its work.

mod bucket;
mod cloudwatch;
mod destinations;
mod inspect;
pub mod lambda;
mod queue;
#[cfg(test)]
mod scripted_aws;
mod store;

use aws_sdk_sqs::error::{ProvideErrorMetadata, SdkError};
use eks_vigil_aws::AwsError;
use eks_vigil_engine::ports::PortError;

pub use self::bucket::{S3Bucket, parse_bucket};
pub use self::cloudwatch::CloudWatch;
pub use self::destinations::Destinations;
pub use self::inspect::Inspector;
pub use self::queue::SqsQueue;
pub use self::store::DynamoStore;

/// The SDK's own text for an error is a dump of its fields.
fn failed<E: ProvideErrorMetadata + std::error::Error + 'static>(
    action: &'static str,
    error: SdkError<E>,
) -> PortError {
    PortError::new(action, AwsError::from_sdk("AWS", &error))
}

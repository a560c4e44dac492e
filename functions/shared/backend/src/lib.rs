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

pub use self::{
    bucket::{S3Bucket, parse_bucket},
    cloudwatch::CloudWatch,
    destinations::Destinations,
    inspect::Inspector,
    queue::SqsQueue,
    store::DynamoStore,
};

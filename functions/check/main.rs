//! The Lambda that turns jobs into alerts and metrics.

use std::{process::ExitCode, sync::Arc};

use eks_vigil_aws::Aws;
use eks_vigil_backend::lambda::{self, BatchedMetrics, Environment, LambdaError, Reply};
use eks_vigil_backend::{CloudWatch, Destinations, DynamoStore, S3Bucket, SqsQueue};
use eks_vigil_collect::{Bound, Collector, Options};
use eks_vigil_engine::ports::{DeliveryJob, Job, SystemClock};
use eks_vigil_engine::probe::{self, RoutesProbe};
use eks_vigil_engine::{check::Checker, delivery::Courier};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    lambda::start(run).await
}

async fn run(environment: Environment, aws: Aws) -> Result<(), LambdaError> {
    let config = Arc::new(environment.config);
    let queue = &SqsQueue::new(aws.sdk(), &environment.queue_url).with_deliveries(environment.delivery_queue_url);
    let bucket = environment.bucket.as_ref().map(|name| S3Bucket::new(&aws, name));
    let store = &DynamoStore::new(aws.sdk(), &environment.table);
    let messages = &Destinations::new(&aws, &environment.deployment);
    let metrics_queue = environment.metrics_queue_url.map(|url| SqsQueue::new(aws.sdk(), &url));
    let metrics = &BatchedMetrics::new(CloudWatch::new(aws.sdk(), &environment.deployment)).through(metrics_queue);
    let routes = &config.routes(&environment.topic);
    let checker = Checker {
        config: &config,
        observer: &Collector::new(
            aws.clone(),
            config.clone(),
            Options {
                looks_ahead: bucket.is_some(),
                bound: Bound::of_function(environment.megabytes),
                ..Options::default()
            },
        ),
        bucket: bucket.as_ref(),
        courier: Courier { routes, store, messages, metrics, queue, clock: &SystemClock },
    };
    let handle = async |payload, deadline| {
        if payload == probe::request() {
            let (bucket, alert_topic) = (environment.bucket.clone(), environment.topic.arn().to_owned());
            return Ok(Reply::Probe(RoutesProbe { bucket, alert_topic, routes: messages.probe(routes).await }));
        }
        let check = async |jobs: &[Job]| checker.run(jobs, deadline).await;
        let deliver = async |job: &DeliveryJob| checker.courier.run(job, deadline).await;
        metrics.during(deadline, lambda::check_jobs(queue, payload, deadline, check, deliver)).await.map(Reply::Work)
    };
    lambda::serve(&aws, handle).await
}

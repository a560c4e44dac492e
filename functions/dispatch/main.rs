//! The Lambda that turns events, the sweep and the tick into jobs.

use std::process::ExitCode;

use eks_vigil_aws::Aws;
use eks_vigil_backend::lambda::{self, BatchedMetrics, Environment, LambdaError, Reply};
use eks_vigil_backend::{CloudWatch, DynamoStore, SqsQueue};
use eks_vigil_collect::fleet::Discovery;
use eks_vigil_engine::dispatch::{DiscoveryQueue, Dispatcher};
use eks_vigil_engine::{ports::SystemClock, probe};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // The module deploys this program a second time, with that handler.
    if std::env::var("_HANDLER").is_ok_and(|handler| handler == "config") {
        return lambda::serve_config_layers().await;
    }
    lambda::start(run).await
}

async fn run(environment: Environment, aws: Aws) -> Result<(), LambdaError> {
    let discovery_queue = environment.discovery_queue_url.map(|url| SqsQueue::new(aws.sdk(), &url));
    let metrics = &BatchedMetrics::new(CloudWatch::new(aws.sdk(), &environment.deployment));
    let dispatcher = Dispatcher {
        partition: aws.partition().name,
        listing: &Discovery::new(aws.clone(), environment.config.fleet.clone()),
        store: &DynamoStore::new(aws.sdk(), &environment.table),
        queue: &SqsQueue::new(aws.sdk(), &environment.queue_url).with_deliveries(environment.delivery_queue_url),
        metrics,
        clock: &SystemClock,
        discovery_queue: discovery_queue.as_ref().map(|queue| queue as &dyn DiscoveryQueue),
    };
    let handle = async |payload, deadline| {
        if payload == probe::request() {
            return Ok(Reply::Probe(
                metrics.during(deadline, dispatcher.probe(&environment.config.fleet, deadline)).await?,
            ));
        }
        metrics.during(deadline, lambda::dispatch_event(&dispatcher, payload, deadline)).await.map(Reply::Work)
    };
    lambda::serve(&aws, handle).await
}

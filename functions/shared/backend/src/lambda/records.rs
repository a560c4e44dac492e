//! Takes jobs out of SQS's records, and tells Lambda which of them failed.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use eks_vigil_core::text::error_chain;
use eks_vigil_engine::dispatch::{DiscoveryJob, Dispatcher};
use eks_vigil_engine::fleet::Listing;
use eks_vigil_engine::ports::{DeliveryJob, Job, JobQueue, MetricPublisher, Store};
use futures::future::join_all;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, Span, field::Empty};

use super::LambdaError;
use crate::queue::{MetricsJob, SqsQueue, decode};

/// By how often the job has been received. Until it returns, its cluster's later jobs wait behind it.
const RETRY_SECONDS: [u64; 4] = [5, 15, 45, 120];

/// Handles an event from EventBridge, which needs no answer, or discovery jobs and metrics from SQS.
pub async fn dispatch_event<L: Listing, S: Store, Q: JobQueue, M: MetricPublisher>(
    dispatcher: &Dispatcher<'_, L, S, Q, M>,
    payload: Value,
    deadline: Instant,
) -> Result<SqsBatchResponse, LambdaError> {
    if payload.pointer("/Records/0/body").is_none() {
        dispatcher.handle(&payload, deadline).await?;
        return Ok(SqsBatchResponse::default());
    }
    let discover = async |record: SqsMessage| {
        let work = async {
            if let Ok(MetricsJob { metrics, .. }) = decode(body(&record), MetricsJob::SCHEMA) {
                return Ok(dispatcher.metrics.publish(&metrics).await?);
            }
            let job: DiscoveryJob = decode(body(&record), DiscoveryJob::SCHEMA)?;
            Span::current().record("account", &job.account);
            Ok(dispatcher.discover(job, deadline).await?)
        };
        (!succeeds(&record, deadline, work).await).then_some(record)
    };
    let failed = join_all(records(&payload)?.into_iter().map(discover)).await;
    Ok(answer(&failed.into_iter().flatten().collect::<Vec<_>>()))
}

/// Works on all clusters at once, so that a slow one delays no other. A job that fails comes back soon, not after the
/// queue's long visibility timeout.
pub async fn check_jobs<E: Into<LambdaError>>(
    queue: &SqsQueue,
    payload: Value,
    deadline: Instant,
    check: impl AsyncFn(&[Job]) -> Result<(), E>,
    deliver: impl AsyncFn(&DeliveryJob),
) -> Result<SqsBatchResponse, LambdaError> {
    let work = async |records: Vec<SqsMessage>| {
        let (mut jobs, mut served, mut failed) = (Vec::<Job>::new(), Vec::new(), Vec::new());
        for record in records {
            let take = async {
                match decode(body(&record), Job::SCHEMA) {
                    Ok(delivery) => deliver(&delivery).await,
                    Err(_) => {
                        jobs.push(decode(body(&record), Job::SCHEMA)?);
                        served.push(record.clone());
                    }
                }
                Ok(())
            };
            if !succeeds(&record, deadline, take).await {
                failed.push(record);
            }
        }
        // They are all of one cluster, and one look at it serves them all.
        if let Some((record, job)) = served.last().zip(jobs.last()) {
            let check = async {
                Span::current().record("cluster", job.cluster.to_string());
                check(&jobs).await.map_err(Into::into)
            };
            if !succeeds(record, deadline, check).await {
                failed.extend(served);
            }
        }
        failed
    };
    let failed = join_all(by_group(records(&payload)?).into_iter().map(work)).await.concat();
    let release = async |record: &SqsMessage| {
        if let Some(receipt) = &record.receipt_handle
            && let Err(error) = queue.release(receipt, retry_delay(record)).await
        {
            tracing::warn!(error = error_chain(&error), "the job will come back only after the visibility timeout");
        }
    };
    join_all(failed.iter().map(release)).await;
    Ok(answer(&failed))
}

fn records(payload: &Value) -> Result<Vec<SqsMessage>, LambdaError> {
    Ok(SqsEvent::deserialize(payload).map_err(|error| format!("the payload is not an SQS event: {error}"))?.records)
}

fn body(record: &SqsMessage) -> &str {
    record.body.as_deref().unwrap_or_default()
}

/// A record from a standard queue is a group by itself.
fn by_group(records: Vec<SqsMessage>) -> Vec<Vec<SqsMessage>> {
    let group_of = |record: &SqsMessage| record.attributes.get("MessageGroupId").cloned();
    let mut groups: Vec<Vec<SqsMessage>> = Vec::new();
    for record in records {
        let id = group_of(&record);
        match groups.iter_mut().find(|group| id.is_some() && group.first().and_then(group_of) == id) {
            Some(group) => group.push(record),
            None => groups.push(vec![record]),
        }
    }
    groups
}

async fn succeeds(record: &SqsMessage, deadline: Instant, work: impl Future<Output = Result<(), LambdaError>>) -> bool {
    let span = tracing::error_span!("job", message_id = record.message_id, cluster = Empty, account = Empty);
    // Boxed, or the SDK's futures nest deeper than the compiler will lay out.
    let outcome = timeout_at(deadline, Box::pin(work)).instrument(span.clone()).await;
    let outcome = outcome.unwrap_or_else(|_| Err("it ran out of time".into()));
    outcome
        .inspect_err(|error| tracing::error!(parent: &span, error = error_chain(error.as_ref()), "the job failed"))
        .is_ok()
}

fn answer(failed: &[SqsMessage]) -> SqsBatchResponse {
    let mut response = SqsBatchResponse::default();
    for record in failed {
        // Lambda takes an empty id to mean that the whole batch failed, which is the safe reading.
        response.add_failure(record.message_id.clone().unwrap_or_default());
    }
    response
}

fn retry_delay(record: &SqsMessage) -> Duration {
    let received = record.attributes.get("ApproximateReceiveCount").and_then(|count| count.parse().ok());
    let seconds = RETRY_SECONDS.into_iter().take(received.unwrap_or(1).max(1)).next_back();
    Duration::from_secs(seconds.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use serde_json::json;

    use super::*;
    use crate::scripted_aws::ScriptedAws;

    fn record(id: &str, cluster: &str, schema: u32) -> Value {
        let job = json!({"schema": schema, "cluster": format!("arn:aws:eks:us-east-1:111122223333:cluster/{cluster}")});
        let attributes = json!({"MessageGroupId": cluster, "ApproximateReceiveCount": "2"});
        json!({"messageId": id, "receiptHandle": id, "body": job.to_string(), "attributes": attributes})
    }

    /// The clusters that were checked, the ids that failed, and what SQS was asked.
    async fn run(records: &[Value]) -> (Vec<String>, Vec<String>, Vec<Value>) {
        let (aws, checked) = (ScriptedAws::new(|_, _| (200, "{}".to_owned())), RefCell::new(Vec::new()));
        let check = async |jobs: &[Job]| {
            checked.borrow_mut().push(jobs[0].cluster.name().to_owned());
            match jobs[0].cluster.name() {
                "failing" => Err("the table is away"),
                "hanging" => std::future::pending().await,
                "slow" => {
                    tokio::time::sleep(Duration::from_secs(31)).await;
                    Ok(())
                }
                _ => Ok(()),
            }
        };
        let queue = SqsQueue::new(&aws.sdk(), "http://127.0.0.1:1/111122223333/jobs.fifo");
        let deadline = Instant::now() + Duration::from_secs(60);
        let response = check_jobs(&queue, json!({"Records": records}), deadline, check, async |_| ()).await.unwrap();
        let failed = response.batch_item_failures.into_iter().map(|failure| failure.item_identifier).collect();
        (checked.take(), failed, aws.requests().iter().map(|request| request.json()).collect())
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_job_holds_back_only_its_own_cluster_and_returns_soon() {
        let records =
            [record("a", "failing", 1), record("b", "newer", 2), record("c", "fine", 1), record("d", "failing", 1)];
        let (checked, failed, released) = run(&records).await;
        assert_eq!(checked, ["failing", "fine"]);
        assert_eq!(failed, ["a", "d", "b"]);
        assert_eq!(released.iter().map(|call| &call["ReceiptHandle"]).collect::<Vec<_>>(), ["a", "d", "b"]);
        assert_eq!(released[0]["VisibilityTimeout"], 15);
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_that_hangs_ends_at_the_deadline_and_delays_no_other_cluster() {
        let (checked, failed, _) = run(&[record("a", "hanging", 1), record("b", "fine", 1)]).await;
        assert_eq!(checked, ["hanging", "fine"]);
        assert_eq!(failed, ["a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn one_check_serves_all_the_jobs_of_a_slow_cluster() {
        let records: Vec<_> = (0..10).map(|number| record(&number.to_string(), "slow", 1)).collect();
        let (checked, failed, _) = run(&records).await;
        assert!(checked == ["slow"] && failed.is_empty(), "{checked:?}, {failed:?}");
    }
}

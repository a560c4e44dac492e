//! The SQS queues: jobs and deliveries for `check`, and accounts and metrics for `dispatch`.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_sqs::{Client, types::SendMessageBatchRequestEntry as Entry};
use eks_vigil_aws::backoff;
use eks_vigil_core::{text::digest, text::error_chain};
use eks_vigil_engine::dispatch::{DiscoveryJob, DiscoveryQueue};
use eks_vigil_engine::ports::{DeliveryJob, Job, JobQueue, Metric, PortError, QueuedJob};
use futures::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

const SEND: &str = "sqs:SendMessage";
const BATCH_ENTRIES: usize = 10;
const BATCH_BYTES: usize = 256 * 1024;
const BATCHES_AT_ONCE: usize = 8;
/// For entries that fail inside a call that succeeds. The SDK retries the call itself.
const ENTRY_ATTEMPTS: u32 = 4;

#[derive(Debug, thiserror::Error)]
pub(crate) enum UnreadableJob {
    #[error("the job has schema {found}, and this release reads only up to {newest}: a newer eks-vigil wrote it")]
    NewerSchema { found: u32, newest: u32 },
    #[error("the job cannot be read")]
    Json(#[from] serde_json::Error),
}

/// Reads a message's body, if its `schema` is no later than `newest`.
pub(crate) fn decode<T: DeserializeOwned>(body: &str, newest: u32) -> Result<T, UnreadableJob> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    match serde_json::from_str(body)? {
        Versioned { schema } if schema > newest => Err(UnreadableJob::NewerSchema { found: schema, newest }),
        _ => Ok(serde_json::from_str(body)?),
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MetricsJob {
    schema: u32,
    pub(crate) metrics: Vec<Metric>,
}

impl MetricsJob {
    pub(crate) const SCHEMA: u32 = 1;
}

#[derive(Debug)]
pub struct SqsQueue {
    client: Client,
    url: String,
    deliveries_url: String,
    senders: Semaphore,
}

struct Outgoing {
    /// The cluster or account, for the log.
    about: String,
    entry: Entry,
}

impl SqsQueue {
    pub fn new(sdk: &SdkConfig, url: &str) -> Self {
        let (url, deliveries_url) = (url.to_owned(), url.to_owned());
        Self { client: Client::new(sdk), url, deliveries_url, senders: Semaphore::new(BATCHES_AT_ONCE) }
    }

    /// Without a queue of their own, delivery jobs share that of the checks.
    pub fn with_deliveries(self, url: Option<String>) -> Self {
        Self { deliveries_url: url.unwrap_or(self.deliveries_url), ..self }
    }

    /// Lets a received message be delivered again after `delay`.
    pub(crate) async fn release(&self, receipt_handle: &str, delay: Duration) -> Result<(), PortError> {
        let request = (self.client.change_message_visibility().queue_url(&self.url).receipt_handle(receipt_handle))
            .visibility_timeout(delay.as_secs().try_into().unwrap_or(i32::MAX));
        request.send().await.map(drop).map_err(|error| crate::failed("sqs:ChangeMessageVisibility", error))
    }

    pub(crate) async fn send_metrics(&self, metrics: &[Metric]) -> Result<(), PortError> {
        let entry = entry(0, &MetricsJob { schema: MetricsJob::SCHEMA, metrics: metrics.to_vec() })?;
        self.send_batch(&self.url, vec![Outgoing { about: "metrics".to_owned(), entry }]).await
    }

    async fn send_all(&self, url: &str, messages: Vec<Outgoing>) -> Result<(), PortError> {
        let sending: Vec<_> = batches(messages).into_iter().map(|batch| self.send_batch(url, batch)).collect();
        join_all(sending).await.into_iter().collect()
    }

    async fn send_batch(&self, url: &str, mut batch: Vec<Outgoing>) -> Result<(), PortError> {
        let _turn = self.senders.acquire().await;
        let mut attempts = 0;
        let error = loop {
            let entries = batch.iter().map(|message| message.entry.clone()).collect();
            let answer = match self.client.send_message_batch().queue_url(url).set_entries(Some(entries)).send().await {
                Ok(answer) => answer,
                Err(error) => break crate::failed(SEND, error),
            };
            batch.retain(|message| !answer.successful.iter().any(|sent| sent.id == message.entry.id));
            if batch.is_empty() {
                return Ok(());
            }
            attempts += 1;
            if attempts == ENTRY_ATTEMPTS {
                let said =
                    answer.failed.first().map(|entry| format!("{}: {}", entry.code, entry.message().unwrap_or("")));
                break PortError::new(SEND, said.unwrap_or_else(|| "the answer left an entry out".to_owned()));
            }
            tokio::time::sleep(backoff(attempts)).await;
        };
        let lost: Vec<_> = batch.iter().map(|message| message.about.as_str()).collect();
        tracing::error!(jobs = lost.join(" "), error = error_chain(&error), "these jobs were not queued");
        Err(error)
    }
}

impl JobQueue for SqsQueue {
    async fn send(&self, jobs: &[QueuedJob]) -> Result<(), PortError> {
        // An ARN can be longer than the 128 characters that a group's id may have.
        let about = |job: &Job| (job.cluster.to_string(), digest(&[&job.cluster.to_string()], 32));
        self.send_all(&self.url, in_groups(jobs, about)?).await
    }

    async fn send_deliveries(&self, jobs: &[QueuedJob<DeliveryJob>]) -> Result<(), PortError> {
        self.send_all(&self.deliveries_url, in_groups(jobs, |job| (job.line(), job.line()))?).await
    }
}

/// `about` gives a job's name for the log, and its message group.
fn in_groups<J: Serialize>(
    jobs: &[QueuedJob<J>],
    about: impl Fn(&J) -> (String, String),
) -> Result<Vec<Outgoing>, PortError> {
    let message = |(position, queued): (usize, &QueuedJob<J>)| {
        let ((about, group), mut entry) = (about(&queued.job), entry(position, &queued.job)?);
        entry.message_group_id = Some(group);
        entry.message_deduplication_id = Some(queued.deduplication_id.clone());
        Ok(Outgoing { about, entry })
    };
    jobs.iter().enumerate().map(message).collect()
}

impl DiscoveryQueue for SqsQueue {
    fn send<'a>(&'a self, jobs: &'a [DiscoveryJob]) -> BoxFuture<'a, Result<(), PortError>> {
        let message = |(position, job): (usize, &DiscoveryJob)| {
            Ok(Outgoing { about: job.account.clone(), entry: entry(position, job)? })
        };
        let messages: Result<_, PortError> = jobs.iter().enumerate().map(message).collect();
        Box::pin(async { self.send_all(&self.url, messages?).await })
    }
}

fn entry(position: usize, job: &impl Serialize) -> Result<Entry, PortError> {
    let body = serde_json::to_string(job).map_err(|error| PortError::new(SEND, error))?;
    Entry::builder().id(position.to_string()).message_body(body).build().map_err(|error| PortError::new(SEND, error))
}

fn batches(messages: Vec<Outgoing>) -> Vec<Vec<Outgoing>> {
    let size = |message: &Outgoing| message.entry.message_body.len();
    let mut batches: Vec<Vec<Outgoing>> = Vec::new();
    for message in messages {
        let has_room = |batch: &&mut Vec<Outgoing>| {
            batch.len() < BATCH_ENTRIES && batch.iter().map(size).sum::<usize>() + size(&message) <= BATCH_BYTES
        };
        match batches.last_mut().filter(has_room) {
            Some(batch) => batch.push(message),
            None => batches.push(vec![message]),
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use eks_vigil_core::ClusterId;
    use serde_json::{Value, json};

    use super::*;
    use crate::scripted_aws::ScriptedAws;

    const URL: &str = "http://127.0.0.1:1/111122223333/jobs.fifo";

    fn cluster(n: usize) -> ClusterId {
        ClusterId::new("aws", "111122223333", "us-east-1", &format!("{n:0100}")).unwrap()
    }

    fn jobs(count: usize) -> Vec<QueuedJob> {
        (0..count).map(|n| QueuedJob { job: Job::new(cluster(n)), deduplication_id: format!("d{n}") }).collect()
    }

    /// Refuses the entry with the id 3 in as many of the first calls.
    fn sqs(refusing_calls: usize) -> ScriptedAws {
        ScriptedAws::new(move |call, request| {
            let (mut failed, mut sent) = (Vec::new(), Vec::new());
            for entry in request.json()["Entries"].as_array().unwrap() {
                if entry["Id"] == "3" && call < refusing_calls {
                    failed.push(json!({"Id": "3", "SenderFault": false, "Code": "InternalError", "Message": "later"}));
                } else {
                    sent.push(json!({"Id": entry["Id"], "MessageId": "m", "MD5OfMessageBody": ""}));
                }
            }
            (200, json!({"Successful": sent, "Failed": failed}).to_string())
        })
    }

    fn entries(aws: &ScriptedAws) -> Vec<Vec<Value>> {
        aws.requests().iter().map(|request| request.json()["Entries"].as_array().unwrap().clone()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_entry_that_failed_is_sent_again() {
        let aws = sqs(1);
        JobQueue::send(&SqsQueue::new(&aws.sdk(), URL), &jobs(10)).await.unwrap();
        let sent = entries(&aws);
        assert_eq!((sent.len(), &sent[1]), (2, &vec![sent[0][3].clone()]));
        assert_eq!(sent[0][3]["MessageDeduplicationId"], "d3");
        assert!(sent[0][3]["MessageGroupId"].as_str().unwrap().len() <= 128);
        assert_ne!(sent[0][3]["MessageGroupId"], sent[0][4]["MessageGroupId"]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_entry_that_keeps_failing_is_an_error_and_stops_no_other() {
        let aws = sqs(usize::MAX);
        let error = JobQueue::send(&SqsQueue::new(&aws.sdk(), URL), &jobs(25)).await.unwrap_err();
        assert_eq!(error_chain(&error), "sqs:SendMessage failed: InternalError: later");
        let mut sizes: Vec<_> = entries(&aws).iter().map(Vec::len).collect();
        sizes.sort();
        assert_eq!(sizes, [1, 1, 1, 5, 10, 10]);
    }

    #[tokio::test]
    async fn a_batch_of_large_jobs_keeps_to_the_size_limit() {
        let stored = Some((0..700).map(cluster).collect());
        let job = DiscoveryJob { schema: 1, sweep: "s".into(), account: "111122223333".into(), stored };
        let aws = sqs(0);
        DiscoveryQueue::send(&SqsQueue::new(&aws.sdk(), URL), &vec![job; 5]).await.unwrap();
        assert_eq!(entries(&aws).iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    }

    #[test]
    fn version_1_jobs_are_read_and_written_as_in_the_samples() {
        fn round_trip<T: Serialize + DeserializeOwned>(sample: &str, newest: u32) {
            let event: Value = serde_json::from_str(sample).unwrap();
            for record in event["Records"].as_array().unwrap() {
                let body = record["body"].as_str().unwrap();
                assert_eq!(serde_json::to_string(&decode::<T>(body, newest).unwrap()).unwrap(), body);
            }
        }
        round_trip::<Job>(include_str!("../../../../events/sqs-job.json"), Job::SCHEMA);
        round_trip::<Job>(include_str!("../../../../events/sqs-job-out-of-scope.json"), Job::SCHEMA);
        round_trip::<Job>(include_str!("../../../../events/sqs-job-from-tick.json"), Job::SCHEMA);
        round_trip::<DiscoveryJob>(include_str!("../../../../events/sqs-discovery-job.json"), DiscoveryJob::SCHEMA);
    }

    #[test]
    fn a_newer_job_is_refused_before_its_fields_are_read() {
        assert!(matches!(decode::<Job>(r#"{"schema":2}"#, 1), Err(UnreadableJob::NewerSchema { found: 2, .. })));
        assert!(matches!(decode::<Job>(r#"{"schema":1,"cluster":"prod"}"#, 1), Err(UnreadableJob::Json(_))));
    }
}

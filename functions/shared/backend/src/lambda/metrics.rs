//! Joins the metrics of an invocation's jobs into one call, since CloudWatch charges by the call.

use std::sync::{Mutex, PoisonError};

use eks_vigil_core::text::error_chain;
use eks_vigil_engine::ports::{Metric, MetricName, MetricPublisher, PortError};
use tokio::time::{Instant, timeout_at};

use super::RESERVED_TIME;
use crate::SqsQueue;

pub struct BatchedMetrics<M> {
    publisher: M,
    queue: Option<SqsQueue>,
    waiting: Mutex<Vec<Metric>>,
}

impl<M: MetricPublisher> BatchedMetrics<M> {
    pub fn new(publisher: M) -> Self {
        Self { publisher, queue: None, waiting: Mutex::default() }
    }

    /// A message costs a twentieth of a call, and the queue's reader makes one call of ten.
    pub fn through(self, queue: Option<SqsQueue>) -> Self {
        Self { queue, ..self }
    }

    async fn hand_over(&self, metrics: &[Metric]) -> Result<(), PortError> {
        match &self.queue {
            Some(queue) if !metrics.is_empty() && queue.send_metrics(metrics).await.is_ok() => Ok(()),
            _ => self.publisher.publish(metrics).await,
        }
    }

    /// Publishes what `work` has measured once it ends.
    pub async fn during<T>(&self, deadline: Instant, work: impl Future<Output = T>) -> T {
        let outcome = work.await;
        let metrics = std::mem::take(&mut *self.waiting.lock().unwrap_or_else(PoisonError::into_inner));
        // Past the deadline, so that a job which hangs until then does not cost the others their metrics.
        let published = timeout_at(deadline + RESERVED_TIME / 2, self.hand_over(&metrics)).await;
        let late = |_| Err(PortError::new("cloudwatch:PutMetricData", "no answer before the deadline"));
        if let Err(error) = published.unwrap_or_else(late) {
            tracing::error!(error = error_chain(&error), "could not publish the metrics");
        }
        outcome
    }
}

impl<M: MetricPublisher> MetricPublisher for BatchedMetrics<M> {
    async fn publish(&self, metrics: &[Metric]) -> Result<(), PortError> {
        // An alarm on `NewPages` is a page, and its count stays in the state until CloudWatch has taken it.
        if metrics.iter().any(|metric| metric.name == MetricName::NewPages && metric.value > 0) {
            return self.publisher.publish(metrics).await;
        }
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(metrics);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Notes the size of each call, and refuses it.
    #[derive(Default)]
    struct Refusing(Mutex<Vec<usize>>);

    impl MetricPublisher for Refusing {
        async fn publish(&self, metrics: &[Metric]) -> Result<(), PortError> {
            self.0.lock().unwrap().push(metrics.len());
            Err(PortError::new("cloudwatch:PutMetricData", "made up"))
        }
    }

    #[tokio::test(start_paused = true)]
    async fn metrics_that_the_queue_refuses_go_straight_to_cloudwatch() {
        for (status, direct_calls) in [(200, 0), (403, 1)] {
            let aws = crate::scripted_aws::ScriptedAws::new(move |_, _| {
                (
                    status,
                    r#"{"Successful": [{"Id": "0", "MessageId": "m", "MD5OfMessageBody": ""}], "Failed": []}"#.into(),
                )
            });
            let queue = SqsQueue::new(&aws.sdk(), "https://sqs.example/metrics");
            let gathered = BatchedMetrics::new(Refusing::default()).through(Some(queue));
            let samples = [Metric::fleet_wide(MetricName::ChecksCompleted, 1)];
            gathered.during(Instant::now(), gathered.publish(&samples)).await.unwrap();
            assert_eq!((aws.requests().len(), gathered.publisher.0.lock().unwrap().len()), (1, direct_calls));
        }
    }

    #[tokio::test]
    async fn quiet_jobs_share_one_call_and_a_page_has_its_own_at_once() {
        let gathered = BatchedMetrics::new(Refusing::default());
        let jobs = async {
            for pages in [0, 0, 1, 0] {
                let outcome = gathered.publish(&[Metric::fleet_wide(MetricName::NewPages, pages)]).await;
                assert_eq!(outcome.is_err(), pages > 0);
            }
        };
        gathered.during(Instant::now(), jobs).await;
        assert_eq!(*gathered.publisher.0.lock().unwrap(), [1, 3]);
    }
}

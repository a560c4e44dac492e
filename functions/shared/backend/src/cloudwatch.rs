//! Publishes metrics in the namespace `EksVigil`.

use aws_config::SdkConfig;
use aws_sdk_cloudwatch::Client;
use aws_sdk_cloudwatch::types::{Dimension, MetricDatum, StandardUnit};
use eks_vigil_engine::ports::{Metric, MetricPublisher, PortError};

pub(crate) const NAMESPACE: &str = "EksVigil";
const MOST_IN_A_CALL: usize = 1000;

#[derive(Clone, Debug)]
pub struct CloudWatch {
    client: Client,
    deployment: String,
}

impl CloudWatch {
    pub fn new(sdk: &SdkConfig, deployment: &str) -> Self {
        Self { client: Client::new(sdk), deployment: deployment.to_owned() }
    }

    fn datum(&self, metric: &Metric) -> MetricDatum {
        let version = metric.version.map(|minor| minor.to_string());
        let place = metric.cluster.iter();
        let place = place.flat_map(|id| [("Account", id.account()), ("Region", id.region()), ("Cluster", id.name())]);

        let dimensions = [("Deployment", self.deployment.as_str())]
            .into_iter()
            .chain(place)
            .chain(version.as_deref().map(|minor| ("Version", minor)))
            .chain(metric.stage.as_deref().map(|stage| ("Stage", stage)));
        let dimensions = dimensions.map(|(name, value)| Dimension::builder().name(name).value(value).build());
        MetricDatum::builder()
            .metric_name(metric.name.to_string())
            .set_dimensions(Some(dimensions.collect()))
            .unit(StandardUnit::Count)
            .value(metric.value.into())
            .build()
    }
}

impl MetricPublisher for CloudWatch {
    async fn publish(&self, metrics: &[Metric]) -> Result<(), PortError> {
        for metrics in metrics.chunks(MOST_IN_A_CALL) {
            let data = metrics.iter().map(|metric| self.datum(metric)).collect();
            let request = self.client.put_metric_data().namespace(NAMESPACE).set_metric_data(Some(data));
            request.send().await.map_err(|error| crate::failed("cloudwatch:PutMetricData", error))?;
        }
        Ok(())
    }
}

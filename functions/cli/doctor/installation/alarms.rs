//! Metrics arrive, and no alarm is firing.

use std::time::Duration;

use eks_vigil_core::fix::Fix;
use eks_vigil_engine::{ports::MetricName, probe::SweepProbe};
use tokio::time::{Instant, sleep};

use super::{APPLY, Installation, PREFIX, RESTORE_GRANT, Step, read_log};

const METRICS: &str = "metrics";
const ALARMS: &str = "alarms";
const GLANCE: Duration = Duration::from_secs(3);
/// CloudWatch takes up to two minutes to show a series that is new, and a check's metrics wait in a queue before that.
const PATIENCE: Duration = Duration::from_secs(150);

pub(super) async fn metrics(installation: &Installation, swept: Option<&SweepProbe>, has_checked: bool) -> Step {
    let Some(swept) = swept else { return Step::skipped(METRICS, "there was no sweep") };
    let deployment = installation.name.strip_prefix(PREFIX).unwrap_or_default();
    let wanted = [("dispatch", MetricName::ClustersDiscovered), ("check", MetricName::ChecksCompleted)];
    let give_up_at = Instant::now() + PATIENCE;
    for (function, metric) in wanted.into_iter().take(1 + usize::from(has_checked)) {
        loop {
            match installation.inspector.has_samples(deployment, metric, swept.started_at).await {
                Ok(true) => break,
                Ok(false) if Instant::now() < give_up_at => sleep(GLANCE).await,
                Ok(false) => {
                    let remedy = format!("{RESTORE_GRANT} {}", read_log(&installation.function(function)));
                    return Step::failed(
                        METRICS,
                        format!("{metric} did not arrive by cloudwatch:PutMetricData"),
                        Fix::new(remedy),
                    );
                }
                Err(error) => return installation.unanswered(METRICS, "cloudwatch:GetMetricStatistics", &error),
            }
        }
    }
    Step::ok(
        METRICS,
        if has_checked { "those of the sweep and of its checks arrived" } else { "those of the sweep arrived" },
    )
}

pub(super) async fn firing(installation: &Installation) -> Vec<Step> {
    let alarms = match installation.inspector.alarms(&format!("{}-", installation.name)).await {
        Ok(alarms) => alarms,
        Err(error) => return vec![installation.unanswered(ALARMS, "cloudwatch:DescribeAlarms", &error)],
    };
    // Another installation's name may start with this one's. And new-pages is about a cluster.
    let topic = format!(":{}-alarms", installation.name);
    let own = alarms
        .iter()
        .filter(|it| it.actions.iter().any(|arn| arn.ends_with(&topic)) && !it.name.ends_with("-new-pages"));
    let (firing, quiet): (Vec<_>, Vec<_>) = own.partition(|alarm| alarm.is_firing);
    match (firing.is_empty(), quiet.len()) {
        (true, 0) => vec![Step::failed(ALARMS, "there is none, so a failure would go unnoticed", Fix::new(APPLY))],
        (true, all) => vec![Step::ok(ALARMS, format!("none of the {all} is firing"))],
        (false, _) => firing
            .iter()
            .map(|it| Step::failed(ALARMS, format!("{} is firing", it.name), Fix::new(&it.description)))
            .collect(),
    }
}

//! The metrics of one check.

use eks_vigil_core::{Assessment, Severity, Sight, Snapshot, alert::ClusterState, snapshot::Api};

use crate::ports::{Metric, MetricName};

pub(super) fn of_check(
    state: &ClusterState,
    snapshot: &Snapshot,
    assessment: &Assessment,
    per_cluster: bool,
) -> Vec<Metric> {
    // A count made while something is hidden is a lower bound, and as zero it would read as health.
    let is_blind = assessment.sights.values().any(|sight| *sight == Sight::Blind);
    let count = |severity, untracked: usize| {
        let failing =
            state.known.findings.values().filter(|finding| finding.is_failing() && finding.severity == severity);
        u32::try_from(failing.count() + untracked).ok().filter(|count| *count > 0 || !is_blind)
    };
    let gauges = [
        (MetricName::CriticalFindings, count(Severity::Critical, 0)),
        (MetricName::WarningFindings, count(Severity::Warning, state.known.untracked_from(Severity::Warning))),
        (MetricName::SelfManagedAddons, assessment.gauges.self_managed_addons),
        (MetricName::PlatformVersionLag, assessment.gauges.platform_version_lag),
        (MetricName::NodeSkew, assessment.gauges.node_skew),
    ];
    let mut metrics = vec![
        Metric::fleet_wide(MetricName::ChecksCompleted, snapshot.cluster.data.is_some()),
        Metric::fleet_wide(MetricName::BlindChecks, snapshot.failures(Api::Eks).next().is_some()),
        Metric::fleet_wide(MetricName::FailedSources, assessment.failed_sources().count()),
    ];
    for (name, value) in gauges {
        let Some(value) = value else { continue };
        metrics.push(Metric::fleet_wide(name, value));
        if per_cluster {
            metrics.push(Metric { cluster: Some(state.id.clone()), ..Metric::fleet_wide(name, value) });
        }
    }
    metrics
}

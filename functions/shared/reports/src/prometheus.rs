//! The report in Prometheus's text format. What could not be measured has no sample, since zero would be good news.

use std::collections::BTreeMap;

use eks_vigil_core::verdict::plan::Readiness;
use eks_vigil_core::{Assessment, CoverageState, Report, Severity, text};

/// The name of a gauge after `eks_vigil_`, and its help.
type Gauge = (&'static str, &'static str);

const TIME: Gauge = ("report_timestamp_seconds", "When the clusters were judged.");
const ERRORS: Gauge = ("report_errors", "Accounts, regions and inputs that could not be read.");
const INFO: Gauge = ("cluster_info", "Always 1.");
const FAILED_SOURCES: Gauge = ("failed_sources", "Sources that could not be read.");
const FINDINGS: Gauge = ("findings", "Findings that are not silenced.");
const FINDING: Gauge = ("finding", "1 for each finding that is not silenced.");
/// promtool takes a word "days" for a unit, and refuses it.
const DAYS_LEFT: Gauge = ("forced_upgrade_daysleft", "Days until AWS may upgrade the control plane unasked.");
const SKEW: Gauge = ("node_skew", "The widest gap in minors between a kubelet and the control plane.");
const SELF_MANAGED: Gauge = ("self_managed_addons", "Running add-ons that EKS does not manage.");
const LAG: Gauge = ("platform_version_lag", "How far the platform version is below its minor's default.");
const READY: Gauge =
    ("upgrade_ready", "1 if nothing is in the way of the next hop to the target, and 0 if something is.");
const STAGE_CLUSTERS: Gauge = ("stage_clusters", "The clusters of a stage of the rollout.");
const STAGE_DONE: Gauge = ("stage_done", "Those of them that are complete on the target.");

/// By their labels, since two contexts may share a name and a series must not repeat.
#[derive(Default)]
struct Samples(BTreeMap<Gauge, BTreeMap<String, i64>>);

impl Samples {
    fn add(&mut self, gauge: Gauge, labels: &[(&str, Option<&str>)], value: impl TryInto<i64>) {
        let escaped = |value| text::one_line(value).replace('\\', r"\\").replace('"', "\\\"");
        let labels: Vec<_> =
            labels.iter().filter_map(|(name, value)| Some(format!("{name}=\"{}\"", escaped((*value)?)))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.0.entry(gauge).or_default().entry(labels).or_insert(value.try_into().unwrap_or(i64::MAX));
    }

    fn add_cluster(&mut self, cluster: &Assessment) {
        let place = [
            ("cluster", Some(cluster.name.as_str())),
            ("account", cluster.account.as_deref()),
            ("region", cluster.region.as_deref()),
        ];
        let version = cluster.version.map(|minor| minor.to_string());
        let own = [&place[..], &[("team", cluster.team.as_deref()), ("version", version.as_deref())]].concat();
        let coverage = serde_json::json!(cluster.coverage.state);
        let stage = cluster.stage.as_ref().map(|stage| stage.name.as_str());
        self.add(INFO, &[&own[..], &[("stage", stage), ("coverage", coverage.as_str())]].concat(), 1);
        self.add(FAILED_SOURCES, &own, cluster.failed_sources().count());

        let is_seen = cluster.coverage.state == CoverageState::Checked;
        for severity in [Severity::Critical, Severity::Warning, Severity::Info] {
            let label = ("severity", Some(severity.into_str()));
            let open: Vec<_> = cluster.results.iter().filter(|it| it.unsilenced_severity() == Some(severity)).collect();
            if is_seen || !open.is_empty() {
                self.add(FINDINGS, &[&own[..], &[label]].concat(), open.len());
            }
            for it in open {
                let labels = [
                    ("team", it.team.as_deref()),
                    ("rule", Some(it.rule)),
                    ("subject", Some(it.subject.as_str())),
                    label,
                ];
                self.add(FINDING, &[&place[..], &labels].concat(), 1);
            }
        }
        let gauges = cluster.gauges;
        for (gauge, value) in
            [(SKEW, gauges.node_skew), (SELF_MANAGED, gauges.self_managed_addons), (LAG, gauges.platform_version_lag)]
        {
            value.filter(|value| is_seen || *value > 0).into_iter().for_each(|value| self.add(gauge, &own, value));
        }
        cluster.support.days_to_forced_upgrade.into_iter().for_each(|days| self.add(DAYS_LEFT, &own, days));
        if let Some(plan) = cluster.plan.as_ref().filter(|plan| plan.readiness != Readiness::Unknown) {
            self.add(READY, &own, plan.readiness != Readiness::NotReady);
        }
    }
}

pub(super) fn render(report: &Report) -> String {
    let mut samples = Samples::default();
    samples.add(TIME, &[], report.generated_at.as_second());
    samples.add(ERRORS, &[], report.errors.len());
    report.clusters.iter().for_each(|cluster| samples.add_cluster(cluster));
    for stage in report.summary.rollout.iter().filter(|it| !it.partial).flat_map(|it| &it.stages) {
        samples.add(STAGE_CLUSTERS, &[("stage", Some(&stage.name))], stage.clusters);
        samples.add(STAGE_DONE, &[("stage", Some(&stage.name))], stage.done);
    }
    let mut page = String::new();
    for ((name, help), series) in samples.0 {
        page += &format!("# HELP eks_vigil_{name} {help}\n# TYPE eks_vigil_{name} gauge\n");
        page.extend(series.iter().map(|(labels, value)| format!("eks_vigil_{name}{labels} {value}\n")));
    }
    page
}

//! What `scan`, `check` and `report` share: their options, the judging, the report and the exit code.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::ValueEnum;
use eks_vigil_core::alert::ClusterState;
use eks_vigil_core::fleet::Teams;
use eks_vigil_core::snapshot::{SourceName, State};
use eks_vigil_core::verdict::change::{Approval, new_minor};
use eks_vigil_core::verdict::plan::Readiness;
use eks_vigil_core::{Assessment, Baseline, CompletionState, CoverageState, Invocation, Minor};
use eks_vigil_core::{Report, ReportError, Severity, Snapshot, rules, text};
use eks_vigil_engine::config::{Config, TagPattern, parse_rule};
use eks_vigil_engine::report::Question;
use eks_vigil_reports::{Format, Layout};
use jiff::Timestamp;

use crate::{exit::Exit, output, selection::Selection, since, terraform, terraform::Proposal};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Judging and output")]
pub(crate) struct JudgingArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Write the report to this file rather than to stdout, which is also called -
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The TOML config that the Lambdas also read
    #[arg(long, value_name = "FILE", env = "VIGIL_CONFIG")]
    config: Option<PathBuf>,
    /// Exit 1 on a failure of this severity or worse [default: warning; with --target-version, --expect-version or --change, never]
    #[arg(long, value_enum, value_name = "SEVERITY")]
    fail_on: Option<FailOn>,
    /// In the table and in Markdown, only the fleet's summary, without each cluster's findings
    #[arg(long)]
    summary: bool,
    /// Only clusters with this tag (repeats)
    #[arg(long = "tag", value_name = "KEY=GLOB")]
    tags: Vec<TagPattern>,
    /// Only this team's findings, steps and cost (repeats)
    #[arg(long = "team", value_name = "NAME")]
    teams: Vec<String>,
    /// Only this rule (repeats)
    #[arg(long = "rule", value_name = "ID", value_parser = parse_rule, conflicts_with_all = ["target_version", "expect_version", "change"])]
    rules: Vec<&'static str>,
    /// Also say what has changed since this JSON report or folder of snapshots
    #[arg(long, value_name = "PATH")]
    since: Option<PathBuf>,
    /// Exit 3 if a cluster was only partly checked; for `scan` it implies --updates
    #[arg(long)]
    strict: bool,
    /// Plan the upgrade to this minor, such as 1.36, and exit 1 if the next hop is not ready
    #[arg(long, value_name = "MINOR")]
    target_version: Option<Minor>,
    /// Exit 0 if the upgrade to this minor is complete, 1 if it is not, and 3 if that cannot be told
    #[arg(long, value_name = "MINOR", conflicts_with = "target_version")]
    expect_version: Option<Minor>,
    /// Judge the EKS changes in this output of `terraform show -json`: exit 0 if they may be applied, 1 if not, and 3 if that cannot be told
    #[arg(long, value_name = "PATH", conflicts_with_all = ["target_version", "expect_version", "tags", "teams", "since"])]
    change: Option<PathBuf>,
    /// Judge as if it were this time (RFC 3339)
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    now: Option<Timestamp>,
    /// Exit 0 rather than 2 when there is no cluster
    #[arg(long)]
    allow_empty: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FailOn {
    Info,
    Warning,
    Critical,
    Never,
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    text.parse().map_err(|_| "expected an RFC 3339 time such as 2027-01-31T09:00:00Z".to_owned())
}

pub(crate) fn this_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

pub(crate) struct Judging {
    args: JudgingArgs,
    config: Config,
    now: Timestamp,
    invocation: Invocation,
    selection: Selection,
    baseline: Option<Baseline>,
    pub(crate) proposals: Option<Vec<Proposal>>,
}

impl Judging {
    /// Fails on a bad config or output path now, before a long scan is spent.
    pub(crate) fn new(mut args: JudgingArgs, invocation: Invocation, mut selection: Selection) -> anyhow::Result<Self> {
        args.output.take_if(|path| path.as_os_str() == "-");
        let mut config = args.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        config.only_rules.clone_from(&args.rules);
        config.fleet.tags.clone_from(&args.tags);
        selection.tags.clone_from(&args.tags);
        let mut baseline = args.since.as_deref().map(|path| since::read(path, &config)).transpose()?;
        if let Some(baseline) = &mut baseline {
            baseline.clusters.retain(|it| selection.names(&it.name, it.arn.as_ref()) && selection.has_tags(&it.tags));
            baseline.retain_rules(|rule| args.rules.is_empty() || args.rules.contains(&rule));
        }
        if let Some(path) = &args.output {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            if path.is_dir() {
                bail!("cannot write the report to {}: it is a folder", path.display());
            } else if let Some(folder) = folder.filter(|folder| !folder.is_dir()) {
                bail!("cannot write the report to {}: there is no folder {}", path.display(), folder.display());
            }
        }
        let now = args.now.unwrap_or_else(this_second);
        let invocation = Invocation {
            assumes_role: config.fleet.role_name.is_some(),
            config: args.config.as_ref().map(|path| path.display().to_string()),
            ..invocation
        };
        let proposals = args.change.as_deref().map(terraform::read).transpose()?;
        selection.is_partial |= proposals.is_some();
        Ok(Self { args, config, now, invocation, selection, baseline, proposals })
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }

    pub(crate) fn target(&self) -> Option<Minor> {
        self.args
            .target_version
            .or_else(|| self.proposals.iter().flatten().filter_map(|it| new_minor(&it.changes)).max())
    }

    pub(crate) fn proposal_for(&self, snapshot: &Snapshot) -> Option<&Proposal> {
        self.proposals.iter().flatten().find(|it| it.is_for(&snapshot.name, snapshot.id.as_ref()))
    }

    pub(crate) fn judges_upgrade(&self) -> bool {
        self.args.target_version.or(self.args.expect_version).is_some() || self.proposals.is_some()
    }

    pub(crate) fn is_of_whole_fleet(&self) -> bool {
        self.selection.is_everything()
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.args.strict
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.now
    }

    /// Judges as of this time, unless `--now` gave one.
    pub(crate) fn default_now(&mut self, time: Timestamp) {
        self.now = self.args.now.unwrap_or(time);
    }

    /// Whether the clusters that were not asked about matter too, since a plan may have to wait for them.
    pub(crate) fn waits_for_stages(&self) -> bool {
        self.target().is_some() && self.config.rollout().is_some()
    }

    pub(crate) fn judge(&self, snapshot: &Snapshot) -> Assessment {
        self.judge_at(snapshot, None, self.now)
    }

    pub(crate) fn judge_at(&self, snapshot: &Snapshot, state: Option<&ClusterState>, time: Timestamp) -> Assessment {
        let question = Question {
            config: &self.config,
            now: self.args.now.unwrap_or(time),
            target: self.args.target_version,
            changes: self.proposal_for(snapshot).map_or(&[], |it| &it.changes),
            expected: self.args.expect_version,
            invocation: Some(&self.invocation),
            baseline: self.baseline.as_ref(),
        };
        question.judge(snapshot, state)
    }

    /// While its tags are unknown it stays in, so that no failure is hidden.
    pub(crate) fn has_tags(&self, cluster: &Assessment) -> bool {
        let is_undescribed = cluster.sources.iter().any(|it| it.name == SourceName::Cluster && it.state != State::Ok);
        (is_undescribed && cluster.tags.is_empty()) || self.selection.has_tags(&cluster.tags)
    }

    /// Writes the report. With no cluster to report on, the errors are the answer.
    /// `others` were judged only for the sake of the rollout.
    pub(crate) fn finish(
        &self,
        clusters: Vec<Assessment>,
        mut others: Vec<Assessment>,
        mut errors: Vec<ReportError>,
    ) -> anyhow::Result<Exit> {
        let (clusters, unasked): (Vec<_>, Vec<_>) =
            clusters.into_iter().partition(|it| self.has_tags(it) && it.change.is_some() == self.proposals.is_some());
        others.extend(unasked);
        let unjudged = self
            .proposals
            .iter()
            .flatten()
            .filter(|it| !clusters.iter().any(|cluster| it.is_for(&cluster.name, cluster.arn.as_ref())));
        errors.extend(unjudged.map(|it| ReportError {
            account: None,
            region: None,
            message: format!("the change is to {}, which was not read", it.title()),
        }));
        let mut report = Report::new(self.now, clusters, errors);
        if let Some(rollout) = self.config.rollout() {
            report.follow(&rollout, &others, self.selection.is_everything());
        }
        let is_of_others = ReportError::is_about_one_of(&others);
        report.errors.retain(|error| !is_of_others(error));
        if let Some(baseline) = &self.baseline {
            report.compare_with(baseline);
        }
        if !self.args.rules.is_empty() {
            report.notes.push(format!("No rule was judged but {}.", text::some_of(&self.args.rules, usize::MAX)));
        }
        if self.proposals.is_some() && report.clusters.is_empty() {
            report.notes.extend(
                report.errors.is_empty().then(|| "The plan changes no EKS cluster, node group or add-on.".to_owned()),
            );
        } else if report.clusters.is_empty() && !report.errors.is_empty() {
            bail!("{}", summarize(&report.errors));
        } else if report.clusters.is_empty() && !self.args.allow_empty {
            bail!("no cluster was found; pass --allow-empty if that is fine");
        }
        if !self.args.teams.is_empty() {
            report.narrow_to(&Teams(self.args.teams.iter().cloned().collect()));
            let teams = text::one_of(&self.args.teams, usize::MAX);
            if report.clusters.is_empty() && report.errors.is_empty() && !self.args.allow_empty {
                bail!("no cluster, finding or step belongs to {teams}; pass --allow-empty if that is fine");
            }
        }
        self.write(&report)?;
        let sources = || report.clusters.iter().flat_map(|cluster| &cluster.sources);
        match sources().find_map(|source| source.error.as_ref()) {
            Some(error) if self.proposals.is_none() && sources().all(|source| source.state != State::Ok) => {
                bail!("nothing could be read: {error}")
            }
            _ => Ok(self.exit(&report)),
        }
    }

    fn write(&self, report: &Report) -> anyhow::Result<()> {
        let layout = Layout { summary_only: self.args.summary, ..Layout::FILE };
        let Some(path) = &self.args.output else {
            return output::print(&self.args.format.render(report, Layout { width: output::width(), ..layout })?);
        };
        let plain = anstream::adapter::strip_str(&self.args.format.render(report, layout)?).to_string();
        output::replace(path, &plain).with_context(|| format!("cannot write the report to {}", path.display()))
    }

    fn exit(&self, report: &Report) -> Exit {
        // A cluster that is due for an upgrade always has warnings, and they would drown the answer about the hop.
        let is_gate = self.args.expect_version.is_some() || self.proposals.is_some();
        let any_change_is = |state| report.clusters.iter().flat_map(|it| &it.change).any(|it| it.state == state);
        let usual = if self.target().is_some() || is_gate { FailOn::Never } else { FailOn::Warning };
        let lowest = match self.args.fail_on.unwrap_or(usual) {
            FailOn::Info => Some(Severity::Info),
            FailOn::Warning => Some(Severity::Warning),
            FailOn::Critical => Some(Severity::Critical),
            FailOn::Never => None,
        };
        let results = report.clusters.iter().flat_map(|cluster| &cluster.results);
        let faults = results.filter(|verdict| verdict.rule != rules::SOURCE_UNAVAILABLE);
        let worst = faults.filter_map(|verdict| verdict.unsilenced_severity()).max();
        let any_plan_is =
            |readiness| report.clusters.iter().flat_map(|it| &it.plan).any(|it| it.readiness == readiness);
        let has_unread = report.is_incomplete()
            || report.clusters.iter().any(|it| it.coverage.state == CoverageState::PartlyChecked);
        let any_upgrade_is = |state| report.clusters.iter().flat_map(|it| &it.upgrade).any(|it| it.state == state);
        // The gate knows which sources it rests on, and a failure of another must not hold up a pipeline.
        let is_blind = if is_gate {
            !report.errors.is_empty() || any_upgrade_is(CompletionState::Unknown) || any_change_is(Approval::Unknown)
        } else {
            report.is_incomplete()
        };
        if (lowest.is_some() && worst >= lowest)
            || any_plan_is(Readiness::NotReady)
            || any_upgrade_is(CompletionState::Incomplete)
            || any_change_is(Approval::Refused)
        {
            Exit::Failures
        } else if is_blind || (self.args.strict && has_unread) || any_plan_is(Readiness::Unknown) {
            Exit::Incomplete
        } else {
            Exit::Clean
        }
    }
}

/// One line when they all have one cause, as with expired credentials; otherwise a line each.
fn summarize(errors: &[ReportError]) -> String {
    match errors {
        [first, rest @ ..] if rest.iter().all(|error| error.message == first.message) => text::one_line(&first.message),
        _ => errors.iter().fold("nothing could be read:".to_owned(), |all, error| format!("{all}\n  {error}")),
    }
}

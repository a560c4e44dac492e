//! `eks-vigil scan`: finds live clusters, reads them side by side, and judges each as it arrives.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use anyhow::bail;
use eks_vigil_aws::{Aws, RegionError, Settings};
use eks_vigil_collect::fleet::{Discovery, Located, Wanted};
use eks_vigil_collect::{Collected, Collector, KnownUpdates, Options, Request, aws::Regional};
use eks_vigil_core::verdict::change::new_minor;
use eks_vigil_core::{Assessment, Invocation, ReportError, Snapshot, is_region, snapshot::Cause, text};
use eks_vigil_engine::config::{Fleet, parse_duration};
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::SignedDuration;

use crate::contexts::ContextArgs;
use crate::exit::Exit;
use crate::judging::{Judging, JudgingArgs, this_second};
use crate::saved::SnapshotDir;
use crate::selection::Selection;
use crate::terraform::Proposal;
use crate::wait::Wait;

/// Far more than the calls in flight, since a cluster behind a firewall holds its place for a connect timeout.
const CLUSTERS_AT_ONCE: usize = 128;
/// Each may start an exec plugin, and the AWS CLI is not small.
const CONTEXTS_AT_ONCE: usize = 16;
/// Each cluster in flight has a few connections, and macOS starts a process with 256 files.
const OPEN_FILES: u64 = 8192;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    reading: ReadingArgs,
    /// With --expect-version: look again until the upgrade is complete or this time is up, such as 45m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "expect_version", conflicts_with = "save")]
    wait: Option<SignedDuration>,
    #[command(flatten)]
    judging: JudgingArgs,
}

#[derive(Debug, clap::Args)]
struct ReadingArgs {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    contexts: ContextArgs,
    /// Read only the EKS API, and leave each cluster's Kubernetes API alone
    #[arg(long)]
    no_kubernetes: bool,
    /// Read every update, and not only those of what trails, is updating or is degraded (one call for each)
    #[arg(long)]
    updates: bool,
    /// Keep what was read in this folder, for `eks-vigil check` to judge again
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

/// Which EKS clusters to read, and as whom.
#[derive(Debug, clap::Args)]
pub(crate) struct Scope {
    /// Names, globs or ARNs [default: every cluster of the config's fleet, or of your own account and region]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<Wanted>,
    /// Look in this region; repeat it for several
    #[arg(long = "region", value_name = "REGION", value_parser = parse_region, value_delimiter = ',')]
    regions: Vec<String>,
    /// Look in every region that the account has enabled
    #[arg(long, conflicts_with = "regions")]
    all_regions: bool,
    /// The AWS profile to use
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

fn parse_region(text: &str) -> Result<String, &'static str> {
    is_region(text).then(|| text.to_owned()).ok_or("expected a region such as us-east-1")
}

impl Scope {
    pub(crate) fn wanted(&self) -> BTreeSet<Wanted> {
        self.clusters.iter().cloned().collect()
    }

    pub(crate) fn invocation(&self, contexts: &ContextArgs) -> Invocation {
        Invocation { profile: self.profile.clone(), kubeconfig: contexts.kubeconfig(), ..Invocation::default() }
    }

    /// For a context, which knows better than the config where its cluster is.
    pub(crate) fn settings(&self) -> Settings {
        Settings { profile: self.profile.clone(), region: self.regions.first().cloned() }
    }

    /// The config's fleet, with the regions of the command line in place of its own.
    pub(crate) fn fleet(&self, configured: &Fleet) -> Fleet {
        let mut fleet = configured.clone();
        if self.all_regions || !self.regions.is_empty() {
            fleet.all_regions = self.all_regions;
            fleet.regions.clone_from(&self.regions);
            fleet.exclude_regions.retain(|excluded| !self.regions.contains(excluded));
        }
        fleet
    }

    /// Needs the SDK's region only when nothing else names one.
    pub(crate) async fn aws(&self, fleet: &Fleet) -> Result<Aws, RegionError> {
        let region_of = |cluster: &Wanted| match cluster {
            Wanted::Arn(id) => Some(id.region().to_owned()),
            Wanted::Name(_) => None,
        };
        let of_arns = self.clusters.iter().map(region_of).collect::<Option<Vec<_>>>().unwrap_or_default();
        let load =
            async |region| Aws::load(Settings { profile: self.profile.clone(), region }).await.map(Aws::giving_up);
        match load(of_arns.first().or(fleet.regions.first()).cloned()).await {
            // Any region of the partition can list the others.
            Err(RegionError::Missing) if fleet.all_regions => load(Some("us-east-1".to_owned())).await,
            loaded => loaded,
        }
    }
}

pub(crate) async fn run(Args { mut reading, wait, judging }: Args) -> anyhow::Result<Exit> {
    let mut selection = Selection::new(&reading.scope.clusters);
    selection.regions.clone_from(&reading.scope.regions);
    selection.is_partial = !reading.contexts.is_empty();
    let mut judging = Judging::new(judging, reading.scope.invocation(&reading.contexts), selection)?;
    if let Some(proposals) = &judging.proposals {
        if proposals.is_empty() {
            return judging.finish(Vec::new(), Vec::new(), Vec::new());
        } else if reading.scope.clusters.is_empty() && reading.contexts.is_empty() {
            reading.scope.clusters = proposals.iter().filter_map(Proposal::wanted).collect();
        }
    }
    let mut wait = Wait::new(wait.unwrap_or_default().unsigned_abs());
    loop {
        let mut tally = look(&reading, &judging).await?;
        if !wait.goes_on(&tally.clusters, &tally.errors).await {
            if judging.waits_for_stages() && !judging.is_of_whole_fleet() {
                look_at_earlier_stages(&reading, &mut tally).await?;
            }
            return tally.finish();
        }
        judging.default_now(this_second());
    }
}

async fn look<'a>(args: &ReadingArgs, judging: &'a Judging) -> anyhow::Result<Tally<'a>> {
    let reads_all_updates =
        args.updates || judging.is_strict() || judging.judges_upgrade() || judging.config().rollout().is_some();
    let updates = reads_all_updates.then_some(KnownUpdates::NONE);
    let saved = args.save.as_deref().map(|folder| SnapshotDir::create(folder, judging.now())).transpose()?;
    let contexts = args.contexts.load().await?;
    rlimit::increase_nofile_limit(OPEN_FILES).ok();

    let config = Arc::new(judging.config().clone());
    let options = Options {
        kubernetes: !args.no_kubernetes,
        target: judging.target(),
        all_ack_groups: true,
        ..Options::default()
    };
    let mut tally = Tally {
        judging,
        saved,
        clusters: Vec::new(),
        others: Vec::new(),
        errors: Vec::new(),
        missing: args.scope.wanted().into_iter().filter(|wanted| !wanted.is_glob()).collect(),
        searched: String::new(),
    };

    // No progress bar yet: it would draw over an exec plugin's prompt.
    let settings = args.scope.settings();
    let reads = stream::iter(&contexts).map(|context| context.collect(&config, options, &settings, updates));
    let mut snapshots = reads.buffered(CONTEXTS_AT_ONCE);
    while let Some(snapshot) = snapshots.next().await {
        tally.judge_once(snapshot)?;
    }
    if !contexts.is_empty() && args.scope.clusters.is_empty() {
        return Ok(tally);
    }

    let fleet = args.scope.fleet(&config.fleet);
    let aws = args.scope.aws(&fleet).await?;
    aws.own_session().credentials().await?;
    let collector = Arc::new(Collector::new(aws.clone(), config.clone(), options));
    tally.searched = searched(&fleet, &aws);
    for proposal in judging.proposals.iter().flatten() {
        if let Some(mut snapshot) = proposal.new_cluster() {
            let regional = Regional::new(&aws.own_session(), proposal.region.as_deref().unwrap_or(aws.region()));
            look_up(&collector, &regional, &mut snapshot, judging).await;
            tally.clusters.push(judging.judge(&snapshot));
        }
    }
    if judging.proposals.is_some() && args.scope.clusters.is_empty() {
        return Ok(tally);
    }
    let progress = progress_bar();
    let mut reads = Discovery::new(aws, fleet)
        .search(args.scope.wanted())
        .inspect(|_| progress.inc_length(1))
        .map(|found| tokio::spawn(read(collector.clone(), found, updates)))
        .buffer_unordered(CLUSTERS_AT_ONCE);
    while let Some(read) = reads.next().await {
        match read? {
            Ok((located, mut collected)) => {
                if let Collected::Seen(snapshot) = &mut collected {
                    look_up(&collector, &located.regional, snapshot, judging).await;
                }
                tally.add(&located, collected)?;
            }
            Err(error) => tally.errors.push(error),
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    Ok(tally)
}

/// A change may name add-ons that the cluster lacks, or a minor before its own.
async fn look_up(collector: &Collector, regional: &Regional, snapshot: &mut Snapshot, judging: &Judging) {
    let Some(proposal) = judging.proposal_for(snapshot) else { return };
    if let Some(minor) = new_minor(&proposal.changes).or_else(|| snapshot.cluster.data.as_ref()?.version) {
        collector.look_up(regional, snapshot, &proposal.addons(), minor).await;
    }
}

/// They are looked for in the config's whole fleet, whatever was named.
async fn look_at_earlier_stages(args: &ReadingArgs, tally: &mut Tally<'_>) -> anyhow::Result<()> {
    let stages = tally.clusters.iter().filter(|it| it.arn.is_some()).filter_map(|it| it.stage.as_ref());
    let Some(last) = stages.map(|stage| stage.position).max().filter(|last| *last > 0) else { return Ok(()) };
    let config = Arc::new(tally.judging.config().before_stage(last));
    let has_regions = config.fleet.all_regions || !config.fleet.regions.is_empty();
    let fleet = if has_regions { config.fleet.clone() } else { args.scope.fleet(&config.fleet) };
    let aws = args.scope.aws(&fleet).await?;
    let options = Options { kubernetes: !args.no_kubernetes, all_ack_groups: true, ..Options::default() };
    let collector = Arc::new(Collector::new(aws.clone(), config, options));
    let mut reads = Discovery::new(aws, fleet)
        .search(BTreeSet::new())
        .map(|found| tokio::spawn(read(collector.clone(), found, Some(KnownUpdates::NONE))))
        .buffer_unordered(CLUSTERS_AT_ONCE);
    while let Some(read) = reads.next().await {
        match read? {
            Ok((_, Collected::Seen(snapshot))) if tally.clusters.iter().all(|it| it.arn != snapshot.id) => {
                tally.others.push(Assessment { plan: None, ..tally.judging.judge(&snapshot) });
            }
            Err(error) if !tally.errors.contains(&error) => tally.errors.push(error),
            _ => {}
        }
    }
    Ok(())
}

async fn read(
    collector: Arc<Collector>,
    found: Result<Located, ReportError>,
    updates: Option<KnownUpdates<'static>>,
) -> Result<(Located, Collected), ReportError> {
    let located = found?;
    let request = Request {
        name: &located.name,
        account: located.account.as_deref(),
        selectors: located.wanted.is_none(),
        updates,
    };
    let collected = collector.collect(&located.regional, request).await;
    Ok((located, collected))
}

/// What the scan has come to so far. It keeps verdicts and drops snapshots, which hold every node.
struct Tally<'a> {
    judging: &'a Judging,
    saved: Option<SnapshotDir>,
    clusters: Vec<Assessment>,
    /// Those of earlier stages, which were not asked about.
    others: Vec<Assessment>,
    errors: Vec<ReportError>,
    /// Those that were named and have not turned up.
    missing: BTreeSet<Wanted>,
    /// Where they were looked for, in words.
    searched: String,
}

impl Tally<'_> {
    fn add(&mut self, located: &Located, collected: Collected) -> anyhow::Result<()> {
        let Collected::Seen(snapshot) = collected else { return Ok(()) };
        if let Some(wanted) = &located.wanted {
            if matches!((wanted, &snapshot.id), (Wanted::Arn(asked), Some(found)) if asked != found) {
                // A namesake in the account of the credentials.
                return Ok(());
            }
            self.missing.remove(wanted);
        }
        match (snapshot.cluster.state.failure(), &located.wanted) {
            // Nothing shows that there is such a cluster, so it gets no place among those in the report.
            (Some(failure), Some(wanted)) => {
                let about_all = matches!(failure.cause, Cause::Unauthenticated | Cause::Unreachable);
                let message = if about_all { failure.to_string() } else { format!("{wanted}: {failure}") };
                let region = Some(located.regional.region().to_owned());
                self.errors.push(ReportError { account: located.account.clone(), region, message });
                Ok(())
            }
            _ => self.judge_once(*snapshot),
        }
    }

    /// A cluster may be named several times: by its name, a glob, its ARN and a context.
    fn judge_once(&mut self, snapshot: Snapshot) -> anyhow::Result<()> {
        let is_judged = snapshot.id.is_some() && self.clusters.iter().any(|it| it.arn == snapshot.id);
        if is_judged { Ok(()) } else { self.judge(snapshot) }
    }

    fn judge(&mut self, snapshot: Snapshot) -> anyhow::Result<()> {
        let assessment = self.judging.judge(&snapshot);
        if !self.judging.has_tags(&assessment) {
            return Ok(());
        }
        if let Some(saved) = &mut self.saved {
            saved.write(&snapshot)?;
        }
        self.clusters.push(assessment);
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<Exit> {
        let not_found = (!self.missing.is_empty()).then(|| self.not_found());
        // Where a listing failed, the cluster may well exist, and the answer is incomplete rather than the name wrong.
        let mistake = if self.errors.is_empty() && self.judging.proposals.is_none() { not_found.clone() } else { None };
        if self.clusters.is_empty() {
            return match mistake {
                Some(message) => bail!(message),
                None => self.judging.finish(self.clusters, self.others, self.errors),
            };
        }
        self.errors.extend(not_found.map(|message| ReportError { account: None, region: None, message }));
        if let Some(saved) = self.saved {
            saved.finish(&self.errors)?;
        }
        let exit = self.judging.finish(self.clusters, self.others, self.errors)?;
        mistake.map_or(Ok(exit), |message| bail!(message))
    }

    fn not_found(&self) -> String {
        let names = text::some_of(self.missing.iter().map(ToString::to_string), 5);
        if self.missing.iter().any(|wanted| matches!(wanted, Wanted::Name(_))) {
            format!("no cluster {names} was found in {}", self.searched)
        } else {
            format!(
                "no cluster {names} was found. If it is in another account, pass --config with the installation's config, \
                 which names the member role, or use that account's credentials"
            )
        }
    }
}

/// Where a name is looked for, in words.
fn searched(fleet: &Fleet, aws: &Aws) -> String {
    if fleet.all_regions {
        return "any enabled region".to_owned();
    }
    match fleet.regions.as_slice() {
        [] => format!("{}; try --region or --all-regions", aws.region()),
        regions => text::some_of(regions, 5),
    }
}

/// On stderr, and only when that is a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} Reading clusters {bar:30} {pos}/{len} ({elapsed})");
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

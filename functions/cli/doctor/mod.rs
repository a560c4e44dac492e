//! `eks-vigil doctor`: tests, in order, each thing that a check depends on, and changes nothing.

mod access;
mod account;
mod cluster;
mod installation;
mod network;
mod permissions;
mod relay;
mod remedy;
mod sheet;
mod subject;

use std::{path::PathBuf, time::Duration};

use eks_vigil_aws::Settings;
use eks_vigil_core::text;
use eks_vigil_engine::{config::Config, deadline::Deadline};
use eks_vigil_reports::terminal::{BOLD, paint, wrap};
use futures::{StreamExt, stream};
use tokio::time::Instant;

use self::sheet::{Section, Step};
use crate::installation::{region_of_table, sign_in};
use crate::{contexts::ContextArgs, exit::Exit, output, scan::Scope};

const CAVEAT: &str = "This ran from this machine with your credentials, as `scan` does. To test the Lambdas' roles and \
                      network, run `eks-vigil doctor --installation`.";
const CLUSTERS_AT_ONCE: usize = 32;
/// With more clusters than this, those that passed every step get a line each.
const MOST_IN_FULL: usize = 3;
/// For the calls of one step, retries included.
const STEP_LIMIT: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit codes:\n  0  no step failed\n  1  a step failed\n  2  bad arguments, config or kubeconfig"
)]
pub(crate) struct Args {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    contexts: ContextArgs,
    /// The TOML config that the Lambdas also read
    #[arg(long, value_name = "FILE", env = "VIGIL_CONFIG")]
    config: Option<PathBuf>,
    /// Test a deployed installation through its own functions. It starts a sweep, and sends no test message
    #[arg(long, requires = "table", conflicts_with_all = ["clusters", "all_regions", "ContextArgs"])]
    installation: bool,
    /// The installation's state table, by name or ARN
    #[arg(long, env = "VIGIL_TABLE", value_name = "TABLE")]
    table: Option<String>,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<Exit> {
    if let Some(table) = args.table.as_deref().filter(|_| args.installation) {
        let Settings { profile, region } = args.scope.settings();
        let aws = sign_in(profile, region_of_table(table).or(region.as_deref())).await?;
        return finish(installation::run(table, aws).await?, None);
    }
    let config = args.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    let contexts = args.contexts.load().await?;
    let (mut failures, mut located) = (0, Vec::new());
    // Sections are printed as they are ready, since a cluster behind a firewall takes a few seconds.
    let mut print = |section: &Section| {
        failures += section.failures();
        output::print(&section.render(output::width()))
    };
    if contexts.is_empty() || !args.scope.wanted().is_empty() {
        let fleet = args.scope.fleet(&config.fleet);
        let discover = account::discover(args.scope.aws(&fleet).await?, fleet, &args.scope.wanted()).await;
        print(&discover.section)?;
        located = discover.clusters;
    }

    let brief = located.len() + contexts.len() > MOST_IN_FULL;
    let (settings, invocation) = (args.scope.settings(), args.scope.invocation(&args.contexts));
    let by_name = stream::iter(&located).map(|located| cluster::by_name(located, &config, &invocation));
    let by_context =
        stream::iter(&contexts).map(|context| cluster::by_context(context, &config, &settings, &invocation));
    let mut sections = by_name.buffered(CLUSTERS_AT_ONCE).chain(by_context.buffered(CLUSTERS_AT_ONCE));
    let mut passed = Vec::new();
    while let Some(section) = sections.next().await {
        if brief && section.is_all_ok() {
            passed.push(Step::ok("every step", section.title));
        } else {
            print(&section)?;
        }
    }
    if !passed.is_empty() {
        print(&Section { title: "Clusters that are ready".to_owned(), steps: passed })?;
    }

    finish(failures, (!located.is_empty()).then_some(CAVEAT))
}

fn finish(failures: usize, caveat: Option<&str>) -> anyhow::Result<Exit> {
    let (exit, result) = match failures {
        0 => (Exit::Clean, "No step failed.".to_owned()),
        _ => (Exit::Failures, format!("{} failed.", text::count(failures, "step"))),
    };
    let caveat = caveat.map(|caveat| wrap(caveat, "", output::width()) + "\n").unwrap_or_default();
    output::print(&format!("{caveat}{}\n", paint(BOLD, result))).map(|()| exit)
}

fn step_deadline() -> Deadline {
    Deadline::at(Instant::now() + STEP_LIMIT)
}

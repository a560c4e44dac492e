//! The `eks-vigil` command.

mod check;
mod config_check;
mod contexts;
mod demo;
mod doctor;
mod exit;
mod explain;
mod installation;
mod judging;
mod output;

mod report;
mod saved;
mod scan;
mod selection;
mod shell;
mod silence;
mod since;
mod status;
mod terraform;
mod test_alert;
mod wait;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::exit::Exit;

/// Finds the add-ons, platform versions and nodes that an EKS upgrade left behind
#[derive(Debug, Parser)]
#[command(name = "eks-vigil", version, max_term_width = 110, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch a made-up fleet through an upgrade; needs no account
    Demo(demo::Args),
    /// Read live clusters and judge them
    Scan(scan::Args),
    /// Judge saved `aws eks` and `kubectl get` output
    Check(check::Args),
    /// Judge the snapshots that an installation keeps; needs no access to any cluster
    Report(report::Args),
    /// Say what a rule means and how to fix it, or list the rules
    Explain(explain::Args),
    /// Test credentials, permissions and the way to each cluster, and say how to mend what fails
    Doctor(doctor::Args),
    /// Show what is open, what was announced, and why the rest was not
    Status(status::Args),
    /// Hold back a cluster's alerts for a while
    Silence(silence::SilenceArgs),
    /// End a cluster's silences early
    Unsilence(silence::UnsilenceArgs),
    /// Send a test message down each route
    TestAlert(test_alert::Args),
    /// Work with the config file
    #[command(subcommand)]
    Config(config_check::Command),
    /// Print the completion script for a shell
    Completions(shell::CompletionsArgs),
    /// Write the man pages into a folder
    Manual(shell::ManualArgs),
}

async fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Scan(args) => scan::run(args).await,
        Command::Check(args) => check::run(args),
        Command::Report(args) => report::run(args).await,
        Command::Explain(args) => explain::run(&args),
        Command::Doctor(args) => doctor::run(args).await,
        Command::Status(args) => status::run(args).await,
        Command::Silence(args) => silence::silence(args).await,
        Command::Unsilence(args) => silence::unsilence(args).await,
        Command::TestAlert(args) => test_alert::run(args).await,
        Command::Config(command) => config_check::run(command),
        Command::Completions(args) => shell::completions(&args),
        Command::Manual(args) => shell::manual(&args),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Every failure is in the report or the last line, so logs are only for those who ask.
    if let Ok(filter) = EnvFilter::try_from_env("VIGIL_LOG") {
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .log_internal_errors(false)
            .init();
    }
    let exit = run(cli.command).await.unwrap_or_else(|error| {
        for (index, line) in describe(&error).lines().enumerate() {
            output::remark(if index == 0 { "eks-vigil: " } else { "" }, line);
        }
        Exit::Unusable
    });
    exit.into()
}

/// An empty variable counts as unset, as it does in the Lambdas. Pipelines set them so.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command.mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg }).mut_subcommands(without_empty_variables)
}

/// The error with its causes, leaving out those that an outer message already quotes.
fn describe(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(error.to_string(), |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") })
}

//! `config check`: validates a config, and shows what it means for one cluster.

use std::path::PathBuf;

use anyhow::bail;
use eks_vigil_core::{ClusterId, Policy, is_cluster_name, snapshot::Tags, text};
use eks_vigil_engine::config::{Config, Route, Target};
use eks_vigil_engine::destinations::Topic;
use eks_vigil_reports::terminal::{BOLD, paint};
use jiff::Timestamp;

use crate::{exit::Exit, output};

/// Stands in for `VIGIL_TOPIC_ARN`, which only an installation knows.
const ANY_TOPIC: &str = "arn:aws:sns:us-east-1:000000000000:VIGIL_TOPIC_ARN";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Validate a config, and show the routes, overrides and silences that a cluster would get
    Check(Args),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    file: PathBuf,
    /// A cluster's name or ARN
    #[arg(long, value_name = "CLUSTER")]
    cluster: Option<String>,
    /// The account of a cluster given by name
    #[arg(long, requires = "cluster")]
    account: Option<String>,
    /// The region of a cluster given by name
    #[arg(long, requires = "cluster")]
    region: Option<String>,
    /// One of the cluster's tags (repeats)
    #[arg(long = "tag", value_name = "KEY=VALUE", requires = "cluster", value_parser = parse_tag)]
    tags: Vec<(String, String)>,
}

fn parse_tag(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("expected KEY=VALUE")
}

pub(crate) fn run(Command::Check(args): Command) -> anyhow::Result<Exit> {
    let config = Config::load(&args.file)?;
    let routes = config.routes(&ANY_TOPIC.parse::<Topic>().map_err(anyhow::Error::msg)?);
    let mut page = format!("{} is valid.\n", text::one_line(&args.file.display().to_string()));
    let Some(cluster) = &args.cluster else {
        page += &section("Routes", routes.iter().map(route));
        return output::print(&(page + "\nTo see what one cluster would get, add --cluster.\n")).map(|()| Exit::Clean);
    };
    let tags: Tags = args.tags.into_iter().collect();
    let id = cluster.starts_with("arn:").then(|| cluster.parse::<ClusterId>()).transpose()?;
    let target = match &id {
        Some(id) => Target::new(id, &tags),
        None if is_cluster_name(cluster) => {
            Target { name: cluster, account: args.account.as_deref(), region: args.region.as_deref(), tags: &tags }
        }
        None => bail!("{cluster:?} is neither a cluster's name nor its ARN"),
    };
    let policy = config.policy(&target);
    let positions: Vec<_> = config.overrides_for(&target).iter().map(ToString::to_string).collect();
    let applied =
        (!positions.is_empty()).then(|| format!("from [[override]] number {}", text::some_of(positions, usize::MAX)));
    page += &section("Scope", scope(&config, &target));
    page += &section("Routes", routes.iter().filter(|route| route.clusters.matches(&target)).map(route));
    if config.rollout().is_some() {
        page += &section("Stage", config.stage_of(&target, true).map(|stage| stage.name));
    }
    page += &section("Overrides", applied.into_iter().chain(overrides(&policy)));
    page += &section("Silences", silences(&policy));
    output::print(&page).map(|()| Exit::Clean)
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines.into_iter().map(|line| format!("  {}\n", text::one_line(&line))).collect();
    format!("\n{}\n{}", paint(BOLD, title), if body.is_empty() { "  none\n" } else { &body })
}

fn scope(config: &Config, cluster: &Target) -> Vec<String> {
    let fleet = &config.fleet;
    let left_out = |place: Option<&str>, listed: &[String], excluded: &[String]| {
        let among = |list: &[String]| list.iter().any(|entry| Some(entry.as_str()) == place);
        among(excluded) || (place.is_some() && !listed.is_empty() && !among(listed))
    };
    let verdict = if left_out(cluster.account, &fleet.accounts, &fleet.exclude_accounts) {
        "not watched: [fleet] leaves out its account"
    } else if left_out(cluster.region, &fleet.regions, &fleet.exclude_regions) {
        "not watched: [fleet] leaves out its region"
    } else if !fleet.covers(cluster) {
        "not watched: include and exclude in [fleet] leave it out"
    } else {
        "nothing in [fleet] leaves it out"
    };
    let unplaced = cluster.account.is_none() || cluster.region.is_none();
    let hint = unplaced.then_some("selectors on an account or region need the ARN, or --account and --region");
    [verdict].into_iter().chain(hint).map(str::to_owned).collect()
}

fn route(Route { filter, destination, .. }: &Route) -> String {
    let destination = destination.to_string().replace(ANY_TOPIC, "VIGIL_TOPIC_ARN");
    let kinds: Vec<_> = filter.kinds.iter().map(|kind| kind.into_str()).collect();
    let rules =
        filter.rules.as_ref().map(|rules| format!(", only {}", text::some_of(rules, usize::MAX))).unwrap_or_default();
    let teams =
        filter.teams.as_ref().map(|it| format!(", only for {}", text::some_of(&it.0, usize::MAX))).unwrap_or_default();
    let wait = filter.group_wait.map(|wait| format!(", grouped for {wait:#}")).unwrap_or_default();
    format!(
        "{}: {destination}, from {} up ({}){rules}{teams}{wait}",
        filter.name,
        filter.min_severity,
        kinds.join(", ")
    )
}

fn overrides(policy: &Policy) -> Vec<String> {
    fn list<T: ToString>(label: &str, items: impl IntoIterator<Item = T>) -> Option<String> {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        (!items.is_empty()).then(|| format!("{label}: {}", items.join(", ")))
    }
    let general = [
        (!policy.kubernetes).then(|| "the Kubernetes API is not read".to_owned()),
        list("sources that are not read", &policy.skip_sources),
        policy.shadow.then(|| "shadow mode: nothing is sent".to_owned()),
        list("may be self-managed", &policy.allow_self_managed),
        list("replaced", &policy.replaced),
        list("owner", policy.owner.map(|owner| format!("{owner:?}"))),
        list("ACK groups", policy.ack_groups.iter().flatten()),
        list("reserved networks", &policy.reserved_networks),
        list("controllers with rows of their own", policy.controllers.keys()),
    ];
    let rules = policy.rules.iter().map(|(rule, settings)| {
        let changes = [
            settings.enabled.map(|enabled| if enabled { "on" } else { "off" }.to_owned()),
            settings.severity.map(|severity| format!("severity {severity}")),
            settings.grace.map(|grace| format!("grace {grace:#}")),
        ];
        list(rule, changes.into_iter().flatten())
    });
    general.into_iter().chain(rules).flatten().collect()
}

fn silences(policy: &Policy) -> impl Iterator<Item = String> {
    policy.silences.iter().map(|silence| {
        let subject = silence.subject.as_ref().map(|subject| format!(" on {subject}")).unwrap_or_default();
        let tense = if silence.until > Timestamp::now() { "until" } else { "ended at" };
        format!(
            "{}{subject}, {tense} {}: {}",
            silence.rule.as_deref().unwrap_or("every rule"),
            silence.until,
            silence.reason
        )
    })
}

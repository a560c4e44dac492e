//! The arguments by which the operator's commands find an installation.

use std::path::PathBuf;

use anyhow::{Context, bail};
use eks_vigil_aws::{Aws, Settings};
use eks_vigil_backend::DynamoStore;
use eks_vigil_engine::config::{Config, Route};
use eks_vigil_engine::destinations::Topic;

#[derive(Debug, clap::Args)]
pub(crate) struct TableArgs {
    /// The installation's state table, by name or ARN
    #[arg(long, env = "VIGIL_TABLE", value_name = "TABLE")]
    table: String,
    /// The region of the table, if that is not the usual one
    #[arg(long)]
    region: Option<String>,
    /// The AWS profile to use
    #[arg(long)]
    profile: Option<String>,
}

impl TableArgs {
    pub(crate) async fn open(&self) -> anyhow::Result<(DynamoStore, Aws)> {
        let aws = sign_in(self.profile.clone(), region_of_table(&self.table).or(self.region.as_deref())).await?;
        Ok((DynamoStore::new(aws.sdk(), &self.table), aws))
    }
}

pub(crate) fn region_of_table(table: &str) -> Option<&str> {
    table.strip_prefix("arn:")?.split(':').nth(2)
}

#[derive(Debug, clap::Args)]
pub(crate) struct RouteArgs {
    /// The ARN of the installation's alert topic, which is the route `default`
    #[arg(long, env = "VIGIL_TOPIC_ARN", value_name = "ARN")]
    topic: Topic,
    /// The installation's config, which names the other routes
    #[arg(long, env = "VIGIL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl RouteArgs {
    pub(crate) fn topic(&self) -> &Topic {
        &self.topic
    }

    /// Those with these names, or all of them if there are no names.
    pub(crate) fn routes(&self, names: &[String]) -> anyhow::Result<Vec<Route>> {
        let config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let mut routes = config.routes(&self.topic);
        let known: Vec<_> = routes.iter().map(|route| route.filter.name.as_str()).collect();
        if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
            let hint = if self.config.is_none() { "; --config names the others" } else { "" };
            bail!("there is no route {unknown:?} (routes: {}{hint})", known.join(", "));
        }
        routes.retain(|route| names.is_empty() || names.contains(&route.filter.name));
        Ok(routes)
    }
}

/// Finds the credentials first, since their absence reads badly from inside a call.
pub(crate) async fn sign_in(profile: Option<String>, region: Option<&str>) -> anyhow::Result<Aws> {
    let aws = Aws::load(Settings { profile, region: region.map(str::to_owned) }).await?;
    aws.own_session().credentials().await.context("cannot sign in to AWS")?;
    Ok(aws)
}

//! `eks-vigil report`: judges the snapshots that an installation keeps.

use anyhow::{Context, ensure};
use eks_vigil_backend::{DynamoStore, S3Bucket, parse_bucket};
use eks_vigil_collect::fleet::Wanted;
use eks_vigil_core::Invocation;
use eks_vigil_engine::ports::{Bucket, Store};
use eks_vigil_engine::report::{SNAPSHOTS, StoredFleet, cluster_at};

use crate::exit::Exit;
use crate::installation::{region_of_table, sign_in};
use crate::judging::{Judging, JudgingArgs};
use crate::output;
use crate::selection::Selection;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Names, globs or ARNs [default: every cluster of the installation]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<Wanted>,
    /// The installation's bucket
    #[arg(long, env = "VIGIL_BUCKET", value_name = "NAME", value_parser = parse_bucket)]
    bucket: String,
    /// The installation's table, which has its silences and says which clusters should be there
    #[arg(long, env = "VIGIL_TABLE", value_name = "TABLE")]
    table: Option<String>,
    /// The region of the installation, if that is not the usual one
    #[arg(long)]
    region: Option<String>,
    /// The AWS profile to use
    #[arg(long)]
    profile: Option<String>,
    #[command(flatten)]
    judging: JudgingArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<Exit> {
    let selection = Selection::new(&args.clusters);
    // The profile is the installation's, so a fix for a cluster must not name it.
    let judging = Judging::new(args.judging, Invocation::default(), selection.clone())?;
    let aws = sign_in(args.profile, args.table.as_deref().and_then(region_of_table).or(args.region.as_deref())).await?;
    let (bucket, store) =
        (S3Bucket::new(&aws, &args.bucket), args.table.map(|table| DynamoStore::new(aws.sdk(), &table)));
    let mut clusters = match &store {
        Some(store) => store.list().await.context("cannot read the table")?,
        None => {
            output::remark(
                "note: ",
                "without --table, its silences are not applied, and a cluster with no snapshot is missed",
            );
            bucket.keys(SNAPSHOTS).await?.iter().filter_map(|key| cluster_at(key, aws.partition().name)).collect()
        }
    };
    for wanted in args.clusters.iter().filter(|wanted| !wanted.is_glob()) {
        let one = Selection::new([wanted]);
        ensure!(clusters.iter().any(|id| one.names(id.name(), Some(id))), "the installation has no cluster {wanted}");
    }
    clusters.retain(|id| judging.waits_for_stages() || selection.names(id.name(), Some(id)));
    let stored_fleet = StoredFleet { store: store.as_ref(), bucket: &bucket, now: judging.now() };
    let (clusters, errors) =
        stored_fleet.run(clusters, |snapshot, state, time| judging.judge_at(snapshot, state, time)).await;
    let (clusters, others) = clusters.into_iter().partition(|it| selection.names(&it.name, it.arn.as_ref()));
    judging.finish(clusters, others, errors)
}

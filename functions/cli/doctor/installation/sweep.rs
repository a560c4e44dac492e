//! The sweep reaches each account, and a check of each cluster lands in the table.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use eks_vigil_core::ClusterId;
use eks_vigil_core::access::{self, OUTDATED_RELAY};
use eks_vigil_core::alert::ClusterState;
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::Cause;
use eks_vigil_core::text::{count, error_chain, some_of};
use eks_vigil_engine::ports::{Store, StoreError};
use eks_vigil_engine::probe::{ListingFailure, SweepProbe};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use super::{Installation, RESTORE_GRANT, Step, is_denial, read_log};

const SWEEP: &str = "sweep";
const CHECKS: &str = "checks";
const SOURCES: &str = "sources";
const READS_AT_ONCE: usize = 16;
const GLANCE: Duration = Duration::from_secs(2);
/// Since the last check that landed. One check may take nearly this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Also gives whether any check landed.
pub(super) async fn test(installation: &Installation, swept: &SweepProbe) -> (Vec<Step>, bool) {
    let (mut steps, mut has_checked) = (listings(installation, swept), false);
    match landed(installation, swept).await {
        Ok(states) => {
            steps.push(checks(installation, swept, &states));
            steps.extend(sources(&states));
            has_checked = !states.is_empty();
        }
        Err(error) => {
            let remedy = Fix::new("You need dynamodb:GetItem on the table, and kms:Decrypt on its key.");
            steps.push(Step::failed(CHECKS, error_chain(&error), remedy));
        }
    }
    (steps, has_checked)
}

fn listings(installation: &Installation, swept: &SweepProbe) -> Vec<Step> {
    let mut by_remedy = BTreeMap::<_, Vec<_>>::new();
    for failure in &swept.failures {
        by_remedy.entry(mend_listing(installation, failure)).or_default().push(failure);
    }
    let failed = |(remedy, failures): (String, Vec<&ListingFailure>)| {
        let place = |it: &&ListingFailure| it.account.iter().chain(&it.region).cloned().collect::<Vec<_>>().join(" ");
        let places = some_of(failures.iter().map(place).filter(|place| !place.is_empty()), 5);
        let first = failures.first().map(|it| it.failure.message.as_str()).unwrap_or_default();
        Step::failed(
            SWEEP,
            if places.is_empty() { first.to_owned() } else { format!("{places}: {first}") },
            Fix::new(remedy),
        )
    };
    let clusters = swept.clusters.len() + swept.chosen_by_tags.len();
    if !by_remedy.is_empty() {
        by_remedy.into_iter().map(failed).collect()
    } else if clusters == 0 {
        vec![Step::failed(SWEEP, "it found no cluster", Fix::new("Widen [fleet] in the config, and apply."))]
    } else {
        vec![Step::ok(
            SWEEP,
            format!("it found {} in {}", count(clusters, "cluster"), count(swept.accounts, "account")),
        )]
    }
}

fn mend_listing(installation: &Installation, listing: &ListingFailure) -> String {
    let is_member = listing.account.as_deref().is_some_and(|it| Some(it) != installation.caller.split(':').nth(4));
    match listing.failure.cause {
        Cause::Denied if is_member => {
            "Deploy the current member template there, with the output member_parameters. Or leave the place out with \
             exclude_accounts or exclude_regions."
                .to_owned()
        }
        Cause::Denied => RESTORE_GRANT.to_owned(),
        cause => access::aws_call(cause).to_string(),
    }
}

/// The states that this sweep has written. It waits for as long as more of them come.
async fn landed(installation: &Installation, swept: &SweepProbe) -> Result<Vec<ClusterState>, StoreError> {
    let mut waiting: BTreeSet<_> = swept.clusters.iter().chain(&swept.chosen_by_tags).cloned().collect();
    let (mut states, mut give_up_at) = (Vec::new(), Instant::now() + PATIENCE);
    let is_new =
        |state: &ClusterState| state.checked_at.is_some_and(|at| at.as_second() >= swept.started_at.as_second());
    while !waiting.is_empty() && Instant::now() < give_up_at {
        sleep(GLANCE).await;
        let reads = stream::iter(&waiting).map(|cluster| installation.store.get(cluster));
        let read: Vec<_> = reads.buffer_unordered(READS_AT_ONCE).try_collect().await?;
        for state in read.into_iter().flatten().filter(is_new) {
            waiting.remove(&state.id);
            states.push(state);
            give_up_at = Instant::now() + PATIENCE;
        }
    }
    Ok(states)
}

fn checks(installation: &Installation, swept: &SweepProbe, states: &[ClusterState]) -> Step {
    let landed: BTreeSet<_> = states.iter().map(|state| &state.id).collect();
    let missing =
        |clusters: &[ClusterId]| some_of(clusters.iter().filter(|it| !landed.contains(it)).map(ClusterId::name), 5);
    let (missing, left_out) = (missing(&swept.clusters), missing(&swept.chosen_by_tags));
    if swept.clusters.is_empty() && swept.chosen_by_tags.is_empty() {
        Step::skipped(CHECKS, "there is no cluster")
    } else if !missing.is_empty() || landed.is_empty() {
        let remedy = format!(
            "The function is refused the table or the queue, or its event source mapping is off. `terraform apply` restores \
             those. {}",
            read_log(&installation.function("check"))
        );
        let missing = if missing.is_empty() { left_out } else { missing };
        Step::failed(CHECKS, format!("none landed in the table for {missing}"), Fix::new(remedy))
    } else if left_out.is_empty() {
        Step::ok(CHECKS, format!("{} landed in the table", landed.len()))
    } else {
        let detail = format!("{} landed in the table, and none for {left_out}", landed.len());
        Step::note(CHECKS, detail, Fix::new("That is right if the config's tags leave those out."))
    }
}

fn sources(states: &[ClusterState]) -> Vec<Step> {
    let mut by_remedy = BTreeMap::<_, Vec<_>>::new();
    for state in states {
        let grants: BTreeSet<_> = state.known.not_granted.values().collect();
        let remedy = match state.failed_sources.values().next() {
            None => continue,
            Some(_) if !grants.is_empty() => format!("To read what is refused, {}.", some_of(grants, usize::MAX)),
            Some(error) if state.described_at != state.checked_at && is_denial(error) => RESTORE_GRANT.to_owned(),
            Some(_) => {
                "A source-unavailable alert has the fix. `eks-vigil doctor` with the cluster's name tests each step."
                    .to_owned()
            }
        };
        by_remedy.entry(remedy).or_default().push(state);
    }
    let failed = |(remedy, states): (String, Vec<&ClusterState>)| {
        let (source, error) = states.iter().find_map(|state| state.failed_sources.first_key_value())?;
        let detail =
            format!("{} could not read {source}: {error}", some_of(states.iter().map(|state| state.id.name()), 5));
        Some(Step::failed(SOURCES, format!("the check of {detail}"), Fix::new(remedy)))
    };
    let mut steps: Vec<_> = by_remedy.into_iter().filter_map(failed).collect();
    if steps.is_empty() && !states.is_empty() {
        steps.push(Step::ok(SOURCES, "every check read all that it needs"));
    }
    let outdated =
        some_of(states.iter().filter(|state| state.known.has_outdated_relay).map(|state| state.id.name()), 5);
    steps.extend((!outdated.is_empty()).then(|| Step::note("relays", outdated, Fix::new(OUTDATED_RELAY))));
    steps
}

//! Tries each AWS action that a check uses, on each cluster, since a policy may name clusters.

use eks_vigil_collect::aws::{Call, Regional};
use eks_vigil_collect::sources;
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::{Policy, fix::Fix, text};
use futures::future::join_all;

use super::{remedy, sheet::Step, step_deadline};

pub(super) const STEP: &str = "EKS permissions";

pub(super) async fn test(regional: &Regional, cluster: &str, principal: &str, policy: &Policy) -> Step {
    let regional = &regional.clone().until(step_deadline());
    let wanted = sources::of_aws().filter(|(source, reads)| reads.is_read(*source, policy));
    let probes = wanted.map(|(_, reads)| Call::probe(reads.calls, regional, cluster));
    let (mut allowed, mut absent, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for outcomes in join_all(probes).await {
        for (call, outcome) in outcomes {
            match outcome {
                Err(error) if error.is_not_offered() => absent.push(call.name()),
                Err(error) if !error.is_not_found() => failed.push((call, error.failure)),
                _ => allowed.push(call.name()),
            }
        }
    }
    allowed.sort_unstable();
    let absent = text::some_of(absent, usize::MAX);
    let absent = if absent.is_empty() { absent } else { format!(" (not offered here: {absent})") };
    match explain(failed, principal) {
        Some((detail, remedy)) => Step::failed(STEP, detail, remedy),
        None => Step::ok(STEP, allowed.join(", ") + &absent),
    }
}

/// `None` when nothing failed.
fn explain(mut failed: Vec<(&Call, Failure)>, principal: &str) -> Option<(String, Fix)> {
    failed.sort_by_key(|(call, _)| call.action);
    let denied = || failed.iter().filter(|(_, failure)| failure.cause == Cause::Denied);
    let (_, first) = denied().next().or(failed.first())?;
    let names = text::some_of(failed.iter().map(|(call, _)| call.name()), usize::MAX);
    let actions: Vec<_> = denied().map(|(call, _)| call.action).collect();
    let detail = if failed.len() == 1 { first.to_string() } else { format!("{names} failed. {first}") };
    Some((detail, remedy::aws::call(first, principal, &actions)))
}

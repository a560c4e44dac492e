//! The two ways to a cluster that is not open to the world.

use eks_vigil_collect::kubernetes::Reader;
use eks_vigil_core::access::{EksAccess, OUTDATED_RELAY};
use eks_vigil_core::fix::Fix;
use eks_vigil_core::model::relay::RelayFault;
use eks_vigil_core::snapshot::Failure;
use serde::de::IgnoredAny;

use super::sheet::{Mark, Step};
use super::step_deadline;

const STEP: &str = "relay";
const REACHES: &str = "it reaches the API server";

/// Any answer from the API server will do, since the next steps test the rest.
pub(super) async fn test(reader: Result<Reader, Failure>, regional: &EksAccess) -> Result<Reader, (String, Fix)> {
    let reader = reader.map_err(|failure| (failure.message, Fix::default()))?;
    match reader.until(step_deadline()).get::<IgnoredAny>("/version").await {
        Err(error) if error.status.is_none() => {
            Err((error.to_string(), regional.mend_relay(reader.transports.relay_fault().unwrap_or(RelayFault::Other))))
        }
        _ => Ok(reader),
    }
}

/// One way is enough, so a failure of the other is only a note.
pub(super) fn beside(mut direct: Vec<Step>, relay: &Result<Reader, (String, Fix)>) -> Vec<Step> {
    let is_direct = direct.iter().all(|step| step.mark != Mark::Failed);
    let step = match relay.clone() {
        Ok(reader) => {
            direct = direct.into_iter().map(Step::excused).collect();
            match reader.transports.has_outdated_relay() {
                true => Step::note(STEP, REACHES, Fix::new(OUTDATED_RELAY)),
                false => Step::ok(STEP, REACHES),
            }
        }
        Err((detail, remedy)) if is_direct => {
            Step::note(STEP, format!("{detail}. This machine needs none, but Lambdas outside the VPC do"), remedy)
        }
        Err((detail, remedy)) => Step::failed(STEP, detail, remedy),
    };
    direct.push(step);
    direct
}

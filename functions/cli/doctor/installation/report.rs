//! The report function runs, and its page is in the bucket.

use eks_vigil_backend::S3Bucket;
use eks_vigil_core::{fix::Fix, text::error_chain};
use eks_vigil_engine::{ports::Bucket, probe::RoutesProbe};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Installation, Step, read_log};

const STEP: &str = "report";
const PAGE: &str = "reports/latest.html";

pub(super) async fn test(installation: &Installation, routes: Option<&RoutesProbe>) -> Step {
    let Some(routes) = routes else { return Step::skipped(STEP, "check did not say where it is kept") };
    let Some(bucket) = &routes.bucket else { return Step::skipped(STEP, "the module has it switched off") };
    // This event sends no digest.
    if let Err(step) = installation.ask::<IgnoredAny>(STEP, "report", &json!({ "vigil": "report" })).await {
        return step;
    }
    match S3Bucket::new(&installation.inspector.0, bucket).keys(PAGE).await {
        Ok(keys) if keys.iter().any(|key| key == PAGE) => {
            Step::ok(STEP, format!("a new one is at s3://{bucket}/{PAGE}"))
        }
        Ok(_) => {
            Step::failed(STEP, format!("{bucket} has no {PAGE}"), Fix::new(read_log(&installation.function("report"))))
        }
        Err(error) => Step::failed(STEP, error_chain(&error), Fix::new("You need s3:ListBucket on that bucket.")),
    }
}

//! The Lambda that makes the daily report and the weekly digests.

use std::process::ExitCode;

use eks_vigil_aws::Aws;
use eks_vigil_backend::lambda::{self, Environment, LambdaError};
use eks_vigil_backend::{CloudWatch, Destinations, DynamoStore, S3Bucket};
use eks_vigil_core::Report;
use eks_vigil_engine::ports::{Pieces, PortError, SystemClock};
use eks_vigil_engine::report::Reporter;
use eks_vigil_reports::{Format, Layout};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    lambda::start(run).await
}

fn render(format: Format, report: &Report) -> Pieces<'_> {
    let pieces = format.pieces(report, Layout::FILE);
    Box::new(pieces.map(|piece| piece.map_err(|error| PortError::new("rendering the report", error))))
}

async fn run(environment: Environment, aws: Aws) -> Result<(), LambdaError> {
    let reporter = Reporter {
        config: &environment.config,
        routes: &environment.config.routes(&environment.topic),
        deployment: &environment.deployment,
        files: &[
            ("html", |it| render(Format::Html, it)),
            ("json", |it| render(Format::Json, it)),
            ("csv", |it| render(Format::Csv, it)),
        ],
        store: &DynamoStore::new(aws.sdk(), &environment.table),
        messages: &Destinations::new(&aws, &environment.deployment),
        metrics: &CloudWatch::new(aws.sdk(), &environment.deployment),
        bucket: &S3Bucket::new(&aws, environment.bucket.as_deref().ok_or("VIGIL_BUCKET is not set")?),
        clock: &SystemClock,
    };
    lambda::serve(&aws, async |payload, _| Ok(Box::pin(reporter.handle(&payload)).await?)).await
}

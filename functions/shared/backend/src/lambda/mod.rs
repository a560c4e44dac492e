//! What the functions do around their work: start up, take invocations, log, and answer SQS.

mod config_layer;
mod environment;
mod invocation;
mod logs;
mod metrics;
mod records;

use std::error::Error;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde::Serialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{Instrument, Level};

pub use self::config_layer::serve_config_layers;
use self::environment::Variables;
pub use self::environment::{Environment, parse_deployment};
pub use self::metrics::BatchedMetrics;
pub use self::records::{check_jobs, dispatch_event};
use eks_vigil_aws::{Aws, Settings};
use eks_vigil_core::text::error_chain;

pub type LambdaError = Box<dyn Error + Send + Sync>;

/// Kept back from the work, to hand a job back and to say what went wrong before Lambda ends the process.
const RESERVED_TIME: Duration = Duration::from_millis(1500);

/// How long a new role's policy may take to apply everywhere.
const IAM_DELAY: Duration = Duration::from_secs(90);

/// Reads the environment and the config, and runs a function. If either is wrong it never asks for work.
pub async fn start(function: impl AsyncFnOnce(Environment, Aws) -> Result<(), LambdaError>) -> ExitCode {
    let variables = Variables(|name: &str| std::env::var(name).ok());
    let level = variables.log_level();
    let subscriber = logs::subscriber(*level.as_ref().unwrap_or(&Level::INFO), std::io::stdout);
    let run = async {
        tracing::subscriber::set_global_default(subscriber)?;
        level?;
        let environment = variables.environment()?;
        if std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_none() {
            return Err(
                "AWS_LAMBDA_RUNTIME_API is not set: this program runs in Lambda; the command is eks-vigil".into()
            );
        }
        function(environment, Aws::load(Settings::default()).await?).await
    };
    match run.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(error = error_chain(error.as_ref()), "the function cannot run");
            ExitCode::FAILURE
        }
    }
}

/// Gives `handle` each invocation's payload, and the time by which it must be done.
pub async fn serve<T: Serialize>(
    aws: &Aws,
    handle: impl AsyncFn(Value, Instant) -> Result<T, LambdaError>,
) -> Result<(), LambdaError> {
    let handle = &handle;
    let invoke = |LambdaEvent { payload, context }: LambdaEvent<Value>| async move {
        if let Some(account) = invocation::own_account(&context) {
            aws.set_own_account(account);
        }
        let left = invocation::time_left(&context, SystemTime::now());
        let deadline = Instant::now() + left.saturating_sub(RESERVED_TIME);
        // At the level of errors, so that no setting of the log's level can strip the field.
        let span = tracing::error_span!("invocation", request_id = context.request_id);
        let work = Box::pin(waiting_for_iam(payload, async |payload| handle(payload, deadline).await));
        let work = timeout_at(deadline + RESERVED_TIME * 3 / 4, work).instrument(span.clone());
        work.await.unwrap_or_else(|_| Err("the invocation ran out of time".into())).map_err(|error| {
            let error_message = error_chain(error.as_ref());
            tracing::error!(parent: &span, error = error_message, "the invocation failed");
            Diagnostic { error_type: "InvocationFailed".to_owned(), error_message }
        })
    };
    lambda_runtime::run(service_fn(invoke)).await
}

/// Terraform invokes a function seconds after it has written its policy, and never tries again.
async fn waiting_for_iam<T>(
    payload: Value,
    handle: impl AsyncFn(Value) -> Result<T, LambdaError>,
) -> Result<T, LambdaError> {
    let give_up_at = Instant::now() + IAM_DELAY;
    while payload.get("afterApply").is_some() && Instant::now() < give_up_at {
        match handle(payload.clone()).await {
            Err(error) => tracing::warn!(error = error_chain(error.as_ref()), "trying again, since the role is new"),
            done => return done,
        }
        sleep(IAM_DELAY / 18).await;
    }
    handle(payload).await
}

/// A function's answer to a probe, or to its usual work.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply<P> {
    Probe(P),
    Work(aws_lambda_events::sqs::SqsBatchResponse),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_the_applys_invocation_waits_for_its_grants_and_not_for_ever() {
        let succeeds = async |payload, after| {
            let granted_at = Instant::now() + Duration::from_secs(after);
            waiting_for_iam(payload, async |_| if Instant::now() < granted_at { Err("denied".into()) } else { Ok(()) })
                .await
                .is_ok()
        };
        assert!(succeeds(json!({ "afterApply": true }), 30).await);
        assert!(!succeeds(json!({ "afterApply": true }), 200).await && !succeeds(json!({}), 1).await);
    }
}

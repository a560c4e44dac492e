//! `doctor --installation`: tests what is deployed, through its own functions and so with their roles. It sends no test.

mod alarms;
mod report;
mod routes;
mod rules;
mod sweep;

use anyhow::Context;
use eks_vigil_aws::{Aws, AwsError};
use eks_vigil_backend::{DynamoStore, Inspector};
use eks_vigil_core::{fix::Fix, text};
use eks_vigil_engine::probe::{self, RoutesProbe, SweepProbe};
use futures::join;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::remedy;
use super::sheet::{Section, Step};
use crate::output;

const PREFIX: &str = "eks-vigil-";
const APPLY: &str = "Run `terraform apply`, which restores it.";
const RESTORE_GRANT: &str = "The function's role lacks this grant. Run `terraform apply`, which restores the module's \
                             grants. If that changes nothing, look for a service control policy or a permissions boundary.";

struct Installation {
    /// Every resource's name starts with it.
    name: String,
    inspector: Inspector,
    store: DynamoStore,
    caller: String,
}

/// Gives the number of steps that failed.
pub(super) async fn run(table: &str, aws: Aws) -> anyhow::Result<usize> {
    let name = table.rsplit('/').next().filter(|name| name.starts_with(PREFIX));
    let name =
        name.with_context(|| format!("the module's table is called {PREFIX}DEPLOYMENT, and {table:?} is not"))?;
    let installation = &Installation {
        name: name.to_owned(),
        store: DynamoStore::new(aws.sdk(), table),
        caller: aws.own_session().principal().await.context("cannot sign in to AWS")?,
        inspector: Inspector(aws),
    };
    let (mut steps, request) = (Vec::new(), probe::request());
    let mut show = |title: &str, more: Vec<Step>| {
        let section = Section { title: title.to_owned(), steps: more };
        let printed = output::print(&section.render(output::width()));
        steps.extend(section.steps);
        printed
    };

    let (rules, routes, swept) = join!(
        rules::test(installation),
        installation.ask::<RoutesProbe>("routes", "check", &request),
        installation.ask::<SweepProbe>("sweep", "dispatch", &request),
    );
    show("Events", rules)?;
    let routes_steps = match &routes {
        Ok(routes) => routes::test(installation, routes).await,
        Err(step) => vec![step.clone()],
    };
    show("Routes", routes_steps)?;
    let (sweep_steps, has_checked) = match &swept {
        Ok(swept) => sweep::test(installation, swept).await,
        Err(step) => (vec![step.clone()], false),
    };
    show("Sweep", sweep_steps)?;
    let (metrics, alarms, report) = join!(
        alarms::metrics(installation, swept.as_ref().ok(), has_checked),
        alarms::firing(installation),
        report::test(installation, routes.as_ref().ok()),
    );
    show("Metrics and the report", [metrics].into_iter().chain(alarms).chain([report]).collect())?;

    output::print(&summary(installation.inspector.0.region(), swept.as_ref().ok(), &steps))?;
    Ok(Section { title: String::new(), steps }.failures())
}

impl Installation {
    fn function(&self, function: &str) -> String {
        format!("{}-{function}", self.name)
    }

    /// The error is the step, failed.
    async fn ask<T: DeserializeOwned>(&self, step: &'static str, function: &str, request: &Value) -> Result<T, Step> {
        let function = self.function(function);
        match self.inspector.invoke(&function, request).await {
            Ok(Ok(reply)) => serde_json::from_value(reply).map_err(|_| {
                let remedy = Fix::new("Use the command and the functions of the same release.");
                Step::failed(step, format!("the answer of {function} is not one that this command knows"), remedy)
            }),
            Ok(Err(error)) => Err(Step::failed(step, format!("{function} failed: {error}"), mend(&function, &error))),
            Err(error) => Err(self.unanswered(step, "lambda:InvokeFunction", &error)),
        }
    }

    /// For one of the caller's own calls.
    fn unanswered(&self, step: &'static str, action: &str, error: &AwsError) -> Step {
        let remedy = match error.is_not_found() {
            true => Fix::new(format!("Check --table and --region. If they are right, this has been deleted. {APPLY}")),
            false => remedy::aws::call(&error.failure, &self.caller, &[action]),
        };
        Step::failed(step, error.to_string(), remedy)
    }
}

/// For an error that a function met.
fn mend(function: &str, error: &str) -> Fix {
    Fix::new(if is_denial(error) { RESTORE_GRANT.to_owned() } else { read_log(function) })
}

/// A function's error reaches here as text.
fn is_denial(error: &str) -> bool {
    ["AccessDenied", "AuthorizationError", "not authorized"].iter().any(|words| error.contains(words))
}

fn read_log(function: &str) -> String {
    format!("The log group /aws/lambda/{function} says more.")
}

/// It takes nothing from a step but its name and its mark, which are this program's own words.
fn summary(region: &str, swept: Option<&SweepProbe>, steps: &[Step]) -> String {
    let size = swept.map(|it| {
        let clusters = text::count(it.clusters.len() + it.chosen_by_tags.len(), "cluster");
        format!(", {}, {clusters}", text::count(it.accounts, "account"))
    });
    let mut marks: Vec<_> = steps.iter().map(Step::outline).collect();
    marks.dedup();
    let head = format!("eks-vigil {} in {region}{}", env!("CARGO_PKG_VERSION"), size.unwrap_or_default());
    format!(
        "This summary names no account or cluster, so you can send it to us:\n  {head}\n  {}\n\n",
        marks.join("\n  ")
    )
}

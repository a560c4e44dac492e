//! Lambda's Invoke API, with the built relay behind it.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Path as Segment, RawQuery, State};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::background::Server;
use crate::{Lambda, clean_command};

struct Function {
    name: String,
    lambda: Mutex<Lambda>,
    invocations: AtomicUsize,
    /// What is done to each reply.
    change: Mutex<fn(usize, &mut Value)>,
}

/// One cluster's relay, in a single execution environment.
pub struct Relay {
    function: Arc<Function>,
    server: Server,
}

impl Relay {
    /// The one that is published.
    pub const VERSION: u32 = 7;

    pub fn name(cluster: &str) -> String {
        format!("eks-vigil-relay-{:.16}", hex::encode(Sha256::digest(cluster)))
    }

    /// `binaries` is the folder that holds it.
    pub fn start(binaries: &Path, cluster: &str, endpoint: &str) -> Self {
        let mut command = clean_command(binaries.join("eks-vigil-relay"));
        let lambda = Lambda::start(command.env("VIGIL_ENDPOINT", endpoint), Duration::from_secs(20));
        let function = Arc::new(Function {
            name: Self::name(cluster),
            lambda: lambda.expect("the relay starts").into(),
            invocations: AtomicUsize::new(0),
            change: Mutex::new(|_, _| {}),
        });
        let router = Router::new().route("/2015-03-31/functions/{name}/invocations", post(invoke));
        Self { server: Server::http(0, router.with_state(function.clone())), function }
    }

    /// For `AWS_ENDPOINT_URL_LAMBDA`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn invoke(&self, payload: &Value) -> Result<Value, String> {
        self.function.lambda.lock().expect("an invocation panicked").invoke(payload)
    }

    /// `change` gets the number of the invocation, from 0, and each outcome of its reply.
    pub fn change_outcomes(&self, change: fn(usize, &mut Value)) {
        *self.function.change.lock().expect("an invocation panicked") = change;
    }

    /// How many came through the API since the last call.
    pub fn take_invocations(&self) -> usize {
        self.function.invocations.swap(0, Ordering::SeqCst)
    }

    pub fn log(&self) -> String {
        self.function.lambda.lock().expect("an invocation panicked").log()
    }
}

async fn invoke(
    State(function): State<Arc<Function>>,
    Segment(name): Segment<String>,
    RawQuery(query): RawQuery,
    payload: Json<Value>,
) -> Response {
    // Without a version, Lambda runs whatever was last uploaded.
    if name != function.name || query.is_some_and(|query| query != format!("Qualifier={}", Relay::VERSION)) {
        return (StatusCode::NOT_FOUND, [("x-amzn-errortype", "ResourceNotFoundException")]).into_response();
    }
    let number = function.invocations.fetch_add(1, Ordering::SeqCst);
    let change = *function.change.lock().expect("an invocation panicked");
    let run = move || function.lambda.lock().expect("an invocation panicked").invoke(&payload);
    match tokio::task::spawn_blocking(run).await.expect("an invocation panicked") {
        Ok(mut reply) => {
            reply.as_array_mut().into_iter().flatten().for_each(|outcome| change(number, outcome));
            Json(reply).into_response()
        }
        Err(error) => ([("x-amz-function-error", "Unhandled")], Json(json!({ "errorMessage": error }))).into_response(),
    }
}

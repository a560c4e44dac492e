//! Lambda's Runtime API, with one built function attached.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::background::{Server, wait_until};
use crate::process::Process;
use crate::{ACCOUNT, REGION, cpu};

/// Lambda gives CPU in proportion to memory: one whole core at this size.
const MEGABYTES_PER_CORE: f64 = 1769.0;

struct Host {
    events: Mutex<UnboundedReceiver<String>>,
    answers: mpsc::Sender<Result<Value, String>>,
    timeout: Duration,
    asked_for_work: AtomicBool,
    invocations: AtomicUsize,
}

/// One execution environment. Dropping it kills the function, as Lambda may at any moment.
pub struct Lambda {
    /// First, so that it ends before the process does.
    cpu_share: Option<cpu::Share>,
    process: Process,
    events: UnboundedSender<String>,
    answers: mpsc::Receiver<Result<Value, String>>,
    timeout: Duration,
    _server: Server,
}

impl Lambda {
    pub const MEMORY_VARIABLE: &str = "AWS_LAMBDA_FUNCTION_MEMORY_SIZE";

    /// Waits until the function asks for work. If it ends first, the error holds its exit status and its output.
    pub fn start(command: &mut Command, timeout: Duration) -> Result<Self, String> {
        let ((events, waiting), (answered, answers)) = (unbounded_channel(), mpsc::channel());
        let host = Arc::new(Host {
            events: Mutex::new(waiting),
            answers: answered,
            timeout,
            asked_for_work: AtomicBool::new(false),
            invocations: AtomicUsize::new(0),
        });
        let router = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next))
            .route("/2018-06-01/runtime/invocation/{id}/{outcome}", post(finish))
            .route("/2018-06-01/runtime/init/error", post(async || StatusCode::ACCEPTED))
            .layer(DefaultBodyLimit::max(6 << 20));
        let server = Server::http(0, router.with_state(host.clone()));

        if !command.get_envs().any(|(name, _)| name == Self::MEMORY_VARIABLE) {
            command.env(Self::MEMORY_VARIABLE, "128");
        }
        let mut process = Process::spawn(
            command
                .env("AWS_LAMBDA_RUNTIME_API", server.address.to_string())
                .envs([("AWS_LAMBDA_FUNCTION_NAME", "under-test"), ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")]),
        );
        wait_until("the function starts", || {
            host.asked_for_work.load(Ordering::SeqCst) || process.exit_status().is_some()
        });
        match process.exit_status() {
            Some(status) => Err(format!("{status}\n{}", process.log())),
            None => Ok(Self { cpu_share: None, process, events, answers, timeout, _server: server }),
        }
    }

    /// Holds it to the CPU that Lambda gives a function of this size. Linux only.
    pub fn with_memory(mut self, megabytes: f64) -> Self {
        self.cpu_share = Some(cpu::Share::impose(self.process.id(), megabytes / MEGABYTES_PER_CORE));
        self
    }

    /// The function's response, or the error that it reported.
    pub fn invoke(&mut self, event: &Value) -> Result<Value, String> {
        self.begin(event);
        self.finish()
    }

    /// Hands over an event without waiting for the outcome.
    pub fn begin(&self, event: &Value) {
        self.events.send(event.to_string()).expect("the host is running");
    }

    pub fn finish(&mut self) -> Result<Value, String> {
        let started = Instant::now();
        while started.elapsed() < self.timeout {
            if let Ok(answer) = self.answers.recv_timeout(Duration::from_millis(100)) {
                return answer;
            }
            if let Some(status) = self.process.exit_status() {
                return Err(format!("the function ended with {status}\n{}", self.log()));
            }
        }
        Err(format!("the function timed out\n{}", self.log()))
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// The CPU time that its live threads have used. Linux only.
    pub fn cpu_time(&self) -> Duration {
        let time = cpu::time_of(self.process.id());
        assert!(!time.is_zero(), "this kernel keeps no scheduler statistics");
        time
    }

    /// Its peak resident memory so far, in KiB. Linux only.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("read /proc");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak.expect("VmHWM in the process's status")
    }
}

async fn next(State(host): State<Arc<Host>>) -> impl IntoResponse {
    host.asked_for_work.store(true, Ordering::SeqCst);
    let event = host.events.lock().await.recv().await.ok_or(StatusCode::GONE)?;
    let headers = [
        ("content-type", "application/json".into()),
        ("lambda-runtime-aws-request-id", format!("request-{}", host.invocations.fetch_add(1, Ordering::SeqCst))),
        ("lambda-runtime-deadline-ms", (Timestamp::now() + host.timeout).as_millisecond().to_string()),
        ("lambda-runtime-invoked-function-arn", format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:under-test")),
    ];
    Ok::<_, StatusCode>((headers, event))
}

async fn finish(State(host): State<Arc<Host>>, Path((_, outcome)): Path<(String, String)>, body: String) -> StatusCode {
    let answer = if outcome == "response" { serde_json::from_str(&body).map_err(|_| body) } else { Err(body) };
    host.answers.send(answer).ok();
    StatusCode::ACCEPTED
}

//! What the Terraform module would create, on moto, with the built binaries wired to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{Delivery, Eks, Gate, Lambda, Message, Moto, Topic, clean_command};

pub struct Installation {
    pub moto: Moto,
    /// The default route.
    pub alerts: Topic,
    /// The URL of the job queue.
    pub jobs: String,
    /// The URL of the discovery queue, if there is one.
    pub discovery: Option<String>,
    /// Stands between the binaries and SNS.
    pub sns: Gate,
    /// More variables for every program. They win over the usual ones.
    pub environment: Vec<(&'static str, String)>,
    binaries: PathBuf,
    eks_url: String,
    config: Option<NamedTempFile>,
}

impl Installation {
    pub const REPORT_TIMEOUT: Duration = Duration::from_secs(600);
    pub const CHECK_TIMEOUT: Duration = Duration::from_secs(60);
    pub const DISPATCH_TIMEOUT: Duration = Duration::from_secs(300);

    /// `binaries` is the folder that holds the command and both functions.
    pub fn start(binaries: &Path, eks: &Eks) -> Self {
        let moto = Moto::start();
        Self {
            alerts: moto.create_topic("alerts"),
            jobs: moto.create_queue("jobs.fifo"),
            discovery: None,
            sns: Gate::before(moto.address()),
            environment: Vec::new(),
            binaries: binaries.into(),
            eks_url: eks.url(),
            config: None,
            moto,
        }
    }

    /// Programs that start from now on get this config.
    pub fn configure(&mut self, toml: &str) {
        let file = NamedTempFile::with_suffix(".toml").expect("create the config");
        fs::write(file.path(), toml).expect("write the config");
        self.config = Some(file);
    }

    /// Returns its URL.
    pub fn add_discovery_queue(&mut self) -> String {
        self.discovery.insert(self.moto.create_queue("discovery")).clone()
    }

    /// Returns its URL. Without it, deliveries share the job queue.
    pub fn add_delivery_queue(&mut self) -> String {
        let url = self.moto.create_queue("deliveries.fifo");
        self.environment.push(("VIGIL_DELIVERY_QUEUE_URL", url.clone()));
        url
    }

    /// Returns its URL. Without it, `check` publishes its metrics itself.
    pub fn add_metrics_queue(&mut self) -> String {
        let url = self.moto.create_queue("metrics");
        self.environment.push(("VIGIL_METRICS_QUEUE_URL", url.clone()));
        url
    }

    /// Programs that start from now on get a bucket of this name.
    pub fn add_bucket(&mut self, name: &str) {
        assert_eq!(self.moto.s3("PUT", name, String::new()).0, 200);
        self.environment.push(("VIGIL_BUCKET", name.to_owned()));
    }

    pub fn start_report(&self) -> Result<Lambda, String> {
        Lambda::start(&mut self.command("eks-vigil-report"), Self::REPORT_TIMEOUT)
    }

    /// One of the binaries, with the installation's environment.
    pub fn command(&self, binary: &str) -> Command {
        let mut command = clean_command(self.binaries.join(binary));
        command
            .env("AWS_ENDPOINT_URL", &self.eks_url)
            .envs(
                ["SQS", "DYNAMODB", "CLOUDWATCH", "S3", "SECRETS_MANAGER"]
                    .map(|name| (format!("AWS_ENDPOINT_URL_{name}"), self.moto.url())),
            )
            .env("AWS_ENDPOINT_URL_SNS", format!("http://{}", self.sns.address()))
            .envs([
                ("VIGIL_QUEUE_URL", &*self.jobs),
                ("VIGIL_TABLE", Moto::TABLE),
                ("VIGIL_TOPIC_ARN", &self.alerts.arn),
            ])
            .envs(self.discovery.iter().map(|url| ("VIGIL_DISCOVERY_QUEUE_URL", url)))
            .envs(self.environment.clone())
            .envs(self.config.iter().map(|file| ("VIGIL_CONFIG", file.path())));
        command
    }

    pub fn start_dispatch(&self) -> Result<Lambda, String> {
        Lambda::start(&mut self.command("eks-vigil-dispatch"), Self::DISPATCH_TIMEOUT)
    }

    pub fn start_check(&self) -> Result<Lambda, String> {
        Lambda::start(&mut self.command("eks-vigil-check"), Self::CHECK_TIMEOUT)
    }

    /// Gives an event to a new dispatch function, and works the queues until they are empty. Returns how many jobs
    /// were checked.
    pub fn handle(&self, event: &Value) -> usize {
        let mut dispatch = self.start_dispatch().expect("dispatch starts");
        dispatch.invoke(event).unwrap_or_else(|error| panic!("dispatch failed: {error}\n{}", dispatch.log()));
        if let Some(queue) = &self.discovery {
            self.drain(queue, &mut dispatch);
        }
        self.drain(&self.jobs, &mut self.start_check().expect("check starts"))
    }

    /// Delivers each message in turn, as an event source mapping does, and returns how many there were.
    pub fn drain(&self, queue: &str, function: &mut Lambda) -> usize {
        let deliveries = std::iter::from_fn(|| self.moto.receive(queue));
        deliveries.fold(0, |count, delivery| {
            Self::deliver(std::slice::from_ref(&delivery), function);
            self.moto.acknowledge(&delivery);
            count + 1
        })
    }

    /// Panics unless the function accepts every message. They come in one invocation.
    pub fn deliver(deliveries: &[Delivery], function: &mut Lambda) {
        let response = function.invoke(&Delivery::batch(deliveries));
        assert_eq!(response, Ok(json!({ "batchItemFailures": [] })), "{}", function.log());
    }

    /// What the default route has received since the last call.
    pub fn take_alerts(&self) -> Vec<Message> {
        self.moto.take_messages(&self.alerts)
    }
}

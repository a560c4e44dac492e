//! The variables that the functions are given.

use std::path::Path;

use eks_vigil_engine::config::{Config, ConfigError};
use eks_vigil_engine::destinations::Topic;
use tracing::Level;

#[derive(Debug)]
pub struct Environment {
    pub queue_url: String,
    pub delivery_queue_url: Option<String>,
    pub discovery_queue_url: Option<String>,
    pub metrics_queue_url: Option<String>,
    pub table: String,
    pub bucket: Option<String>,
    pub topic: Topic,
    pub deployment: String,
    pub megabytes: usize,
    pub config: Config,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum EnvironmentError {
    #[error("{0} is not set")]
    Missing(&'static str),
    #[error("{variable} is wrong: {reason}")]
    Invalid { variable: &'static str, reason: String },
    #[error(transparent)]
    Config(#[from] ConfigError),
}

/// Where variables come from. An empty one counts as unset.
pub(super) struct Variables<F>(pub(super) F);

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    pub(super) fn environment(&self) -> Result<Environment, EnvironmentError> {
        let config = self.optional("VIGIL_CONFIG", |path| Ok(Config::load(Path::new(path))))?;
        Ok(Environment {
            queue_url: self.required("VIGIL_QUEUE_URL", |url| queue_url(url, true))?,
            delivery_queue_url: self.optional("VIGIL_DELIVERY_QUEUE_URL", |url| queue_url(url, true))?,
            discovery_queue_url: self.optional("VIGIL_DISCOVERY_QUEUE_URL", |url| queue_url(url, false))?,
            metrics_queue_url: self.optional("VIGIL_METRICS_QUEUE_URL", |url| queue_url(url, false))?,
            table: self.required("VIGIL_TABLE", |name| Ok(name.to_owned()))?,
            bucket: self.optional("VIGIL_BUCKET", crate::parse_bucket)?,
            topic: self.required("VIGIL_TOPIC_ARN", str::parse)?,
            deployment: self.optional("VIGIL_DEPLOYMENT", parse_deployment)?.unwrap_or_else(|| "default".to_owned()),
            megabytes: self
                .optional("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", |size| Ok(size.parse().ok()))?
                .flatten()
                .unwrap_or(128),
            config: config.transpose()?.unwrap_or_default(),
        })
    }

    pub(super) fn log_level(&self) -> Result<Level, EnvironmentError> {
        let parse = |level: &str| level.parse().map_err(|_| format!("{level:?} is not error, warn, info or debug"));
        Ok(self.optional("VIGIL_LOG", parse)?.unwrap_or(Level::INFO))
    }

    fn required<T>(
        &self,
        variable: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<T, EnvironmentError> {
        self.optional(variable, parse)?.ok_or(EnvironmentError::Missing(variable))
    }

    fn optional<T>(
        &self,
        variable: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, EnvironmentError> {
        let value = self.0(variable).filter(|value| !value.is_empty());
        value.map(|value| parse(&value).map_err(|reason| EnvironmentError::Invalid { variable, reason })).transpose()
    }
}

fn queue_url(url: &str, fifo: bool) -> Result<String, String> {
    if !url::Url::parse(url).is_ok_and(|url| url.has_host()) {
        Err(format!("{url:?} is not the URL of a queue"))
    } else if url.ends_with(".fifo") != fifo {
        Err(format!("{url} must be a {} queue", if fifo { "FIFO" } else { "standard" }))
    } else {
        Ok(url.to_owned())
    }
}

/// The name becomes a metric's dimension, and CloudWatch refuses a whole call over one that it does not like.
pub fn parse_deployment(name: &str) -> Result<String, String> {
    if (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        Ok(name.to_owned())
    } else {
        Err(format!("{name:?} is not a name of up to 64 letters, digits, dots, - and _"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(change: (&str, &str)) -> Result<Environment, EnvironmentError> {
        let variables = [
            change,
            ("VIGIL_QUEUE_URL", "http://127.0.0.1:1/111122223333/jobs.fifo"),
            ("VIGIL_TABLE", "state"),
            ("VIGIL_TOPIC_ARN", "arn:aws:sns:us-east-1:111122223333:alerts"),
        ];
        Variables(|name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()))
            .environment()
    }

    #[test]
    fn three_variables_are_enough() {
        let environment = read(("VIGIL_DISCOVERY_QUEUE_URL", "")).unwrap();
        assert_eq!((environment.deployment.as_str(), environment.discovery_queue_url), ("default", None));
    }

    #[test]
    fn a_mistake_is_named() {
        for (change, expected) in [
            (("VIGIL_TABLE", ""), "VIGIL_TABLE is not set"),
            (("VIGIL_TOPIC_ARN", "alerts"), "VIGIL_TOPIC_ARN is wrong: `alerts` is not the ARN of an SNS topic"),
            (("VIGIL_QUEUE_URL", "arn:aws:sqs:us-east-1:111122223333:jobs.fifo"), "is not the URL of a queue"),
            (("VIGIL_QUEUE_URL", "http://127.0.0.1:1/111122223333/jobs"), "must be a FIFO queue"),
            (("VIGIL_DISCOVERY_QUEUE_URL", "http://127.0.0.1:1/111122223333/a.fifo"), "must be a standard queue"),
            (("VIGIL_DEPLOYMENT", "prüfung"), "VIGIL_DEPLOYMENT is wrong"),
            (("VIGIL_CONFIG", "no-such-file.toml"), "cannot read the config no-such-file.toml"),
        ] {
            let error = read(change).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}

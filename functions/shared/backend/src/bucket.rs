//! The S3 bucket of snapshots and reports.

use std::time::Duration;

use eks_vigil_aws::{Aws, AwsError, Service, Session, SignedCall};
use eks_vigil_engine::ports::{Bucket, PortError};
use roxmltree::Document;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Of 1,000 keys each.
const MOST_PAGES: usize = 100;

#[derive(Clone, Debug)]
pub struct S3Bucket {
    session: Session,
    name: String,
    url: String,
}

/// The name becomes part of a host name.
pub fn parse_bucket(name: &str) -> Result<String, String> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    let name = name.strip_prefix("s3://").unwrap_or(name).trim_end_matches('/');
    if (3..=63).contains(&name.len()) && name.bytes().all(is_plain) {
        Ok(name.to_owned())
    } else {
        Err(format!("{name:?} is not the name of a bucket"))
    }
}

impl S3Bucket {
    /// The bucket is in the caller's region.
    pub fn new(aws: &Aws, name: &str) -> Self {
        let endpoint = aws.endpoint(Service::S3, aws.region());
        // A certificate covers no name with a dot in it, and an emulator has no host for each bucket.
        let url = match endpoint.strip_prefix("https://").filter(|host| host.starts_with("s3") && !name.contains('.')) {
            Some(host) => format!("https://{name}.{host}"),
            None => format!("{endpoint}/{name}"),
        };
        Self { session: aws.own_session(), name: name.to_owned(), url }
    }

    async fn call(&self, action: &str, method: &'static str, key: &str, body: &[u8]) -> Result<Vec<u8>, AwsError> {
        let content_type = match key.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("csv") => "text/csv; charset=utf-8",
            _ => "application/json",
        };
        let (url, region) = (&format!("{}/{key}", self.url), self.session.aws().region());
        let headers = &[("content-type", content_type)];
        let call = SignedCall { service: Service::S3, region, action, method, url, headers, body, timeout: TIMEOUT };
        Ok(self.session.send_signed(&call).await?.body)
    }
}

impl Bucket for S3Bucket {
    fn name(&self) -> &str {
        &self.name
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, PortError> {
        match self.call("GetObject", "GET", key, &[]).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some).map_err(|error| PortError::new("s3:GetObject", error)),
        }
    }

    async fn keys(&self, prefix: &str) -> Result<Vec<String>, PortError> {
        const LIST: &str = "s3:ListBucket";
        let mut keys: Vec<String> = Vec::new();
        for _ in 0..MOST_PAGES {
            let query = url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
                .extend_pairs([("list-type", "2"), ("prefix", prefix)])
                .extend_pairs(keys.last().map(|last| ("start-after", last)))
                .finish();
            let body =
                self.call("ListObjectsV2", "GET", &query, &[]).await.map_err(|error| PortError::new(LIST, error))?;
            let text = String::from_utf8_lossy(&body);
            let page = Document::parse(&text).map_err(|error| PortError::new(LIST, error))?;
            let texts =
                |name| page.descendants().filter(move |node| node.has_tag_name(name)).filter_map(|node| node.text());
            keys.extend(texts("Key").map(str::to_owned));
            if texts("IsTruncated").next().ok_or_else(|| PortError::new(LIST, "the answer holds no list"))? == "false" {
                return Ok(keys);
            }
        }
        Err(PortError::new(LIST, "the list is longer than the limit of 100,000 keys"))
    }

    async fn write(&self, key: &str, bytes: &[u8]) -> Result<(), PortError> {
        self.call("PutObject", "PUT", key, bytes).await.map(drop).map_err(|error| PortError::new("s3:PutObject", error))
    }

    async fn remove(&self, key: &str) -> Result<(), PortError> {
        self.call("DeleteObject", "DELETE", key, &[])
            .await
            .map(drop)
            .map_err(|error| PortError::new("s3:DeleteObject", error))
    }
}

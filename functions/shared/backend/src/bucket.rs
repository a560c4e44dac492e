//! The S3 bucket of snapshots and reports.

use std::time::Duration;

use eks_vigil_aws::{Aws, AwsError, Response, Service, Session, SignedCall};
use eks_vigil_engine::ports::{Bucket, Pieces, PortError};
use futures::future::try_join_all;
use roxmltree::Document;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Of 1,000 keys each.
const MOST_PAGES: usize = 100;
/// S3 takes no part under 5 MiB but the last.
const PART_BYTES: usize = 6 << 20;
const PUT: &str = "s3:PutObject";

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

    async fn call(&self, action: &str, method: &'static str, key: &str, body: &[u8]) -> Result<Response, AwsError> {
        let content_type = match key.trim_end_matches("?uploads").rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("csv") => "text/csv; charset=utf-8",
            _ => "application/json",
        };
        let (url, region) = (&format!("{}/{key}", self.url), self.session.aws().region());
        let headers = &[("content-type", content_type)];
        let call = SignedCall { service: Service::S3, region, action, method, url, headers, body, timeout: TIMEOUT };
        self.session.send_signed(&call).await
    }

    /// The text of one element of the answer. S3 may also report a failure with a status of 200.
    async fn post(&self, action: &str, key: &str, body: &str, element: &str) -> Result<String, PortError> {
        let answer = self.call(action, "POST", key, body.as_bytes()).await.map_err(|it| PortError::new(PUT, it))?;
        let text = String::from_utf8_lossy(&answer.body);
        let document = Document::parse(&text).map_err(|error| PortError::new(PUT, error))?;
        let text_of = |name| document.descendants().find(|node| node.has_tag_name(name))?.text();
        let refusal = || PortError::new(PUT, format!("{action}: {}", text_of("Code").unwrap_or("an unknown answer")));
        text_of(element).map(str::to_owned).ok_or_else(refusal)
    }
}

/// An object that is written in parts. It appears only once it is finished, and a lifecycle rule removes it if it never is.
struct Upload<'a> {
    bucket: &'a S3Bucket,
    /// The key, and the upload's id as a query.
    address: String,
    /// As the last call lists them.
    parts: Vec<String>,
}

impl<'a> Upload<'a> {
    async fn begin(bucket: &'a S3Bucket, key: &str) -> Result<Self, PortError> {
        let id = bucket.post("CreateMultipartUpload", &format!("{key}?uploads"), "", "UploadId").await?;
        let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
        Ok(Self { bucket, address: format!("{key}?uploadId={id}"), parts: Vec::new() })
    }

    async fn add(&mut self, part: &[u8]) -> Result<(), PortError> {
        let number = self.parts.len() + 1;
        let address = format!("{}&partNumber={number}", self.address);
        let answer =
            self.bucket.call("UploadPart", "PUT", &address, part).await.map_err(|it| PortError::new(PUT, it))?;
        let tag = answer.headers.get("etag").unwrap_or_default();
        self.parts.push(format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>"));
        Ok(())
    }

    async fn finish(mut self, rest: &[u8]) -> Result<(), PortError> {
        self.add(rest).await?;
        let list = format!("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", self.parts.concat());
        self.bucket.post("CompleteMultipartUpload", &self.address, &list, "ETag").await.map(drop)
    }
}

impl Bucket for S3Bucket {
    fn name(&self) -> &str {
        &self.name
    }

    async fn read(&self, key: &str) -> Result<Option<Vec<u8>>, PortError> {
        match self.call("GetObject", "GET", key, &[]).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(|answer| Some(answer.body)).map_err(|error| PortError::new("s3:GetObject", error)),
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
            let Response { body, .. } =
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
        self.call("PutObject", "PUT", key, bytes).await.map(drop).map_err(|error| PortError::new(PUT, error))
    }

    async fn write_pieces(&self, keys: &[String], pieces: Pieces<'_>) -> Result<(), PortError> {
        let (mut uploads, mut part) = (Vec::new(), Vec::new());
        for piece in pieces {
            for bytes in piece?.as_bytes().chunks(PART_BYTES / 4) {
                if part.len() >= PART_BYTES {
                    if uploads.is_empty() {
                        uploads = try_join_all(keys.iter().map(|key| Upload::begin(self, key))).await?;
                    }
                    try_join_all(uploads.iter_mut().map(|upload| upload.add(&part))).await?;
                    part.clear();
                }
                part.extend_from_slice(bytes);
            }
        }
        if uploads.is_empty() {
            return try_join_all(keys.iter().map(|key| self.write(key, &part))).await.map(drop);
        }
        try_join_all(uploads.into_iter().map(|upload| upload.finish(&part))).await.map(drop)
    }

    async fn remove(&self, key: &str) -> Result<(), PortError> {
        self.call("DeleteObject", "DELETE", key, &[])
            .await
            .map(drop)
            .map_err(|error| PortError::new("s3:DeleteObject", error))
    }
}

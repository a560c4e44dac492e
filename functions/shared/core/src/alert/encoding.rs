//! The item as bytes: JSON, gzipped unless it is small.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::Deserialize;

use super::{ClusterState, SCHEMA, migrate};

/// DynamoDB bills each write by the kilobyte, and the other attributes need some of the first.
const COMPRESS_ABOVE: usize = 800;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum EncodingError {
    #[error("the item has schema {0}, and this release reads only up to {SCHEMA}: a newer eks-vigil wrote it")]
    NewerSchema(u32),
    #[error("the item's JSON is not valid")]
    Json(#[from] serde_json::Error),
    #[error("the item's compression is not valid")]
    Gzip(#[from] std::io::Error),
}

pub(super) fn pack(json: Vec<u8>) -> std::io::Result<Vec<u8>> {
    if json.len() <= COMPRESS_ABOVE {
        return Ok(json);
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&json)?;
    encoder.finish()
}

impl ClusterState {
    pub fn encode(&self) -> Result<Vec<u8>, EncodingError> {
        Ok(pack(serde_json::to_vec(self)?)?)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, EncodingError> {
        #[derive(Deserialize)]
        struct Versioned {
            schema: u32,
        }

        let mut inflated = Vec::new();
        let json = if bytes.starts_with(&GZIP_MAGIC) {
            GzDecoder::new(bytes).read_to_end(&mut inflated)?;
            &inflated
        } else {
            bytes
        };
        match serde_json::from_slice::<Versioned>(json)?.schema {
            SCHEMA => Ok(serde_json::from_slice(json)?),
            1 => Ok(serde_json::from_value(migrate::from_first(serde_json::from_slice(json)?))?),
            other => Err(EncodingError::NewerSchema(other)),
        }
    }
}

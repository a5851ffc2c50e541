//! What downloads from web servers and registries share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use berth_module::MAX_MODULE_BYTES;
use bytes::Bytes;
use futures::{Stream, TryStreamExt};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A module, with what is needed to ask its source whether it has changed.
#[derive(Clone)]
pub struct Download {
    pub module: Arc<Vec<u8>>,
    pub version: Version,
}

/// The source's name for what it served.
#[derive(Clone)]
pub enum Version {
    Unknown,
    /// An ETag means something only for the `resource` that gave it, to which the URL may have redirected.
    ETag {
        tag: http::HeaderValue,
        resource: String,
    },
    ManifestDigest(String),
}

impl Download {
    pub fn new(module: Vec<u8>, version: Version) -> Self {
        Self { module: Arc::new(module), version }
    }
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_MODULE_BYTES as u64, "it is larger than the limit of 64 MiB");
    Ok(())
}

/// Reads a body, and gives up as soon as it is too large for a module.
pub async fn collect<E>(chunks: impl Stream<Item = Result<Bytes, E>>) -> Result<Vec<u8>>
where
    anyhow::Error: From<E>,
{
    let mut chunks = std::pin::pin!(chunks);
    let mut body = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        check_size((body.len() + chunk.len()) as u64)?;
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

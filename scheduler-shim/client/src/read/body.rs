//! A reply that is read as it arrives.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;

use crate::error::ApiError;

/// The API server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);

/// `None` once the body has ended or gone silent.
pub async fn next_data(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, body.frame()).await {
        if let Ok(data) = frame.map_err(ApiError::transport)?.into_data() {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

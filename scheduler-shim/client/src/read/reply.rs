//! A reply that is read as it arrives.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use kube::client::Body;

use super::transcoder::Transcoder;
use crate::api::{Api, Verb, is_protobuf};
use crate::error::ApiError;

/// The API server sends a bookmark every minute, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(90);

pub struct Reply {
    body: Body,
    transcoder: Option<Transcoder>,
}

impl Reply {
    /// Asks for protobuf if there is a transcoder that has not failed.
    pub async fn open(api: &Api, path: &str, transcoder: Option<&Transcoder>) -> Result<Self, ApiError> {
        let transcoder = transcoder.filter(|transcoder| !transcoder.has_failed());
        let response = api.open(if transcoder.is_some() { Verb::GetProtobuf } else { Verb::Get }, path).await?;
        let transcoder = transcoder.filter(|_| is_protobuf(&response)).cloned();
        Ok(Self { body: response.into_body(), transcoder })
    }

    /// `None` if the reply is in JSON.
    pub fn transcoder(&self) -> Option<Transcoder> {
        self.transcoder.clone()
    }

    /// `None` once the body has ended or gone silent.
    pub async fn next_data(&mut self) -> Result<Option<Bytes>, ApiError> {
        while let Ok(Some(frame)) = tokio::time::timeout(SILENCE, self.body.frame()).await {
            if let Ok(data) = frame.map_err(ApiError::transport)?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}

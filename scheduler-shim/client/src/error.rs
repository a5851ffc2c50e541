//! A request that failed, and when to send it again.

use std::time::Duration;

use berth_objects::protobuf::{open_envelope, wire};
use berth_objects::text::printable;
use serde_json::Value;

/// Tries of one request before its failure is reported.
pub const TRIES: u32 = 6;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    code: Option<u16>,
    message: String,
    retry_after: Duration,
}

fn message_of(status: &[u8]) -> Option<String> {
    const MESSAGE: u32 = 3;
    match open_envelope(status) {
        Some(status) => Some(String::from_utf8_lossy(wire::value_of(status, MESSAGE)?).into()),
        None => Some(serde_json::from_slice::<Value>(status).ok()?["message"].as_str()?.into()),
    }
}

impl ApiError {
    /// No reply came, or none that can be read.
    pub fn transport(error: impl Into<anyhow::Error>) -> Self {
        let message = printable(&format!("{:#}", error.into()), 1024);
        Self { code: None, message, retry_after: Duration::ZERO }
    }

    /// From a `Status` object, in JSON or protobuf.
    pub fn status(code: u16, body: &[u8]) -> Self {
        let message = match message_of(body) {
            Some(message) => printable(&message, 1024),
            None => format!("the API server answered {code}"),
        };
        Self { code: Some(code), message, retry_after: Duration::ZERO }
    }

    /// Watching again from the same version would meet the same event, so the watch counts as expired.
    pub fn unreadable_event(error: impl std::fmt::Display) -> Self {
        tracing::warn!(%error, "a watch event cannot be read");
        Self::status(410, b"")
    }

    /// The HTTP status, or `None` if there was no reply.
    pub fn code(&self) -> Option<u16> {
        self.code
    }

    pub(crate) fn with_retry_after(self, delay: Duration) -> Self {
        Self { retry_after: delay.min(MAX_RETRY_AFTER), ..self }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, None | Some(401 | 408 | 429 | 500..))
    }

    /// Whether the request may have taken effect all the same.
    pub fn may_have_landed(&self) -> bool {
        matches!(self.code, None | Some(500..))
    }

    /// Whether the API server itself did not answer, so that it may yet carry the request out.
    pub fn is_unanswered(&self) -> bool {
        matches!(self.code, None | Some(502 | 504))
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    /// Waits before try number `tries + 1`.
    pub async fn back_off(&self, tries: u32) {
        let backoff = Duration::from_millis(50 << tries.min(6));
        let jitter = 0.5 + fastrand::f64();
        tokio::time::sleep(self.retry_after + backoff.mul_f64(jitter)).await;
    }
}

/// Sends a request up to [`TRIES`] times, for as long as its failure is transient.
pub async fn with_retries<T, Reply>(mut send: impl FnMut() -> Reply) -> Result<T, ApiError>
where
    Reply: Future<Output = Result<T, ApiError>>,
{
    let mut tries = 0;
    loop {
        tries += 1;
        match send().await {
            Err(error) if error.is_transient() && tries < TRIES => error.back_off(tries).await,
            result => return result,
        }
    }
}

//! Requests to the API server, as bytes: typed objects would cost more than scheduling does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::ApiError;
use crate::throttle::{RateLimit, Throttle};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const TIMEOUT: Duration = Duration::from_secs(65);
/// Far above the largest object that etcd holds by default.
pub const MAX_OBJECT_BYTES: usize = 64 << 20;

pub fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(reply).map_err(ApiError::transport)
}

/// What a request does, and its body.
#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Get,
    /// The one request whose reply need not be JSON.
    GetProtobuf,
    Create(&'a Value),
    CreateFromJson(&'a [u8]),
    Update(&'a Value),
    UpdateFromJson(&'a [u8]),
    UpdateFromProtobuf(&'a [u8]),
    /// A JSON merge patch, in which a list replaces the stored list.
    MergePatch(&'a Value),
    /// A patch that merges lists by their keys, such as conditions by type. Only built-in kinds take it.
    StrategicPatch(&'a Value),
    /// The body is a `DeleteOptions`.
    Delete(&'a Value),
}

impl Verb<'_> {
    fn method(self) -> &'static str {
        match self {
            Self::Get | Self::GetProtobuf => "GET",
            Self::Create(_) | Self::CreateFromJson(_) => "POST",
            Self::Update(_) | Self::UpdateFromJson(_) | Self::UpdateFromProtobuf(_) => "PUT",
            Self::MergePatch(_) | Self::StrategicPatch(_) => "PATCH",
            Self::Delete(_) => "DELETE",
        }
    }

    fn content_type(self) -> &'static str {
        match self {
            Self::MergePatch(_) => "application/merge-patch+json",
            Self::StrategicPatch(_) => "application/strategic-merge-patch+json",
            Self::UpdateFromProtobuf(_) => PROTOBUF,
            _ => "application/json",
        }
    }

    fn body(self) -> serde_json::Result<Body> {
        Ok(match self {
            Self::Get | Self::GetProtobuf => Body::empty(),
            Self::CreateFromJson(body) | Self::UpdateFromJson(body) | Self::UpdateFromProtobuf(body) => {
                body.to_vec().into()
            }
            Self::Create(body)
            | Self::Update(body)
            | Self::MergePatch(body)
            | Self::StrategicPatch(body)
            | Self::Delete(body) => serde_json::to_vec(body)?.into(),
        })
    }

    /// Whether the body is a whole object.
    pub(crate) fn sends_object(self) -> bool {
        matches!(self.method(), "POST" | "PUT")
    }
}

/// How one request went, for metrics.
pub struct Exchange {
    pub method: &'static str,
    /// `None` if there was no reply.
    pub status: Option<StatusCode>,
    /// Until the reply began.
    pub duration: Duration,
}

/// A handle on the API server. Its clones share their connections, credentials and rate limit.
#[derive(Clone)]
pub struct Api {
    shared: Arc<Shared>,
    throttle: Option<Arc<Throttle>>,
}

struct Shared {
    /// Replaced when the credentials change.
    client: Mutex<kube::Client>,
    host: String,
    unauthorized_since: Mutex<Option<Instant>>,
    observe: Box<dyn Fn(Exchange) + Send + Sync>,
}

impl Api {
    pub(crate) fn new(
        client: kube::Client,
        host: &str,
        rate_limit: Option<RateLimit>,
        observe: impl Fn(Exchange) + Send + Sync + 'static,
    ) -> Self {
        let shared = Shared {
            client: Mutex::new(client),
            host: host.into(),
            unauthorized_since: Mutex::new(None),
            observe: Box::new(observe),
        };
        Self { shared: Arc::new(shared), throttle: rate_limit.map(|limit| Arc::new(Throttle::new(limit))) }
    }

    /// Requests that have begun, and so watches, keep the old client.
    pub(crate) fn replace_client(&self, client: kube::Client) {
        *self.shared.client.lock() = client;
    }

    /// When the certificate that a credential command made expires.
    pub(crate) fn certificate_expiry(&self) -> Option<jiff::Timestamp> {
        *self.shared.client.lock().valid_until()
    }

    /// Since when the API server has been answering 401, if it still does.
    pub fn unauthorized_since(&self) -> Option<Instant> {
        *self.shared.unauthorized_since.lock()
    }

    /// The same connections with a second allowance, for requests that must not hold up the others.
    pub fn throttled_apart(&self) -> Self {
        let throttle = self.throttle.as_ref().map(|throttle| Arc::new(throttle.another()));
        Self { shared: self.shared.clone(), throttle }
    }

    /// The same connections with no rate limit, for requests that the API server itself is waiting on.
    pub fn unthrottled(&self) -> Self {
        Self { shared: self.shared.clone(), throttle: None }
    }

    /// Sends a request once the rate limit allows, and gives the body of a successful reply.
    pub async fn call(&self, verb: Verb<'_>, path: &str) -> Result<Bytes, ApiError> {
        self.throttle().await;
        self.call_unthrottled(verb, path).await
    }

    pub(crate) async fn throttle(&self) {
        if let Some(throttle) = &self.throttle {
            throttle.wait().await;
        }
    }

    pub(crate) async fn call_unthrottled(&self, verb: Verb<'_>, path: &str) -> Result<Bytes, ApiError> {
        read(self.open(verb, path).await?.into_body()).await
    }

    pub(crate) async fn get_unthrottled<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        parse(&self.call_unthrottled(Verb::Get, path).await?)
    }

    /// Sends a request at once, and gives a successful reply as soon as it begins.
    pub(crate) async fn open(&self, verb: Verb<'_>, path: &str) -> Result<Response<Body>, ApiError> {
        let request = request(verb, path)?;
        let started = Instant::now();
        let response = self.send(request).await;
        let status = response.as_ref().ok().map(Response::status);
        (self.shared.observe)(Exchange { method: verb.method(), status, duration: started.elapsed() });
        let response = response?;
        self.note_authentication(response.status());
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    async fn send(&self, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        let client = self.shared.client.lock().clone();
        let error: anyhow::Error = match tokio::time::timeout(TIMEOUT, client.send(request)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error.into(),
            Err(timed_out) => timed_out.into(),
        };
        let host = &self.shared.host;
        Err(ApiError::transport(anyhow!("no reply from the API server at {host}: {}", error.root_cause())))
    }

    fn note_authentication(&self, status: StatusCode) {
        let mut unauthorized_since = self.shared.unauthorized_since.lock();
        match status.as_u16() {
            401 => *unauthorized_since = unauthorized_since.or(Some(Instant::now())),
            // These codes can come from a proxy, or before authentication.
            429 | 500.. => {}
            _ => *unauthorized_since = None,
        }
    }
}

fn request(verb: Verb, path: &str) -> Result<Request<Body>, ApiError> {
    let mut request =
        Request::builder().method(verb.method()).uri(path).header(header::CONTENT_TYPE, verb.content_type());
    if matches!(verb, Verb::GetProtobuf) {
        request = request.header(header::ACCEPT, format!("{PROTOBUF}, application/json"));
    }
    request.body(verb.body().map_err(ApiError::transport)?).map_err(ApiError::transport)
}

pub(crate) fn is_protobuf(response: &Response<Body>) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(PROTOBUF.as_bytes()))
}

async fn refusal(response: Response<Body>) -> ApiError {
    let code = response.status().as_u16();
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
    let body = read(response.into_body()).await.unwrap_or_default();
    ApiError::status(code, &body).with_retry_after(Duration::from_secs(seconds))
}

async fn read(body: Body) -> Result<Bytes, ApiError> {
    let body = Limited::new(body, MAX_OBJECT_BYTES);
    match tokio::time::timeout(TIMEOUT, body.collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) => Err(ApiError::transport(anyhow!(error))),
        Err(timed_out) => Err(ApiError::transport(timed_out)),
    }
}

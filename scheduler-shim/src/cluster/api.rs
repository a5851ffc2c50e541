//! Requests to the API server, as bytes: typed objects would cost more than scheduling does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use berth_scheduler::metrics::{self, Metrics, Text};
use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::ApiError;
use super::health::Health;
use super::throttle::Throttle;
use crate::config::ClientConnection;

const TIMEOUT: Duration = Duration::from_secs(65);
/// Far above the largest object that etcd holds by default.
pub const MAX_OBJECT_BYTES: usize = 64 << 20;

pub fn pod_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

pub fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(reply).map_err(ApiError::transport)
}

#[derive(Clone)]
pub struct Api {
    /// Replaced, for every clone, when the credentials change.
    client: Arc<Mutex<kube::Client>>,
    host: Text,
    throttle: Option<Arc<Throttle>>,
    metrics: Arc<Metrics>,
    health: Arc<Health>,
}

impl Api {
    pub fn new(
        client: kube::Client,
        host: &str,
        connection: &ClientConnection,
        metrics: Arc<Metrics>,
        health: Arc<Health>,
    ) -> Self {
        let throttle = connection.qps.map(|qps| Arc::new(Throttle::new(qps, connection.burst)));
        Self { client: Arc::new(Mutex::new(client)), host: metrics::label(host), throttle, metrics, health }
    }

    pub fn metrics(&self) -> &Arc<Metrics> {
        &self.metrics
    }

    pub fn health(&self) -> &Arc<Health> {
        &self.health
    }

    /// Requests that have begun, and so watches, keep the old client.
    pub fn replace_client(&self, client: kube::Client) {
        *self.client.lock() = client;
    }

    /// When the certificate that a credential command made expires.
    pub fn certificate_expiry(&self) -> Option<jiff::Timestamp> {
        *self.client.lock().valid_until()
    }

    /// The same connections with a second allowance, so that events do not use up that of bindings.
    pub fn throttled_apart(&self) -> Self {
        let throttle = self.throttle.as_ref().map(|throttle| Arc::new(throttle.another()));
        Self { throttle, ..self.clone() }
    }

    /// Waits for the rate limit. It is apart from sending, so that a leader can check its term after.
    pub async fn throttle(&self) {
        if let Some(throttle) = &self.throttle {
            throttle.wait().await;
        }
    }

    /// Sends a request, and gives a successful response as soon as it begins.
    pub async fn open(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response<Body>, ApiError> {
        let request = request(&method, path, body)?;
        let started = Instant::now();
        let response = self.send(request).await;
        self.count(&method, response.as_ref().ok().map(Response::status), started);
        let response = response?;
        match response.status().as_u16() {
            401 => self.health.note_unauthorized(),
            // These can come from a proxy, or before authentication.
            429 | 500.. => {}
            _ => self.health.note_authenticated(),
        }
        if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        read(self.open(method, path, body).await?).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        parse(&self.call(Method::GET, path, None).await?)
    }

    async fn send(&self, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        let client = self.client.lock().clone();
        let error: anyhow::Error = match tokio::time::timeout(TIMEOUT, client.send(request)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => error.into(),
            Err(timed_out) => timed_out.into(),
        };
        Err(ApiError::transport(anyhow!("no reply from the API server at {}: {}", self.host, error.root_cause())))
    }

    fn count(&self, method: &Method, status: Option<StatusCode>, started: Instant) {
        let verb = match *method {
            Method::GET => "GET",
            Method::POST => "POST",
            Method::PUT => "PUT",
            Method::PATCH => "PATCH",
            _ => "DELETE",
        };
        let code: Text = match status {
            Some(status) => status.as_str().to_owned().into(),
            None => "<error>".into(),
        };
        let labels = [("code", code), ("method", verb.into()), ("host", self.host.clone())];
        self.metrics.requests.get_or_create(&labels).inc();
        let labels = [("verb", verb.into()), ("host", self.host.clone())];
        self.metrics.request_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
    }
}

fn request(method: &Method, path: &str, body: Option<&Value>) -> Result<Request<Body>, ApiError> {
    let content_type = match *method {
        // Only a strategic patch merges a pod's conditions by type.
        Method::PATCH if path.ends_with("/status") => "application/strategic-merge-patch+json",
        Method::PATCH => "application/merge-patch+json",
        _ => "application/json",
    };
    let body = match body {
        Some(body) => serde_json::to_vec(body).map_err(ApiError::transport)?.into(),
        None => Body::empty(),
    };
    let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
    request.body(body).map_err(ApiError::transport)
}

async fn refusal(response: Response<Body>) -> ApiError {
    let code = response.status().as_u16();
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let seconds = retry_after.and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
    let body = read(response).await.unwrap_or_default();
    ApiError::status(code, &body).with_retry_after(Duration::from_secs(seconds))
}

async fn read(response: Response<Body>) -> Result<Bytes, ApiError> {
    let body = Limited::new(response.into_body(), MAX_OBJECT_BYTES);
    match tokio::time::timeout(TIMEOUT, body.collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) => Err(ApiError::transport(anyhow!(error))),
        Err(timed_out) => Err(ApiError::transport(timed_out)),
    }
}

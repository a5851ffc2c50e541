//! Requests to the API server, as bytes: typed objects would cost more than scheduling does.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::Value;

use crate::config::ClientConnection;
use berth_scheduler::metrics::{self, Metrics, Text};
use berth_scheduler::text::printable;

const TIMEOUT: Duration = Duration::from_secs(65);
/// Above a page of the largest objects that etcd holds by default.
const MAX_REPLY_BYTES: usize = 1 << 30;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// `None` if there was no reply, so that the request may or may not have taken effect.
    pub code: Option<u16>,
    pub message: String,
    retry_after: Option<Duration>,
}

impl ApiError {
    pub fn transport(error: impl Into<anyhow::Error>) -> Self {
        Self { code: None, message: printable(&format!("{:#}", error.into()), 1024), retry_after: None }
    }

    /// From a `Status` object.
    pub fn status(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = status["message"]
            .as_str()
            .map_or_else(|| format!("the API server answered {code}"), |text| printable(text, 1024));
        Self { code: Some(code), message, retry_after: None }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.code, None | Some(401 | 408 | 429 | 500..))
    }

    /// Waits before try number `tries + 1`.
    pub async fn pause(&self, tries: u32) {
        let backoff = Duration::from_millis(50 << tries.min(6)).mul_f64(0.5 + fastrand::f64());
        tokio::time::sleep(self.retry_after.unwrap_or_default().min(Duration::from_secs(30)) + backoff).await;
    }
}

pub fn pod_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

/// `clientConnection.qps` and `burst`.
struct Throttle {
    interval: Duration,
    burst: Duration,
    /// When the requests granted so far would all have been sent, at the steady rate.
    spent_until: Mutex<Instant>,
}

impl Throttle {
    fn new(interval: Duration, burst: Duration) -> Arc<Self> {
        Arc::new(Self { interval, burst, spent_until: Instant::now().into() })
    }

    async fn wait(&self) {
        let delay = {
            let (mut spent_until, now) = (self.spent_until.lock(), Instant::now());
            *spent_until = now.max(*spent_until) + self.interval;
            (*spent_until - now).saturating_sub(self.burst)
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
    }
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    host: Text,
    throttle: Option<Arc<Throttle>>,
    pub metrics: Arc<Metrics>,
}

impl Api {
    /// With no kubeconfig named, it uses `$KUBECONFIG`, `~/.kube/config` or the pod's service account.
    pub async fn connect(
        kubeconfig: Option<&Path>,
        connection: &ClientConnection,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let mut config = match kubeconfig.or(connection.kubeconfig.as_deref()) {
            Some(path) => {
                let read = async {
                    kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default())
                        .await
                };
                read.await.with_context(|| format!("kubeconfig {}", path.display()))?
            }
            // Its message already has its causes.
            None => kube::Config::infer()
                .await
                .map_err(|error| anyhow::anyhow!("no cluster found; pass --kubeconfig: {error}"))?,
        };
        // Each caller knows whether its request can be repeated.
        (config.default_retry, config.read_timeout, config.write_timeout) = (false, None, None);
        config.headers.push((header::USER_AGENT, concat!("berth/", env!("CARGO_PKG_VERSION")).try_into()?));
        let host = metrics::label(config.cluster_url.authority().map_or("", |authority| authority.as_str()));
        let throttle = connection.qps.map(|qps| {
            let interval = Duration::from_secs_f64((1.0 / qps).min(3600.0));
            Throttle::new(interval, interval * connection.burst.max(1))
        });
        Ok(Self { client: config.try_into().context("the kubeconfig cannot be used")?, host, throttle, metrics })
    }

    /// The same connections without the rate limit, for the lease.
    pub fn unthrottled(&self) -> Self {
        Self { throttle: None, ..self.clone() }
    }

    /// The same connections with a second allowance, so that events do not use up that of bindings.
    pub fn throttled_apart(&self) -> Self {
        Self { throttle: self.throttle.as_ref().map(|it| Throttle::new(it.interval, it.burst)), ..self.clone() }
    }

    /// Waits for the rate limit. It is apart from sending, so that a leader can check its term after.
    pub async fn throttle(&self) {
        if let Some(throttle) = &self.throttle {
            throttle.wait().await;
        }
    }

    /// Sends a request, and gives a successful response as soon as it begins.
    pub async fn open(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Response<Body>, ApiError> {
        let content_type = match method {
            // Only a strategic patch merges a pod's conditions by type.
            Method::PATCH if path.ends_with("/status") => "application/strategic-merge-patch+json",
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let verb = [Method::GET, Method::POST, Method::PUT, Method::PATCH].iter().position(|known| *known == method);
        let verb = verb.map_or("DELETE", |verb| ["GET", "POST", "PUT", "PATCH"][verb]);
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        let body = body.map_or_else(Body::empty, |body| serde_json::to_vec(body).unwrap_or_default().into());
        let (request, started) = (request.body(body).map_err(ApiError::transport)?, Instant::now());
        let response = tokio::time::timeout(TIMEOUT, self.client.send(request)).await;
        let response = response.map_err(anyhow::Error::from).and_then(|response| Ok(response?)).map_err(|error| {
            ApiError::transport(anyhow::anyhow!(
                "no reply from the API server at {}: {}",
                self.host,
                error.root_cause()
            ))
        });

        let code = response.as_ref().map_or("<error>".into(), |response| response.status().as_str().to_owned().into());
        self.metrics
            .requests
            .get_or_create(&[("code", code), ("method", verb.into()), ("host", self.host.clone())])
            .inc();
        let labels = [("verb", verb.into()), ("host", self.host.clone())];
        self.metrics.request_duration.get_or_create(&labels).observe(started.elapsed().as_secs_f64());
        let response = response?;
        if response.status().is_success() {
            return Ok(response);
        }
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let code = response.status().as_u16();
        Err(ApiError {
            retry_after: seconds.map(Duration::from_secs),
            ..ApiError::status(code, &read(response).await.unwrap_or_default())
        })
    }

    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Bytes, ApiError> {
        read(self.open(method, path, body).await?).await
    }

    pub async fn get_json(&self, path: &str) -> Result<Value, ApiError> {
        serde_json::from_slice(&self.call(Method::GET, path, None).await?).map_err(ApiError::transport)
    }
}

async fn read(response: Response<Body>) -> Result<Bytes, ApiError> {
    let body = tokio::time::timeout(TIMEOUT, Limited::new(response.into_body(), MAX_REPLY_BYTES).collect());
    let body = body.await.map_err(ApiError::transport)?;
    Ok(body.map_err(|error| ApiError::transport(anyhow::anyhow!(error)))?.to_bytes())
}

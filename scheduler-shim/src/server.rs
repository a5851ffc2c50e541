//! The HTTP server: health, metrics, and any routes that a command adds.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use berth_client::identity;
use berth_scheduler::metrics::Metrics;
use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use crate::cluster::{Health, Inbox, Session};
use crate::process_metrics;
use crate::tls::Tls;

pub type Response = http::Response<Full<Bytes>>;

/// Longer than Go's 90 s, so that the client is the one to close an idle connection: kube-scheduler
/// does not resend a request that met a closing connection.
const IDLE: Duration = Duration::from_secs(120);
const HANDSHAKE: Duration = Duration::from_secs(10);
/// How long a scrape waits for the scheduling thread to update the gauges. A stuck thread must not block scrapes.
const GAUGES: Duration = Duration::from_secs(2);

/// What a command serves beside health and metrics.
pub trait Routes: Send + Sync + 'static {
    fn serves(&self, path: &str) -> bool;

    /// `is_trusted` is true unless a client certificate is demanded and there was none.
    fn answer(&self, request: Request<Incoming>, is_trusted: bool) -> impl Future<Output = Response> + Send;
}

/// Reads `--listen`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "write a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}

/// The address at which others reach a socket that is bound to this one.
pub fn reachable(bound: SocketAddr) -> String {
    if !bound.ip().is_unspecified() {
        return bound.to_string();
    }
    match std::env::var("POD_IP").ok().and_then(|ip| ip.parse::<IpAddr>().ok()) {
        Some(ip) => SocketAddr::new(ip, bound.port()).to_string(),
        None => format!("{}:{}", identity::hostname(), bound.port()),
    }
}

pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = http::Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}

pub fn text(status: StatusCode, line: &str) -> Response {
    reply(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

fn verdict(failure: Option<String>) -> Response {
    match failure {
        Some(why) => text(StatusCode::SERVICE_UNAVAILABLE, &why),
        None => text(StatusCode::OK, "ok"),
    }
}

/// Gives the address that is bound.
pub fn start(
    session: &Session,
    address: SocketAddr,
    tls: Option<Tls>,
    routes: Option<impl Routes>,
) -> anyhow::Result<SocketAddr> {
    let address = listen(session, address, tls.map(Arc::new), routes)?;
    tracing::info!(%address, "listening");
    Ok(address)
}

/// Gives the address that is bound.
pub fn start_guard(
    session: &Session,
    address: SocketAddr,
    tls: Arc<Tls>,
    routes: impl Routes,
) -> anyhow::Result<SocketAddr> {
    let guard_address = listen(session, address, Some(tls), Some(routes))?;
    tracing::info!(%guard_address, "the guard is not in effect until the API server calls it");
    Ok(guard_address)
}

fn listen(
    session: &Session,
    address: SocketAddr,
    tls: Option<Arc<Tls>>,
    routes: Option<impl Routes>,
) -> anyhow::Result<SocketAddr> {
    let listener = session.runtime().block_on(TcpListener::bind(address));
    let listener = listener.with_context(|| format!("listening on {address}"))?;
    let bound = listener.local_addr()?;
    let server = Server {
        inbox: session.inbox().clone(),
        health: session.health().clone(),
        metrics: session.metrics().clone(),
        tls,
        routes,
    };
    session.runtime().spawn(Arc::new(server).accept(listener));
    Ok(bound)
}

struct Server<R> {
    inbox: Inbox,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    tls: Option<Arc<Tls>>,
    routes: Option<R>,
}

impl<R: Routes> Server<R> {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            tokio::spawn(self.clone().connection(stream));
        }
    }

    async fn connection(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.serve(stream, true).await };
        if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE, tls.identity().acceptor.accept(stream)).await {
            let (_, connection) = stream.get_ref();
            let is_trusted = !tls.checks_clients() || connection.peer_certificates().is_some();
            self.serve(stream, is_trusted).await;
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin, is_trusted: bool) {
        let service =
            hyper::service::service_fn(|request| async { Ok::<_, Infallible>(self.route(request, is_trusted).await) });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE);
        if let Err(error) = builder.serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!(%error, "a connection failed");
        }
    }

    async fn route(&self, request: Request<Incoming>, is_trusted: bool) -> Response {
        match (request.uri().path(), &self.routes) {
            (path, Some(routes)) if routes.serves(path) => routes.answer(request, is_trusted).await,
            // Any user of the cluster may POST through the API server's proxy, and must not get the metrics that way.
            ("/metrics", _) if request.method() == Method::POST => text(StatusCode::METHOD_NOT_ALLOWED, "use GET"),
            ("/livez" | "/healthz", _) => verdict(self.health.not_live()),
            ("/readyz", _) => verdict(self.health.not_ready()),
            ("/metrics", _) => self.scrape().await,
            _ => text(StatusCode::NOT_FOUND, "not found"),
        }
    }

    async fn scrape(&self) -> Response {
        let update = self.inbox.ask(|scheduler| scheduler.update_gauges());
        let is_responsive = tokio::time::timeout(GAUGES, update).await.is_ok();
        self.metrics.is_responsive.set(is_responsive.into());
        process_metrics::update(&self.metrics);
        reply(StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8", self.metrics.render())
    }
}

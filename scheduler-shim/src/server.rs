//! The HTTP server: health, metrics and, for the extender, its verbs.

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use crate::cluster::{Inbox, Session};
use crate::extender::Verbs;
use crate::tls::Tls;
use berth_scheduler::metrics::Metrics;

pub type Response = http::Response<Full<Bytes>>;

/// Longer than Go's 90 s, so that the client is the one to close an idle connection: kube-scheduler
/// does not resend a request that met a closing one.
const IDLE: Duration = Duration::from_secs(120);

/// Reads `--listen`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "write a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080".into())
}

pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = http::Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}

#[derive(Clone)]
struct Server {
    inbox: Inbox,
    metrics: Arc<Metrics>,
    verbs: Option<Verbs>,
}

pub fn start(session: &Session, address: SocketAddr, tls: Option<Tls>, verbs: Option<Verbs>) -> anyhow::Result<()> {
    let listener =
        session.runtime.block_on(TcpListener::bind(address)).with_context(|| format!("listening on {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    let server = Server { inbox: session.inbox.clone(), metrics: session.api.metrics.clone(), verbs };
    session.runtime.spawn(async move {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(server.clone().connection(stream, tls.clone()))),
                // Out of descriptors, most likely.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
    Ok(())
}

impl Server {
    async fn connection(self, stream: TcpStream, tls: Option<Tls>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return self.serve(stream, true).await };
        if let Ok(Ok(stream)) = tokio::time::timeout(Duration::from_secs(10), tls.acceptor().accept(stream)).await {
            let is_trusted = !tls.checks_clients() || stream.get_ref().1.peer_certificates().is_some();
            self.serve(stream, is_trusted).await;
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin, is_trusted: bool) {
        let service =
            hyper::service::service_fn(|request| async { Ok::<_, Infallible>(self.route(request, is_trusted).await) });
        let mut builder = hyper::server::conn::http1::Builder::new();
        let connection =
            builder.timer(TokioTimer::new()).header_read_timeout(IDLE).serve_connection(TokioIo::new(stream), service);
        if let Err(error) = connection.await {
            tracing::debug!(%error, "a connection failed");
        }
    }

    async fn route(&self, request: Request<Incoming>, is_trusted: bool) -> Response {
        let text = |status, body: &str| reply(status, "text/plain; charset=utf-8", format!("{body}\n"));
        match (request.uri().path(), &self.verbs) {
            ("/livez" | "/healthz", _) => text(StatusCode::OK, "ok"),
            ("/readyz", _) => self
                .inbox
                .not_ready()
                .map_or_else(|| text(StatusCode::OK, "ok"), |why| text(StatusCode::SERVICE_UNAVAILABLE, &why)),
            ("/metrics", _) => {
                // A busy scheduler must not hide its own metrics.
                let update = self.inbox.ask(|scheduler| scheduler.update_gauges());
                let is_responsive = tokio::time::timeout(Duration::from_secs(2), update).await.is_ok();
                self.metrics.is_responsive.set(is_responsive.into());
                crate::process_metrics::update(&self.metrics);
                reply(
                    StatusCode::OK,
                    "application/openmetrics-text; version=1.0.0; charset=utf-8",
                    self.metrics.render(),
                )
            }
            ("/filter" | "/prioritize" | "/preempt", Some(verbs)) => verbs.answer(request, is_trusted).await,
            _ => text(StatusCode::NOT_FOUND, "not found"),
        }
    }
}

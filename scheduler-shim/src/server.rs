//! The HTTP server: health, metrics and, for the extender, its verbs.

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::cluster::{Inbox, Session};
use crate::extender::Verbs;
use crate::metrics::Metrics;

pub type Response = http::Response<Full<Bytes>>;

/// Longer than Go's 90 s, so that the client is the one to close an idle connection: kube-scheduler
/// does not resend a request that met a closing one.
const IDLE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct TlsArgs {
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Answer the verbs only for clients with a certificate from this PEM CA
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub client_ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    checks_clients: bool,
}

impl TlsArgs {
    pub fn load(&self) -> anyhow::Result<Option<Tls>> {
        let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else { return Ok(None) };
        let certificates = |path: &PathBuf| {
            CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .with_context(|| path.display().to_string())
        };
        let provider = Arc::new(crate::cli::crypto_provider());
        let verifier = match &self.client_ca {
            Some(path) => {
                let mut roots = rustls::RootCertStore::empty();
                roots.add_parsable_certificates(certificates(path)?);
                // A kubelet's probe has no certificate, so the verbs are what demand one.
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .allow_unauthenticated()
                    .build()
                    .with_context(|| path.display().to_string())?
            }
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let private = PrivateKeyDer::from_pem_file(key).with_context(|| key.display().to_string())?;
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(chain)?, private);
        let config = config.with_context(|| format!("{} with {}", chain.display(), key.display()))?;
        Ok(Some(Tls { acceptor: Arc::new(config).into(), checks_clients: self.client_ca.is_some() }))
    }
}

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
        if let Ok(Ok(stream)) = tokio::time::timeout(Duration::from_secs(10), tls.acceptor.accept(stream)).await {
            let is_trusted = !tls.checks_clients || stream.get_ref().1.peer_certificates().is_some();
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
                let _ =
                    tokio::time::timeout(Duration::from_secs(2), self.inbox.ask(|scheduler| scheduler.update_gauges()))
                        .await;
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

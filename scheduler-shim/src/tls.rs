//! The server's certificates, kept current from their files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use tokio_rustls::TlsAcceptor;

use crate::crypto;
use crate::reload::{Stamp, find_pipe, stamps};

#[derive(Clone, clap::Args)]
pub struct TlsArgs {
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Answer the verbs only for clients with a certificate from this PEM CA
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
}

pub struct Tls {
    args: TlsArgs,
    live: Mutex<Live>,
}

struct Live {
    /// Made from the last good version of the files.
    acceptor: TlsAcceptor,
    /// The state of the files when they were last read.
    stamps: Vec<Stamp>,
}

impl Tls {
    /// The acceptor for a new connection. The files are read again if they have changed, so a renewal needs no restart.
    pub fn acceptor(&self) -> TlsAcceptor {
        let mut live = self.live.lock();
        let files = self.args.files();
        let current = stamps(&files);
        if current != live.stamps && find_pipe(&files).is_none() {
            live.stamps = current;
            match self.args.read() {
                Ok(renewed) => {
                    tracing::info!("the new certificates are live");
                    live.acceptor = renewed;
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    tracing::error!(error, "the new certificates are refused, and the last good ones stay");
                }
            }
        }
        live.acceptor.clone()
    }

    pub fn checks_clients(&self) -> bool {
        self.args.checks_clients()
    }
}

impl TlsArgs {
    pub fn is_enabled(&self) -> bool {
        self.tls_cert.is_some()
    }

    pub fn checks_clients(&self) -> bool {
        self.client_ca.is_some()
    }

    /// `None` for plain HTTP.
    pub fn load(&self) -> anyhow::Result<Option<Tls>> {
        if !self.is_enabled() {
            return Ok(None);
        }
        // The stamps are taken before reading, so that a change meanwhile is noticed later.
        let stamps = stamps(&self.files());
        let live = Live { acceptor: self.read()?, stamps };
        Ok(Some(Tls { args: self.clone(), live: Mutex::new(live) }))
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.tls_cert, &self.tls_key, &self.client_ca].into_iter().flatten().cloned().collect()
    }

    fn read(&self) -> anyhow::Result<TlsAcceptor> {
        let chain_file = self.tls_cert.as_ref().context("--tls-cert is missing")?;
        let key_file = self.tls_key.as_ref().context("--tls-key is missing")?;
        let provider = Arc::new(crypto::provider());
        let verifier = match &self.client_ca {
            Some(path) => client_verifier(path, provider.clone())?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let key = PrivateKeyDer::from_pem_file(key_file).with_context(|| key_file.display().to_string())?;
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(chain_file)?, key)
            .with_context(|| format!("{} with {}", chain_file.display(), key_file.display()))?;
        Ok(Arc::new(config).into())
    }
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    certificates.with_context(|| path.display().to_string())
}

fn client_verifier(ca_file: &Path, provider: Arc<CryptoProvider>) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates(ca_file)?);
    // A kubelet's probe has no certificate, so the handshake allows that, and the verbs refuse such a client.
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).allow_unauthenticated();
    verifier.build().with_context(|| ca_file.display().to_string())
}

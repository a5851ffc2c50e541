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

use super::pinning;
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

/// The last good version of the files.
pub struct Identity {
    pub chain_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
    pub leaf: CertificateDer<'static>,
    pub acceptor: TlsAcceptor,
}

struct Live {
    identity: Arc<Identity>,
    /// The state of the files when they were last read.
    stamps: Vec<Stamp>,
}

impl Tls {
    /// The files are read again if they have changed, so a renewal needs no restart.
    pub fn identity(&self) -> Arc<Identity> {
        let mut live = self.live.lock();
        let files = self.args.files();
        let current = stamps(&files);
        if current != live.stamps && find_pipe(&files).is_none() {
            live.stamps = current;
            match self.args.read() {
                Ok(renewed) => {
                    tracing::info!("the new certificates are live");
                    live.identity = Arc::new(renewed);
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    tracing::error!(error, "the new certificates are refused, and the last good ones stay");
                }
            }
        }
        Arc::clone(&live.identity)
    }

    /// For a client that trusts only a server with this same certificate.
    pub fn config_for_replicas(self: Arc<Self>) -> Result<rustls::ClientConfig, rustls::Error> {
        pinning::client_config(move |certificate| *certificate == self.identity().leaf)
    }

    pub fn checks_clients(&self) -> bool {
        self.args.checks_clients()
    }
}

impl TlsArgs {
    pub fn without_client_ca(tls_cert: Option<PathBuf>, tls_key: Option<PathBuf>) -> Self {
        Self { tls_cert, tls_key, client_ca: None }
    }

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
        let live = Live { identity: Arc::new(self.read()?), stamps };
        Ok(Some(Tls { args: self.clone(), live: Mutex::new(live) }))
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.tls_cert, &self.tls_key, &self.client_ca].into_iter().flatten().cloned().collect()
    }

    fn read(&self) -> anyhow::Result<Identity> {
        let chain_file = self.tls_cert.as_ref().context("--tls-cert is missing")?;
        let key_file = self.tls_key.as_ref().context("--tls-key is missing")?;
        let provider = Arc::new(crypto::provider());
        let verifier = match &self.client_ca {
            Some(path) => client_verifier(path, provider.clone())?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let key_pem = read(key_file)?;
        let key = PrivateKeyDer::from_pem_slice(&key_pem)
            .with_context(|| format!("{}: reading a PEM private key", key_file.display()))?;
        let chain_pem = read(chain_file)?;
        let chain = certificates(&chain_pem, chain_file)?;
        let leaf = chain.first().with_context(|| format!("{}: it has no certificate", chain_file.display()))?.clone();
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)
            .with_context(|| {
                format!("{} with {}: the key does not suit the certificate", chain_file.display(), key_file.display())
            })?;
        Ok(Identity { chain_pem, key_pem, leaf, acceptor: Arc::new(config).into() })
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| path.display().to_string())
}

fn certificates(pem: &[u8], path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<_, _> = CertificateDer::pem_slice_iter(pem).collect();
    certificates.with_context(|| path.display().to_string())
}

fn client_verifier(ca_file: &Path, provider: Arc<CryptoProvider>) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates(&read(ca_file)?, ca_file)?);
    // A kubelet's probe has no certificate, so the handshake allows that, and the verbs refuse such a client.
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider).allow_unauthenticated();
    verifier.build().with_context(|| ca_file.display().to_string())
}

//! The server's certificates, kept current from their files.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use tokio_rustls::TlsAcceptor;

use crate::reload::{Stamp, find_pipe, stamps};

#[derive(Clone, clap::Args)]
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
    args: TlsArgs,
    /// The last good version, and the state of the files when they were last read.
    live: Arc<Mutex<(TlsAcceptor, Vec<Stamp>)>>,
}

impl Tls {
    /// For a new connection. Certificates are renewed far more often than the process restarts.
    pub fn acceptor(&self) -> TlsAcceptor {
        let (mut live, files) = (self.live.lock(), self.args.files());
        if find_pipe(&files).is_none() && std::mem::replace(&mut live.1, stamps(&files)) != live.1 {
            match self.args.read() {
                Ok(renewed) => {
                    tracing::info!("the new certificates are live");
                    live.0 = renewed.unwrap_or_else(|| live.0.clone());
                }
                Err(error) => {
                    tracing::error!(
                        error = format!("{error:#}"),
                        "the new certificates are refused, and the last good ones stay"
                    );
                }
            }
        }
        live.0.clone()
    }

    pub fn checks_clients(&self) -> bool {
        self.args.client_ca.is_some()
    }
}

impl TlsArgs {
    pub fn load(&self) -> anyhow::Result<Option<Tls>> {
        let stamps = stamps(&self.files());
        Ok(self.read()?.map(|acceptor| Tls { args: self.clone(), live: Arc::new((acceptor, stamps).into()) }))
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.tls_cert, &self.tls_key, &self.client_ca].into_iter().flatten().cloned().collect()
    }

    fn read(&self) -> anyhow::Result<Option<TlsAcceptor>> {
        let Some((chain, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else { return Ok(None) };
        let certificates = |path: &PathBuf| {
            CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .with_context(|| path.display().to_string())
        };
        let provider = Arc::new(crate::crypto::provider());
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
        Ok(Some(Arc::new(config).into()))
    }
}

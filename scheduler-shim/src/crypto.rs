//! The cryptography behind every TLS connection.

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "kube is built on ring too, and the alternative needs more than a C compiler")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

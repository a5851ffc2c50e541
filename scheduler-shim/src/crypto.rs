//! The cryptography behind every TLS connection.

use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "kube is built on ring too, and the alternative needs more than a C compiler")]
pub fn provider() -> CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // A burst of bindings opens dozens of connections, and P-384 costs many times as much as the other groups.
    provider.kx_groups.sort_by_key(|group| group.name() == NamedGroup::secp384r1);
    provider
}

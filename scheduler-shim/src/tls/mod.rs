//! TLS for what Berth serves.

mod pinning;
mod server;

pub use self::server::{Identity, Tls, TlsArgs};

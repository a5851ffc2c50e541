//! The way to the API server: which cluster, with what credentials, through which proxy.

mod config;
mod files;
mod proxy;

pub use self::config::Access;

//! Plugins from web servers and registries, all on loopback.

mod logins;
mod oci;
mod plain_http;
mod registry;
mod token_service;
mod user;
mod web;

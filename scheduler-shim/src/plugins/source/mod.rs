//! Getting a plugin's bytes from a file, a web server or a registry.

mod credential_helper;
mod docker_config;
mod download;
mod login;
mod registry;
mod sources;
mod tag;
#[cfg(test)]
mod tests;
mod token;
mod transport;
mod web;

pub use self::sources::Sources;

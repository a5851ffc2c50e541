//! Which connections may decide what a plugin's bytes are.
//!
//! Anyone on the path to another host can replace what plain HTTP carries, so only a pin makes that safe.

use std::net::IpAddr;

use anyhow::{Result, ensure};
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, Url};

use super::download::CONNECT_TIMEOUT;

const NEEDS_PIN: &str = "plain HTTP from another host needs a pin: add the module's `sha256` to its args, or use https";

/// Refuses a URL from which a module may come only with a pin.
pub fn check_unpinned(url: &Url) -> Result<()> {
    ensure!(url.scheme() == "https" || is_loopback(url), NEEDS_PIN);
    Ok(())
}

/// A client for `url`, which follows no redirect that would need a pin that the plugin lacks.
pub fn client(url: &Url, is_pinned: bool) -> Result<Client> {
    let has_tls = url.scheme() == "https";
    // A redirect must not leave TLS.
    let mut client = Client::builder().https_only(has_tls).connect_timeout(CONNECT_TIMEOUT);
    if !has_tls && !is_pinned {
        // A proxy would take even a request for loopback to another host.
        client = client.no_proxy().redirect(Policy::custom(follow_unpinned));
    }
    Ok(client.user_agent(concat!("berth/", env!("CARGO_PKG_VERSION"))).build()?)
}

fn follow_unpinned(attempt: Attempt) -> Action {
    match check_unpinned(attempt.url()) {
        Ok(()) => Policy::default().redirect(attempt),
        Err(error) => attempt.error(error.to_string()),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

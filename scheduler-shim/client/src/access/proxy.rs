//! `HTTPS_PROXY` and `NO_PROXY`, read as Go reads them, so that a setting that works for kubectl
//! works here. kube's own reading proxies loopback, misses subdomains and refuses a trailing comma.

use std::net::IpAddr;

use anyhow::Context;
use http::Uri;
use ipnet::IpNet;

/// The proxy through which the environment says to reach `server`.
pub fn from_environment(server: &Uri) -> anyhow::Result<Option<Uri>> {
    let Some(proxy) = variable("HTTPS_PROXY") else { return Ok(None) };
    let no_proxy = variable("NO_PROXY").unwrap_or_default();
    if !needs_proxy(server, &no_proxy) {
        return Ok(None);
    }
    // The value is left out of the error, since it may hold a password.
    let proxy = parse(&proxy).context("HTTPS_PROXY is not a URL")?;
    Ok(Some(proxy))
}

/// An address without a scheme names an HTTP proxy.
pub fn parse(proxy: &str) -> Result<Uri, http::uri::InvalidUri> {
    if proxy.contains("://") { proxy.parse() } else { format!("http://{proxy}").parse() }
}

fn variable(name: &str) -> Option<String> {
    let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    read(name).or_else(|| read(&name.to_lowercase()))
}

fn needs_proxy(server: &Uri, no_proxy: &str) -> bool {
    if server.scheme_str() != Some("https") {
        return false;
    }
    let host = server.host().unwrap_or_default().to_lowercase();
    if host == "localhost" || address(&host).is_some_and(|address| address.is_loopback()) {
        return false;
    }
    let port = server.port_u16().unwrap_or(443);
    !no_proxy.to_lowercase().split(',').any(|entry| exempts(entry.trim(), &host, port))
}

fn address(host: &str) -> Option<IpAddr> {
    let address: IpAddr = host.trim_matches(['[', ']']).parse().ok()?;
    Some(address.to_canonical())
}

/// Whether one entry of `NO_PROXY` covers a server. A malformed entry covers no server.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    match entry.rsplit_once(':') {
        // The colons of a bare IPv6 address start no port.
        Some((name, only_port)) if address(entry).is_none() => only_port.parse() == Ok(port) && names(name, host),
        _ => names(entry, host),
    }
}

/// A domain covers itself and its subdomains. Written after `.` or `*.`, it covers only the subdomains.
fn names(name: &str, host: &str) -> bool {
    if name.is_empty() {
        return false;
    }
    if let Some(address_of_host) = address(host) {
        return address(name) == Some(address_of_host);
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => host == name || host.ends_with(&format!(".{name}")),
    }
}

#[cfg(test)]
mod tests {
    use super::needs_proxy;

    #[test]
    fn no_proxy_means_what_it_does_in_go() {
        for (server, no_proxy, expected) in [
            ("https://api.example.com", "", true),
            ("http://api.example.com", "", false),
            ("https://localhost:6443", "", false),
            ("https://127.3.2.1:6443", "", false),
            ("https://[::1]:6443", "", false),
            ("https://api.example.com", "other, *", false),
            ("https://API.example.com", ",not a host, Example.COM ,", false),
            ("https://example.com", "example.com", false),
            ("https://example.com", ".example.com,*.example.com", true),
            ("https://api.example.com", ".example.com", false),
            ("https://api.example.com", "*.example.com", false),
            ("https://badexample.com", "example.com", true),
            ("https://example.com.", ",", true),
            ("https://example.com", "example.com:443", false),
            ("https://example.com:6443", "example.com:443", true),
            ("https://10.96.0.1", "10.96.0.0/12", false),
            ("https://10.112.0.1", "10.96.0.0/12", true),
            ("https://10.96.0.1:6443", "10.96.0.1:6443", false),
            ("https://10.96.0.1", "10.96.0.1:6443,0.1", true),
            ("https://[fd00::1]", "fd00::/8", false),
            ("https://[fd00::1]", "fd00:0::1", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", false),
            ("https://[fd00::1]", "[fd00::1]:6443", true),
        ] {
            assert_eq!(needs_proxy(&server.parse().unwrap(), no_proxy), expected, "{server} with {no_proxy:?}");
        }
    }
}

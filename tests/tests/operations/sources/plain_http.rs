//! Plain HTTP from another host needs a pin. A proxy on loopback plays that host.

use std::sync::Arc;

use super::registry::{REPOSITORY, Registry};
use super::user::{User, node_number, says};
use super::web::{ok, serve};
use crate::sha256;

const REMOTE: &str = "http://plugins.invalid/plugin.wasm";
const NEEDS_PIN: &str = "plain HTTP from another host needs a pin: add the module's `sha256`";

fn serve_always(reply: Vec<u8>) -> String {
    serve(None, Arc::new(reply.into()))
}

fn redirect_to(url: &str) -> String {
    serve_always(format!("HTTP/1.1 302 Found\r\nLocation: {url}\r\nContent-Length: 0\r\n\r\n").into())
}

fn user_with_remote_host() -> User {
    User::with_http_proxy(&serve_always(ok(&node_number())))
}

#[test]
fn a_module_from_another_host_loads_only_with_a_pin_even_if_a_copy_is_kept() {
    let user = user_with_remote_host();
    user.load(REMOTE, Some(&sha256(&node_number())), "cache").unwrap();
    for url in [REMOTE, "http://localhost.invalid/a", "http://127.0.0.1@plugins.invalid/a", "http://192.0.2.1/a"] {
        says(user.load(url, None, "cache").unwrap_err(), NEEDS_PIN);
    }
}

#[test]
fn a_redirect_or_a_proxy_does_not_take_an_unpinned_download_off_loopback() {
    let user = user_with_remote_host();
    user.load_afresh(&redirect_to(&serve_always(ok(&node_number())))).unwrap();
    says(user.load_afresh(&redirect_to(REMOTE)).unwrap_err(), NEEDS_PIN);
    // The proxy would have answered with the module.
    says(user.load_afresh(&serve_always(b"HTTP/1.1 404 -\r\nContent-Length: 0\r\n\r\n".into())).unwrap_err(), "404");
}

#[test]
fn a_registry_cannot_leave_an_unpinned_tag_to_another_host() {
    let as_registry =
        |url: String| url.replace("http://", "oci://").replace("plugin.wasm", &format!("{REPOSITORY}:v1"));
    let url = as_registry(redirect_to(REMOTE));
    says(user_with_remote_host().load_afresh(&url).unwrap_err(), NEEDS_PIN);
}

#[test]
fn a_tag_that_a_registry_lacks_is_reported() {
    let registry = Registry::open();
    let url = registry.push_module("v1", &node_number()).replace(":v1", ":v2");
    says(User::new().load_afresh(&url).unwrap_err(), "404 Not Found");
}

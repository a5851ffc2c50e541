//! What is pulled from a registry, and when.

use std::fs;

use berth_tests::{ControlPlane, Shim, json, wait_until};

use super::registry::{PASSWORD, Registry, auth};
use super::user::{User, node_number, remote_config, says};
use crate::{replace, sha256};

/// The same plugin with another digest: it gains an empty custom section.
fn rebuilt(module: &[u8]) -> Vec<u8> {
    [module, b"\0\x02\x01x"].concat()
}

#[test]
fn a_registry_is_pulled_with_docker_credentials_and_its_layer_verified() {
    let user = User::new();
    let plugin = node_number();
    let registry = Registry::with_password();
    let url = registry.push_module("v1", &plugin);

    says(user.load(&url, None, "cache").unwrap_err(), "without Docker credentials");
    user.set_docker_config(&json!({"auths": {&registry.host: {"auth": auth(PASSWORD)}}}));
    user.load(&url, Some(&sha256(&plugin)), "cache").unwrap();
    says(user.load(&url, Some(&sha256(b"other")), "empty").unwrap_err(), "not the pinned one");
    let text = registry.push("text", &[registry.blob("text/plain", b"hello")]);
    says(user.load(&text, None, "empty").unwrap_err(), "no layer of type");
    let mut huge = registry.blob("application/wasm", &plugin);
    huge["size"] = (65 << 20).into();
    says(user.load(&registry.push("huge", &[huge]), None, "empty").unwrap_err(), "limit of 64 MiB");

    // A valid plugin, but not the one that the manifest names.
    fs::write(registry.stored_blob(&plugin), rebuilt(&plugin)).unwrap();
    says(user.load(&url, None, "empty").unwrap_err(), "Invalid digest");

    drop(registry);
    assert!(user.load(&url, None, "empty").is_err());
    says(user.load(&url, None, "cache").unwrap(), "using the cached copy");
}

#[test]
fn a_module_pushed_with_plain_oras_push_loads() {
    let user = User::new();
    let registry = Registry::open();
    let module = |name| registry.untyped_file(name, &node_number());
    let readme = registry.untyped_file("README.md", b"hello");

    user.load_afresh(&registry.push("alone", &[module("plugin.wasm")])).unwrap();
    user.load_afresh(&registry.push("documented", &[readme.clone(), module("plugin.wasm")])).unwrap();
    let ambiguous = registry.push("two", &[module("a.wasm"), module("b.wasm")]);
    says(user.load_afresh(&ambiguous).unwrap_err(), "it holds 2 .wasm files; push the module with `oras push");
    says(user.load_afresh(&registry.push("readme", &[readme])).unwrap_err(), "WebAssembly");
}

#[test]
fn an_unpinned_plugin_is_asked_for_its_digest_and_pulled_only_when_it_changes() {
    let plane = ControlPlane::start();
    let registry = Registry::open();
    let plugin = node_number();
    let url = registry.push_module("latest", &plugin);
    let config = remote_config(&url, None);
    let kubeconfig = format!("--kubeconfig={}", plane.file("kubeconfig").display());
    let directory = tempfile::tempdir().unwrap();
    let config_file = directory.path().join("config.json");
    fs::write(&config_file, config.to_string()).unwrap();
    let mut shim = Shim::spawn(directory, ["run", "--config=config.json", "--cache-dir=cache", &kubeconfig]);
    let pulls = || ["manifests", "blobs"].map(|collection| registry.requests("GET", collection));
    // A file that is written again has the same effect as the check that comes every minute.
    let check_again = || {
        let before = registry.requests("HEAD", "manifests");
        replace(&config_file, config.to_string());
        wait_until("the digest to be asked for", || registry.requests("HEAD", "manifests") > before);
    };

    check_again();
    check_again();
    assert_eq!(pulls(), [1, 1]);

    let changed = rebuilt(&plugin);
    registry.push_module("latest", &changed);
    check_again();
    wait_until("the new module", || shim.metric("berth_plugin_info", &[&sha256(&changed)]) == 1.0);
    check_again();
    check_again();
    assert_eq!(pulls(), [2, 2]);

    // After a restart, the manifest shows that the cached copy is still right.
    shim.stop();
    let cache = shim.directory.path().join("cache");
    User::new().load(&url, None, cache.to_str().unwrap()).unwrap();
    wait_until("the registry to log the request", || pulls()[0] == 3);
    assert_eq!(pulls(), [3, 2]);
}

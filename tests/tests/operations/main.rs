//! Running Berth day to day: plugin sources, reloads, metrics, logs and `explain`.

mod check;
mod descriptors;
mod observing;
mod reload;
mod soak;
mod sources;

use std::fs;
use std::path::{Path, PathBuf};

use berth_tests::objects::pod;
use berth_tests::{Shim, Value, config, dist, json, precompile, wait_until};

fn gatekeeper() -> PathBuf {
    let plugin = dist("test-plugins/gatekeeper.wasm");
    precompile(&plugin);
    plugin
}

fn gatekeeper_config(name: &str, plugin: &Path, guest_config: Value) -> Value {
    config(&[(name, plugin, json!({"guestConfig": guest_config}))])
}

fn labelled_pod(name: &str, label: &str) -> Value {
    let mut pod = pod(name, 0);
    pod["metadata"]["labels"] = json!({label: ""});
    pod
}

/// Makes a change, and waits for one more reload with this result.
#[track_caller]
fn reload(shim: &Shim, result: &str, change: impl FnOnce()) {
    let count = || shim.metric("berth_reloads_total", &[result]);
    let before = count();
    change();
    wait_until(&format!("a reload to be {result}"), || count() > before);
}

/// Replaces a file at once, so that no half of it is ever read.
fn replace(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::write(path.with_extension("new"), bytes).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

fn set_config(shim: &Shim, config: &Value) {
    reload(shim, "applied", || replace(&shim.directory.path().join("config.json"), config.to_string()));
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

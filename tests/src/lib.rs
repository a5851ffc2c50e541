//! What the tests share. They drive the programs in `dist/` as a user would, so run `make test`.

mod api;
pub mod browser;
mod certificates;
mod control_plane;
pub mod devices;
pub mod fragmented;
mod guard;
pub mod objects;
pub mod proxy;
mod shim;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub use self::api::Api;
pub use self::certificates::{certificates, renew_client_certificate};
pub use self::control_plane::ControlPlane;
pub use self::guard::Guard;
pub use self::shim::{Shim, config, simulate, simulate_with, with_rebalancing};

/// The gauges of the `quota` plugin, which one test finds in a real scrape.
pub const QUOTA_GAUGES: [&str; 6] = [
    "berth_quota_used",
    "berth_quota_min",
    "berth_quota_max",
    "berth_quota_borrowed",
    "berth_quota_pending_pods",
    "berth_quota_invalid",
];

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A built file, such as `bin/aot` or `plugins/gang.wasm`.
pub fn dist(path: &str) -> PathBuf {
    let path = repository("dist").join(path);
    assert!(path.exists(), "{} is missing; run `make test`", path.display());
    path
}

/// An artifact cache that outlives the test, holding this plugin compiled.
pub fn precompile(plugin: &Path) -> PathBuf {
    let cache = repository("dist/test-cache");
    run(Command::new(dist("bin/aot")).arg("compile").arg(plugin).arg("--cache-dir").arg(&cache));
    cache
}

/// Runs a command that must succeed, and gives its output.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Polls until `probe` gives a value. The limit is for a hang, not a measure of speed.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(180), "gave up waiting for {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut probe: impl FnMut() -> bool) {
    wait_for(what, || probe().then_some(()));
}

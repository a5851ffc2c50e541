//! A release's artifact is loaded if its compiler is still today's, and is rebuilt if not.
#![cfg(target_arch = "x86_64")]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use berth_tests::{Value, dist, run};

use crate::release::{C1EF727, C29680D, LoneShim, Release};

fn aot(shim: &LoneShim, args: &[&str]) -> String {
    run(Command::new(dist("bin/aot")).current_dir(shim.directory()).args(args).arg("--cache-dir").arg(shim.cache()))
}

/// The compiler that each artifact names, read as docs/internals/mechanisms.md describes.
fn compilers(cache: &Path) -> Vec<String> {
    let mut compilers = Vec::new();
    for entry in cache.read_dir().unwrap() {
        let bytes = fs::read(entry.unwrap().path()).unwrap();
        let (length, rest) = bytes.strip_prefix(b"BERTHAOT").unwrap().split_first_chunk().unwrap();
        let header: Value = serde_json::from_slice(&rest[..u32::from_le_bytes(*length) as usize]).unwrap();
        compilers.push(header["compiler"].as_str().unwrap().to_owned());
    }
    compilers
}

/// A checkout's permissions depend on the umask, and a cache that others can write is refused.
fn copy_released_cache(release: Release, cache: &Path) {
    fs::create_dir(cache).unwrap();
    fs::set_permissions(cache, Permissions::from_mode(0o755)).unwrap();
    for entry in release.file("cache").read_dir().unwrap() {
        let entry = entry.unwrap();
        let copy = cache.join(entry.file_name());
        fs::copy(entry.path(), &copy).unwrap();
        fs::set_permissions(copy, Permissions::from_mode(0o644)).unwrap();
    }
}

/// `args` is a simulation that uses `node-number`, and `output` names what the release printed for it.
fn assert_loaded_or_rebuilt(release: Release, args: &str, output: &str) {
    let shim = LoneShim::new(release);
    let cache = shim.cache();
    copy_released_cache(release, &cache);
    assert!(aot(&shim, &["verify"]).contains("1 sound, 0 damaged"));
    assert!(aot(&shim, &["list"]).contains("node-number"));
    let released_compiler = compilers(&cache);

    let before = shim.simulate(args);
    before.assert_prints(output);
    let compilation = aot(&shim, &["compile", "plugins/node-number.wasm"]);
    let pruning = aot(&shim, &["prune"]);

    let is_current = compilers(&cache) == released_compiler;
    assert_eq!(before.has_logged("running compiled"), is_current, "{:#?}", before.log);
    assert_eq!(compilation.contains("already cached"), is_current, "{compilation}");
    assert_eq!(pruning.contains("removed 0 files"), is_current, "{pruning}");

    let after = shim.simulate(args);
    assert!(after.has_logged("running compiled"), "{:#?}", after.log);
    after.assert_prints(output);
}

#[test]
fn an_artifact_of_c1ef727_is_loaded_only_by_its_own_compiler_and_is_otherwise_rebuilt() {
    let args = "--explain --config inputs/shipped.config.yaml inputs/nodes.yaml inputs/shipped.yaml";
    assert_loaded_or_rebuilt(C1EF727, args, "shipped");
}

#[test]
fn an_artifact_of_c29680d_is_loaded_only_by_its_own_compiler_and_is_otherwise_rebuilt() {
    assert_loaded_or_rebuilt(C29680D, "--explain --plugin plugins/node-number.wasm inputs/cluster.yaml", "node-number");
}

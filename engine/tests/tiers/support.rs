//! Small guests, loaded in both tiers.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use berth_abi::Hook;
use berth_abi::frame::{Call, Reply};
use berth_aot_cache::Cache;
use berth_engine::{Fault, Lease, Plugin, Settings, Tier};
use berth_module::Module;
use berth_snapshot::Snapshot;

pub const TIERS: [Tier; 2] = [Tier::Interpreted, Tier::Compiled];

pub fn dist(file: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dist").join(file);
    assert!(path.exists(), "{} is missing: run make dist", path.display());
    path
}

/// A guest that runs `body` for every hook but Configure. `reads` are lines for its declaration.
pub fn guest_reading(reads: &str, items: &str, body: &str) -> Vec<u8> {
    let text = format!(
        r#"(module (@custom "berth" "abi 1\nhook Filter\n{reads}") (memory 1) {items}
            (func $answer (param $frame i32) (param i64) (i64.store offset=88 (local.get $frame) (local.get 1)))
            (func (export "berth_call") (param $frame i32) (local $snapshot i32) (local $i i32) (local $sum i64)
                (if (i32.eqz (i32.load (local.get $frame))) (then return))
                (local.set $snapshot (i32.load offset=4 (local.get $frame)))
                {body}))"#
    );
    wat::parse_str(text).unwrap()
}

pub fn guest(items: &str, body: &str) -> Vec<u8> {
    guest_reading("", items, body)
}

/// It outlives a run, so that each guest is compiled once.
pub fn shared_cache() -> Cache {
    Cache::open(Some(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("engine-cache"))).unwrap()
}

pub fn compile(wasm: &[u8], cache: &Cache) {
    let mut command = Command::new(dist("bin/aot"));
    command.args(["compile", "-", "--cache-dir"]).arg(cache.directory());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(wasm).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A small heap, which the interpreter sets up quickly, and a timeout that a busy machine meets.
pub fn settings() -> Settings {
    let mut settings = Settings::new("test");
    (settings.memory_limit, settings.timeout) = (4 << 20, Some(std::time::Duration::from_secs(60)));
    settings
}

pub fn try_load(wasm: &[u8], tier: Tier, settings: Settings) -> Result<Plugin, Fault> {
    let cache = (tier == Tier::Compiled).then(shared_cache).inspect(|cache| compile(wasm, cache));
    let plugin = Plugin::load(Module::parse(wasm.into()).unwrap(), settings, cache.as_ref())?;
    assert_eq!(plugin.tier(), tier, "dist/bin/aot may be stale: run make dist");
    Ok(plugin)
}

pub fn load(wasm: &[u8], tier: Tier) -> Plugin {
    try_load(wasm, tier, settings()).unwrap()
}

pub fn ask(lease: &Lease, snapshot: &Snapshot, call: &Call) -> Result<Reply, Fault> {
    let mut reply = Reply::default();
    lease.call(snapshot, call, &mut reply).map(|()| reply)
}

/// One Filter call over an empty cluster.
pub fn filter(plugin: &Plugin, cycle: u64) -> Result<Reply, Fault> {
    ask(&plugin.lease()?, &Snapshot::new().unwrap(), &Call::new(Hook::Filter, cycle))
}

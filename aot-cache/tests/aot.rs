//! The `aot` of `make dist`. Its exit status is 0 when done, 1 when failed, 2 for bad usage or input.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_aot_cache::{Cache, Header};

/// A directory with `sample.wasm` in it.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let text = r#"(module (@custom "berth" "abi 1\nhook Filter\nhook Score\nevent NODE_LABELS\nread v1 Pod pods")
            (memory 1) (func (export "berth_call") (param i32)))"#;
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("sample.wasm"), wat::parse_str(text).unwrap()).unwrap();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn cache(&self) -> Cache {
        Cache::open(Some(&self.path("cache"))).unwrap()
    }

    /// Checks the status, and that each of `expected` is printed on the stream that fits it.
    #[track_caller]
    fn aot(&self, arguments: &str, status: i32, expected: &[&str]) -> String {
        let aot = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dist/bin/aot");
        assert!(aot.exists(), "{} is missing: run make dist", aot.display());
        let mut command = Command::new(aot);
        let output = command.args(arguments.split(' ')).args(["--cache-dir", "cache"]).current_dir(&self.0).output();
        let output = output.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
        let text = if status == 0 { &stdout } else { &stderr };
        assert!(expected.iter().all(|part| text.contains(part)), "{expected:?} in:\n{text}");
        stdout
    }
}

#[test]
fn compile_fills_the_cache_once_unless_forced() {
    let folder = Folder::new();
    folder.aot("compile sample.wasm", 0, &["sample: compiled for"]);
    let digest = berth_module::digest(&fs::read(folder.path("sample.wasm")).unwrap());
    assert_eq!(folder.cache().best(&digest).unwrap().header().cpu, berth_aot_cache::Cpu::PORTABLE.name());
    folder.aot("compile sample.wasm", 0, &["sample: already cached"]);
    folder.aot("compile --force sample.wasm", 0, &["sample: compiled for"]);
    folder.aot("compile --cpu native sample.wasm", 0, &[]);
    assert_eq!(folder.cache().best(&digest).unwrap().header().cpu.parse(), "native".parse::<berth_aot_cache::Cpu>());
}

#[test]
fn compilers_that_race_leave_one_sound_artifact() {
    let folder = Folder::new();
    std::thread::scope(|scope| {
        (0..3).for_each(|_| drop(scope.spawn(|| folder.aot("compile --force sample.wasm", 0, &[]))))
    });
    folder.aot("verify", 0, &["1 sound, 0 damaged"]);
    assert_eq!(fs::read_dir(folder.path("cache")).unwrap().count(), 1);
}

#[test]
fn inspect_shows_the_declaration_and_the_cache_state() {
    let folder = Folder::new();
    folder.aot("inspect sample.wasm", 0, &["berth 1", "Filter, Score", "v1 Pod (pods)", "NODE_LABELS", "not compiled"]);
    folder.aot("compile sample.wasm", 0, &[]);
    folder.aot("inspect sample.wasm", 0, &["compiled for"]);
}

#[test]
fn damage_is_listed_fails_verify_and_is_repaired_by_compile() {
    let folder = Folder::new();
    folder.aot("compile sample.wasm", 0, &[]);
    folder.aot("list", 0, &["sample", " ok"]);
    fs::write(&folder.cache().entries().unwrap()[0].path, "damaged").unwrap();
    folder.aot("list", 0, &["damaged: it is not an artifact"]);
    assert!(folder.aot("verify", 1, &["aot prune"]).contains("0 sound, 1 damaged"));
    folder.aot("compile sample.wasm", 0, &["sample: compiled for"]);
    folder.aot("verify", 0, &["1 sound, 0 damaged"]);
}

#[test]
fn prune_removes_only_what_is_of_no_use() {
    let folder = Folder::new();
    folder.aot("prune", 0, &["removed 0 files"]);
    folder.aot("compile sample.wasm", 0, &[]);
    let header = folder.cache().entries().unwrap().remove(0).header.unwrap();
    folder.cache().put(&Header { compiler: "older".into(), ..header }, b"").unwrap();
    for name in ["damaged.aot", ".partial-new", ".partial-old", "notes.txt"] {
        fs::write(folder.path("cache").join(name), "").unwrap();
    }
    fs::File::open(folder.path("cache/.partial-old")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    folder.aot("list", 0, &["other compiler"]);
    folder.aot("prune --dry-run", 0, &["would remove 3 files"]);
    folder.aot("prune", 0, &["removed 3 files"]);
    folder.aot("prune --older-than 1d", 0, &["removed 0 files"]);
    folder.aot("prune --all", 0, &["removed 1 file"]);
    assert!(folder.path("cache/notes.txt").exists() && folder.path("cache/.partial-new").exists());
}

#[test]
fn prune_removes_downloads_that_are_damaged_or_asked_for() {
    let folder = Folder::new();
    let cache = folder.cache();
    let module = fs::read(folder.path("sample.wasm")).unwrap();
    let file = |url: &str| folder.path(&format!("cache/download-{}.wasm", berth_module::digest(url.as_bytes())));
    let kept = || Vec::from_iter(["new", "old", "cut", "shared"].into_iter().filter(|url| file(url).exists()));
    for url in ["new", "old", "shared"] {
        cache.put_download(url, &module).unwrap();
    }
    cache.put_download("cut", &module[..20]).unwrap();
    fs::File::open(file("old")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::set_permissions(file("shared"), fs::Permissions::from_mode(0o666)).unwrap();
    fs::write(folder.path("cache/download-mine.wasm"), "").unwrap();

    folder.aot("prune --all --dry-run", 0, &["would remove 4 files"]);
    assert_eq!(kept().len(), 4);
    folder.aot("prune", 0, &["removed 2 files"]);
    assert_eq!(kept(), ["new", "old"]);
    folder.aot("prune --older-than 1d", 0, &["removed 1 file"]);
    assert_eq!(kept(), ["new"]);
    folder.aot("prune --all", 0, &["removed 1 file"]);
    assert!(kept().is_empty() && folder.path("cache/download-mine.wasm").exists());
}

/// Its code could run past a deadline.
#[test]
fn an_artifact_of_the_first_rewrite_is_listed_rebuilt_and_pruned() {
    let folder = Folder::new();
    let module = berth_module::digest(&fs::read(folder.path("sample.wasm")).unwrap());
    let compiler = format!("wasmer-7.4.2 llvm-22 O3 canonical-nans rewrite-1 {}-linux", std::env::consts::ARCH);
    let cpu = berth_aot_cache::Cpu::PORTABLE.name().into();
    let old = folder.cache().put(&Header { module, name: "sample".into(), compiler, cpu }, b"old code").unwrap();

    folder.aot("list", 0, &["sample", "other compiler"]);
    folder.aot("verify", 0, &["1 sound, 0 damaged"]);
    folder.aot("inspect sample.wasm", 0, &["not compiled"]);
    folder.aot("compile sample.wasm", 0, &["sample: compiled for"]);
    folder.aot("prune", 0, &["removed 1 file"]);
    assert!(!old.exists());
    folder.aot("inspect sample.wasm", 0, &["compiled for"]);
}

#[test]
fn bad_usage_and_bad_input_exit_with_2() {
    let folder = Folder::new();
    fs::write(folder.path("page.wasm"), "<html>").unwrap();
    folder.aot("frobnicate", 2, &["frobnicate"]);
    folder.aot("compile", 2, &["PLUGIN.wasm"]);
    folder.aot("compile --cpu z80 sample.wasm", 2, &["portable, native"]);
    folder.aot("compile sample.wasm missing.wasm", 2, &["missing.wasm"]);
    folder.aot("compile -", 2, &["not a WebAssembly module"]);
    folder.aot("inspect page.wasm", 2, &["page.wasm: it is not a WebAssembly module"]);
    assert!(!folder.path("cache").exists());
}

#[test]
fn a_cache_that_others_can_write_fails_every_verb() {
    let folder = Folder::new();
    fs::create_dir(folder.path("cache")).unwrap();
    fs::set_permissions(folder.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    for arguments in ["compile sample.wasm", "inspect sample.wasm", "list", "verify", "prune"] {
        folder.aot(arguments, 1, &["can be written by other users"]);
    }
}

#[test]
fn a_compilation_past_its_timeout_fails() {
    let folder = Folder::new();
    let plugin = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dist/plugins/node-number.wasm");
    fs::copy(plugin, folder.path("large.wasm")).expect("run make dist");
    folder.aot("compile --timeout 1ms large.wasm", 1, &["large was not compiled within 1ms"]);
    assert!(folder.cache().entries().unwrap().is_empty());
}

use std::fs;
use std::path::Path;
use std::process::Command;

use berth_tests::{repository, run};
use tempfile::TempDir;

use crate::placements;

#[test]
fn the_unpacked_tarball_compiles_and_runs_a_plugin_with_no_toolchain() {
    let name = format!("berth-{}-linux-{}.tar.gz", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let directory = TempDir::with_prefix("a new machine ").unwrap();
    run(Command::new("tar").arg("-xzf").arg(berth_tests::dist(&name)).current_dir(&directory));
    let root = directory.path().canonicalize().unwrap().join("berth");
    let bare = |program: &Path| {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&root);
        command
    };

    let (aot, shim) = (root.join("bin/aot"), root.join("bin/scheduler-shim"));
    for program in [&aot, &shim] {
        // This is all that `ldd` does.
        let libraries = run(bare(program).env("LD_TRACE_LOADED_OBJECTS", "1"));
        for (name, path) in libraries.lines().filter_map(|line| line.trim().split_once(" => ")) {
            let is_glibc = ["libc.", "libm.", "libdl.", "libpthread.", "librt."].iter().any(|it| name.starts_with(it));
            assert_eq!(Path::new(path).starts_with(&root), !is_glibc, "{libraries}");
            assert!(!Path::new(path).starts_with(repository("")), "{libraries}");
        }
        let mut search = Command::new("grep");
        search.args(["-cF", "-e"]).arg(repository(".toolchain")).arg("-e").arg(repository("target")).arg(program);
        assert_eq!(search.output().unwrap().stdout, b"0\n", "{} refers to the checkout", program.display());
    }

    // The two programs are built together, and only aot may have the compiler in it.
    for (program, has_llvm) in [(&aot, true), (&shim, false)] {
        let search = Command::new("grep").args(["-qF", "LLVM ERROR"]).arg(program).status().unwrap();
        assert_eq!(search.success(), has_llvm, "{}", program.display());
    }

    let plugin = ["plugins/node-number.wasm", "--cache-dir", "cache"];
    let mut simulate = bare(&shim);
    simulate.args(["simulate", "examples/cluster.yaml", "--log=debug", "--plugin"]).args(plugin);
    assert_eq!(placements(&mut simulate), ["web-0=node-0", "web-1=node-1", "web-2=node-2", "report=-"]);
    assert!(String::from_utf8_lossy(&simulate.output().unwrap().stderr).contains("running compiled"));
    assert!(!root.join("cache").exists(), "the shipped plugins come compiled");
    assert!(run(bare(&aot).args(["compile", "--force"]).args(plugin)).contains("compiled for"));

    let containerfile = fs::read_to_string(root.join("deploy/Containerfile")).unwrap();
    let copied = containerfile.lines().filter_map(|line| line.strip_prefix("COPY ")?.split(' ').next());
    let promised = ["docs/deploy.md", "plugins/gang.wasm", "completions/_aot", "completions/scheduler-shim.bash"];
    for path in copied.chain(promised) {
        assert!(root.join(path).exists(), "the package lacks {path}");
    }
    let index = fs::read_to_string(root.join("licenses/index.txt")).unwrap();
    for name in ["wasmer", "llvm-sys", "postcard", "zstd"] {
        assert!(index.lines().any(|line| line.starts_with(&format!("{name} "))), "{name} is not credited");
    }
    assert!(root.join("licenses/libmimalloc-sys").read_dir().unwrap().count() > 0);
}

/// Checks that a file names neither `directory` nor this machine's checkout, home or Cargo registry.
#[track_caller]
pub fn assert_holds_no_local_path(file: &Path, directory: &Path) {
    let contents = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let directories = [directory.to_owned(), repository("")].into_iter().chain(home);
    let local = directories.map(|path| path.join("").display().to_string());
    // These also show a file that was built on another machine.
    let anywhere = ["/registry/src/", "/git/checkouts/", "/lib/rustlib/", "/home/", "/tmp/"].map(String::from);
    for path in local.chain(anywhere) {
        assert!(!contents.contains(&path), "{} holds the path {path}", file.display());
    }
}

#[test]
fn no_shipped_or_committed_plugin_holds_its_builders_paths() {
    let fixtures = repository("tests/fixtures");
    let unpacked = TempDir::new().unwrap();
    run(Command::new("tar").arg("-xzf").arg(fixtures.join("release-c29680d/plugins.tar.gz")).current_dir(&unpacked));
    for directory in [
        berth_tests::dist("plugins"),
        fixtures.join("release-0.1.0/plugins"),
        fixtures.join("release-0.1.0/cache"),
        fixtures.join("release-c29680d/cache"),
        unpacked.path().join("plugins"),
    ] {
        let files = Vec::from_iter(directory.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!files.is_empty(), "{} is empty", directory.display());
        for file in files {
            assert_holds_no_local_path(&file, &directory);
        }
    }
}

#[test]
fn installing_the_shim_builds_no_compiler() {
    let mut command = Command::new(env!("CARGO"));
    command.args("tree --locked --offline -p scheduler-shim -e normal,build --prefix none".split(' '));
    let tree = run(command.current_dir(repository("")));
    let crates = Vec::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
    assert!(crates.contains(&"wasmer"));
    for name in crates {
        assert!(!["llvm", "inkwell", "cranelift", "wasmer-compiler-"].iter().any(|it| name.contains(it)), "{name}");
    }
}

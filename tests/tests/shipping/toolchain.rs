//! What `scripts/with-toolchain` installs, and when. A stand-in for the conda client records each request.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use berth_tests::{repository, run};
use tempfile::TempDir;

use crate::refusal;

/// Takes a while, so that two installs at once would overlap.
const CLIENT: &str = "#!/bin/sh\nsleep 0.2\n[ ! -e offline ] && echo \"$*\" >>requests\n";

/// A copy of `scripts/` with no toolchain yet.
struct Checkout {
    directory: TempDir,
}

impl Checkout {
    fn new() -> Self {
        let checkout = Self { directory: TempDir::with_prefix("my berth ").unwrap() };
        run(Command::new("cp").arg("-R").arg(repository("scripts")).arg(checkout.directory.path()));
        // A child writes the client: a file that is open here while another test forks is too busy to run.
        run(Command::new("sh").args(["-c", r#"printf %s "$0" >"$1""#, CLIENT]).arg(checkout.file("micromamba")));
        fs::set_permissions(checkout.file("micromamba"), Permissions::from_mode(0o755)).unwrap();
        checkout
    }

    fn file(&self, path: &str) -> PathBuf {
        self.directory.path().join(path)
    }

    fn with_toolchain(&self, args: &str) -> Command {
        let path = format!("{}:{}", self.directory.path().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(self.file("scripts/with-toolchain"));
        command.current_dir(&self.directory).env("PATH", path).env_remove("BERTH_TOOLCHAIN").args(args.split(' '));
        command
    }

    /// Checks that the client was called once for each of these packages, in order, and for nothing else.
    #[track_caller]
    fn assert_installed(&self, packages: &[&str]) {
        let requests = fs::read_to_string(self.file("requests")).unwrap();
        assert_eq!(requests.lines().count(), packages.len(), "{requests}");
        for (request, package) in requests.lines().zip(packages) {
            assert!(request.contains(&format!(" {package}")), "{package} is not in {request}");
        }
    }
}

#[test]
fn the_demo_asks_only_for_rust_and_llvm() {
    let mut make = Command::new("make");
    let commands = run(make.current_dir(repository("")).env_remove("MAKEFLAGS").args(["--dry-run", "demo"]));
    let options = commands.split("scripts/with-toolchain ").skip(1).filter_map(|rest| rest.split(' ').next());
    let mut options = Vec::from_iter(options);
    options.sort_unstable();
    options.dedup();
    assert_eq!(options, ["--only=llvm", "--only=rust"]);
}

#[test]
fn a_set_is_installed_once_when_first_needed() {
    let checkout = Checkout::new();
    let path = run(&mut checkout.with_toolchain("--only=go printenv PATH"));
    checkout.assert_installed(&["rust=", "go-nocgo"]);
    assert_eq!(run(&mut checkout.with_toolchain("printenv PATH")), path);
    checkout.assert_installed(&["rust=", "go-nocgo", "llvmdev", "patchelf", "etcd", "shellcheck", "firefox"]);
}

#[test]
fn parallel_commands_share_one_install() {
    let checkout = Checkout::new();
    let children = [(); 3].map(|()| checkout.with_toolchain("--only=llvm true").spawn().unwrap());
    for mut child in children {
        assert!(child.wait().unwrap().success());
    }
    checkout.assert_installed(&["rust=", "llvmdev"]);
}

#[test]
fn a_failed_install_or_a_changed_list_is_installed_again() {
    let checkout = Checkout::new();
    fs::write(checkout.file("offline"), "").unwrap();
    refusal(&mut checkout.with_toolchain("--only=go true"));
    fs::remove_file(checkout.file("offline")).unwrap();
    run(&mut checkout.with_toolchain("--only=go true"));
    fs::write(checkout.file("scripts/toolchain/go.txt"), "go-nocgo=2\n").unwrap();
    run(&mut checkout.with_toolchain("--only=go true"));
    checkout.assert_installed(&["rust=", "go-nocgo=1", "go-nocgo=2"]);
}

#[test]
fn a_toolchain_of_unknown_contents_is_replaced() {
    let checkout = Checkout::new();
    fs::create_dir_all(checkout.file(".toolchain/bin")).unwrap();
    fs::write(checkout.file(".toolchain/bin/go"), "").unwrap();
    run(&mut checkout.with_toolchain("--only=rust true"));
    assert!(!checkout.file(".toolchain/bin/go").exists());
}

#[test]
fn an_unknown_set_is_refused() {
    assert!(refusal(&mut Checkout::new().with_toolchain("--only=zig true")).contains("no set named 'zig'"));
}

//! The sources of the release's plugins compile against today's SDK, and pass their own tests.

use std::fs;
use std::process::Command;

use berth_tests::{repository, run};
use tempfile::TempDir;

use crate::release;

#[test]
fn released_sources_pass_their_tests_with_todays_sdk() {
    let directory = TempDir::new().unwrap();
    run(Command::new("tar").arg("-xzf").arg(release::file("sources.tar.gz")).current_dir(&directory));
    fs::copy(repository("Cargo.lock"), directory.path().join("Cargo.lock")).unwrap();
    let manifest = fs::read_to_string(release::file("Cargo.toml.in")).unwrap();
    let sdk = repository("sdk").into_os_string().into_string().unwrap();
    fs::write(directory.path().join("Cargo.toml"), manifest.replace("@SDK@", &format!("{sdk:?}"))).unwrap();

    // The template's test builds the same dependencies there.
    let target = repository(&std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let mut command = Command::new(env!("CARGO"));
    command.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_DEBUG", "false");
    command.current_dir(&directory).env_remove("RUSTC_WORKSPACE_WRAPPER");
    let results = run(command.args(["test", "--offline", "--workspace", "--all-targets"]));
    let passed = results.lines().filter(|line| line.starts_with("test ") && line.ends_with(" ... ok"));
    assert_eq!(passed.count(), 46, "{results}");
}

use std::fs;
use std::process::Command;

use berth_tests::{dist, repository, run};
use tempfile::TempDir;

use crate::package::assert_holds_no_local_path;
use crate::{code_blocks, placements, refusal};

fn new_plugin() -> Command {
    let mut command = Command::new(repository("scripts/new-plugin"));
    command.env_remove("BERTH_GIT_URL");
    command
}

/// The guide's code blocks in one language.
fn guide(language: &str) -> Vec<String> {
    code_blocks("docs/writing-a-plugin.md", language)
}

#[test]
fn a_new_plugin_outside_the_checkout_passes_its_tests_and_places_pods_as_the_guide_says() {
    let directory = TempDir::with_prefix("my plugins ").unwrap();
    let root = directory.path().join("same-team");
    run(new_plugin().arg("same-team").arg(&root));

    // The workspace's build directory spares building the dependencies each time.
    let target = repository(&std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into()));
    std::os::unix::fs::symlink(&target, root.join("target")).unwrap();
    let cargo = |args: &str| {
        let mut command = Command::new(env!("CARGO"));
        command.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_DEBUG", "false");
        command.env_remove("RUSTC_WORKSPACE_WRAPPER");
        run(command.current_dir(&root).args(args.split(' ')).arg("--offline"))
    };
    let build_and_simulate = |files: &[&str]| {
        assert!(cargo("test").contains("1 passed"));
        cargo("build --release --target wasm32-unknown-unknown");
        let mut command = Command::new(dist("bin/scheduler-shim"));
        placements(
            command.current_dir(&root).args(["simulate", "--config=config.yaml", "--cache-dir=cache"]).args(files),
        )
    };
    assert_eq!(build_and_simulate(&["cluster.yaml"]), ["shop=node-a", "report=node-b", "stray=-"]);
    assert_holds_no_local_path(&root.join("target/wasm32-unknown-unknown/release/same_team.wasm"), &root);

    fs::write(root.join("src/lib.rs"), &guide("rust")[0]).unwrap();
    fs::write(root.join("analytics.yaml"), &guide("yaml")[0]).unwrap();
    let placed = build_and_simulate(&["cluster.yaml", "analytics.yaml"]);
    assert_eq!(placed, ["shop=node-a", "report=node-b", "stray=-", "query=node-b"]);
}

#[test]
fn a_bad_name_or_a_directory_in_use_is_refused() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("Cargo.toml"), "mine").unwrap();
    assert!(refusal(new_plugin().arg("Same Team").arg(directory.path().join("new"))).contains("lower-case"));
    assert!(refusal(new_plugin().arg("same-team").arg(directory.path())).contains("not an empty directory"));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(directory.path().join("Cargo.toml")).unwrap(), "mine");
}

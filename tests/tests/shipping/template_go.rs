use std::fs;
use std::path::Path;
use std::process::Command;

use berth_tests::{dist, repository, run};
use tempfile::TempDir;

use crate::{code_blocks, placements, refusal};

fn guide(language: &str) -> Vec<String> {
    code_blocks("docs/writing-a-plugin-in-go.md", language)
}

/// Runs the guide's commands, of which the last is a `simulate`. With no `aot` in reach, nothing is compiled.
fn follow(commands: &str, directory: &Path, bin: &Path) -> Vec<String> {
    let (steps, simulate) = commands.trim_end().rsplit_once('\n').unwrap();
    let script = format!("{{\n{steps}\n}} >&2\nPATH=$BERTH_BIN {simulate} --cache-dir cache \"$@\"");
    let mut shell = Command::new("bash");
    shell.current_dir(directory).env("BERTH_BIN", bin).env_remove("MAKEFLAGS");
    placements(shell.args(["-ec", &script, "guide"]))
}

#[test]
fn a_new_go_plugin_outside_the_checkout_passes_its_tests_and_places_pods_as_the_guide_says() {
    let directory = TempDir::with_prefix("my plugins ").unwrap();
    let root = directory.path().join("same-team");
    let bin = TempDir::new_in(repository("dist")).unwrap();
    fs::hard_link(dist("bin/scheduler-shim"), bin.path().join("scheduler-shim")).unwrap();
    let blocks = guide("sh");

    let start = blocks[0].replace("../same-team", &format!("'{}'", root.display()));
    assert_eq!(follow(&start, &repository(""), bin.path()), ["shop=node-a", "report=node-b", "stray=-"]);
    let module = String::from_utf8_lossy(&fs::read(root.join("same-team.wasm")).unwrap()).into_owned();
    assert!(!module.contains(root.to_str().unwrap()), "the module holds its builder's path");

    fs::write(root.join("main.go"), &guide("go")[0]).unwrap();
    fs::write(root.join("analytics.yaml"), &guide("yaml")[0]).unwrap();
    assert_eq!(run(Command::new("gofmt").arg("-l").arg(&root)), "");
    assert_eq!(follow(&blocks[1], &root, bin.path()), ["shop=node-a", "report=node-b", "stray=-", "query=node-b"]);
}

#[test]
fn an_unknown_sdk_is_refused() {
    assert!(refusal(Command::new(repository("scripts/new-plugin")).args(["--sdk=zig", "x"])).contains("rust or go"));
}

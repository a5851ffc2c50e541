//! The source text of the workspace's crates, without their files of tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_tests::{Value, repository, run};

use crate::imports::ItemPath;

/// The text of each file of one crate, by the path of its module.
pub type Sources = BTreeMap<ItemPath, String>;

/// Each library and program, by its root file's path in the repository.
pub fn of_workspace() -> BTreeMap<String, Sources> {
    let mut crates = BTreeMap::new();
    for root in crate_roots() {
        let mut sources = Sources::new();
        read(&root, root.parent().unwrap(), Vec::new(), &mut sources);
        crates.insert(root.strip_prefix(repository("")).unwrap().display().to_string(), sources);
    }
    assert!(crates.contains_key("scheduler/src/lib.rs"), "{:?}", crates.keys());
    crates
}

/// A made-up crate. Each file is a module's path, such as `a::b`, and its text.
pub fn of_texts(files: &[(&str, &str)]) -> Sources {
    let path = |module: &str| module.split_terminator("::").map(String::from).collect();
    files.iter().map(|(module, source)| (path(module), source.to_string())).collect()
}

fn crate_roots() -> Vec<PathBuf> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(repository(""));
    let metadata: Value = serde_json::from_str(&run(&mut command)).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|package| package["targets"].as_array().unwrap());
    let built = targets.filter(|target| target["kind"][0] != "test");
    built.map(|target| target["src_path"].as_str().unwrap().into()).collect()
}

/// Reads a module and, from `directory`, every module that it declares except `tests`.
fn read(file: &Path, directory: &Path, module: ItemPath, sources: &mut Sources) {
    let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    for line in source.lines().filter(|line| line.starts_with("mod ") || line.starts_with("pub")) {
        let Some((_, name)) = line.strip_suffix(';').and_then(|line| line.split_once("mod ")) else { continue };
        if name != "tests" {
            let below = directory.join(name);
            let file = if below.join("mod.rs").exists() { below.join("mod.rs") } else { below.with_extension("rs") };
            read(&file, &below, [&module[..], &[name.into()]].concat(), sources);
        }
    }
    sources.insert(module, source);
}

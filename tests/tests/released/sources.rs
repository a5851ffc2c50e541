//! Plugins that follow the last release's docs compile against today's SDKs, and pass their own tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_tests::{Value, dist, repository, run};
use tempfile::TempDir;

use crate::release::C29680D;

/// One folder of the release's sources, pointed at today's SDK.
struct Project {
    sources: TempDir,
    folder: &'static str,
}

impl Project {
    fn unpack(folder: &'static str, manifest: &str, sdk: &str) -> Self {
        let project = Self { sources: TempDir::new().unwrap(), folder };
        // With the archive's own dates, Cargo could take the files for ones that it has built before.
        run(Command::new("tar").arg("-xmzf").arg(C29680D.file("sources.tar.gz")).current_dir(&project.sources));
        let manifest = project.root().join(manifest);
        let sdk = format!("{:?}", repository(sdk).to_str().unwrap());
        fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("@SDK@", &sdk)).unwrap();
        project
    }

    fn rust(folder: &'static str) -> Self {
        let project = Self::unpack(folder, "Cargo.toml", "sdk");
        fs::copy(repository("Cargo.lock"), project.root().join("Cargo.lock")).unwrap();
        // The test of today's template builds the same dependencies there.
        let target = repository(&std::env::var("CARGO_TARGET_DIR").unwrap_or("target".into()));
        symlink(target, project.root().join("target")).unwrap();
        project
    }

    fn go(folder: &'static str) -> Self {
        Self::unpack(folder, "go.mod", "sdk-go")
    }

    fn root(&self) -> PathBuf {
        self.sources.path().join(self.folder)
    }

    fn command(&self, program: impl AsRef<Path>, args: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.root()).env_remove("MAKEFLAGS").args(args.split_whitespace());
        command
    }

    fn cargo(&self, args: &str) -> String {
        let mut command = self.command(env!("CARGO"), args);
        command.env("CARGO_TARGET_DIR", self.root().join("target").canonicalize().unwrap());
        run(command.env("CARGO_PROFILE_DEV_DEBUG", "false").env_remove("RUSTC_WORKSPACE_WRAPPER").arg("--offline"))
    }

    #[track_caller]
    fn assert_passes_rust_tests(&self, count: usize) {
        let results = self.cargo("test --workspace --all-targets");
        let passed = results.lines().filter(|line| line.starts_with("test ") && line.ends_with(" ... ok"));
        assert_eq!(passed.count(), count, "{results}");
    }

    #[track_caller]
    fn assert_passes_go_tests(&self, count: usize) {
        let results = run(&mut self.command("go", "test -v ./..."));
        assert_eq!(results.lines().filter(|line| line.starts_with("--- PASS")).count(), count, "{results}");
    }

    /// Runs a template's built module with the template's own config and cluster.
    #[track_caller]
    fn assert_places_pods_by_team(&self) {
        // With no `aot` in reach, nothing is compiled.
        let bin = TempDir::new_in(repository("dist")).unwrap();
        let shim = bin.path().join("scheduler-shim");
        fs::hard_link(dist("bin/scheduler-shim"), &shim).unwrap();
        let mut simulate = self.command(shim, "simulate -o json --config config.yaml --cache-dir cache cluster.yaml");
        let output: Value = serde_json::from_str(&run(simulate.env("PATH", ""))).unwrap();
        let nodes = Vec::from_iter(output["pods"].as_array().unwrap().iter().map(|pod| pod["node"].as_str()));
        assert_eq!(nodes, [Some("node-a"), Some("node-b"), None]);
    }
}

#[test]
fn the_rust_template_passes_its_test_and_places_pods() {
    let template = Project::rust("template");
    template.assert_passes_rust_tests(1);
    template.cargo("build --release --target wasm32-unknown-unknown");
    template.assert_places_pods_by_team();
}

#[test]
fn the_go_template_passes_its_test_and_places_pods() {
    let template = Project::go("template-go");
    template.assert_passes_go_tests(1);
    run(&mut template.command("make", ""));
    template.assert_places_pods_by_team();
}

#[test]
fn rust_plugins_pass_their_tests() {
    Project::rust("rust").assert_passes_rust_tests(45);
}

#[test]
fn go_plugins_pass_their_tests() {
    Project::go("go").assert_passes_go_tests(1);
}

//! `simulate`, through the built program.

mod device_rules;
mod devices;
mod files;
mod hard_claims;
mod history;
mod moves;
mod newer_kubernetes;
mod node_resources;
mod odd_pods;
mod omissions;
mod operators;
mod output;
mod page;
mod plurals;
mod real_inputs;
mod recorded;
mod replicas;
mod what_if;
mod workloads;
mod yaml;

use std::fs::{self, File};
use std::process::Command;

use berth_tests::{Value, dist, json, repository};
use tempfile::TempDir;

const CONFIG_HEAD: &str = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n";

/// A directory to run in.
struct Desk(TempDir);

#[derive(Debug)]
struct Ran {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("stdin", "")
    }

    /// The file `stdin` is the standard input.
    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn with_objects(self, name: &str, objects: &[Value]) -> Self {
        self.with(name, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
    }

    fn run(&self, args: &str) -> Ran {
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.current_dir(&self.0).arg("simulate").args(args.split_whitespace());
        command.env("BERTH_CACHE_DIR", repository("dist/test-cache")).env_remove("BERTH_LOG");
        let output = command.stdin(File::open(self.0.path().join("stdin")).unwrap()).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code(), out, err }
    }

    #[track_caller]
    fn out(&self, args: &str) -> String {
        let ran = self.run(args);
        assert_eq!(ran.status, Some(0), "{ran:?}");
        ran.out
    }

    #[track_caller]
    fn json(&self, args: &str) -> Value {
        serde_json::from_str(&self.out(&format!("-o json {args}"))).unwrap()
    }

    /// Each pod, as `name=node`.
    #[track_caller]
    fn placed(&self, args: &str) -> String {
        let pair = |pod: &Value| format!("{}={}", pod["name"].as_str().unwrap(), pod["node"].as_str().unwrap_or("-"));
        Vec::from_iter(items(&self.json(args)["pods"]).iter().map(pair)).join(" ")
    }

    #[track_caller]
    fn assert_refused(&self, args: &str, naming: &[&str]) {
        let ran = self.run(args);
        assert_eq!((ran.status, &*ran.out), (Some(2), ""), "{ran:?}");
        assert!(naming.iter().all(|part| ran.err.contains(part)), "{:?} lacks one of {naming:?}", ran.err);
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn cases(name: &str) -> Value {
    serde_json::from_slice(&fs::read(repository("tests/cases").join(name)).unwrap()).unwrap()
}

fn example() -> String {
    fs::read_to_string(repository("examples/cluster.yaml")).unwrap()
}

//! The release's files, and today's shim to run on them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use berth_tests::{Value, dist, repository};
use tempfile::TempDir;

pub fn file(path: &str) -> PathBuf {
    repository("tests/fixtures/release-0.1.0").join(path)
}

/// A shim with a cache of its own and no `aot`, so that it compiles nothing unasked.
pub struct LoneShim {
    directory: TempDir,
}

pub struct Simulation {
    pub output: Value,
    /// The message of each line.
    pub log: Vec<String>,
}

impl LoneShim {
    pub fn new() -> Self {
        let directory = TempDir::new_in(repository("dist")).unwrap();
        fs::hard_link(dist("bin/scheduler-shim"), directory.path().join("scheduler-shim")).unwrap();
        Self { directory }
    }

    pub fn cache(&self) -> PathBuf {
        self.directory.path().join("cache")
    }

    /// Paths in `args` are relative to the release's files.
    pub fn simulate(&self, args: &str) -> Simulation {
        let mut command = Command::new(self.directory.path().join("scheduler-shim"));
        command.current_dir(file("")).env("PATH", "").env("BERTH_CACHE_DIR", self.cache());
        command.args(["simulate", "-o", "json", "--log-format", "json", "--log", "debug"]).args(args.split(' '));
        let result = command.output().unwrap();
        let log = String::from_utf8(result.stderr).unwrap();
        assert!(result.status.success(), "{}: {log}", result.status);

        let message = |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["message"].as_str()?.to_owned());
        Simulation {
            output: serde_json::from_slice(&result.stdout).unwrap(),
            log: log.lines().filter_map(message).collect(),
        }
    }
}

impl Simulation {
    pub fn has_logged(&self, text: &str) -> bool {
        self.log.iter().any(|message| message.contains(text))
    }

    /// Checks that the output has all that the release printed. It may have more fields.
    #[track_caller]
    pub fn assert_prints(&self, name: &str) {
        let released = fs::read(file(&format!("outputs/{name}.json"))).unwrap();
        assert_includes(&self.output, &serde_json::from_slice(&released).unwrap(), name);
    }
}

#[track_caller]
fn assert_includes(today: &Value, released: &Value, path: &str) {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => {
            for (key, released) in released {
                let Some(today) = today.get(key) else { panic!("{path}.{key} is gone") };
                assert_includes(today, released, &format!("{path}.{key}"));
            }
        }
        (Value::Array(today), Value::Array(released)) if today.len() == released.len() => {
            for (index, (today, released)) in today.iter().zip(released).enumerate() {
                assert_includes(today, released, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(today, released, "{path}"),
    }
}

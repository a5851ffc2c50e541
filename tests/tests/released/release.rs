//! Each release's files, and today's shim to run on them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_tests::{Value, dist, repository, run};
use tempfile::TempDir;

pub const C1EF727: Release = Release { folder: "release-0.1.0" };
pub const C29680D: Release = Release { folder: "release-c29680d" };

#[derive(Clone, Copy)]
pub struct Release {
    folder: &'static str,
}

impl Release {
    pub fn file(self, path: &str) -> PathBuf {
        repository("tests/fixtures").join(self.folder).join(path)
    }
}

/// A shim among copies of a release's files. It has no `aot`, so that it compiles nothing unasked.
pub struct LoneShim {
    release: Release,
    directory: TempDir,
}

pub struct Simulation {
    release: Release,
    output: Value,
    pub log: Vec<LogLine>,
}

#[derive(Debug)]
pub struct LogLine {
    pub target: String,
    /// Empty if the line is about no pod.
    pub pod: String,
    pub message: String,
}

impl LogLine {
    fn parse(line: &str) -> Option<Self> {
        let line: Value = serde_json::from_str(line).ok()?;
        let field = |name| line[name].as_str().unwrap_or_default().to_owned();
        Some(Self { target: field("target"), pod: field("pod"), message: field("message") })
    }
}

impl LoneShim {
    pub fn new(release: Release) -> Self {
        let directory = TempDir::new_in(repository("dist")).unwrap();
        fs::hard_link(dist("bin/scheduler-shim"), directory.path().join("scheduler-shim")).unwrap();
        run(Command::new("cp").arg("-R").arg(release.file(".")).arg(directory.path()));
        if release.file("plugins.tar.gz").exists() {
            run(Command::new("tar").args(["-xzf", "plugins.tar.gz"]).current_dir(&directory));
        }
        Self { release, directory }
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The shim's own cache, which starts empty.
    pub fn cache(&self) -> PathBuf {
        self.directory.path().join("own-cache")
    }

    /// Paths in `args` are relative to the release's files.
    pub fn simulate(&self, args: &str) -> Simulation {
        let mut command = Command::new(self.directory.path().join("scheduler-shim"));
        command.current_dir(&self.directory).env("PATH", "").env("BERTH_CACHE_DIR", self.cache());
        command.args(["simulate", "-o", "json", "--log-format", "json", "--log", "debug"]).args(args.split(' '));
        let result = command.output().unwrap();
        let log = String::from_utf8(result.stderr).unwrap();
        assert!(result.status.success(), "{}: {log}", result.status);

        Simulation {
            release: self.release,
            output: serde_json::from_slice(&result.stdout).unwrap(),
            log: log.lines().filter_map(LogLine::parse).collect(),
        }
    }
}

impl Simulation {
    pub fn has_logged(&self, text: &str) -> bool {
        self.log.iter().any(|line| line.message.contains(text))
    }

    /// Checks that the output has all that the release printed. More fields and notes are allowed.
    #[track_caller]
    pub fn assert_prints(&self, name: &str) {
        let released = fs::read(self.release.file(&format!("outputs/{name}.json"))).unwrap();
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
        (Value::Array(today), Value::Array(released)) if path.ends_with(".summary.notes") => {
            assert!(released.iter().all(|note| today.contains(note)), "{path}: {today:?} lacks one of {released:?}");
        }
        (Value::Array(today), Value::Array(released)) if today.len() == released.len() => {
            for (index, (today, released)) in today.iter().zip(released).enumerate() {
                assert_includes(today, released, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(today, released, "{path}"),
    }
}

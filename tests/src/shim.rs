//! Running `scheduler-shim`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{dist, repository, run, wait_for, wait_until};

/// A config with one profile, `berth`, and these plugins: each a name, a file and further args.
pub fn config(plugins: &[(&str, &Path, Value)]) -> Value {
    let entry = |(name, path, args): &(&str, &Path, Value)| {
        let mut args = args.clone();
        args["guestURL"] = format!("file://{}", path.display()).into();
        json!({"name": name, "args": args})
    };
    json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{
            "schedulerName": "berth",
            "plugins": {"multiPoint": {"enabled": Vec::from_iter(plugins.iter().map(|(name, ..)| json!({"name": name})))}},
            "pluginConfig": Vec::from_iter(plugins.iter().map(entry)),
        }],
    })
}

/// Enables `Rebalancing` in a [`config`].
pub fn with_rebalancing(mut config: Value, args: Value) -> Value {
    let profile = &mut config["profiles"][0];
    profile["plugins"]["multiPoint"]["enabled"].as_array_mut().unwrap().push(json!({"name": "Rebalancing"}));
    profile["pluginConfig"].as_array_mut().unwrap().push(json!({"name": "Rebalancing", "args": args}));
    config
}

/// The `pods` of `simulate --explain -o json`. Plugins run compiled if they have been precompiled.
pub fn simulate(config: &Value, objects: &[Value]) -> Vec<Value> {
    simulate_with(config, objects, &["--explain"])
}

/// As [`simulate`], with these flags in place of `--explain`.
pub fn simulate_with(config: &Value, objects: &[Value], flags: &[&str]) -> Vec<Value> {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
    fs::write(
        directory.path().join("in.json"),
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )
    .unwrap();
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command
        .current_dir(&directory)
        .arg("simulate")
        .args(flags)
        .args("-o json --config config.json in.json --cache-dir".split(' '));
    let mut output: Value = serde_json::from_str(&run(command.arg(repository("dist/test-cache")))).unwrap();
    serde_json::from_value(output["pods"].take()).unwrap()
}

/// A running `run` or `extender`, killed when dropped. A failing test prints the end of its log.
pub struct Shim {
    child: Child,
    pub directory: TempDir,
    /// Where the shim listens, as `host:port`.
    pub address: String,
}

impl Shim {
    /// Starts the shim with `config.json` in its directory, and waits until it is ready.
    pub fn start(verb: &str, kubeconfig: &Path, config: &Value) -> Self {
        Self::start_with(verb, kubeconfig, config, &[])
    }

    /// As [`start`](Self::start), with further flags.
    pub fn start_with(verb: &str, kubeconfig: &Path, config: &Value, flags: &[String]) -> Self {
        Self::start_program(&dist("bin/scheduler-shim"), verb, kubeconfig, config, flags)
    }

    /// As [`start_with`](Self::start_with), with another copy of the program.
    pub fn start_program(program: &Path, verb: &str, kubeconfig: &Path, config: &Value, flags: &[String]) -> Self {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
        let args = [verb, "--kubeconfig", kubeconfig.to_str().unwrap(), "--config=config.json"];
        let args = args.into_iter().chain(flags.iter().map(String::as_str));
        let shim = Self::spawn_as(Command::new(program), directory, args);
        shim.wait_ready();
        shim
    }

    /// Starts the shim in `directory` on a free port, and waits only until it listens.
    pub fn spawn(directory: TempDir, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::spawn_as(Command::new(dist("bin/scheduler-shim")), directory, args)
    }

    /// As [`spawn`](Self::spawn), with another copy of the program or another environment.
    pub fn spawn_as(
        mut command: Command,
        directory: TempDir,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Self {
        command.current_dir(&directory).args(args).args(["--listen=127.0.0.1:0", "--log-format=json"]);
        command
            .env("BERTH_CACHE_DIR", repository("dist/test-cache"))
            .stderr(File::create(directory.path().join("log")).unwrap());
        let mut shim = Self { child: command.spawn().unwrap(), directory, address: String::new() };
        shim.address = wait_for("the shim to listen", || {
            assert_eq!(shim.child.try_wait().unwrap(), None, "the shim exited");
            shim.log()
                .lines()
                .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["address"].as_str()?.to_owned()))
        });
        shim
    }

    pub fn wait_ready(&self) {
        wait_until("the shim to be ready", || self.get("/readyz").0 == 200);
    }

    /// The log so far, one JSON object a line.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.path().join("log")).unwrap()).into()
    }

    /// The status and body of a plain HTTP GET.
    pub fn get(&self, path: &str) -> (u16, String) {
        let request =
            ureq::get(format!("http://{}{path}", self.address)).config().proxy(None).http_status_as_error(false);
        let mut response = request.build().call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// The sum of a metric's series whose labels include each of `labels`, such as `queue="active"`.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let is_selected = |line: &&str| {
            line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|label| line.contains(label))
        };
        self.get("/metrics")
            .1
            .lines()
            .filter(is_selected)
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    pub fn leads(&self) -> bool {
        self.metric("leader_election_master_status", &[]) == 1.0
    }

    pub fn is_guarding(&self) -> bool {
        self.metric("berth_guard_in_effect", &[]) == 1.0
    }

    #[track_caller]
    pub fn wait_guarding(&self) {
        wait_until("the guard to be in effect", || self.is_guarding());
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Asks the shim to stop, and waits.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        wait_for("the shim to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("the shim's log ends:\n{}", &log[log.ceil_char_boundary(log.len().saturating_sub(6000))..]);
        }
    }
}

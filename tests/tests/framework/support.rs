//! Scripted probes, and what the shim's output says about them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

pub use berth_tests::objects::set;
use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, Shim, Value, config, dist, json, precompile, repository, wait_until};
use tempfile::TempDir;

fn compiled(path: &str) -> PathBuf {
    precompile(&dist(path));
    dist(path)
}

pub static PROBE: LazyLock<PathBuf> = LazyLock::new(|| compiled("test-plugins/probe.wasm"));
pub static GANG: LazyLock<PathBuf> = LazyLock::new(|| compiled("plugins/gang.wasm"));
pub static QUOTA: LazyLock<PathBuf> = LazyLock::new(|| compiled("plugins/quota.wasm"));
pub static TOPOLOGY: LazyLock<PathBuf> = LazyLock::new(|| compiled("plugins/topology.wasm"));

/// A profile with these probes, each a name and a script. The first orders the queue.
pub fn probes(scripts: &[(&str, &str)]) -> Value {
    let args =
        |name, script| json!({"guestConfig": {"name": name, "script": script}, "timeout": "60s", "memoryLimit": "8Mi"});
    let mut config =
        config(&Vec::from_iter(scripts.iter().map(|(name, script)| (*name, &**PROBE, args(name, script)))));
    config["profiles"][0]["plugins"]["queueSort"]["disabled"] =
        scripts[1..].iter().map(|(name, _)| json!({"name": name})).collect();
    config
}

/// A profile with one probe, `a`.
pub fn probe(script: &str) -> Value {
    probes(&[("a", script)])
}

/// Sets one of the `args` of the first plugin.
pub fn with_arg(mut config: Value, key: &str, value: &str) -> Value {
    config["profiles"][0]["pluginConfig"][0]["args"][key] = value.into();
    config
}

/// Adds a profile with no plugins of ours.
pub fn with_plain_profile(mut config: Value, name: &str) -> Value {
    config["profiles"].as_array_mut().unwrap().push(json!({"schedulerName": name}));
    config
}

/// A pod with a script for the probe `a`.
pub fn scripted(name: &str, millicores: u32, script: &str) -> Value {
    set(pod(name, millicores), "metadata.annotations.probe/a", script)
}

pub fn on(node: &str, pod: Value) -> Value {
    set(pod, "spec.nodeName", node)
}

pub fn ranked(priority: i32, pod: Value) -> Value {
    set(pod, "spec.priority", priority)
}

/// Nodes `n1`, `n2` and so on, followed by `objects`.
pub fn cluster(nodes: u32, cpus: u32, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    (1..=nodes).map(|number| node(&format!("n{number}"), cpus)).chain(objects).collect()
}

/// The shim's log.
pub struct Log(pub Vec<Value>);

impl Log {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    pub fn of(shim: &Shim) -> Self {
        Self::parse(&shim.log())
    }

    /// Each line that a probe logged: its name, the pod's name and the text.
    pub fn lines(&self) -> impl Iterator<Item = [&str; 3]> {
        self.0.iter().filter(|line| line["target"] == "plugin").filter_map(|line| {
            Some([line["plugin"].as_str()?, line["pod"].as_str()?.strip_prefix("default/")?, line["message"].as_str()?])
        })
    }

    /// The calls for a pod at these hooks, in order, such as `a Reserve n1`.
    pub fn calls(&self, pod: &str, hooks: &str) -> Vec<String> {
        let is_wanted = |text: &str| hooks.split(' ').any(|hook| text.split(' ').next() == Some(hook));
        let lines = self.lines().filter(|[_, name, text]| *name == pod && is_wanted(text));
        lines.map(|[plugin, _, text]| format!("{plugin} {text}")).collect()
    }

    /// What the `say` steps said for a pod.
    pub fn said(&self, pod: &str) -> Vec<&str> {
        self.lines().filter(|[_, name, _]| *name == pod).filter_map(|[.., text]| text.strip_prefix("= ")).collect()
    }

    pub fn count(&self, text: &str) -> usize {
        self.0.iter().filter(|line| line["message"].as_str().unwrap().contains(text)).count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tier {
    Interpreted,
    Compiled,
}

pub struct Simulation {
    pub pods: Vec<Value>,
    pub log: Log,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    In(Tier),
    /// Interpreted, while `aot` compiles.
    Cold,
}

impl Simulation {
    pub fn new(config: &Value, objects: &[Value]) -> Self {
        Self::in_tier(Tier::Compiled, config, objects)
    }

    pub fn in_tier(tier: Tier, config: &Value, objects: &[Value]) -> Self {
        Self::run(Start::In(tier), config, objects, &[])
    }

    pub fn replay(config: &Value, objects: &[Value]) -> Self {
        Self::run(Start::In(Tier::Compiled), config, objects, &["--replay"])
    }

    pub fn with_cold_cache(config: &Value, objects: &[Value]) -> Self {
        Self::run(Start::Cold, config, objects, &[])
    }

    /// To stay interpreted, the shim gets an empty cache and no `aot`.
    fn run(start: Start, config: &Value, objects: &[Value], flags: &[&str]) -> Self {
        let directory = TempDir::new_in(repository("dist")).unwrap();
        let file = |name| directory.path().join(name);
        fs::hard_link(dist("bin/scheduler-shim"), file("scheduler-shim")).unwrap();
        fs::write(file("config.json"), config.to_string()).unwrap();
        fs::write(file("in.json"), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()).unwrap();
        let output = Command::new(file("scheduler-shim"))
            .current_dir(&directory)
            .env("PATH", if start == Start::Cold { dist("bin") } else { "".into() })
            .args("simulate -o json --log-format json --log info --config config.json in.json --cache-dir".split(' '))
            .arg(if start == Start::In(Tier::Compiled) { repository("dist/test-cache") } else { file("cache") })
            .args(flags)
            .output()
            .unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{}: {log}", output.status);
        assert_eq!(log.contains("stays interpreted"), start == Start::In(Tier::Interpreted), "{log}");
        let pods = serde_json::from_slice::<Value>(&output.stdout).unwrap()["pods"].take();
        Self { pods: serde_json::from_value(pods).unwrap(), log: Log::parse(&log) }
    }

    pub fn pod(&self, name: &str) -> &Value {
        self.pods.iter().find(|pod| pod["name"] == name).unwrap()
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> &str {
        self.pod(name)["node"].as_str().unwrap_or_else(|| panic!("not placed: {}", self.pod(name)))
    }

    #[track_caller]
    pub fn message(&self, name: &str) -> &str {
        self.pod(name)["message"].as_str().unwrap_or_else(|| panic!("placed: {}", self.pod(name)))
    }

    /// Checks that the pod is unplaced, with `text` in its message.
    #[track_caller]
    pub fn assert_refused(&self, name: &str, text: &str) {
        assert!(self.message(name).contains(text), "expected {text:?}: {}", self.pod(name));
    }

    #[track_caller]
    pub fn wait(&self, name: &str) -> f64 {
        self.pod(name)["waitSeconds"].as_f64().unwrap_or_else(|| panic!("never placed: {}", self.pod(name)))
    }

    /// The names of all the pods that were preempted, sorted.
    pub fn victims(&self) -> Vec<&str> {
        self.listed_under("victims")
    }

    pub fn released(&self) -> Vec<&str> {
        self.listed_under("released")
    }

    fn listed_under(&self, field: &str) -> Vec<&str> {
        let victims = self.pods.iter().filter_map(|pod| pod[field].as_array()).flatten();
        let mut names = Vec::from_iter(victims.map(|victim| victim.as_str().unwrap().split_once('/').unwrap().1));
        names.sort_unstable();
        names
    }

    /// How many pods whose names start so have a node.
    pub fn placed(&self, prefix: &str) -> usize {
        self.pods
            .iter()
            .filter(|pod| pod["name"].as_str().unwrap().starts_with(prefix) && pod["node"].is_string())
            .count()
    }
}

/// A control plane that serves PodGroups, ElasticQuotas and NodeResourceTopologies.
pub fn plane_with_crds() -> ControlPlane {
    let plane = ControlPlane::start();
    plane.install_crds();
    plane
}

/// `run`, with the shortest backoff.
pub fn start(plane: &ControlPlane, config: &Value) -> Shim {
    Shim::start("run", &plane.file("kubeconfig"), &set(config.clone(), "podMaxBackoffSeconds", 1))
}

/// Deletes a pod as its kubelet would, at once.
pub fn remove(plane: &ControlPlane, name: &str) {
    plane.api.call("DELETE", &format!("/api/v1/namespaces/default/pods/{name}?gracePeriodSeconds=0"), None);
}

pub fn wait_metric(shim: &Shim, name: &str, label: &str, value: u32) {
    wait_until(&format!("{name} {label} to be {value}"), || shim.metric(name, &[label]) == f64::from(value));
}

/// Waits until no pod is assumed and no instance is leased.
pub fn wait_idle(shim: &Shim) {
    wait_metric(shim, "scheduler_cache_size", "assumed_pods", 0);
    wait_metric(shim, "berth_plugin_instances", "leased", 0);
}

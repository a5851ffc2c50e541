//! What the comparisons share: giving both schedulers one cluster, and counting what the probes showed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs;
use std::path::Path;
use std::process::Command;

use berth_tests::{Api, Value, dist, json, run};

use crate::exceptions;

/// With fewer, the probes need not show all that a test expects.
const DEFAULT_PROBES: u64 = 300;

/// How many probes showed each thing.
#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&mut self, what: &str) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    pub fn has(&self, what: &str) -> bool {
        self.0.contains_key(what)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// `compare` takes a cluster's seed and a number of probes, and gives how many of them differ.
/// None may differ, and some probe must show each of `expected`.
pub fn compare_clusters(probes_per_cluster: u64, expected: &[String], compare: impl Fn(u64, u64, &mut Tally) -> u64) {
    let probes = setting("BERTH_PROBES", DEFAULT_PROBES);
    let seed = setting("BERTH_SEED", 1);
    let mut tally = Tally::default();
    let mut differing = 0;
    for round in 0..probes.div_ceil(probes_per_cluster) {
        let count = probes_per_cluster.min(probes - round * probes_per_cluster);
        differing += compare(seed.wrapping_add(round), count, &mut tally);
    }
    for (what, count) in &tally.0 {
        println!("{count:6} {what}");
    }
    assert_eq!(differing, 0, "of {probes} probes, some differ");
    for what in expected {
        assert!(probes < DEFAULT_PROBES || tally.has(what), "no probe showed that {what}");
    }
}

pub fn print_difference(seed: u64, probe: &Path, theirs: &impl Debug, ours: &impl Debug) {
    println!("seed {seed}, {}\n  kube-scheduler: {theirs:?}\n  Berth:          {ours:?}", probe.display());
}

/// Creates the objects with their statuses. A pod that has a grace period is left terminating.
pub fn create(api: &Api, objects: &[Value]) {
    api.create_all(&Vec::from_iter(objects.iter().map(exceptions::spell_out_selectors)));
    for object in objects {
        if object["kind"] != "Node" && !object["status"].is_null() {
            api.patch(object, "/status", &json!({"status": object["status"]}));
        }
        if !object["spec"]["terminationGracePeriodSeconds"].is_null() {
            api.delete(object);
        }
    }
}

fn collections(objects: &[Value]) -> BTreeSet<String> {
    objects.iter().map(|object| Api::path(object).rsplit_once('/').unwrap().0.into()).collect()
}

/// The API server's list of each collection that has one of the objects.
pub fn dump(api: &Api, objects: &[Value]) -> Vec<Value> {
    let mut lists = Vec::from_iter(collections(objects).iter().map(|path| api.call("GET", path, None)));
    for item in lists.iter_mut().flat_map(|list| list["items"].as_array_mut().unwrap()) {
        exceptions::restore_selectors(item);
    }
    lists
}

/// Empties each collection that has one of the objects.
pub fn delete(api: &Api, objects: &[Value]) {
    for object in objects.iter().filter(|object| object["kind"].as_str().unwrap().starts_with("PersistentVolume")) {
        api.patch(object, "", &json!({"metadata": {"finalizers": null}}));
    }
    // A ReplicationController would otherwise wait for the garbage collector.
    let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
    collections(objects).iter().for_each(|path| drop(api.call("DELETE", path, Some(&options))));
}

/// Writes the cluster and the config that [`simulate`] reads.
pub fn write_inputs(directory: &Path, lists: &[Value], profiles: &[Value]) {
    let mut config = berth_tests::config(&[]);
    config["profiles"] = json!(profiles);
    fs::create_dir_all(directory).unwrap();
    fs::write(directory.join("cluster.json"), String::from_iter(lists.iter().map(Value::to_string))).unwrap();
    fs::write(directory.join("config.json"), config.to_string()).unwrap();
}

/// What Berth says of the pod in the file `probe`. Each probe has its own process, so that none sees another.
pub fn simulate(directory: &Path, probe: &Path) -> Value {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(directory).args("simulate --explain -o json --config config.json cluster.json".split(' '));
    let output: Value = serde_json::from_str(&run(command.arg(probe))).unwrap();
    let [pod] = &output["pods"].as_array().unwrap()[..] else { panic!("{output}") };
    pod.clone()
}

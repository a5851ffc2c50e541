//! `VolumeBinding`'s score, which Kubernetes 1.37 turns on, against kube-scheduler 1.34 with its feature gate.

use std::fs;

use berth_tests::objects::{node, pod, set};
use berth_tests::{ControlPlane, Value, json};

use crate::cluster::{self, HOST, ZONE, ZONES, object};
use crate::dice::{Dice, without_nulls};
use crate::harness::{self, Tally};
use crate::stock::Stock;
use crate::volumes;

const PROBES_PER_CLUSTER: u64 = 150;
const PLUGIN: &str = "VolumeBinding";
const GATE: &str = "--feature-gates=StorageCapacityScoring=true";
const POOL: &str = "CSIStorageCapacity";
const CLAIMS: u64 = 12;

/// Each node has one pool: among several, kube-scheduler's choice follows the order of a hash map.
fn node_with_pool(dice: &Dice, name: &str) -> [Value; 2] {
    let node = set(node(name, 8), "metadata.labels", json!({HOST: name, ZONE: dice.pick(&ZONES)}));
    let pool = json!({
        "storageClassName": "tracked",
        "nodeTopology": {"matchLabels": {HOST: name}},
        "capacity": format!("{}Gi", dice.number(3..=40)),
        "maximumVolumeSize": dice.maybe(20, "50Gi"),
    });
    [
        set(node, "status.nodeInfo.kubeletVersion", "v1.37.0"),
        object("storage.k8s.io/v1", POOL, Some("default"), name, pool),
    ]
}

fn claim(dice: &Dice, number: u64) -> Value {
    let spec = json!({
        "storageClassName": dice.pick(&["static", "dynamic", "tracked", "tracked"]),
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": format!("{}Mi", dice.pick(&[1000, 5000, 26_000]) + number)}},
    });
    object("v1", "PersistentVolumeClaim", Some("default"), &format!("new-{number}"), json!({"spec": spec}))
}

fn generate(dice: &Dice) -> Vec<Value> {
    let nodes = Vec::from_iter((0..8).map(|number| format!("node-{number}")));
    let mut objects = volumes::storage(dice, &nodes);
    objects
        .retain(|object| ["StorageClass", "CSIDriver", "PersistentVolume"].iter().any(|kind| object["kind"] == *kind));
    objects.extend(nodes.iter().flat_map(|name| node_with_pool(dice, name)));
    objects.extend((0..CLAIMS).map(|number| claim(dice, number)));
    objects.into_iter().map(without_nulls).collect()
}

fn profiles(dice: &Dice) -> [Value; 2] {
    // PreBind would write the probe's choice of volumes to the cluster.
    let plugins = json!({"preBind": {"disabled": [{"name": "*"}]}});
    let shape = [10, 45, 90].map(|utilization| json!({"utilization": utilization, "score": dice.number(0..=10)}));
    [
        json!({"schedulerName": "default", "plugins": plugins}),
        json!({"schedulerName": "shaped", "plugins": plugins, "pluginConfig": [{"name": PLUGIN, "args": {"shape": shape}}]}),
    ]
}

fn probe(dice: &Dice, name: &str, profile: &Value) -> Value {
    let first = dice.number(0..=CLAIMS - 3);
    let volume =
        |number| json!({"name": format!("v{number}"), "persistentVolumeClaim": {"claimName": format!("new-{number}")}});
    let volumes = Value::from_iter((first..first + dice.number(1..=3)).map(volume));
    set(set(pod(name, 100), "spec.volumes", volumes), "spec.schedulerName", profile["schedulerName"].clone())
}

fn compare(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let dice = Dice::new(seed);
    let mut directory = tempfile::tempdir().unwrap();
    let mut objects = generate(&dice);
    let profiles = profiles(&dice);
    harness::create(&plane.api, &objects);
    harness::write_inputs(directory.path(), &harness::dump(&plane.api, &objects), &profiles);

    let mut stock = Stock::start(plane, &profiles, &[GATE]);
    let mut differing = 0;
    // A cluster has few distinct probes.
    for number in 0..probes.div_ceil(5) {
        let probe = probe(&dice, &format!("probe-{number}"), &dice.pick(&profiles));
        let theirs = stock.judge(&probe).verdict;
        let file = directory.path().join(format!("probe-{number}.json"));
        fs::write(&file, probe.to_string()).unwrap();
        let ours = crate::berth(directory.path(), &file, tally);
        if ours.feasible != theirs.feasible || ours.scores.get(PLUGIN) != theirs.scores.get(PLUGIN) {
            harness::print_difference(seed, &file, &theirs, &ours);
            differing += 1;
        }
        objects.push(probe);
    }
    directory.disable_cleanup(differing > 0);
    harness::delete(&plane.api, &objects);
    differing
}

#[test]
fn generated_volume_claims_get_kube_schedulers_storage_scores() {
    let plane = ControlPlane::start();
    plane.api.create_all(&Vec::from_iter(cluster::fixtures().into_iter().map(without_nulls)));
    let compare = |seed, probes, tally: &mut Tally| compare(&plane, seed, probes, tally);
    harness::compare_clusters(PROBES_PER_CLUSTER, &[format!("{PLUGIN} ranks")], compare);
}

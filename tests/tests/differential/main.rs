//! `simulate` against the real kube-scheduler, on generated clusters: the same feasible nodes, the
//! same score from every plugin, and the same message when no node fits.
//!
//! `BERTH_PROBES` is the number of pods to try, and `BERTH_SEED` the seed of the first cluster; each
//! further cluster takes the next seed. `--nocapture` shows what the probes exercised.

mod claims;
mod cluster;
mod dice;
mod pods;
mod profiles;
mod stock;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use berth_tests::{Api, ControlPlane, Value, dist, json, run};

use self::claims::{ALPHA_GATES, Features, Generator};
use self::dice::{Dice, without_nulls};
use self::profiles::WEIGHTS;
use self::stock::{Stock, Verdict};

const PROBES_PER_CLUSTER: u64 = 100;
/// How often kube-scheduler is asked again, where its answer is partly chance.
const MAX_REPEATS: usize = 50;
const FILTERS: [&str; 11] = [
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
];

/// How many probes showed each thing.
type Tally = BTreeMap<String, u64>;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn generate(dice: &Dice) -> Vec<Value> {
    let nodes = Vec::from_iter((0..dice.number(cluster::MIN_NODES..=20)).map(|number| format!("node-{number}")));
    let mut objects = Vec::from_iter(nodes.iter().map(|name| cluster::node(dice, name)));
    objects.extend(volumes::storage(dice, &nodes));
    objects.extend(cluster::APPS.iter().flat_map(|app| cluster::selecting(dice, cluster::NAMESPACES[0], app)));
    objects.extend(cluster::selecting(dice, cluster::NAMESPACES[1], cluster::APPS[0]));
    for number in 0..nodes.len() as u64 * dice.number(1..=4) {
        let node = if dice.chance(2) { "gone".into() } else { dice.pick(&nodes) };
        objects.push(pods::running(dice, &format!("pod-{number}"), &node));
    }
    objects.into_iter().filter(|object| !object.is_null()).map(without_nulls).collect()
}

fn create(api: &Api, objects: &[Value]) {
    api.create_all(objects);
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

fn delete(api: &Api, objects: &[Value]) {
    for object in objects.iter().filter(|object| object["kind"].as_str().unwrap().starts_with("PersistentVolume")) {
        api.patch(object, "", &json!({"metadata": {"finalizers": null}}));
    }
    // A ReplicationController would otherwise wait for the garbage collector.
    let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
    collections(objects).iter().for_each(|path| drop(api.call("DELETE", path, Some(&options))));
}

/// A process for each probe, so that none sees another.
fn berth(directory: &Path, probe: &str, tally: &mut Tally) -> Verdict {
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(directory).args("simulate --explain -o json --config config.json cluster.json".split(' '));
    let output: Value = serde_json::from_str(&run(command.arg(probe))).unwrap();
    let [pod] = &output["pods"].as_array().unwrap()[..] else { panic!("{output}") };
    let (mut verdict, mut shown) = (Verdict::default(), BTreeSet::new());
    for node in pod["nodes"].as_array().unwrap() {
        let name = node["name"].as_str().unwrap();
        if let Some(plugin) = node["plugin"].as_str() {
            let reason = node["reason"].as_str().unwrap().split([',', '"', '{']).next().unwrap();
            shown.extend([format!("{plugin} rejects"), format!("{plugin} rejects: {reason}")]);
        } else {
            verdict.feasible.insert(name.into());
        }
        for (plugin, score) in node["scores"].as_object().unwrap() {
            let weight = WEIGHTS.iter().find(|(name, _)| name == plugin).map_or(1, |(_, weight)| *weight);
            verdict.scores.entry(plugin.clone()).or_default().insert(name.into(), score.as_i64().unwrap() * weight);
        }
    }
    match verdict.feasible.len() {
        0 => verdict.message = pod["message"].as_str().map(String::from),
        1 => verdict.scores.clear(),
        _ => {}
    }
    let uneven = verdict.scores.iter().filter(|(_, scores)| scores.values().min() != scores.values().max());
    shown.extend(uneven.map(|(plugin, _)| format!("{plugin} ranks")));
    shown.insert(["no node fits", "one node fits", "several nodes fit"][verdict.feasible.len().min(2)].into());
    shown.into_iter().for_each(|what| *tally.entry(what).or_default() += 1);
    verdict
}

/// Gives the number of probes that differ. If there are any, the cluster's files are kept.
fn compare(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let (dice, mut directory) = (Dice::new(seed), tempfile::tempdir().unwrap());
    let (mut objects, profiles) = (generate(&dice), profiles::profiles(&dice));
    create(&plane.api, &objects);
    let paths = collections(&objects).into_iter().chain(collections(&cluster::fixtures()));
    let dump = String::from_iter(paths.map(|path| plane.api.call("GET", &path, None).to_string()));
    let mut config = berth_tests::config(&[]);
    config["profiles"] = json!(profiles);
    fs::write(directory.path().join("cluster.json"), dump).unwrap();
    fs::write(directory.path().join("config.json"), config.to_string()).unwrap();

    let (mut stock, mut differing) = (Stock::start(plane, &profiles, &[]), 0);
    for number in 0..probes {
        let mut probe = without_nulls(pods::pod(&dice, &format!("probe-{number}"), 18));
        probe["spec"]["schedulerName"] = profiles[dice.pick(&[0, 0, 1, 2, 3])]["schedulerName"].clone();
        let ((stored, theirs), file) = (stock.judge(&probe), format!("probe-{number}.json"));
        // A probe as it was written also tests the defaults that `simulate` applies. It would make an
        // ephemeral volume's claim too, which no controller does here.
        let is_as_written = number % 2 == 1 && !probe.to_string().contains("volumeClaimTemplate");
        fs::write(directory.path().join(&file), if is_as_written { &probe } else { &stored }.to_string()).unwrap();
        let mut ours = berth(directory.path(), &file, tally);
        if ours != theirs {
            let mut theirs = theirs;
            ours.scores.retain(|plugin, ours| {
                theirs.scores.get(plugin) != Some(ours) || theirs.scores.remove(plugin).is_none()
            });
            let path = directory.path().join(file);
            println!("seed {seed}, {}\n  kube-scheduler: {theirs:?}\n  Berth:          {ours:?}", path.display());
            differing += 1;
        }
        objects.push(probe);
    }
    directory.disable_cleanup(differing > 0);
    delete(&plane.api, &objects);
    differing
}

#[test]
fn generated_pods_get_kube_schedulers_nodes_scores_and_messages() {
    let (probes, seed) = (setting("BERTH_PROBES", 300), setting("BERTH_SEED", 1));
    let (plane, mut tally, mut differing) = (ControlPlane::start(), Tally::new(), 0);
    plane.api.create_all(&Vec::from_iter(cluster::fixtures().into_iter().map(without_nulls)));
    for round in 0..probes.div_ceil(PROBES_PER_CLUSTER) {
        let count = PROBES_PER_CLUSTER.min(probes - round * PROBES_PER_CLUSTER);
        differing += compare(&plane, seed.wrapping_add(round), count, &mut tally);
    }
    tally.iter().for_each(|(what, count)| println!("{count:6} {what}"));
    assert_eq!(differing, 0, "of {probes} probes, some differ");
    if probes >= 300 {
        let rejecting = FILTERS.map(|plugin| format!("{plugin} rejects"));
        for what in rejecting.into_iter().chain(WEIGHTS.map(|(plugin, _)| format!("{plugin} ranks"))) {
            assert!(tally.contains_key(&what), "no probe showed that {what}");
        }
    }
}

/// A request for all devices fails with an error if it comes to one that breaks a constraint before one that is taken.
/// kube-scheduler lists slices in random order, so it has several answers then, and Berth must give one of them.
fn depends_on_order(verdict: &Verdict) -> bool {
    verdict.message.as_ref().is_some_and(|message| message.contains("a claim constraint would not be satisfied"))
}

/// As [`compare`], for pods with claims.
fn compare_claims(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let features = [Features::Stable, Features::Taints, Features::Partitions][(seed % 3) as usize];
    let generator = Generator { dice: &Dice::new(seed), features };
    let mut directory = tempfile::tempdir().unwrap();
    let mut objects = Vec::from_iter(generator.cluster().into_iter().map(without_nulls));
    create(&plane.api, &objects);
    let dump =
        String::from_iter(collections(&objects).iter().map(|path| plane.api.call("GET", path, None).to_string()));
    fs::write(directory.path().join("cluster.json"), dump).unwrap();
    fs::write(directory.path().join("config.json"), berth_tests::config(&[]).to_string()).unwrap();

    // PreBind would write the probe's allocation to the cluster.
    let profile = json!({"schedulerName": "berth", "plugins": {"preBind": {"disabled": [{"name": "*"}]}}});
    let mut stock = Stock::start(plane, &[profile], if features == Features::Stable { &[] } else { &[ALPHA_GATES] });
    let mut differing = 0;
    for number in 0..probes {
        let name = format!("probe-{number}");
        let probe = Vec::from_iter(generator.probe(&name).into_iter().map(without_nulls));
        let (pod, claims) = probe.split_last().unwrap();
        plane.api.create_all(claims);
        let (_, mut theirs) = stock.judge(pod);
        let file = format!("{name}.json");
        fs::write(directory.path().join(&file), json!(probe).to_string()).unwrap();
        let ours = berth(directory.path(), &file, tally);
        for repeat in 0..MAX_REPEATS {
            if ours.feasible == theirs.feasible || !(depends_on_order(&ours) || depends_on_order(&theirs)) {
                break;
            }
            let mut twin = pod.clone();
            twin["metadata"]["name"] = format!("{name}-again-{repeat}").into();
            (_, theirs) = stock.judge(&twin);
            objects.push(twin);
            *tally.entry("kube-scheduler is asked again".into()).or_default() += 1;
        }
        if ours.feasible != theirs.feasible {
            let path = directory.path().join(file);
            println!("seed {seed}, {}\n  kube-scheduler: {theirs:?}\n  Berth:          {ours:?}", path.display());
            differing += 1;
        }
        objects.extend(probe);
    }
    directory.disable_cleanup(differing > 0);
    delete(&plane.api, &objects);
    differing
}

#[test]
fn generated_claims_get_kube_schedulers_nodes() {
    let probes = setting("BERTH_PROBES", 300);
    let seed = setting("BERTH_SEED", 1);
    let plane = ControlPlane::start_with(&[ALPHA_GATES, "--runtime-config=resource.k8s.io/v1alpha3=true"]);
    let admin_access = json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}});
    plane.api.call("PATCH", "/api/v1/namespaces/default", Some(&admin_access));
    let mut tally = Tally::new();
    let mut differing = 0;
    for round in 0..probes.div_ceil(PROBES_PER_CLUSTER) {
        let count = PROBES_PER_CLUSTER.min(probes - round * PROBES_PER_CLUSTER);
        differing += compare_claims(&plane, seed.wrapping_add(round), count, &mut tally);
    }
    for (what, count) in &tally {
        println!("{count:6} {what}");
    }
    assert_eq!(differing, 0, "of {probes} probes, some differ");
    for what in ["no node fits", "one node fits", "several nodes fit", "DynamicResources rejects"] {
        assert!(probes < 300 || tally.contains_key(what), "no probe showed that {what}");
    }
}

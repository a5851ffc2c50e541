//! `simulate` against the real kube-scheduler, on generated clusters: the same feasible nodes, the
//! same score from every plugin, the same message when no node fits, and the same victims.
//!
//! `BERTH_PROBES` is the number of pods to try, and `BERTH_SEED` the seed of the first cluster; each
//! further cluster takes the next seed. `--nocapture` shows what the probes exercised.

mod claims;
mod cluster;
mod crowded;
mod dice;
mod exceptions;
mod hard_claims;
mod harness;
mod later_releases;
mod pods;
mod preemption;
mod profiles;
mod stock;
mod storage_scores;
mod volumes;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use berth_tests::{ControlPlane, Value, json};

use self::claims::{ALPHA_GATES, Features, Generator, PAIRS, PARTITIONS};
use self::dice::{Dice, without_nulls};
use self::harness::{Tally, create, delete, dump, write_inputs};
use self::later_releases::{EXCEPTIONS, LaterReleases};
use self::profiles::WEIGHTS;
use self::stock::{Judgement, Stock, Verdict};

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

fn berth(directory: &Path, probe: &Path, tally: &mut Tally) -> Verdict {
    let pod = harness::simulate(directory, probe);
    let (mut verdict, mut shown) = (Verdict::default(), BTreeSet::new());
    for node in pod["nodes"].as_array().unwrap() {
        let name = node["name"].as_str().unwrap();
        if let Some(plugin) = node["plugin"].as_str() {
            let reason = node["reason"].as_str().unwrap().split([',', '"', '{', '/']).next().unwrap();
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
    shown.iter().for_each(|what| tally.count(what));
    verdict
}

/// Gives the number of probes that differ. If there are any, the cluster's files are kept.
fn compare(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let (dice, mut directory) = (Dice::new(seed), tempfile::tempdir().unwrap());
    let (mut objects, profiles) = (generate(&dice), profiles::profiles(&dice));
    create(&plane.api, &objects);
    let lists = [dump(&plane.api, &objects), dump(&plane.api, &cluster::fixtures())].concat();
    write_inputs(directory.path(), &lists, &profiles);

    let (mut stock, mut differing) = (Stock::start(plane, &profiles, &[]), 0);
    for number in 0..probes {
        let mut probe = without_nulls(pods::pod(&dice, &format!("probe-{number}"), 18));
        probe["spec"]["schedulerName"] = profiles[dice.pick(&[0, 0, 1, 2, 3])]["schedulerName"].clone();
        let Judgement { stored, verdict: theirs, .. } = stock.judge(&probe);
        let file = directory.path().join(format!("probe-{number}.json"));
        // A probe as it was written also tests the defaults that `simulate` applies. It would make an
        // ephemeral volume's claim too, which no controller does here.
        let is_as_written = number % 2 == 1 && !probe.to_string().contains("volumeClaimTemplate");
        fs::write(&file, if is_as_written { &probe } else { &stored }.to_string()).unwrap();
        let mut ours = berth(directory.path(), &file, tally);
        if ours != theirs {
            let mut theirs = theirs;
            ours.scores.retain(|plugin, ours| {
                theirs.scores.get(plugin) != Some(ours) || theirs.scores.remove(plugin).is_none()
            });
            harness::print_difference(seed, &file, &theirs, &ours);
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
    let plane = ControlPlane::start();
    plane.api.create_all(&Vec::from_iter(cluster::fixtures().into_iter().map(without_nulls)));
    let rejecting = FILTERS.map(|plugin| format!("{plugin} rejects"));
    let ranking = WEIGHTS.map(|(plugin, _)| format!("{plugin} ranks"));
    let expected = [&rejecting[..], &ranking].concat();
    harness::compare_clusters(PROBES_PER_CLUSTER, &expected, |seed, probes, tally| {
        compare(&plane, seed, probes, tally)
    });
}

/// A request for all devices fails with an error if it comes to one that breaks a constraint before one that is taken.
/// kube-scheduler lists slices in random order, so it has several answers then, and Berth must give one of them.
fn depends_on_order(verdict: &Verdict) -> bool {
    verdict.message.as_ref().is_some_and(|message| message.contains("a claim constraint would not be satisfied"))
}

/// As [`compare`], for pods with claims. Only the feasible nodes are compared. Scores would differ for a claim with
/// `firstAvailable`, which Berth scores as kube-scheduler does from 1.35 on, and 1.34 does not.
fn compare_claims(plane: &ControlPlane, seed: u64, probes: u64, tally: &mut Tally) -> u64 {
    let features = [Features::Stable, Features::Taints, Features::Partitions][(seed % 3) as usize];
    let generator = Generator { dice: &Dice::new(seed), features };
    let mut directory = tempfile::tempdir().unwrap();
    let mut objects = Vec::from_iter(generator.cluster().into_iter().map(without_nulls));
    let later = LaterReleases::withhold_from(&mut objects, tally);
    create(&plane.api, &objects);
    let lists = [dump(&plane.api, &objects), later.withheld.clone()].concat();
    write_inputs(directory.path(), &lists, &[json!({"schedulerName": "berth"})]);

    // PreBind would write the probe's allocation to the cluster.
    let mut profile = json!({"schedulerName": "berth", "plugins": {"preBind": {"disabled": [{"name": "*"}]}}});
    // However busy the machine, kube-scheduler searches to the end.
    profile["pluginConfig"] = json!([{"name": "DynamicResources", "args": {"filterTimeout": "0s"}}]);
    let mut stock = Stock::start(plane, &[profile], if features == Features::Stable { &[] } else { &[ALPHA_GATES] });
    let mut differing = 0;
    for number in 0..probes {
        let name = format!("probe-{number}");
        let probe = Vec::from_iter(generator.probe(&name, tally).into_iter().map(without_nulls));
        let restated = later.restate(&probe, tally);
        let (pod, claims) = restated.split_last().unwrap();
        plane.api.create_all(claims);
        let mut theirs = stock.judge(pod).verdict;
        let file = directory.path().join(format!("{name}.json"));
        fs::write(&file, json!(probe).to_string()).unwrap();
        let ours = berth(directory.path(), &file, tally);
        for repeat in 0..MAX_REPEATS {
            if ours.feasible == theirs.feasible || !(depends_on_order(&ours) || depends_on_order(&theirs)) {
                break;
            }
            let mut twin = pod.clone();
            twin["metadata"]["name"] = format!("{name}-again-{repeat}").into();
            theirs = stock.judge(&twin).verdict;
            objects.push(twin);
            tally.count("kube-scheduler is asked again");
        }
        if ours.feasible != theirs.feasible {
            harness::print_difference(seed, &file, &theirs, &ours);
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
    let plane = ControlPlane::start_with(&[ALPHA_GATES, "--runtime-config=resource.k8s.io/v1alpha3=true"]);
    let admin_access = json!({"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}});
    plane.api.call("PATCH", "/api/v1/namespaces/default", Some(&admin_access));
    let expected =
        ["no node fits", "one node fits", "several nodes fit", "DynamicResources rejects", PAIRS, PARTITIONS];
    let expected = Vec::from_iter(expected.into_iter().chain(EXCEPTIONS).map(String::from));
    let compare = |seed, probes, tally: &mut Tally| compare_claims(&plane, seed, probes, tally);
    harness::compare_clusters(PROBES_PER_CLUSTER, &expected, compare);
}

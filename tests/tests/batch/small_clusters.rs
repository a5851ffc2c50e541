//! One pending pod or gang in a small, busy cluster: what `simulate` does, against all that could be done.

use std::fs;
use std::process::Command;

use berth_tests::{Value, devices, dist, json, repository, run};
use fastrand::Rng;
use tempfile::TempDir;

use crate::manifests::{self, node_name, number_in};
use crate::model::rules::{self, Verdict};
use crate::model::*;

/// Places the workload at random, if that comes out within the rules.
fn with_resident(rng: &mut Rng, before: &Cluster) -> Option<Cluster> {
    let mut cluster = before.clone();
    let workload = cluster.workloads.len();
    cluster.workloads.push(generate::workload(rng, before));
    for rank in 0..cluster.workloads[workload].cpus.len() {
        let pod = generate::pod(cluster.pods.len(), workload, rank, &cluster);
        let choices =
            (0..cluster.nodes.len()).flat_map(|node| cluster.options(&pod, node).into_iter().map(move |it| (node, it)));
        let allowed = choices.filter(|(node, holds)| rules::check_placement(&pod, *node, *holds, &cluster).is_ok());
        let (node, holds) = rng.choice(Vec::from_iter(allowed))?;
        let is_young = cluster.has_tree() && rng.u8(..8) == 0;
        cluster.pods.push(Pod { node: Some(node), holds, is_young, ..pod });
    }
    Some(cluster)
}

fn generate(rng: &mut Rng, empty: generate::Start) -> (Cluster, Applicant) {
    let mut cluster = empty(rng);
    for _ in 0..rng.usize(4..30) {
        cluster = with_resident(rng, &cluster).unwrap_or(cluster);
    }
    let mut workload = generate::workload(rng, &cluster);
    // A spare member would be a second decision.
    workload.min = workload.cpus.len();
    let position = cluster.workloads.len();
    cluster.workloads.push(workload);
    for rank in 0..cluster.workloads[position].min {
        cluster.pods.push(generate::pod(cluster.pods.len(), position, rank, &cluster));
    }
    let applicant = Applicant::of(cluster.pods.last().unwrap(), &cluster);
    (cluster, applicant)
}

/// The status of a placed pod's claim. The pods before it have the node's first devices.
fn allocation_of(pod: &Pod, node: usize, cluster: &Cluster) -> Value {
    let class = resources_in(pod.holds).last().unwrap();
    let first = total(cluster.placed().filter(|other| other.node == pod.node && other.id < pod.id))[class];
    let request =
        if cluster.workload_of(pod).wishes.len() > 1 { format!("gpu/{}", RESOURCES[class]) } else { "gpu".into() };
    let result = |number| {
        let device = manifests::device_name(class, number);
        json!({"request": request, "driver": devices::DRIVER, "pool": node_name(node), "device": device})
    };
    let name = manifests::pod_name(pod.id);
    let mut status = devices::allocated(&node_name(node), "");
    status["allocation"]["devices"]["results"] = (first..first + pod.holds[class]).map(result).collect();
    status["reservedFor"] = json!([{"resource": "pods", "name": name, "uid": name}]);
    status
}

fn list_of(cluster: &Cluster) -> Value {
    let mut objects = manifests::infrastructure(cluster);
    let gangs = cluster.workloads.iter().enumerate().filter(|(_, workload)| workload.is_gang());
    objects.extend(gangs.map(|(position, gang)| manifests::pod_group(position, gang)));
    for pod in &cluster.pods {
        let mut claim = manifests::claim(pod, cluster);
        if let Some((claim, node)) = claim.as_mut().zip(pod.node) {
            claim["status"] = allocation_of(pod, node, cluster);
        }
        objects.extend(claim);
        objects.push(manifests::pod(pod, cluster));
    }
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

#[derive(Debug)]
struct Decision {
    /// With their nodes, and what they hold there.
    placed: Vec<Pod>,
    victims: Vec<usize>,
    messages: Vec<String>,
}

fn decide(cluster: &Cluster, directory: &TempDir) -> Decision {
    fs::write(directory.path().join("in.json"), list_of(cluster).to_string()).unwrap();
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(directory).args("simulate -o json --config config.json in.json --cache-dir".split(' '));
    let answer: Value = serde_json::from_str(&run(command.arg(repository("dist/test-cache")))).unwrap();

    let mut decision = Decision { placed: Vec::new(), victims: Vec::new(), messages: Vec::new() };
    for outcome in answer["pods"].as_array().unwrap() {
        let items = |field: &str| outcome[field].as_array().into_iter().flatten();
        decision.victims.extend(items("victims").map(|it| number_in(it.as_str().unwrap().split_once('/').unwrap().1)));
        decision.messages.extend(outcome["message"].as_str().map(String::from));
        let mut pod = cluster.pod(number_in(outcome["name"].as_str().unwrap())).clone();
        pod.node = outcome["node"].as_str().map(number_in);
        for device in items("devices") {
            pod.holds[manifests::class_of_device(device["device"].as_str().unwrap())] += 1;
        }
        decision.placed.extend(pod.node.is_some().then_some(pod));
    }
    decision
}

fn check_placed(decision: &Decision, applicant: &Applicant, before: &Cluster) -> Verdict {
    if decision.placed.len() < applicant.needed {
        return Err("the gang is placed in part, or has evicted for nothing".into());
    }
    let mut cluster = before.without(&decision.victims);
    for pod in &decision.placed {
        rules::check_placement(pod, pod.node.unwrap(), pod.holds, &cluster)?;
        cluster = cluster.with_placed(pod.id, pod.node.unwrap(), pod.holds);
    }
    let workload = &before.workloads[applicant.workload];
    let debtor = debtor_in_idle_room(applicant, &before.without(&decision.victims));
    rules::check_victims(workload, debtor, &decision.victims, before)?;
    rules::check_none_in_vain(applicant, &decision.victims, before)
}

#[derive(Debug, Default)]
struct Counts {
    clusters: usize,
    evicting: usize,
    reclaiming: usize,
    gangs_placed: usize,
    gangs_missed: usize,
    pods_placed: usize,
    pods_missed: usize,
}

fn judge(decision: &Decision, applicant: &Applicant, cluster: &Cluster, counts: &mut Counts) -> Verdict {
    let workload = &cluster.workloads[applicant.workload];
    counts.clusters += 1;
    if !decision.placed.is_empty() || !decision.victims.is_empty() {
        let is_reclaimed = |victim: &usize| cluster.workload_of(cluster.pod(*victim)).priority >= workload.priority;
        counts.evicting += usize::from(!decision.victims.is_empty());
        counts.reclaiming += usize::from(decision.victims.iter().any(is_reclaimed));
        *(if workload.is_gang() { &mut counts.gangs_placed } else { &mut counts.pods_placed }) += 1;
        return check_placed(decision, applicant, cluster);
    }
    if can_be_placed(applicant, Means::Guarantee, cluster) {
        return Err("the guarantee is broken".into());
    }
    if can_be_placed(applicant, Means::Priority, cluster) {
        *(if workload.is_gang() { &mut counts.gangs_missed } else { &mut counts.pods_missed }) += 1;
    }
    Ok(())
}

#[test]
fn no_guarantee_is_broken_no_max_passed_and_no_eviction_in_vain() {
    let seeds = crate::seeds("BERTH_CLUSTERS", 300, &[700_417]);
    let counts = check("cluster", &crate::all_plugins(), generate::empty_cluster, seeds);
    assert!(counts.gangs_missed * 99 <= counts.gangs_placed, "{counts:?}");
}

#[test]
fn nor_in_a_tree_with_protected_and_young_pods() {
    let seeds = crate::seeds("BERTH_CLUSTERS", 200, &[]);
    let counts = check("tree", &crate::all_plugins_for_trees(), generate::empty_tree, seeds);
    // The search misses a gang in about a hundred: one that must preempt, and mix alternatives to stay within a `max`.
    assert!(counts.gangs_missed <= counts.gangs_placed.div_ceil(99), "{counts:?}");
}

fn check(name: &str, config: &Value, empty: generate::Start, seeds: Vec<u64>) -> Counts {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
    let mut counts = Counts::default();
    let mut faults = Vec::new();
    for seed in seeds {
        let (cluster, applicant) = generate(&mut Rng::with_seed(seed), empty);
        let decision = decide(&cluster, &directory);
        let report = |finding: &str| {
            let all = format!("{finding}\n{decision:?}\n{}\n{}", cluster.describe(), list_of(&cluster));
            crate::report(&format!("{name}-{seed}"), &all)
        };
        let missed = counts.gangs_missed + counts.pods_missed;
        if let Err(fault) = judge(&decision, &applicant, &cluster, &mut counts) {
            faults.push(report(&fault));
        } else if counts.gangs_missed + counts.pods_missed > missed {
            println!("{}", report("priority could have made room"));
        }
    }
    println!("{counts:?}");
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(counts.pods_missed * 99 <= counts.pods_placed, "{counts:?}");
    assert!(
        counts.reclaiming * 100 > counts.clusters && counts.evicting * 10 > counts.clusters,
        "too easy: {counts:?}"
    );
    counts
}

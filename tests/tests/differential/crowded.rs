//! Random clusters with little room, and probes that may preempt there.

use berth_tests::objects::priority_class;
use berth_tests::{Value, json};

use crate::cluster::{self, APPS, HOST, NAMESPACES, ZONE, object};
use crate::dice::{Dice, without_nulls};
use crate::{exceptions, pods};

/// Only a victim of the lowest priority adds nothing to kube-scheduler's sum, which lets the number of victims decide.
const PRIORITIES: [i32; 6] = [i32::MIN, -10, 0, 7, 100, 1000];
const NEVER_PREEMPTS: &str = "patient";
const PORTS: [u64; 2] = [80, 443];

fn class_name(priority: i32) -> String {
    format!("priority{priority}")
}

/// What every crowded cluster shares.
pub fn fixtures() -> Vec<Value> {
    let mut objects = cluster::fixtures();
    objects.extend(PRIORITIES.map(|priority| priority_class(&class_name(priority), priority)));
    let mut patient = priority_class(NEVER_PREEMPTS, 1000);
    patient["preemptionPolicy"] = "Never".into();
    objects.push(patient);
    objects.into_iter().map(without_nulls).collect()
}

pub fn cluster(dice: &Dice) -> Vec<Value> {
    let mut nodes = Vec::new();
    let mut pods = Vec::new();
    for number in 0..dice.number(cluster::MIN_NODES..=8) {
        let name = format!("node-{number}");
        nodes.push(node(dice, &name));
        pods.extend(pods_on(dice, &name));
    }
    set_start_times(dice, &mut pods);
    let budgets = (0..dice.number(2..=5)).map(|number| budget(dice, &format!("budget-{number}"), &pods)).collect();
    [nodes, pods, budgets].concat().into_iter().map(without_nulls).collect()
}

fn node(dice: &Dice, name: &str) -> Value {
    let mut node = cluster::node(dice, name);
    let (cpus, memory, pods) = (dice.pick(&["3", "4", "6"]), dice.pick(&["8Gi", "16Gi"]), dice.pick(&["6", "110"]));
    for field in ["capacity", "allocatable"] {
        let room = &mut node["status"][field];
        room["cpu"] = cpus.into();
        room["memory"] = memory.into();
        room["pods"] = pods.into();
    }
    node
}

/// No two of a node's pods hold one port: kube-scheduler would free the port when either left, and Berth does not.
fn pods_on(dice: &Dice, node: &str) -> Vec<Value> {
    let mut pods = Vec::new();
    for number in 0..dice.number(4..=8) {
        let mut pod = pods::running(dice, &format!("{node}-pod-{number}"), node);
        pod["spec"]["priorityClassName"] = class_name(dice.pick(&[i32::MIN, i32::MIN, -10, 0, 0, 0, 7, 100])).into();
        pod["spec"]["volumes"] = Value::Null;
        exceptions::label(&mut pod);
        set_port(&mut pod, PORTS.get(number as usize).copied().filter(|_| dice.chance(90)));
        pods.push(pod);
    }
    pods
}

/// Replaces the pod's host ports.
fn set_port(pod: &mut Value, port: Option<u64>) {
    for container in pod["spec"]["initContainers"].as_array_mut().unwrap() {
        container["ports"] = Value::Null;
    }
    pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": port}]);
}

/// Every pod gets another time, except that one pod of each priority may not have started.
fn set_start_times(dice: &Dice, pods: &mut [Value]) {
    let mut unstarted_classes = Vec::new();
    for (number, pod) in pods.iter_mut().enumerate() {
        let class = pod["spec"]["priorityClassName"].clone();
        if dice.chance(15) && !unstarted_classes.contains(&class) {
            unstarted_classes.push(class);
        } else {
            let second = 1_700_000_000 + dice.number(0..=999) as i64 * 1000 + number as i64;
            pod["status"]["startTime"] = jiff::Timestamp::from_second(second).unwrap().to_string().into();
        }
    }
}

fn budget(dice: &Dice, name: &str, pods: &[Value]) -> Value {
    let disrupted = dice.some(15, pods).into_iter().map(|pod| pod["metadata"]["name"].as_str().unwrap());
    let disrupted = Value::from_iter(disrupted.map(|name| (name, "2024-01-01T00:00:00Z")));
    let rest = json!({
        "spec": {"minAvailable": 1, "selector": pods::selector(dice, dice.pick(&APPS))},
        "status": {"disruptionsAllowed": dice.pick(&[0, 0, 1, 2]), "disruptedPods": dice.maybe(40, disrupted)},
    });
    object("policy/v1", "PodDisruptionBudget", Some(NAMESPACES[dice.pick(&[0, 0, 0, 1])]), name, rest)
}

/// A pod that is likely to fit nowhere, for one or more reasons that evictions can remove.
pub fn probe(dice: &Dice, name: &str) -> Value {
    let mut pod = pods::pod(dice, name, 30);
    set_port(&mut pod, dice.chance(35).then(|| dice.pick(&PORTS)));
    let app = pod["metadata"]["labels"]["app"].clone();
    let spec = &mut pod["spec"];
    spec["schedulerName"] = "berth".into();
    spec["volumes"] = Value::Null;
    spec["priorityClassName"] =
        if dice.chance(3) { NEVER_PREEMPTS.into() } else { class_name(dice.pick(&[0, 7, 100, 1000, 1000])).into() };
    if dice.chance(60) {
        spec["resources"] = Value::Null;
        spec["containers"][0]["resources"] = json!({"requests": {"cpu": dice.pick(&["1500m", "2", "3"])}});
    }
    if dice.chance(30) && !app.is_null() {
        spec["topologySpreadConstraints"] = json!([{
            "topologyKey": dice.pick(&[HOST, ZONE]),
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": 1,
            "labelSelector": {"matchLabels": {"app": app}},
        }]);
    }
    without_nulls(pod)
}

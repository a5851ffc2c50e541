//! Gangs, racks and teams.

use berth_tests::objects::{node, pod};
use berth_tests::{Value, config, json};

use crate::support::*;

pub const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
pub const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";

fn gang_args() -> Value {
    json!({"guestConfig": {"topologyLevels": ["block", "rack"]}, "timeout": "60s"})
}

pub fn gang_config() -> Value {
    config(&[("gang", &GANG, gang_args())])
}

pub fn quota_config() -> Value {
    config(&[
        ("gang", &GANG, gang_args()),
        ("quota", &QUOTA, json!({"grants": ["EvictAnyPriority"], "timeout": "60s"})),
    ])
}

pub fn group(name: &str, least: usize) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": name, "namespace": "default"}, "spec": {"minMember": least},
    })
}

/// `NAME-0` and so on, with so many CPUs each.
pub fn members(name: &str, cpus: &[u32]) -> Vec<Value> {
    let labels = json!({"scheduling.x-k8s.io/pod-group": name});
    let member = |(at, cpus)| set(pod(&format!("{name}-{at}"), cpus * 1000), "metadata.labels", labels.clone());
    cpus.iter().enumerate().map(member).collect()
}

/// A PodGroup that needs all its members, and those.
pub fn gang(name: &str, cpus: &[u32]) -> Vec<Value> {
    [vec![group(name, cpus.len())], members(name, cpus)].concat()
}

/// Edits the pods among `objects`.
pub fn each_pod(objects: Vec<Value>, edit: impl Fn(Value) -> Value) -> Vec<Value> {
    objects.into_iter().map(|object| if object["kind"] == "Pod" { edit(object) } else { object }).collect()
}

pub fn in_one_rack(annotation: &str, gang: Vec<Value>) -> Vec<Value> {
    each_pod(gang, |pod| set(pod, "metadata.annotations", json!({annotation: "rack"})))
}

pub fn urgent(objects: Vec<Value>) -> Vec<Value> {
    each_pod(objects, |pod| ranked(10, pod))
}

/// Nodes `NAME1` and so on. The rack's first letter is its block.
pub fn rack(name: &str, nodes: u32, cpus: u32) -> Vec<Value> {
    let labelled = |number| set(node(&format!("{name}{number}"), cpus), "metadata.labels.rack", name);
    (1..=nodes).map(|number| set(labelled(number), "metadata.labels.block", &name[..1])).collect()
}

/// The rack of each placed member, sorted.
pub fn racks_of(run: &Simulation, gang: &str) -> Vec<String> {
    let members = run.pods.iter().filter(|pod| pod["name"].as_str().unwrap().starts_with(gang));
    let nodes = members.filter_map(|pod| pod["node"].as_str());
    let mut racks = Vec::from_iter(nodes.map(|node| node.trim_end_matches(char::is_numeric).to_owned()));
    racks.sort();
    racks
}

pub fn quota(team: &str, min: u32, max: u32) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota",
        "metadata": {"name": "share", "namespace": team},
        "spec": {"min": {"cpu": min.to_string()}, "max": {"cpu": max.to_string()}},
    })
}

pub fn of_team(team: &str, objects: Vec<Value>) -> Vec<Value> {
    objects.into_iter().map(|object| set(object, "metadata.namespace", team)).collect()
}

/// `TEAM-0` and so on, with one CPU each.
pub fn team_pods(team: &str, count: usize) -> Vec<Value> {
    of_team(team, (0..count).map(|at| pod(&format!("{team}-{at}"), 1000)).collect())
}

/// Binds the pods to `n1`, `n2` and so on, so many to each.
pub fn running(per_node: usize, pods: Vec<Value>) -> Vec<Value> {
    pods.into_iter().enumerate().map(|(at, pod)| on(&format!("n{}", at / per_node + 1), pod)).collect()
}

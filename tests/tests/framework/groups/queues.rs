//! Teams in a tree of Queues.

use berth_tests::objects::{namespace_in_queue, queue};
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

/// On nodes of four CPUs.
fn simulate(nodes: u32, objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&quota_config(), &cluster(nodes, 4, objects.concat()))
}

/// A Queue that deserves so many CPUs, and a namespace of the same name in it. `spec` adds fields.
fn team(name: &str, deserved: u32, spec: Value) -> Vec<Value> {
    vec![queue(name, set(spec, "deserved.cpu", deserved)), namespace_in_queue(name, name)]
}

/// `vision` and `speech` deserve 4 CPUs each of the 8 of `research`, and `ads` deserves 8.
fn departments(research: Value) -> Vec<Value> {
    let child = json!({"parent": "research"});
    [
        team("research", 8, research),
        team("vision", 4, child.clone()),
        team("speech", 4, child),
        team("ads", 8, json!({})),
    ]
    .concat()
}

fn annotated(key: &str, value: &str, pods: Vec<Value>) -> Vec<Value> {
    each_pod(pods, |pod| set(pod, "metadata.annotations", json!({key: value})))
}

fn protected(pods: Vec<Value>) -> Vec<Value> {
    annotated("volcano.sh/preemptable", "false", pods)
}

fn victims_of(run: &Simulation, team: &str) -> usize {
    run.victims().iter().filter(|name| name.starts_with(team)).count()
}

#[test]
fn namespaces_share_their_queues_capability_and_children_their_parents() {
    let shared = [team("x", 0, json!({"capability": {"cpu": 6}})), vec![namespace_in_queue("y", "x")]].concat();
    assert_eq!(simulate(4, &[shared, team_pods("x", 4), team_pods("y", 4)]).placed(""), 6);

    let run =
        simulate(4, &[departments(json!({"capability": {"cpu": 10}})), team_pods("vision", 8), team_pods("speech", 8)]);
    assert_eq!([run.placed("vision"), run.placed("speech")], [5, 5]);
    run.assert_refused("speech-7", "Queue research has no room for 1 more cpu: 10 is used, and max is 10");
}

#[test]
fn idle_room_goes_to_a_sibling_first_and_comes_back_from_it() {
    let run = simulate(4, &[departments(json!({})), running(4, team_pods("ads", 16)), team_pods("vision", 12)]);
    assert_eq!([run.placed("vision"), victims_of(&run, "ads")], [8, 8]);

    let residents = running(4, [team_pods("ads", 8), team_pods("vision", 8)].concat());
    let run = simulate(4, &[departments(json!({})), residents, team_pods("speech", 6)]);
    assert_eq!([run.placed("speech"), victims_of(&run, "vision"), victims_of(&run, "ads")], [4, 4, 0]);
}

#[test]
fn a_team_takes_its_share_back_from_a_sibling_that_fills_their_parents_capability() {
    let full = departments(json!({"capability": {"cpu": 8}}));
    let run = simulate(4, &[full, running(4, team_pods("vision", 8)), team_pods("speech", 6)]);
    assert_eq!([run.placed("speech"), victims_of(&run, "vision")], [4, 4]);
}

#[test]
fn a_guarantee_stays_idle_and_weight_divides_the_rest() {
    let reserved = team("a", 0, json!({"guarantee": {"resource": {"cpu": 4}}}));
    let run = simulate(4, &[reserved, team("b", 0, json!({})), team_pods("b", 16)]);
    assert_eq!(run.placed("b"), 12);
    run.assert_refused("b-15", "max is 12, since the rest is guaranteed to other queues");

    let run = simulate(
        4,
        &[team("a", 0, json!({"weight": 3})), team("b", 0, json!({})), team_pods("b", 16), team_pods("a", 16)],
    );
    assert_eq!([run.placed("a"), run.placed("b")], [12, 4]);
}

#[test]
fn a_protected_pod_takes_nothing_if_its_team_is_promised_none_of_it() {
    let gpu_team = team("a", 0, json!({"deserved": {"nvidia.com/gpu": 8}}));
    simulate(1, &[gpu_team, protected(team_pods("a", 1))]).assert_refused("a-0", "such pods cannot borrow");
}

#[test]
fn nothing_is_reclaimed_from_a_queue_or_a_pod_that_forbids_it_or_before_the_least_running_time() {
    let taken = |config: &Value, spec: Value, pods: Vec<Value>| {
        let objects = [team("a", 0, spec), team("b", 4, json!({})), running(4, pods), team_pods("b", 2)].concat();
        Simulation::new(config, &cluster(1, 4, objects)).victims().len()
    };
    let mut patient = quota_config();
    patient["profiles"][0]["pluginConfig"][1]["args"]["guestConfig"] = json!({"minRuntimeSeconds": 600});
    let young = each_pod(team_pods("a", 4), |pod| set(pod, "status.startTime", "2100-01-01T00:00:00Z"));
    assert_eq!(taken(&patient, json!({}), team_pods("a", 4)), 2);
    assert_eq!(taken(&patient, json!({}), young), 0);
    assert_eq!(taken(&quota_config(), json!({"reclaimable": false}), team_pods("a", 4)), 0);
    assert_eq!(taken(&quota_config(), json!({}), protected(team_pods("a", 4))), 0);
}

#[test]
fn a_pod_that_may_not_be_evicted_cannot_borrow() {
    let run = simulate(4, &[team("a", 3, json!({})), protected(team_pods("a", 5))]);
    assert_eq!(run.placed("a"), 3);
    run.assert_refused("a-4", "such pods cannot borrow, they use 3, and min is 3");
}

#[test]
fn a_namespaces_queue_overrides_what_its_pods_ask_for() {
    let teams =
        [team("small", 0, json!({"capability": {"cpu": 1}})), team("large", 0, json!({"capability": {"cpu": 3}}))];
    let asking = |namespace| annotated("scheduling.volcano.sh/queue-name", "large", team_pods(namespace, 4));
    let run = simulate(4, &[teams.concat(), asking("small"), asking("free")]);
    assert_eq!([run.placed("small"), run.placed("free")], [1, 3]);
}

#[test]
fn a_broken_part_of_the_tree_holds_up_only_its_own_queues() {
    let below = |parent: &str| json!({"parent": parent});
    let broken = [
        team("egg", 0, below("hen")),
        team("hen", 0, below("egg")),
        team("orphan", 0, below("gone")),
        team("poor", 2, json!({})),
        team("greedy", 3, below("poor")),
        team("fussy", 0, json!({"affinity": {"nodeGroupAffinity": {}}})),
        vec![namespace_in_queue("lost", "nowhere")],
        team("sound", 1, json!({})),
    ];
    let reasons = [
        ("egg", "Queue egg has a cycle of parents above it: egg, hen, egg"),
        ("orphan", "Queue orphan is below the Queue gone, which does not exist"),
        ("poor", "Queue poor has child queues"),
        ("greedy", "the children of Queue poor are promised 3 cpu, and it has only 2"),
        ("fussy", "Berth does not support spec.affinity"),
        ("lost", "Queue nowhere not found"),
    ];
    let pods = reasons.iter().flat_map(|(team, _)| team_pods(team, 1)).collect();
    let run = simulate(4, &[broken.concat(), pods, team_pods("sound", 2)]);
    assert_eq!([run.placed(""), run.placed("sound")], [2, 2]);
    for (team, reason) in reasons {
        run.assert_refused(&format!("{team}-0"), reason);
    }
}

#[test]
fn koordinators_elastic_quota_counts_and_its_tree_is_refused_by_name() {
    let older = |team| set(quota(team, 1, 2), "apiVersion", "scheduling.sigs.k8s.io/v1alpha1");
    let child = set(older("b"), "metadata.labels", json!({"quota.scheduling.koordinator.sh/parent": "all"}));
    let run = simulate(1, &[vec![older("a"), child], team_pods("a", 3), team_pods("b", 1)]);
    assert_eq!(run.placed("a"), 2);
    run.assert_refused("b-0", "does not support quota.scheduling.koordinator.sh/parent");
}

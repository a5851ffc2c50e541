//! What the owners of pods and nodes are told, and that it is true.

use std::path::Path;

use berth_tests::objects::priority_class;
use berth_tests::{Value, json, run, wait_for};

use crate::pool::{Pool, side_by_side};
use crate::proxy::{ALWAYS, BINDS, Fault, Proxy};
use crate::{config, config_with, wait_cached};

#[test]
fn events_conditions_and_labels_say_what_happened() {
    side_by_side(&[
        ("evicted", a_victim_is_reported_only_once_it_is_evicted),
        ("generation", conditions_name_the_generation_that_they_are_about),
        ("labels", the_labels_of_a_failed_binding_are_taken_back),
        ("gated", a_pod_that_a_plugin_holds_back_has_an_event),
        ("many-labels", a_pod_with_very_many_labels_is_counted),
        ("unreadable", objects_that_cannot_be_read_are_neither_lost_nor_silent),
    ]);
}

fn probe(script: &str) -> Value {
    config_with("probe", json!({"guestConfig": {"name": "probe", "script": script}, "timeout": "60s"}))
}

/// The events that `kubectl describe` shows, once there are any.
fn described_events(pool: &Pool, object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|field| field.as_str().unwrap());
    wait_for(&format!("an event about {name}"), || {
        let description = run(pool.plane.kubectl().args(["describe", kind, name]));
        let (_, events) = description.split_once("\nEvents:\n")?;
        Some(events.to_owned())
    })
}

/// A victim that fills the pool's node, and a pod that preempts it. Each is at its second generation.
fn create_rivals(pool: &Pool) -> [Value; 2] {
    let api = &pool.plane.api;
    api.create_all(&[pool.node(1), priority_class(pool.name, 10)]);
    let mut victim = pool.pod("victim", 1000);
    victim["spec"]["nodeName"] = pool.name.into();
    let mut preemptor = pool.pod("preemptor", 1000);
    preemptor["spec"]["priorityClassName"] = pool.name.into();
    [victim, preemptor].map(|pod| api.patch(&api.create(&pod), "", &json!({"spec": {"activeDeadlineSeconds": 9000}})))
}

fn a_victim_is_reported_only_once_it_is_evicted(pool: &Pool) {
    let api = &pool.plane.api;
    let [victim, preemptor] = create_rivals(pool);
    let proxy = Proxy::start(pool.plane);
    proxy.inject("DELETE", Fault::Refuse(403), ALWAYS);
    let shim = pool.start(&proxy.kubeconfig, config());
    wait_for("the eviction to fail", || shim.log().find("a victim could not be evicted"));
    // Events are written in order.
    api.wait_event(&api.create(&pool.pod("later", 0)), "Scheduled");
    assert_eq!(api.events(&victim), [Value::Null; 0]);

    proxy.lift("DELETE");
    api.wait_bound(&preemptor);
    let note = format!("Preempted by pod {} on node {}", preemptor["metadata"]["uid"].as_str().unwrap(), pool.name);
    assert_eq!(api.wait_event(&victim, "Preempted")["message"], note);
}

fn conditions_name_the_generation_that_they_are_about(pool: &Pool) {
    let api = &pool.plane.api;
    let [victim, preemptor] = create_rivals(pool);
    let proxy = Proxy::start(pool.plane);
    proxy.inject("DELETE", Fault::Hold, ALWAYS);
    let _shim = pool.start(&proxy.kubeconfig, config());
    proxy.wait_held(1);
    assert_eq!(api.wait_unschedulable(&preemptor, "Insufficient cpu")["observedGeneration"], 2);
    let conditions = api.get(&victim)["status"]["conditions"].take();
    let disruption = conditions.as_array().unwrap().iter().find(|condition| condition["type"] == "DisruptionTarget");
    assert_eq!(disruption.unwrap()["observedGeneration"], 2);
}

fn the_labels_of_a_failed_binding_are_taken_back(pool: &Pool) {
    let api = &pool.plane.api;
    let proxy = Proxy::start(pool.plane);
    let script = "PreBind: label added ours, label replaced ours, label edited ours";
    let shim = pool.start(&proxy.kubeconfig, probe(script));
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    let node = api.create(&pool.node(1));
    wait_cached(&shim, "nodes", 1);
    let mut pod = pool.pod("pod", 0);
    pod["metadata"]["labels"] = json!({"replaced": "theirs"});
    api.create(&pod);
    proxy.wait_held(1);
    let all_ours = json!({"added": "ours", "replaced": "ours", "edited": "ours"});
    assert_eq!(api.get(&pod)["metadata"]["labels"], all_ours);

    // With no node, no second attempt writes them again.
    api.patch(&pod, "", &json!({"metadata": {"labels": {"edited": "theirs"}}}));
    api.delete(&node);
    wait_cached(&shim, "nodes", 0);
    proxy.inject(BINDS, Fault::Refuse(403), ALWAYS);
    api.wait_event(&pod, "FailedScheduling");
    assert_eq!(api.get(&pod)["metadata"]["labels"], json!({"replaced": "theirs", "edited": "theirs"}));

    proxy.lift(BINDS);
    api.create(&pool.node(1));
    api.wait_bound(&pod);
    assert_eq!(api.get(&pod)["metadata"]["labels"], all_ours);
}

fn a_pod_that_a_plugin_holds_back_has_an_event(pool: &Pool) {
    let api = &pool.plane.api;
    let mut config = probe("PreEnqueue: unschedulable no budget");
    config["leaderElection"] = json!({"retryPeriod": "250ms"});
    // The first pod is held back while the scheduler is a standby.
    let proxy = Proxy::start(pool.plane);
    proxy.inject("/leases", Fault::Refuse(503), ALWAYS);
    let early = api.create(&pool.pod("early", 0));
    let _shim = pool.start(&proxy.kubeconfig, config);
    proxy.lift("/leases");
    for pod in [early, api.create(&pool.pod("late", 0))] {
        let events = described_events(pool, &pod);
        assert!(events.contains("Held back by plugin probe: no budget"), "{events}");
    }
}

/// It takes three of the node's four CPUs, so that a pod of four must wait until it has gone.
fn assert_keeps_its_room(pool: &Pool, kubeconfig: &Path, mut bound: Value) {
    let api = &pool.plane.api;
    bound["spec"]["nodeName"] = pool.name.into();
    api.create(&pool.node(4));
    api.create(&bound);
    let _shim = pool.start(kubeconfig, config());
    let next = api.create(&pool.pod("next", 4000));
    api.wait_unschedulable(&next, "0/1 nodes are available");
    api.delete(&bound);
    api.wait_bound(&next);
}

fn a_pod_with_very_many_labels_is_counted(pool: &Pool) {
    let mut pod = pool.pod("bound", 3000);
    for number in 0..20_001 {
        pod["metadata"]["labels"][format!("l{number}")] = "".into();
    }
    assert_keeps_its_room(pool, &pool.plane.file("kubeconfig"), pod);
}

fn unreadable_pod(pool: &Pool, name: &str) -> Value {
    let mut pod = pool.pod(name, 3000);
    pod["metadata"]["labels"]["odd"] = "yes".into();
    pod
}

/// The first is found by the list, and the others by the watches.
fn objects_that_cannot_be_read_are_neither_lost_nor_silent(pool: &Pool) {
    const WHY: &str = "metadata.labels.odd";
    let api = &pool.plane.api;
    // Berth reads all that this API server accepts, so the proxy plays a later one.
    let proxy = Proxy::start(pool.plane);
    proxy.rewrite(r#""odd":"yes""#, r#""odd":["yes"]"#);
    assert_keeps_its_room(pool, &proxy.kubeconfig, unreadable_pod(pool, "bound"));

    let _shim = pool.start(&proxy.kubeconfig, config());
    let pending = api.create(&unreadable_pod(pool, "pending"));
    assert!(api.wait_event(&pending, "FailedScheduling")["message"].as_str().unwrap().contains(WHY));
    api.wait_unschedulable(&pending, WHY);
    api.delete(&pending);

    let node = pool.node(4);
    api.patch(&node, "", &json!({"metadata": {"labels": {"odd": "yes"}}}));
    let events = described_events(pool, &node);
    assert!(events.contains("Warning") && events.contains(WHY), "{events}");
}

//! Faults in bindings and status writes.

use berth_tests::objects::{node, pod};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_for, wait_until};

use crate::proxy::{ALWAYS, BINDS, Fault, POD_EVENTS, Proxy, RETRY_AFTER_SECONDS};
use crate::{assert_settles, cached, clear, config, nodes, pods, wait_cached};

const STATUS_WRITES: &str = "PATCH /status";

#[test]
fn refused_lost_and_outdated_writes_leak_no_room() {
    let plane = ControlPlane::start();
    let (api, proxy) = (&plane.api, &Proxy::start(&plane));
    let shim = &Shim::start("run", &proxy.kubeconfig, &config());
    for part in [
        refused_bindings_are_retried,
        a_binding_that_keeps_failing_gives_its_room_back,
        a_refused_status_is_written_in_the_end,
        a_pod_bound_elsewhere_first_frees_the_room_we_chose,
        a_lost_reply_keeps_the_room_taken,
        a_pod_edited_during_its_binding_is_bound,
        a_recreated_pod_does_not_get_the_old_binding,
        a_deleted_node_is_not_tried_again,
    ] {
        part(api, proxy, shim);
        assert_settles(api, shim);
        clear(api, shim);
    }
}

/// Makes a pod of one CPU and a node that it just fills, and holds the binding.
fn hold_binding(api: &Api, proxy: &Proxy, shim: &Shim, name: &str) -> Value {
    proxy.inject(BINDS, Fault::Hold, ALWAYS);
    api.create(&node("first", 1));
    wait_cached(shim, "nodes", api.list("/api/v1/nodes").len());
    let pod = api.create(&pod(name, 1000));
    proxy.wait_held(1);
    pod
}

fn errors(shim: &Shim) -> f64 {
    shim.metric("scheduler_schedule_attempts_total", &[r#"result="error""#])
}

fn refused_bindings_are_retried(api: &Api, proxy: &Proxy, shim: &Shim) {
    let faults = [429, 500, 503, 504].map(Fault::Refuse).into_iter().chain([Fault::HangUp, Fault::LoseReply]);
    for (round, fault) in faults.enumerate() {
        proxy.inject(BINDS, fault, 2..10);
        api.create_all(&nodes(&format!("node-{round}"), 2, 5));
        api.create_all(&pods(&format!("pod-{round}"), 10));
        assert_settles(api, shim);
        proxy.wait_spent(BINDS);
    }
    proxy.inject("POST /patient/binding", Fault::Refuse(429), 0..1);
    api.wait_bound(&api.create(&pod("patient", 0)));
    let tries = proxy.seen("POST /patient/binding");
    assert!((tries[1] - tries[0]).as_secs() >= RETRY_AFTER_SECONDS);
}

fn a_binding_that_keeps_failing_gives_its_room_back(api: &Api, proxy: &Proxy, _: &Shim) {
    proxy.inject("POST /cursed/binding", Fault::Refuse(500), ALWAYS);
    api.create(&node("first", 1));
    let cursed = api.create(&pod("cursed", 1000));
    assert_eq!(api.wait_unschedulable(&cursed, "injected 500")["reason"], "SchedulerError");
    proxy.inject("POST /cursed/binding", Fault::Refuse(403), ALWAYS);
    api.wait_bound(&api.create(&pod("other", 1000)));
    proxy.lift("POST /cursed/binding");
    api.create(&node("second", 1));
}

fn a_refused_status_is_written_in_the_end(api: &Api, proxy: &Proxy, shim: &Shim) {
    api.create(&node("small", 0));
    wait_cached(shim, "nodes", 1);
    // The last is more than one round of tries.
    for (code, times) in [(429, 1), (500, 7)] {
        proxy.inject(STATUS_WRITES, Fault::Refuse(code), 0..times);
        api.wait_unschedulable(&api.create(&pod(&format!("after-{code}"), 1000)), "Insufficient cpu");
        proxy.wait_spent(STATUS_WRITES);
    }

    // One that arrives after the binding must not mark the pod as unschedulable.
    proxy.inject(STATUS_WRITES, Fault::Hold, ALWAYS);
    let late = api.create(&pod("late", 1000));
    proxy.wait_held(1);
    api.create(&node("large", 3));
    api.wait_bound(&late);
    proxy.lift(STATUS_WRITES);
    assert_eq!(wait_for("the late write", || proxy.answers("PATCH /late/status").pop()), 409);
    assert_eq!(api.get(&late)["status"]["conditions"][0]["status"], "True");
}

fn a_pod_bound_elsewhere_first_frees_the_room_we_chose(api: &Api, proxy: &Proxy, shim: &Shim) {
    let (contested, failed) = (hold_binding(api, proxy, shim, "contested"), errors(shim));
    api.create(&node("second", 1));
    // The conflict comes before the watch has a word of it.
    proxy.inject(POD_EVENTS, Fault::Hold, ALWAYS);
    let binding = json!({"metadata": {"name": "contested"}, "target": {"name": "second"}});
    api.call("POST", "/api/v1/namespaces/default/pods/contested/binding", Some(&binding));
    proxy.lift(BINDS);
    wait_until("the conflict", || errors(shim) > failed);
    proxy.lift(POD_EVENTS);
    assert_eq!(api.wait_bound(&api.create(&pod("next", 1000))), "first");
    assert_eq!(api.get(&contested)["status"]["conditions"][0]["status"], "True");
}

/// Neither the reply, nor the watch, nor for a while a GET says that the pod is bound.
fn a_lost_reply_keeps_the_room_taken(api: &Api, proxy: &Proxy, shim: &Shim) {
    const READS: &str = "GET /pods/lost";
    let (lost, failed) = (hold_binding(api, proxy, shim, "lost"), errors(shim));
    let rival = api.create(&pod("rival", 1000));
    api.wait_unschedulable(&rival, "Insufficient cpu");
    proxy.inject(POD_EVENTS, Fault::Hold, ALWAYS);
    proxy.inject(READS, Fault::Refuse(403), 0..2);
    proxy.inject(BINDS, Fault::LoseReply, 0..1);
    let event =
        wait_for("the binding to be found", || api.events(&lost).into_iter().find(|it| it["reason"] == "Scheduled"));
    assert_eq!(event["message"], "Successfully assigned default/lost to first");
    assert_eq!((cached(shim, "assumed_pods"), errors(shim), proxy.seen(READS).len()), (1, failed, 3));
    proxy.lift(POD_EVENTS);
    api.create(&node("second", 1));
}

fn a_pod_edited_during_its_binding_is_bound(api: &Api, proxy: &Proxy, shim: &Shim) {
    let (edited, failed) = (hold_binding(api, proxy, shim, "edited"), errors(shim));
    api.patch(&edited, "", &json!({"metadata": {"annotations": {"note": "new"}}}));
    proxy.lift(BINDS);
    assert_settles(api, shim);
    assert_eq!(errors(shim), failed);
}

fn a_recreated_pod_does_not_get_the_old_binding(api: &Api, proxy: &Proxy, shim: &Shim) {
    api.delete(&hold_binding(api, proxy, shim, "twice"));
    let larger = api.create(&pod("twice", 2000));
    api.wait_unschedulable(&larger, "Insufficient cpu");
    assert_eq!(cached(shim, "assumed_pods"), 0);
    proxy.lift(BINDS);
    assert_eq!(wait_for("the old binding", || proxy.answers("POST /twice/binding").pop()), 409);
    assert_eq!(api.wait_bound(&api.create(&pod("next", 1000))), "first");
    api.create(&node("second", 2));
    assert_eq!(api.wait_bound(&larger), "second");
}

fn a_deleted_node_is_not_tried_again(api: &Api, proxy: &Proxy, shim: &Shim) {
    let moved = hold_binding(api, proxy, shim, "moved");
    api.delete(&node("first", 1));
    wait_cached(shim, "nodes", 0);
    api.create(&node("second", 1));
    proxy.inject(BINDS, Fault::Refuse(503), 0..1);
    assert_eq!(api.wait_bound(&moved), "second");

    // A binding that is on its way cannot be called back. The pod counts if its node returns.
    let stranded = hold_binding(api, proxy, shim, "stranded");
    api.delete(&node("first", 1));
    wait_cached(shim, "nodes", 1);
    proxy.lift(BINDS);
    assert_eq!(api.wait_bound(&stranded), "first");
    api.create(&node("first", 2));
    api.wait_bound(&api.create(&pod("fits", 1000)));
    api.wait_unschedulable(&api.create(&pod("left-over", 1000)), "2 Insufficient cpu");
    api.create(&node("third", 1));
}

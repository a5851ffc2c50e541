//! What only a real API server shows.

use berth_tests::objects::{node, pod, priority_class};
use berth_tests::{Api, ControlPlane, Shim, Value, json, wait_for, wait_until};

use crate::support::*;

fn wait_calls(shim: &Shim, pod: &str, hooks: &str, count: usize) -> Vec<String> {
    wait_for(&format!("{hooks} for {pod}"), || {
        Some(Log::of(shim).calls(pod, hooks)).filter(|calls| calls.len() >= count)
    })
}

fn wait_event(api: &Api, pod: &Value, reason: &str) -> Value {
    wait_for(reason, || api.events(pod).into_iter().find(|event| event["reason"] == reason))
}

#[test]
fn a_pod_preempts_is_nominated_has_its_room_held_and_lands() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&cluster(1, 3, [priority_class("high", 100)]));
    let victims = ["low-0", "low-1"]
        .map(|name| api.create(&set(on("n1", pod(name, 1500)), "spec.terminationGracePeriodSeconds", 60)));
    let shim = start(&plane, &probe(""));

    let vip = api.create(&set(pod("vip", 3000), "spec.priorityClassName", "high"));
    wait_until("the nomination", || api.get(&vip)["status"]["nominatedNodeName"] == "n1");
    for victim in &victims {
        wait_until("the victim to terminate", || api.get(victim)["metadata"]["deletionGracePeriodSeconds"] == 60);
        let conditions = api.get(victim)["status"]["conditions"].take();
        let condition = conditions.as_array().unwrap().iter().find(|it| it["type"] == "DisruptionTarget").unwrap();
        assert_eq!([&condition["status"], &condition["reason"]], ["True", "PreemptionByScheduler"]);
        wait_event(api, victim, "Preempted");
    }

    // Half the node is free now, and a restart does not forget whose it is.
    remove(&plane, "low-0");
    api.wait_unschedulable(&vip, "not eligible due to a terminating pod");
    let small = api.create(&pod("small", 1000));
    api.wait_unschedulable(&small, "Insufficient cpu");
    drop(shim);
    let shim = start(&plane, &probe(""));
    wait_metric(&shim, "scheduler_pending_pods", "unschedulable", 2);
    assert_eq!(api.get(&vip)["status"]["nominatedNodeName"], "n1");

    remove(&plane, "low-1");
    assert_eq!(api.wait_bound(&vip), "n1");
    wait_idle(&shim);
    assert!(api.get(&small)["spec"]["nodeName"].is_null());
    remove(&plane, "vip");
    api.wait_bound(&small);
}

#[test]
fn a_pod_that_waits_in_permit_names_its_node_until_the_wait_fails() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let n1 = api.create(&node("n1", 1));
    let _shim = start(&plane, &probe(""));
    let held = api.create(&scripted("held", 1000, "Permit: wait 900000"));
    wait_until("the nomination", || api.get(&held)["status"]["nominatedNodeName"] == "n1");
    assert_eq!(api.get(&held)["status"]["conditions"], Value::Null);

    api.delete(&n1);
    api.wait_unschedulable(&held, "no nodes available");
    assert_eq!(api.get(&held)["status"]["nominatedNodeName"], Value::Null);
}

#[test]
fn a_deleted_waiting_pod_a_deleted_node_and_a_refused_binding_leak_nothing() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let n1 = api.create(&node("n1", 1));
    let shim = start(&plane, &probe(""));
    let takes_the_room = |name: &str| {
        let next = api.create(&scripted(name, 1000, "Permit: say-waiting"));
        assert_eq!(api.wait_bound(&next), "n1");
        assert_eq!(Log::of(&shim).said(name), [""]);
        remove(&plane, name);
        wait_metric(&shim, "scheduler_cache_size", r#"type="pods""#, 0);
        wait_idle(&shim);
    };
    let waits = "Permit: wait 900000; Unreserve: say-trail, say-own metadata.name";

    api.create(&scripted("deleted", 1000, waits));
    wait_metric(&shim, "scheduler_cache_size", "assumed_pods", 1);
    remove(&plane, "deleted");
    assert_eq!(wait_calls(&shim, "deleted", "Unreserve", 1), ["a Unreserve n1"]);
    wait_idle(&shim);
    assert_eq!(Log::of(&shim).said("deleted"), ["PreFilter Reserve Permit Unreserve", "deleted"]);
    takes_the_room("next-0");

    let stranded = api.create(&scripted("stranded", 1000, waits));
    wait_metric(&shim, "scheduler_cache_size", "assumed_pods", 1);
    api.delete(&n1);
    api.wait_unschedulable(&stranded, "no nodes available");
    assert_eq!(Log::of(&shim).calls("stranded", "Reserve Unreserve"), ["a Reserve n1", "a Unreserve n1"]);
    wait_idle(&shim);
    remove(&plane, "stranded");
    api.create(&node("n1", 1));
    takes_the_room("next-1");

    let refused = api.create(&scripted("refused", 1000, "PreBind: label not/a/key x"));
    api.wait_unschedulable(&refused, "not/a/key");
    let calls = wait_calls(&shim, "refused", "Reserve Unreserve PostBind", 4);
    assert_eq!(calls[..4], ["a Reserve n1", "a Unreserve n1"].repeat(2));
    remove(&plane, "refused");
    wait_metric(&shim, "scheduler_cache_size", r#"type="pods""#, 0);
    takes_the_room("next-2");
}

#[test]
fn a_plugin_marks_pods_and_is_asked_again_when_what_it_reads_changes() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let n1 = api.create(&node("n1", 1));
    let shim = start(&plane, &probe(""));

    let marked =
        api.create(&scripted("marked", 0, "Reserve: label zone one, event Chosen zone-one; PreBind: annotate why so"));
    api.wait_bound(&marked);
    let (metadata, event) = (api.get(&marked)["metadata"].take(), wait_event(api, &marked, "Chosen"));
    assert_eq!([&metadata["labels"]["zone"], &metadata["annotations"]["why"]], ["one", "so"]);
    assert_eq!([&event["type"], &event["message"]], ["Warning", "zone-one"]);

    let timed =
        api.create(&scripted("timed", 0, "PreFilter: not stored once, store once yes, retry 10, unresolvable no"));
    api.wait_bound(&timed);

    let picky = api.create(&scripted("picky", 0, "PreFilter: say-trail; Filter: not labelled fast, unresolvable slow"));
    api.wait_unschedulable(&picky, "slow");
    api.patch(&n1, "", &json!({"metadata": {"labels": {"fast": "yes"}}}));
    api.wait_bound(&picky);
    let log = Log::of(&shim);
    assert!(log.said("picky").len() > 1 && log.said("picky").iter().all(|trail| *trail == "PreFilter"));

    let metadata = json!({"name": "gate", "namespace": "default"});
    let gated = api.create(&scripted("gated", 0, "PreEnqueue: not field map gate data.state open, unresolvable shut"));
    wait_metric(&shim, "scheduler_pending_pods", "gated", 1);
    api.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"state": "open"}}));
    api.wait_bound(&gated);

    let custom =
        api.create(&scripted("custom", 0, "Filter: not field widget gate spec.a.b open, unresolvable no widget"));
    api.wait_unschedulable(&custom, "no widget");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    api.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    plane.api.wait_served("/apis/example.com/v1/widgets");
    api.create(
        &json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"a": {"b": "open"}}}),
    );
    api.wait_bound(&custom);
}

#[test]
fn a_plugin_that_keeps_failing_is_backed_off_while_another_profile_binds_and_recovers() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    let n1 = api.create(&set(node("n1", 1), "metadata.labels.cursed", "yes"));
    let ours = Vec::from_iter((0..30).map(|at| pod(&format!("ours-{at}"), 0)));
    api.create_all(&ours);
    let config = with_arg(probe("Filter: labelled cursed, loop"), "timeout", "300ms");
    let shim = start(&plane, &with_plain_profile(config, "plain"));
    let failures = |cause| shim.metric("berth_plugin_failures_total", &[cause]);

    wait_metric(&shim, "berth_plugin_backed_off", r#"plugin="a""#, 1);
    api.wait_bound(&api.create(&set(pod("theirs", 0), "spec.schedulerName", "plain")));
    assert_eq!(api.wait_unschedulable(&ours[29], "plugin \"a\": it is backed off")["reason"], "SchedulerError");
    assert!(failures("timeout") < failures("backoff"));

    api.patch(&n1, "", &json!({"metadata": {"labels": {"cursed": null}}}));
    ours.iter().for_each(|pod| drop(api.wait_bound(pod)));
    wait_idle(&shim);
}

//! A pod's requests, worked out from `PodRequests` in k8s.io/component-helpers/resource and from
//! `PodInfo.CalculateResource` in kube-scheduler.

use berth_abi::Qos;
use berth_snapshot::Snapshot;
use serde_json::{Value, json};

use crate::patched;

const MI: i64 = 1 << 20;

fn cpu(millis: i64) -> Value {
    json!({"name": "c", "resources": {"requests": {"cpu": format!("{millis}m")}}})
}

fn sidecar(millis: i64) -> Value {
    patched(&cpu(millis), &json!({"restartPolicy": "Always"}))
}

fn with_pod<T>(spec: &Value, status: &Value, read: impl Fn(berth_abi::Pod) -> T) -> T {
    let manifest =
        json!({"metadata": {"name": "p"}, "spec": patched(spec, &json!({"nodeName": "n"})), "status": status});
    let mut snapshot = Snapshot::new().unwrap();
    let id = snapshot.add_pod(&crate::pod(&manifest)).unwrap();
    read(snapshot.cluster().pod_at(id))
}

#[test]
fn containers_add_up_as_in_kubernetes() {
    let limit = json!({"resources": {"limits": {"cpu": "700m"}}});
    let whole = |resources: Value| json!({"containers": [cpu(100), {}], "resources": resources});
    for (spec, expected) in [
        (json!({"containers": [cpu(100), cpu(200)]}), 300),
        (json!({"containers": [limit, patched(&limit, &cpu(0))]}), 700),
        (json!({"containers": [cpu(100)], "initContainers": [cpu(500), cpu(400)]}), 500),
        (json!({"containers": [cpu(100)], "initContainers": [sidecar(50), sidecar(20)]}), 170),
        (json!({"containers": [cpu(100)], "initContainers": [sidecar(50), cpu(500), sidecar(20)]}), 550),
        (json!({"containers": [cpu(100)], "initContainers": [cpu(500), sidecar(50)]}), 500),
        (json!({"containers": [cpu(100)], "initContainers": [cpu(500)], "overhead": {"cpu": "30m"}}), 530),
        (whole(json!({"requests": {"cpu": "2"}})), 2000),
        (whole(json!({"requests": {"memory": "1Gi"}})), 100),
        (whole(json!({"limits": {"cpu": "2"}})), 100),
        (json!({"containers": [{}], "resources": {"limits": {"cpu": "2"}}, "overhead": {"cpu": "30m"}}), 2030),
    ] {
        assert_eq!(with_pod(&spec, &json!({}), |pod| pod.requests().cpu_millis), expected, "{spec}");
    }
}

#[test]
fn each_resource_peaks_and_rounds_on_its_own() {
    let asking = |requests: Value| json!({"resources": {"requests": requests}});
    let spec = json!({
        "initContainers": [asking(json!({"ephemeral-storage": "5", "example.com/gpu": 1}))],
        "containers": [
            asking(json!({"memory": "500m", "cpu": "1u", "example.com/gpu": 1, "hugepages-2Mi": "2Mi"})),
            asking(json!({"memory": "500m", "cpu": "1u", "example.com/gpu": 2, "ephemeral-storage": "1", "other": 1})),
        ],
        "resources": {"requests": {"hugepages-2Mi": "8Mi", "example.com/gpu": 9}},
    });
    let names = ["cpu", "memory", "ephemeral-storage", "example.com/gpu", "hugepages-2Mi", "other"];
    assert_eq!(with_pod(&spec, &json!({}), |pod| names.map(|name| pod.requests().get(name))), [2, 1, 5, 3, 8 * MI, 0]);
}

#[test]
fn a_resize_holds_the_larger_amount_unless_it_is_infeasible() {
    let state = |actual: &str, allocated: &str| json!([{"name": "c", "resources": {"requests": {"cpu": actual}}, "allocatedResources": {"cpu": allocated}}]);
    let pending = |reason: &str| json!({"containerStatuses": state("200m", "300m"), "conditions": [{"type": "PodResizePending", "reason": reason}]});
    let app = json!({"containers": [cpu(500)]});
    for (spec, status, expected) in [
        (&app, json!({"containerStatuses": state("900m", "500m")}), 900),
        (&app, json!({"containerStatuses": state("200m", "800m")}), 800),
        (&app, json!({"containerStatuses": [{"name": "c", "allocatedResources": {"cpu": "1"}}]}), 1000),
        (&app, pending("Deferred"), 500),
        (&app, pending("Infeasible"), 300),
        (&json!({"initContainers": [sidecar(500)]}), json!({"initContainerStatuses": state("1", "1")}), 1000),
        (&json!({"initContainers": [cpu(500)]}), json!({"initContainerStatuses": state("1", "1")}), 1000),
    ] {
        assert_eq!(with_pod(spec, &status, |pod| pod.requests().cpu_millis), expected, "{spec}, {status}");
    }
}

#[test]
fn a_resize_that_moves_cpu_between_containers_holds_the_largest_sum() {
    let named = |name: &str, millis| patched(&cpu(millis), &json!({"name": name}));
    let spec = json!({"containers": [named("a", 900), named("b", 100)]});
    let state = |name: &str, allocated: &str, applied: &str| json!({"name": name, "allocatedResources": {"cpu": allocated}, "resources": {"requests": {"cpu": applied}}});
    for (statuses, expected) in [
        ([state("a", "100m", "100m"), state("b", "900m", "900m")], 1000),
        ([state("a", "300m", "100m"), state("b", "900m", "900m")], 1200),
        ([state("a", "900m", "900m"), state("b", "100m", "900m")], 1800),
    ] {
        let status = json!({"containerStatuses": statuses});
        assert_eq!(with_pod(&spec, &status, |pod| pod.requests().cpu_millis), expected, "{status}");
    }
}

#[test]
fn scoring_fills_in_only_what_is_missing() {
    let whole_memory =
        |containers: Value| json!({"containers": containers, "resources": {"requests": {"memory": "1Mi"}}});
    // As a node adds it up, and as the pod being placed is scored.
    for (spec, on_node, scored) in [
        (json!({"containers": [{}, {}]}), (200, 400 * MI), (200, 400 * MI)),
        (json!({"containers": [cpu(0)]}), (0, 200 * MI), (0, 200 * MI)),
        (json!({"containers": [cpu(10)], "initContainers": [{}]}), (100, 200 * MI), (100, 200 * MI)),
        (whole_memory(json!([{}, {}])), (200, MI), (200, MI)),
        (whole_memory(json!([cpu(10), {}])), (10, MI), (110, MI)),
    ] {
        let actual = with_pod(&spec, &json!({}), |pod| {
            [pod.node().unwrap().non_zero_requested(), pod.non_zero_requests()].map(|it| (it.cpu_millis, it.memory))
        });
        assert_eq!(actual, [on_node, scored], "{spec}");
    }
}

#[test]
fn huge_requests_saturate_and_leave_no_trace() {
    let manifest = |name: &str, memory: &str| {
        let container = json!({"resources": {"requests": {"memory": memory}}});
        crate::pod(
            &json!({"metadata": {"name": name}, "spec": {"nodeName": "n", "containers": [container, container]}}),
        )
    };
    let mut snapshot = Snapshot::new().unwrap();
    let [small, huge] = [manifest("small", "1"), manifest("huge", "7Ei")].map(|pod| snapshot.add_pod(&pod).unwrap());
    let total = |snapshot: &Snapshot| snapshot.cluster().pod_at(small).node().unwrap().requested().memory;
    assert_eq!(total(&snapshot), i64::MAX);
    snapshot.remove_pod(huge);
    assert_eq!(total(&snapshot), 2);
}

#[test]
fn a_pod_that_the_api_server_has_not_classed_gets_its_class() {
    let limited = json!({"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}});
    for (spec, expected) in [
        (json!({"containers": [{}, cpu(0)]}), Qos::BestEffort),
        (json!({"containers": [limited]}), Qos::Guaranteed),
        (json!({"containers": [limited], "initContainers": [{}]}), Qos::Burstable),
        (json!({"containers": [patched(&limited, &cpu(1))]}), Qos::Burstable),
        (patched(&limited, &json!({"containers": [{}]})), Qos::Guaranteed),
    ] {
        assert_eq!(with_pod(&spec, &json!({}), |pod| pod.qos()), expected, "{spec}");
    }
}

/// The cases from here on follow `PodRequests` in Kubernetes 1.38.
#[test]
fn a_resize_at_pod_level_holds_the_larger_amount_unless_it_is_infeasible() {
    let state = |applied: &str, allocated: &str| json!({"resources": {"requests": {"cpu": applied}}, "allocatedResources": {"cpu": allocated}});
    let infeasible = json!({"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]});
    let whole = json!({"containers": [cpu(100)], "resources": {"requests": {"cpu": "2"}}});
    let with_overhead = patched(&whole, &json!({"overhead": {"cpu": "250m"}}));
    for (spec, status, expected) in [
        (&whole, state("3", "2"), 3000),
        (&whole, state("1", "4"), 4000),
        (&whole, state("1", "1"), 2000),
        (&whole, patched(&state("1", "1500m"), &infeasible), 1500),
        (&whole, infeasible.clone(), 2000),
        // The kubelet's figures include the overhead.
        (&with_overhead, state("2250m", "2250m"), 2250),
        (&with_overhead, state("3250m", "2250m"), 3250),
        // An init container that is shrinking shows in them too.
        (&json!({"initContainers": [cpu(500)]}), state("1", "500m"), 1000),
    ] {
        let actual = with_pod(spec, &status, |pod| {
            [pod.requests().cpu_millis, pod.node().unwrap().non_zero_requested().cpu_millis]
        });
        assert_eq!(actual, [expected; 2], "{spec}, {status}");
    }
}

#[test]
fn a_container_that_left_the_spec_counts_until_it_stops() {
    for (state, expected) in [("running", 800), ("terminated", 100)] {
        let removed = json!({"name": "removed", "state": {state: {}}, "allocatedResources": {"cpu": "700m"}});
        let status = json!({"containerStatuses": [{"name": "c"}, removed]});
        assert_eq!(with_pod(&json!({"containers": [cpu(100)]}), &status, |pod| pod.requests().cpu_millis), expected);
    }
}

#[test]
fn what_resource_claims_take_of_the_node_counts_in_each_form() {
    let claim = |claim: Value| json!({"nodeAllocatableResourceClaimStatuses": [claim]});
    let extra = |container: &str, cpu: &str| json!({"containerName": container, "requests": {"cpu": cpu}});
    let overhead = json!([{"name": "cpu", "perPod": "500m", "perContainer": "250m"}]);
    for status in [
        claim(json!({"resources": {"cpu": "2"}})),
        claim(json!({"containers": ["c", "d"], "mapping": [{"name": "cpu", "quantity": "1"}], "overhead": overhead})),
        json!({"extraNodeAllocatableResources": [extra("", "2"), extra("c", "1")]}),
    ] {
        let spec = json!({"containers": [cpu(100)]});
        assert_eq!(with_pod(&spec, &status, |pod| pod.requests().cpu_millis), 2100, "{status}");
        let whole = patched(&spec, &json!({"resources": {"requests": {"cpu": "3"}}}));
        assert_eq!(with_pod(&whole, &status, |pod| pod.requests().cpu_millis), 3000, "{status}");
    }
}

#[test]
fn limits_on_swap_and_processes_are_not_requests() {
    let limited = json!({"resources": {"limits": {"cpu": "1", "memory": "1Gi", "swap": "1Gi"}}});
    let spec = json!({"containers": [limited], "resources": {"limits": {"pids": 200}}});
    let actual = with_pod(&spec, &json!({}), |pod| (pod.containers()[0].requests().len(), pod.qos()));
    assert_eq!(actual, (2, Qos::Guaranteed));
}

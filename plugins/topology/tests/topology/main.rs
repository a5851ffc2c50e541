mod charges;
mod rules;

use berth_sdk::testing::{Harness, Json, json};
use topology::Topology;

fn node(name: &str) -> Json {
    let allocatable = json!({"cpu": "512", "memory": "4Ti", "pods": "110", "example.com/nic": "8"});
    json!({"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": allocatable}})
}

/// A `single-numa-node` report for the node `worker`, whose zones have these CPUs and 64Gi free.
fn report(scope: &str, cpus: &[i64]) -> Json {
    let zones = cpus.iter().enumerate().map(|(id, cpu)| {
        let resources = json!([{"name": "cpu", "available": cpu}, {"name": "memory", "available": "64Gi"}]);
        json!({"name": format!("node-{id}"), "type": "Node", "resources": resources})
    });
    let report = json!({
        "kind": "NodeResourceTopology", "metadata": {"name": "worker"}, "attributes": [], "zones": Vec::from_iter(zones)
    });
    with(with(report, "topologyManagerPolicy", "single-numa-node"), "topologyManagerScope", scope)
}

fn with(mut report: Json, name: &str, value: &str) -> Json {
    report["attributes"].as_array_mut().unwrap().push(json!({"name": name, "value": value}));
    report
}

fn container(cpu: i64) -> Json {
    json!({"name": "app", "resources": {"limits": {"cpu": cpu, "memory": "1Gi"}}})
}

/// A Guaranteed pod.
fn pod(name: &str, cpu: i64) -> Json {
    json!({"kind": "Pod", "metadata": {"namespace": "default", "name": name}, "spec": {"containers": [container(cpu)]}})
}

fn burstable(name: &str, cpu: i64) -> Json {
    let mut pod = pod(name, cpu);
    pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
    pod
}

fn cluster(config: Json, report: &Json) -> Harness<Topology> {
    let mut harness = Harness::new(&config).unwrap();
    harness.apply(&node("worker"));
    harness.apply(report);
    harness
}

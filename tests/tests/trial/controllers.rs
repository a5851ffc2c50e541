//! The virtual controllers against kube-controller-manager.

use std::time::{Duration, Instant};

use berth_tests::objects::workload;
use berth_tests::wait_until;

use crate::*;

/// Each pod as its workload's name and its node, sorted. Only a StatefulSet's pods have names that can be foretold.
fn census<'a>(pods: impl Iterator<Item = (&'a Value, &'a Value)>) -> Vec<String> {
    let mut census = Vec::from_iter(pods.map(|(name, node)| {
        let name = name.as_str().unwrap();
        match name.split('-').next().unwrap() {
            "ordered" | "stuck" | "parallel" => format!("{name} {}", node.is_string()),
            "agent" | "tolerant" | "zonal" => format!("{} {node}", &name[..5]),
            workload => format!("{workload} {}", node.is_string()),
        }
    }));
    census.sort();
    census
}

/// Plays the kubelets, until the cluster has had these pods for two seconds.
pub fn assert_settles_on(plane: &ControlPlane, foretold: &[String]) {
    let (started, mut last_differed) = (Instant::now(), Instant::now());
    wait_until("the controllers to settle", || {
        let pods = plane.api.pods();
        for pod in pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string() && pod["status"]["phase"] == "Pending")
        {
            let path = format!("/api/v1/namespaces/default/pods/{}/status", pod["metadata"]["name"].as_str().unwrap());
            let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
            let headers = [("Content-Type", "application/merge-patch+json")];
            // A rollout may have deleted the pod by now.
            plane.api.raw("PATCH", &path, &headers, ready.to_string().as_bytes()).unwrap();
        }
        let real = census(pods.iter().map(|pod| (&pod["metadata"]["name"], &pod["spec"]["nodeName"])));
        if real != foretold {
            assert!(started.elapsed() < Duration::from_secs(90), "{real:?} is not {foretold:?}");
            last_differed = Instant::now();
        }
        last_differed.elapsed() > Duration::from_secs(2)
    });
}

fn workloads() -> Vec<Value> {
    let mut tolerant = workload("DaemonSet", "tolerant", 10, json!({}));
    tolerant["spec"]["template"]["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    let mut zonal = workload("DaemonSet", "zonal", 10, json!({}));
    zonal["spec"]["template"]["spec"]["nodeSelector"] = json!({ZONE: "zone-1"});
    vec![
        tolerant,
        zonal,
        workload("DaemonSet", "agent", 10, json!({})),
        workload("Deployment", "web", 10, json!({"replicas": 3})),
        workload("Deployment", "paused", 10, json!({"replicas": 3, "paused": true})),
        workload("ReplicaSet", "set", 10, json!({"replicas": 2})),
        workload("ReplicationController", "old", 10, json!({})),
        workload("StatefulSet", "ordered", 10, json!({"replicas": 3, "ordinals": {"start": 5}})),
        workload("StatefulSet", "stuck", 9000, json!({"replicas": 3})),
        workload("StatefulSet", "parallel", 9000, json!({"replicas": 2, "podManagementPolicy": "Parallel"})),
        workload("Job", "few", 10, json!({"parallelism": 5, "completions": 2})),
        workload("Job", "indexed", 10, json!({"parallelism": 3, "completions": 9, "completionMode": "Indexed"})),
        workload("Job", "suspended", 10, json!({"suspend": true})),
    ]
}

/// The pods that `simulate` says are created once `new.json` is applied.
pub fn foretell(plane: &ControlPlane) -> Vec<String> {
    let output = shim_json(plane, "simulate --kubeconfig kubeconfig new.json");
    let is_created = |pod: &&Value| !pod["message"].as_str().is_some_and(|it| it.starts_with("not created"));
    census(output["pods"].as_array().unwrap().iter().filter(is_created).map(|pod| (&pod["name"], &pod["node"])))
}

#[test]
fn new_and_changed_workloads_get_the_pods_that_the_real_controllers_make() {
    let (plane, mut nodes) = (ControlPlane::start(), nodes(5, 4));
    nodes[0]["spec"]["taints"] = json!([{"key": "special", "effect": "NoSchedule"}]);
    nodes[1]["spec"]["unschedulable"] = true.into();
    plane.api.create_all(&nodes);
    plane.start_scheduler("profiles: [{schedulerName: berth}]", &[]);
    plane.start_controllers("deployment,replicaset,replicationcontroller,daemonset,statefulset,job");
    let apply = || run(plane.kubectl().args(["apply", "-f"]).arg(plane.file("new.json")));

    write_objects(&plane, "new.json", &workloads());
    let mut foretold = foretell(&plane);
    assert_eq!(foretold.len(), 5 + 2 + 4 + 3 + 2 + 1 + 3 + 1 + 2 + 2 + 3, "{foretold:?}");
    apply();
    assert_settles_on(&plane, &foretold);
    let pending = ["parallel-0 false", "parallel-1 false", "stuck-0 false"];
    assert_eq!(foretell(&plane), pending, "applying the same files again changes nothing");

    // No pod of the new revision fits, so the rollout stops after its surge.
    let changed = [
        workload("Deployment", "web", 9000, json!({"replicas": 3})),
        workload("ReplicaSet", "set", 10, json!({"replicas": 5})),
        workload("StatefulSet", "ordered", 10, json!({"replicas": 4, "ordinals": {"start": 5}})),
    ];
    write_objects(&plane, "new.json", &changed);
    foretold.retain(|pod| !pending.contains(&pod.as_str()));
    foretold.extend(foretell(&plane));
    foretold.sort();
    apply();
    assert_settles_on(&plane, &foretold);
}

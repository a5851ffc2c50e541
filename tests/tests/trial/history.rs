//! A run of kube-scheduler on the control plane, dumped and replayed.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use berth_tests::objects::{pod, priority_class, set};
use jiff::{SignedDuration, Timestamp};

use crate::*;

const PODS: u32 = 20;
/// Every backoff ends in so long, as it would between the ends of real pods.
const PAUSE: Duration = Duration::from_millis(1500);
/// The API server stamps a pod in whole seconds, and the stand-in kubelet's clock runs far ahead of that.
const SHORTEST_RUN: i64 = 600;

/// Each fills a node, or half of one. They never preempt, so the order of starts is the scheduler's queue at work.
fn backlog(random: &mut fastrand::Rng) -> Vec<Value> {
    let make = |number| {
        let pod = pod(&format!("job-{number:02}"), [2000, 4000][random.usize(..2)]);
        set(pod, "spec.priorityClassName", ["low", "high"][random.usize(..2)])
    };
    (0..PODS).map(make).collect()
}

/// Waits until no waiting pod has room, and gives the names of all pods that have a node.
fn wait_full(plane: &ControlPlane) -> Vec<String> {
    let cpu =
        |pod: &Value| berth_tests::objects::millicores(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]);
    berth_tests::wait_for("the node to fill", || {
        let (bound, waiting): (Vec<_>, Vec<_>) =
            plane.api.pods().into_iter().partition(|pod| pod["spec"]["nodeName"].is_string());
        let used: u64 = bound.iter().filter(|pod| pod["status"]["phase"] != "Succeeded").map(cpu).sum();
        let names = bound.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
        waiting.iter().all(|pod| used + cpu(pod) > 8000).then(|| names.collect())
    })
}

fn finish(plane: &ControlPlane, name: &str, started: Timestamp, finished: Timestamp) {
    let state =
        json!({"terminated": {"exitCode": 0, "startedAt": started.to_string(), "finishedAt": finished.to_string()}});
    let container =
        json!({"name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0, "state": state});
    let status = json!({"phase": "Succeeded", "startTime": started.to_string(), "containerStatuses": [container]});
    plane.api.patch(&pod(name, 0), "/status", &json!({"status": status}));
}

#[test]
fn a_replay_starts_the_pods_in_the_order_that_the_recorded_run_did() {
    let (plane, mut random) = (ControlPlane::start(), fastrand::Rng::with_seed(7));
    plane.api.create_all(&nodes(1, 8));
    let class = |name, value| set(priority_class(name, value), "preemptionPolicy", "Never");
    plane.api.create_all(&[class("low", 1), class("high", 2)]);
    // The first pods take the node before the others come.
    let first = [pod("first-0", 4000), pod("first-1", 4000)].map(|pod| set(pod, "spec.priorityClassName", "high"));
    plane.start_scheduler("podMaxBackoffSeconds: 1\nprofiles: [{schedulerName: berth}]", &[]);
    for pod in &first {
        plane.api.create(pod);
        plane.api.wait_bound(pod);
    }
    for pod in backlog(&mut random) {
        plane.api.create(&pod);
        plane.api.wait_unschedulable(&pod, "Insufficient cpu");
    }

    // The stand-in kubelet ends one pod at a time, and lets the scheduler answer before it ends the next.
    let origin = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    let at = |seconds| origin + SignedDuration::from_secs(seconds);
    let (mut now, mut starts, mut running) = (0, BTreeMap::new(), BTreeMap::new());
    loop {
        for name in wait_full(&plane) {
            starts.entry(name.clone()).or_insert_with(|| {
                running.insert(now + random.i64(SHORTEST_RUN..100 * SHORTEST_RUN), name);
                now
            });
        }
        let Some((end, name)) = running.pop_first() else { break };
        now = end;
        sleep(PAUSE);
        finish(&plane, &name, at(starts[&name]), at(now));
    }
    assert_eq!(starts.len(), first.len() + PODS as usize);

    let dump = run(plane.kubectl().args(["get", "-A", "-o", "yaml", "nodes,pods,priorityclasses"]));
    fs::write(plane.file("dump.yaml"), dump).unwrap();
    let replay = shim_json(&plane, "simulate --replay dump.yaml");
    let mut replayed = replay["pods"].as_array().unwrap().clone();
    replayed.sort_by_key(|pod| pod["waitSeconds"].as_f64().unwrap() as i64);
    let recorded_starts = Vec::from_iter(replayed.iter().map(|pod| starts[pod["name"].as_str().unwrap()]));
    assert_eq!(recorded_starts.len(), starts.len());
    assert!(recorded_starts.is_sorted(), "{starts:?} against {}", replay["pods"]);
}

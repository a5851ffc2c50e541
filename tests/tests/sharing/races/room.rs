//! Races for free room. Each has more pods than fit, all of one size, and half of them for each scheduler.

use std::collections::{BTreeMap, BTreeSet};
use std::thread::{scope, sleep};
use std::time::Duration;

use berth_tests::devices::{CLAIMS, devices_of, gpus, slice};
use berth_tests::objects::{bound, overfilled_nodes};
use berth_tests::{Api, Value, json, wait_until};

use crate::site::{Site, using};

const BOUND_PODS: &str = "/api/v1/pods?fieldSelector=spec.nodeName!%3D";

pub struct Race {
    pub name: &'static str,
    pub run: fn(&Site, midway: &mut dyn FnMut()) -> Outcome,
}

pub const RACES: [Race; 3] = [
    Race { name: "departures", run: pods_leave_a_full_cluster },
    Race { name: "filling", run: both_fill_fifty_nodes },
    Race { name: "gpus", run: both_allocate_eighty_gpus },
];

#[derive(Debug)]
#[expect(dead_code, reason = "the shares are only printed")]
pub struct Outcome {
    /// Overfilled nodes, and devices that a pod of Berth's shares with another pod.
    pub collisions: usize,
    /// kube-scheduler 1.34.3 races with itself, also where no Berth runs. The guard refuses only what collides with
    /// Berth's work.
    devices_that_kube_scheduler_gave_twice: usize,
    bound_by_berth: usize,
    bound_by_kube_scheduler: usize,
}

/// Waits until the cluster is full, and neither scheduler has bound anything for a second.
fn finish(api: &Api, capacity: usize) -> Outcome {
    wait_until("the cluster to be full", || bound(api) >= capacity);
    wait_until("the bindings to end", || {
        let before = bound(api);
        sleep(Duration::from_secs(1));
        bound(api) == before
    });
    let contested = schedulers_of_devices_given_twice(api);
    let involving_berth = contested.iter().filter(|schedulers| schedulers.contains("berth")).count();
    let pods = api.list(BOUND_PODS);
    let bound_by_berth = pods.iter().filter(|pod| pod["spec"]["schedulerName"] == "berth").count();
    Outcome {
        collisions: overfilled_nodes(api).len() + involving_berth,
        devices_that_kube_scheduler_gave_twice: contested.len() - involving_berth,
        bound_by_berth,
        bound_by_kube_scheduler: pods.len() - bound_by_berth,
    }
}

/// For each device that several claims have, the schedulers of those claims' pods.
fn schedulers_of_devices_given_twice(api: &Api) -> Vec<BTreeSet<String>> {
    let pods = api.list("/api/v1/pods");
    let mut holders = BTreeMap::<_, Vec<String>>::new();
    for claim in api.list(CLAIMS) {
        let uses_claim =
            |pod: &&Value| pod["spec"]["resourceClaims"][0]["resourceClaimName"] == claim["metadata"]["name"];
        for device in devices_of(&claim) {
            let user = pods.iter().find(uses_claim).expect("each claim has its pod");
            holders.entry(device).or_default().push(user["spec"]["schedulerName"].as_str().unwrap().into());
        }
    }
    holders.into_values().filter(|schedulers| schedulers.len() > 1).map(BTreeSet::from_iter).collect()
}

/// Pods of one CPU, for the two schedulers in turn.
fn contenders(site: &Site, pairs: usize) -> Vec<Value> {
    (0..pairs)
        .flat_map(|pair| [site.ours(&format!("ours-{pair}"), 1), site.stock(&format!("stock-{pair}"), 1)])
        .collect()
}

fn add_nodes(site: &Site, count: usize, cpus: u32) -> Vec<String> {
    (0..count).map(|number| site.add(&site.node(&number.to_string(), cpus))).collect()
}

/// Creates the pods at once, and calls `midway` when a third of the room is taken.
fn burst(api: &Api, pods: &[Value], capacity: usize, midway: &mut dyn FnMut()) -> Outcome {
    scope(|scope| {
        scope.spawn(|| api.create_all(pods));
        wait_until("the race to be under way", || bound(api) >= capacity / 3);
        midway();
    });
    finish(api, capacity)
}

fn pods_leave_a_full_cluster(site: &Site, midway: &mut dyn FnMut()) -> Outcome {
    const NODES: usize = 4;
    let nodes = add_nodes(site, NODES, 1);
    let resident = |(number, node): (usize, &String)| site.api.create(&site.resident(&format!("old-{number}"), node));
    let residents = Vec::from_iter(nodes.iter().enumerate().map(resident));
    let pending = contenders(site, NODES);
    site.api.create_all(&pending);
    for pod in &pending {
        site.api.wait_unschedulable(pod, "Insufficient cpu");
    }
    for (number, resident) in residents.iter().enumerate() {
        // Long enough for the first backoffs to end, so that both schedulers react at once.
        sleep(Duration::from_secs(1));
        site.api.delete(resident);
        if number == NODES / 2 {
            midway();
        }
        let on_node = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", nodes[number]);
        wait_until("the room to be taken", || !site.api.list(&on_node).is_empty());
    }
    finish(site.api, NODES)
}

fn both_fill_fifty_nodes(site: &Site, midway: &mut dyn FnMut()) -> Outcome {
    add_nodes(site, 50, 3);
    burst(site.api, &contenders(site, 100), 150, midway)
}

fn both_allocate_eighty_gpus(site: &Site, midway: &mut dyn FnMut()) -> Outcome {
    for node in add_nodes(site, 10, 64) {
        site.api.create(&slice(&node, gpus(8)));
    }
    let claims = Vec::from_iter((0..100).map(|number| site.claim(&number.to_string())));
    site.api.create_all(&claims);
    let pods = Vec::from_iter(claims.iter().zip(contenders(site, 50)).map(|(claim, pod)| using(claim, pod)));
    burst(site.api, &pods, 80, midway)
}

/// Empties the cluster for the next race.
pub fn clear(api: &Api) {
    // The nodes go first, or the Pending pods would be given the room of the deleted pods.
    api.call("DELETE", "/api/v1/nodes", None);
    api.call("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0", None);
    api.call("DELETE", "/apis/resource.k8s.io/v1/resourceslices", None);
    let claims = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
    api.call("DELETE", claims, None);
    for claim in api.list(claims) {
        let path = format!("{claims}/{}", claim["metadata"]["name"].as_str().unwrap());
        api.call("PATCH", &path, Some(&json!({"metadata": {"finalizers": null}})));
    }
}

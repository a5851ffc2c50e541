//! Pods that each need two others to be evicted from a full cluster.

use std::collections::BTreeSet;

use berth_tests::{ControlPlane, json};

use crate::contender::Contender;
use crate::full_nodes::{self, RESIDENT_MILLICORES, SLOTS, Slot};
use crate::report::{Figure, Figures};
use crate::usage::{cpu_seconds, settle};

const PREEMPTORS: usize = 5;
/// The least important pods that no budget protects. Each scheduler starts its search at another node,
/// so victims are compared by their slots.
const VICTIMS: [Slot; 2] = [1, 2];

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let api = &plane.api;
    let running = contender.start(plane);
    let processes = running.processes();
    settle(&processes);

    let cpu_before = cpu_seconds(&processes);
    let mut preemptors = Vec::new();
    let mut nodes = Vec::new();
    for number in 0..PREEMPTORS {
        let requests = json!({"cpu": format!("{}m", 3 * RESIDENT_MILLICORES)});
        let mut pod = full_nodes::pod(format!("urgent-{number}"), 10_000, SLOTS, requests);
        pod["spec"]["schedulerName"] = contender.scheduler_name().into();
        api.create(&pod);
        nodes.push(api.wait_bound(&pod).trim_start_matches("node-").parse().unwrap());
        preemptors.push(pod);
    }
    let cpu = cpu_seconds(&processes) - cpu_before;
    drop(running);

    api.delete_all(&preemptors);
    for node in nodes {
        assert_eq!(full_nodes::empty_slots(api, node), BTreeSet::from(VICTIMS), "the victims on node-{node}");
        api.create_all(&VICTIMS.map(|slot| full_nodes::resident(node, slot)));
    }
    Figures::from([(Figure::CpuMillisPerPod, cpu * 1000.0 / PREEMPTORS as f64)])
}

//! Preemption, where victims take time to stop and their controllers replace them.

use std::collections::BTreeSet;
use std::thread::sleep;

use berth_tests::objects::workload;
use berth_tests::{Value, json, wait_until};

use crate::cluster::Cluster;
use crate::pods::{self, BERTH, HIGH_PRIORITY, KUBE_SCHEDULER, NODES, pod, pod_for};
use crate::{QUIET, kubectl, runs};

/// The label selector of the Deployment's pods.
const WEB: &str = "app%3Dweb";
/// How many seconds each of its pods takes to stop.
const STOP_DELAYS: [u32; 3] = [0, 3, 6];
const VICTIM_MILLICORES: u32 = 200;

/// Tells from the API server's lists which pods have been deleted.
#[derive(Default)]
struct Victims {
    seen: BTreeSet<String>,
}

impl Victims {
    /// The pods that an earlier call saw, and that are now leaving or gone.
    fn so_far(&mut self, current: &[Value]) -> Vec<String> {
        self.seen.extend(current.iter().map(|pod| pods::name(pod).to_owned()));
        let is_staying = |name: &str| current.iter().any(|pod| pods::name(pod) == name && !pods::is_leaving(pod));
        self.seen.iter().filter(|name| !is_staying(name)).cloned().collect()
    }
}

#[test]
fn replacements_do_not_take_the_room_of_three_victims() {
    let cluster = Cluster::take();
    let node = NODES[0];
    let room = VICTIM_MILLICORES * STOP_DELAYS.len() as u32;
    cluster.leave_free(&[node], room);
    let mut web = workload("Deployment", "web", VICTIM_MILLICORES, json!({"replicas": STOP_DELAYS.len()}));
    web["spec"]["template"]["spec"] = pod_for(node, "web", KUBE_SCHEDULER, VICTIM_MILLICORES)["spec"].take();
    cluster.api.create(&web);

    for run in runs() {
        // After the first run, these are the replacements, which get the room once the preemptor has left.
        let running = cluster.wait_settled(WEB, STOP_DELAYS.len());
        for (pod, seconds) in running.iter().zip(STOP_DELAYS) {
            pods::delay_stop(pod, seconds);
        }
        let mut victims = Victims::default();
        victims.so_far(&running);

        let mut preemptor = pod_for(node, &format!("preemptor-{run}"), BERTH, room);
        preemptor["spec"]["priorityClassName"] = HIGH_PRIORITY.into();
        cluster.api.create(&preemptor);
        wait_until("the preemptor to run", || {
            let victims = victims.so_far(&cluster.admitted_pods(WEB));
            assert!(victims.len() <= running.len(), "run {run} has too many victims: {victims:?}");
            pods::is_running(&cluster.api.get(&preemptor))
        });
        sleep(QUIET);
        assert_eq!(victims.so_far(&cluster.admitted_pods(WEB)), Vec::from_iter(running.iter().map(pods::name)));
        kubectl(&format!("delete pod {}", pods::name(&preemptor)));
    }
}

#[test]
fn no_pod_preempts_berths_replicas() {
    let cluster = Cluster::take();
    // Only a replica's room could be freed.
    cluster.leave_free(&NODES, 0);
    let replicas = || Vec::from_iter(cluster.release.replicas().iter().map(|replica| replica.name().to_owned()));
    let before = replicas();
    assert_eq!(before.len(), 2);

    // The chart's priority stops the first two. The third outranks it, and only Berth's own rule stops that one.
    let rivals = [(KUBE_SCHEDULER, HIGH_PRIORITY), (BERTH, HIGH_PRIORITY), (BERTH, "system-node-critical")];
    let rivals = rivals.map(|(scheduler, class)| {
        let mut rival = pod(&format!("{scheduler}-{class}"), scheduler, 100);
        rival["spec"]["priorityClassName"] = class.into();
        cluster.api.create(&rival)
    });
    wait_until("the schedulers to try the pods", || {
        rivals.iter().all(|rival| cluster.api.get(rival)["status"]["conditions"].is_array())
    });
    sleep(2 * QUIET);

    assert_eq!(replicas(), before, "a replica was preempted");
    for rival in &rivals {
        cluster.api.wait_unschedulable(rival, "Insufficient cpu");
    }
}

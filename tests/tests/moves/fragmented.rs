//! A hundred nodes that churn has left half full.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Instant;

use berth_tests::fragmented::Cluster;
use berth_tests::objects::assert_no_node_overfilled;
use berth_tests::{Shim, Value, dist, json, run, wait_until};

use crate::site::{QUIET, Site, name, node_of};

struct Rehearsal {
    site: Site,
    cluster: Cluster,
    /// What `simulate` has planned on the live cluster.
    plan: Value,
}

/// The controllers adopt the ReplicaSets and the pods.
fn orphan(mut object: Value) -> Value {
    if object["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet" {
        object["metadata"]["ownerReferences"] = Value::Null;
    }
    object
}

impl Rehearsal {
    fn start(seed: u64) -> Self {
        let site = Site::without_controllers();
        let cluster = Cluster::fragmented(seed, 100);
        site.api.create_all(&Vec::from_iter(cluster.manifests().into_iter().map(orphan)));
        wait_until("the pods to run", || site.api.list("/api/v1/pods?fieldSelector=status.phase%3DPending").is_empty());
        site.start_controllers();
        let all_have = |path: &str, field: &str, other: &str| {
            site.api.list(path).iter().all(|it| it.pointer(field).is_some() && it.pointer(field) == it.pointer(other))
        };
        wait_until("the controllers to settle", || {
            all_have("/apis/apps/v1/deployments", "/status/readyReplicas", "/spec/replicas")
                && all_have(
                    "/apis/policy/v1/poddisruptionbudgets",
                    "/status/disruptionsAllowed",
                    "/spec/maxUnavailable",
                )
        });
        let mut simulate = Command::new(dist("bin/scheduler-shim"));
        simulate.args(["simulate", "--consolidate", "-o", "json", "--kubeconfig"]).arg(site.plane.file("kubeconfig"));
        let plan = serde_json::from_str(&run(&mut simulate)).unwrap();
        cluster.gain_of(&plan).unwrap();
        Self { site, cluster, plan }
    }

    fn planned_moves(&self) -> usize {
        self.plan["moves"].as_array().unwrap().len()
    }

    fn berth(&self) -> Shim {
        let berth = self.site.berth(&json!({"consolidate": true, "maxConcurrentMoves": 20}));
        self.site.remove_terminating_pods();
        berth
    }

    /// Waits until the moves end, and gives the nodes that have only their agent.
    fn finish(&self, berth: &Shim) -> BTreeSet<String> {
        wait_until("a move", || berth.metric("berth_moves_total", &[]) > 0.0);
        let mut busy_at = Instant::now();
        wait_until("the moves to end", || {
            if berth.metric("berth_pending_moves", &[]) > 0.0 {
                busy_at = Instant::now();
            }
            busy_at.elapsed() > QUIET
        });
        assert_eq!(berth.metric("berth_moves_total", &["failed"]), 0.0);
        assert_no_node_overfilled(&self.site.api);
        let pods = Vec::from_iter(self.site.api.pods().into_iter().filter(|pod| !name(pod).starts_with("agent")));
        assert_eq!(pods.len(), self.cluster.replicas().count());
        assert!(pods.iter().all(|pod| pod["status"]["phase"] == "Running"));
        let used = BTreeSet::from_iter(pods.iter().map(node_of));
        self.site
            .api
            .list("/api/v1/nodes")
            .iter()
            .map(name)
            .filter(|node| !used.contains(node))
            .map(String::from)
            .collect()
    }

    fn planned_nodes(&self) -> BTreeSet<String> {
        serde_json::from_value(self.plan["summary"]["nodesFreed"].clone()).unwrap()
    }
}

#[test]
fn the_cluster_reaches_its_plan_with_exactly_the_planned_evictions() {
    let rehearsal = Rehearsal::start(1);
    let berth = rehearsal.berth();
    assert_eq!(rehearsal.finish(&berth), rehearsal.planned_nodes());
    assert_eq!(rehearsal.site.evictions(), rehearsal.planned_moves());
    assert_eq!(berth.metric("berth_moves_total", &["completed"]), rehearsal.planned_moves() as f64);
    println!("{} evictions free {} nodes", rehearsal.planned_moves(), rehearsal.planned_nodes().len());
}

#[test]
fn a_leader_that_is_killed_twice_costs_few_more_evictions() {
    let rehearsal = Rehearsal::start(2);
    let planned = rehearsal.planned_moves();
    for _ in 0..2 {
        let doomed = rehearsal.berth();
        wait_until("a part of the plan", || doomed.metric("berth_moves_total", &["started"]) >= (planned / 4) as f64);
    }
    let freed = rehearsal.finish(&rehearsal.berth()).len();
    let evictions = rehearsal.site.evictions();
    let planned_nodes = rehearsal.planned_nodes().len();
    println!("{evictions} evictions free {freed} nodes, and {planned} were to free {planned_nodes}");
    assert!(evictions.abs_diff(planned) * 20 <= planned, "{evictions} evictions, for a plan of {planned}");
    assert!(freed * 20 >= planned_nodes * 19, "{freed} nodes, for a plan of {planned_nodes}");
}

//! What only moves depend on: pods that become Ready, disruption budgets, and the Eviction API.

use std::collections::BTreeMap;

use berth_tests::{Value, json};
use fastrand::Rng;

use super::store::Key;
use super::world::World;
use crate::manifests::{namespace, workload_name};
use crate::model::Pod;

/// Far longer than a move may take.
const SLOW_START: i64 = 900_000;

pub struct Services {
    rng: Rng,
    /// When each running pod is Ready, by its id.
    ready_at: BTreeMap<usize, i64>,
    /// The store's version when there was last nothing to do.
    idle_version: u64,
}

/// Two workloads in three have a budget, which lets one pod go at a time, or a whole gang.
fn max_unavailable(workload: usize, world: &World) -> Option<usize> {
    let its = &world.cluster.workloads[workload];
    (!workload.is_multiple_of(3)).then_some(if its.is_gang() { its.cpus.len() } else { 1 })
}

fn is_ready(pod: &Pod, world: &World) -> bool {
    let conditions = &world.store.get(&world.key_of("Pod", pod)).unwrap()["status"]["conditions"];
    conditions.as_array().is_some_and(|all| all.iter().any(|it| it["type"] == "Ready"))
}

/// How many of the workload's pods that should run are not Ready.
pub fn unavailable_in(workload: usize, world: &World) -> usize {
    let its = &world.cluster.workloads[workload];
    let ready = world.cluster.running_in(workload).filter(|pod| is_ready(pod, world)).count();
    its.cpus.len() - its.succeeded - ready
}

/// Whether the Eviction API would evict one more of the workload's pods.
pub fn budget_allows(workload: usize, world: &World) -> bool {
    max_unavailable(workload, world).is_none_or(|most| unavailable_in(workload, world) < most)
}

fn budget(workload: usize, world: &World) -> Option<Value> {
    let most = max_unavailable(workload, world)?;
    let its = &world.cluster.workloads[workload];
    let expected = its.cpus.len() - its.succeeded;
    let allowed = most.saturating_sub(unavailable_in(workload, world));
    let name = workload_name(workload);
    Some(json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace(its.team)},
        "spec": {"maxUnavailable": most, "selector": {"matchLabels": {"app": name}}},
        "status": {"expectedPods": expected, "desiredHealthy": expected.saturating_sub(most), "disruptionsAllowed": allowed},
    }))
}

impl Services {
    pub fn new(rng: Rng) -> Self {
        Self { rng, ready_at: BTreeMap::new(), idle_version: 0 }
    }

    pub fn next_chore_at(&self) -> Option<i64> {
        self.ready_at.values().copied().min()
    }

    /// Does one chore that is due, and tells whether there was one. With bad luck, a pod is slow to start.
    pub fn do_chore(&mut self, bad_luck: u8, world: &mut World) -> bool {
        if self.idle_version == world.store.version() && self.next_chore_at().is_none_or(|time| time > world.now) {
            return false;
        }
        let has_worked = self.start_a_pod(bad_luck, world) || update_a_budget(world);
        if !has_worked {
            self.idle_version = world.store.version();
        }
        has_worked
    }

    fn start_a_pod(&mut self, bad_luck: u8, world: &mut World) -> bool {
        let mut draw = || world.now + if self.rng.u8(..200) < bad_luck { SLOW_START } else { self.rng.i64(0..10_000) };
        let starting = world.cluster.running().filter(|pod| !is_ready(pod, world));
        self.ready_at =
            starting.map(|pod| (pod.id, self.ready_at.get(&pod.id).copied().unwrap_or_else(&mut draw))).collect();
        let Some((&id, _)) = self.ready_at.iter().find(|(_, time)| **time <= world.now) else { return false };
        world.store.edit(&world.key_of("Pod", world.cluster.pod(id)), |manifest| {
            manifest["status"]["conditions"].as_array_mut().unwrap().push(json!({"type": "Ready", "status": "True"}));
        });
        world.changed_at = world.now;
        true
    }
}

fn update_a_budget(world: &mut World) -> bool {
    let is_outdated =
        |budget: &Value| world.store.get(&Key::of(budget)).is_none_or(|it| it["status"] != budget["status"]);
    let outdated = (0..world.cluster.workloads.len()).filter_map(|workload| budget(workload, world)).find(is_outdated);
    outdated.map(|budget| world.store.put(budget)).is_some()
}

//! A second scheduler, which packs its pods by an outdated view, and whose bindings pass the guard.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::manifests::{allocatable_cpus, name_of, node_of, requested_cpus, with};
use super::world::{Binding, World};
use crate::guard::{BindingRequest, Departures, Overdue, Ruling};

pub const NAME: &str = "default-scheduler";

#[derive(Default)]
pub struct OtherScheduler {
    nodes: BTreeMap<String, Value>,
    pods: BTreeMap<String, Value>,
    /// The node of each pod that it has placed, and does not yet see there.
    assumed: BTreeMap<String, String>,
    /// Sent, and not yet at admission.
    sent: VecDeque<Binding>,
    pub admissions: u64,
    pub refusals: u64,
}

impl OtherScheduler {
    /// Its watch catches up, and it learns which of its bindings have failed.
    pub fn look(&mut self, world: &World) {
        self.nodes.clone_from(&world.nodes);
        self.pods.clone_from(&world.pods);
        let is_under_way = |pod: &String| self.sent.iter().chain(&world.admitted).any(|binding| binding.pod == *pod);
        self.assumed.retain(|pod, _| is_under_way(pod));
    }

    /// Places one of its pods on the first node with room, or marks it unschedulable.
    pub fn schedule(&mut self, position: usize, world: &mut World) {
        let is_queued = |pod: &&Value| pod["spec"]["schedulerName"] == NAME && self.place_of(pod).is_none();
        let queue = Vec::from_iter(self.pods.values().filter(is_queued));
        let Some(pod) = queue.get(position % queue.len().max(1)) else { return };
        let name = name_of(pod);
        if let Some(node) = self.nodes.keys().find(|node| requested_cpus(pod) <= self.free_cpus(node)) {
            self.assumed.insert(name.clone(), node.clone());
            self.sent.push_back(Binding { pod: name, node: node.clone() });
        } else if let Some(current) = world.pods.get(&name) {
            let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            world.put(with(current.clone(), "status.conditions", json!([condition])));
        }
    }

    /// One of its bindings reaches admission.
    pub fn reach_admission(&mut self, position: usize, fails_lookups: bool, world: &mut World) {
        let Some(binding) = self.sent.remove(position % self.sent.len().max(1)) else { return };
        if is_allowed(&binding, fails_lookups, world) {
            self.admissions += 1;
            world.admitted.push_back(binding);
        } else {
            self.refusals += 1;
            check_that_it_collides(&binding, world);
        }
    }

    fn place_of<'a>(&'a self, pod: &'a Value) -> Option<&'a str> {
        node_of(pod).or(self.assumed.get(&name_of(pod)).map(String::as_str))
    }

    fn free_cpus(&self, node: &str) -> i64 {
        let pods = self.pods.values().filter(|pod| self.place_of(pod) == Some(node));
        allocatable_cpus(&self.nodes[node]) - pods.map(requested_cpus).sum::<i64>()
    }
}

/// Plays the guard's server, which answers the scheduler's questions from the API server.
fn is_allowed(binding: &Binding, fails_lookups: bool, world: &mut World) -> bool {
    let uid = Some(binding.pod.clone());
    let mut request = BindingRequest {
        uid,
        node: binding.node.clone(),
        is_dry_run: false,
        pod: None,
        departures: Departures::NotLookedUp,
    };
    loop {
        match world.drive(|scheduler| scheduler.review_binding(&request)) {
            Ruling::Allow => return true,
            Ruling::Refuse(_) => return false,
            Ruling::NeedsPod => match world.pods.get(&binding.pod) {
                Some(pod) => request.pod = Some(pod.to_string().into()),
                None => return true,
            },
            Ruling::Doubt(_) if fails_lookups => request.departures = Departures::LookupFailed,
            Ruling::Doubt(suspects) => {
                let uids = suspects.into_iter().map(|suspect| suspect.uid);
                request.departures = Departures::Known(uids.filter(|uid| !world.pods.contains_key(uid)).collect());
            }
        }
    }
}

fn check_that_it_collides(binding: &Binding, world: &World) {
    let env = &world.scheduler.env;
    let pods = env.cache.snapshot().pods_on(&binding.node);
    let mut pods = pods.chain(env.holds.nominees_on(&binding.node).map(|pod| env.cluster().pod_at(pod)));
    assert!(pods.any(|pod| pod.scheduler_name() != NAME), "{} is refused where Berth has nothing", binding.pod);
}

/// Plays the guard's upkeep: a probe comes back, and what was admitted and never stored is withdrawn.
pub fn keep_up_guard(world: &mut World) {
    world.drive(|scheduler| scheduler.note_guard_probe());
    for overdue in world.drive(|scheduler| scheduler.take_overdue_admissions()) {
        let Overdue::Binding { pod, admission } = overdue else { panic!("no claim has been admitted") };
        // The API server has ended a request long before it is overdue.
        world.admitted.retain(|binding| binding.pod != pod.name);
        let current = world.pods.get(&pod.name);
        if current.is_none_or(|pod| node_of(pod).is_none()) {
            let is_gone = current.is_none();
            world.drive(|scheduler| scheduler.withdraw_binding(&pod.uid, admission, is_gone));
        }
    }
}

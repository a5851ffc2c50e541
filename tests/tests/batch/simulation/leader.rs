//! The scheduler, and the API server's answers to its requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_devices::api::Claim;
use berth_devices::{ClaimWrite, Step, WriteOutcome};
use berth_objects::Metadata;
use berth_scheduler::ingest::Change;
use berth_scheduler::metrics::Metrics;
use berth_scheduler::moves::{Plan, Request};
use berth_scheduler::{Action, ClusterCopy, Eviction, Installation, Mode, Scheduler, Write};
use berth_snapshot::Snapshot;
use berth_tests::{Value, json};
use scheduler_shim::plugins::Loaded;

use super::services::budget_allows;
use super::store::{Key, WatchEvent};
use super::world::World;
use crate::manifests::number_in;
use crate::model::Pod;
use crate::model::rules::{self, Verdict};

/// What goes wrong with one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Luck {
    Good,
    Refused,
    /// The first victim never stops.
    Stuck,
}

/// A pod that the Eviction API has evicted.
pub struct Moved {
    pub pod: Pod,
    pub destination: usize,
}

pub struct Leader<'a> {
    loaded: &'a Loaded,
    pub scheduler: Scheduler,
    metrics: Arc<Metrics>,
    /// They may overtake each other.
    requests: Vec<Action>,
    moved: Vec<Moved>,
}

fn scheduler(mode: Mode, loaded: &Loaded, metrics: Arc<Metrics>) -> Scheduler {
    let stopwatch = || Duration::ZERO;
    Scheduler::new(mode, Installation::default(), &loaded.configuration, Snapshot::new().unwrap(), metrics, stopwatch)
        .unwrap()
}

impl<'a> Leader<'a> {
    /// Like the real one, a new leader places nothing until it has listed everything.
    pub fn new(loaded: &'a Loaded, world: &mut World) -> Self {
        let metrics = Arc::<Metrics>::default();
        let scheduler = scheduler(Mode::Run, loaded, Arc::clone(&metrics));
        let mut leader = Self { loaded, scheduler, metrics, requests: Vec::new(), moved: Vec::new() };
        leader.scheduler.set_time(world.now);
        world.store.relist();
        while let Some(event) = world.store.take_event(0) {
            leader.observe(event);
        }
        leader
    }

    pub fn observe(&mut self, WatchEvent { object, is_deletion }: WatchEvent) {
        let text = |field: &str| object[field].as_str().unwrap();
        let (kind, form) = self.scheduler.watched_kinds().find(text("apiVersion"), text("kind")).unwrap();
        let kind = Arc::new(kind.clone());
        let json = object.to_string();
        let change = if is_deletion {
            Change::Deleted { key: Metadata::of(&json).unwrap().key(&kind), kind }
        } else {
            Change::parse(&kind, form, &json).unwrap()
        };
        self.scheduler.apply(change).unwrap();
    }

    pub fn saves_room(&self) -> bool {
        self.scheduler.update_gauges();
        self.metrics.render().contains("berth_saved_room_age_seconds{")
    }

    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    /// Takes the scheduler's new actions, and shows each to `see`.
    pub fn collect(&mut self, mut see: impl FnMut(&Action) -> Verdict) -> Verdict {
        for action in self.scheduler.take_actions() {
            see(&action)?;
            if let Action::Bind { .. }
            | Action::Write { .. }
            | Action::WriteClaims { .. }
            | Action::Evict { .. }
            | Action::Plan { .. }
            | Action::EvictToMove { .. }
            | Action::EditPod { .. }
            | Action::EditNode { .. }
            | Action::Status { .. } = action
            {
                self.requests.push(action);
            }
        }
        Ok(())
    }

    /// Answers the request that `choice` picks. There must be one.
    pub fn answer(&mut self, choice: usize, luck: Luck, world: &mut World) -> Verdict {
        match self.requests.remove(choice % self.requests.len()) {
            Action::Bind { ticket, pod, node, annotations, .. } => {
                let outcome = if luck == Luck::Refused {
                    Err("refused".into())
                } else {
                    bind(&pod.name, &node, &annotations, world)?
                };
                self.scheduler.finish_binding(ticket, outcome);
            }
            Action::Write { ticket, writes } => {
                if luck == Luck::Refused || !writes.iter().all(|write| select_node(write, world) || write.is_repeat) {
                    self.scheduler.write_failed(ticket, "refused".into());
                }
            }
            Action::WriteClaims { id, writes, .. } => {
                let [write] = &writes[..] else { unreachable!("a pod has one claim") };
                let is_refused = luck == Luck::Refused && !write.is_undoing();
                let (outcome, error) = if is_refused {
                    (WriteOutcome::Unchanged, Some("refused".into()))
                } else {
                    write_claim(write, world)
                };
                self.scheduler.finish_claim_writes(id, &[outcome], error);
            }
            Action::Evict { evictions } => self.evict(&evictions, luck, world),
            Action::Status { pod, resource_version, condition, nominated_node, .. } => {
                let key = Key::new("Pod", &pod.namespace, &pod.name);
                if world
                    .store
                    .get(&key)
                    .is_some_and(|stored| stored["metadata"]["resourceVersion"] == *resource_version)
                {
                    let conditions = Vec::from_iter(condition.map(|it| json!({"type": "PodScheduled", "status": "False", "reason": it.reason, "message": it.message})));
                    let status =
                        json!({"conditions": conditions, "nominatedNodeName": nominated_node.unwrap_or_default()});
                    world.store.edit(&key, |stored| stored["status"] = status);
                }
            }
            Action::Plan { id, request } => {
                let plan = self.plan(&request, world);
                self.scheduler.adopt_plan(id, plan);
            }
            Action::EvictToMove { pod } => {
                let outcome = self.evict_to_move(number_in(&pod.name), luck, world);
                self.scheduler.finish_eviction(&pod.uid, outcome);
            }
            Action::EditPod { .. } | Action::EditNode { .. } if luck == Luck::Refused => {}
            Action::EditPod { pod, annotations, .. } => {
                world.store.edit(&Key::new("Pod", &pod.namespace, &pod.name), |stored| annotate(stored, annotations));
            }
            Action::EditNode { name, annotations } => {
                world.store.edit(&Key::new("Node", "", &name), |stored| annotate(stored, annotations));
            }
            _ => unreachable!(),
        }
        Ok(())
    }

    pub fn take_moved(&mut self) -> Vec<Moved> {
        std::mem::take(&mut self.moved)
    }

    fn plan(&self, request: &Request, world: &World) -> Plan {
        let loaded = self.loaded.with_own_instances().unwrap();
        let planner = scheduler(Mode::Simulate { explain: false }, &loaded, Arc::default());
        let mut copy = ClusterCopy::new(planner, None, world.now).unwrap();
        for object in world.store.everything() {
            let text = |field: &str| object[field].as_str().unwrap();
            let (kind, _) = self.scheduler.watched_kinds().find(text("apiVersion"), text("kind")).unwrap();
            copy.add(&Arc::new(kind.clone()), object.to_string().into()).unwrap();
        }
        copy.plan(request)
    }

    fn evict_to_move(&mut self, id: usize, luck: Luck, world: &mut World) -> Result<(), String> {
        let Some(pod) = world.find(id).filter(|pod| !pod.is_leaving).cloned() else { return Ok(()) };
        if luck == Luck::Refused || world.protected.contains(&pod.workload) || !budget_allows(pod.workload, world) {
            return Err("refused".into());
        }
        let marks = &world.store.get(&world.key_of("Pod", &pod)).unwrap()["metadata"]["annotations"];
        let destination = number_in(marks["berth/moving-to"].as_str().unwrap());
        world.evict(id, "EvictionByEvictionAPI", luck == Luck::Stuck);
        self.moved.push(Moved { pod, destination });
        Ok(())
    }

    fn evict(&mut self, evictions: &[Eviction], luck: Luck, world: &mut World) {
        let is_protected = |eviction: &Eviction| {
            world.find(number_in(&eviction.victim.name)).is_some_and(|pod| world.protected.contains(&pod.workload))
        };
        if !evictions.iter().any(is_protected) {
            for (position, eviction) in evictions.iter().enumerate() {
                world.evict(
                    number_in(&eviction.victim.name),
                    "PreemptionByScheduler",
                    luck == Luck::Stuck && position == 0,
                );
            }
            return;
        }
        for eviction in evictions {
            if is_protected(eviction) {
                self.scheduler.eviction_failed(&eviction.victim.uid, &eviction.preemptor.uid);
            } else {
                self.scheduler.eviction_called_off(&eviction.victim.uid);
            }
        }
    }
}

/// The inner result is the API server's answer.
fn bind(
    pod: &str,
    node: &str,
    annotations: &BTreeMap<String, String>,
    world: &mut World,
) -> Result<Result<(), String>, String> {
    let Some(pod) = world.find(number_in(pod)).cloned() else { return Ok(Err("not found".into())) };
    let node = number_in(node);
    if pod.node.is_some() {
        return Err(format!("{pod:?} is bound twice"));
    }
    if !world.has_node(node) {
        // The garbage collector deletes a pod on a node that does not exist.
        world.remove(pod.id);
        return Ok(Ok(()));
    }
    rules::check_placement(&pod, node, world.holdings_of(&pod), &world.cluster)?;
    world.bind(&pod, node, annotations);
    Ok(Ok(()))
}

fn annotate(object: &mut Value, edits: BTreeMap<&str, Option<String>>) {
    let annotations = &mut object["metadata"]["annotations"];
    for (key, value) in edits {
        annotations[key] = value.into();
    }
    annotations.as_object_mut().unwrap().retain(|_, value| !value.is_null());
}

/// `false` is a conflict.
fn select_node(write: &Write, world: &mut World) -> bool {
    let [.., namespace, _, name] = Vec::from_iter(write.path.split('/'))[..] else { unreachable!() };
    let key = Key::new("PersistentVolumeClaim", namespace, name);
    let metadata = &write.patch["metadata"];
    let is_current = world.store.get(&key).unwrap()["metadata"]["resourceVersion"] == metadata["resourceVersion"];
    if is_current {
        world.select_node(key, metadata["annotations"].clone());
    }
    is_current
}

fn write_claim(write: &ClaimWrite, world: &mut World) -> (WriteOutcome, Option<String>) {
    let key = Key::new("ResourceClaim", &write.key().namespace, &write.key().name);
    loop {
        let current = world.store.get(&key).map(|claim| Claim::parse(&claim.to_string()).unwrap());
        let outcome = current.as_ref().map_or(WriteOutcome::Missing, |claim| WriteOutcome::Exists(claim.version()));
        match write.next_step(current.as_ref()) {
            Step::Done => return (outcome, None),
            Step::Refuse(reason) => return (outcome, Some(reason)),
            Step::Create(json) | Step::Update { json, .. } => world.store.put(json.parse().unwrap()),
            Step::Delete => world.store.delete(&key),
        }
    }
}

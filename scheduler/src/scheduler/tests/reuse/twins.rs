//! Two schedulers that hear of the same changes. Only one reuses answers, and both must act alike.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use berth_abi::Kind;
use berth_snapshot::Snapshot;
use fastrand::Rng;
use serde_json::Value;

use super::guests::{Guests, take_nodes_scored};
use crate::action::{Action, FailureKind};
use crate::clock::Millis;
use crate::default_plugins::DEFAULT_PLUGINS;
use crate::ingest::Change;
use crate::installation::Installation;
use crate::mode::Mode;
use crate::scheduler::Scheduler;
use crate::scheduler::tests::manifests::{name_of, with};
use crate::scheduler::tests::world::configuration_of;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub bindings: u64,
    pub evictions: u64,
    pub failures: u64,
    pub nodes_scored_with_reuse: u64,
    pub nodes_scored_afresh: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.bindings += other.bindings;
        self.evictions += other.evictions;
        self.failures += other.failures;
        self.nodes_scored_with_reuse += other.nodes_scored_with_reuse;
        self.nodes_scored_afresh += other.nodes_scored_afresh;
    }
}

pub struct Twins {
    reusing: Scheduler,
    asking: Scheduler,
    nodes: BTreeMap<String, Value>,
    pods: BTreeMap<String, Value>,
    tally: Tally,
}

fn scheduler(guests: Guests, reuses_answers: bool) -> Scheduler {
    let mut plugins: Vec<_> = DEFAULT_PLUGINS.iter().map(|plugin| plugin.spec("{}").unwrap()).collect();
    plugins.extend(guests.specs());
    let mode = Mode::Simulate { explain: false };
    let snapshot = Snapshot::new().unwrap();
    let mut scheduler =
        Scheduler::new(mode, Installation::default(), &configuration_of(&plugins), snapshot, Arc::default(), || {
            Duration::ZERO
        })
        .unwrap();
    scheduler.set_reuse(reuses_answers);
    scheduler
}

impl Twins {
    pub fn new(guests: Guests) -> Self {
        Self {
            reusing: scheduler(guests, true),
            asking: scheduler(guests, false),
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            tally: Tally::default(),
        }
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    fn both(&mut self) -> [&mut Scheduler; 2] {
        [&mut self.reusing, &mut self.asking]
    }

    pub fn put(&mut self, manifest: Value) {
        let api_version = manifest["apiVersion"].as_str().unwrap();
        let watched = self.asking.watched_kinds().find(api_version, manifest["kind"].as_str().unwrap());
        let (kind, form) = watched.unwrap();
        let kind = Arc::new(kind.clone());
        for scheduler in self.both() {
            scheduler.apply(Change::parse(&kind, form, &manifest.to_string()).unwrap()).unwrap();
        }
        match kind.as_kind() {
            Kind::NODE => self.nodes.insert(name_of(&manifest), manifest),
            Kind::POD => self.pods.insert(name_of(&manifest), manifest),
            _ => None,
        };
    }

    pub fn set_version(&mut self, minor: u32) {
        for scheduler in self.both() {
            scheduler.apply(Change::Version { minor }).unwrap();
        }
    }

    pub fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        if let Some(mut node) = self.nodes.remove(name) {
            edit(&mut node);
            self.put(node);
        }
    }

    pub fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.delete(Kind::NODE, name);
    }

    pub fn delete_some_pod(&mut self, random: &mut Rng) {
        if let Some(name) = random.choice(self.pods.keys()).cloned() {
            self.delete_pod(&name);
        }
    }

    fn delete_pod(&mut self, name: &str) {
        self.pods.remove(name);
        self.delete(Kind::POD, name);
    }

    fn delete(&mut self, kind: Kind, key: &str) {
        for scheduler in self.both() {
            scheduler.apply(Change::Deleted { kind: Arc::new(kind.into()), key: key.into() }).unwrap();
        }
    }

    /// Lets this time pass, and then does all that is due.
    pub fn run_for(&mut self, time: Millis) {
        for scheduler in self.both() {
            scheduler.set_time(scheduler.now() + time);
        }
        while self.step() {}
    }

    fn step(&mut self) -> bool {
        let has_worked = self.reusing.step(usize::MAX);
        self.tally.nodes_scored_with_reuse += take_nodes_scored();
        assert_eq!(self.asking.step(usize::MAX), has_worked);
        self.tally.nodes_scored_afresh += take_nodes_scored();

        let actions = self.asking.take_actions();
        assert_eq!(format!("{:?}", self.reusing.take_actions()), format!("{actions:?}"));
        let has_acted = !actions.is_empty();
        for action in actions {
            self.perform(action);
        }
        has_worked || has_acted
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Bind { ticket, pod, node, .. } => {
                self.tally.bindings += 1;
                for scheduler in self.both() {
                    scheduler.finish_binding(ticket, Ok(()));
                }
                self.put(with(self.pods[&pod.name].clone(), "spec.nodeName", node));
            }
            Action::Evict { evictions } => {
                self.tally.evictions += 1;
                for eviction in evictions {
                    self.delete_pod(&eviction.victim.name);
                }
            }
            Action::Failed { message, kind, .. } => {
                assert_eq!(kind, FailureKind::Rejection, "{message}");
                self.tally.failures += 1;
            }
            _ => {}
        }
    }
}

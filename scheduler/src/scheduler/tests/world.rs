//! An API server whose watch events and answers arrive only when a test lets them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use berth_abi::Kind;
use berth_abi::OwnedKind;
use berth_snapshot::Snapshot;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::manifests::{name_of, node_of};
use super::plugin::{self, Ledger, pass_time, read_clock};
use crate::action::{Action, Eviction};
use crate::clock::{Millis, millis};
use crate::configuration::{Configuration, Enabled, PluginSpec, ProfileSpec};
use crate::default_plugins::DEFAULT_PLUGINS;
use crate::ingest::Change;
use crate::installation::Installation;
use crate::mode::Mode;
use crate::scheduler::Scheduler;

pub const CONFIG_MAPS: Kind = Kind::new("v1", "ConfigMap", "configmaps");
const MAX_IN_FLIGHT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Accept,
    Refuse,
}

pub struct Binding {
    pub pod: String,
    pub node: String,
}

pub struct World {
    pub scheduler: Scheduler,
    pub ledger: Arc<Mutex<Ledger>>,
    pub nodes: BTreeMap<String, Value>,
    pub pods: BTreeMap<String, Value>,
    /// Another scheduler's bindings that have passed admission, and are not yet stored.
    pub admitted: VecDeque<Binding>,
    /// The actions that only report.
    pub reports: Vec<Action>,
    /// When each pod was bound.
    pub bound_at: BTreeMap<String, Millis>,
    pub evictions: u32,
    /// How many changes the snapshot has had no room for.
    pub refusals: u32,
    watch: VecDeque<Change>,
    requests: VecDeque<Action>,
    resource_version: u64,
}

/// The default plugins and the scripted one, which reads these kinds.
fn configuration(ledger: &Arc<Mutex<Ledger>>, reads: &[Kind]) -> Configuration {
    let mut plugins: Vec<_> = DEFAULT_PLUGINS.iter().map(|plugin| plugin.spec("{}").unwrap()).collect();
    plugins.push(plugin::spec(ledger, reads.iter().map(|kind| OwnedKind::from(*kind)).collect()));
    configuration_of(&plugins)
}

/// One profile, with each plugin at all its hooks.
pub fn configuration_of(plugins: &[PluginSpec]) -> Configuration {
    let enabled_at = |hook| {
        let implementing = (0..plugins.len()).filter(|plugin| plugins[*plugin].declaration.hooks.contains(hook));
        Ok(implementing.map(|plugin| Enabled { plugin, weight: 1 }).collect())
    };
    let profile = ProfileSpec::new("berth", None, plugins, enabled_at).unwrap();
    Configuration {
        profiles: vec![profile],
        initial_backoff: Duration::from_secs(1),
        max_backoff: Duration::from_secs(10),
        is_for_plans: false,
    }
}

fn kind_of(manifest: &Value) -> Arc<OwnedKind> {
    let kind = [Kind::NODE, Kind::POD, CONFIG_MAPS].into_iter().find(|kind| manifest["kind"] == kind.kind());
    Arc::new(kind.unwrap().into())
}

impl World {
    pub fn new() -> Self {
        Self::with_snapshot(Snapshot::new().unwrap())
    }

    pub fn with_snapshot(snapshot: Snapshot) -> Self {
        let ledger = Arc::default();
        let configuration = configuration(&ledger, &[CONFIG_MAPS]);
        Self {
            scheduler: Scheduler::new(
                Mode::Run,
                Installation { has_guard: true, ..Installation::default() },
                &configuration,
                snapshot,
                Arc::default(),
                read_clock,
            )
            .unwrap(),
            ledger,
            nodes: BTreeMap::new(),
            pods: BTreeMap::new(),
            admitted: VecDeque::new(),
            reports: Vec::new(),
            bound_at: BTreeMap::new(),
            evictions: 0,
            refusals: 0,
            watch: VecDeque::new(),
            requests: VecDeque::new(),
            resource_version: 0,
        }
    }

    pub fn now(&self) -> Millis {
        millis(read_clock())
    }

    /// Creates or replaces an object.
    pub fn put(&mut self, mut manifest: Value) {
        self.resource_version += 1;
        manifest["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        let kind = kind_of(&manifest);
        let form = self.scheduler.watched_kinds().form(kind.as_kind());
        self.watch.push_back(Change::parse_or_unreadable(&kind, form, &manifest.to_string()).unwrap());
        match kind.as_kind() {
            Kind::NODE => self.nodes.insert(name_of(&manifest), manifest),
            Kind::POD => self.pods.insert(name_of(&manifest), manifest),
            _ => None,
        };
    }

    /// Has the watch report this, whatever the API server holds.
    pub fn report(&mut self, change: Change) {
        self.watch.push_back(change);
    }

    pub fn delete_pod(&mut self, name: &str) {
        self.pods.remove(name);
        self.report(Change::Deleted { kind: Arc::new(Kind::POD.into()), key: name.into() });
    }

    pub fn delete_node(&mut self, name: &str) {
        self.nodes.remove(name);
        self.report(Change::Deleted { kind: Arc::new(Kind::NODE.into()), key: name.into() });
    }

    pub fn node_of(&self, pod: &str) -> Option<&str> {
        node_of(&self.pods[pod])
    }

    /// Of its PodScheduled condition.
    pub fn message_of(&self, pod: &str) -> &str {
        self.pods[pod]["status"]["conditions"][0]["message"].as_str().unwrap_or_default()
    }

    pub fn failures_of(&self, name: &str) -> usize {
        self.reports.iter().filter(|action| matches!(action, Action::Failed { pod, .. } if pod.name == name)).count()
    }

    pub fn reload(&mut self, reads: &[Kind]) {
        let configuration = configuration(&self.ledger, reads);
        self.drive(|scheduler| scheduler.configure(&configuration).unwrap());
    }

    /// Loses the lease and wins it again. A new leader lists the pods before it places any.
    pub fn change_leader(&mut self) {
        self.requests.clear();
        while self.store_admitted(0, Answer::Accept) {}
        self.drive(Scheduler::stand_down);
        while self.deliver() {}
    }

    pub fn step(&mut self) -> bool {
        self.drive(|scheduler| scheduler.step(MAX_IN_FLIGHT))
    }

    /// Delivers one watch event, if there is one.
    pub fn deliver(&mut self) -> bool {
        let Some(change) = self.watch.pop_front() else { return false };
        if self.drive(|scheduler| scheduler.apply(change)).is_err() {
            self.refusals += 1;
        }
        true
    }

    /// Answers one request, if there is one. Requests may overtake each other.
    pub fn answer(&mut self, position: usize, answer: Answer) -> bool {
        let Some(request) = self.requests.remove(position % self.requests.len().max(1)) else { return false };
        match request {
            Action::Bind { ticket, pod, node, .. } => {
                let outcome = self.bind(&pod.name, &node, answer);
                self.drive(|scheduler| scheduler.finish_binding(ticket, outcome));
            }
            Action::Evict { evictions } => {
                for Eviction { victim, preemptor, .. } in evictions {
                    if answer == Answer::Accept {
                        self.evictions += 1;
                        self.delete_pod(&victim.name);
                    } else {
                        self.drive(|scheduler| scheduler.eviction_failed(&victim.uid, &preemptor.uid));
                    }
                }
            }
            Action::Status { pod, resource_version, condition, nominated_node, .. } => {
                let current = self.pods.get(&pod.name);
                if let Some(manifest) = current.filter(|pod| pod["metadata"]["resourceVersion"] == *resource_version) {
                    let mut manifest = manifest.clone();
                    if let Some(condition) = condition {
                        manifest["status"]["conditions"] = json!([{
                            "type": "PodScheduled", "status": "False", "reason": condition.reason, "message": condition.message,
                        }]);
                    }
                    manifest["status"]["nominatedNodeName"] = nominated_node.unwrap_or_default().into();
                    self.put(manifest);
                }
            }
            other => panic!("{other:?} is no request"),
        }
        true
    }

    /// Ends one of the admitted bindings, if there is one. A later webhook may still refuse it.
    pub fn store_admitted(&mut self, position: usize, answer: Answer) -> bool {
        let Some(binding) = self.admitted.remove(position % self.admitted.len().max(1)) else { return false };
        // The other scheduler learns of a failure when it next looks.
        let _ = self.bind(&binding.pod, &binding.node, answer);
        true
    }

    /// Does one piece of whatever there is to do, with no delay and no refusal.
    pub fn advance(&mut self) -> bool {
        self.deliver() || self.answer(0, Answer::Accept) || self.step()
    }

    /// Goes on until nothing is left to do within this time.
    pub fn run_for(&mut self, time: Millis) {
        self.run_checking(time, |_| ());
    }

    pub fn run_checking(&mut self, time: Millis, check: impl Fn(&Self)) {
        let end = self.now() + time;
        for _ in 0..100_000 {
            check(self);
            if self.advance() {
                continue;
            }
            let next = self.scheduler.next_timer().map_or(end, |timer| timer.min(end));
            if self.now() >= end {
                return;
            }
            assert!(next > self.now(), "a timer is due, and there is no work");
            pass_time(Duration::from_millis((next - self.now()).cast_unsigned()));
        }
        panic!("the scheduler never comes to rest");
    }

    fn bind(&mut self, pod: &str, node: &str, answer: Answer) -> Result<(), String> {
        let Some(mut manifest) = self.pods.get(pod).cloned() else { return Err("not found".into()) };
        assert_eq!(node_of(&manifest), None, "{pod} is bound twice");
        if answer == Answer::Refuse {
            return Err("refused".into());
        }
        manifest["spec"]["nodeName"] = node.into();
        manifest["status"] = json!({});
        self.put(manifest);
        self.bound_at.insert(pod.into(), self.now());
        Ok(())
    }

    pub fn drive<T>(&mut self, call: impl FnOnce(&mut Scheduler) -> T) -> T {
        self.scheduler.set_time(self.now());
        let result = call(&mut self.scheduler);
        for action in self.scheduler.take_actions() {
            match action {
                Action::Bind { .. } | Action::Evict { .. } | Action::Status { .. } => self.requests.push_back(action),
                _ => self.reports.push(action),
            }
        }
        result
    }
}

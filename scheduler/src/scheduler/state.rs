//! What the scheduler is made of, and what all its parts use.

use std::rc::{Rc, Weak};
use std::sync::Arc;

use berth_abi::OwnedKind;
use berth_abi::{Cluster, Code, Events, Hook, Kind, PodId};
use berth_devices::ClaimKey;
use berth_devices::api::Claim;
use berth_snapshot::Snapshot;
use rustc_hash::FxHashMap;

use super::bystanders::Bystanders;
use super::pacing::Pacing;
use super::recounts::Recounts;
use crate::action::Action;
use crate::bindings::Bindings;
use crate::cache::{Cache, UnreadableObjects};
use crate::claim_users::ClaimUsers;
use crate::claim_writes::ClaimWrites;
use crate::clock::{Millis, Stopwatch};
use crate::configuration::Configuration;
use crate::events::EventSet;
use crate::framework::{Cycle, Effects, Environment, Framework, Profile, Runtime, Status};
use crate::ingest::WatchedKinds;
use crate::metrics::Metrics;
use crate::nominator::Nominator;
use crate::pending::{BackoffPolicy, PendingPod};
use crate::queue::Queue;
use crate::saved_room::SavedRoom;
use crate::waiting_pods::WaitingPods;

/// Who drives the scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    /// Every pending pod is ours, and time passes only for Permit and backoff.
    Simulate {
        explain: bool,
    },
    /// No pod is ours, and the default plugins are kube-scheduler's job.
    Extender,
    /// Every pending pod is judged when another scheduler binds it, and none is placed.
    Shadow,
}

/// A pod's place among those of its priority.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub number: u64,
    pub at: Millis,
}

pub struct Scheduler {
    pub(super) mode: Mode,
    pub(super) is_replaying: bool,
    pub(super) profiles: Vec<Rc<Profile>>,
    /// Those of earlier configs, on which cycles may still run.
    pub(super) retired_profiles: Vec<Weak<Profile>>,
    pub(super) watched_kinds: WatchedKinds,
    /// What only retired profiles read.
    pub(super) retired_kinds: Vec<OwnedKind>,
    pub(super) backoff: BackoffPolicy,

    pub(super) cache: Cache,
    pub(super) unreadable: UnreadableObjects,
    pub(super) pending: FxHashMap<PodId, PendingPod>,
    pub(super) queue: Queue,
    pub(super) nominator: Nominator,
    pub(super) waiting_pods: WaitingPods,
    pub(super) bindings: Bindings,
    pub(super) claim_writes: ClaimWrites,
    pub(super) claim_users: ClaimUsers,

    pub(super) runtime: Runtime,
    pub(super) pacing: Pacing,
    pub(super) bystanders: Bystanders,
    pub(super) recounts: Recounts,
    /// As the last step was told.
    pub(super) max_in_flight: usize,
    pub(super) arrivals: u64,
    /// By UID.
    pub(super) kept_places: FxHashMap<String, Arrival>,
    /// What has happened that the queue has yet to hear of.
    pub(super) new_events: EventSet,
    /// What plugins have asked for. Every public method serves these before it returns.
    pub(super) effects: Effects,
    pub(super) actions: Vec<Action>,
}

/// A cycle that has just begun.
pub(super) struct NewCycle {
    pub cycle: Cycle,
    /// Why Berth cannot judge the pod.
    pub obstacle: Option<Status>,
}

impl Scheduler {
    /// It starts with the cluster in `snapshot`, which must be empty.
    pub fn new(
        mode: Mode,
        configuration: &Configuration,
        snapshot: Snapshot,
        metrics: Arc<Metrics>,
        stopwatch: Stopwatch,
    ) -> anyhow::Result<Self> {
        let has_real_time = !matches!(mode, Mode::Simulate { .. });
        let mut scheduler = Self {
            mode,
            is_replaying: false,
            profiles: Vec::new(),
            retired_profiles: Vec::new(),
            watched_kinds: WatchedKinds::default(),
            retired_kinds: Vec::new(),
            backoff: BackoffPolicy::default(),
            cache: Cache::new(snapshot),
            unreadable: UnreadableObjects::default(),
            pending: FxHashMap::default(),
            queue: Queue::default(),
            nominator: Nominator::default(),
            waiting_pods: WaitingPods::default(),
            bindings: Bindings::default(),
            claim_writes: ClaimWrites::default(),
            claim_users: ClaimUsers::default(),
            runtime: Runtime::new(stopwatch, metrics, has_real_time),
            pacing: Pacing::default(),
            bystanders: Bystanders::default(),
            recounts: Recounts::default(),
            max_in_flight: usize::MAX,
            arrivals: 0,
            kept_places: FxHashMap::default(),
            new_events: EventSet::NONE,
            effects: Effects::default(),
            actions: Vec::new(),
        };
        scheduler.configure(configuration)?;
        Ok(scheduler)
    }

    pub fn now(&self) -> Millis {
        self.runtime.now()
    }

    pub fn set_time(&mut self, now: Millis) {
        self.runtime.set_time(now);
    }

    /// Whether equal pods share plugins' answers, as they do at first. No result depends on it.
    pub fn set_reuse(&mut self, reuses_answers: bool) {
        self.runtime.set_reuse(reuses_answers);
    }

    /// For a simulation in which pods come and go. As on a cluster with little to do, a pod that may fit is
    /// then retried at once, and whenever a plugin has asked for that.
    pub fn start_replay(&mut self) {
        self.is_replaying = true;
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.cache.cluster()
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.cache.snapshot()
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.cache.into_snapshot()
    }

    pub fn profiles(&self) -> &[Rc<Profile>] {
        &self.profiles
    }

    /// What the driver must watch.
    pub fn watched_kinds(&self) -> &WatchedKinds {
        &self.watched_kinds
    }

    /// Why a kind that a plugin needs for every pod cannot be read, if one cannot.
    pub fn refusal(&self) -> Option<&str> {
        let is_needed = |kind: &OwnedKind| {
            [Kind::NODE, Kind::POD].contains(&kind.as_kind()) || self.profiles.iter().any(|profile| profile.reads(kind))
        };
        self.cache.refusals().find(|(kind, _)| is_needed(kind)).map(|(_, reason)| reason)
    }

    /// As the watch last showed it.
    pub fn claim(&self, key: &ClaimKey) -> Option<&Arc<Claim>> {
        self.cache.inventory().claim(key)
    }

    pub fn pod_by_uid(&self, uid: &str) -> Option<PodId> {
        self.cache.pod_by_uid(uid)
    }

    /// The manifest of a pod that has no node.
    pub fn pending_json(&self, uid: &str) -> Option<Arc<str>> {
        let pending = self.pending.get(&self.pod_by_uid(uid)?)?;
        Some(pending.manifest.json())
    }

    /// What the driver must do, in order.
    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// How many bindings, and writes of a pod's claims, await the API server.
    pub fn in_flight(&self) -> usize {
        self.bindings.in_flight() + self.claim_writes.len()
    }

    /// Those of the objects of this kind that it has.
    pub(crate) fn keys(&self, kind: &OwnedKind) -> Vec<String> {
        let mut keys = self.cache.keys(kind);
        keys.extend(self.unreadable.keys(kind));
        keys
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        self.runtime.metrics()
    }

    pub(super) fn profile_named(&self, name: &str) -> Option<&Rc<Profile>> {
        self.profiles.iter().find(|profile| profile.name() == name)
    }

    /// The profile that places this pod, if it is ours.
    pub(super) fn profile_of(&self, pod: PodId) -> Option<&Rc<Profile>> {
        let named = self.profile_named(self.cluster().pod_at(pod).scheduler_name());
        match self.mode {
            Mode::Run => named,
            Mode::Simulate { .. } | Mode::Shadow => named.or(self.profiles.first()),
            Mode::Extender => None,
        }
    }

    /// Begins a cycle for one of our pending pods, in which `hooks` may run.
    pub(super) fn begin_cycle(&mut self, pod: PodId, hooks: &[Hook]) -> Option<NewCycle> {
        let profile = Rc::clone(self.profile_of(pod)?);
        self.cache.publish_devices();
        let pending = self.pending.get_mut(&pod)?;
        let mut obstacle = None;
        let mut document = None;
        if let Err(full) = self.cache.check_room() {
            obstacle = Some(Status::of_berth(Code::Error, format!("Berth cannot read the whole cluster: {full}")));
        } else if let Some(newer) = self.unreadable.get(Kind::POD, self.cache.cluster().pod_at(pod).uid()) {
            obstacle = Some(Status::of_berth(Code::Error, newer.to_string()));
        } else if profile.reads_pod_document_at(hooks) {
            match pending.manifest.document() {
                Ok(whole) => document = Some(whole),
                Err(error) => {
                    obstacle = Some(Status::of_berth(Code::Error, format!("Berth cannot read this pod: {error}")));
                }
            }
        }
        let cycle = Cycle::new(self.runtime.next_cycle_id(), profile, pod, document, pending.queued_at);
        Some(NewCycle { cycle, obstacle })
    }

    /// Runs a batch of a cycle's hooks, and keeps what the plugins ask for until it is served.
    pub(super) fn run_plugins<T>(&mut self, cycle: &mut Cycle, batch: impl FnOnce(&mut Framework) -> T) -> T {
        let environment = Environment {
            cache: &mut self.cache,
            unreadable: &self.unreadable,
            nominator: &self.nominator,
            runtime: &mut self.runtime,
        };
        let finished = Framework::run(cycle, environment, batch);
        self.effects.append(finished.effects);
        finished.value
    }

    pub(super) fn end_cycle(&mut self, mut cycle: Cycle) {
        self.run_plugins(&mut cycle, |framework| framework.release());
    }

    /// Holds room for a pod on a node, or on none.
    pub(super) fn nominate(&mut self, pod: PodId, node: Option<&str>) {
        self.cache.set_nominated(pod, node.is_some());
        self.change_held_room(|nominator| nominator.set(pod, node));
    }

    pub(super) fn save_room(&mut self, saved: SavedRoom) {
        self.change_held_room(|nominator| nominator.saved_rooms_mut().insert(saved));
    }

    pub(super) fn stop_saving(&mut self, is_given_up: impl Fn(&SavedRoom) -> bool) {
        self.change_held_room(|nominator| nominator.saved_rooms_mut().remove(is_given_up));
    }

    /// `change` tells whether it has freed any, which to other pods is as if one had left.
    fn change_held_room(&mut self, change: impl FnOnce(&mut Nominator) -> bool) {
        let has_freed_room = change(&mut self.nominator);
        if has_freed_room {
            self.new_events |= Events::POD_REMOVED.into();
        }
    }

    /// The pod has left its group, if it had one.
    pub(super) fn stop_saving_for_pod(&mut self, pod: PodId) {
        self.stop_saving(|saved| saved.is_for(pod));
    }

    /// Tells the unschedulable pods, and those that may yet be rejected, what has happened.
    pub(super) fn deliver_events(&mut self) {
        let mut moved = self.deliver_device_news() + self.queue.move_followers();
        let events = std::mem::take(&mut self.new_events);
        if !events.is_empty() {
            self.bindings.record_events(events);
            moved += self.queue.move_hinted_by(events);
        }
        if moved > 0 {
            self.count_incoming("backoff", "ClusterEvent", moved);
        }
    }

    pub(super) fn count_incoming(&self, queue: &'static str, event: &'static str, pods: u64) {
        self.metrics().incoming_pods.get_or_create(&[("queue", queue.into()), ("event", event.into())]).inc_by(pods);
    }
}

//! The pods that wait for an attempt.
//!
//! A pod is active (sorted for its turn), due at a time, or parked until a change that one of the
//! plugins that rejected it cares about. A parked pod has a time too, in case a change is missed.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use berth_abi::declaration::{Declaration, Read};
use berth_abi::{Events, PodId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::framework::Profile;
use berth_scheduler::metrics::Metrics;

/// A set of changes: events in the low 32 bits, and above them kinds, by hash. A collision costs
/// only a needless retry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wake(u128);

impl Wake {
    pub fn events(events: Events) -> Self {
        Self(events.bits().into())
    }

    pub fn kind(kind: &Read) -> Self {
        Self(1 << (32 + FxBuildHasher.hash_one(kind) % 96))
    }

    pub fn of(declaration: &Declaration) -> Self {
        declaration.reads.iter().map(Self::kind).fold(Self::events(declaration.events), Self::with)
    }

    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// Why a pod is parked.
pub struct Parked {
    pub wake: Wake,
    /// The end of its backoff.
    pub not_before: i64,
    pub is_gated: bool,
    pub profile: Rc<Profile>,
    pub plugins: BTreeSet<usize>,
}

enum Place {
    Active([i64; 4]),
    Due(i64),
    Parked(Option<i64>, Parked),
}

pub struct Queue {
    /// With each pod's order of arrival.
    places: FxHashMap<PodId, (u64, Place)>,
    active: BTreeSet<([i64; 4], u64, PodId)>,
    timers: BTreeSet<(i64, u64, PodId)>,
    /// Few sets of plugins reject pods, so a change looks at few entries.
    parked: FxHashMap<Wake, BTreeSet<PodId>>,
    changes: Wake,
    metrics: Arc<Metrics>,
}

impl Queue {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        let (places, active, timers, parked, changes) = Default::default();
        Self { places, active, timers, parked, changes, metrics }
    }

    pub fn count_incoming(&self, queue: &'static str, event: &'static str) {
        self.metrics.incoming_pods.get_or_create(&[("queue", queue.into()), ("event", event.into())]).inc();
    }

    pub fn remove(&mut self, pod: PodId) -> Option<u64> {
        let (arrival, place) = self.places.remove(&pod)?;
        match place {
            Place::Active(key) => drop(self.active.remove(&(key, arrival, pod))),
            Place::Due(time) => drop(self.timers.remove(&(time, arrival, pod))),
            Place::Parked(until, parked) => {
                until.map(|time| self.timers.remove(&(time, arrival, pod)));
                self.parked.get_mut(&parked.wake).map(|pods| pods.remove(&pod));
            }
        }
        Some(arrival)
    }

    pub fn activate(&mut self, pod: PodId, arrival: u64, key: [i64; 4]) {
        self.remove(pod);
        self.active.insert((key, arrival, pod));
        self.places.insert(pod, (arrival, Place::Active(key)));
    }

    pub fn set_due(&mut self, pod: PodId, arrival: u64, time: i64) {
        self.remove(pod);
        self.timers.insert((time, arrival, pod));
        self.places.insert(pod, (arrival, Place::Due(time)));
    }

    pub fn park(&mut self, pod: PodId, arrival: u64, until: Option<i64>, parked: Parked) {
        self.remove(pod);
        self.timers.extend(until.map(|time| (time, arrival, pod)));
        self.parked.entry(parked.wake).or_default().insert(pod);
        self.places.insert(pod, (arrival, Place::Parked(until, parked)));
    }

    /// Has a queued pod that is not yet active admitted at `time` at the latest.
    pub fn hasten(&mut self, pod: PodId, time: i64) {
        match self.places.get(&pod) {
            Some((arrival, Place::Due(due))) => self.set_due(pod, *arrival, time.min(*due)),
            Some((arrival, Place::Parked(..))) => self.set_due(pod, *arrival, time),
            _ => {}
        }
    }

    pub fn note(&mut self, wake: Wake) {
        self.changes = self.changes.with(wake);
    }

    pub fn take_wake(&mut self) -> Wake {
        std::mem::take(&mut self.changes)
    }

    /// Wakes the pods that the noted changes concern, and gives those changes.
    pub fn wake(&mut self) -> Wake {
        let changes = self.take_wake();
        if changes != Wake::default() {
            for pod in Vec::from_iter(self.parked.extract_if(|wake, _| wake.meets(changes)).flat_map(|(_, pods)| pods))
            {
                if let Some((arrival, Place::Parked(_, parked))) = self.places.get(&pod) {
                    self.set_due(pod, *arrival, parked.not_before);
                    self.count_incoming("backoff", "ClusterEvent");
                }
            }
        }
        changes
    }

    pub fn next_timer(&self) -> Option<i64> {
        self.timers.first().map(|(time, ..)| *time)
    }

    pub fn pop_due(&mut self, now: i64) -> Option<PodId> {
        let &(_, _, pod) = self.timers.first().filter(|(time, ..)| *time <= now)?;
        self.remove(pod).map(|_| pod)
    }

    pub fn pop(&mut self) -> Option<PodId> {
        let &(_, _, pod) = self.active.first()?;
        self.remove(pod).map(|_| pod)
    }

    /// Each pod's queue, by kube-scheduler's name for it, and why it is parked.
    pub fn census(&self) -> impl Iterator<Item = (&'static str, Option<&Parked>)> {
        self.places.values().map(|(_, place)| match place {
            Place::Active(_) | Place::Due(i64::MIN) => ("active", None),
            Place::Due(_) => ("backoff", None),
            Place::Parked(_, parked) => (if parked.is_gated { "gated" } else { "unschedulable" }, Some(parked)),
        })
    }
}

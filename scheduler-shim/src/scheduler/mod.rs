//! The scheduler as a state machine: changes and time go in, [`Action`]s come out. It does no I/O,
//! so `run` and `simulate` share all of it.
//!
//! ```text
//! change ─▶ queue ─▶ attempt ─▶ assumed ─▶ Permit ─▶ PreBind ─▶ Bind action ─▶ bound
//!             ▲         │ rejected            └────────┴───────────┴─ failed: Unreserve, forget ─┐
//!             └─────────┴────────────────────────────────────────────────────────────────────────┘
//! ```

mod action;
mod attempt;
mod binding;
mod changes;
mod gauges;
mod queue;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use berth_abi::PodId;
use berth_abi::host::ScheduledCondition;
use rustc_hash::FxHashMap;

pub use self::action::{Action, PodRef, Ticket};
use self::binding::Binding;
use self::queue::Queue;
pub use self::queue::Wake;
use crate::framework::{Framework, Profile};
use crate::plugins::Loaded;
use berth_scheduler::metrics::Metrics;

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
}

/// What a pod's status says about its scheduling.
#[derive(Clone, Default, PartialEq)]
struct PodStatus {
    condition: Option<ScheduledCondition>,
    nominated_node: Option<String>,
}

/// A pod with no node, whichever scheduler it names.
struct Pending {
    json: Arc<str>,
    resource_version: String,
    /// Breaks ties in the queue by order of arrival.
    arrival: u64,
    first_seen: Instant,
    queued_at: i64,
    attempts: u32,
    observed: PodStatus,
    /// What we last asked its status to be, until the watch shows that.
    desired: Option<PodStatus>,
}

pub struct Scheduler {
    pub framework: Framework,
    mode: Mode,
    profiles: Vec<Rc<Profile>>,
    /// The first and the longest, in milliseconds.
    backoff: (i64, i64),
    pods: FxHashMap<Box<str>, PodId>,
    pending: FxHashMap<PodId, Pending>,
    arrivals: u64,
    queue: Queue,
    bindings: FxHashMap<PodId, Binding>,
    /// When each binding next needs attention.
    binding_timers: BTreeSet<(i64, PodId)>,
    /// Bindings that are past Permit and wait for their turn at the API server.
    permitted: std::collections::VecDeque<Ticket>,
    in_flight: usize,
    actions: Vec<Action>,
}

impl Scheduler {
    pub fn new(mode: Mode, loaded: &Loaded, metrics: Arc<Metrics>) -> anyhow::Result<Self> {
        let mut framework = Framework::new(metrics.clone())?;
        framework.backs_off_quick_failures = !matches!(mode, Mode::Simulate { .. });
        let mut scheduler = Self {
            framework,
            mode,
            profiles: Vec::new(),
            backoff: (0, 0),
            pods: FxHashMap::default(),
            pending: FxHashMap::default(),
            arrivals: 0,
            queue: Queue::new(metrics),
            bindings: FxHashMap::default(),
            binding_timers: BTreeSet::new(),
            permitted: Default::default(),
            in_flight: 0,
            actions: Vec::new(),
        };
        scheduler.configure(loaded)?;
        Ok(scheduler)
    }

    /// Switches to a config. Cycles in progress finish on the old one; every other pod is retried.
    pub fn configure(&mut self, loaded: &Loaded) -> anyhow::Result<()> {
        let profile = |(config, plugins)| {
            Profile::new(&mut self.framework, config, plugins, self.mode == Mode::Extender).map(Rc::new)
        };
        self.profiles = loaded.profiles().map(profile).collect::<Result<_, _>>()?;
        self.backoff = (loaded.config.initial_backoff.as_millis() as i64, loaded.config.max_backoff.as_millis() as i64);
        for pod in Vec::from_iter(self.pending.keys().copied()) {
            self.enqueue(pod, "ConfigChange");
        }
        self.framework.trim_stores();
        Ok(())
    }

    pub fn profiles(&self) -> &[Rc<Profile>] {
        &self.profiles
    }

    /// The profile that places this pod, if it is ours.
    pub fn profile_of(&self, pod: PodId) -> Option<&Rc<Profile>> {
        let name = self.framework.snapshot.cluster().pod_at(pod).scheduler_name();
        let named = self.profiles.iter().find(|profile| *profile.name == *name);
        match self.mode {
            Mode::Run => named,
            Mode::Simulate { .. } => named.or(self.profiles.first()),
            Mode::Extender => None,
        }
    }

    pub fn pod_by_uid(&self, uid: &str) -> Option<PodId> {
        self.pods.get(uid).copied()
    }

    /// The manifest of a pod that has no node.
    pub fn pending_json(&self, uid: &str) -> Option<Arc<str>> {
        Some(self.pending.get(self.pods.get(uid)?)?.json.clone())
    }

    /// What the driver must do, in order.
    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// The changes since the last call, for a driver that keeps its own list of rejected pods.
    pub fn take_wake(&mut self) -> Wake {
        self.queue.take_wake()
    }

    /// Does one piece of work, and tells whether there was any. No new attempt starts while
    /// `max_in_flight` bindings await the API server.
    pub fn step(&mut self, max_in_flight: usize) -> bool {
        let worked = self.advance_bindings(max_in_flight) || {
            self.admit_due();
            let pod = (self.in_flight < max_in_flight).then(|| self.queue.pop()).flatten();
            pod.map(|pod| self.attempt(pod)).is_some()
        };
        self.obey_requests();
        worked
    }

    /// When [`step`](Self::step) next has work, if nothing changes.
    pub fn next_timer(&self) -> Option<i64> {
        self.queue.next_timer().into_iter().chain(self.binding_timers.first().map(|(due, _)| *due)).min()
    }

    /// How many bindings await the API server.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    /// Stops retrying a pod.
    pub fn give_up(&mut self, pod: PodId) {
        self.queue.remove(pod);
    }

    pub fn pod_ref(&self, pod: PodId) -> PodRef {
        let view = self.framework.snapshot.cluster().pod_at(pod);
        PodRef {
            namespace: view.namespace().into(),
            name: view.name().into(),
            uid: view.uid().into(),
            scheduler: view.scheduler_name().into(),
        }
    }
}

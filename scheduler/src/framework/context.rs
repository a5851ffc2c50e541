//! What a batch of hooks works with. The other files give [`Framework`] its extension points.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use berth_abi::frame::Reply;
use berth_abi::{Cluster, Code, Hook, NodeId, Pod};

use super::cycle::Cycle;
use super::effects::Effects;
use super::profile::Profile;
use super::status::Status;
use crate::action::PodRef;
use crate::cache::{Cache, UnreadableObjects};
use crate::clock::{Millis, Stopwatch};
use crate::metrics::Metrics;
use crate::nominator::Nominator;

/// Dry runs are numbered apart, so that a cycle's id does not depend on how many were saved.
const FIRST_DRY_RUN: u64 = 1 << 62;

/// What all cycles share, apart from the cluster.
pub(crate) struct Runtime {
    now: Millis,
    stopwatch: Stopwatch,
    metrics: Arc<Metrics>,
    /// Whether quick faults count against a plugin. In virtual time its pause would never end.
    counts_quick_faults: bool,
    pub(super) reuses_answers: bool,
    last_cycle: u64,
    last_dry_run: u64,
    /// The last call's. Its buffers are reused.
    pub(super) reply: Reply,
}

impl Runtime {
    pub fn new(stopwatch: Stopwatch, metrics: Arc<Metrics>, counts_quick_faults: bool) -> Self {
        Self {
            now: 0,
            stopwatch,
            metrics,
            counts_quick_faults,
            reuses_answers: true,
            last_cycle: 0,
            last_dry_run: FIRST_DRY_RUN,
            reply: Reply::default(),
        }
    }

    pub fn set_reuse(&mut self, reuses_answers: bool) {
        self.reuses_answers = reuses_answers;
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    pub fn set_time(&mut self, now: Millis) {
        self.now = now;
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn read_stopwatch(&self) -> Duration {
        (self.stopwatch)()
    }

    pub fn elapsed_since(&self, started: Duration) -> Duration {
        self.read_stopwatch().saturating_sub(started)
    }

    pub fn next_cycle_id(&mut self) -> u64 {
        self.last_cycle += 1;
        self.last_cycle
    }

    pub(super) fn next_dry_run_id(&mut self) -> u64 {
        self.last_dry_run += 1;
        self.last_dry_run
    }

    pub(super) fn counts_quick_faults(&self) -> bool {
        self.counts_quick_faults
    }
}

/// The parts of the scheduler that plugins run against.
pub(crate) struct Environment<'a> {
    pub cache: &'a mut Cache,
    pub unreadable: &'a UnreadableObjects,
    pub nominator: &'a Nominator,
    pub runtime: &'a mut Runtime,
}

/// A batch's result, and what it leaves for the scheduler to do.
pub(crate) struct Finished<T> {
    pub value: T,
    pub effects: Effects,
}

/// Runs one pod's hooks.
pub struct Framework<'a> {
    pub(super) cycle: &'a mut Cycle,
    pub(super) profile: &'a Profile,
    pub(super) cache: &'a mut Cache,
    pub(super) unreadable: &'a UnreadableObjects,
    pub(super) nominator: &'a Nominator,
    pub(super) runtime: &'a mut Runtime,
    pub(super) effects: Effects,
}

impl<'a> Framework<'a> {
    /// Runs a batch of hooks. Plugins can read the whole pod only meanwhile, so that none of them
    /// finds it while it is asked about another.
    pub(crate) fn run<T>(
        cycle: &mut Cycle,
        environment: Environment,
        batch: impl FnOnce(&mut Framework) -> T,
    ) -> Finished<T> {
        let Environment { cache, unreadable, nominator, runtime } = environment;
        let profile = Rc::clone(&cycle.profile);
        if let Some(document) = &cycle.document {
            cache.set_cycle_document(cycle.pod, Some(document));
        }
        let mut framework =
            Framework { cycle, profile: &profile, cache, unreadable, nominator, runtime, effects: Effects::default() };
        let value = batch(&mut framework);
        let effects = framework.effects;
        if cycle.document.is_some() {
            cache.set_cycle_document(cycle.pod, None);
        }
        Finished { value, effects }
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.cache.cluster()
    }

    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    pub fn now(&self) -> Millis {
        self.runtime.now
    }

    pub fn pod_ref(&self) -> PodRef {
        self.cache.pod_ref(self.cycle.pod)
    }

    /// The soonest that a plugin has asked for the pod to be retried.
    pub fn retry_after(&self) -> Option<Millis> {
        self.cycle.retry_after
    }

    /// While a cycle is dry, nothing that plugins ask for is done.
    pub fn set_dry(&mut self, is_dry: bool) {
        self.cycle.is_dry = is_dry;
    }

    pub(crate) fn all_nodes(&self) -> Vec<NodeId> {
        self.cluster().nodes().map(|node| node.id()).collect()
    }

    /// How many plugins have failed under `onFailure: ignore`.
    pub(super) fn count_ignored(&self) -> usize {
        self.cycle.plugins.iter().filter(|plugin| plugin.is_ignored).count()
    }

    pub(super) fn pod(&self) -> Pod<'_> {
        self.cluster().pod_at(self.cycle.pod)
    }

    /// Runs one extension point, within which each plugin has one timeout to spend.
    pub(super) fn extension_point<T>(
        &mut self,
        hook: Hook,
        run_plugins: impl FnOnce(&mut Self) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let started = self.runtime.read_stopwatch();
        for plugin in &mut self.cycle.plugins {
            plugin.spent = Duration::ZERO;
        }
        let result = run_plugins(self);
        if !self.profile.at(hook).is_empty() {
            let code = result.as_ref().map_or_else(|status| status.code, |_| Code::Success);
            let labels = [
                ("extension_point", hook.name().into()),
                ("status", code.name().into()),
                ("profile", self.profile.label().clone()),
            ];
            let seconds = self.runtime.elapsed_since(started).as_secs_f64();
            self.runtime.metrics.extension_point_duration.get_or_create(&labels).observe(seconds);
        }
        result
    }
}

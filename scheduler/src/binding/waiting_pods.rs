//! The assumed pods that Permit plugins keep waiting.

use std::collections::BTreeSet;

use berth_abi::{Code, PodId};
use rustc_hash::FxHashMap;

use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::framework::Environment;
use crate::framework::binding::PermitWait;

pub(super) struct WaitingPod {
    pod: PodId,
    since: Millis,
    waits: Vec<PermitWait>,
}

impl WaitingPod {
    /// Shows plugins and the metrics that the wait is over.
    pub fn end(self, result: Code, env: &mut Environment) {
        let seconds = (env.now() - self.since) as f64 / 1000.0;
        env.metrics.permit_wait.get_or_create(&[("result", result.name().into())]).observe(seconds);
        env.cache.set_waiting(self.pod, false);
    }

    fn shortest_wait(&self) -> Option<PermitWait> {
        self.waits.iter().copied().min_by_key(|wait| wait.timeout)
    }

    fn deadline(&self) -> Option<Millis> {
        Some(self.since + self.shortest_wait()?.timeout)
    }
}

/// A pod that a plugin has kept waiting for as long as it said it might.
pub(super) struct Expired {
    pub pod: PodId,
    pub wait: PermitWait,
}

/// Every pod here has at least one wait, and so a deadline.
#[derive(Default)]
pub(super) struct WaitingPods {
    pods: FxHashMap<PodId, WaitingPod>,
    deadlines: BTreeSet<(Millis, PodId)>,
}

impl WaitingPods {
    pub fn add(&mut self, pod: PodId, waits: Vec<PermitWait>, since: Millis) {
        let waiting = WaitingPod { pod, since, waits };
        if let Some(deadline) = waiting.deadline() {
            self.deadlines.insert((deadline, pod));
            self.pods.insert(pod, waiting);
        }
    }

    pub fn awaited_plugins(&self, pod: PodId) -> impl Iterator<Item = PluginIndex> {
        self.pods.get(&pod).into_iter().flat_map(|waiting| &waiting.waits).map(|wait| wait.plugin)
    }

    pub fn remove(&mut self, pod: PodId) -> Option<WaitingPod> {
        let waiting = self.pods.remove(&pod)?;
        self.deadlines.remove(&(waiting.deadline()?, pod));
        Some(waiting)
    }

    /// Ends the wait for one plugin. If it was the last, the pod stops waiting and is given back.
    pub fn allow(&mut self, pod: PodId, plugin: PluginIndex) -> Option<WaitingPod> {
        let mut waiting = self.remove(pod)?;
        waiting.waits.retain(|wait| wait.plugin != plugin);
        if waiting.waits.is_empty() {
            return Some(waiting);
        }
        self.add(pod, waiting.waits, waiting.since);
        None
    }

    pub fn awaits_other_than(&self, pod: PodId, plugin: PluginIndex) -> bool {
        self.pods.get(&pod).is_some_and(|waiting| waiting.waits.iter().any(|wait| wait.plugin != plugin))
    }

    pub fn contains(&self, pod: PodId) -> bool {
        self.pods.contains_key(&pod)
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn first_expired(&self, now: Millis) -> Option<Expired> {
        let &(_, pod) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now)?;
        Some(Expired { pod, wait: self.pods.get(&pod)?.shortest_wait()? })
    }
}

//! The assumed pods that Permit plugins hold.

use std::collections::BTreeSet;

use berth_abi::PodId;
use rustc_hash::FxHashMap;

use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::framework::Hold;

pub(crate) struct WaitingPod {
    since: Millis,
    holds: Vec<Hold>,
}

impl WaitingPod {
    pub fn since(&self) -> Millis {
        self.since
    }

    fn shortest_hold(&self) -> Option<Hold> {
        self.holds.iter().copied().min_by_key(|hold| hold.timeout)
    }

    fn deadline(&self) -> Option<Millis> {
        Some(self.since + self.shortest_hold()?.timeout)
    }
}

/// A pod that a plugin has held for as long as it said it might.
pub(crate) struct Expired {
    pub pod: PodId,
    pub hold: Hold,
}

/// Every pod here has at least one hold, and so a deadline.
#[derive(Default)]
pub(crate) struct WaitingPods {
    pods: FxHashMap<PodId, WaitingPod>,
    deadlines: BTreeSet<(Millis, PodId)>,
}

impl WaitingPods {
    pub fn add(&mut self, pod: PodId, holds: Vec<Hold>, since: Millis) {
        let waiting = WaitingPod { since, holds };
        if let Some(deadline) = waiting.deadline() {
            self.deadlines.insert((deadline, pod));
            self.pods.insert(pod, waiting);
        }
    }

    pub fn holders_of(&self, pod: PodId) -> impl Iterator<Item = PluginIndex> {
        self.pods.get(&pod).into_iter().flat_map(|waiting| &waiting.holds).map(|hold| hold.plugin)
    }

    pub fn remove(&mut self, pod: PodId) -> Option<WaitingPod> {
        let waiting = self.pods.remove(&pod)?;
        self.deadlines.remove(&(waiting.deadline()?, pod));
        Some(waiting)
    }

    /// Ends one plugin's hold. If it was the last, the pod stops waiting and is given back.
    pub fn allow(&mut self, pod: PodId, plugin: PluginIndex) -> Option<WaitingPod> {
        let mut waiting = self.remove(pod)?;
        waiting.holds.retain(|hold| hold.plugin != plugin);
        if waiting.holds.is_empty() {
            return Some(waiting);
        }
        self.add(pod, waiting.holds, waiting.since);
        None
    }

    pub fn is_held_by_other_than(&self, pod: PodId, plugin: PluginIndex) -> bool {
        self.pods.get(&pod).is_some_and(|waiting| waiting.holds.iter().any(|hold| hold.plugin != plugin))
    }

    pub fn contains(&self, pod: PodId) -> bool {
        self.pods.contains_key(&pod)
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn first_expired(&self, now: Millis) -> Option<Expired> {
        let &(_, pod) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now)?;
        Some(Expired { pod, hold: self.pods.get(&pod)?.shortest_hold()? })
    }
}

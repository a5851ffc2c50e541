//! The unschedulable pods, by what they wait for.
//!
//! When a pod leaves a node, only the first of several pods that are alike is retried. It is their
//! scout: if it still fits nowhere, then neither do they, and otherwise the next one follows it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::rank::QueuedPod;
use crate::events::EventSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cohort {
    pub hints: EventSet,
    /// `None` for the pods that are like no other.
    pub likeness: Option<u64>,
}

/// A pod that an event makes worth another attempt.
pub(super) struct Hinted {
    pub queued: QueuedPod,
    pub is_scout: bool,
}

/// Few sets of plugins reject pods, so an event looks at few entries. No set of pods is empty.
#[derive(Default)]
pub(super) struct Cohorts(FxHashMap<EventSet, FxHashMap<Option<u64>, BTreeSet<QueuedPod>>>);

impl Cohorts {
    pub fn insert(&mut self, cohort: Cohort, queued: QueuedPod) {
        self.0.entry(cohort.hints).or_default().entry(cohort.likeness).or_default().insert(queued);
    }

    pub fn remove(&mut self, cohort: Cohort, queued: QueuedPod) {
        let Some(by_likeness) = self.0.get_mut(&cohort.hints) else { return };
        let Some(pods) = by_likeness.get_mut(&cohort.likeness) else { return };
        pods.remove(&queued);
        if pods.is_empty() {
            by_likeness.remove(&cohort.likeness);
        }
        if by_likeness.is_empty() {
            self.0.remove(&cohort.hints);
        }
    }

    pub fn first(&self, cohort: Cohort) -> Option<QueuedPod> {
        self.0.get(&cohort.hints)?.get(&cohort.likeness)?.first().copied()
    }

    pub fn hinted_by(&self, events: EventSet) -> Vec<Hinted> {
        let mut hinted = Vec::new();
        for (hints, by_likeness) in self.0.iter().filter(|(hints, _)| hints.intersects(events)) {
            for (likeness, pods) in by_likeness {
                let is_scout = likeness.is_some() && hints.shares_only_pod_removal(events);
                let count = if is_scout { 1 } else { pods.len() };
                hinted.extend(pods.iter().take(count).map(|&queued| Hinted { queued, is_scout }));
            }
        }
        hinted
    }

    #[cfg(test)]
    pub fn pods(&self) -> impl Iterator<Item = berth_abi::PodId> {
        self.0.values().flat_map(|by_likeness| by_likeness.values().flatten()).map(|queued| queued.pod)
    }
}

//! Which workloads should not lose a pod now, and whether any pod should.

use std::collections::{BTreeMap, BTreeSet};

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashMap;

use crate::clock::Millis;
use crate::moves::marks::MOVED_FROM;
use crate::plan::Workload;

/// For so long after a move, the move is suspected if the replacement is not Ready.
const PROBATION: Millis = 24 * 60 * 60 * 1000;

struct Unready {
    workload: Workload,
    since: Millis,
}

#[derive(Default)]
pub(super) struct Health {
    /// The controlled pods that are neither Ready nor on their way out.
    unready: FxHashMap<PodId, Unready>,
    counts: FxHashMap<Workload, usize>,
    /// The replacements among them, each with the time of its creation.
    replacements: FxHashMap<PodId, Millis>,
    resting_until: BTreeMap<Workload, Millis>,
}

impl Health {
    /// Only a pod that `is_ours` can be a replacement, whatever its marks say.
    pub fn observe(&mut self, pod: Pod, is_ready: bool, is_ours: bool, now: Millis) {
        if is_ready || pod.is_terminating() || pod.phase().is_finished() {
            return self.forget(pod.id());
        }
        if !self.unready.contains_key(&pod.id())
            && let Some(workload) = Workload::of(pod)
        {
            *self.counts.entry(workload.clone()).or_default() += 1;
            self.unready.insert(pod.id(), Unready { workload, since: now });
        }
        let is_replacement = is_ours && pod.owner().is_some() && pod.annotations().get(MOVED_FROM).is_some();
        if is_replacement && now - pod.created_at() < PROBATION {
            self.replacements.entry(pod.id()).or_insert(pod.created_at());
        }
    }

    pub fn forget(&mut self, pod: PodId) {
        self.replacements.remove(&pod);
        let Some(Unready { workload, .. }) = self.unready.remove(&pod) else { return };
        if let Some(count) = self.counts.remove(&workload).filter(|count| *count > 1) {
            self.counts.insert(workload, count - 1);
        }
    }

    pub fn is_unready(&self, pod: PodId) -> bool {
        self.unready.contains_key(&pod)
    }

    /// A replacement that is still pending has no mark to show what it is.
    pub fn note_failure_of(&mut self, replacement: PodId) {
        if self.is_unready(replacement) {
            self.replacements.insert(replacement, 0);
        }
    }

    /// Whether a replacement has had its time, and is not Ready. Any replica can tell, so that outlasts the leader.
    pub fn has_failed_replacement(&self, patience: Millis, now: Millis) -> bool {
        self.replacements.values().any(|created_at| now - created_at >= patience)
    }

    /// Whether the workload has a pod that is not Ready, other than the pending pods that room is being made for.
    pub fn is_unsettled(&self, workload: &Workload, excused: impl Iterator<Item = PodId>) -> bool {
        let Some(count) = self.counts.get(workload) else { return false };
        *count > excused.filter(|pod| self.unready.get(pod).is_some_and(|it| it.workload == *workload)).count()
    }

    /// Has plans leave out a workload that has held one up.
    pub fn rest(&mut self, workload: Workload, until: Millis) {
        self.resting_until.insert(workload, until);
    }

    /// The workloads that are resting, and those with a pod that has not been Ready for longer than `patience`.
    pub fn resting(&mut self, patience: Millis, now: Millis) -> BTreeSet<Workload> {
        self.resting_until.retain(|_, until| *until > now);
        let ailing = self.unready.values().filter(|it| now - it.since >= patience).map(|it| &it.workload);
        ailing.chain(self.resting_until.keys()).cloned().collect()
    }
}

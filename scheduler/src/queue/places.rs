//! Where each queued pod is, and the moves between those places.

use std::collections::BTreeSet;
use std::rc::Rc;

use berth_abi::PodId;
use berth_snapshot::Snapshot;
use rustc_hash::FxHashMap;

use super::cohorts::{Cohort, Cohorts, Hinted};
use super::lanes::{Lanes, Standings};
use super::rank::QueuedPod;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::events::EventSet;
use crate::framework::enqueue::Share;
use crate::framework::{Profile, Suspicion};
use crate::preemption::DeadEnd;

/// The end of the backoff of a pod that has none.
pub(super) const AT_ONCE: Millis = Millis::MIN;

/// Why a pod is unschedulable, and what would make it worth another attempt.
pub(super) struct Unschedulable {
    pub profile: Rc<Profile>,
    pub plugins: BTreeSet<PluginIndex>,
    pub rejected_at: RejectedAt,
    pub cohort: Cohort,
    pub dead_end: Option<Rc<DeadEnd>>,
    /// An early attempt found this, and preemption has yet to be tried.
    pub is_provisional: bool,
    pub backoff_until: Millis,
    /// When the pod is retried even if nothing happens.
    pub retry_at: Option<Millis>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RejectedAt {
    PreEnqueue,
    Filter,
    /// At Reserve or later. Giving up its room is itself an event, so such pods could retry each other for
    /// ever, and do not leave their backoff early.
    Reserve,
}

/// A deferred pod, and the suspicion that it was deferred with.
pub(super) struct Deferred {
    pub pod: PodId,
    pub suspicion: Suspicion,
}

/// What has become of a pod that was retried for its cohort.
#[derive(PartialEq)]
enum Scouting {
    GoesOn,
    CameBack,
    Left,
}

enum Place {
    Active,
    Backoff { until: Millis },
    Unschedulable(Unschedulable),
    Deferred(Suspicion),
}

struct Entry {
    queued: QueuedPod,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    due: Millis,
    arrival: u64,
    pod: PodId,
}

impl Entry {
    fn timer(&self) -> Option<Timer> {
        let due = match &self.place {
            Place::Backoff { until } => *until,
            Place::Unschedulable(unschedulable) => unschedulable.retry_at?,
            Place::Active | Place::Deferred(_) => return None,
        };
        Some(Timer { due, arrival: self.queued.arrival, pod: self.queued.pod })
    }
}

/// `entries` is the truth, and the other fields index it.
#[derive(Default)]
pub(super) struct Places {
    entries: FxHashMap<PodId, Entry>,
    active: Lanes,
    timers: BTreeSet<Timer>,
    /// The pods in backoff that may leave it early.
    hinted: Lanes,
    standings: Standings,
    unschedulable: Cohorts,
    deferred: BTreeSet<(Suspicion, QueuedPod)>,
    scouts: FxHashMap<PodId, Cohort>,
    /// The scouts that have changed places since they were last looked at.
    moved_scouts: Vec<PodId>,
}

impl Places {
    pub fn add_active(&mut self, queued: QueuedPod) {
        self.insert(queued, Place::Active);
    }

    pub fn add_backoff(&mut self, queued: QueuedPod, until: Millis) {
        self.insert(queued, Place::Backoff { until });
    }

    pub fn add_unschedulable(&mut self, queued: QueuedPod, unschedulable: Unschedulable) {
        self.insert(queued, Place::Unschedulable(unschedulable));
    }

    pub fn add_deferred(&mut self, queued: QueuedPod, suspicion: Suspicion) {
        self.insert(queued, Place::Deferred(suspicion));
    }

    fn insert(&mut self, queued: QueuedPod, place: Place) {
        self.remove(queued.pod);
        let entry = Entry { queued, place };
        if let Some(timer) = entry.timer() {
            self.timers.insert(timer);
        }
        match &entry.place {
            Place::Active => self.active.insert(queued),
            Place::Backoff { .. } => {}
            Place::Unschedulable(unschedulable) => self.unschedulable.insert(unschedulable.cohort, queued),
            Place::Deferred(suspicion) => {
                self.deferred.insert((*suspicion, queued));
            }
        }
        self.entries.insert(queued.pod, entry);
    }

    pub fn remove(&mut self, pod: PodId) {
        let Some(entry) = self.entries.remove(&pod) else { return };
        if let Some(timer) = entry.timer() {
            self.timers.remove(&timer);
        }
        if self.scouts.contains_key(&pod) {
            self.moved_scouts.push(pod);
        }
        match entry.place {
            Place::Active => self.active.remove(&entry.queued),
            Place::Backoff { .. } => self.hinted.remove(&entry.queued),
            Place::Unschedulable(unschedulable) => self.unschedulable.remove(unschedulable.cohort, entry.queued),
            Place::Deferred(suspicion) => {
                self.deferred.remove(&(suspicion, entry.queued));
            }
        }
    }

    /// Ends a pod's wait for an event, and its backoff at `time` at the latest.
    pub fn activate_by(&mut self, pod: PodId, time: Millis) {
        let Some(entry) = self.entries.get(&pod) else { return };
        match entry.place {
            Place::Backoff { until } if until <= time => {}
            Place::Backoff { .. } | Place::Unschedulable(_) => self.add_backoff(entry.queued, time),
            Place::Active | Place::Deferred(_) => {}
        }
    }

    /// Moves to backoff the unschedulable pods whose hints ask for these events, and counts them.
    pub fn move_hinted_by(&mut self, events: EventSet, snapshot: &Snapshot) -> u64 {
        if !events.is_only_arrivals() {
            self.standings.clear();
        }
        let mut hinted = self.unschedulable.hinted_by(events);
        hinted.retain(|hinted| !(hinted.is_scout && self.is_at_dead_end(hinted.queued.pod, snapshot)));
        for Hinted { queued, is_scout } in &hinted {
            self.move_hinted(*queued, *is_scout);
        }
        hinted.len() as u64
    }

    fn is_at_dead_end(&self, pod: PodId, snapshot: &Snapshot) -> bool {
        let Some(Entry { place: Place::Unschedulable(unschedulable), .. }) = self.entries.get(&pod) else {
            return false;
        };
        unschedulable.dead_end.as_ref().is_some_and(|dead_end| dead_end.still_holds(snapshot))
    }

    /// For an event that concerns one pod. Tells whether the pod was unschedulable.
    pub fn move_to_backoff(&mut self, pod: PodId) -> bool {
        let Some(&Entry { queued, place: Place::Unschedulable(_) }) = self.entries.get(&pod) else { return false };
        self.move_hinted(queued, false);
        true
    }

    /// Moves to backoff the next pod of each cohort whose scout has not come back, and counts them.
    pub fn move_next_in_cohorts(&mut self) -> u64 {
        let mut moved = 0;
        for pod in std::mem::take(&mut self.moved_scouts) {
            let Some(&cohort) = self.scouts.get(&pod) else { continue };
            let outcome = self.scouting_of(pod, cohort);
            if outcome != Scouting::GoesOn {
                self.scouts.remove(&pod);
            }
            if outcome == Scouting::Left
                && let Some(next) = self.unschedulable.first(cohort)
            {
                self.move_hinted(next, true);
                moved += 1;
            }
        }
        moved
    }

    fn scouting_of(&self, pod: PodId, cohort: Cohort) -> Scouting {
        let Some(entry) = self.entries.get(&pod) else { return Scouting::Left };
        match &entry.place {
            Place::Active => Scouting::GoesOn,
            Place::Backoff { .. } if self.hinted.contains(&entry.queued) => Scouting::GoesOn,
            Place::Unschedulable(again) if again.cohort == cohort && again.is_provisional => Scouting::GoesOn,
            Place::Unschedulable(again) if again.cohort == cohort => Scouting::CameBack,
            _ => Scouting::Left,
        }
    }

    fn move_hinted(&mut self, queued: QueuedPod, is_scout: bool) {
        let Some(Entry { place: Place::Unschedulable(unschedulable), .. }) = self.entries.get(&queued.pod) else {
            return;
        };
        let may_leave_early = unschedulable.rejected_at == RejectedAt::Filter;
        let cohort = unschedulable.cohort;
        self.add_backoff(queued, unschedulable.backoff_until);
        if may_leave_early {
            self.hinted.insert(queued);
        }
        if is_scout {
            self.scouts.insert(queued.pod, cohort);
        }
    }

    pub fn next_timer(&self) -> Option<Millis> {
        self.timers.first().map(|timer| timer.due)
    }

    /// Takes a pod whose wait is over.
    pub fn pop_due(&mut self, now: Millis) -> Option<PodId> {
        let pod = self.timers.first().filter(|timer| timer.due <= now)?.pod;
        self.remove(pod);
        Some(pod)
    }

    pub fn pop_active(&mut self) -> Option<PodId> {
        self.active.first(&self.standings).map(|queued| self.take_turn(queued))
    }

    /// The attempt that follows may change the standing of the pod's share.
    fn take_turn(&mut self, queued: QueuedPod) -> PodId {
        self.remove(queued.pod);
        if let Some(share) = queued.share {
            self.standings.remove(&share);
        }
        queued.pod
    }

    pub fn queued(&self) -> impl Iterator<Item = QueuedPod> {
        self.entries.values().map(|entry| entry.queued)
    }

    pub fn is_active(&self, pod: PodId) -> bool {
        matches!(self.entries.get(&pod), Some(Entry { place: Place::Active, .. }))
    }

    pub fn set_standing(&mut self, share: Share) {
        self.standings.insert(share.id, share.standing);
    }

    /// The pods whose shares' standings must be asked for before the next pod is taken.
    pub fn heads_without_standing(&self) -> Vec<QueuedPod> {
        let next = if self.active.is_empty() { &self.hinted } else { &self.active };
        next.heads_without_standing(&self.standings)
    }

    pub fn has_hinted(&self) -> bool {
        !self.hinted.is_empty()
    }

    /// Takes a pod out of its backoff early.
    pub fn pop_hinted(&mut self) -> Option<PodId> {
        self.hinted.first(&self.standings).map(|queued| self.take_turn(queued))
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// Takes the least suspect of the deferred pods.
    pub fn pop_deferred(&mut self) -> Option<Deferred> {
        let &(suspicion, queued) = self.deferred.first()?;
        self.remove(queued.pod);
        Some(Deferred { pod: queued.pod, suspicion })
    }

    /// Each pod's queue, by kube-scheduler's name for it.
    pub fn queue_names(&self) -> impl Iterator<Item = &'static str> {
        self.entries.values().map(|entry| match &entry.place {
            Place::Active | Place::Deferred(_) | Place::Backoff { until: AT_ONCE } => "active",
            Place::Backoff { .. } => "backoff",
            Place::Unschedulable(unschedulable) => unschedulable.queue_name(),
        })
    }

    pub fn unschedulable(&self) -> impl Iterator<Item = &Unschedulable> {
        self.entries.values().filter_map(|entry| match &entry.place {
            Place::Unschedulable(unschedulable) => Some(unschedulable),
            _ => None,
        })
    }

    /// The pod of each place in the indexes from which a pod can leave the queue.
    #[cfg(test)]
    pub fn indexed_pods(&self) -> Vec<PodId> {
        let is_in_backoff = |pod: &PodId| !matches!(self.entries[pod].place, Place::Unschedulable(_));
        assert!(self.hinted.iter().all(|queued| matches!(self.entries[&queued.pod].place, Place::Backoff { .. })));
        let mut pods: Vec<PodId> = self.timers.iter().map(|timer| timer.pod).filter(is_in_backoff).collect();
        pods.extend(self.active.iter().map(|queued| queued.pod));
        pods.extend(self.unschedulable.pods());
        pods.extend(self.deferred.iter().map(|(_, queued)| queued.pod));
        assert_eq!(pods.len(), self.entries.len());
        pods
    }
}

impl Unschedulable {
    pub fn queue_name(&self) -> &'static str {
        if self.rejected_at == RejectedAt::PreEnqueue { "gated" } else { "unschedulable" }
    }
}

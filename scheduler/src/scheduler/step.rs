//! Which piece of work comes next.

use std::cmp::Reverse;

use berth_abi::PodId;

use super::admission::Admission;
use super::attempt::Timing;
use super::bystanders::Bystanders;
use super::state::{Mode, Scheduler};
use crate::clock::Millis;
use crate::framework::Suspicion;
use crate::queue::AT_ONCE;

impl Scheduler {
    /// Does one piece of work, and tells whether there was any. No attempt or binding starts while
    /// `max_in_flight` bindings await the API server.
    pub fn step(&mut self, max_in_flight: usize) -> bool {
        self.max_in_flight = max_in_flight;
        let has_room = self.has_room_in_flight();
        let has_worked = self.reject_expired()
            || (has_room && self.advance_binding())
            || self.report_unreadable()
            || self.admit_due() == Admission::Unfinished
            || (has_room && self.attempt_next());
        self.serve_requests();
        self.free_retired_kinds();
        has_worked
    }

    /// When [`step`](Self::step) next has work, if nothing changes.
    pub fn next_timer(&self) -> Option<Millis> {
        let rest_until = self.pacing.rest_until();
        let end_of_rest = (self.queue.has_hinted() && self.now() < rest_until).then_some(rest_until);
        let next_poll = self.bindings.next_poll().filter(|_| self.has_room_in_flight());
        let timers = [self.queue.next_timer(), self.waiting_pods.next_deadline(), next_poll, end_of_rest];
        timers.into_iter().flatten().min()
    }

    fn has_room_in_flight(&self) -> bool {
        self.in_flight() < self.max_in_flight
    }

    fn attempt_next(&mut self) -> bool {
        self.refresh_standings();
        if self.pacing.is_deferred_turn(self.now()) && self.attempt_deferred() {
            return true;
        }
        self.attempt_active() || self.attempt_early() || self.attempt_deferred()
    }

    fn attempt_active(&mut self) -> bool {
        let Some(pod) = self.queue.pop_active() else { return false };
        // A plugin may have failed on its like since it was admitted.
        if !self.defer_if_suspect(pod) {
            self.attempt(pod, Timing::Due);
        }
        true
    }

    /// With nothing else to do, a pod need not wait out its backoff (KEP-5142).
    fn attempt_early(&mut self) -> bool {
        if self.mode != Mode::Run || self.now() < self.pacing.rest_until() {
            return false;
        }
        let Some(pod) = self.queue.pop_hinted() else { return false };
        if !self.defer_if_suspect(pod) && self.admit(pod) {
            self.attempt(pod, Timing::Early);
        }
        true
    }

    fn attempt_deferred(&mut self) -> bool {
        // Whoever comes from now on did not stand behind the last hang.
        self.bystanders = Bystanders::default();
        let Some(deferred) = self.queue.pop_deferred() else {
            self.pacing.end_deferred_turn(self.now(), false);
            return false;
        };
        let pod = deferred.pod;
        match self.suspicion_of(pod) {
            None => self.add_to_backoff(pod, AT_ONCE),
            Some(suspicion) if suspicion > deferred.suspicion => self.defer(pod, suspicion),
            Some(_) => {
                if self.admit(pod) {
                    self.attempt(pod, Timing::Due);
                }
                self.pacing.end_deferred_turn(self.now(), self.queue.has_deferred());
            }
        }
        true
    }

    /// Puts a pod on which a plugin may well hang behind all others, and tells whether it did.
    pub(super) fn defer_if_suspect(&mut self, pod: PodId) -> bool {
        let Some(suspicion) = self.suspicion_of(pod).or_else(|| self.take_as_bystander(pod)) else { return false };
        self.defer(pod, suspicion);
        true
    }

    fn take_as_bystander(&mut self, id: PodId) -> Option<Suspicion> {
        let pod = self.cluster().pod_at(id);
        if !self.bystanders.would_include(pod.priority()) || self.profile_of(id)?.is_proven_on(pod) {
            return None;
        }
        self.bystanders.count_one();
        Some(Suspicion::Bystander { arrival: Reverse(self.pending.get(&id)?.arrival) })
    }

    fn defer(&mut self, pod: PodId, suspicion: Suspicion) {
        if let Some(queued) = self.queued(pod) {
            self.queue.add_deferred(queued, suspicion);
            self.pacing.record_deferral(self.now());
        }
    }

    fn suspicion_of(&self, pod: PodId) -> Option<Suspicion> {
        self.profile_of(pod)?.suspicion(self.cluster().pod_at(pod), self.now())
    }
}

//! Which pod is attempted next.

use std::cmp::Reverse;
use std::time::Duration;

use berth_abi::PodId;

use super::Queue;
use super::followers::HangFollowers;
use super::places::Deferred;
use crate::clock::Millis;
use crate::framework::{Environment, Suspicion};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Due,
    /// The pod's backoff has not ended. If the pod does not fit, that is not counted or reported.
    Early,
}

pub(crate) enum Turn {
    /// The pod has passed PreEnqueue.
    Active(PodId),
    /// The pod leaves its backoff early, and has yet to pass PreEnqueue.
    Early(PodId),
    /// A plugin may well hang on the pod, which has yet to pass PreEnqueue. Answer with `end_deferred_turn`.
    Deferred(PodId),
    /// The turn went into moving a pod to another place.
    Moved,
}

impl Queue {
    /// `None` if no pod is ready.
    pub fn next_turn(&mut self, env: &mut Environment) -> Option<Turn> {
        self.refresh_standings(env);
        if self.pacing.is_deferred_turn(env.now())
            && let Some(turn) = self.deferred_turn(env)
        {
            return Some(turn);
        }
        self.active_turn(env).or_else(|| self.early_turn(env)).or_else(|| self.deferred_turn(env))
    }

    /// When a pod is next ready, if nothing changes.
    pub fn next_timer(&self, now: Millis) -> Option<Millis> {
        let rest_until = self.pacing.rest_until();
        let end_of_rest = (self.places.has_hinted() && now < rest_until).then_some(rest_until);
        self.places.next_timer().into_iter().chain(end_of_rest).min()
    }

    pub fn end_deferred_turn(&mut self, now: Millis) {
        self.pacing.end_deferred_turn(now, self.places.has_deferred());
    }

    /// Makes early attempts rest, after one that began at `started` has found no room.
    pub fn record_failed_early_attempt(&mut self, started: Duration, env: &Environment) {
        self.pacing.record_failed_early_attempt(env.now(), env.clock.elapsed_since(started));
    }

    /// A plugin has hung on a pod of this priority, so the next few pods are deferred.
    pub fn record_hang(&mut self, priority: i32) {
        self.followers = HangFollowers::behind_pod_of(priority);
    }

    fn active_turn(&mut self, env: &Environment) -> Option<Turn> {
        let pod = self.places.pop_active()?;
        // A plugin may have failed on a similar pod since this one was admitted.
        Some(if self.defer_if_suspect(pod, env) { Turn::Moved } else { Turn::Active(pod) })
    }

    /// With nothing else to do, a pod need not wait out its backoff (KEP-5142).
    fn early_turn(&mut self, env: &Environment) -> Option<Turn> {
        if !env.behaviour.attempts_early || env.now() < self.pacing.rest_until() {
            return None;
        }
        let pod = self.places.pop_hinted()?;
        Some(if self.defer_if_suspect(pod, env) { Turn::Moved } else { Turn::Early(pod) })
    }

    fn deferred_turn(&mut self, env: &Environment) -> Option<Turn> {
        // The pods that come from now on did not stand behind the last hang.
        self.followers = HangFollowers::default();
        let Some(Deferred { pod, suspicion: earlier }) = self.places.pop_deferred() else {
            self.end_deferred_turn(env.now());
            return None;
        };
        match suspicion_of(pod, env) {
            None => self.put_back(pod),
            Some(suspicion) if suspicion > earlier => self.defer(pod, suspicion, env.now()),
            Some(_) => return Some(Turn::Deferred(pod)),
        }
        Some(Turn::Moved)
    }

    /// Puts a pod on which a plugin may well hang behind all others, and tells whether it did.
    pub(super) fn defer_if_suspect(&mut self, pod: PodId, env: &Environment) -> bool {
        let Some(suspicion) = suspicion_of(pod, env).or_else(|| self.take_as_follower(pod, env)) else { return false };
        self.defer(pod, suspicion, env.now());
        true
    }

    fn take_as_follower(&mut self, id: PodId, env: &Environment) -> Option<Suspicion> {
        let pod = env.cluster().pod_at(id);
        if !self.followers.would_include(pod.priority()) || env.profile_of(id)?.is_proven_on(pod) {
            return None;
        }
        self.followers.count_one();
        Some(Suspicion::FollowedAHang { arrival: Reverse(self.arrival_of(id)?) })
    }

    fn defer(&mut self, pod: PodId, suspicion: Suspicion, now: Millis) {
        if let Some(info) = self.pods.get(&pod) {
            self.places.add_deferred(info.queued(), suspicion);
            self.pacing.record_deferral(now);
        }
    }
}

fn suspicion_of(pod: PodId, env: &Environment) -> Option<Suspicion> {
    env.profile_of(pod)?.suspicion(env.cluster().pod_at(pod), env.now())
}

//! The pods that wait for an attempt. Each is in exactly one place.
//!
//! ```text
//! new ─▶ backoff ─time─▶ (PreEnqueue) ─▶ active ─▶ (attempt) ─▶ unschedulable
//!           ▲  ▲                                       │ error        │ a hinted event, or time
//!           │  └───────────────────────────────────────┘              │
//!           └─────────────────────────────────────────────────────────┘
//! ```
//!
//! When no pod is active, one that a hinted event has moved to backoff may leave it early
//! (KEP-5142). Last come the deferred pods, on which a plugin may well hang.
//!
//! `admission` runs PreEnqueue, `turns` picks the next pod, and `requeue` takes back a pod that has failed.

mod admission;
mod backoff;
mod claim_users;
mod cohorts;
mod followers;
mod lanes;
mod pacing;
mod places;
mod pod_info;
mod rank;
mod rejection;
mod requeue;
mod turns;

use std::collections::BTreeMap;

use berth_abi::{Hook, PodId, PodState};
use berth_devices::{ClaimKey, PodClaims};
use rustc_hash::FxHashMap;

pub(crate) use self::admission::{Admission, Refusal};
use self::backoff::BackoffPolicy;
use self::claim_users::ClaimUsers;
use self::followers::HangFollowers;
use self::pacing::Pacing;
pub(crate) use self::places::RejectedAt;
use self::places::{AT_ONCE, Places};
use self::pod_info::{Arrivals, PodInfo};
pub(crate) use self::rejection::Rejection;
pub(crate) use self::turns::{Timing, Turn};
use crate::clock::{Millis, millis};
use crate::configuration::Configuration;
use crate::events::EventSet;
use crate::framework::enqueue::ShareId;
use crate::framework::{Environment, NewCycle};
use crate::metrics::Metrics;
use crate::mode::MIN_RETRY;

/// As in kube-scheduler, this many attempts and more share one label.
const MANY_ATTEMPTS: u32 = 15;

#[derive(Default)]
pub(crate) struct Queue {
    /// Every pod that has no node, also while it is being attempted or bound, or is not ours.
    pods: FxHashMap<PodId, PodInfo>,
    places: Places,
    arrivals: Arrivals,
    claim_users: ClaimUsers,
    backoff: BackoffPolicy,
    pacing: Pacing,
    followers: HangFollowers,
}

/// Whether it is known what has become of the pods that were retried for their [cohorts](cohorts).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scouts {
    AreBack,
    /// An attempt is under way, so a pod that is not in the queue may yet return to it.
    MayBeOut,
}

fn count_incoming(metrics: &Metrics, queue: &'static str, event: &'static str, pods: u64) {
    metrics.incoming_pods.get_or_create(&[("queue", queue.into()), ("event", event.into())]).inc_by(pods);
}

impl Queue {
    pub fn configure(&mut self, configuration: &Configuration) {
        self.backoff = BackoffPolicy::new(millis(configuration.initial_backoff), millis(configuration.max_backoff));
    }

    /// A pod that is added later will be queued as if it had been added now.
    pub fn keep_place_for(&mut self, uid: &str, now: Millis) {
        self.arrivals.keep_place_for(uid, now);
    }

    /// Starts to keep track of a pod that has no node, unless that has begun.
    pub fn track(&mut self, pod: PodId, env: &Environment) {
        let view = env.cluster().pod_at(pod);
        self.pods.entry(pod).or_insert_with(|| {
            let arrival = self.arrivals.arrive(view.uid(), env.now());
            PodInfo::new(view, arrival, env.clock.read_stopwatch())
        });
    }

    /// The pod has been bound, or needs no node any more.
    pub fn forget(&mut self, pod: PodId) {
        self.pods.remove(&pod);
        self.claim_users.set(pod, Vec::new());
        self.places.remove(pod);
    }

    /// Has a new or edited pod looked at afresh.
    pub fn add(&mut self, pod: PodId, event: &'static str, env: &Environment) {
        self.claim_users.set(pod, PodClaims::keys_of(env.cluster().pod_at(pod)));
        self.retry(pod, event, env);
    }

    pub fn retry_all(&mut self, event: &'static str, env: &Environment) {
        for pod in Vec::from_iter(self.pods.keys().copied()) {
            self.retry(pod, event, env);
        }
    }

    /// Queues the pod if it is ours and is not being bound, and otherwise takes it out.
    fn retry(&mut self, pod: PodId, event: &'static str, env: &Environment) {
        let Some(info) = self.pods.get(&pod) else { return };
        let is_ours = env.behaviour.places_pods && env.profile_of(pod).is_some();
        if env.cache.state_of(pod) != PodState::Pending || !is_ours {
            return self.places.remove(pod);
        }
        let until = if info.attempts == 0 { AT_ONCE } else { info.requeued_at + MIN_RETRY };
        self.add_to_backoff(pod, until);
        count_incoming(&env.metrics, "active", event, 1);
    }

    /// Queues a pod that is in no place, with no backoff.
    pub fn put_back(&mut self, pod: PodId) {
        self.add_to_backoff(pod, AT_ONCE);
    }

    /// Ends the backoff of a pod that has just failed.
    pub fn retry_at_once(&mut self, pod: PodId, now: Millis) {
        self.places.activate_by(pod, now);
    }

    /// Takes the pod out of its place, and tells whether it was active, and so past PreEnqueue.
    pub fn take_out(&mut self, pod: PodId) -> bool {
        let was_active = self.places.is_active(pod);
        self.places.remove(pod);
        was_active
    }

    /// Lets a queued pod skip the rest of its backoff.
    pub fn activate(&mut self, pod: PodId, env: &Environment) {
        if let Some(info) = self.pods.get(&pod) {
            self.places.activate_by(pod, info.requeued_at + env.behaviour.activation_pause);
        }
    }

    /// Retries a queued pod after the longest backoff, even if nothing happens.
    pub fn activate_after_backoff(&mut self, pod: PodId, now: Millis) {
        self.places.activate_by(pod, now + self.backoff.longest());
    }

    /// Moves to backoff the unschedulable pods that name one of these changed claims, or wait for these events.
    pub fn wake<'a>(
        &mut self,
        claims: impl Iterator<Item = &'a ClaimKey>,
        events: EventSet,
        scouts: Scouts,
        env: &Environment,
    ) {
        let users = claims.flat_map(|claim| self.claim_users.of(claim));
        let mut moved: u64 = users.map(|pod| u64::from(self.places.move_to_backoff(pod))).sum();
        if scouts == Scouts::AreBack {
            moved += self.places.move_next_in_cohorts();
        }
        if !events.is_empty() {
            moved += self.places.move_hinted_by(events, env.cache.snapshot());
        }
        if moved > 0 {
            count_incoming(&env.metrics, "backoff", "ClusterEvent", moved);
        }
    }

    /// Begins a cycle in which `hooks` may run. `None` unless the pod is pending and ours.
    pub fn begin_cycle(&self, pod: PodId, hooks: &[Hook], env: &mut Environment) -> Option<NewCycle> {
        env.begin_cycle(pod, self.pods.get(&pod)?.queued_at, hooks)
    }

    /// The pod's place in the order of arrival.
    pub fn arrival_of(&self, pod: PodId) -> Option<u64> {
        Some(self.pods.get(&pod)?.arrival)
    }

    pub fn share_of(&self, pod: PodId) -> Option<ShareId> {
        self.pods.get(&pod)?.share
    }

    /// Notes whether placed members of their group wait for these pods, and gives the time since which they have.
    pub fn set_awaited(&mut self, pods: &[PodId], is_awaited: bool, now: Millis) -> Millis {
        let since = pods.iter().filter_map(|pod| self.pods.get(pod)?.awaited_since).min().unwrap_or(now);
        for pod in pods {
            if let Some(info) = self.pods.get_mut(pod) {
                info.awaited_since = is_awaited.then_some(since);
            }
        }
        since
    }

    pub fn is_awaited(&self, pod: PodId) -> bool {
        self.pods.get(&pod).is_some_and(|info| info.awaited_since.is_some())
    }

    /// Whether the pod's last attempt ended in an error, at this time or later.
    pub fn has_erred_since(&self, pod: PodId, time: Millis) -> bool {
        self.pods.get(&pod).is_some_and(|info| info.failures.was_last_an_error() && info.requeued_at >= time)
    }

    /// Notes that pods are evicted for this one, and tells whether that has happened before.
    pub fn note_evictions_for(&mut self, pod: PodId) -> bool {
        self.pods.get_mut(&pod).is_some_and(|info| std::mem::replace(&mut info.has_evicted, true))
    }

    pub fn count_attempt(&mut self, pod: PodId) {
        if let Some(info) = self.pods.get_mut(&pod) {
            info.attempts = info.attempts.saturating_add(1);
        }
    }

    /// Records how long the pod took from its arrival to its binding.
    pub fn count_scheduled(&self, pod: PodId, env: &Environment) {
        let Some(info) = self.pods.get(&pod) else { return };
        let label = if info.attempts < MANY_ATTEMPTS { info.attempts.to_string() } else { format!("{MANY_ATTEMPTS}+") };
        let seconds = env.clock.elapsed_since(info.first_seen).as_secs_f64();
        env.metrics.sli_duration.get_or_create(&[("attempts", label.into())]).observe(seconds);
        env.metrics.pod_attempts.observe(info.attempts.into());
    }

    pub fn update_gauges(&self, metrics: &Metrics) {
        let mut sizes = BTreeMap::from(["active", "backoff", "unschedulable", "gated"].map(|queue| (queue, 0)));
        for queue in self.places.queue_names() {
            *sizes.entry(queue).or_default() += 1;
        }
        for (queue, pods) in sizes {
            metrics.pending_pods.get_or_create(&[("queue", queue.into())]).set(pods);
        }

        metrics.unschedulable_pods.clear();
        for pod in self.places.unschedulable() {
            for &plugin in &pod.plugins {
                let plugin = pod.profile.plugin(plugin).label().clone();
                let labels = [("plugin", plugin), ("profile", pod.profile.label().clone())];
                metrics.unschedulable_pods.get_or_create(&labels).inc();
            }
        }
    }

    fn add_to_backoff(&mut self, pod: PodId, until: Millis) {
        if let Some(info) = self.pods.get(&pod) {
            self.places.add_backoff(info.queued(), until);
        }
    }

    #[cfg(test)]
    pub fn indexed_pods(&self) -> Vec<PodId> {
        self.places.indexed_pods()
    }
}

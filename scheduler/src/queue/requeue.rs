//! Taking back a pod whose attempt has ended without a binding.

use std::rc::Rc;
use std::time::Duration;

use berth_abi::Events;

use super::cohorts::Cohort;
use super::places::{RejectedAt, Unschedulable};
use super::rejection::Rejection;
use super::{Queue, count_incoming};
use crate::clock::Millis;
use crate::events::EventSet;
use crate::framework::{Cycle, Environment};
use crate::mode::TimedRetries;
use crate::reuse::NoFit;

/// As in kube-scheduler, an unschedulable pod is retried after this long even if nothing changes.
const MAX_UNSCHEDULABLE: Millis = 5 * 60 * 1000;
/// A pod that has preempted is retried this often, to find out that a victim does not leave.
const MAX_NOMINATED: Millis = 20 * 1000;

/// When an unschedulable pod is retried.
struct Schedule {
    backoff_until: Millis,
    /// The time of a retry for which nothing need happen.
    retry_at: Option<Millis>,
    /// An early attempt found no room, and preemption has yet to be tried.
    is_provisional: bool,
}

impl Queue {
    /// The rejection of a pod that fits no node.
    pub fn rejection_of(&self, cycle: &Cycle, no_fit: &NoFit, env: &Environment) -> Rejection {
        let may_preempt = env.cluster().pod_at(cycle.pod()).may_preempt();
        let share = self.share_of(cycle.pod());
        let known = no_fit.known.as_ref().filter(|_| env.behaviour.retries_one_of_equal_pods);
        let likeness = known.and_then(|known| known.likeness((cycle.profile().name(), may_preempt, share)));
        Rejection { likeness, ..Rejection::of_diagnosis(&no_fit.diagnosis, cycle.profile()) }
    }

    /// The least backoff after an attempt that began at `started`, and that has got the cycle's pod nothing.
    pub fn rest_after_fruitless_attempt(&mut self, cycle: &Cycle, started: Duration, env: &Environment) -> Millis {
        let keeps_failing = self.pods.get(&cycle.pod()).is_some_and(|info| info.attempts > 1);
        if !env.behaviour.paces_by_cost || !keeps_failing {
            return 0;
        }
        let rest = self.pacing.book_rest(env.now(), env.clock.elapsed_since(started));
        cycle.retry_after().map_or(rest, |asked| asked.min(rest))
    }

    /// With no rejection the attempt ended in an error, and the pod is retried when its backoff ends.
    /// `missed_events` have happened since the plugins looked at the cluster.
    pub fn requeue(&mut self, cycle: &Cycle, rejection: Option<Rejection>, missed_events: EventSet, env: &Environment) {
        let now = env.now();
        let Some(info) = self.pods.get_mut(&cycle.pod()) else { return };
        info.requeued_at = now;
        match &rejection {
            Some(rejection) => {
                info.failures.record_rejection(now, self.backoff);
                if let Some(most) = rejection.most_backoff {
                    info.failures.end_backoff_by(now + most);
                }
                info.failures.back_off_until(now + rejection.least_backoff);
            }
            None => info.failures.record_error(now, self.backoff),
        }
        let backoff_until = info.failures.backoff_until();

        // A reload would have retried the pod, had it not been in a cycle of the old profile.
        let has_missed_reload = !env.profiles.is_current(cycle.profile());
        match rejection {
            Some(rejection) if !has_missed_reload && !rejection.hints.intersects(missed_events) => {
                self.add_to_unschedulable(cycle, rejection, backoff_until, env);
            }
            _ if env.profile_of(cycle.pod()).is_none() => {}
            _ => {
                let paused_until = cycle.paused_until().filter(|_| !has_missed_reload);
                self.add_to_backoff(cycle.pod(), backoff_until.max(paused_until.unwrap_or(backoff_until)));
                count_incoming(&env.metrics, "backoff", "ScheduleAttemptFailure", 1);
            }
        }
    }

    /// After an early attempt. The pod gets the attempt that it was due, with preemption, when its backoff ends.
    pub fn resume_backoff(&mut self, cycle: &Cycle, rejection: Rejection, env: &Environment) {
        let Some(info) = self.pods.get_mut(&cycle.pod()) else { return };
        if let Some(most) = rejection.most_backoff {
            info.failures.end_backoff_by(env.now() + most);
        }
        let backoff_until = info.failures.backoff_until();
        let schedule = Schedule { backoff_until, retry_at: Some(backoff_until), is_provisional: true };
        self.hold_until_hinted(cycle, rejection, schedule, env);
    }

    pub(super) fn add_to_unschedulable(
        &mut self,
        cycle: &Cycle,
        rejection: Rejection,
        backoff_until: Millis,
        env: &Environment,
    ) {
        let retry_at = retry_delay(cycle, &rejection, env).map(|delay| backoff_until.max(env.now() + delay));
        self.hold_until_hinted(cycle, rejection, Schedule { backoff_until, retry_at, is_provisional: false }, env);
    }

    fn hold_until_hinted(&mut self, cycle: &Cycle, rejection: Rejection, schedule: Schedule, env: &Environment) {
        let Some(info) = self.pods.get(&cycle.pod()) else { return };
        let Rejection { plugins, mut hints, rejected_at, likeness, dead_end, .. } = rejection;
        let Schedule { mut backoff_until, retry_at, is_provisional } = schedule;
        if rejected_at == RejectedAt::Filter && !env.behaviour.backs_off_after_filter {
            backoff_until = env.now();
        }
        if rejected_at != RejectedAt::PreEnqueue {
            // Whoever rejected the other nodes has not been asked about a node that is new, or newly selected.
            hints |= Events::NODE_ADDED.into();
            if env.installation.node_selector.is_some() {
                hints |= Events::NODE_LABELS.into();
            }
        }
        if env.holds.held_node(cycle.pod()).is_some() {
            hints |= (Events::POD_REMOVED | Events::NODE_DELETED).into();
        }
        let profile = Rc::clone(cycle.profile());
        let cohort = Cohort { hints, likeness };
        let unschedulable =
            Unschedulable { profile, plugins, rejected_at, cohort, dead_end, is_provisional, backoff_until, retry_at };
        count_incoming(&env.metrics, unschedulable.queue_name(), "ScheduleAttemptFailure", 1);
        self.places.add_unschedulable(info.queued(), unschedulable);
    }
}

/// How long an unschedulable pod waits if nothing happens.
fn retry_delay(cycle: &Cycle, rejection: &Rejection, env: &Environment) -> Option<Millis> {
    let asked =
        cycle.retry_after().into_iter().chain(rejection.retry_after).min().map(|delay| delay.min(MAX_UNSCHEDULABLE));
    match env.behaviour.timed_retries {
        TimedRetries::Always if env.holds.nominated_node(cycle.pod()).is_some() => {
            Some(asked.map_or(MAX_NOMINATED, |delay| delay.min(MAX_NOMINATED)))
        }
        TimedRetries::Always => asked.or(Some(MAX_UNSCHEDULABLE)),
        TimedRetries::WhenAPluginAsks => asked,
        TimedRetries::Never => None,
    }
}

//! Getting pods from backoff through PreEnqueue.

use std::time::Duration;

use berth_abi::{Hook, PodId};
use rustc_hash::FxHashMap;

use super::Queue;
use super::places::RejectedAt;
use super::pod_info::GateReport;
use super::rejection::Rejection;
use crate::action::Action;
use crate::clock::Millis;
use crate::framework::enqueue::{self, Rank, Share};
use crate::framework::{self, Cycle, Environment, NewCycle, Status};
use crate::mode::MIN_RETRY;

/// Events expire, by default after an hour.
const REPEAT_GATE_REPORT: Millis = 30 * 60 * 1000;

pub(crate) enum Admission {
    Admitted,
    Refused(Box<Refusal>),
    /// The pod is no longer pending, or no longer ours.
    Gone,
}

/// A pod that PreEnqueue has rejected or failed on. It is in no place, and its cycle has yet to end.
pub(crate) struct Refusal {
    pub cycle: Cycle,
    pub status: Status,
    /// On the stopwatch.
    pub started: Duration,
}

impl Queue {
    /// Takes the next pod whose wait is over. Suspect pods are deferred on the way.
    pub fn pop_due(&mut self, env: &Environment) -> Option<PodId> {
        loop {
            let pod = self.places.pop_due(env.now())?;
            if !self.defer_if_suspect(pod, env) {
                return Some(pod);
            }
        }
    }

    /// Runs PreEnqueue, QueueSort and QueueShare for a pod that is in no place.
    pub fn admit(&mut self, pod: PodId, env: &mut Environment) -> Admission {
        let started = env.clock.read_stopwatch();
        let hooks = [Hook::PreEnqueue, Hook::QueueSort, Hook::QueueShare];
        let Some(NewCycle { mut cycle, readiness }) = self.begin_cycle(pod, &hooks, env) else {
            return Admission::Gone;
        };
        let Rank { sort_key, share } = match readiness.and_then(|()| framework::run(&mut cycle, env, enqueue::rank)) {
            Ok(rank) => rank,
            Err(status) => return Admission::Refused(Box::new(Refusal { cycle, status, started })),
        };
        if let Some(info) = self.pods.get_mut(&pod) {
            info.sort_key = sort_key;
            info.share = share.map(|share| share.id);
            info.gate_report = None;
        }
        framework::end_cycle(cycle, env);
        Admission::Admitted
    }

    /// Has an admitted pod wait for its turn.
    pub fn make_active(&mut self, pod: PodId) {
        if let Some(info) = self.pods.get(&pod) {
            self.places.add_active(info.queued());
        }
    }

    /// Keeps a pod that PreEnqueue has rejected until something changes, and gives the report on that.
    pub fn gate(&mut self, cycle: &Cycle, status: &Status, env: &Environment) -> Option<Action> {
        let now = env.now();
        let info = self.pods.get_mut(&cycle.pod())?;
        let message = status.message();
        let is_known = |last: &GateReport| last.message == message && now - last.made_at < REPEAT_GATE_REPORT;
        let is_news = !info.gate_report.as_ref().is_some_and(is_known);
        if is_news {
            info.gate_report = Some(GateReport { message: message.clone(), made_at: now });
        }
        let rejection = Rejection::by_plugin(status.plugin, cycle.profile(), RejectedAt::PreEnqueue);
        self.add_to_unschedulable(cycle, rejection, now + MIN_RETRY, env);

        let plugin = status.plugin.map_or("", |plugin| cycle.profile().plugin_name(plugin)).to_owned();
        Some(Action::Gated { pod: env.cache.pod_ref(cycle.pod()), plugin, message, is_news })
    }

    /// The reports so far may never have been written.
    pub fn report_gates_again(&mut self) {
        for info in self.pods.values_mut() {
            info.gate_report = None;
        }
    }

    /// Asks anew how the shares stand between which the queue must choose.
    pub(super) fn refresh_standings(&mut self, env: &mut Environment) {
        for head in self.places.heads_without_standing() {
            let Some(id) = head.share else { continue };
            if let Some(standing) = self.ask_standing(head.pod, env) {
                self.places.set_standing(Share { id, standing });
            }
        }
    }

    /// `None` unless the pod is pending and ours.
    fn ask_standing(&self, pod: PodId, env: &mut Environment) -> Option<i64> {
        let NewCycle { mut cycle, .. } = self.begin_cycle(pod, &[Hook::QueueShare], env)?;
        // A failure has been logged, and the pod meets it again in its own attempt.
        let share = framework::run(&mut cycle, env, enqueue::queue_share).ok().flatten();
        framework::end_cycle(cycle, env);
        Some(share.map_or(0, |share| share.standing))
    }

    /// Every queued pod, in the order of the turns that they would get if all were active and no share's standing changed.
    pub fn in_order(&self, env: &mut Environment) -> Vec<PodId> {
        let mut pods = Vec::from_iter(self.places.queued());
        pods.sort_unstable();
        let mut standings = FxHashMap::default();
        for queued in pods.iter().filter(|queued| queued.share.is_some()) {
            standings.entry(queued.share).or_insert_with(|| self.ask_standing(queued.pod, env).unwrap_or(0));
        }
        pods.sort_by_key(|queued| (queued.sort_key.leading_part(), standings.get(&queued.share).copied().unwrap_or(0)));
        pods.into_iter().map(|queued| queued.pod).collect()
    }
}

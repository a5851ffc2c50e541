//! The moves that have started. A standby follows them by the marks on their pods, so that it can take them over.

use berth_abi::PodId;
use berth_objects::PodRecord;
use rustc_hash::FxHashSet;

use super::health::Health;
use super::one_move::{Clearance, Ending, OneMove};
use super::outbox::Outbox;
use super::pod_marks::{self, Unmarking};
use crate::clock::Millis;
use crate::framework::Environment;
use crate::plan::{Move, Workload};

/// How often the moves are looked at if no pod changes.
const RECHECK: Millis = 1000;

pub(super) struct Ended {
    pub workload: Workload,
    pub ending: Ending,
}

#[derive(Default)]
pub(super) struct InProgress {
    moves: Vec<OneMove>,
    unmarking: Unmarking,
    next_check: Millis,
}

/// What the scheduler reports.
impl InProgress {
    pub fn observe_pod(&mut self, id: PodId, record: &PodRecord, is_new: bool, env: &mut Environment) {
        let pod = env.cluster().pod_at(id);
        let is_marked = pod_marks::destination_of(pod).is_some();
        let is_ending = pod.is_terminating() || pod.phase().is_finished();
        if !is_marked || is_ending {
            self.unmarking.forget(id);
        }
        let is_running = record.node_name().is_some() && !pod.phase().is_finished();
        let is_ours = env.behaviour.moves_pods && env.profile_of(id).is_some();
        if is_marked && is_running && is_ours && !self.unmarking.contains(id) && self.of_pod(record.uid()).is_none() {
            self.moves.extend(OneMove::inherit(id, record, env));
        }
        self.next_check = 0;
        if let Some(going) = self.of_pod(record.uid()) {
            going.observe_original(record, env);
        } else if is_ending {
            self.forget_replacement(id, env);
        } else if is_new {
            let pod = env.cluster().pod_at(id);
            let suited = self.moves.iter_mut().rev().filter_map(|it| Some((it.likeness_of(pod, env)?, it)));
            if let Some((_, replaced)) = suited.max_by_key(|(likeness, _)| *likeness) {
                replaced.set_replacement(Some(id), env);
            }
        }
    }

    pub fn forget_pod(&mut self, pod: PodId, uid: &str, env: &mut Environment) {
        self.next_check = 0;
        self.unmarking.forget(pod);
        self.forget_replacement(pod, env);
        if let Some(going) = self.of_pod(uid) {
            going.observe_leaving(None, env);
        }
    }

    pub fn finish_eviction(&mut self, uid: &str, outcome: Result<(), String>, now: Millis) {
        if let Some(going) = self.of_pod(uid) {
            going.finish_eviction(outcome, now);
        }
    }

    pub fn start_term(&mut self, now: Millis) {
        for going in &mut self.moves {
            going.start_term(now);
        }
    }

    /// For a standby.
    pub fn drop_those_over(&mut self, patience: Millis, health: &Health, env: &mut Environment, outbox: &mut Outbox) {
        for over in Vec::from_iter(self.moves.extract_if(.., |it| it.seems_over(patience, health, env))) {
            over.release(env, outbox);
        }
    }

    fn of_pod(&mut self, uid: &str) -> Option<&mut OneMove> {
        self.moves.iter_mut().find(|it| it.uid() == uid)
    }

    /// The next pod of the workload then inherits the destination.
    fn forget_replacement(&mut self, pod: PodId, env: &mut Environment) {
        for replaced in self.moves.iter_mut().filter(|it| it.origin_of(pod).is_some()) {
            replaced.set_replacement(None, env);
        }
    }
}

/// Doing the work.
impl InProgress {
    pub fn len(&self) -> usize {
        self.moves.len()
    }

    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    pub fn workloads(&self) -> FxHashSet<Workload> {
        self.moves.iter().map(|it| it.workload().clone()).collect()
    }

    /// The node that a replacement's predecessor has left.
    pub fn origin_of(&self, pod: PodId) -> Option<&str> {
        self.moves.iter().find_map(|it| it.origin_of(pod))
    }

    pub fn next_timer(&self) -> Option<Millis> {
        (!self.is_empty()).then_some(self.next_check).into_iter().chain(self.unmarking.next_timer()).min()
    }

    /// Starts all the moves if every plugin still allows their destinations. An error says why none has started.
    pub fn start(&mut self, planned: &[Move], env: &mut Environment, outbox: &mut Outbox) -> Result<(), String> {
        let mut prepared = Vec::from_iter(planned.iter().filter_map(|it| OneMove::prepare(it, env)));
        let is_whole = prepared.len() == planned.len();
        let outcome =
            if is_whole { OneMove::check_destinations(&prepared, env) } else { Err("a pod cannot be read".into()) };
        for mut going in prepared.drain(..) {
            if outcome.is_ok() {
                going.begin(env, outbox);
                self.moves.push(going);
            } else {
                // No other pod has seen the room taken, so none need hear that it is free.
                going.release(env, &mut Outbox::default());
            }
        }
        outcome
    }

    /// Takes each move further, and gives those that have ended. Unless `may_evict`, the pods that still run stay.
    pub fn advance(
        &mut self,
        may_evict: bool,
        patience: Millis,
        health: &Health,
        env: &mut Environment,
        outbox: &mut Outbox,
    ) -> Vec<Ended> {
        let mut ended = Vec::new();
        if !self.is_empty() && self.next_check <= env.now() {
            self.next_check = env.now() + RECHECK;
            let clearances = self.clearances(may_evict);
            for (mut going, clearance) in std::mem::take(&mut self.moves).into_iter().zip(clearances) {
                match going.advance(clearance, patience, health, env, outbox) {
                    None => self.moves.push(going),
                    Some(ending) => ended.push(self.end(going, ending, env, outbox)),
                }
            }
        }
        self.unmarking.send_due(env, outbox);
        ended
    }

    /// A gang's members are evicted together, once all are marked. Another leader's move is finished only if that has
    /// had an effect already, since the rest of its plan is not known.
    fn clearances(&self, may_evict: bool) -> Vec<Clearance> {
        let gangs_with = |is_so: fn(&OneMove) -> bool| {
            FxHashSet::from_iter(self.moves.iter().filter(|it| is_so(it)).filter_map(OneMove::gang))
        };
        let unmarked = gangs_with(|it| !it.is_marked());
        let begun = gangs_with(OneMove::is_evicted);
        let clearance = |going: &OneMove| {
            let is_among = |gangs: &FxHashSet<&str>| going.gang().is_some_and(|gang| gangs.contains(gang));
            let is_wanted = !going.is_inherited() || going.surges() || is_among(&begun);
            if !may_evict || !is_wanted {
                Clearance::CallOff
            } else if is_among(&unmarked) {
                Clearance::Wait
            } else {
                Clearance::Go
            }
        };
        self.moves.iter().map(clearance).collect()
    }

    fn end(&mut self, going: OneMove, ending: Ending, env: &mut Environment, outbox: &mut Outbox) -> Ended {
        going.report(ending, env, outbox);
        let stays =
            going.original(env).filter(|pod| !pod.is_terminating() && pod_marks::destination_of(*pod).is_some());
        if let Some(pod) = stays {
            self.unmarking.add(pod.id(), env.now());
        }
        let workload = going.workload().clone();
        going.release(env, outbox);
        Ended { workload, ending }
    }
}

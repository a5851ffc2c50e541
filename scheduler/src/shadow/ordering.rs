//! Holding changes back, and applying them in the order that best explains each binding.

use std::collections::VecDeque;

use berth_abi::Kind;
use berth_objects::PodRecord;
use rustc_hash::{FxHashMap, FxHashSet};

use super::arrivals::{Arrival, Arrivals};
use super::departures::Departures;
use super::findings::Findings;
use crate::clock::Millis;
use crate::ingest::Change;
use crate::judgement::Verdict;
use crate::scheduler::Scheduler;

/// How far apart two things may be seen that happened in the other order.
const WINDOW: Millis = 2000;
/// How long after it was decided a binding may be seen.
const MAX_LAG: Millis = 10_000;
/// How many later bindings are tried first, to explain a lower score and to explain a rejection.
const LOOK_AHEAD_FOR_SCORE: usize = 8;
const LOOK_AHEAD_FOR_REJECTION: usize = 256;

struct Seen<T> {
    at: Millis,
    /// Its place among all that has been seen.
    number: u64,
    what: T,
}

struct Binding {
    pod: Box<PodRecord>,
    /// `None` if its place in the queue is unknown, as after a failed attempt.
    arrival: Option<Arrival>,
    /// When the pod was first seen, and so the earliest time at which its node can have been chosen.
    pending_since: Millis,
}

#[derive(Default)]
pub struct Shadow {
    arrivals: Arrivals,
    /// When each pending pod was first seen, by UID.
    pending_since: FxHashMap<String, Millis>,
    applied: Departures,
    bindings: VecDeque<Seen<Binding>>,
    /// The UIDs in `bindings`.
    bound: FxHashSet<String>,
    /// Bound pods that change or go. The other scheduler may have decided before it saw that.
    departures: VecDeque<Seen<Change>>,
    /// Nodes and other objects have their own watches, which may lag behind that of pods.
    others: VecDeque<Seen<Change>>,
    seen: u64,
}

/// Applies the first change if it meets the condition, and tells whether it did.
fn apply_first(
    scheduler: &mut Scheduler,
    applied: &mut Departures,
    changes: &mut VecDeque<Seen<Change>>,
    is_due: impl Fn(&Seen<Change>) -> bool,
) -> bool {
    let Some(Seen { what: change, at, .. }) = changes.pop_front_if(|first| is_due(first)) else { return false };
    // Its binding may have been moved ahead of this.
    let is_outdated = matches!(&change, Change::Pod(pod, Some(_)) if !scheduler.is_pending(pod.uid()));
    if !is_outdated {
        applied.apply(scheduler, change, at);
    }
    true
}

fn judge(scheduler: &mut Scheduler, binding: &Binding) -> Verdict {
    scheduler.judge(binding.pod.uid(), binding.pod.node_name().unwrap_or_default())
}

impl Shadow {
    /// Takes a change in the scheduler's stead.
    pub fn observe(&mut self, scheduler: &mut Scheduler, change: Change) {
        self.seen += 1;
        let at = scheduler.now();
        let number = self.seen;
        let arrival = match &change {
            Change::Pod(pod, _) => self.arrivals.take(pod.uid()),
            Change::Deleted { kind, key } if kind.as_kind() == Kind::POD => self.arrivals.take(key),
            _ => None,
        };
        let is_unbound = |uid: &str| scheduler.is_pending(uid) && !self.bound.contains(uid);
        match change {
            Change::Pod(ref pod, Some(_)) if scheduler.pod_by_uid(pod.uid()).is_none() => {
                let uid = pod.uid().to_owned();
                self.applied.apply(scheduler, change, at);
                self.pending_since.insert(uid.clone(), at);
                if let Some(priority) = scheduler.priority_of(&uid) {
                    self.arrivals.add(&uid, Arrival { priority, number, at });
                }
            }
            Change::Pod(_, Some(_)) => self.others.push_back(Seen { at, number, what: change }),
            Change::Pod(pod, None) if pod.node_name().is_some() && is_unbound(pod.uid()) => {
                self.bound.insert(pod.uid().into());
                let pending_since = self.pending_since.remove(pod.uid()).unwrap_or(0);
                self.bindings.push_back(Seen { at, number, what: Binding { pod, arrival, pending_since } });
            }
            // A pod that was created on its node takes room from now on.
            Change::Pod(ref pod, None) if scheduler.pod_by_uid(pod.uid()).is_none() => {
                self.applied.apply(scheduler, change, at)
            }
            Change::Pod(..) => self.departures.push_back(Seen { at, number, what: change }),
            Change::Deleted { ref kind, ref key } if kind.as_kind() == Kind::POD => {
                self.pending_since.remove(key);
                self.departures.push_back(Seen { at, number, what: change });
            }
            // By the time that it would be applied, there are pods that the list does not name.
            Change::Listed { ref kind, ref keys } if kind.as_kind() == Kind::POD => {
                // A list is in order of name.
                self.arrivals = Arrivals::default();
                self.pending_since.retain(|uid, _| keys.contains(uid));
                for key in scheduler.keys(kind).into_iter().filter(|key| !keys.contains(key)) {
                    self.departures.push_back(Seen { at, number, what: Change::Deleted { kind: kind.clone(), key } });
                }
            }
            change => self.others.push_back(Seen { at, number, what: change }),
        }
    }

    /// Judges the oldest binding if all that may explain it has been seen. Tells when there is more to do.
    pub fn step(&mut self, scheduler: &mut Scheduler, findings: &mut Findings) -> Option<Millis> {
        scheduler.take_actions();
        let now = scheduler.now();
        let at = self.bindings.front().map_or(now, |binding| binding.at);
        let number = self.bindings.front().map_or(u64::MAX, |binding| binding.number);
        while apply_first(scheduler, &mut self.applied, &mut self.others, |change| change.number < number) {}
        while apply_first(scheduler, &mut self.applied, &mut self.departures, |change| change.at + MAX_LAG < at) {}
        if self.bindings.is_empty() || now < at + WINDOW {
            return self.bindings.front().map(|binding| binding.at + WINDOW);
        }

        let Some((arrival, position)) = self.first_in_queue() else {
            self.judge_oldest(scheduler, findings);
            return Some(now);
        };
        // The binding of a pod that was ahead of it may be on its way.
        while let Some(uid) = self.arrivals.ahead_of(arrival) {
            if now < at + MAX_LAG {
                return Some(at + MAX_LAG);
            }
            self.arrivals.take(&uid);
        }
        while apply_first(scheduler, &mut self.applied, &mut self.departures, |it| {
            it.at + WINDOW < arrival.at && it.number < number
        }) {}
        if position == 0 {
            self.judge_oldest(scheduler, findings);
        } else {
            self.judge_out_of_turn(scheduler, findings, position, number);
        }
        Some(now)
    }

    /// Of the oldest binding and those of the same priority, the one that was decided first, with its position.
    fn first_in_queue(&self) -> Option<(Arrival, usize)> {
        let priority = self.bindings.front()?.what.arrival?.priority;
        let arrivals = self.bindings.iter().enumerate().filter_map(|(position, it)| Some((it.what.arrival?, position)));
        arrivals.filter(|(arrival, _)| arrival.priority == priority).min()
    }

    /// For a binding that was probably decided before the one that was seen as `oldest`.
    fn judge_out_of_turn(&mut self, scheduler: &mut Scheduler, findings: &mut Findings, position: usize, oldest: u64) {
        let binding = &mut self.bindings[position].what;
        let mut verdict = judge(scheduler, binding);
        while verdict != Verdict::Agreed
            && apply_first(scheduler, &mut self.applied, &mut self.departures, |it| it.number < oldest)
        {
            verdict = verdict.min(judge(scheduler, binding));
        }
        if !verdict.is_feasible() {
            // The guess may be wrong, so it is judged where it was seen.
            binding.arrival = None;
        } else if let Some(binding) = self.bindings.remove(position) {
            self.record(scheduler, findings, binding.what, verdict);
        }
    }

    fn judge_oldest(&mut self, scheduler: &mut Scheduler, findings: &mut Findings) {
        let Some(binding) = self.bindings.pop_front() else { return };
        let mut verdict = judge(scheduler, &binding.what);
        verdict = self.reconsider(scheduler, &binding.what, verdict);
        let mut has_moved_any = false;
        while verdict != Verdict::Agreed && self.move_one_ahead(scheduler, findings, &binding, &verdict) {
            verdict = verdict.min(judge(scheduler, &binding.what));
            has_moved_any = true;
        }
        if has_moved_any {
            verdict = self.reconsider(scheduler, &binding.what, verdict);
        }
        self.record(scheduler, findings, binding.what, verdict);
    }

    /// Before a binding is called infeasible, it is tried with the pods that have gone since its pod came.
    fn reconsider(&self, scheduler: &mut Scheduler, binding: &Binding, verdict: Verdict) -> Verdict {
        if !matches!(verdict, Verdict::Infeasible { .. }) {
            return verdict;
        }
        let since = binding.pending_since - WINDOW;
        self.applied.excuse(scheduler, since, |scheduler| judge(scheduler, binding)).unwrap_or(verdict)
    }

    /// Applies something that may have happened before `binding` was decided, and tells whether there was any.
    fn move_one_ahead(
        &mut self,
        scheduler: &mut Scheduler,
        findings: &mut Findings,
        binding: &Seen<Binding>,
        verdict: &Verdict,
    ) -> bool {
        let is_rejected = !matches!(verdict, Verdict::Outscored { .. });
        let is_near = |at: Millis| at <= binding.at + WINDOW;
        if apply_first(scheduler, &mut self.applied, &mut self.departures, |change| change.number < binding.number) {
            return true;
        }
        let look_ahead = if is_rejected { LOOK_AHEAD_FOR_REJECTION } else { LOOK_AHEAD_FOR_SCORE };
        let later = self.bindings.iter().take(look_ahead).take_while(|other| is_near(other.at));
        let found = later.enumerate().find_map(|(position, other)| {
            // Moving bindings ahead without end would judge them all without this pod.
            let is_close = is_rejected || other.number - binding.number <= 4 * LOOK_AHEAD_FOR_SCORE as u64;
            let is_behind = binding.what.arrival.zip(other.what.arrival).is_some_and(|(a, b)| a.priority == b.priority);
            let verdict = (is_close && (is_rejected || !is_behind)).then(|| judge(scheduler, &other.what))?;
            let is_explained =
                verdict == Verdict::Agreed || (is_rejected && matches!(verdict, Verdict::Outscored { .. }));
            let has_other_node = other.what.pod.node_name() != binding.what.pod.node_name();
            (is_explained && (is_rejected || has_other_node)).then_some((position, verdict))
        });
        if let Some((position, verdict)) = found
            && let Some(other) = self.bindings.remove(position)
        {
            self.record(scheduler, findings, other.what, verdict);
            return true;
        }
        is_rejected && apply_first(scheduler, &mut self.applied, &mut self.others, |change| is_near(change.at))
    }

    fn record(&mut self, scheduler: &mut Scheduler, findings: &mut Findings, binding: Binding, verdict: Verdict) {
        let pod = binding.pod;
        let name = format!("{}/{}", pod.namespace(), pod.name());
        let verdict = findings.count(name, pod.node_name().unwrap_or_default().into(), verdict);
        scheduler.metrics().shadow_pods.get_or_create(&[("verdict", verdict.into())]).inc();
        self.bound.remove(pod.uid());
        self.applied.apply(scheduler, Change::Pod(pod, None), scheduler.now());
    }
}

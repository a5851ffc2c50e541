//! A pod or a group, from the queue to its nodes or back.

use std::rc::Rc;
use std::time::Duration;

use berth_abi::{Code, Hook, PodId, PodState};

use super::Scheduler;
use crate::action::{Action, NodeReport};
use crate::failure::Failure;
use crate::framework::form_group::{Formed, form_group};
use crate::framework::{self, Cycle, Diagnosis, NewCycle, Nomination, Status};
use crate::groups::{Decision, GroupAttempt, PlacedMember, Setback, Waiting, promise_of};
use crate::pod_group::{Domain, PodGroup};
use crate::preemption::post_filter;
use crate::queue::{Admission, Refusal, RejectedAt, Rejection, Scouts, Timing, Turn};
use crate::report::report_stopped;
use crate::reuse::NoFit;
use crate::selection::{Choice, NO_NODES, select_node};

/// After admitting pods for this long, the driver gets a turn.
const MAX_BATCH: Duration = Duration::from_millis(2);

/// One attempt, for the pod whose turn it is.
struct Attempt {
    cycle: Cycle,
    timing: Timing,
    /// On the stopwatch.
    started: Duration,
}

/// Through the queue.
impl Scheduler {
    /// Makes active the pods whose time has come. `true` if more may be due, and so no attempt may start yet.
    pub(super) fn admit_a_batch(&mut self) -> bool {
        self.deliver_events();
        let started = self.env.clock.read_stopwatch();
        while let Some(pod) = self.queue.pop_due(&self.env) {
            if self.admit(pod) {
                self.queue.make_active(pod);
            }
            if self.env.clock.elapsed_since(started) > MAX_BATCH {
                return true;
            }
        }
        false
    }

    /// Runs PreEnqueue, and tells whether the pod may be attempted. If not, the pod is queued again.
    fn admit(&mut self, pod: PodId) -> bool {
        let Refusal { mut cycle, status, started } = match self.queue.admit(pod, &mut self.env) {
            Admission::Admitted => return true,
            Admission::Gone => return false,
            Admission::Refused(refusal) => *refusal,
        };
        self.report_stopped(&mut cycle, &status);
        if status.is_error() {
            self.queue.count_attempt(pod);
            let failure = Failure::of_status(&status, cycle.profile(), RejectedAt::PreEnqueue);
            self.fail(cycle, started, failure);
        } else {
            self.actions.extend(self.queue.gate(&cycle, &status, &self.env));
            framework::end_cycle(cycle, &mut self.env);
        }
        false
    }

    /// Gives the next pod its turn, and tells whether there was one.
    pub(super) fn attempt_next(&mut self) -> bool {
        let Some(turn) = self.queue.next_turn(&mut self.env) else { return false };
        match turn {
            Turn::Active(pod) => self.attempt(pod, Timing::Due),
            Turn::Early(pod) => self.admit_and_attempt(pod, Timing::Early),
            Turn::Deferred(pod) => {
                self.admit_and_attempt(pod, Timing::Due);
                self.queue.end_deferred_turn(self.env.now());
            }
            Turn::Moved => {}
        }
        true
    }

    pub(super) fn admit_and_attempt(&mut self, pod: PodId, timing: Timing) {
        if self.admit(pod) {
            self.attempt(pod, timing);
        }
    }

    fn attempt(&mut self, pod: PodId, timing: Timing) {
        let started = self.env.clock.read_stopwatch();
        let Some(NewCycle { mut cycle, readiness }) = self.queue.begin_cycle(pod, Hook::ALL, &mut self.env) else {
            return;
        };
        let choice = match readiness.and_then(|()| framework::run(&mut cycle, &mut self.env, form_group)) {
            Ok(Formed::Group(group)) => return self.attempt_group(Attempt { cycle, timing, started }, *group),
            Ok(Formed::Alone) => self.choose_node(&mut cycle),
            Ok(Formed::Rejected(status)) => Ok(self.reject_everywhere(&mut cycle, status)),
            Err(status) => Err(status),
        };
        // The pod has left its group, if it had one.
        self.new_events |= self.env.holds.stop_saving(|room| room.is_for(pod));
        self.queue.set_awaited(&[pod], false, self.env.now());
        if let Some(group) = self.group_for_blockers(&cycle, &choice) {
            return self.attempt_group(Attempt { cycle, timing, started }, group);
        }
        self.act_on(Attempt { cycle, timing, started }, choice);
    }
}

/// A pod by itself.
impl Scheduler {
    fn choose_node(&mut self, cycle: &mut Cycle) -> Result<Choice, Status> {
        if let Some(reason) = self.env.cache.pending(cycle.pod()).and_then(|manifest| manifest.unsupported()) {
            return Err(Status::of_berth(Code::UnschedulableAndUnresolvable, reason));
        }
        let selection = framework::run(cycle, &mut self.env, |framework| select_node(framework, &mut self.memos))?;
        self.report(cycle.pod(), selection.report);
        Ok(selection.choice)
    }

    /// Victims on any node are a group's business, so a pod that has blockers goes on as a group of one.
    fn group_for_blockers(&mut self, cycle: &Cycle, choice: &Result<Choice, Status>) -> Option<PodGroup> {
        let Ok(Choice::NoneFits(NoFit { diagnosis, .. })) = choice else { return None };
        if cycle.blockers().is_empty() || diagnosis.condition_reason().is_none() {
            return None;
        }
        let plugin = diagnosis.statuses().first()?.plugin?;
        Some(PodGroup::of_one(cycle.pod(), plugin, Rc::new(Domain::whole_cluster(self.env.ids.next_dry_run()))))
    }

    fn reject_everywhere(&mut self, cycle: &mut Cycle, status: Status) -> Choice {
        self.report_stopped(cycle, &status);
        let nodes = self.env.cache.selected_nodes();
        Choice::NoneFits(Diagnosis::of_pod(nodes, status).into())
    }

    fn act_on(&mut self, attempt: Attempt, choice: Result<Choice, Status>) {
        let Attempt { mut cycle, timing, started } = attempt;
        self.observe_algorithm(started);
        if let (Timing::Early, Ok(Choice::NoneFits(no_fit))) = (timing, &choice) {
            self.queue.record_failed_early_attempt(started, &self.env);
            let rejection = self.queue.rejection_of(&cycle, no_fit, &self.env);
            self.queue.resume_backoff(&cycle, rejection, &self.env);
            return framework::end_cycle(cycle, &mut self.env);
        }

        self.queue.count_attempt(cycle.pod());
        let mut failure = match choice {
            Ok(Choice::Node(node)) => return self.begin_binding(cycle, node, started),
            Ok(Choice::NoneFits(no_fit)) => self.post_filter(&mut cycle, no_fit),
            Ok(Choice::NoNodes) => {
                let rejection = Rejection::by_plugin(None, cycle.profile(), RejectedAt::Filter);
                Failure { nomination: Some(Nomination::default()), ..Failure::rejected(NO_NODES.into(), rejection) }
            }
            Err(status) => {
                self.report_stopped(&mut cycle, &status);
                Failure::of_status(&status, cycle.profile(), RejectedAt::Filter)
            }
        };
        if failure.is_fruitless() {
            failure.back_off_for(self.queue.rest_after_fruitless_attempt(&cycle, started, &self.env));
        }
        self.fail(cycle, started, failure);
    }

    fn begin_binding(&mut self, cycle: Cycle, node: String, started: Duration) {
        self.new_events |= self.env.holds.redeem(cycle.pod(), &node, &mut self.env.cache);
        let ended = self.binder.begin(cycle, node, started, &mut self.env);
        self.conclude(ended);
    }

    /// For a pod that gets no PostFilter. An earlier leader may have allocated its claims.
    fn free_unused_claims(&mut self, cycle: &mut Cycle) {
        framework::run(cycle, &mut self.env, |framework| {
            if let Some(mut devices) = framework.dynamic_resources() {
                devices.free_unused_claims();
            }
        });
    }

    fn post_filter(&mut self, cycle: &mut Cycle, mut no_fit: NoFit) -> Failure {
        let mut message = no_fit.diagnosis.message(self.env.cache.selected_count());
        let condition_reason = no_fit.diagnosis.condition_reason().map(String::from);
        // A pod that waits for something other than room does not preempt, and keeps a nomination only to give way.
        let mut nomination = (!no_fit.diagnosis.gives_way()).then(Nomination::default);
        if condition_reason.is_none() {
            let result =
                framework::run(cycle, &mut self.env, |framework| post_filter(framework, &mut no_fit, &mut self.memos));
            if !result.message.is_empty() {
                message = format!("{message} {}", result.message.trim_end());
            }
            nomination = result.nomination;
        } else if !no_fit.diagnosis.gives_way() {
            self.free_unused_claims(cycle);
        }
        let rejection = self.queue.rejection_of(cycle, &no_fit, &self.env);
        Failure { condition_reason, nomination, ..Failure::rejected(message, rejection) }
    }
}

/// A group.
impl Scheduler {
    fn attempt_group(&mut self, mut opening: Attempt, group: PodGroup) {
        // What a trial does to devices is dropped, and must take no real news with it.
        self.deliver_events_with(Scouts::MayBeOut);
        let pods = self.gather_members(&group, &opening.cycle);
        let mut attempt = GroupAttempt::new(group, &pods, opening.timing, &self.env, &mut self.queue);
        let decision = attempt.decide(&mut opening.cycle, &mut self.env, &self.queue, &mut self.memos);
        self.observe_algorithm(opening.started);
        match decision {
            Decision::Placed(members) => self.bind_group(&attempt, members, opening.started),
            Decision::Setback(setback) => self.requeue_group(&attempt, setback, &opening),
        }
        framework::end_cycle(opening.cycle, &mut self.env);
    }

    /// Takes out of the queue the members that can be tried now, and gives them in their order of arrival.
    fn gather_members(&mut self, group: &PodGroup, opening: &Cycle) -> Vec<PodId> {
        let mut pods =
            Vec::from_iter(group.members.iter().copied().filter(|pod| self.queue.arrival_of(*pod).is_some()));
        pods.sort_by_key(|pod| self.queue.arrival_of(*pod));
        pods.retain(|&pod| {
            let has_same_profile = self.env.profile_of(pod).is_some_and(|it| Rc::ptr_eq(it, opening.profile()));
            if !has_same_profile || self.env.cache.state_of(pod) != PodState::Pending {
                return false;
            }
            let was_active = self.queue.take_out(pod);
            was_active || pod == opening.pod() || self.admit(pod)
        });
        pods
    }

    fn bind_group(&mut self, attempt: &GroupAttempt, members: Vec<PlacedMember>, started: Duration) {
        let group = attempt.group();
        self.new_events |= self.env.holds.stop_saving(|room| room.group() == group.name);
        let mut bindings = Vec::new();
        for PlacedMember { permitted, report } in members {
            let pod = permitted.cycle.pod();
            self.report(pod, report);
            self.queue.count_attempt(pod);
            self.new_events |= self.env.holds.redeem(pod, &permitted.node, &mut self.env.cache);
            bindings.push(permitted);
        }
        if let Some(promise) = promise_of(group, &self.env) {
            self.env.holds.promise(promise);
        }
        self.binder.begin_group(group, bindings, started, &mut self.env);
        for spare in attempt.pods().filter(|pod| self.binder.stage_of(*pod).is_none()) {
            self.queue.put_back(spare);
        }
    }

    /// Reports the setback for every member, and queues them again.
    fn requeue_group(&mut self, attempt: &GroupAttempt, setback: Setback, opening: &Attempt) {
        let cost = self.env.clock.elapsed_since(opening.started);
        let mut waiting = Waiting::begin(attempt, setback, cost, opening.cycle.profile(), &mut self.env);
        // The room that the group gives up may help other pods, but is no reason to retry the group.
        self.new_events |= waiting.events();
        self.deliver_events_with(Scouts::MayBeOut);

        let unreported = waiting.unchanged_rejection().filter(|_| opening.timing == Timing::Early).cloned();
        if unreported.is_some() {
            self.queue.record_failed_early_attempt(opening.started, &self.env);
        } else if waiting.is_fruitless() {
            waiting.back_off_for(self.queue.rest_after_fruitless_attempt(&opening.cycle, opening.started, &self.env));
        }
        for member in attempt.pods() {
            let Some(NewCycle { mut cycle, .. }) = self.queue.begin_cycle(member, &[], &mut self.env) else { continue };
            cycle.retry_like(&opening.cycle);
            if let Some(rejection) = &unreported {
                self.queue.resume_backoff(&cycle, rejection.clone(), &self.env);
                framework::end_cycle(cycle, &mut self.env);
                continue;
            }
            self.report_stopped(&mut cycle, waiting.status());
            self.free_unused_claims(&mut cycle);
            self.queue.count_attempt(member);
            self.fail(cycle, opening.started, waiting.take_failure_of(member));
        }
        self.evict(waiting.into_preemptions());
    }
}

/// Reports on an attempt.
impl Scheduler {
    fn observe_algorithm(&self, started: Duration) {
        self.metrics().algorithm_duration.observe(self.env.clock.elapsed_since(started).as_secs_f64());
    }

    fn report(&mut self, pod: PodId, nodes: Vec<NodeReport>) {
        if self.env.behaviour.explains {
            self.actions.push(Action::Report { pod: self.env.cache.pod_ref(pod), nodes });
        }
    }

    fn report_stopped(&mut self, cycle: &mut Cycle, status: &Status) {
        if self.env.behaviour.explains {
            let nodes = framework::run(cycle, &mut self.env, |framework| report_stopped(framework, status));
            self.report(cycle.pod(), nodes);
        }
    }
}

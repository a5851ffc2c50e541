//! Steps the scheduler and answers its actions, until nothing is left to try.

use berth_scheduler::{Action, Eviction, FailureKind, NodeReport, PodRef, Scheduler, Ticket};

use super::attempts::{self, FailedAttempts};
use super::outcomes::Outcomes;
use super::replay::Replay;
use super::{run_time, teams};
use crate::controllers::api_server::{self, Binding};
use crate::controllers::gate::{Admitted, Gate};
use crate::controllers::load::NewPod;
use crate::controllers::turns::Turns;
use crate::controllers::{claims, clock, storage};
use crate::error::Error;
use crate::report::replay::Recording;

pub struct Simulation<'a> {
    scheduler: &'a mut Scheduler,
    gate: &'a mut Gate,
    outcomes: &'a mut Outcomes,
    /// Told of each pod that is placed.
    progress: &'a dyn Fn(),
    failed_attempts: FailedAttempts,
    turns: Turns,
    replay: Option<Replay>,
    /// The bindings for which no volume could be made, and why.
    failed_writes: Vec<(Ticket, String)>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        scheduler: &'a mut Scheduler,
        gate: &'a mut Gate,
        outcomes: &'a mut Outcomes,
        progress: &'a dyn Fn(),
    ) -> Self {
        let failed_attempts = FailedAttempts::default();
        Self {
            scheduler,
            gate,
            outcomes,
            progress,
            failed_attempts,
            turns: Turns::default(),
            replay: None,
            failed_writes: Vec::new(),
        }
    }

    /// Lets pods arrive and finish in their own time.
    pub fn start_replay(&mut self) {
        self.scheduler.start_replay();
        self.replay = Some(Replay::new(self.scheduler));
    }

    /// Places these pods. Gives the record of a replay, or else `None`.
    pub fn run(mut self, pods: Vec<NewPod>) -> Result<Option<Recording>, Error> {
        for pod in pods {
            if pod.turn.after.is_some() && self.replay.is_none() {
                self.scheduler.keep_place_for(pod.record.uid());
            }
            if let Some(pod) = self.turns.add(pod) {
                self.create(pod)?;
            }
        }
        loop {
            self.pass_due_moments()?;
            let has_worked = self.scheduler.step(usize::MAX);
            let actions = self.scheduler.take_actions();
            if !has_worked && actions.is_empty() && !self.wait() {
                return Ok(self.replay.map(Replay::finish));
            }
            for action in actions {
                self.perform(action)?;
            }
        }
    }

    fn create(&mut self, mut pod: NewPod) -> Result<(), Error> {
        let Some(replay) = &mut self.replay else { return self.submit(pod) };
        let run_time = run_time::take_from(&mut pod, self.scheduler)?;
        replay.expect(pod, run_time);
        Ok(())
    }

    /// Asks the API server to take the pod.
    fn submit(&mut self, pod: NewPod) -> Result<(), Error> {
        let uid = pod.record.uid().to_owned();
        match self.gate.admit(pod)? {
            Admitted::Yes(pod) => pod.create(self.scheduler)?,
            Admitted::No(why) => {
                if let Some(outcome) = self.outcomes.get_mut(&uid) {
                    outcome.message = Some(format!("not created: {why}"));
                    outcome.common_reason = None;
                }
            }
        }
        if self.replay.is_some()
            && let Some((outcome, pod)) = self.outcomes.get_mut(&uid).zip(api_server::pod(self.scheduler, &uid))
        {
            outcome.team = Some(teams::team_of(self.scheduler, pod).into());
            outcome.gang = pod.gang().map(|gang| gang.key());
        }
        Ok(())
    }

    /// Moves the clock to the next thing that happens, and tells whether there is one.
    fn wait(&mut self) -> bool {
        if let Some(replay) = &mut self.replay {
            replay.sample(self.scheduler.now());
        }
        let times = [self.scheduler.next_timer(), self.replay.as_ref().and_then(Replay::next_time)];
        let Some(time) = times.into_iter().flatten().min() else { return false };
        clock::advance_to(self.scheduler, time);
        true
    }

    fn pass_due_moments(&mut self) -> Result<(), Error> {
        while let Some(moment) = self.replay.as_mut().and_then(|replay| replay.take_due(self.scheduler.now())) {
            for uid in moment.departures {
                self.delete(&uid)?;
            }
            for pod in moment.arrivals {
                self.submit(pod)?;
            }
            self.failed_attempts.start_over(self.scheduler);
        }
        Ok(())
    }

    fn perform(&mut self, action: Action) -> Result<(), Error> {
        match action {
            Action::Bind { ticket, pod, node, labels, annotations, .. } => {
                self.bind(ticket, &pod, Binding { node, labels, annotations })?;
            }
            Action::Write { ticket, writes } => {
                for write in writes {
                    let failure = storage::write(self.scheduler, &write)?;
                    self.failed_writes.extend(failure.map(|why| (ticket, why)));
                }
            }
            Action::Scheduled { pod, node } => {
                self.record_placement(&pod, node);
                self.run_controllers(&pod)?;
            }
            Action::WriteClaims { id, pod, writes, pod_status } => {
                if let Some(status) = pod_status {
                    api_server::update_status(self.scheduler, &pod, &status)?;
                }
                claims::write_all(self.scheduler, id, &writes)?;
            }
            Action::Evict { evictions } => self.evict(&evictions)?,
            Action::Failed { pod, message, kind } => {
                // A plugin that failed on this input would do so again.
                let is_final = kind == FailureKind::PluginFault;
                self.fail(&pod, message, is_final);
            }
            Action::Gated { pod, message, .. } => self.fail(&pod, message, false),
            Action::Report { pod, nodes } => self.record_verdicts(&pod, nodes),
            Action::Event { pod, reason, note, .. } => {
                tracing::info!(target: "plugin", pod = pod.to_string(), "event {reason}: {note}");
            }
            Action::Plan { .. } | Action::EvictToMove { .. } | Action::EditPod { .. } | Action::EditNode { .. } => {}
            Action::NodeWarning { .. } | Action::Status { .. } | Action::ObjectStatus { .. } => {}
        }
        Ok(())
    }

    fn bind(&mut self, ticket: Ticket, pod: &PodRef, binding: Binding) -> Result<(), Error> {
        if let Some((_, why)) = self.failed_writes.extract_if(.., |(failed, _)| *failed == ticket).last() {
            self.scheduler.finish_binding(ticket, Err(why));
            return Ok(());
        }
        self.scheduler.finish_binding(ticket, Ok(()));
        api_server::bind(self.scheduler, pod, binding)
    }

    fn record_verdicts(&mut self, pod: &PodRef, nodes: Vec<NodeReport>) {
        let Some(outcome) = self.outcomes.get_mut(&pod.uid).filter(|outcome| outcome.nodes.is_some()) else { return };
        let profiles = self.scheduler.profiles();
        let profile = profiles.iter().find(|profile| profile.name() == pod.scheduler).or(profiles.first());
        let weights = profile.into_iter().flat_map(|profile| profile.weights());
        let has_scored = |(plugin, _): &(&str, i64)| nodes.iter().any(|node| node.scores.contains_key(*plugin));
        outcome.weights = weights.filter(has_scored).map(|(plugin, weight)| (plugin.into(), weight)).collect();
        outcome.nodes = Some(nodes);
    }

    fn record_placement(&mut self, pod: &PodRef, node: String) {
        (self.progress)();
        self.failed_attempts.reset();
        let Some(view) = api_server::pod(self.scheduler, &pod.uid) else { return };
        let Some(outcome) = self.outcomes.get_mut(&pod.uid) else { return };
        outcome.node = Some(node);
        outcome.devices = claims::devices_of(self.scheduler, view);
        outcome.message = None;
        if let Some(replay) = &mut self.replay {
            let wait = self.scheduler.now().saturating_sub(replay.arrival_of(view.created_at()));
            outcome.wait_seconds = Some(Some(wait as f64 / 1000.0));
            replay.note_placed(self.scheduler, view);
        }
    }

    fn run_controllers(&mut self, placed: &PodRef) -> Result<(), Error> {
        if let Some(old) = self.turns.take_replaced(placed) {
            self.delete(&old)?;
            self.failed_attempts.start_over(self.scheduler);
        }
        for pod in self.turns.take_followers(placed) {
            self.create(pod)?;
        }
        Ok(())
    }

    fn evict(&mut self, evictions: &[Eviction]) -> Result<(), Error> {
        for Eviction { victim, preemptor, node, reason } in evictions {
            if let Some(outcome) = self.outcomes.get_mut(&preemptor.uid) {
                let evicted = if node.is_some() { &mut outcome.victims } else { &mut outcome.released };
                evicted.push(victim.to_string());
            }
            if let Some(outcome) = self.outcomes.get_mut(&victim.uid) {
                let preempted = node.as_ref().map(|_| format!("preempted by {preemptor}"));
                outcome.node = None;
                outcome.devices.clear();
                outcome.message = Some(Vec::from_iter(preempted.into_iter().chain(reason.clone())).join(": "));
                outcome.common_reason = Some(if node.is_some() { "preempted by another pod" } else { "released" });
            }
            if let Some((replay, victim)) = self.replay.as_mut().zip(api_server::pod(self.scheduler, &victim.uid)) {
                replay.note_eviction(self.scheduler, victim);
            }
            self.delete(&victim.uid)?;
            self.scheduler.activate(&preemptor.uid);
        }
        Ok(())
    }

    fn delete(&mut self, uid: &str) -> Result<(), Error> {
        if let Some(replay) = &mut self.replay
            && let Some(pod) = api_server::pod(self.scheduler, uid)
        {
            replay.note_leaving(self.scheduler, pod);
        }
        api_server::delete(self.scheduler, uid)?;
        self.gate.release(uid).into_iter().try_for_each(|pod| self.submit(pod))
    }

    fn fail(&mut self, pod: &PodRef, message: String, is_final: bool) {
        if let Some(outcome) = self.outcomes.get_mut(&pod.uid) {
            outcome.message = Some(message);
            outcome.common_reason = None;
        }
        if is_final {
            attempts::give_up(self.scheduler, &pod.uid);
        } else {
            self.failed_attempts.count(self.scheduler, &pod.uid);
        }
    }
}

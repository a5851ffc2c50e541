//! Steps the scheduler and answers its actions, until nothing is left to try.

use std::cmp::Reverse;
use std::collections::HashMap;

use berth_scheduler::{Action, PodRef, Scheduler};

use crate::api_server::{self, Binding};
use crate::attempts::FailedAttempts;
use crate::error::Error;
use crate::input::Manifest;
use crate::load::load;
use crate::report::{Outcome, Report};
use crate::{claims, clock};

/// Places the pending pods. The scheduler must be new, and in `Mode::Simulate` with the same `explain`.
pub fn simulate(mut scheduler: Scheduler, manifests: &[Manifest], explain: bool) -> Result<Report, Error> {
    let pending = load(&mut scheduler, manifests)?;
    let mut simulation = Simulation::new(scheduler, &pending, explain);
    simulation.run()?;
    Ok(Report { pods: simulation.outcomes })
}

struct Simulation {
    scheduler: Scheduler,
    failed_attempts: FailedAttempts,
    outcomes: Vec<Outcome>,
    /// Where each pod is in `outcomes`, by UID.
    positions: HashMap<String, usize>,
}

impl Simulation {
    fn new(scheduler: Scheduler, pending: &[String], explain: bool) -> Self {
        let ids = pending.iter().filter_map(|uid| scheduler.pod_by_uid(uid));
        let mut pods = Vec::from_iter(ids.map(|id| scheduler.cluster().pod_at(id)));
        // A pod with no creation time is not yet created, and so is the youngest.
        pods.sort_by_key(|pod| (Reverse(pod.priority()), pod.created_at() == 0, pod.created_at()));

        let mut outcomes = Vec::with_capacity(pods.len());
        let mut positions = HashMap::with_capacity(pods.len());
        for pod in pods {
            positions.insert(pod.uid().into(), outcomes.len());
            outcomes.push(Outcome {
                namespace: pod.namespace().into(),
                name: pod.name().into(),
                node: None,
                message: None,
                victims: Vec::new(),
                devices: Vec::new(),
                nodes: explain.then(Vec::new),
            });
        }
        Self { scheduler, failed_attempts: FailedAttempts::default(), outcomes, positions }
    }

    fn run(&mut self) -> Result<(), Error> {
        loop {
            let has_worked = self.scheduler.step(usize::MAX);
            let actions = self.scheduler.take_actions();
            if !has_worked && actions.is_empty() {
                let Some(time) = self.scheduler.next_timer() else { return Ok(()) };
                clock::advance_to(&mut self.scheduler, time);
            }
            for action in actions {
                self.perform(action)?;
            }
        }
    }

    fn perform(&mut self, action: Action) -> Result<(), Error> {
        match action {
            Action::Bind { ticket, pod, node, labels, annotations, .. } => {
                self.scheduler.finish_binding(ticket, Ok(()));
                api_server::bind(&mut self.scheduler, &pod, Binding { node, labels, annotations })?;
            }
            Action::Scheduled { pod, node } => {
                self.failed_attempts.reset();
                let devices = claims::devices_of(&self.scheduler, &pod);
                if let Some(outcome) = self.outcome(&pod) {
                    outcome.node = Some(node);
                    outcome.devices = devices;
                    outcome.message = None;
                }
            }
            Action::WriteClaims { id, writes, .. } => claims::write_all(&mut self.scheduler, id, &writes)?,
            Action::Evict { preemptor, victims, .. } => self.evict(&preemptor, &victims)?,
            Action::Failed { pod, message, is_error } => {
                // A plugin that failed on this input would do so again.
                let is_final = is_error && message.starts_with("running ");
                self.fail(&pod, message, is_final);
            }
            Action::Gated { pod, message, .. } => self.fail(&pod, message, false),
            Action::Report { pod, nodes } => {
                if let Some(outcome) = self.outcome(&pod) {
                    outcome.nodes = Some(nodes);
                }
            }
            Action::Event { pod, reason, note, .. } => {
                tracing::info!(target: "plugin", pod = pod.to_string(), "event {reason}: {note}");
            }
            Action::Write { .. } | Action::NodeWarning { .. } | Action::Status { .. } => {}
        }
        Ok(())
    }

    fn evict(&mut self, preemptor: &PodRef, victims: &[PodRef]) -> Result<(), Error> {
        for victim in victims {
            if let Some(outcome) = self.outcome(preemptor) {
                outcome.victims.push(victim.to_string());
            }
            if let Some(outcome) = self.outcome(victim) {
                outcome.node = None;
                outcome.devices.clear();
                outcome.message = Some(format!("preempted by {preemptor}"));
            }
            claims::release_all(&mut self.scheduler, victim)?;
            api_server::delete(&mut self.scheduler, victim)?;
        }
        self.scheduler.activate(&preemptor.uid);
        Ok(())
    }

    fn fail(&mut self, pod: &PodRef, message: String, is_final: bool) {
        if let Some(outcome) = self.outcome(pod) {
            outcome.message = Some(message);
        }
        self.failed_attempts.count(&pod.uid);
        let gives_up = is_final || self.failed_attempts.are_exhausted(&pod.uid);
        if gives_up && let Some(id) = self.scheduler.pod_by_uid(&pod.uid) {
            self.scheduler.give_up(id);
        }
    }

    /// `None` for a pod that was already bound in the files.
    fn outcome(&mut self, pod: &PodRef) -> Option<&mut Outcome> {
        self.outcomes.get_mut(*self.positions.get(&pod.uid)?)
    }
}

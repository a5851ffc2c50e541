//! From PreBind to the request for the binding.

use berth_abi::PodId;

use super::table::{Binding, Stage};
use super::{Binder, Ended};
use crate::action::Action;
use crate::clock::Millis;
use crate::failure::Failure;
use crate::framework::binding::{self as hooks, PreBindOutcome};
use crate::framework::{self, Environment, Status};
use crate::queue::RejectedAt;

/// How often a PreBind plugin is asked whether its writes have taken effect.
const PRE_BIND_POLL: Millis = 100;

/// What came of taking up a binding.
pub(crate) enum Progress {
    /// No binding's time or turn has come.
    Idle,
    /// The binding goes on once the driver has done this.
    GoesOn(Vec<Action>),
    /// The pod has waited so long that its status is to name its node.
    HeldUp(PodId),
    Ended(Ended),
}

impl Binder {
    /// Takes one binding a stage further.
    #[must_use]
    pub fn advance(&mut self, env: &mut Environment) -> Progress {
        let next = self.bindings.pop_due(env.now()).or_else(|| self.bindings.pop_permitted());
        let Some(binding) = next else {
            return self.bindings.announce_due(env.now()).map_or(Progress::Idle, Progress::HeldUp);
        };
        match binding.stage {
            Stage::Ready => self.bind(binding, env),
            Stage::PreBind { position, .. } => self.pre_bind(binding, Some(position), env),
            _ => self.pre_bind(binding, None, env),
        }
    }

    /// `waiting_at` is the position of the plugin that waited the last time.
    fn pre_bind(&mut self, mut binding: Binding, waiting_at: Option<usize>, env: &mut Environment) -> Progress {
        let mut unawaited = Vec::new();
        let outcome = if env.behaviour.waits_in_pre_bind {
            framework::run(&mut binding.cycle, env, |framework| hooks::pre_bind(framework, waiting_at.unwrap_or(0)))
        } else {
            framework::run(&mut binding.cycle, env, |framework| {
                hooks::pre_bind_without_waiting(framework, &mut unawaited)
            })
        };
        let write = (!unawaited.is_empty()).then(|| Action::Write { ticket: binding.ticket(), writes: unawaited });
        let mut progress = self.after_pre_bind(binding, outcome, waiting_at, env);
        if let Progress::GoesOn(actions) = &mut progress {
            actions.splice(..0, write);
        }
        progress
    }

    fn after_pre_bind(
        &mut self,
        binding: Binding,
        outcome: Result<PreBindOutcome, Status>,
        waiting_at: Option<usize>,
        env: &mut Environment,
    ) -> Progress {
        match (outcome, binding.group.clone()) {
            (Ok(PreBindOutcome::Done), None) => self.bind(binding, env),
            (Ok(PreBindOutcome::Done), Some(group)) => {
                self.bindings.insert_prepared(binding, &group);
                Progress::GoesOn(Vec::new())
            }
            (Ok(PreBindOutcome::Waiting { position }), _) => {
                let is_new_wait = waiting_at != Some(position);
                let writes = if is_new_wait { hooks::awaited_writes(&binding.cycle, position) } else { Vec::new() };
                let write = (!writes.is_empty()).then(|| Action::Write { ticket: binding.ticket(), writes });
                let stage = Stage::PreBind { position, poll_at: env.now() + PRE_BIND_POLL };
                self.bindings.insert(Binding { stage, ..binding });
                Progress::GoesOn(write.into_iter().collect())
            }
            (Err(status), _) => self.fail(binding, &status, env),
        }
    }

    fn bind(&mut self, mut binding: Binding, env: &mut Environment) -> Progress {
        let edits = match framework::run(&mut binding.cycle, env, hooks::bind) {
            Ok(edits) => edits,
            Err(status) => return self.fail(binding, &status, env),
        };
        if let Some(group) = &binding.group {
            group.decide();
        }
        // Where PreBind does not wait, its writes have yet to be asked for, and must go first.
        let mut actions = Vec::new();
        for batch in env.effects.requests.take_claim_writes() {
            actions.extend(self.write_claims(batch));
        }
        let pod = binding.cycle.pod();
        actions.push(Action::Bind {
            ticket: binding.ticket(),
            pod: env.cache.pod_ref(pod),
            resource_version: env.cache.pending(pod).map_or("", |manifest| manifest.resource_version()).into(),
            node: binding.node.clone(),
            labels: edits.labels,
            annotations: edits.annotations,
        });
        self.bindings.insert(Binding { stage: Stage::Sent, ..binding });
        Progress::GoesOn(actions)
    }

    fn fail(&mut self, binding: Binding, status: &Status, env: &mut Environment) -> Progress {
        let failure = Failure::of_status(status, binding.cycle.profile(), RejectedAt::Reserve);
        Progress::Ended(self.unreserve(binding, failure, env))
    }
}

//! When to ask for a plan, when to start its moves, and when to stop.

use std::collections::BTreeMap;

use berth_abi::{PodId, PodState};
use berth_objects::PodRecord;
use rustc_hash::FxHashSet;

use super::agenda::{Agenda, Next, mark_nodes};
use super::health::Health;
use super::in_progress::{Ended, InProgress};
use super::one_move::Ending;
use super::outbox::{News, Outbox, gain_of};
use super::pacing::Pacing;
use super::settings::Settings;
use crate::action::Action;
use crate::clock::Millis;
use crate::configuration::{Configuration, READ_BY_PLANS};
use crate::framework::Environment;
use crate::moves::marks::MOVED_FROM;
use crate::plan::{Plan, Workload};
use crate::rebalancing_args::RebalancingArgs;

/// After a failure, nothing moves for at least this long.
const PAUSE_AFTER_FAILURE: Millis = 10 * 60 * 1000;
/// For so long, plans leave out a workload or a pending pod that has held one up.
const REST: Millis = 60 * 60 * 1000;
/// The same, for a workload whose destination was taken or forbidden.
const SHORT_REST: Millis = 5 * 60 * 1000;
/// How soon the moves that have to wait are looked at again, if no other move ends first.
const RECHECK: Millis = 1000;

#[derive(Default)]
pub(crate) struct Rebalancer {
    /// `None` while it is off.
    settings: Option<Settings>,
    /// Only a leader is asked to [advance](Self::advance).
    leads: bool,
    health: Health,
    pacing: Pacing,
    agenda: Agenda,
    in_progress: InProgress,
    /// By UID, until when no more room is made for each pod that has not taken the last.
    passed_over: BTreeMap<String, Millis>,
    /// The pods that a dry run has told that they would move.
    told: FxHashSet<PodId>,
    /// The rate allows no start before this.
    next_start: Millis,
    next_look: Millis,
    /// When a move last started or ended.
    progressed_at: Millis,
}

/// What the scheduler reports.
impl Rebalancer {
    /// A pod that has been evicted gets its destination with any config.
    pub fn configure(&mut self, configuration: &Configuration, env: &mut Environment, outbox: &mut Outbox) {
        let could_evict = self.may_evict();
        self.settings = Settings::of(configuration).filter(|_| env.behaviour.moves_pods);
        if could_evict && !self.may_evict() {
            mark_nodes(&[], env, outbox);
        }
        outbox.events |= self.agenda.clear(env);
        self.pacing.stand_down();
    }

    pub fn observe_pod(
        &mut self,
        id: PodId,
        record: &PodRecord,
        is_new: bool,
        env: &mut Environment,
        outbox: &mut Outbox,
    ) {
        self.in_progress.observe_pod(id, record, is_new, env);
        if self.settings.is_none() && self.in_progress.is_empty() {
            return;
        }
        let pod = env.cluster().pod_at(id);
        let was_unready = self.health.is_unready(id);
        self.health.observe(pod, record.is_ready, env.profile_of(id).is_some(), env.now());
        if is_new || was_unready != self.health.is_unready(id) || pod.phase().is_finished() {
            self.pacing.note_change(env.now());
        }
        if !record.is_pending() {
            outbox.events |= self.agenda.release_applicant(id, env);
        }
        if !self.leads {
            self.in_progress.drop_those_over(self.patience(), &self.health, env, outbox);
        }
    }

    pub fn forget_pod(&mut self, pod: PodId, uid: &str, env: &mut Environment, outbox: &mut Outbox) {
        self.health.forget(pod);
        self.told.remove(&pod);
        self.pacing.note_change(env.now());
        self.in_progress.forget_pod(pod, uid, env);
        outbox.events |= self.agenda.release_applicant(pod, env);
    }

    /// The cluster has changed in a way that may make another plan possible.
    pub fn note_change(&mut self, now: Millis) {
        self.pacing.note_change(now);
    }

    pub fn finish_eviction(&mut self, uid: &str, outcome: Result<(), String>, now: Millis) {
        self.in_progress.finish_eviction(uid, outcome, now);
    }

    /// A replacement's binding says where it comes from, so that no plan moves it back.
    pub fn annotate(&self, mut action: Action) -> Action {
        if let Action::Bind { ticket, annotations, .. } = &mut action
            && let Some(origin) = self.in_progress.origin_of(ticket.pod)
        {
            annotations.insert(MOVED_FROM.into(), origin.into());
        }
        action
    }

    pub fn adopt(&mut self, request: u64, plan: Plan, env: &mut Environment, outbox: &mut Outbox) {
        let Some(args) = self.settings.as_ref().map(Settings::args) else { return };
        if !self.pacing.take_answer(request, args, env.now()) {
            return;
        }
        if args.dry_run {
            return self.report_dry_run(&plan, env, outbox);
        }
        if !plan.moves.is_empty() {
            tracing::info!(moves = plan.moves.len(), nodes_freed = plan.freed_nodes.len(), "carrying out a plan");
        }
        self.agenda = Agenda::adopt(plan, env, outbox);
        self.progressed_at = env.now();
    }

    /// Leadership has been lost, or won. The plan is dropped, and the moves that have started are still followed.
    pub fn stand_down(&mut self, env: &mut Environment, outbox: &mut Outbox) {
        outbox.events |= self.agenda.clear(env);
        self.in_progress.drop_those_over(self.patience(), &self.health, env, outbox);
        self.in_progress.start_term(env.now());
        self.pacing.stand_down();
        self.leads = false;
    }

    pub fn update_gauges(&self, env: &Environment) {
        for (state, count) in [("planned", self.agenda.len()), ("under_way", self.in_progress.len())] {
            env.metrics.pending_moves.get_or_create(&[("state", state.into())]).set(count as i64);
        }
        env.metrics.moves_stopped.set(self.is_stopped(env.now()).into());
    }
}

/// Doing the work.
impl Rebalancer {
    pub fn next_timer(&self, may_start: bool, now: Millis) -> Option<Millis> {
        let next_step = self.next_step(now).filter(|_| may_start);
        self.in_progress.next_timer().into_iter().chain(next_step).min()
    }

    /// Takes the moves that have started further. That is cheap, so it need not wait for pending pods.
    pub fn advance(&mut self, env: &mut Environment, outbox: &mut Outbox) {
        self.leads = true;
        for ended in self.in_progress.advance(self.may_evict(), self.patience(), &self.health, env, outbox) {
            self.conclude(ended, env, outbox);
        }
    }

    /// Starts a move, or asks for a plan, and tells whether there was any such work. No pod is waiting for its turn.
    pub fn step(&mut self, env: &mut Environment, outbox: &mut Outbox) -> bool {
        if !self.pacing.has_begun() {
            self.pacing.start_over(env.now());
        }
        let is_due = self.next_step(env.now()).is_some_and(|time| time <= env.now());
        let Some(args) = self.args().filter(|_| is_due).cloned() else { return false };
        if self.agenda.has_moves() {
            self.start_next(&args, env, outbox);
        } else if self.agenda.applicants().next().is_some() {
            let uids = self.agenda.applicants().map(|pod| env.cluster().pod_at(pod).uid().to_owned());
            self.passed_over.extend(uids.map(|uid| (uid, env.now() + REST)));
            self.drop_plan("the pods that room was made for have not taken it", env, outbox);
        } else {
            self.ask_for_plan(&args, env, outbox);
        }
        true
    }

    fn args(&self) -> Option<&RebalancingArgs> {
        self.settings.as_ref().map(Settings::args)
    }

    fn may_evict(&self) -> bool {
        self.args().is_some_and(|args| !args.dry_run)
    }

    fn patience(&self) -> Millis {
        self.args().map_or_else(|| RebalancingArgs::default().ready_timeout(), RebalancingArgs::ready_timeout)
    }

    fn is_stopped(&self, now: Millis) -> bool {
        self.health.has_failed_replacement(self.patience(), now)
    }

    fn next_step(&self, now: Millis) -> Option<Millis> {
        let args = self.args().filter(|_| !self.is_stopped(now))?;
        if self.agenda.has_moves() {
            let has_free_slot = self.in_progress.len() < args.max_concurrent_moves as usize;
            has_free_slot.then(|| self.next_start.max(self.next_look))
        } else if !self.in_progress.is_empty() {
            None
        } else if self.agenda.applicants().next().is_some() {
            Some(self.progressed_at + args.ready_timeout())
        } else {
            self.pacing.due_at(args)
        }
    }

    fn conclude(&mut self, Ended { workload, ending }: Ended, env: &mut Environment, outbox: &mut Outbox) {
        let now = env.now();
        match ending {
            Ending::Completed => {}
            Ending::Diverted => self.drop_plan("a pod has not gone where it was meant to", env, outbox),
            Ending::Refused => {
                self.health.rest(workload, now + REST);
                self.drop_plan("an eviction was refused", env, outbox);
            }
            Ending::Failed(replacement) => {
                self.health.rest(workload, now + REST);
                if let Some(replacement) = replacement {
                    self.health.note_failure_of(replacement);
                }
                self.drop_plan("a replacement has not become Ready", env, outbox);
                mark_nodes(&[], env, outbox);
                self.pacing.pause_until(now + PAUSE_AFTER_FAILURE);
            }
        }
        self.progressed_at = now;
        self.next_look = now;
        if self.in_progress.is_empty() && !self.agenda.has_moves() {
            outbox.retries.extend(self.agenda.applicants());
        }
    }

    fn drop_plan(&mut self, cause: &str, env: &mut Environment, outbox: &mut Outbox) {
        if self.agenda.has_moves() {
            tracing::info!(moves = self.agenda.len(), "the rest of the plan is dropped: {cause}");
        }
        outbox.events |= self.agenda.clear(env);
        self.pacing.start_over(env.now());
    }

    fn ask_for_plan(&mut self, args: &RebalancingArgs, env: &Environment, outbox: &mut Outbox) {
        let now = env.now();
        let id = self.pacing.ask(now);
        if let Some(reason) = env.cache.refusal_of(&READ_BY_PLANS.map(Into::into)) {
            tracing::warn!("no pod is moved: {reason}");
            self.pacing.take_answer(id, args, now);
            return self.pacing.note_change(now);
        }
        self.passed_over.retain(|_, until| *until > now);
        let resting = self.health.resting(args.ready_timeout(), now);
        let request = self.settings.as_ref().map(|it| it.request(resting, self.passed_over.keys().cloned().collect()));
        outbox.actions.extend(request.map(|request| Action::Plan { id, request: Box::new(request) }));
    }

    fn start_next(&mut self, args: &RebalancingArgs, env: &mut Environment, outbox: &mut Outbox) {
        let now = env.now();
        let batch = match self.agenda.next(&self.health, &self.in_progress.workloads(), env) {
            Ok(Next::Start(batch)) => batch,
            Ok(Next::WaitFor(workloads)) => {
                self.next_look = now + RECHECK;
                if self.in_progress.is_empty() && now - self.progressed_at >= args.ready_timeout() {
                    self.rest(workloads, now + REST);
                    self.drop_plan("a workload is not ready to lose a pod", env, outbox);
                }
                return;
            }
            Err(cause) => return self.drop_plan(&cause, env, outbox),
        };
        match self.in_progress.start(&batch.moves, env, outbox) {
            Ok(()) => {
                self.agenda.remove(&batch);
                self.next_start = now + batch.moves.len() as Millis * 60_000 / Millis::from(args.max_moves_per_minute);
                self.progressed_at = now;
            }
            // Earlier moves may still be making the room.
            Err(_) if !self.in_progress.is_empty() => self.next_look = now + RECHECK,
            Err(cause) => {
                // The next plan may be the same, since a copy of the cluster has none of the room that is held.
                if !self.agenda.has_begun() {
                    self.rest(batch.workloads, now + SHORT_REST);
                }
                self.drop_plan(&cause, env, outbox);
            }
        }
    }

    fn rest(&mut self, workloads: Vec<Workload>, until: Millis) {
        for workload in workloads {
            self.health.rest(workload, until);
        }
    }

    /// Each pod is told once.
    fn report_dry_run(&mut self, plan: &Plan, env: &Environment, outbox: &mut Outbox) {
        for planned in &plan.moves {
            let pod = env.cache.pod_by_uid(&planned.uid).filter(|pod| env.cache.state_of(*pod) == PodState::Bound);
            if let Some(pod) = pod.filter(|pod| self.told.insert(*pod)) {
                let note = format!("Would move from {} to {}, {}", planned.from, planned.to, gain_of(&planned.purpose));
                outbox.report(News::DryRun, env.cache.pod_ref(pod), note, env);
            }
        }
    }
}

//! The [`Scheduler`], which only routes between the owners that the crate's front page lists.
//!
//! | File | What it routes |
//! | --- | --- |
//! | this one | The next piece of work |
//! | `changes` | What the watches report, and a new config |
//! | `attempt` | A pod or group from the queue to its nodes |
//! | `outcomes` | How attempts and bindings end, the driver's answers, and what plugins ask for |
//! | `sharing` | What the guard is asked, and other schedulers' pods |
//! | `questions` | Cycles that place nothing: for `explain`, a shadow and an extender |

mod attempt;
mod changes;
mod outcomes;
mod questions;
mod sharing;
#[cfg(test)]
mod tests;

use std::rc::Rc;
use std::sync::Arc;

use berth_abi::{Cluster, Events, OwnedKind, PodId, PodState};
use berth_devices::ClaimKey;
use berth_devices::api::Claim;
use berth_snapshot::Snapshot;

use crate::action::Action;
use crate::binding::Binder;
use crate::clock::{Clock, Millis, Stopwatch};
use crate::configuration::Configuration;
use crate::events::EventSet;
use crate::framework::{Environment, Profile};
use crate::guard::Guard;
use crate::ingest::WatchedKinds;
use crate::installation::Installation;
use crate::metrics::Metrics;
use crate::mode::{Behaviour, Mode, TimedRetries};
use crate::moves::{Outbox, Rebalancer};
use crate::queue::{Queue, Scouts};
use crate::reports::Reporter;
use crate::reuse::Memos;
use crate::status::{PodStatuses, report_unreadable};

/// How often to look for the verdicts of the thread that evaluates costly device selectors.
const SELECTOR_POLL: Millis = 20;

pub struct Scheduler {
    env: Environment,
    queue: Queue,
    memos: Memos,
    binder: Binder,
    statuses: PodStatuses,
    guard: Guard,
    rebalancer: Rebalancer,
    reporter: Reporter,
    /// What has happened that the queue has yet to hear of.
    new_events: EventSet,
    actions: Vec<Action>,
    /// As the last step was told.
    max_in_flight: usize,
}

/// Driving the scheduler.
impl Scheduler {
    /// The scheduler starts with the cluster in `snapshot`, which must be empty.
    pub fn new(
        mode: Mode,
        installation: Installation,
        configuration: &Configuration,
        snapshot: Snapshot,
        metrics: Arc<Metrics>,
        stopwatch: Stopwatch,
    ) -> anyhow::Result<Self> {
        let mut scheduler = Self {
            env: Environment::new(Behaviour::of(mode), installation, snapshot, Clock::new(stopwatch), metrics),
            queue: Queue::default(),
            memos: Memos::default(),
            binder: Binder::default(),
            statuses: PodStatuses::default(),
            guard: Guard::default(),
            rebalancer: Rebalancer::default(),
            reporter: Reporter::default(),
            new_events: EventSet::NONE,
            actions: Vec::new(),
            max_in_flight: usize::MAX,
        };
        scheduler.configure(configuration)?;
        Ok(scheduler)
    }

    /// Does one piece of work, and tells whether there was any. No attempt or binding starts while
    /// `max_in_flight` bindings await the API server.
    pub fn step(&mut self, max_in_flight: usize) -> bool {
        self.max_in_flight = max_in_flight;
        let may_send = self.may_send();
        let has_worked = self.advance_moves()
            || self.reject_expired()
            || (may_send && self.advance_binding())
            || self.report_unreadable()
            || self.advance_reports()
            || self.admit_a_batch()
            || (may_send && self.attempt_next())
            || (may_send && self.with_rebalancer(Rebalancer::step));
        self.serve_requests();
        self.free_unread_kinds();
        has_worked
    }

    /// When [`step`](Self::step) next has work, if nothing changes.
    pub fn next_timer(&self) -> Option<Millis> {
        let expiry = self.env.holds.next_expiry().filter(|_| self.env.behaviour.timed_retries != TimedRetries::Never);
        let timers = [
            self.queue.next_timer(self.now()),
            self.binder.next_timer(self.may_send()),
            self.env.rivals.next_timer(),
            self.rebalancer.next_timer(self.may_send(), self.now()),
            self.reporter.next_timer(&self.env),
            expiry,
            self.env.cache.inventory().awaits_selectors().then(|| self.now() + SELECTOR_POLL),
        ];
        timers.into_iter().flatten().min()
    }

    /// What the driver must do, in order.
    pub fn take_actions(&mut self) -> Vec<Action> {
        self.reporter.count_writes(&self.actions);
        std::mem::take(&mut self.actions)
    }

    pub fn set_time(&mut self, now: Millis) {
        self.env.clock.set_time(now);
        self.follow_guard();
        self.new_events |= self.env.holds.expire(self.env.cache.cluster(), now);
        self.new_events |= self.env.rivals.expire(self.env.cache.cluster(), now);
    }

    /// Whether equal pods share plugins' answers, as they do at first. No result depends on it.
    pub fn set_reuse(&mut self, reuses_answers: bool) {
        self.memos.set_enabled(reuses_answers);
    }

    /// For a simulation in which pods come and go. As on a cluster with little to do, a pod that may fit is
    /// then retried at once, and whenever a plugin has asked for that.
    pub fn start_replay(&mut self) {
        self.env.behaviour = self.env.behaviour.replaying();
    }

    /// A pod that is added later will be queued as if it had been added now.
    pub fn keep_place_for(&mut self, uid: &str) {
        self.queue.keep_place_for(uid, self.env.now());
    }

    /// Lets a queued pod skip the rest of its backoff.
    pub fn activate(&mut self, uid: &str) {
        if let Some(pod) = self.pod_by_uid(uid) {
            self.queue.activate(pod, &self.env);
        }
    }

    /// Stops retrying a pod.
    pub fn give_up(&mut self, pod: PodId) {
        self.queue.take_out(pod);
    }

    /// Undoes [`give_up`](Self::give_up).
    pub fn take_up(&mut self, pod: PodId) {
        if self.env.cache.state_of(pod) == PodState::Pending {
            self.queue.put_back(pod);
        }
    }

    /// Drops every binding, and all that was to be written, when leadership changes.
    pub fn stand_down(&mut self) {
        self.new_events |= self.binder.abandon_all(&mut self.env);
        // A pod may be waiting for an eviction or a status that will now never be written.
        self.queue.retry_all("LeaderChange", &self.env);
        self.queue.report_gates_again();
        self.statuses.abandon_writes();
        self.new_events |= self.env.holds.stop_saving(|_| true);
        self.with_rebalancer(Rebalancer::stand_down);
        self.env.cache.abandon_evictions();
        self.env.unreadable.report_again();
        self.env.effects = Default::default();
        self.actions.clear();
        self.reporter.stand_down(&self.env.metrics);
        self.guard.stand_down();
        self.follow_guard();
    }

    fn may_send(&self) -> bool {
        self.in_flight() < self.max_in_flight
    }

    /// Runs one of the rebalancer's methods, and passes on what it asks for.
    fn with_rebalancer<T>(&mut self, work: impl FnOnce(&mut Rebalancer, &mut Environment, &mut Outbox) -> T) -> T {
        let mut outbox = Outbox::default();
        let value = work(&mut self.rebalancer, &mut self.env, &mut outbox);
        self.actions.extend(outbox.actions);
        self.new_events |= outbox.events;
        for node in outbox.defended_nodes {
            self.guard.note_victim(&node, Millis::MAX, self.env.now());
        }
        for pod in outbox.retries {
            self.queue.activate(pod, &self.env);
        }
        value
    }

    /// Takes the moves that are under way further, and tells whether that gave the driver work.
    fn advance_moves(&mut self) -> bool {
        let actions_before = self.actions.len();
        self.with_rebalancer(Rebalancer::advance);
        self.actions.len() > actions_before
    }

    /// Starts one status write or makes one Report call, and tells whether either was due.
    fn advance_reports(&mut self) -> bool {
        let Some(write) = self.reporter.pop_write(self.env.now()) else {
            return self.reporter.step(&self.queue, &self.statuses, &mut self.env);
        };
        self.actions.push(write);
        true
    }

    /// Tells the owner of one object that cannot be read, and tells whether there was one.
    fn report_unreadable(&mut self) -> bool {
        let Some(object) = self.env.unreadable.pop_unreported().cloned() else { return false };
        self.actions.extend(report_unreadable(object, &self.env.profiles));
        true
    }

    /// Tells the unschedulable pods, and the pods that may yet be rejected, what has happened.
    fn deliver_events(&mut self) {
        self.deliver_events_with(Scouts::AreBack);
    }

    fn deliver_events_with(&mut self, scouts: Scouts) {
        let news = self.env.cache.inventory_mut().take_news();
        let mut events = std::mem::take(&mut self.new_events);
        if news.has_freed_devices {
            events |= Events::POD_REMOVED.into();
            self.note_free_devices();
        }
        if !events.is_empty() {
            self.binder.record_events(events);
        }
        self.queue.wake(news.claims.iter(), events, scouts, &self.env);
    }
}

/// Reading its state.
impl Scheduler {
    pub fn now(&self) -> Millis {
        self.env.now()
    }

    pub fn cluster(&self) -> Cluster<'_> {
        self.env.cluster()
    }

    /// Whether there are nodes, and the node selector leaves none of them.
    pub fn selects_no_node(&self) -> bool {
        self.env.cache.selected_count() == 0 && self.cluster().nodes().len() > 0
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.env.cache.snapshot()
    }

    pub fn into_snapshot(self) -> Snapshot {
        self.env.cache.into_snapshot()
    }

    pub fn profiles(&self) -> &[Rc<Profile>] {
        self.env.profiles.current()
    }

    /// What the driver must watch.
    pub fn watched_kinds(&self) -> &WatchedKinds {
        self.env.profiles.watched_kinds()
    }

    /// Why a kind that a plugin needs for every pod cannot be read, if one cannot.
    pub fn refusal(&self) -> Option<&str> {
        self.env.cache.refusals().find(|(kind, _)| self.env.profiles.require(kind)).map(|(_, reason)| reason)
    }

    /// The claim as the watch last showed it.
    pub fn claim(&self, key: &ClaimKey) -> Option<&Arc<Claim>> {
        self.env.cache.inventory().claim(key)
    }

    pub fn pod_by_uid(&self, uid: &str) -> Option<PodId> {
        self.env.cache.pod_by_uid(uid)
    }

    /// The manifest of a pod that has no node.
    pub fn pending_json(&self, uid: &str) -> Option<Arc<str>> {
        Some(self.env.cache.pending(self.pod_by_uid(uid)?)?.json())
    }

    /// How many bindings, and writes of a pod's claims, await the API server.
    pub fn in_flight(&self) -> usize {
        self.binder.in_flight()
    }

    /// Sets the metrics that describe a state. Call it before each scrape.
    pub fn update_gauges(&self) {
        let metrics = self.metrics();
        self.queue.update_gauges(metrics);
        self.env.cache.update_gauges(metrics, self.now());
        self.env.holds.update_gauges(metrics, self.now());
        self.env.profiles.update_gauges(metrics, self.now());
        self.rebalancer.update_gauges(&self.env);
        self.reporter.update_gauges(metrics);
        metrics.unreadable_objects.set(self.env.unreadable.len() as i64);
    }

    /// The key of every known object of a kind, readable or not.
    pub(crate) fn keys(&self, kind: &OwnedKind) -> Vec<String> {
        let mut keys = self.env.cache.keys(kind);
        keys.extend(self.env.unreadable.keys(kind));
        keys
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.env.metrics
    }

    pub(crate) fn is_pending(&self, uid: &str) -> bool {
        self.pod_by_uid(uid).is_some_and(|pod| self.env.cache.pending(pod).is_some())
    }

    pub(crate) fn priority_of(&self, uid: &str) -> Option<i32> {
        Some(self.cluster().pod_at(self.pod_by_uid(uid)?).priority())
    }
}

//! When plugins report, and what becomes of their writes.

use std::time::Duration;

use berth_abi::report::{MAX_WAITING_JOBS, WaitingJobRecord};
use berth_abi::{Cluster, Hook, OwnedKind, Value};
use serde_json::Value as Json;

use super::patch::to_json;
use super::round::{Progress, Round, uid_of};
use super::status_writes::StatusWrites;
use crate::action::{Action, ObjectRef};
use crate::clock::{Millis, millis};
use crate::framework::Environment;
use crate::metrics::Metrics;
use crate::queue::Queue;
use crate::status::PodStatuses;
use crate::waiting_jobs::WaitingJob;

const MIN_REST: Millis = 1000;
/// Rounds take one part in so many of the scheduler's time.
const SHARE_OF_TIME: u32 = 50;
const REST_AFTER_FAILURE: Millis = 30_000;

#[derive(Default)]
pub(crate) struct Reporter {
    /// Those under way, the next one last.
    rounds: Vec<Round>,
    /// What they have cost so far.
    cost: Duration,
    /// When a round is wanted, because something has changed or a plugin has asked.
    wanted_at: Option<Millis>,
    /// No call is made before this time.
    rests_until: Millis,
    writes: StatusWrites,
}

fn find<'a>(kind: &OwnedKind, key: &str, cluster: Cluster<'a>) -> Option<Value<'a>> {
    let (namespace, name) = key.split_once('/')?;
    Some(cluster.objects(kind.as_kind()).get(namespace, name)?.document())
}

/// What a status write leaves as it is.
fn without_status(object: Value) -> [Json; 4] {
    ["metadata.uid", "metadata.labels", "metadata.annotations", "spec"].map(|path| to_json(object.path(path)))
}

fn has_reporters(env: &Environment) -> bool {
    env.behaviour.reports && env.profiles.current().iter().any(|profile| !profile.at(Hook::Report).is_empty())
}

/// An object as it was before a version that one of our writes may have made.
pub(crate) struct PossibleEcho([Json; 4]);

impl PossibleEcho {
    /// Whether nothing but the status has changed, which is no reason to retry pods.
    pub fn is_confirmed(&self, kind: &OwnedKind, key: &str, cluster: Cluster) -> bool {
        find(kind, key, cluster).is_some_and(|object| without_status(object) == self.0)
    }
}

impl Reporter {
    /// Something has happened that plugins may report on.
    pub fn note_change(&mut self) {
        self.wanted_at = Some(Millis::MIN);
    }

    /// For a new config. The plugins that are gone lose their gauges.
    pub fn start_afresh(&mut self, metrics: &Metrics) {
        self.rounds.clear();
        metrics.plugin_gauges.clear();
        self.note_change();
    }

    pub fn stand_down(&mut self, metrics: &Metrics) {
        *self = Self::default();
        self.start_afresh(metrics);
    }

    /// Call it before an object's new version is applied.
    pub fn expect_echo(&mut self, kind: &OwnedKind, key: &str, cluster: Cluster) -> Option<PossibleEcho> {
        let object = find(kind, key, cluster)?;
        self.writes.take_echo(uid_of(object)).then(|| PossibleEcho(without_status(object)))
    }

    /// Call it before an object is removed.
    pub fn forget(&mut self, kind: &OwnedKind, key: &str, cluster: Cluster) {
        if let Some(object) = find(kind, key, cluster) {
            self.writes.forget(uid_of(object));
        }
    }

    /// The writes that pods need earn status writes their turn.
    pub fn count_writes(&mut self, actions: &[Action]) {
        self.writes.earn(actions.iter().filter(|it| matches!(it, Action::Bind { .. } | Action::Status { .. })).count());
    }

    pub fn next_timer(&self, env: &Environment) -> Option<Millis> {
        self.next_call_at(env).into_iter().chain(self.writes.next_timer()).min()
    }

    fn next_call_at(&self, env: &Environment) -> Option<Millis> {
        let wanted_at = if self.rounds.is_empty() { self.wanted_at? } else { Millis::MIN };
        has_reporters(env).then(|| wanted_at.max(self.rests_until))
    }

    pub fn pop_write(&mut self, now: Millis) -> Option<Action> {
        self.writes.pop(now)
    }

    pub fn finish_write(&mut self, object: &ObjectRef, outcome: Result<(), String>, env: &Environment) {
        self.writes.finish();
        let result = if outcome.is_ok() { "written" } else { "failed" };
        env.metrics.status_writes.get_or_create(&[("result", result.into())]).inc();
        let Err(error) = outcome else { return };
        tracing::warn!(kind = object.kind.kind, name = object.name, error, "a status could not be written");
        let end_of_pause = self.writes.fail(object, env.now());
        self.want_round_at(Some(end_of_pause));
    }

    pub fn update_gauges(&self, metrics: &Metrics) {
        metrics.pending_status_writes.set(self.writes.waiting() as i64);
    }

    /// Makes one call if that is due, and tells whether it was.
    pub fn step(&mut self, queue: &Queue, statuses: &PodStatuses, env: &mut Environment) -> bool {
        if self.next_call_at(env).is_none_or(|time| time > env.now()) {
            return false;
        }
        let started = env.clock.read_stopwatch();
        if self.rounds.is_empty() {
            self.wanted_at = None;
            self.rounds = Round::of_each_plugin(&first_jobs(queue, statuses, env), env);
        }
        self.advance_round(env);

        let cost = env.clock.elapsed_since(started);
        self.cost += cost;
        let rest = if self.rounds.is_empty() {
            millis(std::mem::take(&mut self.cost) * SHARE_OF_TIME).max(MIN_REST)
        } else {
            millis(cost) + 1
        };
        self.rests_until = env.now() + rest;
        true
    }

    fn advance_round(&mut self, env: &mut Environment) {
        let Some(mut round) = self.rounds.pop() else { return };
        match round.advance(&mut self.writes, env) {
            Progress::GoesOn => self.rounds.push(round),
            Progress::Ended => self.want_round_at(round.finish(env)),
            Progress::Failed => self.want_round_at(Some(env.now() + REST_AFTER_FAILURE)),
        }
    }

    fn want_round_at(&mut self, time: Option<Millis>) {
        self.wanted_at = self.wanted_at.into_iter().chain(time).min();
    }
}

/// As records.
fn first_jobs(queue: &Queue, statuses: &PodStatuses, env: &mut Environment) -> Vec<u8> {
    let mut records = Vec::new();
    for job in WaitingJob::in_order(queue, env).iter().take(MAX_WAITING_JOBS) {
        let pod = env.cluster().pod_at(job.first_pod());
        let message = statuses.message_of(job.first_pod()).unwrap_or_default();
        let earliest_start = job.earliest_start(env);
        WaitingJobRecord { namespace: pod.namespace(), pod: pod.name(), message, earliest_start }.put(&mut records);
    }
    records
}

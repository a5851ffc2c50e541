//! One call of one plugin, and what follows if it fails.

use std::time::Duration;

use berth_abi::frame::Call;
use berth_abi::{Code, Hook, Pod, PodId};

use super::cycle::Cycle;
use super::environment::Environment;
use super::health::PodShape;
use super::profile::Profile;
use super::profile_plugin::{Body, ProfilePlugin};
use super::records::RecordReader;
use super::reply::{self, Answer, protocol_fault};
use super::status::Status;
use crate::configuration::{PluginIndex, SandboxPolicy};
use crate::plugin::{Cause, Fault};
use crate::text::printable;

/// What a fault that did not use up the timeout is taken to cost: about a new instance.
const QUICK_FAULT: Duration = Duration::from_millis(10);
/// As in kube-scheduler, plugins are timed for one pod in ten. A pod takes two cycles, the first for PreEnqueue.
const TIMED_CYCLES: u64 = 20;

/// Why the plugin would not see all that it reads for this pod.
pub(super) fn why_unreadable(plugin: &ProfilePlugin, pod: PodId, env: &Environment) -> Option<String> {
    let kinds = plugin.required_kinds();
    if let Some(reason) = env.cache.refusal_of(kinds) {
        return Some(reason.into());
    }
    if env.unreadable.is_empty() {
        return None;
    }
    let object = env.unreadable.find_relevant(kinds, env.cluster().pod_at(pod).namespace())?;
    Some(object.to_string())
}

pub(super) struct PluginCall<'a> {
    plugin: &'a ProfilePlugin,
    index: PluginIndex,
    cycle: &'a mut Cycle,
    env: &'a mut Environment,
}

impl<'a> PluginCall<'a> {
    pub fn new(profile: &'a Profile, index: PluginIndex, cycle: &'a mut Cycle, env: &'a mut Environment) -> Self {
        Self { plugin: profile.plugin(index), index, cycle, env }
    }

    /// `Ok` is Success, Skip or Wait; a failure that is ignored gives Skip.
    pub fn send(mut self, call: Call) -> Result<Code, Status> {
        let is_sampled = matches!(self.cycle.id() % TIMED_CYCLES, 1 | 2) && call.hook.spec().is_declared();
        let is_timed = is_sampled || self.plugin.sandbox().is_some();
        let started = is_timed.then(|| self.env.clock.read_stopwatch());

        let outcome = self.ask(call);

        let elapsed = started.map_or(Duration::ZERO, |started| self.env.clock.elapsed_since(started));
        self.cycle.plugin_mut(self.index).spent += elapsed;
        if is_sampled {
            self.observe_duration(call.hook, outcome.as_ref().map_or(Code::Error, |answer| answer.code), elapsed);
        }
        match outcome {
            Ok(answer) if answer.code.is_rejection() => Err(Status::of_plugin(self.index, answer.code, answer.reason)),
            Ok(answer) => Ok(answer.code),
            Err(fault) => self.handle_fault(call.hook, &fault).map(|()| Code::Skip),
        }
    }

    /// Counts and logs a failure. `Ok` if the plugin is ignored from now on.
    pub fn handle_fault(self, hook: Hook, fault: &Fault) -> Result<(), Status> {
        let labels = [
            ("plugin", self.plugin.label().clone()),
            ("profile", self.cycle.profile().label().clone()),
            ("cause", fault.cause.label().into()),
        ];
        self.env.metrics.plugin_failures.get_or_create(&labels).inc();

        let message = fault.message.replace('\n', " ");
        let reason = printable(&format!("running {hook} plugin \"{}\": {message}", self.plugin.name()), 2048);
        let is_ignored = self.plugin.ignores_failure();
        if fault.cause != Cause::Backoff && self.plugin.may_log(self.env.now()) {
            let pod = self.env.cache.pod_ref(self.cycle.pod());
            tracing::warn!(pod = pod.to_string(), ignored = is_ignored, "{reason}");
        }
        self.cycle.plugin_mut(self.index).is_ignored = is_ignored;
        if is_ignored { Ok(()) } else { Err(Status::of_plugin(self.index, Code::Error, reason)) }
    }

    fn pod(&self) -> Pod<'_> {
        self.env.cluster().pod_at(self.cycle.pod())
    }

    fn observe_duration(&self, hook: Hook, code: Code, elapsed: Duration) {
        let labels = [
            ("plugin", self.plugin.label().clone()),
            ("extension_point", hook.name().into()),
            ("status", code.name().into()),
        ];
        self.env.metrics.plugin_duration.get_or_create(&labels).observe(elapsed.as_secs_f64());
    }

    fn ask(&mut self, call: Call) -> Result<Answer, Fault> {
        if !call.hook.spec().cleans_up
            && let Some(reason) = why_unreadable(self.plugin, self.cycle.pod(), self.env)
        {
            return Err(Fault::new(Cause::Forbidden, reason));
        }
        self.plugin.count_evaluation(call.hook);
        match self.plugin.sandbox() {
            Some(sandbox) => self.invoke_sandboxed(call, sandbox)?,
            None => self.invoke(call)?,
        }
        RecordReader::new(self.plugin, self.index, self.cycle, self.env).apply_reply_to(&call)?;
        reply::check(&self.env.reply, call.hook, self.plugin)
    }

    fn invoke(&mut self, call: Call) -> Result<(), Fault> {
        let Body::Plugin(body) = self.plugin.body() else {
            return Err(protocol_fault("it has no such hook"));
        };
        let keeps_state = call.hook.spec().keeps_state && call.cycle == self.cycle.id();
        self.cycle.plugin_mut(self.index).has_state |= keeps_state;
        let call = Call {
            pod: self.cycle.pod(),
            now: self.env.now(),
            queued_at: self.cycle.queued_at(),
            store: self.plugin.store(),
            input: self.cycle.input(),
            ..call
        };
        let reply = &mut self.env.reply;
        reply.output.clear();
        reply.results.resize(call.nodes.len(), 0);
        body.borrow_mut().call(self.cycle.id(), self.env.cache.snapshot(), &call, reply)
    }

    fn invoke_sandboxed(&mut self, call: Call, sandbox: SandboxPolicy) -> Result<(), Fault> {
        let has_faults = !self.plugin.health().is_clean();
        let shape = has_faults.then(|| PodShape::of(self.pod()));
        if let Some(shape) = shape {
            self.check_not_paused(call.hook, shape)?;
        }
        let spent = self.cycle.plugin(self.index).spent;
        if call.hook.spec().is_repeated && self.plugin.is_out_of_time(self.cycle.id(), spent) {
            let message = format!("its calls together ran past its timeout of {:?}", sandbox.timeout);
            return Err(Fault::new(Cause::Timeout, message));
        }

        let started = self.env.clock.read_stopwatch();
        if let Err(fault) = self.invoke(call) {
            self.record_fault(call.hook, &fault, sandbox, self.env.clock.elapsed_since(started));
            return Err(fault);
        }
        if let Some(shape) = shape {
            self.plugin.health().record_success(call.hook, shape);
        }
        Ok(())
    }

    /// A fault in the sandbox destroys the instance, and counts against the plugin's health unless it is Berth's own.
    fn record_fault(&mut self, hook: Hook, fault: &Fault, sandbox: SandboxPolicy, elapsed: Duration) {
        self.cycle.plugin_mut(self.index).has_state = false;
        self.env.effects.has_lost_instance = true;
        if !fault.cause.counts_against_plugin() {
            return;
        }
        let is_hang = elapsed > sandbox.timeout / 2;
        if is_hang {
            self.env.effects.priority_of_hang = self.env.effects.priority_of_hang.max(Some(self.pod().priority()));
        }
        if is_hang || self.env.behaviour.pauses_plugins_for_quick_faults {
            let timeout = self.plugin.timeout_in(self.cycle.id()).unwrap_or(sandbox.timeout);
            let cost = if is_hang { timeout } else { QUICK_FAULT };
            self.plugin.health().record_fault(hook, PodShape::of(self.pod()), self.env.now(), cost, &fault.message);
        }
    }

    fn check_not_paused(&mut self, hook: Hook, shape: PodShape) -> Result<(), Fault> {
        let now = self.env.now();
        let mut health = self.plugin.health();
        health.forget_old_faults(now);
        let Some(until) = health.paused_until(hook, shape, now) else { return Ok(()) };
        self.cycle.pause_until(until);
        let message = format!("it is backed off after repeated failures; the last: {}", health.last_fault());
        Err(Fault::new(Cause::Backoff, message))
    }
}

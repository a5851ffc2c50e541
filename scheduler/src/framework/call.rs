//! One call of one plugin, and what follows if it fails.

use std::time::Duration;

use berth_abi::frame::Call;
use berth_abi::{Code, Hook, NodeId};

use super::context::Framework;
use super::health::PodShape;
use super::profile::Body;
use super::reply::{self, Answer, protocol_fault};
use super::status::Status;
use crate::configuration::{PluginIndex, SandboxPolicy};
use crate::plugin::{Cause, Fault};
use crate::text::printable;

/// What a fault that did not use up the timeout is taken to cost: about a new instance.
const QUICK_FAULT: Duration = Duration::from_millis(10);
/// As in kube-scheduler, plugins are timed for one pod in ten. A pod takes two cycles, the first for PreEnqueue.
const TIMED_CYCLES: u64 = 20;

impl Framework<'_> {
    /// `Ok` is Success, Skip or Wait; a failure that is ignored gives Skip. After Success, the
    /// results are in the runtime's reply.
    pub(super) fn call(&mut self, plugin: PluginIndex, hook: Hook, nodes: &[NodeId]) -> Result<Code, Status> {
        self.send(plugin, Call { nodes, ..Call::new(hook, self.cycle.id) })
    }

    /// Calls a hook's plugins until one objects.
    pub(super) fn call_all(&mut self, hook: Hook) -> Result<(), Status> {
        self.extension_point(hook, |framework| {
            for enabled in framework.profile.at(hook) {
                framework.call(enabled.plugin, hook, &[])?;
            }
            Ok(())
        })
    }

    /// As [`call`](Self::call). One under another id than the cycle's is part of a dry run.
    pub(super) fn send(&mut self, index: PluginIndex, call: Call) -> Result<Code, Status> {
        if self.cycle.plugins[index].is_ignored {
            return Ok(Code::Skip);
        }
        let plugin = &self.profile.plugins()[index];
        if let Body::DynamicResources(args) = plugin.body {
            return self.run_dynamic_resources(index, args, call);
        }
        let is_sampled = matches!(self.cycle.id % TIMED_CYCLES, 1 | 2) && call.hook > Hook::Release;
        let is_timed = is_sampled || plugin.sandbox.is_some();
        let started = is_timed.then(|| self.runtime.read_stopwatch());

        let outcome = self.ask(index, call);

        let elapsed = started.map_or(Duration::ZERO, |started| self.runtime.elapsed_since(started));
        self.cycle.plugins[index].spent += elapsed;
        if is_sampled {
            let code = outcome.as_ref().map_or(Code::Error, |answer| answer.code);
            let labels = [
                ("plugin", plugin.label.clone()),
                ("extension_point", call.hook.name().into()),
                ("status", code.name().into()),
            ];
            self.runtime.metrics().plugin_duration.get_or_create(&labels).observe(elapsed.as_secs_f64());
        }
        match outcome {
            Ok(answer) if answer.code.is_rejection() => Err(Status::of_plugin(index, answer.code, answer.reason)),
            Ok(answer) => Ok(answer.code),
            Err(fault) => self.handle_fault(index, call.hook, &fault),
        }
    }

    fn ask(&mut self, index: PluginIndex, call: Call) -> Result<Answer, Fault> {
        let plugin = &self.profile.plugins()[index];
        let cleans_up = matches!(call.hook, Hook::Release | Hook::Unreserve | Hook::PostBind);
        if !cleans_up && let Some(reason) = self.why_unreadable(index) {
            return Err(Fault::new(Cause::Forbidden, reason));
        }
        if let Some(counter) = &plugin.evaluations[call.hook as usize] {
            counter.inc();
        }
        match plugin.sandbox {
            Some(sandbox) => self.invoke_sandboxed(index, call, sandbox)?,
            None => self.invoke(index, call)?,
        }
        self.apply_records(index, &call)?;
        reply::check(&self.runtime.reply, call.hook, plugin)
    }

    /// Why the plugin would not see all that it reads.
    pub(super) fn why_unreadable(&self, plugin: PluginIndex) -> Option<String> {
        let kinds = &self.profile.plugins()[plugin].reads;
        if let Some(reason) = self.cache.refusal_of(kinds) {
            return Some(reason.into());
        }
        if self.unreadable.is_empty() {
            return None;
        }
        let object = self.unreadable.find_relevant(kinds, self.pod().namespace())?;
        Some(object.to_string())
    }

    fn invoke(&mut self, index: PluginIndex, call: Call) -> Result<(), Fault> {
        let plugin = &self.profile.plugins()[index];
        let Body::Plugin(body) = &plugin.body else {
            return Err(protocol_fault("it has no such hook"));
        };
        let keeps_state = !matches!(call.hook, Hook::PreEnqueue | Hook::QueueSort | Hook::QueueShare | Hook::FormGroup)
            && call.cycle == self.cycle.id;
        self.cycle.plugins[index].has_state |= keeps_state;
        let call = Call {
            pod: self.cycle.pod,
            now: self.runtime.now(),
            queued_at: self.cycle.queued_at,
            store: *plugin.store,
            input: &self.cycle.input,
            ..call
        };
        let reply = &mut self.runtime.reply;
        reply.output.clear();
        reply.results.resize(call.nodes.len(), 0);
        body.borrow_mut().call(self.cycle.id, self.cache.snapshot(), &call, reply)
    }

    fn invoke_sandboxed(&mut self, index: PluginIndex, call: Call, sandbox: SandboxPolicy) -> Result<(), Fault> {
        let health = &self.profile.plugins()[index].health;
        let shape = (!health.borrow().is_clean()).then(|| PodShape::of(self.pod()));
        if let Some(shape) = shape {
            self.check_not_paused(index, call.hook, shape)?;
        }
        // Samples and dry runs take many calls, which share one timeout.
        let is_repeated =
            matches!(call.hook, Hook::Fork | Hook::AddPod | Hook::RemovePod | Hook::Filter | Hook::ChooseVictims);
        if is_repeated && self.cycle.plugins[index].spent > sandbox.timeout {
            let message = format!("its calls together ran past its timeout of {:?}", sandbox.timeout);
            return Err(Fault::new(Cause::Timeout, message));
        }

        let started = self.runtime.read_stopwatch();
        let Err(fault) = self.invoke(index, call) else {
            if let Some(shape) = shape {
                health.borrow_mut().record_success(call.hook, shape);
            }
            return Ok(());
        };

        self.cycle.plugins[index].has_state = false;
        self.effects.has_lost_instance = true;
        let is_slow = self.runtime.elapsed_since(started) > sandbox.timeout / 2;
        if is_slow {
            self.effects.priority_of_hang = Some(self.pod().priority());
        }
        if fault.cause != Cause::Lost && (is_slow || self.runtime.counts_quick_faults()) {
            let cost = if is_slow { sandbox.timeout } else { QUICK_FAULT };
            health.borrow_mut().record_fault(call.hook, PodShape::of(self.pod()), self.now(), cost, &fault.message);
        }
        Err(fault)
    }

    fn check_not_paused(&mut self, index: PluginIndex, hook: Hook, shape: PodShape) -> Result<(), Fault> {
        let mut health = self.profile.plugins()[index].health.borrow_mut();
        health.forget_old_faults(self.now());
        let Some(until) = health.paused_until(hook, shape, self.now()) else { return Ok(()) };
        self.cycle.paused_until = self.cycle.paused_until.max(Some(until));
        let message = format!("it is backed off after repeated failures; the last: {}", health.last_fault());
        Err(Fault::new(Cause::Backoff, message))
    }

    pub(super) fn handle_fault(&mut self, index: PluginIndex, hook: Hook, fault: &Fault) -> Result<Code, Status> {
        let plugin = &self.profile.plugins()[index];
        let labels = [
            ("plugin", plugin.label.clone()),
            ("profile", self.profile.label().clone()),
            ("cause", fault.cause.label().into()),
        ];
        self.runtime.metrics().plugin_failures.get_or_create(&labels).inc();

        let message = fault.message.replace('\n', " ");
        let reason = printable(&format!("running {hook} plugin \"{}\": {message}", plugin.name), 2048);
        let is_ignored = plugin.ignores_failure();
        if fault.cause != Cause::Backoff && plugin.log_limit.borrow_mut().admit(self.now()) {
            tracing::warn!(pod = self.pod_ref().to_string(), ignored = is_ignored, "{reason}");
        }
        self.cycle.plugins[index].is_ignored = is_ignored;
        if is_ignored { Ok(Code::Skip) } else { Err(Status::of_plugin(index, Code::Error, reason)) }
    }

    /// Lets every plugin drop what it keeps for this cycle.
    pub(crate) fn release(&mut self) {
        self.let_devices_go();
        for (index, plugin) in self.profile.plugins().iter().enumerate() {
            let state = &mut self.cycle.plugins[index];
            if state.has_state && !plugin.has_lost(self.cycle.id) {
                state.is_ignored = false;
                // A failure has been logged, and changes nothing.
                let _ = self.call(index, Hook::Release, &[]);
            }
        }
    }
}

//! The status of every pod that has no node: as the watch shows it, and as it should be.

use berth_abi::PodId;
use berth_objects::{PodRecord, ScheduledCondition};
use rustc_hash::FxHashMap;

use super::rewrite_limit::RewriteLimit;
use super::sync::{Observation, PodStatus, StatusSync};
use crate::action::Action;
use crate::framework::Environment;
use crate::text::printable;

const MAX_MESSAGE_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct PodStatuses {
    pods: FxHashMap<PodId, StatusSync>,
    rewrite_limit: RewriteLimit,
}

impl PodStatuses {
    /// Takes a version of the pod from the watch.
    pub fn observe(&mut self, pod: PodId, record: &PodRecord) -> Observation {
        let status =
            PodStatus { condition: record.scheduled_condition.clone(), nominated_node: record.nominated_node.clone() };
        self.pods.entry(pod).or_default().observe(record.resource_version.clone(), status)
    }

    pub fn forget(&mut self, pod: PodId) {
        self.pods.remove(&pod);
    }

    /// What the pod's condition says, or soon will.
    pub fn message_of(&self, pod: PodId) -> Option<&str> {
        self.pods.get(&pod)?.message()
    }

    /// The message in the form that is reported. The pod keeps its last message if too many have lately been
    /// rewritten just for their numbers.
    pub fn message_to_report(&mut self, pod: PodId, message: &str, env: &Environment) -> String {
        let message = printable(message, MAX_MESSAGE_BYTES);
        let last = self.pods.get(&pod).and_then(StatusSync::message).filter(|_| env.behaviour.limits_message_rewrites);
        match last {
            Some(last) if !self.rewrite_limit.admit(last, &message, env.now()) => last.into(),
            _ => message,
        }
    }

    /// Has the status show the pod's nomination, and this condition or else its last. Gives the write, if one is needed.
    pub fn update(&mut self, pod: PodId, condition: Option<ScheduledCondition>, env: &Environment) -> Option<Action> {
        self.desire(pod, condition, env.holds.nominated_node(pod), env)
    }

    /// Has the status name the node on which the pod waits to be bound, until the next [`update`](Self::update).
    pub fn announce(&mut self, pod: PodId, node: Option<&str>, env: &Environment) -> Option<Action> {
        self.desire(pod, None, node, env)
    }

    fn desire(
        &mut self,
        pod: PodId,
        condition: Option<ScheduledCondition>,
        node: Option<&str>,
        env: &Environment,
    ) -> Option<Action> {
        let takes_a_write = self.pods.get_mut(&pod)?.desire(condition, node.map(String::from));
        if takes_a_write { self.write(pod, env) } else { None }
    }

    /// The write that would bring the desired status about.
    pub fn write(&self, pod: PodId, env: &Environment) -> Option<Action> {
        self.pods.get(&pod)?.write(env.cache.pod_ref(pod))
    }

    /// The writes that were asked for will never be made.
    pub fn abandon_writes(&mut self) {
        for status in self.pods.values_mut() {
            status.abandon_write();
        }
    }
}

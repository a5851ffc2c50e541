//! Trying one pod for the sake of the answer. It is for a scheduler whose actions nobody carries out.

use super::attempt::Timing;
use super::state::Scheduler;
use crate::action::{Action, NodeReport};

pub struct Explanation {
    /// The node, or why there is none.
    pub outcome: Result<String, String>,
    pub nodes: Vec<NodeReport>,
    pub preemption: Option<Preemption>,
}

pub struct Preemption {
    pub node: String,
    /// As `namespace/name`.
    pub victims: Vec<String>,
}

impl Scheduler {
    /// Takes the pod from PreEnqueue to Permit. `None` unless it is one of our pending pods.
    pub fn explain(&mut self, uid: &str) -> Option<Explanation> {
        let pod = self.pod_by_uid(uid).filter(|pod| self.pending.contains_key(pod))?;
        self.actions.clear();
        self.queue.remove(pod);
        if self.admit(pod) {
            self.attempt(pod, Timing::Due);
        }
        self.serve_requests();

        let mut explanation = Explanation { outcome: Err(String::new()), nodes: Vec::new(), preemption: None };
        for action in self.take_actions() {
            explanation.note(action, uid);
        }
        if let Some(binding) = self.bindings.get(pod) {
            let node = &binding.node;
            let holders = self.waiting_pods.holders_of(pod).map(|plugin| binding.cycle.profile().plugin_name(plugin));
            explanation.outcome = match Vec::from_iter(holders).join(", ") {
                holders if holders.is_empty() => Ok(node.clone()),
                holders => Err(format!("it fits {node}, but would wait there until {holders} permits it")),
            };
        }
        Some(explanation)
    }
}

impl Explanation {
    fn note(&mut self, action: Action, uid: &str) {
        match action {
            Action::Report { pod, nodes } if pod.uid == uid => self.nodes = nodes,
            Action::Failed { pod, message, .. } | Action::Gated { pod, message, .. } if pod.uid == uid => {
                self.outcome = Err(message);
            }
            // A group's victims may be evicted in the name of any member.
            Action::Evict { preemptor, node, victims } => {
                let preemption = self.preemption.get_or_insert(Preemption { node: node.clone(), victims: Vec::new() });
                preemption.victims.extend(victims.iter().map(ToString::to_string));
                if preemptor.uid == uid {
                    preemption.node = node;
                }
            }
            _ => {}
        }
    }
}

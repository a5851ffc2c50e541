//! What would become of one pod.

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

impl Explanation {
    /// Reads the actions of an attempt for the pod with this UID.
    pub(crate) fn of_actions(actions: Vec<Action>, uid: &str) -> Self {
        let mut explanation = Self { outcome: Err(String::new()), nodes: Vec::new(), preemption: None };
        for action in actions {
            explanation.note(action, uid);
        }
        explanation
    }

    fn note(&mut self, action: Action, uid: &str) {
        match action {
            Action::Report { pod, nodes } if pod.uid == uid => self.nodes = nodes,
            Action::Failed { pod, message, .. } | Action::Gated { pod, message, .. } if pod.uid == uid => {
                self.outcome = Err(message);
            }
            // A group's victims may be evicted in the name of any member.
            Action::Evict { evictions } => {
                let own = evictions.iter().find(|eviction| eviction.preemptor.uid == uid);
                let node = own.or(evictions.first()).and_then(|eviction| eviction.node.clone());
                let victims = evictions.iter().map(|eviction| eviction.victim.to_string()).collect();
                self.preemption = node.map(|node| Preemption { node, victims });
            }
            _ => {}
        }
    }
}

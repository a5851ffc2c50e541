//! What is written on a pod that moves. From that, another replica can finish the move or undo it.
//!
//! A Deployment's lone replica also loses a label, which makes its ReplicaSet start another while its Service still
//! reaches it. One write has both the label and the marks.

use std::collections::BTreeMap;

use berth_abi::{Pod, PodId};

use super::outbox::Outbox;
use crate::action::Action;
use crate::clock::Millis;
use crate::framework::Environment;
use crate::moves::marks::{FORMER_TEMPLATE_HASH, LEFT_REPLICA_SET, MOVING_TO, TEMPLATE_HASH};

const RESEND: Millis = 10_000;

pub(super) fn mark(pod: Pod, destination: &str, surges: bool, env: &Environment) -> Action {
    let mut labels = BTreeMap::new();
    let mut annotations = BTreeMap::from([(MOVING_TO, Some(destination.into()))]);
    if surges {
        labels.insert(TEMPLATE_HASH, None);
        annotations.insert(LEFT_REPLICA_SET, pod.owner().map(|owner| owner.name().into()));
        annotations.insert(FORMER_TEMPLATE_HASH, pod.label(TEMPLATE_HASH).map(String::from));
    }
    Action::EditPod { pod: env.cache.pod_ref(pod.id()), labels, annotations }
}

pub(super) fn destination_of(pod: Pod<'_>) -> Option<&str> {
    pod.annotations().get(MOVING_TO)
}

fn unmark(pod: Pod, env: &Environment) -> Action {
    let hash = pod.annotations().get(FORMER_TEMPLATE_HASH);
    Action::EditPod {
        pod: env.cache.pod_ref(pod.id()),
        labels: hash.map(|hash| (TEMPLATE_HASH, Some(hash.into()))).into_iter().collect(),
        annotations: [MOVING_TO, LEFT_REPLICA_SET, FORMER_TEMPLATE_HASH].map(|key| (key, None)).into(),
    }
}

/// The pods that stay after all, and that the watch still shows with their marks.
#[derive(Default)]
pub(super) struct Unmarking {
    due: BTreeMap<PodId, Millis>,
}

impl Unmarking {
    pub fn add(&mut self, pod: PodId, now: Millis) {
        self.due.insert(pod, now);
    }

    pub fn contains(&self, pod: PodId) -> bool {
        self.due.contains_key(&pod)
    }

    pub fn forget(&mut self, pod: PodId) {
        self.due.remove(&pod);
    }

    pub fn next_timer(&self) -> Option<Millis> {
        self.due.values().copied().min()
    }

    pub fn send_due(&mut self, env: &Environment, outbox: &mut Outbox) {
        for (pod, due) in self.due.iter_mut().filter(|(_, due)| **due <= env.now()) {
            outbox.actions.push(unmark(env.cluster().pod_at(*pod), env));
            *due = env.now() + RESEND;
        }
    }
}

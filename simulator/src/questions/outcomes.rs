//! The record of what has become of each pod that was to be placed.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::options::Options;
use crate::controllers::load::NewPod;
use crate::report::Outcome;

#[derive(Default)]
pub struct Outcomes {
    list: Vec<Outcome>,
    /// Where each pod is in `list`, by UID.
    positions: HashMap<String, usize>,
}

impl Outcomes {
    /// By priority, then age, then input order.
    pub fn add_all(&mut self, pods: &[NewPod], options: &Options) {
        let mut pods = Vec::from_iter(pods);
        // A pod with no creation time is not yet created, and so is the youngest.
        pods.sort_by_key(|pod| (Reverse(pod.record.priority()), pod.record.created_at() == 0, pod.record.created_at()));
        for pod in pods {
            let NewPod { record, turn, .. } = pod;
            self.positions.insert(record.uid().into(), self.list.len());
            self.list.push(Outcome {
                namespace: record.namespace().into(),
                name: record.name().into(),
                message: turn.after.as_ref().map(|awaited| format!("not created: it waits for {awaited} to be placed")),
                common_reason: turn
                    .after
                    .as_ref()
                    .map(|_| "not created: it waits for another pod of its workload to be placed"),
                nodes: options.explained.as_ref().filter(|explained| explained.includes(pod)).map(|_| Vec::new()),
                wait_seconds: options.replay.then_some(None),
                ..Outcome::default()
            });
        }
    }

    /// `None` for a pod that was already bound in the files.
    pub fn get_mut(&mut self, uid: &str) -> Option<&mut Outcome> {
        self.list.get_mut(*self.positions.get(uid)?)
    }

    pub fn get(&self, uid: &str) -> Option<&Outcome> {
        self.list.get(*self.positions.get(uid)?)
    }

    pub fn uids(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(String::as_str)
    }

    pub fn into_list(self) -> Vec<Outcome> {
        self.list
    }
}

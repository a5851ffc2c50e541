//! The virtual controllers, which create some pods only once another is placed, and then delete old ones.

use std::collections::HashMap;

use berth_scheduler::PodRef;

use super::load::NewPod;

#[derive(Default)]
pub struct Turns {
    /// The pods that are yet to be created, by the `namespace/name` of the pod that they wait for.
    followers: HashMap<String, Vec<NewPod>>,
    /// The UID of each old pod, by the UID of the new pod that replaces it.
    replaced: HashMap<String, String>,
}

impl Turns {
    /// Gives the pod back unless it has to wait.
    pub fn add(&mut self, pod: NewPod) -> Option<NewPod> {
        if let Some(old) = &pod.turn.then_deletes {
            self.replaced.insert(pod.record.uid().into(), old.clone());
        }
        let Some(awaited) = &pod.turn.after else { return Some(pod) };
        self.followers.entry(format!("{}/{awaited}", pod.record.namespace())).or_default().push(pod);
        None
    }

    pub fn take_replaced(&mut self, placed: &PodRef) -> Option<String> {
        self.replaced.remove(&placed.uid)
    }

    pub fn take_followers(&mut self, placed: &PodRef) -> Vec<NewPod> {
        if self.followers.is_empty() {
            return Vec::new();
        }
        self.followers.remove(&placed.to_string()).unwrap_or_default()
    }
}

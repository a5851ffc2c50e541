//! The queue as people think of it: a gang, or else the pods of one controller, is one job.

use berth_abi::{GangName, Pod, PodId};
use rustc_hash::FxHashMap;

use crate::clock::Millis;
use crate::framework::Environment;
use crate::queue::Queue;

#[derive(PartialEq, Eq, Hash)]
enum JobKey<'a> {
    Gang(GangName<'a>),
    Named { kind: &'a str, namespace: &'a str, name: &'a str },
}

impl<'a> JobKey<'a> {
    fn of(pod: Pod<'a>) -> Self {
        let (kind, name) = pod.owner().map_or(("Pod", pod.name()), |owner| (owner.kind(), owner.name()));
        pod.gang().map_or(Self::Named { kind, namespace: pod.namespace(), name }, Self::Gang)
    }
}

pub(crate) struct WaitingJob {
    /// In the order of their turns. There is at least one.
    pods: Vec<PodId>,
}

impl WaitingJob {
    /// In the order in which they would be tried, if all were due at once.
    pub fn in_order(queue: &Queue, env: &mut Environment) -> Vec<Self> {
        let pods = queue.in_order(env);
        let mut jobs: Vec<Self> = Vec::new();
        let mut positions = FxHashMap::default();
        for pod in pods {
            let position = *positions.entry(JobKey::of(env.cluster().pod_at(pod))).or_insert(jobs.len());
            match jobs.get_mut(position) {
                Some(job) => job.pods.push(pod),
                None => jobs.push(Self { pods: vec![pod] }),
            }
        }
        jobs
    }

    pub fn pods(&self) -> &[PodId] {
        &self.pods
    }

    pub fn first_pod(&self) -> PodId {
        self.pods[0]
    }

    /// Such as `Job ml/training`.
    pub fn title(&self, env: &Environment) -> String {
        match JobKey::of(env.cluster().pod_at(self.first_pod())) {
            JobKey::Gang(gang) => gang.to_string(),
            JobKey::Named { kind, namespace, name } => format!("{kind} {namespace}/{name}"),
        }
    }

    /// When the pods that the job saves room behind must have ended.
    pub fn earliest_start(&self, env: &Environment) -> Option<Millis> {
        env.holds.saved_rooms().find(|room| self.pods.iter().any(|pod| room.is_for(*pod)))?.known_end()
    }
}

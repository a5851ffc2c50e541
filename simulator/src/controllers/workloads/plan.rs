//! The pods that a workload's controller creates and deletes.

use crate::read::Turn;

#[derive(Default)]
pub struct Plan {
    pub pods: Vec<PlannedPod>,
    /// The names of the pods that are deleted at once.
    pub deleted: Vec<String>,
    /// The ReplicaSet of a Deployment's new pods, if it exists.
    pub replica_set: Option<String>,
}

#[derive(Default)]
pub struct PlannedPod {
    pub name: String,
    /// The pod's ordinal in a StatefulSet, or its index in a Job.
    pub index: u64,
    /// The node for which a DaemonSet makes the pod.
    pub node: Option<String>,
    pub turn: Turn,
}

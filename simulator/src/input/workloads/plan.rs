//! The pods that a workload's controller creates and deletes.

use crate::input::manifest::Turn;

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
    /// Its ordinal in a StatefulSet, or its index in a Job.
    pub index: u64,
    /// The node for which a DaemonSet makes it.
    pub node: Option<String>,
    pub turn: Turn,
}

//! The plugins that take a few lines each.

use berth_sdk::{Cycle, Events, Node, Plugin, Pod, Reuse, Signature, Status, TaintEffect, plugin};

use crate::per_generation::PerGeneration;

/// Keeps a pod out of the queue while it has scheduling gates.
#[derive(Default)]
pub struct SchedulingGates;

#[plugin(library)]
impl Plugin for SchedulingGates {
    const EVENTS: Events = Events::POD_PENDING;

    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        let gates = Vec::from_iter(cycle.pod().scheduling_gates());
        if gates.is_empty() {
            return Status::SUCCESS;
        }
        Status::unresolvable(format!("waiting for scheduling gates: [{}]", gates.join(" ")))
    }
}

/// Orders the queue by priority, then by time in the queue.
#[derive(Default)]
pub struct PrioritySort;

#[plugin(library)]
impl Plugin for PrioritySort {
    const EVENTS: Events = Events::empty();

    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        [-i64::from(cycle.pod().priority()), cycle.queued_at(), 0, 0]
    }
}

/// Rejects cordoned nodes, unless the pod tolerates the cordon.
#[derive(Default)]
pub struct NodeUnschedulable {
    any_cordoned: PerGeneration<bool>,
}

fn tolerates_cordon(pod: Pod) -> bool {
    pod.tolerations().iter().any(|it| it.tolerates("node.kubernetes.io/unschedulable", "", TaintEffect::NoSchedule))
}

#[plugin(library)]
impl Plugin for NodeUnschedulable {
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_TAINTS);

    fn pre_filter(&self, cycle: &Cycle, _: &mut ()) -> Status {
        let cluster = cycle.cluster();
        // A cordon counts as a change of taints, and so starts a generation.
        let any_cordoned = *self.any_cordoned.get(cluster, || cluster.nodes().any(|node| node.is_unschedulable()));
        if any_cordoned && !tolerates_cordon(cycle.pod()) { Status::SUCCESS } else { Status::SKIP }
    }

    fn sign(&self, cycle: &Cycle, _: &mut (), signature: &mut Signature) -> Reuse {
        signature.add(tolerates_cordon(cycle.pod()));
        Reuse::PerNode
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if node.is_unschedulable() && !tolerates_cordon(cycle.pod()) {
            return Status::unresolvable("node(s) were unschedulable");
        }
        Status::SUCCESS
    }
}

/// Rejects every node but the one that `spec.nodeName` names.
#[derive(Default)]
pub struct NodeName;

#[plugin(library)]
impl Plugin for NodeName {
    const EVENTS: Events = Events::NODE_ADDED;

    fn pre_filter(&self, cycle: &Cycle, _: &mut ()) -> Status {
        if cycle.pod().spec_node_name().is_some() { Status::SUCCESS } else { Status::SKIP }
    }

    fn sign(&self, cycle: &Cycle, _: &mut (), signature: &mut Signature) -> Reuse {
        signature.add(cycle.pod().spec_node_name());
        Reuse::PerNode
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if cycle.pod().spec_node_name().is_some_and(|name| name != node.name()) {
            return Status::unresolvable("node(s) didn't match the requested node name");
        }
        Status::SUCCESS
    }
}

/// Has the host bind the pod through the API server.
#[derive(Default)]
pub struct DefaultBinder;

#[plugin(library)]
impl Plugin for DefaultBinder {
    const EVENTS: Events = Events::empty();

    fn bind(&self, _: &Cycle, _: &mut (), _: &str) -> Status {
        Status::SUCCESS
    }
}

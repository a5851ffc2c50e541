//! The logic that every strategy runs: cordon, node selector, taints, resource fit, and a
//! least-allocated score. This source is both the mapped guest and the native floor.

use berth_sdk::{Cycle, LabelKey, LabelValue, Node, Plugin, Status, TaintEffect, plugin};

#[derive(Default)]
pub struct Fit;

#[derive(Clone, Default)]
pub struct Needs {
    selector: Vec<(LabelKey, Option<LabelValue>)>,
    cpu: i64,
    memory: i64,
}

#[plugin]
impl Plugin for Fit {
    type State = Needs;

    fn pre_filter(&self, cycle: &Cycle, wants: &mut Needs) -> Status {
        let cluster = cycle.cluster();
        let pod = cycle.pod();
        let selector =
            pod.node_selector().iter().map(|(key, value)| (cluster.label_key(key), cluster.label_value(value)));
        *wants = Needs { selector: selector.collect(), cpu: pod.requests().cpu_millis, memory: pod.requests().memory };
        Status::SUCCESS
    }

    fn filter(&self, cycle: &Cycle, wants: &Needs, node: Node) -> Status {
        let allocatable = node.allocatable();
        let requested = node.requested();
        if node.is_unschedulable() {
            Status::unresolvable("node(s) were unschedulable")
        } else if !wants.selector.iter().all(|(key, value)| value.is_some() && node.value_of(key) == *value) {
            Status::unresolvable("node(s) didn't match the node selector")
        } else if node
            .taints()
            .iter()
            .any(|taint| taint.effect() != TaintEffect::PreferNoSchedule && !cycle.pod().tolerates(taint))
        {
            Status::unresolvable("node(s) had an untolerated taint")
        } else if requested.pods >= allocatable.pods {
            Status::unschedulable("Too many pods")
        } else if requested.cpu_millis + wants.cpu > allocatable.cpu_millis {
            Status::unschedulable("Insufficient cpu")
        } else if requested.memory + wants.memory > allocatable.memory {
            Status::unschedulable("Insufficient memory")
        } else {
            Status::SUCCESS
        }
    }

    fn score(&self, _: &Cycle, wants: &Needs, node: Node) -> Result<i64, Status> {
        let allocatable = node.allocatable();
        let requested = node.requested();
        let free = |all: i64, used: i64| if all > 0 { (all - used) * 100 / all } else { 0 };
        let cpu = free(allocatable.cpu_millis, requested.cpu_millis + wants.cpu);
        Ok((cpu + free(allocatable.memory, requested.memory + wants.memory)) / 2)
    }
}

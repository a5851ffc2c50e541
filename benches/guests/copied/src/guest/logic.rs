//! Filter and Score, over a node in any form.

use berth_abi::Code;
use berth_abi::frame::verdict;

use crate::shared::{Amounts, PodNeeds};

pub const REASONS: [&str; 6] = [
    "node(s) were unschedulable",
    "node(s) didn't match the node selector",
    "node(s) had an untolerated taint",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
];

pub trait Format {
    fn pod(bytes: &[u8]) -> PodNeeds;
    fn node(bytes: &[u8]) -> impl Node;
}

/// Text is bytes, so that a format need not check it.
pub trait Node {
    fn is_unschedulable(&self) -> bool;
    fn label(&self, key: &str) -> Option<&[u8]>;
    /// Key, value and effect.
    fn taints(&self) -> impl Iterator<Item = [&[u8]; 3]>;
    fn allocatable(&self) -> Amounts;
}

pub fn filter(needs: &PodNeeds, node: &impl Node, requested: Amounts) -> i32 {
    let repels = |taint: [&[u8]; 3]| {
        taint[2] != b"PreferNoSchedule" && !needs.tolerations.iter().any(|own| own.tolerates(taint))
    };
    let unresolvable = Code::UnschedulableAndUnresolvable as u32;
    let unschedulable = Code::Unschedulable as u32;
    if node.is_unschedulable() {
        return verdict(unresolvable, 1);
    } else if !needs.selector.iter().all(|(key, value)| node.label(key) == Some(value.as_bytes())) {
        return verdict(unresolvable, 2);
    } else if node.taints().any(repels) {
        return verdict(unresolvable, 3);
    }
    let allocatable = node.allocatable();
    if requested.pods >= allocatable.pods {
        verdict(unschedulable, 4)
    } else if requested.cpu + needs.requests.cpu > allocatable.cpu {
        verdict(unschedulable, 5)
    } else if requested.memory + needs.requests.memory > allocatable.memory {
        verdict(unschedulable, 6)
    } else {
        0
    }
}

pub fn score(needs: &PodNeeds, node: &impl Node, requested: Amounts) -> i32 {
    let allocatable = node.allocatable();
    let free = |all: i64, used: i64| if all > 0 { (all - used) * 100 / all } else { 0 };
    let cpu = free(allocatable.cpu, requested.cpu + needs.requests.cpu);
    ((cpu + free(allocatable.memory, requested.memory + needs.requests.memory)) / 2) as i32
}

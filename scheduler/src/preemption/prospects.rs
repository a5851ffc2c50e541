//! Which nodes could make room for one of a group's members, by arithmetic alone. It saves trials that must fail.

use berth_abi::{Node, Pod, PodId};

use super::openings::{Departure, never_ends};
use crate::framework::Environment;

pub(crate) struct Prospects {
    departure: Departure,
    /// The highest of the members' priorities.
    priority: i32,
    evicts_any_priority: bool,
    /// The least that a member requests.
    cpu_millis: i64,
    memory: i64,
}

impl Prospects {
    pub fn new(departure: Departure, members: &[PodId], env: &Environment) -> Self {
        let pods = || members.iter().map(|member| env.cluster().pod_at(*member));
        let has_grant = |pod: &PodId| env.profile_of(*pod).is_some_and(|profile| profile.evicts_any_priority());
        Self {
            departure,
            priority: pods().map(|pod| pod.priority()).max().unwrap_or(i32::MIN),
            evicts_any_priority: members.iter().any(has_grant),
            cpu_millis: pods().map(|pod| pod.requests().cpu_millis).min().unwrap_or(0),
            memory: pods().map(|pod| pod.requests().memory).min().unwrap_or(0),
        }
    }

    pub fn has_leaver(&self, node: Node) -> bool {
        node.pods().any(|pod| self.may_leave(pod))
    }

    /// Whether a member might fit, once every pod that could leave has left.
    pub fn may_hold_a_member(&self, node: Node) -> bool {
        let mut free_cpu_millis = node.allocatable().cpu_millis.saturating_sub(node.requested().cpu_millis);
        let mut free_memory = node.allocatable().memory.saturating_sub(node.requested().memory);
        for leaver in node.pods().filter(|pod| self.may_leave(*pod)) {
            free_cpu_millis = free_cpu_millis.saturating_add(leaver.requests().cpu_millis);
            free_memory = free_memory.saturating_add(leaver.requests().memory);
        }
        // A member that requests none of a resource fits however overcommitted that is.
        self.cpu_millis <= free_cpu_millis.max(0) && self.memory <= free_memory.max(0)
    }

    /// Plugins may yet protect the pod.
    fn may_leave(&self, pod: Pod) -> bool {
        match self.departure {
            Departure::Eviction => self.evicts_any_priority || pod.priority() < self.priority,
            Departure::Completion => !never_ends(pod),
        }
    }
}

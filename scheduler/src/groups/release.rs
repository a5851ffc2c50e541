//! Giving up a group that is partly placed, and cannot be completed.

use std::rc::Rc;

use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Pod, PodId};

use crate::framework::{Environment, VictimReason};
use crate::pod_group::PodGroup;
use crate::preemption::Preemption;

pub(super) fn describe(group: &PodGroup) -> String {
    format!("{} could not be completed in time, so its placed members are released", group.name)
}

/// The eviction of the placed members. `None` if there is none that the plugin may have evicted for `pod`.
pub(super) fn release(group: &PodGroup, pod: PodId, env: &Environment) -> Option<Preemption> {
    let pending = env.cluster().pod_at(pod);
    let is_peer = |member: &Pod| {
        member.scheduler_name() == pending.scheduler_name()
            && member.priority() <= pending.priority().min(SYSTEM_CRITICAL_PRIORITY - 1)
            && !env.installation.is_own_replica(*member)
    };
    let peers = group.placed_members(&env.cache).into_iter().filter(is_peer).map(|member| member.id());
    let victims = Vec::from_iter(peers.filter(|peer| env.refusals.respite_of(*peer, env.now()).is_none()));
    let text = describe(group).into();
    let reasons = victims.iter().map(|victim| VictimReason { victim: *victim, text: Rc::clone(&text) }).collect();
    (!victims.is_empty()).then_some(Preemption { preemptor: pod, node: None, victims, reasons })
}

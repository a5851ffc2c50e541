//! Whether a pod may preempt, and whether that could help on a node.

use berth_abi::Code;

use crate::framework::{Diagnosis, Framework, Status};

/// Whether the profile preempts at all, and may do so for this pod now.
pub(super) fn may_preempt(framework: &Framework) -> bool {
    let preemption = framework.profile().default_preemption();
    let has_lost_room = framework.env().losses.has_lost(framework.cycle().pod(), framework.now());
    framework.pod().may_preempt()
        && !has_lost_room
        && preemption.is_some_and(|plugin| framework.why_unreadable(plugin).is_none())
}

/// Whether a node that was rejected with this status may pass once some pods have left it.
pub(super) fn may_be_resolved(framework: &Framework, status: &Status) -> bool {
    let is_about_devices = || framework.profile().device_allocator().is_some_and(|it| Some(it) == status.plugin);
    status.code == Code::Unschedulable || (framework.victims_free_devices() && is_about_devices())
}

/// In kube-scheduler's words.
pub(super) fn why_ineligible(framework: &Framework, diagnosis: &Diagnosis) -> Option<&'static str> {
    let pod = framework.pod();
    if !pod.may_preempt() {
        return Some("not eligible due to preemptionPolicy=Never.");
    }
    let nominated = framework.held_room().own_node()?;
    if diagnosis.iter().any(|(node, status)| node == nominated && !may_be_resolved(framework, status)) {
        return None;
    }
    let below_priority = if framework.profile().evicts_any_priority() { i32::MAX } else { pod.priority() };
    let node = framework.cluster().node_at(nominated);
    let is_waiting_for_victims = framework.env().cache.is_being_vacated(node, below_priority, framework.now());
    is_waiting_for_victims.then_some("not eligible due to a terminating pod on the nominated node.")
}

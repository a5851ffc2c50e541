//! What follows once victims have been chosen.

use berth_abi::{Pod, PodId};
use rustc_hash::FxHashMap;

use crate::action::Eviction;
use crate::framework::{Environment, Nomination, VictimReason};

/// The victims that are evicted in the name of one pod.
pub(crate) struct Preemption {
    pub preemptor: PodId,
    /// `None` if the pod's group gives up, and the victims are its own members.
    pub node: Option<String>,
    pub victims: Vec<PodId>,
    /// A later one replaces an earlier one for the same victim.
    pub reasons: Vec<VictimReason>,
}

impl Preemption {
    /// Takes the victims out of a nomination. `None` if it has none.
    pub fn take(preemptor: PodId, nomination: &mut Nomination) -> Option<Self> {
        let node = nomination.node.clone().filter(|_| !nomination.victims.is_empty())?;
        let victims = std::mem::take(&mut nomination.victims);
        Some(Self { preemptor, node: Some(node), victims, reasons: std::mem::take(&mut nomination.reasons) })
    }

    pub fn into_evictions(self, env: &Environment) -> impl Iterator<Item = Eviction> {
        let reasons = FxHashMap::from_iter(self.reasons.into_iter().map(|reason| (reason.victim, reason.text)));
        self.victims.into_iter().map(move |victim| Eviction {
            victim: env.cache.pod_ref(victim),
            preemptor: env.cache.pod_ref(self.preemptor),
            node: self.node.clone(),
            reason: reasons.get(&victim).map(|text| text.to_string()),
        })
    }
}

/// Whether the nominated pod waits for a victim that it does not outrank. A new leader learns of a firm hold only so.
pub(crate) fn needs_firm_hold(pod: PodId, env: &Environment) -> bool {
    let Some(node) = env.holds.nominated_node(pod).and_then(|name| env.cluster().node(name)) else { return false };
    let priority = env.cluster().pod_at(pod).priority();
    let is_equal_victim = |other: Pod| other.priority() >= priority && env.cache.is_preempted(other.id());
    env.profile_of(pod).is_some_and(|profile| profile.evicts_any_priority()) && node.pods().any(is_equal_victim)
}

/// Our pods of lower priority that are nominated to the node. They may no longer fit, and should look elsewhere.
pub(crate) fn outranked_nominees(preemptor: PodId, node: &str, env: &Environment) -> Vec<PodId> {
    let priority_of = |pod: PodId| env.cluster().pod_at(pod).priority();
    let is_outranked = |pod: &PodId| {
        priority_of(*pod) < priority_of(preemptor) && !env.holds.is_firm(*pod) && env.profile_of(*pod).is_some()
    };
    env.holds.nominees_on(node).filter(is_outranked).collect()
}

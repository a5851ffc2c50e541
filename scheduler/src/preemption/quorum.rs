//! Pods that do no work once too few of them run, and that are then evicted together.

use berth_abi::group::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Cluster, Pod, PodId, PodState};

use super::victim_choice::PotentialVictim;
use crate::framework::Environment;

/// What a plugin has said of a victim and its peers, which are in its namespace.
#[derive(Clone)]
pub(super) struct Quorum {
    /// The label whose value the peers share. `None` if they share their scheduling group.
    label: Option<String>,
    minimum: usize,
}

/// The peers of a quorum that evictions would break.
#[derive(Clone)]
pub(crate) struct BrokenQuorum {
    /// Those that must leave, with any that the trial has already set aside.
    pub peers: Vec<PodId>,
}

impl Quorum {
    pub fn new(label: &str, minimum: u32) -> Self {
        Self { label: (!label.is_empty()).then(|| label.into()), minimum: minimum as usize }
    }

    fn name_in<'a>(&self, pod: Pod<'a>) -> Option<&'a str> {
        match &self.label {
            Some(key) => pod.label(key),
            None => pod.scheduling_group(),
        }
    }

    fn peers_of<'a>(&self, victim: Pod<'a>, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
        let Some(name) = self.name_in(victim) else { return Vec::new() };
        let Some(key) = &self.label else {
            return cluster.pods_in_scheduling_group(victim.namespace(), name).collect();
        };
        let sets = cluster.same_label_pods_with(key, name).filter(|set| set.namespace() == victim.namespace());
        sets.flat_map(|set| set.pods()).collect()
    }
}

/// The quorums that would be too small without these victims.
pub(super) fn broken_by(victims: &[PotentialVictim], preemptor: Pod, env: &Environment) -> Vec<BrokenQuorum> {
    let cluster = env.cluster();
    let is_leaving = |pod: &Pod| pod.is_terminating() || env.cache.is_preempted(pod.id());
    let is_victim = |pod: &Pod| victims.iter().any(|victim| victim.pod == pod.id());
    let mut examined = Vec::new();
    let mut broken = Vec::new();
    for victim in victims {
        let pod = cluster.pod_at(victim.pod);
        let Some(quorum) = victim.quorum.as_ref().filter(|_| !is_leaving(&pod)) else { continue };
        let key = (pod.namespace(), &quorum.label, quorum.name_in(pod));
        if examined.contains(&key) {
            continue;
        }
        examined.push(key);

        let mut peers = quorum.peers_of(pod, cluster);
        // A preemptor among the peers takes its victim's place.
        if peers.iter().any(|peer| peer.id() == preemptor.id()) {
            continue;
        }
        peers.retain(|peer| peer.state() != PodState::Pending && !is_leaving(peer));
        let survivors = peers.iter().filter(|peer| peer.state().is_placed() && !is_victim(peer)).count();
        if survivors >= quorum.minimum {
            continue;
        }
        // A plugin gains no victim that outranks both the preemptor and the victim that it was allowed.
        let top_priority = pod.priority().max(preemptor.priority().saturating_sub(1)).min(SYSTEM_CRITICAL_PRIORITY - 1);
        peers.retain(|peer| {
            is_victim(peer) || (peer.priority() <= top_priority && !env.installation.is_own_replica(*peer))
        });
        broken.push(BrokenQuorum { peers: peers.iter().map(Pod::id).collect() });
    }
    broken
}

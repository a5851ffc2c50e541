//! Which quorums some evictions would break, and who must then leave too.

use std::rc::Rc;

use berth_abi::victim::SYSTEM_CRITICAL_PRIORITY;
use berth_abi::{Pod, PodId, PodState};

use super::quorum::Quorum;
use super::victim_choice::PotentialVictim;
use crate::framework::Environment;

/// The peers of a quorum that evictions would break.
#[derive(Clone)]
pub(crate) struct BrokenQuorum {
    /// Those that must leave, with any that the trial has already set aside.
    pub peers: Vec<PodId>,
    /// Why the victim that breaks it is evicted.
    pub reason: Option<Rc<str>>,
}

/// A quorum, and the victim for which a plugin has stated it.
struct Stated<'a> {
    key: Option<String>,
    quorum: &'a Quorum,
    victim: &'a PotentialVictim,
}

/// One for each set of peers.
fn strictest_quorums<'a>(victims: &'a [PotentialVictim], env: &Environment) -> Vec<Stated<'a>> {
    let mut strictest = Vec::<Stated>::new();
    for victim in victims {
        let pod = env.cluster().pod_at(victim.pod);
        let Some(quorum) = victim.quorum.as_ref().filter(|_| !env.cache.is_leaving(pod)) else { continue };
        let stated = Stated { key: quorum.key_of(pod), quorum, victim };
        match strictest.iter_mut().find(|earlier| earlier.key == stated.key) {
            Some(earlier) if quorum.is_stricter_than(earlier.quorum) => *earlier = stated,
            Some(_) => {}
            None => strictest.push(stated),
        }
    }
    strictest
}

/// The quorums that would be too small without these victims.
pub(super) fn broken_by(victims: &[PotentialVictim], preemptor: Pod, env: &Environment) -> Vec<BrokenQuorum> {
    let cluster = env.cluster();
    let is_leaving = |pod: &Pod| env.cache.is_leaving(*pod);
    let is_victim = |pod: &Pod| victims.iter().any(|victim| victim.pod == pod.id());
    let mut broken = Vec::new();
    for Stated { victim, quorum, .. } in strictest_quorums(victims, env) {
        let pod = cluster.pod_at(victim.pod);
        let mut peers = quorum.peers_of(pod, cluster);
        // A preemptor among the peers takes its victim's place.
        if peers.iter().any(|peer| peer.id() == preemptor.id()) {
            continue;
        }
        peers.retain(|peer| peer.state() != PodState::Pending && !is_leaving(peer));
        let survivors = peers.iter().filter(|peer| peer.state().is_placed() && !is_victim(peer)).count();
        if quorum.is_met_by(survivors) {
            continue;
        }
        // A plugin gains no victim that outranks both the preemptor and the victim that it was allowed.
        let top_priority = pod.priority().max(preemptor.priority().saturating_sub(1)).min(SYSTEM_CRITICAL_PRIORITY - 1);
        peers.retain(|peer| {
            is_victim(peer) || (peer.priority() <= top_priority && !env.installation.is_own_replica(*peer))
        });
        broken.push(BrokenQuorum { peers: peers.iter().map(Pod::id).collect(), reason: victim.reason.clone() });
    }
    broken
}

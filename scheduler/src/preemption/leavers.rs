//! The pods that are to leave for one preemptor, and what ties them together.

use std::rc::Rc;

use berth_abi::PodId;
use rustc_hash::FxHashSet;

use super::broken_quorum::BrokenQuorum;
use super::victim_choice::PotentialVictim;
use crate::framework::VictimReason;

const BROKEN: &str = "its group falls below its minimum";

#[derive(Clone, Default)]
pub(crate) struct Leavers {
    pub pods: Vec<PodId>,
    pub broken_quorums: Vec<BrokenQuorum>,
    pub reasons: Vec<VictimReason>,
    /// The pods that a plugin gave up only reluctantly.
    pub last_resorts: Vec<PodId>,
}

impl Leavers {
    /// `victims` include the peers of the broken quorums.
    pub(super) fn new(victims: &[PotentialVictim], broken_quorums: Vec<BrokenQuorum>) -> Self {
        let mut reasons = Vec::new();
        for victim in victims {
            reasons.extend(victim.reason.clone().map(|text| VictimReason { victim: victim.pod, text }));
        }
        for quorum in &broken_quorums {
            let text: Rc<str> =
                quorum.reason.as_ref().map_or(BROKEN.into(), |reason| format!("{reason}, and {BROKEN}").into());
            reasons.extend(quorum.peers.iter().map(|peer| VictimReason { victim: *peer, text: Rc::clone(&text) }));
        }
        let last_resorts = victims.iter().filter(|victim| victim.reluctance > 0).map(|victim| victim.pod).collect();
        Self { pods: victims.iter().map(|victim| victim.pod).collect(), broken_quorums, reasons, last_resorts }
    }

    pub fn extend(&mut self, more: &Self) {
        self.pods.extend(&more.pods);
        self.broken_quorums.extend_from_slice(&more.broken_quorums);
        self.reasons.extend_from_slice(&more.reasons);
        self.last_resorts.extend(&more.last_resorts);
    }

    /// The pods, in the sets that are spared together: each broken quorum, and each other pod by itself.
    pub fn sets(&self) -> Vec<FxHashSet<PodId>> {
        let mut sets = Vec::from_iter(
            self.broken_quorums.iter().map(|quorum| quorum.peers.iter().copied().collect::<FxHashSet<_>>()),
        );
        let peers = FxHashSet::from_iter(sets.iter().flatten().copied());
        sets.extend(self.pods.iter().filter(|pod| !peers.contains(pod)).map(|pod| FxHashSet::from_iter([*pod])));
        sets
    }
}

//! ChooseVictims: letting plugins edit which of a node's pods may be evicted.

use berth_abi::frame::{self, Tag};
use berth_abi::group::{SYSTEM_CRITICAL_PRIORITY, VictimRecord};
use berth_abi::{Code, Hook, NodeId, Pod, PodId};

use super::context::Framework;
use super::reply::protocol_fault;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;

/// A pod that may be made to leave, or waited for.
#[derive(Clone, Copy)]
pub(super) struct PotentialVictim {
    pub pod: PodId,
    pub reluctance: u32,
    pub violates_budget: bool,
}

impl PotentialVictim {
    pub fn new(pod: PodId) -> Self {
        Self { pod, reluctance: 0, violates_budget: false }
    }
}

impl Framework<'_> {
    pub(super) fn has_victim_choosers(&self) -> bool {
        !self.profile.at(Hook::ChooseVictims).is_empty()
    }

    /// Whether the node may have a pod that this one can evict.
    pub(super) fn may_have_victims(&mut self, node: NodeId) -> bool {
        let lowest = self.cache.lowest_priority_on(node);
        lowest < self.pod().priority() || (lowest < SYSTEM_CRITICAL_PRIORITY && self.profile.evicts_any_priority())
    }

    pub(super) fn may_evict(&self, plugin: PluginIndex, victim: Pod) -> bool {
        let is_granted = self.profile.plugins()[plugin].evicts_any_priority;
        victim.priority() < self.pod().priority() || (is_granted && victim.priority() < SYSTEM_CRITICAL_PRIORITY)
    }

    /// The node's pods of lower priority, as the plugins have edited them.
    pub(super) fn potential_victims(&mut self, node: NodeId) -> Result<Vec<PotentialVictim>, Status> {
        let priority = self.pod().priority();
        let lower = (0..).zip(self.cluster().node_at(node).pods()).filter(|(_, pod)| pod.priority() < priority);
        let mut chosen = Vec::from_iter(lower.map(|(position, _)| VictimRecord { position, reluctance: 0 }));
        for enabled in self.profile.at(Hook::ChooseVictims) {
            if !chosen.is_empty() || self.profile.plugins()[enabled.plugin].evicts_any_priority {
                chosen = self.ask_for_victims(enabled.plugin, node, chosen)?;
            }
        }
        let pods = Vec::from_iter(self.cluster().node_at(node).pods().map(|pod| pod.id()));
        let victim = |it: &VictimRecord| PotentialVictim {
            reluctance: it.reluctance,
            ..PotentialVictim::new(pods[it.position as usize])
        };
        Ok(chosen.iter().map(victim).collect())
    }

    fn ask_for_victims(
        &mut self,
        plugin: PluginIndex,
        node: NodeId,
        offered: Vec<VictimRecord>,
    ) -> Result<Vec<VictimRecord>, Status> {
        let start = self.cycle.input.len();
        VictimRecord::put_all(&mut self.cycle.input, offered.iter().copied());
        let record = start..self.cycle.input.len();
        let answer = self.call(plugin, Hook::ChooseVictims, &[node]);
        self.cycle.input.drain(record);
        if answer? != Code::Success {
            return Ok(offered);
        }
        match self.read_victims(plugin, node, &offered) {
            Ok(chosen) => Ok(chosen),
            Err(fault) => self.handle_fault(plugin, Hook::ChooseVictims, &fault).map(|_| offered),
        }
    }

    /// A reply with no record leaves the offer as it is.
    fn read_victims(
        &self,
        plugin: PluginIndex,
        node: NodeId,
        offered: &[VictimRecord],
    ) -> Result<Vec<VictimRecord>, Fault> {
        let mut records = frame::records(&self.runtime.reply.output).flatten();
        let Some(record) = records.find(|record| record.tag == Some(Tag::Victims)) else { return Ok(offered.to_vec()) };
        let mut unchosen = Vec::from_iter(self.cluster().node_at(node).pods().map(Some));
        let mut chosen = Vec::new();
        for victim in VictimRecord::decode_all(record.fields[0]) {
            let Some(slot) = unchosen.get_mut(victim.position as usize) else {
                return Err(protocol_fault("it chose a victim that is not on the node"));
            };
            let Some(pod) = slot.take() else { continue };
            if self.may_evict(plugin, pod) || offered.iter().any(|it| it.position == victim.position) {
                chosen.push(victim);
            } else if !self.profile.plugins()[plugin].evicts_any_priority {
                return Err(protocol_fault("it chose a victim of no lower priority, and has no grant for that"));
            }
        }
        Ok(chosen)
    }
}

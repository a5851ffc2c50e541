//! ChooseVictims: letting plugins edit which of a node's pods may be evicted.

use std::rc::Rc;

use berth_abi::frame::{self, Tag};
use berth_abi::victim::{QuorumRecord, SYSTEM_CRITICAL_PRIORITY, VictimReasonRecord, VictimRecord};
use berth_abi::{Code, Hook, NodeId, PodId};
use rustc_hash::FxHashMap;

use super::quorum::Quorum;
use crate::configuration::PluginIndex;
use crate::framework::{Framework, Status, protocol_fault};
use crate::plugin::Fault;
use crate::text::printable;

/// An event's note has 1,024 bytes.
const MAX_REASON_BYTES: usize = 512;

/// A pod that may be made to leave, or waited for.
#[derive(Clone)]
pub(super) struct PotentialVictim {
    pub pod: PodId,
    /// How often the API server has refused to delete the pod.
    pub refusals: u32,
    pub reluctance: u32,
    pub violates_budget: bool,
    pub quorum: Option<Quorum>,
    /// Printable, for its event.
    pub reason: Option<Rc<str>>,
}

impl PotentialVictim {
    pub fn new(pod: PodId) -> Self {
        Self { pod, refusals: 0, reluctance: 0, violates_budget: false, quorum: None, reason: None }
    }
}

/// What plugins have said of one node's victims, by their positions on it.
#[derive(Default)]
struct Remarks {
    quorums: FxHashMap<u32, Quorum>,
    reasons: FxHashMap<u32, Rc<str>>,
}

impl Remarks {
    fn read(&mut self, output: &[u8]) {
        for record in frame::records(output).flatten() {
            if record.tag == Some(Tag::Quorum)
                && let Some(QuorumRecord { position, minimum, peers }) = QuorumRecord::decode(record)
            {
                let quorum = Quorum::new(peers, minimum);
                if !self.quorums.get(&position).is_some_and(|earlier| earlier.is_stricter_than(&quorum)) {
                    self.quorums.insert(position, quorum);
                }
            } else if record.tag == Some(Tag::VictimReason)
                && let Some(VictimReasonRecord { position, text }) = VictimReasonRecord::decode(record)
            {
                self.reasons.insert(position, printable(text, MAX_REASON_BYTES).into());
            }
        }
    }
}

/// Whether the node may have a pod that the preemptor can evict.
pub(super) fn may_have_victims(framework: &mut Framework, node: NodeId) -> bool {
    let lowest = framework.lowest_priority_on(node);
    let mut choosers = framework.profile().at(Hook::ChooseVictims).iter();
    let has_candidate = lowest < framework.pod().priority()
        || (lowest < SYSTEM_CRITICAL_PRIORITY && choosers.any(|it| framework.cycle().may_use_grant(it.plugin)));
    // Reading the name last spares most nodes a cache miss.
    has_candidate && !framework.env().losses.was_lost_on(framework.cluster().node_at(node).name(), framework.now())
}

/// The node's pods of lower priority, as the plugins have edited them.
pub(super) fn potential_victims(framework: &mut Framework, node: NodeId) -> Result<Vec<PotentialVictim>, Status> {
    let priority = framework.pod().priority();
    let lower = (0..).zip(framework.cluster().node_at(node).pods()).filter(|(_, pod)| pod.priority() < priority);
    let mut chosen = Vec::from_iter(lower.map(|(position, _)| VictimRecord { position, reluctance: 0 }));
    let mut remarks = Remarks::default();
    for enabled in framework.profile().at(Hook::ChooseVictims) {
        if !chosen.is_empty() || framework.cycle().may_use_grant(enabled.plugin) {
            chosen = ask_for_victims(framework, enabled.plugin, node, chosen, &mut remarks)?;
        }
    }
    let pods = Vec::from_iter(framework.cluster().node_at(node).pods().map(|pod| pod.id()));
    let victim = |it: &VictimRecord| PotentialVictim {
        reluctance: it.reluctance,
        quorum: remarks.quorums.remove(&it.position),
        reason: remarks.reasons.remove(&it.position),
        ..PotentialVictim::new(pods[it.position as usize])
    };
    let mut victims = Vec::from_iter(chosen.iter().map(victim));
    victims.retain_mut(|victim| can_be_evicted(framework, victim));
    Ok(victims)
}

/// Rules out Berth's own replicas, victims that do not leave, and the pods whose deletion has lately been refused. A
/// refusal counts for the pod's whole quorum, which may have to go with it.
fn can_be_evicted(framework: &mut Framework, victim: &mut PotentialVictim) -> bool {
    let env = framework.env();
    let pod = env.cluster().pod_at(victim.pod);
    if env.installation.is_own_replica(pod) || env.cache.is_stuck(pod, env.now()) {
        return false;
    }
    if !env.refusals.has_refused_evictions() || env.cache.is_leaving(pod) {
        return true;
    }
    let peers = victim.quorum.iter().flat_map(|quorum| quorum.peers_of(pod, env.cluster()));
    let needed = Vec::from_iter(peers.map(|peer| peer.id()).chain([victim.pod]));
    victim.refusals = needed.iter().map(|pod| env.refusals.eviction_count(*pod)).max().unwrap_or(0);
    let respite = needed.iter().filter_map(|pod| env.refusals.respite_of(*pod, env.now())).max();
    if let Some(respite) = respite {
        framework.ask_to_retry_after(respite);
    }
    respite.is_none()
}

fn ask_for_victims(
    framework: &mut Framework,
    plugin: PluginIndex,
    node: NodeId,
    offered: Vec<VictimRecord>,
    remarks: &mut Remarks,
) -> Result<Vec<VictimRecord>, Status> {
    let put_offer = |input: &mut Vec<u8>| VictimRecord::put_all(input, offered.iter().copied());
    let code = framework.with_input(put_offer, |framework| framework.call(plugin, Hook::ChooseVictims, &[node]))?;
    if code == Code::Success {
        match read_victims(framework, plugin, node, &offered) {
            Ok(chosen) => {
                remarks.read(&framework.reply().output);
                return Ok(chosen);
            }
            Err(fault) => framework.refuse_reply(plugin, Hook::ChooseVictims, &fault)?,
        }
    }
    Ok(offered)
}

/// A reply with no record leaves the offer as it is.
fn read_victims(
    framework: &Framework,
    plugin: PluginIndex,
    node: NodeId,
    offered: &[VictimRecord],
) -> Result<Vec<VictimRecord>, Fault> {
    let mut records = frame::records(&framework.reply().output).flatten();
    let Some(record) = records.find(|record| record.tag == Some(Tag::Victims)) else { return Ok(offered.to_vec()) };
    let mut unchosen = Vec::from_iter(framework.cluster().node_at(node).pods().map(Some));
    let mut chosen = Vec::new();
    for victim in VictimRecord::decode_all(record.fields[0]) {
        let Some(slot) = unchosen.get_mut(victim.position as usize) else {
            return Err(protocol_fault("it chose a victim that is not on the node"));
        };
        let Some(pod) = slot.take() else { continue };
        let may_evict = framework.profile().plugin(plugin).may_evict(pod, framework.pod());
        if may_evict || offered.iter().any(|it| it.position == victim.position) {
            chosen.push(victim);
        } else if !framework.profile().plugin(plugin).evicts_any_priority() {
            return Err(protocol_fault("it chose a victim of no lower priority, and has no grant for that"));
        }
    }
    Ok(chosen)
}

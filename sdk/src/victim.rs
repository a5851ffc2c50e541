//! The pods that may be evicted from one node.

use berth_abi::victim::{Peers, QuorumRecord, VictimRecord};
use berth_abi::{Node, Pod};

use crate::status::Status;

/// A pod that may be evicted, in [`Plugin::choose_victims`](crate::Plugin::choose_victims).
#[derive(Clone, Copy)]
pub struct Victim<'a> {
    pod: Pod<'a>,
    reluctance: u32,
    quorum: Option<Quorum<'a>>,
}

/// Some pods of one namespace that do no work once fewer than a minimum of them run.
#[derive(Clone, Copy)]
pub struct Quorum<'a> {
    peers: Peers<&'a str>,
    minimum: u32,
}

impl<'a> Quorum<'a> {
    fn new(peers: Peers<&'a str>, minimum: usize) -> Self {
        Self { peers, minimum: minimum.try_into().unwrap_or(u32::MAX) }
    }

    /// The pods that have the victim's value for this label. With a minimum of `usize::MAX`, none can be spared.
    pub fn of_label(key: &'a str, minimum: usize) -> Self {
        Self::new(Peers::Label(key), minimum)
    }

    /// The pods that have the victim's [scheduling group](Pod::scheduling_group).
    pub fn of_scheduling_group(minimum: usize) -> Self {
        Self::new(Peers::SchedulingGroup, minimum)
    }

    /// The pods of the victim's [gang](Pod::gang). Declare [`Ability::Gangs`](crate::Ability::Gangs).
    pub fn of_gang(minimum: usize) -> Self {
        Self::new(Peers::Gang, minimum)
    }
}

impl<'a> Victim<'a> {
    /// One of the node's pods, with no reluctance.
    pub fn new(pod: Pod<'a>) -> Self {
        Self { pod, reluctance: 0, quorum: None }
    }

    /// The pod.
    pub fn pod(&self) -> Pod<'a> {
        self.pod
    }

    /// What the plugins so far have set.
    pub fn reluctance(&self) -> u32 {
        self.reluctance
    }

    /// Berth prefers the victims whose reluctance adds up to least. Only disruption budgets weigh more.
    pub fn set_reluctance(&mut self, reluctance: u32) {
        self.reluctance = reluctance;
    }

    /// If evictions take the quorum below its minimum, Berth evicts all its pods, on every node, except those that
    /// outrank both this pod and the preemptor. Among victims of one priority, it breaks as few quorums as it can.
    /// Of several plugins' quorums, the one with the highest minimum counts.
    pub fn set_quorum(&mut self, quorum: Quorum<'a>) {
        self.quorum = Some(quorum);
    }
}

pub(crate) fn read<'a>(node: Node<'a>, field: &[u8]) -> Vec<Victim<'a>> {
    let pods = Vec::from_iter(node.pods());
    let victim =
        |it: VictimRecord| Some(Victim { reluctance: it.reluctance, ..Victim::new(*pods.get(it.position as usize)?) });
    VictimRecord::decode_all(field).filter_map(victim).collect()
}

pub(crate) fn put(node: Node, victims: &[Victim], output: &mut Vec<u8>) -> Status {
    let mut records = Vec::new();
    for victim in victims {
        let Some(position) = node.position_of(victim.pod) else {
            return Status::error("it chose a victim that is not on the node");
        };
        records.push(VictimRecord { position: position as u32, reluctance: victim.reluctance });
        if let Some(Quorum { peers, minimum }) = victim.quorum {
            QuorumRecord { position: position as u32, minimum, peers }.put(output);
        }
    }
    VictimRecord::put_all(output, records);
    Status::SUCCESS
}

//! The pods that may be evicted from one node.

use berth_abi::group::VictimRecord;
use berth_abi::{Node, Pod};

use crate::status::Status;

/// A pod that may be evicted, in [`Plugin::choose_victims`](crate::Plugin::choose_victims).
#[derive(Clone, Copy)]
pub struct Victim<'a> {
    pod: Pod<'a>,
    reluctance: u32,
}

impl<'a> Victim<'a> {
    /// One of the node's pods, with no reluctance.
    pub fn new(pod: Pod<'a>) -> Self {
        Self { pod, reluctance: 0 }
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
}

pub(crate) fn read<'a>(node: Node<'a>, field: &[u8]) -> Vec<Victim<'a>> {
    let pods = Vec::from_iter(node.pods());
    let victim = |it: VictimRecord| Some(Victim { pod: *pods.get(it.position as usize)?, reluctance: it.reluctance });
    VictimRecord::decode_all(field).filter_map(victim).collect()
}

pub(crate) fn put(node: Node, victims: &[Victim], output: &mut Vec<u8>) -> Status {
    let mut records = Vec::new();
    for victim in victims {
        let Some(position) = node.position_of(victim.pod) else {
            return Status::error("it chose a victim that is not on the node");
        };
        records.push(VictimRecord { position: position as u32, reluctance: victim.reluctance });
    }
    VictimRecord::put_all(output, records);
    Status::SUCCESS
}

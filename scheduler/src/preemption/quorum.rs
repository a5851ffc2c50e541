//! Pods that do no work once too few of them run, and that are then evicted together.

use berth_abi::victim::Peers;
use berth_abi::{Cluster, Pod};

/// What a plugin has said of a victim and its peers, which are in its namespace.
#[derive(Clone)]
pub(super) struct Quorum {
    peers: Peers<String>,
    minimum: usize,
}

impl Quorum {
    pub fn new(peers: Peers<&str>, minimum: u32) -> Self {
        let peers = match peers {
            Peers::SchedulingGroup => Peers::SchedulingGroup,
            Peers::Label(key) => Peers::Label(key.into()),
            Peers::Gang => Peers::Gang,
        };
        Self { peers, minimum: minimum as usize }
    }

    pub fn is_met_by(&self, running: usize) -> bool {
        running >= self.minimum
    }

    pub fn is_stricter_than(&self, other: &Self) -> bool {
        self.minimum > other.minimum
    }

    /// Text that is equal for the victims of one quorum.
    pub fn key_of(&self, victim: Pod) -> Option<String> {
        let namespace = victim.namespace();
        match &self.peers {
            Peers::SchedulingGroup => Some(format!("{namespace}/{}", victim.scheduling_group()?)),
            Peers::Label(key) => Some(format!("{namespace} {key}={}", victim.label(key)?)),
            Peers::Gang => Some(victim.gang()?.key()),
        }
    }

    pub fn peers_of<'a>(&self, victim: Pod<'a>, cluster: Cluster<'a>) -> Vec<Pod<'a>> {
        let namespace = victim.namespace();
        let with_label = |key: &str, value: &str| {
            let sets = cluster.same_label_pods_with(key, value).filter(|set| set.namespace() == namespace);
            Vec::from_iter(sets.flat_map(|set| set.pods()))
        };
        let peers = match &self.peers {
            Peers::SchedulingGroup => {
                victim.scheduling_group().map(|name| cluster.pods_in_scheduling_group(namespace, name).collect())
            }
            Peers::Label(key) => victim.label(key).map(|value| with_label(key, value)),
            Peers::Gang => victim.gang().map(|gang| cluster.pods_in_gang(gang).collect()),
        };
        peers.unwrap_or_default()
    }
}

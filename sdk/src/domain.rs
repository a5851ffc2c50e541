//! Sets of nodes that a group, or a part of it, may go to.

use berth_abi::Node;
use berth_abi::frame::Tag;
use berth_abi::group::DomainRecord;

fn saturated(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

/// Some nodes, such as a rack, among which a [`Group`] may be placed.
#[must_use]
#[derive(Clone)]
pub struct Domain(DomainRecord);

impl Domain {
    /// The name is for messages. `None` if there are no nodes.
    pub fn new<'a>(name: impl Into<String>, nodes: impl IntoIterator<Item = Node<'a>>) -> Option<Self> {
        let node_indexes = Vec::from_iter(nodes.into_iter().map(|node| node.index() as u32));
        (!node_indexes.is_empty()).then(|| Self(DomainRecord { name: name.into(), node_indexes, ..Self::cluster().0 }))
    }

    /// Every node.
    pub fn cluster() -> Self {
        Self(DomainRecord { name: "the cluster".into(), room: u32::MAX, capacity: u32::MAX, ..Default::default() })
    }

    /// Victims are sought in the domains of the lowest level first, and in the next only if there are none.
    pub fn at_level(self, level: usize) -> Self {
        Self(DomainRecord { level: saturated(level), ..self.0 })
    }

    /// Spares Berth the attempts that must fail: at most `room` of the pending members fit here now, and at
    /// most `capacity` would if the nodes were empty.
    pub fn with_bounds(self, room: usize, capacity: usize) -> Self {
        Self(DomainRecord { room: saturated(room), capacity: saturated(capacity), ..self.0 })
    }
}

/// Writes the domains until the output has this length. The first is always written, since with none the members could
/// go anywhere.
pub(crate) fn put_all(domains: &[Domain], tag: Tag, list: u32, max_len: usize, output: &mut Vec<u8>) {
    for (position, domain) in domains.iter().enumerate() {
        let before = output.len();
        DomainRecord { list, ..domain.0.clone() }.put(tag, output);
        if position > 0 && output.len() > max_len {
            return output.truncate(before);
        }
    }
}

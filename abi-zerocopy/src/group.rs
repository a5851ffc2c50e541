//! The records and numbers with which plugins form groups and choose victims.

use crate::frame::{Record, Tag, put_record};

/// Pods of this priority and above are never victims under a grant.
pub const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;

fn numbers(bytes: &[u8]) -> impl Iterator<Item = u32> + use<'_> {
    bytes.as_chunks().0.iter().map(|number| u32::from_le_bytes(*number))
}

fn bytes(numbers: impl IntoIterator<Item = u32>) -> Vec<u8> {
    numbers.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// FormGroup's `values`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroupTerms {
    /// How many of the pending members must be placed.
    pub needed: i64,
    /// How long the other members wait for a member that a Permit plugin holds.
    pub timeout_millis: i64,
    /// The shortest pause after a failed attempt.
    pub backoff_millis: i64,
    /// Since when the group has waited, if it saves up room.
    pub saving_since: Option<i64>,
}

impl GroupTerms {
    pub fn encode(self) -> [i64; 4] {
        [self.needed, self.timeout_millis, self.backoff_millis, self.saving_since.map_or(-1, |time| time.max(0))]
    }

    pub fn decode([needed, timeout_millis, backoff_millis, since]: [i64; 4]) -> Self {
        Self { needed, timeout_millis, backoff_millis, saving_since: (since >= 0).then_some(since) }
    }
}

/// Some nodes, among which a group may be placed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DomainRecord {
    pub name: String,
    /// An empty list stands for every node.
    pub node_indexes: Vec<u32>,
    /// Victims are sought at a higher level only if there are none at the lower ones.
    pub level: u32,
    /// At most so many of the pending members fit now.
    pub room: u32,
    /// At most so many members would fit if the nodes were empty.
    pub capacity: u32,
}

impl DomainRecord {
    pub fn put(&self, out: &mut Vec<u8>) {
        let nodes = bytes(self.node_indexes.iter().copied());
        put_record(out, Tag::Domain, &[self.name.as_bytes(), &nodes, &bytes([self.level, self.room, self.capacity])]);
    }

    pub fn decode(record: Record) -> Self {
        let [name, nodes, bounds] = record.fields;
        let mut bounds = numbers(bounds);
        Self {
            name: String::from_utf8_lossy(name).into(),
            node_indexes: numbers(nodes).collect(),
            level: bounds.next().unwrap_or(0),
            room: bounds.next().unwrap_or(u32::MAX),
            capacity: bounds.next().unwrap_or(u32::MAX),
        }
    }
}

/// A pod that may be evicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VictimRecord {
    /// The pod's position among its node's pods.
    pub position: u32,
    pub reluctance: u32,
}

impl VictimRecord {
    pub fn put_all(out: &mut Vec<u8>, victims: impl IntoIterator<Item = Self>) {
        let field = bytes(victims.into_iter().flat_map(|victim| [victim.position, victim.reluctance]));
        put_record(out, Tag::Victims, &[&field]);
    }

    pub fn decode_all(field: &[u8]) -> impl Iterator<Item = Self> + use<'_> {
        let mut numbers = numbers(field);
        std::iter::from_fn(move || Some(Self { position: numbers.next()?, reluctance: numbers.next()? }))
    }
}

/// A victim is one of some pods of which too few do no work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuorumRecord<'a> {
    /// The victim's position among its node's pods.
    pub position: u32,
    pub minimum: u32,
    /// The label whose value the pods share. Empty if they share their scheduling group.
    pub label: &'a str,
}

impl<'a> QuorumRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        put_record(out, Tag::Quorum, &[&bytes([self.position, self.minimum]), self.label.as_bytes()]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [counts, label, _] = record.fields;
        let mut counts = numbers(counts);
        Some(Self { position: counts.next()?, minimum: counts.next()?, label: str::from_utf8(label).ok()? })
    }
}

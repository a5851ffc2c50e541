//! The records with which plugins choose victims.

use crate::fields::{bytes, numbers};
use crate::frame::{Record, Tag, put_record};

/// Pods of this priority and above are never victims under a grant.
pub const SYSTEM_CRITICAL_PRIORITY: i32 = 2_000_000_000;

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

/// What the pods of a quorum have in common, beside their namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peers<Key> {
    SchedulingGroup,
    /// Their value for this label.
    Label(Key),
    Gang,
}

/// A victim is one of some pods of which too few do no work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuorumRecord<'a> {
    /// The victim's position among its node's pods.
    pub position: u32,
    pub minimum: u32,
    pub peers: Peers<&'a str>,
}

impl<'a> QuorumRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        let [label, gang] = match self.peers {
            Peers::SchedulingGroup => ["", ""],
            Peers::Label(key) => [key, ""],
            Peers::Gang => ["", "gang"],
        };
        put_record(out, Tag::Quorum, &[&bytes([self.position, self.minimum]), label.as_bytes(), gang.as_bytes()]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [counts, label, gang] = record.fields;
        let peers = match (str::from_utf8(label).ok()?, gang) {
            (_, b"gang") => Peers::Gang,
            ("", _) => Peers::SchedulingGroup,
            (key, _) => Peers::Label(key),
        };
        let mut counts = numbers(counts);
        Some(Self { position: counts.next()?, minimum: counts.next()?, peers })
    }
}

/// Why a victim is evicted, for its event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VictimReasonRecord<'a> {
    /// The victim's position among its node's pods.
    pub position: u32,
    pub text: &'a str,
}

impl<'a> VictimReasonRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        put_record(out, Tag::VictimReason, &[&self.position.to_le_bytes(), self.text.as_bytes()]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [position, text, _] = record.fields;
        Some(Self { position: numbers(position).next()?, text: str::from_utf8(text).ok()? })
    }
}

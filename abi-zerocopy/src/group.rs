//! The records and numbers with which plugins form groups.

use crate::fields::{bytes, numbers, wide_numbers};
use crate::frame::{Record, Tag, put_record};

/// The most resources for which a group may state a total.
pub const MAX_TOTALS: usize = 64;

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
    /// For a domain of parts: the number of the list that it is in.
    pub list: u32,
}

impl DomainRecord {
    /// `tag` is `Domain` or `PartDomain`.
    pub fn put(&self, tag: Tag, out: &mut Vec<u8>) {
        let nodes = bytes(self.node_indexes.iter().copied());
        let numbers = bytes([self.level, self.room, self.capacity, self.list]);
        put_record(out, tag, &[self.name.as_bytes(), &nodes, &numbers]);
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
            list: bounds.next().unwrap_or(0),
        }
    }
}

/// Some of a group's members, which must share one domain of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct PartRecord {
    pub name: String,
    /// The position of an earlier part, within whose domain this part must lie.
    pub parent: Option<u32>,
    /// The number of its list of domains.
    pub list: u32,
    /// By their positions among the Member records. Those of the part's own parts are left out.
    pub members: Vec<u32>,
}

impl PartRecord {
    pub fn put(&self, out: &mut Vec<u8>) {
        let links = bytes([self.list].into_iter().chain(self.parent));
        put_record(out, Tag::Part, &[self.name.as_bytes(), &links, &bytes(self.members.iter().copied())]);
    }

    pub fn decode(record: Record) -> Self {
        let [name, links, members] = record.fields;
        let mut links = numbers(links);
        Self {
            name: String::from_utf8_lossy(name).into(),
            list: links.next().unwrap_or(0),
            parent: links.next(),
            members: numbers(members).collect(),
        }
    }
}

/// How long a group may hold room that it does not use. Times are in milliseconds, and a negative one stands for none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroupTimes {
    /// For how long at a stretch the group may save room.
    pub saving_limit: Option<i64>,
    /// The group is partly placed, and its placed members are evicted unless the rest are placed within this long.
    pub completion_limit: Option<i64>,
    /// Until when what the group lacks of its totals is kept from other pods.
    pub totals_until: Option<i64>,
}

impl GroupTimes {
    pub fn put(self, out: &mut Vec<u8>) {
        let times = [self.saving_limit, self.completion_limit, self.totals_until];
        let times = times.map(|time| time.map_or(-1, |time| time.max(0)).to_le_bytes());
        put_record(out, Tag::GroupTimes, &[times.as_flattened()]);
    }

    pub fn decode(record: Record) -> Self {
        let mut times = wide_numbers(record.fields[0]);
        let mut next = || times.next().filter(|time| *time >= 0);
        Self { saving_limit: next(), completion_limit: next(), totals_until: next() }
    }
}

/// An amount of one resource, in the unit of a pod's requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResourceRecord<'a> {
    pub resource: &'a str,
    pub amount: i64,
}

impl<'a> ResourceRecord<'a> {
    pub fn put(self, out: &mut Vec<u8>) {
        put_record(out, Tag::Resource, &[self.resource.as_bytes(), &self.amount.to_le_bytes()]);
    }

    pub fn decode(record: Record<'a>) -> Option<Self> {
        let [resource, amount, _] = record.fields;
        Some(Self { resource: str::from_utf8(resource).ok()?, amount: wide_numbers(amount).next()? })
    }
}

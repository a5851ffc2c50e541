//! The call frame: what goes into a hook and what comes back.

use crate::hook::Hook;
use crate::id::{NodeId, PodId, StoreId};
pub use crate::tag::Tag;

/// The function that every guest exports. It takes the address of a [`Header`].
pub const ENTRY_POINT: &str = "berth_call";
/// The most bytes of records that one call may return.
pub const MAX_OUTPUT: usize = 1 << 20;
/// The most bytes of notes, labels and annotations that one cycle may keep.
pub const MAX_KEPT_BYTES: usize = 256 << 10;
/// What a note, label or annotation costs beyond its text and its author's name.
pub const RECORD_OVERHEAD: usize = 32;
/// The most events that the host records for one plugin in one cycle.
pub const MAX_EVENTS: u32 = 16;
/// The longest that Permit may hold a pod, in milliseconds.
pub const MAX_PERMIT_WAIT: i64 = 15 * 60 * 1000;

/// The start of the frame in guest memory. The host zeroes the frame up to [`Header::SIZE`], so a later
/// release can add fields.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Header {
    pub hook: u32,
    pub snapshot: u32,
    pub cycle: u64,
    pub source_cycle: u64,
    pub now: i64,
    pub queued_at: i64,
    pub pod: u32,
    pub other_pod: u32,
    pub store: StoreId,
    pub nodes: u32,
    pub node_count: u32,
    pub results: u32,
    pub input: u32,
    pub input_len: u32,
    pub output: u32,
    pub output_capacity: u32,
    /// The guest writes this field, `status` and `values`.
    pub output_len: u32,
    pub status: i32,
    pub values: [i64; 4],
}

impl Header {
    pub const SIZE: usize = 256;
}

const _: () = assert!(size_of::<Header>() == 120);

/// The input of one call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub hook: Hook,
    pub cycle: u64,
    /// For Fork, the cycle whose state is copied.
    pub source_cycle: u64,
    /// Milliseconds since the Unix epoch.
    pub now: i64,
    pub queued_at: i64,
    pub pod: PodId,
    /// For AddPod and RemovePod.
    pub other_pod: PodId,
    pub store: StoreId,
    pub nodes: &'a [NodeId],
    /// Records.
    pub input: &'a [u8],
}

impl Call<'_> {
    /// A call with no pod, nodes or input.
    pub fn new(hook: Hook, cycle: u64) -> Self {
        Self {
            hook,
            cycle,
            source_cycle: 0,
            now: 0,
            queued_at: 0,
            pod: PodId::default(),
            other_pod: PodId::default(),
            store: StoreId::default(),
            nodes: &[],
            input: &[],
        }
    }
}

/// The output of one call, exactly as the guest gave it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// A [`verdict`].
    pub status: i32,
    /// What QueueSort, Permit, Sign, FormGroup and QueueShare give as numbers.
    pub values: [i64; 4],
    /// One per node. Filter gives a [`verdict`], Score a score and NodeGroup a group. For
    /// PostFilter the host fills the results beforehand with the code that rejected each node.
    pub results: Vec<i32>,
    /// Records.
    pub output: Vec<u8>,
}

/// Packs a status code with the number of its `Reason` record, counted from 1; 0 is no reason.
#[inline]
pub const fn verdict(code: u32, reason: u32) -> i32 {
    (reason << 8 | code) as i32
}

/// The inverse of [`verdict`].
#[inline]
pub const fn split_verdict(verdict: i32) -> (u32, u32) {
    (verdict as u32 & 0xff, verdict as u32 >> 8)
}

/// Sets a node apart from the rest of its group, by an amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub node_index: u32,
    pub amount: i32,
}

impl Mark {
    pub const SIZE: usize = 8;

    #[inline]
    pub fn encode(self) -> [u8; Self::SIZE] {
        (u64::from(self.amount.cast_unsigned()) << 32 | u64::from(self.node_index)).to_le_bytes()
    }

    #[inline]
    pub fn decode(bytes: [u8; Self::SIZE]) -> Self {
        let bits = u64::from_le_bytes(bytes);
        Self { node_index: bits as u32, amount: (bits >> 32) as i32 }
    }
}

/// Appends a record: its tag, its number of fields, then each field's length and bytes.
pub fn put_record(out: &mut Vec<u8>, tag: Tag, fields: &[&[u8]]) {
    out.extend((tag as u32).to_le_bytes());
    out.extend((fields.len() as u32).to_le_bytes());
    for field in fields {
        out.extend((field.len() as u32).to_le_bytes());
        out.extend_from_slice(field);
    }
}

/// One decoded record. Missing fields are empty, and extra fields are ignored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// `None` for a tag of a later release.
    pub tag: Option<Tag>,
    pub fields: [&'a [u8]; 3],
}

/// Records that run past the end of their buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truncated;

/// Decodes records, ending after the first error.
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Truncated>> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let record = take_record(&mut bytes);
        if record.is_none() {
            bytes = &[];
        }
        Some(record.ok_or(Truncated))
    })
}

#[inline]
fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(u32::from_le_bytes(*first))
}

fn take_record<'a>(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
    let tag = Tag::from_number(take_number(bytes)?);
    let field_count = take_number(bytes)?;
    let mut record = Record { tag, fields: [&[]; 3] };
    for index in 0..field_count as usize {
        let len = take_number(bytes)?;
        let field = bytes.split_off(..len as usize)?;
        if let Some(slot) = record.fields.get_mut(index) {
            *slot = field;
        }
    }
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_round_trip_and_every_truncation_is_an_error() {
        let mut bytes = Vec::new();
        put_record(&mut bytes, Tag::Label, &[b"key", b"value"]);
        let expected = Record { tag: Some(Tag::Label), fields: [b"key", b"value", b""] };
        assert_eq!(records(&bytes).collect::<Vec<_>>(), [Ok(expected)]);
        for len in 1..bytes.len() {
            assert_eq!(records(&bytes[..len]).collect::<Vec<_>>(), [Err(Truncated)]);
        }
    }
}

//! What a plugin's answers for a pod depend on.

use std::hash::{Hash, Hasher};

use berth_abi::Reuse;
use berth_abi::frame::{self, MAX_OUTPUT, Mark, Tag};

/// What [`Plugin::sign`](crate::Plugin::sign) fills in. One of more than half a MiB counts as [`Reuse::Never`].
#[derive(Default)]
pub struct Signature {
    bytes: Bytes,
    marks: Vec<Vec<[u8; Mark::SIZE]>>,
}

/// A hasher that keeps every byte, so that no two values collide.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

impl Signature {
    /// Adds a value that the answers depend on. Signatures are compared whole, and not by a hash.
    #[inline]
    pub fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.bytes);
    }

    /// Sets a few nodes apart from their [groups](crate::Plugin::node_group) for this cycle, such as
    /// those that hold pods of the same app. Each comes as its [`index`](crate::Node::index) and an
    /// amount. A node's amounts add up, and all other nodes have 0.
    ///
    /// Each call is a separate mark. Marks are no part of the signature, so apps can share their groups.
    pub fn mark(&mut self, amounts: impl IntoIterator<Item = (usize, i32)>) {
        let encode = |(index, amount): (usize, i32)| Mark { node_index: index as u32, amount }.encode();
        self.marks.push(amounts.into_iter().map(encode).collect());
    }

    /// Writes the records, and gives the promise that they allow.
    pub(crate) fn finish(self, reuse: Reuse, output: &mut Vec<u8>) -> Reuse {
        let before = output.len();
        frame::put_record(output, Tag::Signature, &[&self.bytes.0]);
        for marks in &self.marks {
            frame::put_record(output, Tag::Marks, &[marks.as_flattened()]);
        }
        if output.len() - before > MAX_OUTPUT / 2 {
            output.truncate(before);
            return Reuse::Never;
        }
        reuse
    }
}

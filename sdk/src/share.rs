//! Taking turns in the queue.

use berth_abi::frame::{self, Tag};

use crate::status::Status;

/// What [`Plugin::queue_share`](crate::Plugin::queue_share) gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    name: String,
    standing: i64,
}

impl Share {
    /// Pods with the same name count against the same share. The lowest standing goes first.
    pub fn new(name: impl Into<String>, standing: i64) -> Self {
        Self { name: name.into(), standing }
    }

    /// The standing.
    pub fn standing(&self) -> i64 {
        self.standing
    }

    pub(crate) fn put(self, output: &mut Vec<u8>, values: &mut [i64; 4]) -> Status {
        values[0] = self.standing;
        frame::put_record(output, Tag::Share, &[self.name.as_bytes()]);
        Status::SUCCESS
    }
}

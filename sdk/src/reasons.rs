//! Turning the statuses of one call into verdicts and Reason records.

use std::cell::RefCell;

use berth_abi::frame::{self, MAX_OUTPUT, Tag};
use rustc_hash::FxHashMap;

use crate::status::Status;

const MAX_RECENT: usize = 8;
const MAX_REASON_BYTES: usize = 4096;

/// For each hash of a reason's address, the reason's last position in `recent`. A search there would
/// cost a mispredicted branch for most rejected nodes.
pub(crate) type Hints = [u8; 256];

struct Known {
    /// Holding the status keeps its reason's address from being reused for other text.
    status: Status,
    verdict: i32,
}

/// Writes each distinct reason once.
pub(crate) struct Reasons<'a> {
    output: &'a RefCell<Vec<u8>>,
    recent: Vec<Known>,
    numbers: FxHashMap<String, u32>,
}

#[inline(always)]
fn is_same(one: &Status, other: &Status) -> bool {
    std::ptr::eq(one.reason(), other.reason()) && one.code() == other.code()
}

impl<'a> Reasons<'a> {
    #[inline]
    pub fn new(output: &'a RefCell<Vec<u8>>) -> Self {
        Self { output, recent: Vec::new(), numbers: FxHashMap::default() }
    }

    /// As [`verdict`](Self::verdict), and faster for a status that many nodes get.
    #[inline(always)]
    pub fn hinted_verdict(&mut self, status: Status, hints: &mut Hints) -> i32 {
        let hash = (status.reason().as_ptr() as u32).wrapping_mul(0x9e37_79b1) >> 24;
        let hint = &mut hints[hash as usize];
        match self.recent.get(usize::from(*hint)) {
            Some(known) if is_same(&known.status, &status) => known.verdict,
            _ => self.search(status, hint),
        }
    }

    #[cold]
    fn search(&mut self, status: Status, hint: &mut u8) -> i32 {
        let Some(place) = self.recent.iter().position(|known| is_same(&known.status, &status)) else {
            return self.verdict(status);
        };
        *hint = place as u8;
        self.recent[place].verdict
    }

    pub fn verdict(&mut self, status: Status) -> i32 {
        let verdict = frame::verdict(status.code() as u32, self.number(status.reason()));
        if self.recent.len() < MAX_RECENT {
            self.recent.push(Known { status, verdict });
        }
        verdict
    }

    /// The number of the reason's record, which is written for a new reason; 0 for a status with no reason.
    fn number(&mut self, reason: &str) -> u32 {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        if let Some(number) = self.numbers.get(reason) {
            return *number;
        }
        let mut output = self.output.borrow_mut();
        if reason.is_empty() || output.len() > MAX_OUTPUT / 2 {
            return 0;
        }
        frame::put_record(&mut output, Tag::Reason, &[reason.as_bytes()]);
        let number = self.numbers.len() as u32 + 1;
        self.numbers.insert(reason.into(), number);
        number
    }
}

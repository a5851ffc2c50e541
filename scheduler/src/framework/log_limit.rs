//! Keeping one plugin from filling the log.

use crate::clock::Millis;

const LINES_PER_SECOND: u32 = 200;

#[derive(Default)]
pub(super) struct LogLimit {
    second: i64,
    lines: u32,
}

impl LogLimit {
    /// Counts a line, and tells whether it may be written.
    pub fn admit(&mut self, now: Millis) -> bool {
        let second = now / 1000;
        if second != self.second {
            *self = Self { second, lines: 0 };
        }
        self.lines = self.lines.saturating_add(1);
        self.lines <= LINES_PER_SECOND
    }
}

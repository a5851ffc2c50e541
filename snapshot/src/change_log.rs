//! Which nodes have changed lately, so that what was worked out for the other nodes can be kept.

/// The log holds at least this many changes, however few nodes there are.
const MIN_KEPT: usize = 4096;

/// A moment in the life of a snapshot's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(u64);

#[derive(Default)]
pub(super) struct ChangeLog {
    /// The indexes of the changed nodes, oldest first.
    indexes: Vec<u32>,
    /// The version before the first change in `indexes`.
    oldest: u64,
}

impl ChangeLog {
    pub fn version(&self) -> Version {
        Version(self.oldest + self.indexes.len() as u64)
    }

    pub fn record(&mut self, index: u32, node_count: usize) {
        // To catch up on more changes than there are nodes is no faster than to start afresh.
        let kept = node_count.max(MIN_KEPT);
        if self.indexes.len() >= 2 * kept {
            self.indexes.drain(..kept);
            self.oldest += kept as u64;
        }
        self.indexes.push(index);
    }

    /// Makes every version so far too old.
    pub fn forget_all(&mut self) {
        self.oldest = self.version().0 + 1;
        self.indexes.clear();
    }

    pub fn since(&self, version: Version) -> Option<&[u32]> {
        self.indexes.get(version.0.checked_sub(self.oldest)? as usize..)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_gives_every_later_change_or_nothing() {
        let mut log = ChangeLog::default();
        let first = log.version();
        log.record(7, 10);
        let second = log.version();
        log.record(8, 10);
        assert_eq!([log.since(first), log.since(second)], [Some(&[7, 8][..]), Some(&[8][..])]);

        for _ in 0..2 * MIN_KEPT {
            log.record(9, 10);
        }
        assert_eq!(log.since(second), None);
        let latest = log.version();
        assert_eq!(log.since(latest), Some(&[][..]));
        log.forget_all();
        assert_eq!(log.since(latest), None);
    }
}

//! Numbers that are never repeated.

use std::sync::atomic::{AtomicU64, Ordering};

/// Never 0. Unique across snapshots, because guests cache by generation and by revision.
pub(super) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

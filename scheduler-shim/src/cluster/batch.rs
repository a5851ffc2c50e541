//! Changes on their way from a watch to the scheduling thread, and the bound on their size.

use std::sync::Arc;

use berth_scheduler::ingest::Change;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// How much JSON one watch may have read that the scheduling thread has yet to apply.
const BACKLOG_BYTES: usize = 8 << 20;
/// A smaller batch counts as this size, which bounds the number of batches too.
const MIN_BATCH_BYTES: usize = 32 << 10;
const FULL_BATCH_BYTES: usize = 1 << 20;

/// Tells a watch from an earlier watch of the same kind, whose batches may still be on their way.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct WatchId(u64);

impl WatchId {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Where a batch of changes leaves its kind.
pub enum Progress {
    Events,
    /// Nodes or pods are not all known: a list has more to come, or is forbidden.
    Partial,
    /// A list has ended, or there will be none for now and pods can be placed without the kind.
    Settled,
    /// A request failed, and is retried.
    Failed(String),
}

/// Changes that have been read and not yet sent.
#[derive(Default)]
pub struct Changes {
    changes: Vec<Change>,
    json_bytes: usize,
}

impl Changes {
    pub fn of(change: Change) -> Self {
        Self { changes: vec![change], json_bytes: 0 }
    }

    pub fn push(&mut self, change: Change, json_bytes: usize) {
        self.changes.push(change);
        self.json_bytes += json_bytes;
    }

    pub fn is_full(&self) -> bool {
        self.json_bytes >= FULL_BATCH_BYTES
    }
}

pub struct Batch {
    pub watch: WatchId,
    pub changes: Vec<Change>,
    pub progress: Progress,
    /// The batch's share of the backlog, which is freed when the batch is dropped.
    _share: Option<OwnedSemaphorePermit>,
}

/// One watch's batches that wait for the scheduling thread.
pub struct Backlog {
    watch: WatchId,
    free_bytes: Arc<Semaphore>,
}

impl Backlog {
    pub fn new(watch: WatchId) -> Self {
        Self { watch, free_bytes: Arc::new(Semaphore::new(BACKLOG_BYTES)) }
    }

    /// Waits until there is room for the changes.
    pub async fn admit(&self, changes: Changes, progress: Progress) -> Batch {
        let bytes = changes.json_bytes.clamp(MIN_BATCH_BYTES, BACKLOG_BYTES);
        let share = self.free_bytes.clone().acquire_many_owned(bytes as u32).await.ok();
        Batch { watch: self.watch, changes: changes.changes, progress, _share: share }
    }
}

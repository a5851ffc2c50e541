//! One unbroken spell as leader.
//!
//! ```text
//! last renewal sent      + renewDeadline         + leaseDuration
//!        ├──── may write ────┼──── writes wait ────┼──── over: another may lead
//! ```
//!
//! A renewal in the middle part lets the writes go on, since nobody else can have led meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Deadlines {
    pub writes_until: Instant,
    pub end: Instant,
}

/// A term that is over never resumes.
pub struct Term(Option<Mutex<Deadlines>>);

impl Term {
    /// For a program that holds no election.
    pub fn endless() -> Arc<Self> {
        Arc::new(Self(None))
    }

    pub(super) fn new(deadlines: Deadlines) -> Arc<Self> {
        Arc::new(Self(Some(Mutex::new(deadlines))))
    }

    pub(super) fn deadlines(&self) -> Option<Deadlines> {
        self.0.as_ref().map(|deadlines| *deadlines.lock())
    }

    pub fn is_over(&self) -> bool {
        self.deadlines().is_some_and(|deadlines| Instant::now() >= deadlines.end)
    }

    pub(super) fn may_write(&self) -> bool {
        self.deadlines().is_none_or(|deadlines| Instant::now() < deadlines.writes_until)
    }

    /// Never returns once the term is over.
    pub(super) async fn wait_until_writable(&self) {
        while !self.may_write() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Moves the deadlines on, unless the term is over.
    pub(super) fn extend(&self, renewed: Deadlines) {
        let Some(deadlines) = &self.0 else { return };
        let mut deadlines = deadlines.lock();
        if Instant::now() < deadlines.end && deadlines.end < renewed.end {
            *deadlines = renewed;
        }
    }

    pub(super) fn end(&self) {
        if let Some(deadlines) = &self.0 {
            let now = Instant::now();
            *deadlines.lock() = Deadlines { writes_until: now, end: now };
        }
    }
}

//! The pods that wait for an attempt. Each is in exactly one place.
//!
//! ```text
//! new ─▶ backoff ─time─▶ (PreEnqueue) ─▶ active ─▶ (attempt) ─▶ unschedulable
//!           ▲  ▲                                       │ error        │ a hinted event, or time
//!           │  └───────────────────────────────────────┘              │
//!           └─────────────────────────────────────────────────────────┘
//! ```
//!
//! When no pod is active, one that a hinted event has moved to backoff may leave it early
//! (KEP-5142). Last come the deferred pods, on which a plugin may well hang.

mod cohorts;
mod lanes;
mod places;
mod rank;

pub(crate) use self::cohorts::Cohort;
pub(crate) use self::places::{AT_ONCE, Queue, RejectedAt, Unschedulable};
pub(crate) use self::rank::QueuedPod;

//! What pods' owners are told: each pending pod's status, and reports on objects that cannot be read.

mod rewrite_limit;
mod statuses;
mod sync;
mod unreadable;

pub(crate) use self::statuses::PodStatuses;
pub(crate) use self::sync::Observation;
pub(crate) use self::unreadable::report_unreadable;

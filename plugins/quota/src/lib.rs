//! Gives each team the `min` of its ElasticQuota or Queue, lets it borrow idle room up to its `max`, and takes back
//! what others have borrowed.
//!
//! ```text
//! objects ─▶ teams ─▶ ledger ─▶ usage ─▶ lineage ─┬─▶ excess:    may the pod be placed?
//!                                                 ├─▶ standing:  whose turn is it?
//!                                                 └─▶ preemptor: whom may it evict?
//! ```

mod amounts;
mod blockers;
mod claims;
mod demand;
mod device_names;
mod evictees;
mod excess;
mod guarantee;
mod ledger;
mod lineage;
mod marks;
mod plugin;
mod preemptor;
mod restraint;
mod selection;
mod stakes;
mod standing;
mod status;
mod teams;
mod usage;
mod victims;
mod warnings;

pub use self::plugin::Quota;

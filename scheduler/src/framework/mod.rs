//! Runs a profile's plugins for one pod: synchronously, with no I/O, the same for every driver.
//!
//! A [`Framework`] lives for one batch of hooks. It borrows the pod's `Cycle`, which lasts from
//! one batch to the next, and gives back what the plugins asked of the scheduler.

mod binding;
mod budgets;
mod call;
mod claims_state;
mod context;
mod cycle;
mod device_choice;
mod diagnosis;
mod dry_run;
mod dynamic_resources;
mod effects;
mod enqueue;
mod filter;
mod form_group;
mod found;
mod group;
mod health;
mod log_limit;
mod memo;
mod nominated;
mod openings;
mod post_filter;
mod pre_filter;
mod preemption;
mod profile;
mod records;
mod reply;
mod report;
mod reuse;
mod score;
mod search;
mod signing;
mod status;
mod victim_choice;
mod victims;

pub(crate) use self::binding::{Hold, PreBindOutcome};
pub use self::context::Framework;
pub(crate) use self::context::{Environment, Runtime};
pub(crate) use self::cycle::{Cycle, Nomination};
pub use self::diagnosis::{Diagnosis, Rejection};
pub(crate) use self::effects::{ClaimBatch, Effects, PluginRequest, Request};
pub(crate) use self::enqueue::{Rank, Share, ShareId, SortKey};
pub(crate) use self::group::{Domain, Group, Scope};
pub(crate) use self::health::Suspicion;
pub(crate) use self::openings::{Departure, Opening, Price, RoomSearch, thousandths_of};
pub use self::profile::Profile;
pub use self::score::Scores;
pub(crate) use self::search::Selection;
pub use self::status::Status;

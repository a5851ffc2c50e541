//! Runs a profile's plugins for one pod: synchronously, with no I/O, the same for every driver.
//!
//! ```text
//! extension points   enqueue, form_group, pre_filter, filter, dry_run, score, binding: functions of a Framework
//! Framework          one batch of a pod's hooks: who is called, and what is timed
//! PluginCall         one call of one plugin, and what follows if it fails
//! Cycle              what lasts from one batch to the next
//! ```
//!
//! Nothing here decides what becomes of a pod. What plugins ask for beyond their cycle is left in `Effects`.

pub(crate) mod binding;
mod call;
mod claims_state;
mod cycle;
mod device_choice;
mod diagnosis;
pub mod dry_run;
mod dynamic_resources;
mod effects;
pub mod enqueue;
mod environment;
pub mod filter;
pub(crate) mod filter_pass;
pub(crate) mod form_group;
mod health;
mod log_limit;
pub(crate) mod move_cost;
pub mod pre_filter;
mod profile;
mod profile_plugin;
mod profiles;
mod records;
mod reply;
pub(crate) mod report;
mod runner;
pub mod score;
mod status;

pub(crate) use self::cycle::{Cycle, Nomination, VictimReason};
pub use self::diagnosis::{Diagnosis, RejectedNode};
pub(crate) use self::effects::{ClaimBatch, PluginRequest, Request, RequestMark};
pub(crate) use self::environment::{Environment, NewCycle};
pub(crate) use self::health::Suspicion;
pub use self::profile::Profile;
pub(crate) use self::profile_plugin::Body;
pub(crate) use self::profiles::Profiles;
pub(crate) use self::reply::protocol_fault;
pub use self::runner::Framework;
pub(crate) use self::runner::{end_cycle, run};
pub use self::status::Status;

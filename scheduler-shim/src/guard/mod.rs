//! Serving the guard: the webhooks through which the API server asks about other schedulers' decisions.
//!
//! ```text
//! API server ─▶ routes ─┬─ on a standby ─▶ leader: passes the request on
//!     ▲                 ├─ on the leader ─▶ rulings ─▶ the scheduling thread, and lookups where its watch may lag
//!     │                 └─ a new pod ─▶ scheduler_name
//!     └── upkeep: probes, and lookups of what was allowed and has not shown
//! ```
//!
//! Whatever goes wrong, the answer is to allow. Berth then notices that the guard is not in effect, and gives way.

mod args;
mod leader;
mod lookups;
mod review;
mod routes;
mod rulings;
mod scheduler_name;
mod upkeep;
mod webhooks;

pub use self::args::{Guard, GuardArgs};
pub use self::webhooks::field_manager;

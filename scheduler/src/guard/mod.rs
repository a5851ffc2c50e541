//! The guard: the API server asks before it stores another scheduler's binding or allocation of devices.
//!
//! ```text
//! request ─▶ collides with Berth's work? ─no─▶ Allow, and count it until the watch shows it
//!                     │ yes
//!                     ▼
//!            Doubt: the driver checks that what is in the way still exists ─▶ asked again ─▶ Allow or Refuse
//! ```
//!
//! The webhooks fail open, so the guard is *in effect* only while the driver's probes come back through them.
//! At other times Berth gives way; see `rivals`.

mod admissions;
mod bindings;
mod claims;
mod filters;
mod owner;
mod presence;
mod request;
mod short_holds;

pub(crate) use self::filters::profile_specs;
pub(crate) use self::owner::Guard;
pub use self::request::{BindingRequest, ClaimRequest, Departures, Overdue, Ruling, Suspect};

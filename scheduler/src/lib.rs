//! Berth's scheduler as a state machine: changes and time go in, [`Action`]s come out. It does no
//! I/O and reads no clock, so `run`, `simulate` and the tests share all of it.
//!
//! ```text
//! change ─▶ queue ─▶ attempt ─▶ assumed ─▶ Permit ─▶ PreBind ─▶ Bind action ─▶ bound
//!             ▲         │ rejected            └────────┴───────────┴─ failed: Unreserve, forget ─┐
//!             └─────────┴────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! The [`Scheduler`] moves pods between five owners, each of which keeps its own invariants:
//!
//! | Owner | What it holds |
//! | --- | --- |
//! | `Cache` | The cluster, with assumed pods counted on their nodes and their devices held |
//! | `Queue` | The pods that wait for an attempt |
//! | `Nominator` | The room that is held for pods that have preempted, or saved for a group |
//! | `WaitingPods` | The pods that Permit plugins hold |
//! | `Bindings` | Each assumed pod's cycle, until the API server has answered |
//!
//! [`framework`] runs the plugins for one pod.

mod action;
mod bindings;
mod cache;
mod claim_users;
mod claim_writes;
mod clock;
pub mod configuration;
pub mod default_plugins;
pub mod duration;
mod events;
pub mod framework;
pub mod ingest;
pub mod metrics;
mod nominator;
mod pending;
pub mod plugin;
mod pod_status;
mod queue;
mod saved_room;
mod scheduler;
pub mod shadow;
mod waiting_pods;

pub use berth_objects::text;

pub use self::action::{Action, NodeReport, PodRef, Ticket, Write, WriteId};
pub use self::clock::{Millis, Stopwatch};
pub use self::events::EventSet;
pub use self::scheduler::{Explanation, Mode, Scheduler};

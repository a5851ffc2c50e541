//! Joining the scheduler to a live cluster, through `berth-client`. Every request runs on one I/O thread and
//! reports to the scheduling thread's inbox, so the scheduler itself needs no lock.
//!
//! ```text
//! berth-client ─▶ watch, reader ─▶ batch ─▶ inbox ─▶ session ─▶ scheduler
//!    ▲    └────────── election ──────────────▲                      │ actions
//!    └────────── binding, claims, patches, events ◀─── writer ◀─────┘
//! ```

mod batch;
mod binding;
mod claims;
mod connection;
mod election;
mod events;
mod evictions;
mod health;
mod inbox;
mod labels;
mod lister;
mod mirror;
mod moves;
mod opaque;
mod patches;
mod planner;
mod pod;
mod reader;
mod session;
mod statuses;
mod watch;
mod watches;
mod writer;

pub use self::claims::claim_path;
pub use self::connection::ClusterArgs;
pub use self::election::Campaign;
pub use self::health::Health;
pub use self::inbox::{Inbox, Message};
pub use self::lister::Lister;
pub use self::pod::{Pod, pod_path};
pub use self::session::Session;
pub use self::writer::Writer;

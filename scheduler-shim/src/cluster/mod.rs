//! Talking to the API server. All of it runs on one I/O thread and reports to the scheduling
//! thread's inbox, so the scheduler itself needs no lock.
//!
//! ```text
//! kubeconfig ─▶ api ─▶ watch ─▶ batch ─▶ inbox ─▶ session ─▶ scheduler
//!                ▲                         ▲                     │ actions
//!                ├──────── elector ────────┘                     ▼
//!                └──────── client ◀─ binding, patches, pod ◀─ writer ─▶ events
//! ```

mod api;
mod batch;
mod binding;
mod claims;
mod client;
mod connection;
mod credentials;
mod discovery;
mod elector;
mod error;
mod events;
mod health;
mod identity;
mod inbox;
mod kubeconfig;
mod labels;
mod lease;
mod lister;
mod page;
mod patches;
mod pod;
mod proxy;
mod reader;
mod session;
mod term;
mod throttle;
mod version;
mod watch;
mod watches;
mod writer;

pub use self::api::pod_path;
pub use self::connection::ClusterArgs;
pub use self::elector::Elector;
pub use self::health::Health;
pub use self::inbox::{Inbox, Message};
pub use self::lister::Lister;
pub use self::session::Session;
pub use self::term::Term;
pub use self::writer::Writer;

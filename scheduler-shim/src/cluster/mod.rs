//! Talking to the API server. All of it runs on one I/O thread and reports to the scheduling
//! thread's inbox, so the scheduler itself needs no lock.

mod api;
mod client;
mod events;
mod lease;
mod session;
mod watch;
mod writer;

pub use self::api::{Api, pod_path};
pub use self::lease::{Elector, Term};
pub use self::session::{ClusterArgs, Inbox, Message, Session};
pub use self::writer::Writer;

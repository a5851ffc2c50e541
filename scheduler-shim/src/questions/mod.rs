//! Asking the running scheduler about pods that wait.
//!
//! ```text
//! asker ─▶ the API server's proxy, or the address on the Lease ─▶ desk ─▶ the leader's scheduling thread
//! ```
//!
//! The proxy does not say who asks. So each question carries a proof that its asker has read the pod.

mod asker;
mod desk;
mod protocol;

pub use self::asker::Asker;
pub use self::desk::{Desk, announce};

//! Leader election on a Lease, and the requests that only a leader may send.

mod client;
mod elector;
mod lease;
mod term;

pub use self::client::LeaderClient;
pub use self::elector::{Candidate, Election, Elector};
pub use self::term::Term;

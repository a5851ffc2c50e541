//! The interface behind which each guest ABI sits.

use std::time::Instant;

use berth_abi::Interests;
use berth_abi::frame::{Call, Reply};
use berth_snapshot::Snapshot;

use crate::fault::Fault;

/// One started and configured instance.
pub(crate) trait Guest: Send {
    /// `reply` arrives with one result per node, no output and a status of 0. Only for PostFilter
    /// do the results mean anything yet.
    fn call(&mut self, snapshot: &Snapshot, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault>;

    /// What the guest has said that it needs with its config.
    fn interests(&self) -> Interests {
        Interests::all()
    }
}

//! How the scheduler sees a plugin, whether it is linked in or runs in a sandbox.

use berth_abi::frame::{Call, Reply};
use berth_snapshot::Snapshot;

/// A plugin that is ready to be called. It keeps each cycle's state until `Release` is called.
///
/// `cycle` is the scheduling cycle that a call belongs to. In a dry run, `call.cycle` differs.
pub trait Plugin {
    /// Runs one hook. `reply.results` has a place for each of the call's nodes.
    fn call(&mut self, cycle: u64, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault>;

    /// The cycle now waits for Permit or the API server, so others may use its instance.
    fn share_instance(&mut self, _cycle: u64) {}

    /// Whether a fault has destroyed the instance that held the cycle's state.
    fn has_lost(&self, _cycle: u64) -> bool {
        false
    }

    /// Gives up the cycle's instance. A later call for the cycle gets another.
    fn release_instance(&mut self, _cycle: u64) {}

    /// For the metrics, if it has a sandbox.
    fn sandbox_status(&self) -> Option<SandboxStatus> {
        None
    }
}

pub struct SandboxStatus {
    /// `compiled` or `interpreted`.
    pub tier: &'static str,
    pub sha256: String,
    pub idle_instances: usize,
    pub leased_instances: usize,
}

/// Why a call gave no answer that can be used.
#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    pub message: String,
}

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Timeout,
    Memory,
    Trap,
    /// Another cycle's fault destroyed the instance.
    Lost,
    /// It broke a rule of the ABI.
    Protocol,
    /// It returned the status Error.
    Error,
    /// Its store is full.
    Store,
    /// Something that it reads cannot be read.
    Forbidden,
    /// It was not called, because of earlier faults.
    Backoff,
}

impl Cause {
    /// The `cause` label of `berth_plugin_failures_total`.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::Trap | Self::Lost => "trap",
            Self::Protocol => "protocol",
            Self::Error => "error",
            Self::Store => "store",
            Self::Forbidden => "forbidden",
            Self::Backoff => "backoff",
        }
    }
}

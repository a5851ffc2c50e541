//! How the scheduler sees a plugin, whether it is linked in or runs in a sandbox.

use std::time::Duration;

use berth_abi::frame::{Call, Reply};
use berth_snapshot::Snapshot;

/// A plugin that is ready to be called. It keeps each cycle's state until `Release` is called.
///
/// `cycle` is the scheduling cycle that a call belongs to. In a dry run, `call.cycle` differs.
pub trait Plugin {
    /// Runs one hook. `reply.results` has a place for each of the call's nodes.
    fn call(&mut self, cycle: u64, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault>;

    /// The cycle now waits for Permit or the API server, so other cycles may use its instance.
    fn share_instance(&mut self, _cycle: u64) {}

    /// Whether a fault has destroyed the instance that held the cycle's state.
    fn has_lost(&self, _cycle: u64) -> bool {
        false
    }

    /// The timeout of the cycle's instance, which may be longer than the plugin's own.
    fn timeout_in(&self, _cycle: u64) -> Option<Duration> {
        None
    }

    /// Gives up the cycle's instance. A later call for the cycle gets another instance.
    fn release_instance(&mut self, _cycle: u64) {}

    /// For the metrics. A plugin that is linked in has no sandbox.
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
    /// Berth could not run the sandbox: it could not map memory or make an instance, for example.
    Sandbox,
    /// Another cycle's fault destroyed the instance.
    Lost,
    /// The plugin broke a rule of the ABI.
    Protocol,
    /// The plugin returned the status Error.
    Error,
    /// The plugin's store is full.
    Store,
    /// Something that the plugin reads cannot be read.
    Forbidden,
    /// The plugin was not called, because of earlier faults.
    Backoff,
}

impl Cause {
    /// Whether a call that failed so says anything about the plugin's health on this pod.
    pub fn counts_against_plugin(self) -> bool {
        !matches!(self, Self::Sandbox | Self::Lost)
    }

    /// The `cause` label of `berth_plugin_failures_total`.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::Memory => "memory",
            Self::Trap | Self::Lost => "trap",
            Self::Sandbox => "sandbox",
            Self::Protocol => "protocol",
            Self::Error => "error",
            Self::Store => "store",
            Self::Forbidden => "forbidden",
            Self::Backoff => "backoff",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_of_the_sandbox_has_its_own_label_and_spares_the_plugin() {
        let judged = |cause: Cause| (cause.label(), cause.counts_against_plugin());
        assert_eq!([Cause::Sandbox, Cause::Trap].map(judged), [("sandbox", false), ("trap", true)]);
    }
}

//! A WebAssembly plugin as the scheduler calls it.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use berth_abi::frame::{Call, Reply};
use berth_engine::Lease;
use berth_module::Abi;
use berth_scheduler::configuration::{Implementation, PluginSpec, SandboxPolicy};
use berth_scheduler::ingest::{Form, Keep};
use berth_scheduler::plugin::{Cause, Fault, Plugin, SandboxStatus};
use berth_snapshot::Snapshot;
use rustc_hash::FxHashMap;

use super::guest::Guest;
use crate::config::OnFailure;

pub(super) fn spec(name: &str, guest: &Arc<Guest>) -> PluginSpec {
    let plugin = &guest.plugin;
    let sandbox = SandboxPolicy { timeout: plugin.timeout(), ignores_failure: guest.on_failure == OnFailure::Ignore };
    let shared = Arc::clone(guest);
    let factory = move || -> anyhow::Result<Box<dyn Plugin>> {
        Ok(Box::new(Sandboxed { guest: Arc::clone(&shared), leases: FxHashMap::default() }))
    };
    PluginSpec {
        name: name.into(),
        declaration: plugin.declaration().clone(),
        form: Form { document: Keep::Whole, protobuf: plugin.module().abi() == Abi::Protobuf },
        sandbox: Some(sandbox),
        implementation: Implementation::Plugin(Arc::new(factory)),
    }
}

struct Sandboxed {
    guest: Arc<Guest>,
    /// By cycle, the instance that holds its state.
    leases: FxHashMap<u64, Lease>,
}

impl Plugin for Sandboxed {
    fn call(&mut self, cycle: u64, snapshot: &Snapshot, call: &Call, reply: &mut Reply) -> Result<(), Fault> {
        let lease = match self.leases.entry(cycle) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.guest.plugin.lease().map_err(convert)?),
        };
        lease.call(snapshot, call, reply).map_err(convert)
    }

    fn share_instance(&mut self, cycle: u64) {
        if let Some(lease) = self.leases.get_mut(&cycle) {
            lease.share();
        }
    }

    fn has_lost(&self, cycle: u64) -> bool {
        self.leases.get(&cycle).is_some_and(Lease::is_lost)
    }

    fn timeout_in(&self, cycle: u64) -> Option<Duration> {
        self.leases.get(&cycle).map(Lease::timeout)
    }

    fn release_instance(&mut self, cycle: u64) {
        self.leases.remove(&cycle);
    }

    fn sandbox_status(&self) -> Option<SandboxStatus> {
        let plugin = &self.guest.plugin;
        let pool = plugin.pool_use();
        Some(SandboxStatus {
            tier: plugin.tier().name(),
            sha256: plugin.module().digest().into(),
            idle_instances: pool.idle,
            leased_instances: pool.leased,
        })
    }
}

fn convert(fault: berth_engine::Fault) -> Fault {
    use berth_engine::Fault::{Config, Exit, Lost, OutOfMemory, Panic, Protocol, Sandbox, Timeout, Trap};
    let cause = match fault {
        Timeout(_) => Cause::Timeout,
        OutOfMemory(_) => Cause::Memory,
        Protocol(_) => Cause::Protocol,
        Lost => Cause::Lost,
        Sandbox(_) => Cause::Sandbox,
        Panic(_) | Trap(_) | Exit(_) | Config(_) => Cause::Trap,
    };
    Fault::new(cause, fault.to_string())
}

#[cfg(test)]
mod tests {
    use berth_abi::Hook;
    use berth_engine::Settings;
    use berth_module::Module;

    use super::*;

    /// A guest that traps in every hook but Configure.
    fn trapping() -> Sandboxed {
        let text = r#"(module (@custom "berth" "abi 1\nhook Filter\n") (memory 1)
            (func (export "berth_call") (param i32) (if (i32.load (local.get 0)) (then unreachable))))"#;
        let module = Module::parse(wat::parse_str(text).unwrap()).unwrap();
        let plugin = berth_engine::Plugin::load(module, Settings::new("test"), None).unwrap();
        Sandboxed {
            guest: Arc::new(Guest { plugin: Arc::new(plugin), on_failure: OnFailure::Ignore, compilation: None }),
            leases: FxHashMap::default(),
        }
    }

    #[test]
    fn a_failure_of_the_sandbox_is_not_a_trap() {
        let snapshot = Snapshot::new().unwrap();
        let fail = |input: &[u8]| {
            let call = Call { input, ..Call::new(Hook::Filter, 1) };
            trapping().call(1, &snapshot, &call, &mut Reply::default()).unwrap_err()
        };
        assert_eq!(fail(&[]).cause, Cause::Trap);

        let too_large_for_the_frame = fail(&vec![0; 3 << 20]);
        assert_eq!(too_large_for_the_frame.cause, Cause::Sandbox);
        assert!(too_large_for_the_frame.message.starts_with("Berth could not run its sandbox: "));
    }
}

use std::sync::Arc;
use std::time::Instant;

use berth_abi::Hook;
use berth_abi::frame::{Call, Reply};
use berth_module::Module;
use berth_snapshot::Snapshot;

use super::cycle::Cycle;
use super::hooks::Hooks;
use super::host::{Inputs, Process};
use super::session::Session;
use crate::fault::Fault;
use crate::guest::Guest;
use crate::sandbox::Sandbox;
use crate::settings::Settings;

pub(crate) struct ProtobufGuest {
    sandbox: Sandbox,
    process: Process,
    cycle: Cycle,
}

impl ProtobufGuest {
    pub fn start(
        mut sandbox: Sandbox,
        module: &Module,
        settings: Arc<Settings>,
        deadline: Instant,
    ) -> Result<Self, Fault> {
        let mut process = Process::new(module, settings)?;
        Session::new(&mut sandbox, &mut process, Inputs::default(), deadline).start(module)?;
        Ok(Self { sandbox, process, cycle: Cycle::default() })
    }
}

impl Guest for ProtobufGuest {
    fn call(&mut self, snapshot: &Snapshot, call: &Call, reply: &mut Reply, deadline: Instant) -> Result<(), Fault> {
        let cluster = snapshot.cluster();
        let inputs = Inputs {
            cluster: Some(cluster),
            pod: Some(cluster.pod_at(call.pod)),
            nodes: call.nodes,
            are_feasible: matches!(call.hook, Hook::PreScore | Hook::Score),
            ..Inputs::default()
        };
        if matches!(call.hook, Hook::Filter | Hook::Score) {
            reply.results.fill(0);
        }
        let mut session = Session::new(&mut self.sandbox, &mut self.process, inputs, deadline);
        reply.status = Hooks::new(&mut session, &mut self.cycle, call).answer(reply)?;
        reply.output.extend_from_slice(session.context().output().records());
        Ok(())
    }
}

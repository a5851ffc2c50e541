//! The guest ABI of kube-scheduler-wasm-extension.
//!
//! Such a guest has one export per hook, called once per node. It fetches its inputs and hands
//! over its results through imports.
//!
//! ```text
//! Call ── hooks ── cycle (resets, dry runs) ── session ── export ── host, wasi ── heap
//! ```

mod cycle;
mod events;
mod heap;
mod hooks;
mod host;
mod imports;
mod output;
mod session;
mod wasi;

use std::sync::Arc;
use std::time::Instant;

use berth_abi::Hook;
use berth_abi::declaration::Declaration;
use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::host::Snapshot;
use berth_module::{Abi, Module};

use self::cycle::Cycle;
use self::hooks::Hooks;
use self::host::{Context, Inputs, Process};
use self::imports::Outcome;
use self::session::Session;
use crate::guest::Guest;
use crate::pool::START_TIMEOUT;
use crate::sandbox::{Program, Sandbox};
use crate::{Fault, Settings};

const MAX_START_UP_LINES: usize = 32;

pub(crate) fn check_imports(module: &Module) -> Result<(), Fault> {
    imports::resolve(module.imports()).map(drop)
}

/// Asks a throwaway instance what wakes its pods. Every instance starts alike, so only this one's
/// start-up is logged.
pub(crate) fn declaration(program: &Program, module: &Module, settings: &Arc<Settings>) -> Result<Declaration, Fault> {
    let timeout = settings.timeout_for(Abi::Protobuf);
    let sandbox = Sandbox::new(program, module, settings.memory_limit, timeout)?;
    let mut guest = ProtobufGuest::new(sandbox, module, settings.clone())?;
    let (mut session, _) = guest.session(Inputs::default(), Instant::now() + timeout.max(START_TIMEOUT));
    let enqueued = session.start(module).and_then(|()| session.run("enqueue"));
    let mut declaration = module.declaration().clone();
    events::declare(session.context.outcome(Outcome::ClusterEvents), &mut declaration);
    log_start_up(&settings.name, &session.context.output.into_records());
    enqueued.map(|_| declaration)
}

fn log_start_up(plugin: &str, records: &[u8]) {
    let mut lines = frame::records(records).flatten().filter(|record| record.tag == Some(Tag::Log));
    for line in lines.by_ref().take(MAX_START_UP_LINES) {
        let text = String::from_utf8_lossy(line.fields[1]);
        match line.fields[0] {
            b"error" => tracing::error!(plugin, ?text, "logged at start-up"),
            b"warn" => tracing::warn!(plugin, ?text, "logged at start-up"),
            _ => tracing::info!(plugin, ?text, "logged at start-up"),
        }
    }
    if lines.next().is_some() {
        tracing::warn!(plugin, "the rest of what it logged at start-up is dropped");
    }
}

pub(crate) struct ProtobufGuest {
    sandbox: Sandbox,
    process: Process,
    cycle: Cycle,
}

impl ProtobufGuest {
    pub fn start(
        sandbox: Sandbox,
        module: Arc<Module>,
        settings: Arc<Settings>,
        deadline: Instant,
    ) -> Result<Self, Fault> {
        let mut guest = Self::new(sandbox, &module, settings)?;
        guest.session(Inputs::default(), deadline).0.start(&module)?;
        Ok(guest)
    }

    fn new(sandbox: Sandbox, module: &Module, settings: Arc<Settings>) -> Result<Self, Fault> {
        let process = Process { functions: imports::resolve(module.imports())?, settings, wasi: Default::default() };
        Ok(Self { sandbox, process, cycle: Cycle::default() })
    }

    fn session<'a>(&'a mut self, inputs: Inputs<'a>, deadline: Instant) -> (Session<'a>, &'a mut Cycle) {
        let context = Context::new(&mut self.process, inputs);
        (Session { sandbox: &mut self.sandbox, context, deadline }, &mut self.cycle)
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
        let (mut session, cycle) = self.session(inputs, deadline);
        reply.status = Hooks { session: &mut session, cycle, call }.answer(reply)?;
        reply.output.extend(session.context.output.into_records());
        Ok(())
    }
}
